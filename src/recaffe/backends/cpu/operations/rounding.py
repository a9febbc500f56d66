"""Rounding to bfloat16: in floats for the float32 kernels, or into pairs."""

import math

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.passes.pairs import Pair
from recaffe.backends.cpu.passes.rounding import RoundFilters
from recaffe.backends.cpu.programs import pairs
from recaffe.backends.cpu.rounded import round_floats


def round_filters(op: RoundFilters, b: Binding) -> None:
    if size := b.size(op.y):
        b.launch(round_floats, size, y=op.y, operand0=op.x)


def pair(op: Pair, b: Binding) -> None:
    if not b.count(op.y):
        return
    dot, groups, shape = b.machine.dots.bfloats, b.placement.orders[op.x].groups, b.shapes[op.x]
    if not groups:
        b.launch(pairs.pair_channels, b.count(op.y), dot, x=op.x, y=op.y)
    elif op.axis == 1:
        b.launch(pairs.pair_filter_channels, b.size(op.y), dot, x=op.x, y=op.y)
    else:
        sizes = groups, shape[0] // groups, math.prod(shape[1:])
        b.launch(pairs.pair_filter_outputs, *sizes, dot, x=op.x, y=op.y)


def rounded_into(x: At, room: At, count: int, b: Binding) -> At:
    b.launch(round_floats, count, y=room, operand0=x)
    return room
