"""Depthwise convolution of bytes. It sums in float32, which is exact below 2^24."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    fma,
    local_array,
    loop,
    maximum,
    minimum,
    select,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.narrow import Bytes, Packed
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Words, as_int, width
from recaffe.backends.cpu.kernels.narrow_maps import Block, Finish
from recaffe.backends.cpu.kernels.narrow_products import Windows


class Patches(NamedTuple):
    """A task has so many rows, columns and channels of one image's output."""

    rows: Int
    columns: Int
    depth: Int
    #: How many patches there are each way, and the image's channels.
    down: Int
    across: Int
    deep: Int
    channels: Int


class _Patch:
    def __init__(self, task: Int, w: Windows, p: Patches, results: Floats) -> None:
        self.channel, rest = task % p.deep * p.depth, task // p.deep
        self.column, self.row = rest % p.across * p.columns, rest // p.across % p.down * p.rows
        item = rest // (p.across * p.down)
        self.channels = minimum(p.channels - self.channel, p.depth)
        self.columns = minimum(w.columns - self.column, p.columns)
        self.end = minimum(self.row + p.rows, w.rows)
        self.image = w.x + (item * w.height * w.width * w.pixel + self.channel)
        #: The input column at which its first window starts.
        self.left = self.column * w.stride_w - w.pad_w
        self._corner, self._line = item * w.rows * w.columns + self.column, w.columns
        self._block = block = Block.local()
        block.set(results=results, stride=p.depth, rows=self.columns)
        block.set(channel=self.channel, columns=self.channels)

    def block(self, row: Int) -> Block:
        self._block.pixel = self._corner + row * self._line
        return self._block


