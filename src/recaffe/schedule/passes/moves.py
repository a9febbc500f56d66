"""Joining moves that follow each other, so that each number is moved once."""

import functools
from typing import Any

from recaffe.schedule.attributes import PriorGrid
from recaffe.schedule.ops import Concat, Op, PriorBoxes, Shuffle, Slice
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Late, late


def join_priors(segment: Segment) -> Segment:
    """A Concat of priors becomes one op that writes them all."""
    priors = {op.y: op for op in segment.ops if type(op) is PriorBoxes}
    if not priors:
        return segment
    ops = list(segment.ops)
    for position, op in enumerate(ops):
        if type(op) is Concat and op.axis == 2 and all(part in priors for part in op.parts):
            joined = [priors[part] for part in op.parts]
            layers = (*(layer for each in joined for layer in each.layers), *op.layers)
            grids = late(functools.partial(_grids, [each.grids for each in joined]))
            ops[position] = PriorBoxes(grids=grids, y=op.y, layers=layers, direction=op.direction)
    return drop_dead_work(segment._replace(ops=tuple(ops)))


def _grids(lists: list[Any]) -> tuple[PriorGrid, ...]:
    return sum([each.find() if type(each) is Late else each for each in lists], ())


def fuse_shuffles(segment: Segment) -> Segment:
    """A shuffle of channels takes in the Concat before it and the Slice after it."""
    shuffles = [op for op in segment.ops if type(op) is Shuffle]
    if not shuffles:
        return segment
    uses = Uses(segment)
    changed: dict[Op, Op | None] = {}
    for op in shuffles:
        (x,), (y,), fused = op.parts, op.pieces, op
        before, after = uses.writer.get(x), uses.only_reader(y)
        if type(before) is Concat and before.axis == 1 and uses.only_reader(x) is op:
            fused = fused.replace(parts=before.parts, layers=before.layers + fused.layers)
            changed[before] = None
        if type(after) is Slice and after.axis == 1:
            fused = fused.replace(pieces=after.pieces, layers=fused.layers + after.layers)
            changed[after] = None
        changed[op] = fused
    kept = (changed.get(op, op) for op in segment.ops)
    return segment._replace(ops=tuple([op for op in kept if op is not None]))
