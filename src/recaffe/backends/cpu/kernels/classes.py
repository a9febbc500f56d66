"""Kernels that reduce the channels of each pixel: softmax, the largest, and L2 normalisation."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.approximations import exp
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    fma,
    local_array,
    loop,
    maximum,
    minimum,
    select,
    sqrt,
    vectors,
    zeros,
)
from recaffe.backends.cpu.jit.shuffles import across_lanes, lane_sum, shuffle
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, as_float, as_int, width
from recaffe.backends.cpu.kernels.moves import transpose_block
from recaffe.backends.cpu.kernels.strided import share

#: `softmax_few` takes at most this many channels, and transposes this many rows at a time.
FEW, _BLOCK = 40, 64


class Sizes(NamedTuple):
    """The arrays are (rows, channels, pixels)."""

    tasks: Int
    rows: Int
    channels: Int
    pixels: Int

    def own_rows(self, task: Int) -> tuple[Int, Int]:
        return share(task, self.tasks, self.rows)

    def own_pixels(self, task: Int) -> Iterator[tuple[Int, Int, Int]]:
        """The rows that the task has a part of, each with where that begins and ends."""
        start, end = share(task, self.tasks, self.rows * self.pixels)
        for row in loop(start // self.pixels, (end + self.pixels - 1) // self.pixels):
            first = row * self.pixels
            yield row, maximum(start - first, 0), minimum(end - first, self.pixels)


def _or_else(value: Float, lanes: Lanes, filler: float) -> Float:
    return value if lanes.mask is None else select(lanes.mask, value, filler)


@kernel()
def softmax_rows(task: Int, sizes: Sizes, x: Floats, y: Floats) -> None:
    channels = sizes.channels
    for row in loop(*sizes.own_rows(task)):
        source, target = x + row * channels, y + row * channels
        largest = Variable(as_float(-math.inf).splat())
        for lanes in vectors(channels):
            largest.value = maximum(largest.value, _or_else(source[lanes], lanes, -math.inf))
        peak = across_lanes(largest.value, maximum)
        total = Variable(zeros())
        for lanes in vectors(channels):
            total.value += _or_else(exp(source[lanes] - peak), lanes, 0)
        factor = 1 / lane_sum(total.value)
        for lanes in vectors(channels):
            target[lanes] = exp(source[lanes] - peak) * factor


@kernel()
def softmax_pairs(task: Int, sizes: Sizes, x: Floats, y: Floats) -> None:
    """Two channels, so that a lane's neighbour is the rest of its row."""
    swap = [lane ^ 1 for lane in range(width())]
    start, end = sizes.own_rows(task)
    for lanes in vectors(2 * start, 2 * end):
        scores = x[lanes]
        powers = exp(scores - maximum(scores, shuffle(scores, scores, swap)))
        y[lanes] = powers / (powers + shuffle(powers, powers, swap))


@kernel()
def softmax_few(task: Int, sizes: Sizes, x: Floats, y: Floats) -> None:
    """Rows that would fill few vectors are transposed, so that each has a lane."""
    (start, end), channels = sizes.own_rows(task), sizes.channels
    block = local_array(Floats, FEW * _BLOCK)
    for row in loop(start, end, _BLOCK):
        count = minimum(end - row, _BLOCK)
        transpose_block(x + row * channels, channels, block, _BLOCK, count, channels)
        _softmax_down(block, block, channels, _BLOCK, 0, count)
        transpose_block(block, _BLOCK, y + row * channels, channels, channels, count)


@kernel()
def softmax_planes(task: Int, sizes: Sizes, x: Floats, y: Floats) -> None:
    for row, start, end in sizes.own_pixels(task):
        offset = row * sizes.channels * sizes.pixels
        _softmax_down(x + offset, y + offset, sizes.channels, sizes.pixels, start, end)


def _softmax_down(x: Floats, y: Floats, channels: Int, stride: Any, start: Any, end: Int) -> None:
    for lanes in vectors(start, end):
        peak, total = Variable(x[lanes]), Variable(zeros())
        for plane in loop(stride, channels * stride, stride):
            peak.value = maximum(peak.value, (x + plane)[lanes])
        for plane in loop(0, channels * stride, stride):
            (y + plane)[lanes] = power = exp((x + plane)[lanes] - peak.value)
            total.value += power
        factor = 1 / total.value
        for plane in loop(0, channels * stride, stride):
            (y + plane)[lanes] *= factor


@kernel()
def arg_max(task: Int, sizes: Sizes, x: Floats, y: Floats) -> None:
    for row, start, end in sizes.own_pixels(task):
        source, target = x + row * sizes.channels * sizes.pixels, y + row * sizes.pixels
        for has_planes in either(sizes.pixels > 1):
            for place in vectors(start, end) if has_planes else [as_int(0)]:
                best = Variable(source[place])
                winner = Variable(zeros() if has_planes else as_float(0))
                for channel in loop(1, sizes.channels):
                    value = (source + channel * sizes.pixels)[place]
                    wins = (value >= best.value) | ~(value == value)
                    best.value = select(wins, value, best.value)
                    winner.value = select(wins, channel.to_float(), winner.value)
                target[place] = winner.value


def _dot(a: Floats, b: Floats, length: Int) -> Float:
    """Sums in blocks, to lose less to rounding."""
    total = Variable(zeros())
    for start in loop(0, length, 4096):
        partial = Variable(zeros())
        for lanes in vectors(start, minimum(start + 4096, length)):
            partial.value = fma(a[lanes], b[lanes], partial.value)
        total.value += partial.value
    return lane_sum(total.value)


def _mean(x: Floats, length: Int) -> Float:
    total = Variable(zeros())
    for start in loop(0, length, 4096):
        partial = Variable(zeros())
        for lanes in vectors(start, minimum(start + 4096, length)):
            partial.value += x[lanes]
        total.value += partial.value
    return lane_sum(total.value) / length.to_float()


def _centre(source: Floats, target: Floats, length: Int) -> Floats:
    mean = _mean(source, length)
    for lanes in vectors(length):
        target[lanes] = source[lanes] - mean
    return target


@kernel(centred=(False, True))
def normalize(
    task: Int, sizes: Sizes, eps: Float, x: Floats, scale: Floats, y: Floats, *, centred: bool
) -> None:
    """`scale` has a factor for each channel, or is null."""
    for row in loop(*sizes.own_rows(task)):
        source, target = x + row * sizes.channels, y + row * sizes.channels
        source = _centre(source, target, sizes.channels) if centred else source
        factor = 1 / sqrt(_dot(source, source, sizes.channels) + eps)
        for scales in either(scale != 0):
            for lanes in vectors(sizes.channels):
                unit = source[lanes] * factor
                target[lanes] = unit * scale[lanes] if scales else unit


@kernel(centred=(False, True))
def normalize_gradient(
    task: Int, sizes: Sizes, eps: Float, x: Floats, dy: Floats, y: Floats, *, centred: bool
) -> None:
    for row in loop(*sizes.own_rows(task)):
        source, slopes, target = (array + row * sizes.channels for array in (x, dy, y))
        source = _centre(source, target, sizes.channels) if centred else source
        factor = 1 / sqrt(_dot(source, source, sizes.channels) + eps)
        along = _dot(source, slopes, sizes.channels) * factor
        mean = _mean(slopes, sizes.channels) if centred else None
        for lanes in vectors(sizes.channels):
            slope = slopes[lanes] if mean is None else slopes[lanes] - mean
            target[lanes] = (slope - source[lanes] * factor * along) * factor