def slide_three_by_three(
    task: Int,
    windows: Windows,
    patches: Patches,
    zero: Int,
    weights: Floats,
    results: Floats,
    finish: Finish,
    *,
    stride: int,
) -> None:
    """A vector of channels moves along a row, with its weights in registers. Each column of the
    input is converted once, and added to every sum that it belongs to."""
    w, patch, padding = windows, _Patch(task, windows, patches, results), local_array(Bytes, 16)
    padding.store(Packed.repeated(zero, 8, width()))
    # The columns that output i adds to those before it start at `lead + i * stride`.
    lead, outside = patch.left + 3 - stride, zero.to_float().splat()
    low = minimum((maximum(0 - lead, 0) + stride - 1) // stride, patch.columns)
    high = maximum(minimum(maximum(w.width - lead, 0) // stride, patch.columns), low)
    for output in loop(patch.row, patch.end):
        rows = [output * w.stride_h - w.pad_h + tap * w.dilation_h for tap in range(3)]
        exists = [(row >= 0) & (row < w.height) for row in rows]
        steps = [select(each, w.pixel, 0) for each in exists]
        for first in loop(0, patch.channels, width()):
            starts = [patch.image + (row * w.width * w.pixel + first) for row in rows]
            lines = [select(*each, padding) for each in zip(exists, starts, strict=True)]
            reader = _Reader(lines, steps, patch.left, w.width, outside)
            sums = _Sliding(weights + (patch.channel + first) * 10, stride)
            sums.begin([reader.next(checks=True) for _ in range(3 - stride)])
            y = Variable(results + first)
            for start, end, checks in (
                (0, low, True),
                (low, high, False),
                (high, patch.columns, True),
            ):
                for _ in loop(start, end):
                    y.value[Lanes(0)] = sums.advance([reader.next(checks) for _ in range(stride)])
                    y.value += patches.depth
        finish(patch.block(output))


class _Reader:
    """Gives the columns of three rows in turn."""

    def __init__(
        self, lines: list[Bytes], steps: list[Int], column: Int, columns: Int, outside: Float
    ) -> None:
        self.places = [Variable(x + column * step) for x, step in zip(lines, steps, strict=True)]
        self.steps, self.columns, self.outside = steps, columns, outside
        self.column = Variable(column)

    def next(self, checks: bool) -> list[Float]:
        found, column = [Variable(self.outside) for _ in self.places], self.column.value
        with when((column >= 0) & (column < self.columns)) if checks else contextlib.nullcontext():
            for each, place in zip(found, self.places, strict=True):
                each.value = place.value.floats()
        for place, step in zip(self.places, self.steps, strict=True):
            place.value += step
        self.column.value += 1
        return [each.value for each in found]


class _Sliding:
    """The sums of the windows that have been begun. The tenth weight is a sum's first value."""

    def __init__(self, weights: Floats, stride: int) -> None:
        *self.weights, self.first = (weights[Lanes(tap * width())] for tap in range(10))
        self.stride = stride

    def begin(self, columns: Sequence[Sequence[Float]]) -> None:
        sums = [
            self._added(self.first, columns[n:], 0) for n in range(0, len(columns), self.stride)
        ]
        self.open = [Variable(each) for each in sums]

    def advance(self, columns: Sequence[Sequence[Float]]) -> Float:
        """Returns the sum that these columns complete."""
        done = self._added(self.open[0].value, columns, 3 - self.stride)
        if self.stride == 1:
            self.open[0].value = self._added(self.open[1].value, columns, 1)
        self.open[-1].value = self._added(self.first, columns[-1:], 0)
        return done

    def _added(self, total: Float, columns: Sequence[Sequence[Float]], tap: int) -> Float:
        for offset, column in enumerate(columns, tap):
            for row, x in enumerate(column):
                total = fma(x, self.weights[3 * row + offset], total)
        return total


#: The outputs that `slide_any_window` makes in one step.
STEP_PIXELS = 7


class Ring(NamedTuple):
    """The input rows that a window covers, as floats, `line` apart; and room for an offset to each
    row of the window."""

    rows: Floats
    line: Int
    offsets: Words


def slide_any_window(
    task: Int,
    windows: Windows,
    patches: Patches,
    zero: Int,
    weights: Floats,
    results: Floats,
    finish: Finish,
    ring: Ring,
) -> None:
    w, patch, depth = windows, _Patch(task, windows, patches, results), patches.depth
    extent, taps = (w.kernel_h - 1) * w.dilation_h + 1, w.kernel_h * w.kernel_w
    # Whole steps are made, so the ring's rows are as long as those need.
    span = ((patch.columns + STEP_PIXELS - 1) // STEP_PIXELS * STEP_PIXELS - 1) * w.stride_w
    span += (w.kernel_w - 1) * w.dilation_w + 1
    staged = Variable(as_int(0))
    for output in loop(patch.row, patch.end):
        top = output * w.stride_h
        for index in loop(maximum(staged.value, top), top + extent):
            line = ring.rows + index % extent * ring.line
            _stage_row(w, patch, index - w.pad_h, span, zero.to_float(), line, depth)
        staged.value = top + extent
        for tap in loop(w.kernel_h):
            ring.offsets[tap] = (top + tap * w.dilation_h) % extent * ring.line
        for first in loop(0, patch.channels, width()):
            own = weights + (patch.channel + first) * (taps + 1)
            for start in loop(0, patch.columns, STEP_PIXELS):
                x = ring.rows + (start * w.stride_w * depth + first)
                for n, total in enumerate(_sums(w, ring.offsets, x, own, depth)):
                    results[Lanes((start + n) * depth + first)] = total
        finish(patch.block(output))


def _stage_row(
    w: Windows, patch: _Patch, row: Int, span: Int, zero: Float, line: Floats, depth: Int
) -> None:
    source = patch.image + (row * w.width + patch.left) * w.pixel
    for index in loop(span):
        column = patch.left + index
        for is_there in either((row >= 0) & (row < w.height) & (column >= 0) & (column < w.width)):
            for lane in loop(0, patch.channels, width()):
                x = (source + (index * w.pixel + lane)).floats() - zero if is_there else 0
                line[Lanes(index * depth + lane)] = x


def _sums(w: Windows, rows: Words, x: Floats, weights: Floats, depth: Int) -> list[Float]:
    sums = [Variable(zeros()) for _ in range(STEP_PIXELS)]
    for row in loop(w.kernel_h):
        line, own = x + rows[row], weights + row * w.kernel_w * width()
        for tap in loop(w.kernel_w):
            weight, place = own[Lanes(tap * width())], line + tap * w.dilation_w * depth
            for index, total in enumerate(sums):
                total.value = fma(place[Lanes(index * w.stride_w * depth)], weight, total.value)
    return [total.value for total in sums]
