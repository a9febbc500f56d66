"""Fusing a map into whatever computes its input: another map, or the epilogue of a producer.

The value between them is then never stored. So it must have no other reader, and not be observed;
nor be narrow, since storing is what rounds it.
"""

from typing import Any, NamedTuple

from recaffe.schedule.formula import FULL, RESULT, Formula
from recaffe.schedule.ops import (
    Map,
    MatrixProduct,
    NarrowAverage,
    NarrowConvolve,
    Op,
    Producer,
    is_narrow,
)
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import FLOAT, Value

#: Beyond this, a longer formula saves little, and takes long to compile.
_MOST_STEPS = 96


class _Group(NamedTuple):
    """An op with the maps that have been fused into it so far."""

    head: Map | Producer
    term: Any
    steps: int
    layers: tuple[int, ...]
    y: Value
    #: Where it will run.
    position: int
    is_fused: bool = False

    def op(self) -> Op:
        if not self.is_fused:
            return self.head
        name = "formula" if isinstance(self.head, Map) else "epilogue"
        layers = tuple(dict.fromkeys(self.layers))
        return self.head.replace(y=self.y, layers=layers, **{name: Formula.of(self.term)})


def fuse_maps(segment: Segment) -> Segment:
    uses = Uses(segment)
    groups: dict[Value, _Group] = {}
    placed: dict[int, Op] = {}
    for position, op in enumerate(segment.ops):
        if isinstance(op, Map):
            groups[op.y] = _fused(op, position, groups, uses)
        elif isinstance(op, Producer) and not (isinstance(op, MatrixProduct) and op.accumulators()):
            groups[op.y] = _Group(op, RESULT, 1, op.layers, op.y, position)
        else:
            placed[position] = op
    placed.update((group.position, group.op()) for group in groups.values())
    return segment._replace(ops=tuple([placed[position] for position in sorted(placed)]))


def _fused(op: Map, position: int, groups: dict[Value, _Group], uses: Uses) -> _Group:
    """The map with the groups that it absorbs, which are taken out of `groups`."""
    formula = op.formula
    candidates = [
        groups[value]
        for value in formula.covering(FULL)
        if value in groups
        and (value.rank, value.dtype) == (op.y.rank, FLOAT)
        and uses.only_reader(value) is op
        and formula.operands.count(value) == 1
    ]
    candidates.sort(key=lambda group: -group.position)
    head: Map | Producer = op
    steps = len(formula.steps)
    absorbed: list[_Group] = []
    for group in candidates:
        if steps + group.steps > _MOST_STEPS or not group.head.inputs:
            continue
        if isinstance(group.head, Map):
            steps, absorbed = steps + group.steps, [group, *absorbed]
        elif _is_narrow_producer(group) or (not absorbed and _can_take(group, op, groups, uses)):
            head, steps, absorbed = group.head, steps + group.steps, [group, *absorbed]
            # Its other outputs may have readers, so then it cannot wait for the map's turn.
            position = group.position if len(head.outputs) > 1 else position
            break
    term = formula.term({group.y: groups.pop(group.y).term for group in absorbed})
    layers = (*(layer for group in absorbed for layer in group.layers), *op.layers)
    return _Group(head, term, steps, layers, op.y, position, bool(absorbed))


def _is_narrow_producer(group: _Group) -> bool:
    """Only their epilogues may read or write narrow values."""
    return isinstance(group.head, NarrowConvolve | NarrowAverage)


def _can_take(group: _Group, op: Map, groups: dict[Value, _Group], uses: Uses) -> bool:
    def position(value: Value) -> int:
        if value in groups:
            return groups[value].position
        return uses.position[uses.writer[value]] if value in uses.writer else -1

    if is_narrow(op):
        return False
    others = (value for value in op.inputs if value is not group.y)
    return len(group.head.outputs) == 1 or all(position(value) < group.position for value in others)
