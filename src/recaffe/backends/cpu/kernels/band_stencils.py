"""Bands of depthwise convolution and of pooling. The vectors run along the channels.

A `narrow` kernel is for fewer channels than a vector has lanes.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    fma,
    loop,
    maximum,
    minimum,
    overlapping_vectors,
    repeat_while,
    select,
    vector_groups,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.values import (
    Float,
    Floats,
    Int,
    Lanes,
    Words,
    as_float,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.bands import Band, Link
from recaffe.backends.cpu.kernels.pairs import rounded

LOWEST = -3.4028234663852886e38
#: The widths and strides of filters for which neighbouring pixels share their loads.
SLIDING = ((1, 1), (2, 1), (3, 1), (3, 2), (5, 1), (5, 2), (7, 1))
#: A tall window is pooled this many rows at a time, which the CPU can follow ahead.
_POOLED_ROWS = 4


def _pixel_blocks(count: Int, sizes: Sequence[int]) -> Iterator[tuple[Int, int]]:
    """Cover a row with the smallest blocks that will do. The last may repeat some pixels."""
    done = Variable(as_int(0))
    with repeat_while(lambda: done.value < count):
        chosen = as_int(1)
        for size, below in zip(sizes[-2::-1], sizes[::-1], strict=False):
            chosen = select((count - done.value > below) & (count >= size), size, chosen)
        first = minimum(done.value, count - chosen)
        for size in sizes:
            with when(chosen == size):
                yield first, size
        done.value = first + chosen


def _store(band: Band, sums: list[Variable[Float]], start: Int, channels: Lanes) -> None:
    step, y = band.y_step, band.y
    places = [Lanes(start + channels.start + i * step, channels.mask) for i in range(len(sums))]
    band.epilogue.apply([[total] for total in sums], [channels], [[place] for place in places])
    for total, place in zip(sums, places, strict=True):
        y[place] = total.value


def edge_columns(taps: int) -> int:
    """How far a sliding filter of this width may reach beyond either side of the image."""
    return max(taps // 2, 1)


@kernel(sliding=(None, *SLIDING), narrow=(False, True), rounding=(None,))
def depthwise_band(
    address: Int, *, sliding: tuple[int, int] | None, narrow: bool, rounding: Dot | None
) -> None:
    """A `sliding` filter needs no border around its source. Any other does."""
    band = Band.at(address)
    link, phase = band.link, band.phase
    for x_offset, y_offset, top in band.each_row():
        # For each row of taps that is inside the source: its pixels and its weights.
        rows, end = Words(band.scratch.raw), Variable(as_int(0))
        for i in loop(phase.taps_down):
            row = top + i * link.dilation_down
            rows[end.value] = link.wrapped(x_offset + i * link.dilation_down * link.row_stride)
            rows[end.value + 1] = (band.filters + i * phase.filter_down).address()
            end.value += select((row >= 0) & (row < link.padded_height), as_int(2), 0)

        for first, size in _pixel_blocks(band.width, (7, 4, 1)):
            left = first * link.stride_across + phase.source_column - link.before
            step, across = link.pixel_stride, phase.filter_across
            corner = band.x + left * step
            columns = _columns(link, left, size, *sliding) if sliding else []
            for lanes in overlapping_vectors(band.first, band.last, narrow):
                sums, start = [Variable(zeros()) for _ in range(size)], Lanes(0, lanes.mask)
                with when(link[1].is_far != 0):
                    coming = y_offset + (first + size) * band.y_step + lanes.start
                    _ask_for(band.y + coming, lanes, size, True)
                for i in loop(0, end.value, 2):
                    x, w = corner + (rows[i] + lanes.start), Floats.at(rows[i + 1]) + lanes.start
                    if sliding is None:
                        for j in loop(phase.taps_across):
                            weight = (w + j * across)[start]
                            tap = x + j * link.dilation_across * step
                            for index, total in enumerate(sums):
                                value = rounded(rounding, (tap + index * band.x_step)[start])
                                total.value = fma(value, weight, total.value)
                        continue
                    taps, stride = sliding
                    with when(link.is_far != 0):
                        _ask_for(x + size * stride * step, lanes, size * stride, False)
                    weights = [(w + j * across)[start] for j in range(taps)]
                    for column, (offset, mask) in enumerate(columns):
                        value = rounded(rounding, (x + offset)[start])
                        value = value if mask is None else (value.as_int() & mask).as_float()
                        for index, total in enumerate(sums):
                            if 0 <= (number := column - index * stride) < taps:
                                total.value = fma(value, weights[number], total.value)
                _store(band, sums, y_offset + first * band.y_step, lanes)


def _ask_for(pixels: Floats, lanes: Lanes, count: int, write: bool) -> None:
    """Over all the channels, this prefetches `count` adjacent pixels in the order of memory."""
    for line in range(0, count * width(), 16):
        pixels.prefetch(lanes.start * (count - 1) + line, write=write)


def _columns(link: Link, left: Int, size: int, taps: int, stride: int) -> list[tuple[Int, Any]]:
    """The offset of each column that a block reads, and for one that may be outside, a mask."""
    count, edge, columns = (size - 1) * stride + taps, edge_columns(taps), []
    for column in range(count):
        if edge <= column < count - edge:
            columns.append((column * link.pixel_stride, None))
            continue
        nearest = minimum(maximum(left + column, 0), link.width - 1) - left
        mask = select(nearest == column, as_int(-1), 0).splat()
        columns.append((nearest * link.pixel_stride, mask))
    return columns


@kernel(average=(False, True), narrow=(False, True))
def pool_band(address: Int, *, average: bool, narrow: bool) -> None:
    """The rows of the windows are pooled into one line in the scratch, and then that along itself.

    The line is as long as the windows reach, and what lies outside the image changes no result.
    """
    band = Band.at(address)
    link, phase, line = band.link, band.phase, band.scratch
    channels, nothing = band.last - band.first, 0.0 if average else LOWEST

    def take(total: Variable[Float], value: Float) -> None:
        old = total.value
        total.value = old + value if average else select(value > old, value, old)

    def overlap(start: Any, size: Int, pad: Int, kernel: Int) -> Int:
        return minimum(maximum(size + pad - start, 0), kernel)

    reach = (band.width - 1) * link.stride_across + phase.taps_across
    for start, end in ((0, link.before), (link.before + link.width, reach)):
        for lanes in vectors(start * channels, maximum(end, start) * channels):
            line[lanes] = nothing
    is_dense = link.pixel_stride == channels
    pieces, length = select(is_dense, 1, link.width), select(is_dense, link.width, 1) * channels

    for x_offset, y_offset, top in band.each_row():
        low, high = maximum(0 - top, 0), minimum(link.height - top, phase.taps_down)
        for start in loop(low, maximum(high, low + 1), _POOLED_ROWS):
            for piece in loop(pieces):
                x = band.x + (band.first + piece * link.pixel_stride)
                into: Floats = line + (link.before + piece) * channels
                for group in vector_groups(0, length, 8):
                    totals = [Variable(as_float(nothing).splat()) for _ in group]
                    with when(start > low):
                        for total, lanes in zip(totals, group, strict=True):
                            total.value = into[lanes]
                    for i in loop(start, minimum(start + _POOLED_ROWS, high)):
                        row = x + link.wrapped(x_offset + i * link.row_stride)
                        for total, lanes in zip(totals, group, strict=True):
                            take(total, row[lanes])
                    for total, lanes in zip(totals, group, strict=True):
                        into[lanes] = total.value

        step = link.stride_across * channels
        for first, size in _pixel_blocks(band.width, (4, 1)):
            shares = []
            for index in range(size if average else 0):
                left = (first + index) * link.stride_across - link.before
                area = overlap(top, link.height, link.above, phase.taps_down)
                area *= overlap(left, link.width, link.before, phase.taps_across)
                shares.append(1 / maximum(area, 1).to_float())
            for lanes in overlapping_vectors(band.first, band.last, narrow):
                totals = [Variable(as_float(nothing).splat()) for _ in range(size)]
                for j in loop(phase.taps_across):
                    tap = line + (first * step + j * channels - band.first)
                    for index, total in enumerate(totals):
                        take(total, (tap + index * step)[lanes])
                for total, share in zip(totals, shares, strict=False):
                    total.value *= share
                _store(band, totals, y_offset + first * band.y_step, lanes)
