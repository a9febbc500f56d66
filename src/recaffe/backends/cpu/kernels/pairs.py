"""Kernels on *pairs*: two bfloat16 numbers in the 32 bits of one float, the first in the low half.

A dot-product instruction multiplies pair by pair, and adds both products to a float32 sum. Since a
pair has a float's size, the float32 kernels can move pairs, and need only this other multiply-add.
"""

import functools

from recaffe.backends.cpu.jit.dots import Dot, bfloat_type
from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    first_lanes,
    loop,
    maximum,
    minimum,
    select,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.narrow import Bytes
from recaffe.backends.cpu.jit.shuffles import shuffle, store_first_lanes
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
from recaffe.backends.cpu.kernels.bands import Band
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.backends.cpu.kernels.sweeps import sweep_tiles


def pair(dot: Dot, first: Float, second: Float) -> Float:
    """Both rounded, lane by lane."""
    if dot.instruction:
        return _converted(
            dot, first, second, [n // 2 + n % 2 * width() for n in range(2 * width())]
        )
    low, high = (FUNCTIONS["bfloat16"](x).as_int() for x in (first, second))
    return (low >> 16 | high).as_float()


def rounded(dot: Dot | None, x: Float) -> Float:
    """Still as floats. Without a `dot`, x is left as it is."""
    return x if dot is None else pair(dot, zeros(), x)


def _pair_neighbours(dot: Dot, a: Float, b: Float) -> Float:
    """Each two lanes of `a`, and then of `b`."""
    lanes = list(range(2 * width()))
    if dot.instruction:
        return _converted(dot, a, b, lanes)
    return pair(dot, shuffle(a, b, lanes[::2]), shuffle(a, b, lanes[1::2]))


def _converted(dot: Dot, a: Float, b: Float, picks: list[int]) -> Float:
    """A CPU that multiplies bfloat16 numbers also has an instruction that rounds to them."""
    dot.enable()
    builder, vector = Trace.builder, Trace.ir.VectorType
    halves = [builder.fptrunc(x.raw, vector(bfloat_type(), width())) for x in (a, b)]
    both = builder.shuffle_vector(*halves, vector(integer_type(32), len(picks))(picks))
    return Float(builder.bitcast(both, a.raw.type))


def unpaired(pairs: Floats) -> Float:
    """A vector of the bfloat16 numbers from here on."""
    return (Bytes(pairs.raw).load(16, width()).extended(32) << 16).as_float()


def multiply_add(dot: Dot, a: Float, b: Float, sums: Float) -> Float:
    return dot.add(sums, a.as_int(), b.as_int())


def paired_sweep(address: Int, *, count: int, kind: str, dot: Dot) -> None:
    """`dense_sweep`, for an A and a B of pairs."""
    sweep_tiles(address, count, kind, functools.partial(multiply_add, dot), is_slow=True)


def pair_band(address: Int, *, dot: Dot) -> None:
    """A link whose output has half the floats of its source. It counts channels, not pairs."""
    band = Band.at(address)
    channels = band.last - band.first
    is_dense = (band.x_step == channels) & (2 * band.y_step == channels)
    pieces = select(is_dense, 1, band.width)
    length = select(is_dense, band.width, 1) * channels
    for x_offset, y_offset, _ in band.each_row():
        x = band.x + (band.link.wrapped(x_offset) + band.first)
        y = band.y + (y_offset + band.first // 2)
        for piece in loop(pieces):
            _pair_run(dot, x + piece * band.x_step, y + piece * band.y_step, length)


def pair_floats(task: Int, cuts: Words, x: Floats, y: Floats, *, dot: Dot) -> None:
    """The cuts count floats of x, and are even."""
    start = cuts[task]
    _pair_run(dot, x + start, y + start // 2, cuts[task + 1] - start)


def pair_columns(
    task: Int, cuts: Words, starts: Words, rows: Int, x: Floats, y: Floats, *, dot: Dot
) -> None:
    """Each panel of x becomes half of one of y. `starts` has the two offsets for each."""
    panel = Trace.target.panel
    for number in loop(cuts[task], cuts[task + 1]):
        source, target = starts.row(number, 2)
        for row in loop(0, rows * panel, panel):
            for column in range(0, panel, 2 * width()):
                halves = (x[Lanes(source + row + (column + half))] for half in (0, width()))
                y[Lanes(target + row + column // 2)] = _pair_neighbours(dot, *halves)


def pair_planes(
    task: Int, cuts: Words, x: Floats, y: Floats, channels: Int, size: Int, *, dot: Dot
) -> None:
    """Each plane of y, of this `size`, is made of two of x. Those come in sets of `channels`, whose
    last is paired with zeros if it is odd. The cuts count floats of y."""
    start, end, half = cuts[task], cuts[task + 1], (channels + 1) // 2
    first = start // size
    channel = Variable(first % half * 2)
    source = Variable(x + (first // half * channels + channel.value) * size)
    for place in loop(first * size, end, size):
        plane, target, left = source.value, y + place, channels - channel.value
        for is_alone in either(left == 1):
            for lanes in vectors(maximum(start - place, 0), minimum(end - place, size)):
                second = zeros() if is_alone else (plane + size)[lanes]
                target[lanes] = pair(dot, plane[lanes], second)
        source.value += minimum(left, 2) * size
        channel.value = select(left > 2, channel.value + 2, 0)


def _pair_run(dot: Dot, x: Floats, y: Floats, count: Int) -> None:
    """Of `count` floats."""
    whole = count - count % (2 * width())
    for start in loop(0, whole, 2 * width()):
        y[Lanes(start // 2)] = _pair_neighbours(dot, x[Lanes(start)], x[Lanes(start + width())])
    with when(whole < count):
        halves = (x[Lanes(at, first_lanes(count - at))] for at in (whole, whole + width()))
        store_first_lanes(y, [(whole // 2, _pair_neighbours(dot, *halves))], (count - whole) // 2)
