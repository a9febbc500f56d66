"""Pooling of bytes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import Variable, either, local_array, loop, maximum, minimum
from recaffe.backends.cpu.jit.narrow import Bytes, Packed, store_first
from recaffe.backends.cpu.jit.values import Floats, Int, Lanes, Words, width
from recaffe.backends.cpu.kernels.narrow_maps import Block, Finish
from recaffe.backends.cpu.kernels.narrow_products import Windows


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


def average_bytes(
    task: Int,
    cuts: Words,
    windows: Windows,
    channels: Int,
    part: Int,
    zero: Int,
    results: Floats,
    finish: Finish,
) -> None:
    """A task has some pixels, and a `part` of the channels. `results` has room for one pixel."""
    parts, block = (channels + part - 1) // part, Block.local()
    first = task % parts * part
    count = minimum(channels - first, part)
    block.set(results=results, rows=1, channel=first, columns=count)
    for window in _clipped_windows(windows, cuts[task // parts], cuts[task // parts + 1]):
        area, inside = maximum(window.area, 1), maximum(window.rows, 0) * maximum(window.columns, 0)
        for channel in loop(0, count, 2 * width()):
            sums = [Variable(Packed.repeated(0 - inside * zero, 32, width())) for _ in range(2)]
            for place in window.places(windows, first + channel):
                for index, total in enumerate(sums):
                    total.value += (place + index * width()).load(8, width()).extended(32)
            for index, total in enumerate(sums):
                results[Lanes(channel + index * width())] = total.value.to_float() / area.to_float()
        block.pixel = window.pixel
        finish(block)
