"""Kernels on *pairs*: two bfloat16 numbers in the 32 bits of one float, the first in the low half.

A dot-product instruction multiplies pair by pair, and adds both products to a float32 sum. Since a
pair has a float's size, the float32 kernels can move pairs, and need only this other multiply-add.
"""

import functools

from recaffe.backends.cpu.jit.dots import Dot, bfloat_type
from recaffe.backends.cpu.jit.language import first_lanes, loop, vectors
from recaffe.backends.cpu.jit.shuffles import shuffle
from recaffe.backends.cpu.jit.values import (
    Float,
    Floats,
    Int,
    Lanes,
    Trace,
    Words,
    integer_type,
    width,
)
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.backends.cpu.kernels.sweeps import sweep_tiles


def pair(dot: Dot, first: Float, second: Float) -> Float:
    """Both rounded, lane by lane."""
    if not dot.instruction:
        low, high = (FUNCTIONS["bfloat16"](x).as_int() for x in (first, second))
        return (low >> 16 | high).as_float()
    dot.enable()
    builder, vector = Trace.builder, Trace.ir.VectorType
    picks = [lane + half * width() for lane in range(width()) for half in (0, 1)]
    halves = [builder.fptrunc(x.raw, vector(bfloat_type(), width())) for x in (first, second)]
    both = builder.shuffle_vector(*halves, vector(integer_type(32), len(picks))(picks))
    return Float(builder.bitcast(both, first.raw.type))


def multiply_add(dot: Dot, a: Float, b: Float, sums: Float) -> Float:
    return dot.add(sums, a.as_int(), b.as_int())


def paired_sweep(address: Int, *, count: int, kind: str, dot: Dot) -> None:
    """`dense_sweep`, for an A and a B of pairs."""
    sweep_tiles(address, count, kind, functools.partial(multiply_add, dot))


def pair_neighbours(
    task: Int, cuts: Words, pieces: Words, x: Floats, y: Floats, stride: Int, *, dot: Dot
) -> None:
    """A piece is its start in x and in y, its rows, and the pairs in each. `stride` is for both."""
    evens, odds = (range(first, 2 * width(), 2) for first in (0, 1))
    for piece in loop(cuts[task], cuts[task + 1]):
        x_start, y_start, rows, length = pieces.row(piece, 4)
        for row in loop(rows):
            source, target = x + (x_start + row * stride), y + (y_start + row * stride)
            for lanes in vectors(length):
                starts = [2 * lanes.start + half * width() for half in (0, 1)]
                a, b = (
                    source[Lanes(at, None if lanes.mask is None else first_lanes(2 * length - at))]
                    for at in starts
                )
                target[lanes] = pair(dot, shuffle(a, b, list(evens)), shuffle(a, b, list(odds)))


def pair_rows(task: Int, cuts: Words, x: Floats, y: Floats, *, dot: Dot) -> None:
    """Each row of a panel of y is made of two of x. The cuts count floats of y."""
    panel = Trace.target.panel
    for start in loop(cuts[task], cuts[task + 1], panel):
        for column in range(0, panel, width()):
            first, second = (x[Lanes(2 * start + (column + row))] for row in (0, panel))
            y[Lanes(start + column)] = pair(dot, first, second)
