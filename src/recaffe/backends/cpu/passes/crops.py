"""Letting a map read a box of an image where it lies, in place of a `Crop`'s copy of it."""

import functools
from collections.abc import Sequence
from typing import Any

from recaffe.backends.cpu.layouts import CHANNELS_LAST
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.schedule import ops
from recaffe.schedule.formula import FULL
from recaffe.schedule.ops.base import check_formula
from recaffe.schedule.ops.moves import check_box
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import FLOAT, Shape, Value, found, late


class CroppingMap(ops.Map):
    """Each operand that has `starts` stands for its box of y's shape that begins there."""

    starts: tuple[Shape | None, ...]

    def check(self, shapes: ops.Shapes) -> None:
        shape, operands = shapes[self.y], list(self.formula.operands)
        for index, starts in enumerate(self.starts):
            if starts is not None:
                check_box(shapes[operands[index]], shape, starts)
                operands[index] = self.y
        check_formula(self.formula._replace(operands=tuple(operands)), shape, shapes)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ()


def is_on_pixels(op: ops.Map) -> bool:
    """Whether its values, if channels-last, may have any distances between their pixels."""
    full = op.formula.covering(FULL)
    return (
        bool(full)
        and all(value.rank == op.y.rank for value in full)
        and all(value.dtype == FLOAT for value in (*op.inputs, op.y))
    )


def fuse_crops(segment: Segment, orders: Orders) -> tuple[Segment, Orders]:
    crops = {op.y: op for op in segment.ops if type(op) is ops.Crop and not op.transposed}
    if not crops:
        return segment, orders
    uses = Uses(segment)
    changed: dict[ops.Op, ops.Op | None] = {}
    for op in segment.ops:
        if type(op) is not ops.Map or op.y.rank != 4 or orders[op.y] is not CHANNELS_LAST:
            continue
        pairs = zip(op.formula.operands, op.formula.spans, strict=True)
        others = {value for value, span in pairs if span != FULL}
        taken = {x: crops[x] for x in op.inputs if x in crops and uses.only_reader(x) is op}
        if taken and others.isdisjoint(taken) and is_on_pixels(op):
            starts = [taken[x].starts if x in taken else None for x in op.formula.operands]
            fields = op.rewired({x: crop.x for x, crop in taken.items()}).fields()
            fields["layers"] = sum((crop.layers for crop in taken.values()), ()) + op.layers
            changed[op] = CroppingMap(starts=late(functools.partial(_found, starts)), **fields)
            changed.update(dict.fromkeys(taken.values()))
    kept = (changed.get(op, op) for op in segment.ops)
    return segment._replace(ops=tuple([op for op in kept if op is not None])), orders


def _found(starts: list[Any]) -> tuple[Any, ...]:
    return tuple(map(found, starts))
