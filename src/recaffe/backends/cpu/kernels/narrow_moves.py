"""Moving narrow elements: between layouts, and along the channels of each pixel."""

from typing import NamedTuple

from recaffe.backends.cpu.jit.language import Variable, either, loop, minimum, when
from recaffe.backends.cpu.jit.narrow import Bytes, copy_bytes, joined
from recaffe.backends.cpu.jit.values import Int, Row, Words, as_int, width


class Side(NamedTuple):
    """Arrays whose channels follow each other. For each, `sizes` has its bytes in one pixel, and
    those from one pixel to the next, or 0 if it needs no moving."""

    count: Int
    addresses: Row
    sizes: Words


def move_channels(
    task: Int, cuts: Words, parts: Side, pieces: Side, groups: Int, rows: Bytes, *, size: int
) -> None:
    """Join the parts, interleave the `groups` of elements of `size` bytes, and cut the pieces.

    `rows` has room for two pixels, each with two vectors to spare.
    """
    vector = 4 * width()
    for pixel in loop(cuts[task], cuts[task + 1]):
        filled = Variable(as_int(0))
        for index in loop(parts.count):
            length, stride = parts.sizes.row(index, 2)
            source = Bytes.at(parts.addresses[index]) + pixel * stride
            with when(stride != 0):
                for start in loop(0, length, vector):
                    (rows + (filled.value + start)).store((source + start).load(8, vector))
            filled.value += length
        row = Variable(rows)
        with when(groups > 1):
            row.value = rows + (filled.value + 2 * vector)
            _interleave(rows, row.value, filled.value // groups, groups, size)
        for index in loop(pieces.count):
            length, stride = pieces.sizes.row(index, 2)
            with when(stride != 0):
                copy_bytes(row.value, Bytes.at(pieces.addresses[index]) + pixel * stride, length)
            row.value += length


def _interleave(x: Bytes, y: Bytes, length: Int, groups: Int, size: int) -> None:
    bits, count = 8 * size, 16 // size
    for is_pair in either(groups == 2):
        if is_pair:
            picks = [index // 2 + index % 2 * count for index in range(2 * count)]
            for start in loop(0, length, 16):
                a, b = ((x + (start + offset)).load(bits, count) for offset in (0, length))
                (y + 2 * start).store(a.picked(picks, b))
            continue
        for group in loop(groups):
            for start in loop(0, length, size):
                element = (x + (group * length + start)).load(bits, 1)
                (y + (start * groups + group * size)).store(element)


def reorder(
    task: Int,
    cuts: Words,
    x: Bytes,
    y: Bytes,
    channels: Int,
    pixels: Int,
    to_planes: Int,
    *,
    size: int,
) -> None:
    """From planes to channels-last, or back. A task has some pixels of one image."""
    item, start, end = cuts.row(task, 3)
    x, y = (each + item * channels * pixels * size for each in (x, y))
    bits, count = 8 * size, 16 // size
    for is_picture in either((channels == 3) & (to_planes == 0) & (end - start >= count)):
        if is_picture:
            picks = [index // 3 + index % 3 * count for index in range(3 * count)]
            for first in loop(start, end, count):
                at = minimum(first, end - count)
                planes = [(x + (n * pixels + at) * size).load(bits, count) for n in (0, 1, 2, 2)]
                (y + 3 * at * size).store(joined(planes).picked(picks))
            continue
        for pixel in loop(start, end):
            for channel in loop(channels):
                places = (channel * pixels + pixel) * size, (pixel * channels + channel) * size
                for is_back in either(to_planes != 0):
                    (y + places[not is_back]).store((x + places[is_back]).load(bits, 1))
