"""Moving each rounding to where its input is computed, so that values stay narrow between ops."""

from typing import Any

from recaffe.schedule import ops
from recaffe.schedule.formula import FULL, Formula, affine
from recaffe.schedule.levels import Levels
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.program import Segment
from recaffe.schedule.values import BYTE, FLOAT, Value

_RECTIFIER = (("operand", 0), ("number", 0), ("rectify", 0, 1)), (FULL,)


def separate_observed(segment: Segment) -> Segment:
    """A float that is stored, and also leads to bytes, is computed a second time for its slot.

    Fusion changes the last bit of a float, and so the level of a few. Each such level changes many
    more in the next layer. With this pass, the levels do not depend on what is observed.
    """
    if not any(y.dtype == BYTE for op in segment.ops for y in op.outputs):
        return segment
    leading: set[Value] = set()
    for op in reversed(segment.ops):
        if any(y.dtype == BYTE or y in leading for y in op.outputs):
            leading.update(op.inputs)
    twins: dict[Value, Value] = {}
    result: list[ops.Op] = []
    for op in segment.ops:
        result.append(op)
        if not leading.isdisjoint(op.outputs) and op.outputs[0].dtype != BYTE:
            twins.update((y, y.alike()) for y in op.outputs)
            result.append(op.rewired(twins))
    stores = {slot: None if y is None else twins.get(y, y) for slot, y in segment.stores.items()}
    return drop_dead_work(segment._replace(ops=tuple(result), stores=stores))


def hoist_roundings(segment: Segment) -> Segment:
    """Equal roundings are merged, and pass up through the ops that only pick or move numbers."""
    if not any(type(op) in (ops.Narrow, ops.Widen) for op in segment.ops):
        return segment
    hoister = _Hoister()
    for op in reversed(segment.ops):
        hoister.add(op)
    for value in segment.loads:
        hoister.round_here(value)
    rewired = (op.rewired(hoister.aliases(op)) for op in reversed(hoister.ops))
    return drop_dead_work(segment._replace(ops=tuple(rewired)))


class _Hoister:
    """Takes the ops from last to first, and lists the new ones in that order."""

    def __init__(self) -> None:
        self.ops: list[ops.Op] = []
        #: For each float value, its narrow forms by their levels, each with the op that wants it.
        self._wanted: dict[Value, dict[Levels, tuple[Value, ops.Op]]] = {}
        self._same: dict[Value, Value] = {}

    def add(self, op: Any) -> None:
        if type(op) is ops.Narrow:
            self._same[op.y] = self._narrow(op.x, op.levels, op)
            return
        for levels in dict.fromkeys(each for y in op.outputs for each in self._wanted.get(y, ())):
            self._pass_through(op, levels)
        for y in op.outputs:
            self.round_here(y, op)
        if type(op) is ops.Widen:
            term = affine(affine(op.x, 1, -op.levels.zero), op.levels.scale)
            op = ops.Map(formula=Formula.of(term), y=op.y, layers=op.layers, direction=op.direction)
        self.ops.append(op)

    def round_here(self, x: Value, writer: ops.Op | None = None) -> None:
        for levels, (y, reader) in self._wanted.pop(x, {}).items():
            term = affine(x, 1 / levels.scale, levels.zero)
            owner = writer or reader
            origin: Any = {"layers": owner.layers, "direction": owner.direction}
            self.ops.append(ops.Map(formula=Formula.of(term), y=y, **origin))

    def aliases(self, op: ops.Op) -> dict[Value, Value]:
        found = {}
        for value in op.inputs:
            found[value] = value
            while found[value] in self._same:
                found[value] = self._same[found[value]]
        return found

    def _narrow(self, x: Value, levels: Levels, reader: ops.Op) -> Value:
        new = x.alike(BYTE), reader
        return self._wanted.setdefault(x, {}).setdefault(levels, new)[0]

    def _pass_through(self, op: Any, levels: Levels) -> None:
        """If the rounding can be done before the op, it is no longer wanted after it."""
        is_undone = type(op) is ops.Widen and op.levels == levels
        if is_undone or _clips_less(op, levels):
            (x,), (y, reader) = op.inputs, self._wanted[op.y].pop(levels)
            self._same[y] = x if is_undone else self._narrow(x, levels, reader)
        elif _only_picks(op):
            changes = {x: self._narrow(x, levels, op) for x in op.inputs + op.outputs}
            self.ops.append(op.rewired(changes))
            for y in op.outputs:
                del self._wanted[y][levels]


def _clips_less(op: Any, levels: Levels) -> bool:
    """Whether it is a rectifier that does nothing which the rounding would not."""
    if type(op) is not ops.Map or op.is_late or op.formula[:2] != _RECTIFIER:
        return False
    (x,), (ceiling,) = op.inputs, op.formula.numbers
    is_high = ceiling >= levels.highest - levels.scale / 4
    return levels.zero == 0 and is_high and (x.rank, x.dtype) == (op.y.rank, FLOAT)


def _only_picks(op: Any) -> bool:
    if any(value.rank != 4 or value.dtype != FLOAT for value in op.inputs + op.outputs):
        return False
    if type(op) is ops.MaxPool:
        return op.epilogue is None
    return type(op) is ops.Shuffle or (type(op) in (ops.Concat, ops.Slice) and op.axis == 1)
