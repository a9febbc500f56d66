"""Rounding to bfloat16: in floats for the float32 kernels, or into pairs."""

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.paired import PairFilters
from recaffe.backends.cpu.passes.rounding import RoundFilters
from recaffe.backends.cpu.programs import pairs
from recaffe.backends.cpu.rounded import round_floats


def round_filters(op: RoundFilters, b: Binding) -> None:
    if size := b.size(op.y):
        b.launch(round_floats, size, y=op.y, operand0=op.x)


def pair_filters(op: PairFilters, b: Binding) -> None:
    key = b.shapes[op.x], b.placement.orders[op.x].groups, op.axis, b.machine.dots.bfloats
    b.launch(pairs.pair_filters, *key, x=op.x, y=op.y)


def rounded_into(x: At, room: At, count: int, b: Binding) -> At:
    b.launch(round_floats, count, y=room, operand0=x)
    return room
