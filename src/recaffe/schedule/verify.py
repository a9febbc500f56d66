"""What every segment must satisfy. The tests check it after each pass."""

from recaffe.schedule.formula import FULL
from recaffe.schedule.ops import Constant, Map, Producer, Sum, WeightScales
from recaffe.schedule.program import Segment
from recaffe.schedule.values import BYTE


def verify(segment: Segment) -> None:
    """Assert that each value is written once, before it is read."""
    written = set(segment.loads)
    constant = {value for value, slot in segment.loads.items() if slot not in segment.stores}
    for op in segment.constants:
        assert isinstance(op, Map | Constant | WeightScales), "it is of no kind that is folded"
        assert constant.issuperset(op.inputs), "a constant depends on what changes"
        constant.add(op.y)
    for op in segment.constants + segment.ops:
        name = type(op).__name__
        assert written.issuperset(op.inputs), f"{name} reads a value that is not yet written"
        assert written.isdisjoint(op.outputs), f"{name} writes a value again"
        written.update(op.outputs)
        if isinstance(op, Map | Sum):
            assert ("result",) not in op.formula.steps, f"{name} has no result to refer to"
            assert isinstance(op, Map) or FULL in op.formula.spans, "a sum has nothing to run over"
        elif isinstance(op, Producer) and op.epilogue is not None:
            assert ("result",) in op.epilogue.steps, f"the epilogue of {name} ignores its result"
    assert all(y.dtype != BYTE for y in segment.stored()), "a narrow value is stored"
    assert written.issuperset(segment.stored()), "a value is stored that nothing writes"
