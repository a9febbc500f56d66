"""Joining moves that follow each other, so that each number is moved once."""

from recaffe.schedule.ops import Concat, Op, Shuffle, Slice
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment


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
