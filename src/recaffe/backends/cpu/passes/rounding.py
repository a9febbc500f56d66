"""Products in bfloat16 through the float32 kernels, which are given rounded factors.

The product of two bfloat16 numbers is exact in float32, so the results are those of the real
instructions. An activation is rounded as it is written, if nothing needs it whole; or else as it is
loaded, by the kernels that can. Weights that do not learn are rounded once for each change.
"""

from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.rounded import RoundedParameter, is_steady
from recaffe.schedule import ops
from recaffe.schedule.formula import RESULT, Formula, bfloat16
from recaffe.schedule.ops.base import require_alike
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Value

#: Rounding before one of these is the same as rounding after it.
_MOVES = (ops.View, ops.Concat)


class RoundFilters(ops.Op):
    """y = x rounded to bfloat16, for a convolution's weights as they lie packed."""

    x: Value
    groups: int
    y: Value

    def check(self, shapes: ops.Shapes) -> None:
        require_alike(shapes, self.x, self.y)


def round_factors(
    segment: Segment,
    machine: Machine,
    is_native: Callable[[ops.Op], bool],
    rounds_as_it_loads: Callable[[ops.Op, Target], bool],
) -> Segment:
    """The ops that are `is_native` are left as they are. Some others still round themselves: an
    LSTM what it feeds back, a product of matrices its steady weights, and a few convolutions their
    images."""
    emulated = {op for op in segment.ops if _rounds(op) and not is_native(op)}
    if not emulated:
        return segment
    rounder = _Rounder(segment, machine)
    for op in segment.ops:
        if op in emulated:
            rounder.give_rounded_factors(op, rounds_as_it_loads(op, machine.target))
    return rounder.segment()


def drop_unread_loads(segment: Segment) -> Segment:
    read = {x for op in segment.constants + segment.ops for x in op.inputs} | segment.stored()
    return segment._replace(loads={x: slot for x, slot in segment.loads.items() if x in read})


def _rounds(op: Any) -> bool:
    return bool(op.factor_names) and op.rounds


def _only_seen_rounded(segment: Segment, uses: Uses) -> set[Value]:
    """The values that all their readers round anyway, or move into another such value."""
    found: set[Value] = set()

    def rounds(op: ops.Op, value: Value) -> bool:
        if isinstance(op, _MOVES):
            return found.issuperset(op.outputs)
        factors = [getattr(op, name) for name in op.factor_names]
        return _rounds(op) and op.inputs.count(value) == factors.count(value)

    for value in reversed(segment.values()):
        if value not in uses.stored and all(
            rounds(op, value) for op in uses.readers.get(value, ())
        ):
            found.add(value)
    return found


class _Rounder:
    def __init__(self, segment: Segment, machine: Machine) -> None:
        self._before, self._machine, self._uses = segment, machine, Uses(segment)
        self._loads: dict[Value, Any] = dict(segment.loads)
        #: Each op as it is now, after the ops that round for it.
        self._now: dict[ops.Op, list[Any]] = {op: [op] for op in segment.ops}
        #: A backward pass rounds again, rather than keep a second copy of every activation.
        self._rounded: dict[tuple[Value, str], Value] = {}
        self._may_be_rounded = _only_seen_rounded(segment, self._uses)

    def give_rounded_factors(self, op: ops.Op, can_round: bool) -> None:
        changes: dict[str, Any] = {"rounds": isinstance(op, ops.Lstm | ops.LstmGradient)}
        for name in op.factor_names:
            value = getattr(op, name)
            if name == "b" and is_steady(self._loads.get(value), self._before):
                changes["rounds"] = True
            elif value is not None:
                if (key := (value, op.direction)) not in self._rounded:
                    if name != "weights" and can_round and not self._writers(value):
                        changes["rounds"] = True
                        continue
                    self._rounded[key] = self._round(value, op, name)
                changes[name] = self._rounded[key]
        self._now[op][-1] = self._now[op][-1].replace(**changes)

    def segment(self) -> Segment:
        now = tuple([new for op in self._before.ops for new in self._now[op]])
        return drop_unread_loads(self._before._replace(loads=self._loads, ops=now))

    def _round(self, value: Value, reader: ops.Op, name: str) -> Value:
        if is_steady(self._loads.get(value), self._before):
            rounded = value.alike()
            self._loads[rounded] = RoundedParameter(self._loads[value], self._machine)
            return rounded
        if writers := self._writers(value):
            for writer in writers:
                self._round_result(writer)
            return value
        fields: Any = {"y": value.alike(), "layers": reader.layers, "direction": reader.direction}
        if isinstance(reader, ops.Convolve) and name == "weights":
            op: Any = RoundFilters(x=value, groups=reader.groups, **fields)
        else:
            op = ops.Map(formula=Formula.of(bfloat16(value)), **fields)
        self._now[reader].insert(-1, op)
        return op.y

    def _writers(self, value: Value) -> list[ops.Op]:
        """The ops that can round all of a value as they write it, or else none."""
        writer: Any = self._uses.writer.get(value)
        if value not in self._may_be_rounded:
            return []
        if isinstance(writer, _MOVES):
            found = [self._writers(each) for each in writer.inputs]
            return [op for each in found for op in each] if all(found) else []
        has_formula = isinstance(writer, ops.Map | ops.Producer) and not writer.accumulators()
        return [writer] if has_formula and writer.y is value else []

    def _round_result(self, writer: ops.Op) -> None:
        op = self._now[writer][-1]
        name = "formula" if isinstance(op, ops.Map) else "epilogue"
        formula = getattr(op, name)
        if formula is None or formula.steps[-1][0] != "bfloat16":
            term = RESULT if formula is None else formula.term()
            self._now[writer][-1] = op.replace(**{name: Formula.of(bfloat16(term))})
