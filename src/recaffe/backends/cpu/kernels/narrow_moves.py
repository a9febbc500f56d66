"""Moving bytes: between layouts, and along the channels of each pixel."""

from typing import NamedTuple

from recaffe.backends.cpu.jit.language import Variable, either, loop, minimum, when
from recaffe.backends.cpu.jit.narrow import Bytes, copy_bytes, joined
from recaffe.backends.cpu.jit.values import Int, Row, Words, as_int, width

#: The bytes that are interleaved at a time.
_PIECE = 16


class Side(NamedTuple):
    """Arrays whose channels follow each other. For each, `sizes` has its bytes in one pixel, and
    those from one pixel to the next, or 0 if it needs no moving."""

    arrays: Int
    addresses: Row
    sizes: Words


def move_channels(
    task: Int, cuts: Words, parts: Side, pieces: Side, groups: Int, rows: Bytes
) -> None:
    """Join the parts, interleave the `groups`, and cut the pieces.

    `rows` has room for two pixels, each with two vectors to spare.
    """
    vector = 4 * width()
    for pixel in loop(cuts[task], cuts[task + 1]):
        filled = Variable(as_int(0))
        for index in loop(parts.arrays):
            length, stride = parts.sizes.row(index, 2)
            source = Bytes.at(parts.addresses[index]) + pixel * stride
            with when(stride != 0):
                for start in loop(0, length, vector):
                    (rows + (filled.value + start)).store((source + start).load(8, vector))
            filled.value += length
        row = Variable(rows)
        with when(groups > 1):
            row.value = rows + (filled.value + 2 * vector)
            _interleave(rows, row.value, filled.value // groups, groups)
        for index in loop(pieces.arrays):
            length, stride = pieces.sizes.row(index, 2)
            with when(stride != 0):
                copy_bytes(row.value, Bytes.at(pieces.addresses[index]) + pixel * stride, length)
            row.value += length


def _interleave(x: Bytes, y: Bytes, length: Int, groups: Int) -> None:
    for is_pair in either(groups == 2):
        if is_pair:
            picks = [index // 2 + index % 2 * _PIECE for index in range(2 * _PIECE)]
            for start in loop(0, length, _PIECE):
                a, b = ((x + (start + offset)).load(8, _PIECE) for offset in (0, length))
                (y + 2 * start).store(a.picked(picks, b))
            continue
        for group in loop(groups):
            for start in loop(0, length):
                element = (x + (group * length + start)).load(8, 1)
                (y + (start * groups + group)).store(element)


def reorder(
    task: Int,
    cuts: Words,
    x: Bytes,
    y: Bytes,
    channels: Int,
    pixels: Int,
    to_planes: Int,
) -> None:
    """From planes to channels-last, or back. A task has some pixels of one image."""
    item, start, end = cuts.row(task, 3)
    x, y = (each + item * channels * pixels for each in (x, y))
    for is_picture in either((channels == 3) & (to_planes == 0) & (end - start >= _PIECE)):
        if is_picture:
            picks = [index // 3 + index % 3 * _PIECE for index in range(3 * _PIECE)]
            for first in loop(start, end, _PIECE):
                at = minimum(first, end - _PIECE)
                planes = [(x + (n * pixels + at)).load(8, _PIECE) for n in (0, 1, 2, 2)]
                (y + 3 * at).store(joined(planes).picked(picks))
            continue
        for pixel in loop(start, end):
            for channel in loop(channels):
                places = (channel * pixels + pixel), (pixel * channels + channel)
                for is_back in either(to_planes != 0):
                    (y + places[not is_back]).store((x + places[is_back]).load(8, 1))
