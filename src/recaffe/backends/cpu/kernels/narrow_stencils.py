"""Depthwise convolution and pooling of narrow values.

They sum in float32, which is exact for bytes while a sum stays below 2^24.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    fma,
    local_array,
    loop,
    maximum,
    minimum,
    select,
    zeros,
)
from recaffe.backends.cpu.jit.narrow import Bytes, Packed, itemsize, store_first
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Words, as_float, width
from recaffe.backends.cpu.kernels.narrow_maps import Block, Finish
from recaffe.backends.cpu.kernels.narrow_products import Windows
from recaffe.schedule.values import BYTE

_LOWEST = float(np.finfo(np.float32).min)


class Patches(NamedTuple):
    """A task has so many rows and columns of one image's output, and `depth` of its channels.

    The input rows that its window covers lie in a ring, as floats, `line` floats apart.
    """

    rows: Int
    columns: Int
    down: Int
    across: Int
    deep: Int
    channels: Int
    ring: Floats
    line: Int
    #: Room for an offset into the ring for each row of the window.
    offsets: Words


def depthwise_patches(
    task: Int,
    windows: Windows,
    patches: Patches,
    zero: Float,
    weights: Floats,
    results: Floats,
    finish: Finish,
    *,
    dtype: str,
    depth: int,
    pixels: int,
) -> None:
    """`weights` are (patch of channels, vector, tap, lane). A step makes `pixels` outputs."""
    w, p = windows, patches
    channel, rest = task % p.deep * depth, task // p.deep
    column, row = rest % p.across * p.columns, rest // p.across % p.down * p.rows
    item = rest // (p.across * p.down)
    channels, columns = minimum(p.channels - channel, depth), minimum(w.columns - column, p.columns)
    image = w.x + (item * w.height * w.width * w.pixel + channel * itemsize(dtype))
    extent, taps = (w.kernel_h - 1) * w.dilation_h + 1, w.kernel_h * w.kernel_w
    # Whole steps are made, so the ring's rows are as long as those need.
    span = ((columns + pixels - 1) // pixels * pixels - 1) * w.stride_w
    span += (w.kernel_w - 1) * w.dilation_w + 1
    block, staged = Block.local(), Variable(row * w.stride_h)
    block.set(results=results, stride=depth, rows=columns, channel=channel, columns=channels)
    left = column * w.stride_w - w.pad_w
    for output in loop(row, minimum(row + p.rows, w.rows)):
        top = output * w.stride_h
        for index in loop(maximum(staged.value, top), top + extent):
            line = p.ring + index % extent * p.line
            _stage_row(w, image, index - w.pad_h, left, span, channels, zero, line, dtype, depth)
        staged.value = top + extent
        for tap in loop(w.kernel_h):
            p.offsets[tap] = (top + tap * w.dilation_h) % extent * p.line
        for first in loop(0, channels, width()):
            own = weights + (channel + first) * taps
            for start in loop(0, columns, pixels):
                x = p.ring + (start * w.stride_w * depth + first)
                sums = _sums(w, p.offsets, x, own, depth, pixels)
                for index, total in enumerate(sums):
                    results[Lanes((start + index) * depth + first)] = total
        block.pixel = (item * w.rows + output) * w.columns + column
        finish(block)


def _stage_row(
    w: Windows,
    image: Bytes,
    row: Int,
    left: Int,
    span: Int,
    channels: Int,
    zero: Float,
    line: Floats,
    dtype: str,
    depth: int,
) -> None:
    low = minimum(maximum(0 - left, 0), span)
    high = select((row >= 0) & (row < w.height), maximum(minimum(w.width - left, span), low), low)
    for start, end in ((0, low), (high, span)):
        for index in loop(start, end):
            for lane in range(0, depth, width()):
                line[Lanes(index * depth + lane)] = 0
    source, size = image + (row * w.width + left) * w.pixel, itemsize(dtype)
    for is_whole in either(channels == depth):
        for index in loop(low, high):
            lanes: Any = range(0, depth, width()) if is_whole else loop(0, channels, width())
            for lane in lanes:
                x = (source + (index * w.pixel + lane * size)).floats(dtype)
                line[Lanes(index * depth + lane)] = x - zero if dtype == BYTE else x


def _sums(w: Windows, rows: Words, x: Floats, weights: Floats, depth: int, count: int) -> Any:
    sums = [Variable(zeros()) for _ in range(count)]
    for row in loop(w.kernel_h):
        line, own = x + rows[row], weights + row * w.kernel_w * width()
        for tap in loop(w.kernel_w):
            weight, place = own[Lanes(tap * width())], line + tap * w.dilation_w * depth
            for index, total in enumerate(sums):
                total.value = fma(place[Lanes(index * w.stride_w * depth)], weight, total.value)
    return [total.value for total in sums]


class _Window(NamedTuple):
    """One output pixel's window, clipped to the image."""

    pixel: Int
    corner: Bytes
    rows: Int
    columns: Int
    #: Of its overlap with the padded image.
    area: Int

    def places(self, w: Windows, offset: Any) -> Iterator[Bytes]:
        for row in loop(self.rows):
            line = self.corner + (row * w.width * w.pixel + offset)
            for column in loop(self.columns):
                yield line + column * w.pixel


