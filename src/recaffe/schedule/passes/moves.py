"""Rewrites around a Concat, so that each number is moved once at most."""

import functools
from typing import Any

from recaffe.schedule.attributes import PriorGrid
from recaffe.schedule.formula import FULL
from recaffe.schedule.ops import Concat, Map, Op, PriorBoxes, Producer, Shuffle, Slice, is_narrow
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Value, found, late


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
    return sum(map(found, lists), ())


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


def map_before_concat(segment: Segment) -> Segment:
    """A function of one element moves from a Concat to its parts, if it can fuse with them all."""
    if Concat not in map(type, segment.ops):
        return segment
    uses = Uses(segment)
    changed: dict[Op, list[Op]] = {}
    for op in segment.ops:
        if type(op) is not Concat or not all(_takes_a_map(part, op, uses) for part in op.parts):
            continue
        before: list[Op] = []
        moved = op
        while type(after := uses.only_reader(moved.y)) is Map and _is_of_one_element(after):
            assert after is not None
            maps = [after.rewired({moved.y: x, after.outputs[0]: x.alike()}) for x in moved.parts]
            moved = moved.replace(
                parts=tuple([each.outputs[0] for each in maps]), y=after.outputs[0]
            )
            before += maps
            changed[after] = []
        changed[op] = [*before, moved]
    return segment._replace(ops=tuple([new for op in segment.ops for new in changed.get(op, [op])]))


def _takes_a_map(part: Value, concat: Concat, uses: Uses) -> bool:
    return isinstance(uses.writer.get(part), Map | Producer) and uses.only_reader(part) is concat


def _is_of_one_element(op: Any) -> bool:
    return op.formula.spans == (FULL,) and op.y.rank == op.inputs[0].rank and not is_narrow(op)
