"""Rounding to bfloat16 for the float32 kernels."""

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.passes.rounding import RoundFilters
from recaffe.backends.cpu.rounded import round_floats


def round_filters(op: RoundFilters, b: Binding) -> None:
    if size := b.size(op.y):
        b.launch(round_floats, size, y=op.y, operand0=op.x)


def rounded_into(x: At, room: At, count: int, b: Binding) -> At:
    b.launch(round_floats, count, y=room, operand0=x)
    return room