def _clipped_windows(w: Windows, start: Int, end: Int) -> Iterator[_Window]:
    def clip(at: Int, kernel: Int, size: Int, pad: Int) -> tuple[Int, Int, Int]:
        low, padded = maximum(at, 0), maximum(minimum(kernel, size + pad - at), 0)
        return low, minimum(at + kernel, size) - low, padded

    for first, image, row, column, count in w.runs(start, end):
        top, rows, tall = clip(row * w.stride_h - w.pad_h, w.kernel_h, w.height, w.pad_h)
        for index in loop(count):
            at = (column + index) * w.stride_w - w.pad_w
            left, columns, wide = clip(at, w.kernel_w, w.width, w.pad_w)
            corner = image + (top * w.width + left) * w.pixel
            yield _Window(first + index, corner, rows, columns, tall * wide)


def max_pool_bytes(
    task: Int, cuts: Words, windows: Windows, channels: Int, y: Bytes, y_pixel: Int
) -> None:
    size, spare = 4 * width(), local_array(Bytes, 4 * width())

    def largest(window: _Window, channel: Any, count: int) -> list[Packed]:
        found = [Variable(Packed.repeated(0, 8, size)) for _ in range(count)]
        for place in window.places(windows, channel):
            for index, each in enumerate(found):
                each.value = each.value.larger((place + index * size).load(8, size))
        return [each.value for each in found]

    for window in _clipped_windows(windows, cuts[task], cuts[task + 1]):
        target = y + window.pixel * y_pixel
        for is_wide in either(channels >= 2 * size):
            for start in loop(0, channels, size << is_wide):
                if is_wide:
                    channel = minimum(start, channels - 2 * size)
                    for index, vector in enumerate(largest(window, channel, 2)):
                        (target + (channel + index * size)).store(vector)
                else:
                    channel = maximum(minimum(start, channels - size), 0)
                    store_first(target + channel, largest(window, channel, 1)[0], channels, spare)


def pool_floats(
    task: Int,
    cuts: Words,
    windows: Windows,
    channels: Int,
    part: Int,
    zero: Int,
    results: Floats,
    finish: Finish,
    *,
    dtype: str,
    averages: bool,
) -> None:
    """A task has some pixels, and a `part` of the channels. `results` has room for one pixel."""
    parts, block, size = (channels + part - 1) // part, Block.local(), itemsize(dtype)
    first = task % parts * part
    count = minimum(channels - first, part)
    block.set(results=results, rows=1, channel=first, columns=count)
    for window in _clipped_windows(windows, cuts[task // parts], cuts[task // parts + 1]):
        for channel in loop(0, count, 2 * width()):
            places = window.places(windows, (first + channel) * size)
            combine = _average if averages else _largest
            for index, vector in enumerate(combine(window, places, zero, dtype)):
                results[Lanes(channel + index * width())] = vector
        block.pixel = window.pixel
        finish(block)


def _average(window: _Window, places: Iterator[Bytes], zero: Int, dtype: str) -> list[Float]:
    area, size = maximum(window.area, 1).to_float(), width() * itemsize(dtype)
    inside = maximum(window.rows, 0) * maximum(window.columns, 0)
    first: Any = Packed.repeated(0 - inside * zero, 32, width()) if dtype == BYTE else zeros()
    sums = [Variable(first) for _ in range(2)]
    for place in places:
        for index, total in enumerate(sums):
            x = place + index * size
            total.value += x.load(8, width()).extended(32) if dtype == BYTE else x.floats(dtype)
    return [(total.value.to_float() if dtype == BYTE else total.value) / area for total in sums]


def _largest(window: _Window, places: Iterator[Bytes], zero: Int, dtype: str) -> list[Float]:
    found = [Variable(as_float(_LOWEST).splat()) for _ in range(2)]
    for place in places:
        for index, each in enumerate(found):
            x = (place + index * width() * itemsize(dtype)).floats(dtype)
            each.value = select(x > each.value, x, each.value)
    return [each.value for each in found]
