"""What bfloat16 means: every product rounds its two factors to it, and sums in float32.

All else is float32. Since the rounding belongs to the op that reads a value, the numbers do not
depend on what is fused, or on which blobs are stored.
"""

from recaffe.precision import BFLOAT16
from recaffe.schedule.program import Schedule, Segment


def round_products(schedule: Schedule, precision: str) -> Schedule:
    if precision != BFLOAT16:
        return schedule
    return tuple([_rounding(part) if isinstance(part, Segment) else part for part in schedule])


def _rounding(segment: Segment) -> Segment:
    ops = [op.replace(rounds=True) if op.factor_names else op for op in segment.ops]
    return segment._replace(ops=tuple(ops))
