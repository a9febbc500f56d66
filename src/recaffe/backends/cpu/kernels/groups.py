"""Means over each item's groups of channels. Each piece of an item has a share of their sums."""

from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    loop,
    minimum,
    vector_groups,
    vectors,
    when,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words
from recaffe.backends.cpu.kernels.strided import share

#: What is summed: x, (x - centre)², or (x - centre) * dy.
VALUES, SQUARES, PRODUCTS = range(3)
#: Pixels that are summed in registers. Short sums lose less to rounding.
BLOCK = 64


class Pieces(NamedTuple):
    """The arrays are (items, pixels, channels), and the shares (items, pieces, channels)."""

    cuts: Words
    pieces: Int
    pixels: Int
    channels: Int
    shares: Floats


@kernel(kind=(VALUES, SQUARES, PRODUCTS))
def sum_pieces(task: Int, p: Pieces, x: Floats, centre: Floats, dy: Floats, *, kind: int) -> None:
    for piece in loop(p.cuts[task], p.cuts[task + 1]):
        item, total = piece // p.pieces, p.shares + piece * p.channels
        first, last = share(piece % p.pieces, p.pieces, p.pixels)
        zero_floats(total, p.channels)
        for start in loop(first, last, BLOCK):
            for group in vector_groups(0, p.channels, 4):
                sums = [Variable(zeros()) for _ in group]
                own = centre + item * p.channels
                centres = [zeros() if kind == VALUES else own[lanes] for lanes in group]
                for pixel in loop(start, minimum(start + BLOCK, last)):
                    offset = (item * p.pixels + pixel) * p.channels
                    for partial, middle, lanes in zip(sums, centres, group, strict=True):
                        term = (x + offset)[lanes] - middle
                        if kind != VALUES:
                            term *= term if kind == SQUARES else (dy + offset)[lanes]
                        partial.value += term
                for partial, lanes in zip(sums, group, strict=True):
                    total[lanes] += partial.value


@kernel()
def average_groups(task: Int, p: Pieces, size: Int, divisor: Float, y: Floats) -> None:
    """Here `cuts` count items."""
    for item in loop(p.cuts[task], p.cuts[task + 1]):
        means = y + item * p.channels
        for lanes in vectors(p.channels):
            total = Variable(zeros())
            for piece in loop(item * p.pieces, (item + 1) * p.pieces):
                total.value += (p.shares + piece * p.channels)[lanes]
            means[lanes] = total.value / divisor
        with when(size > 1):
            for start in loop(0, p.channels, size):
                total = Variable(zeros())
                for lanes in vectors(size):
                    total.value += (means + start)[lanes]
                mean = lane_sum(total.value)
                for lanes in vectors(size):
                    (means + start)[lanes] = mean
