"""Exact products of bytes from an instruction that saturates, as x86's does before VNNI.

It adds two products in 16 bits. With weights of at most 127, that is safe unless two neighbouring
levels add up to more than 258, which activations seldom do. So the steps that have such a pair
are split in two, and the second halves are multiplied afterwards. Levels whose zero is high are
first lowered by a `floor`, and the few below it make a third part, which is subtracted.

Widening to 16 bits is exact too, but a quarter slower.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    first_lanes,
    lane_bits,
    loop,
    minimum,
    repeat_while,
    select,
    set_bits,
    when,
)
from recaffe.backends.cpu.jit.narrow import Bytes, Packed
from recaffe.backends.cpu.jit.values import Condition, Int, Offsets, as_int, width
from recaffe.schedule.levels import TOP_WEIGHT

_LARGEST_PAIR = (2**15 - 1) // TOP_WEIGHT
#: The level that 0 is lowered to. About as many steps then have a level below the floor as have a
#: pair that is too large.
_LOWERED_ZERO = 80


def floor_for(zero: int) -> int:
    return min(max(zero - _LOWERED_ZERO, 0), 128)


def list_words(tiles: int, steps: int) -> int:
    return 2 * (2 * tiles * steps + 1)


class Remainders:
    """A list of the steps that were split: the first row of a tile, and twice the step's number,
    plus 1 if it is to be subtracted. It ends with the row -1.

    What is to be added lies `distance` bytes after the rows, and what is to be subtracted twice as
    far.
    """

    def __init__(self, words: Offsets) -> None:
        self._next = Variable(words)

    def steps_of(self, row: Int, distance: Callable[[], Int]) -> Iterator[tuple[Int, Int, int]]:
        """Those of the next tile, each with its offset from the start of a row, and its sign."""
        with repeat_while(lambda: self._next.value[0] == row):
            code = self._next.value[1]
            self._next.value += 2
            for is_taken in either(code & 1 != 0):
                yield code >> 1, (1 + is_taken) * distance() + 4 * (code >> 1), 1 - 2 * is_taken

    def extend(self, row: Int, first: Int, lanes: Condition, is_taken: bool) -> None:
        for lane in set_bits(lane_bits(lanes)):
            entry = self._next.value
            entry[0], entry[1] = row, 2 * (first + lane) + int(is_taken)
            self._next.value += 2

    def close(self) -> None:
        self._next.value[0] = as_int(-1)


class Rows(NamedTuple):
    start: Bytes
    stride: Int
    rows: Int
    steps: Int
    distance: Int


def set_aside(words: Offsets, staged: Rows, floor: Int, dot: Dot, tile_rows: int) -> None:
    (x, stride, rows, steps, distance), size, listed = staged, 4 * width(), Remainders(words)
    ones, floors = Packed.repeated(1, 8, size), Packed.repeated(floor, 8, size)
    for row in loop(0, rows, tile_rows):
        starts = [x + minimum(row + n, rows - 1) * stride for n in range(tile_rows)]
        with when(floor != 0):
            for step in loop(0, steps, width()):
                places = [start + 4 * step for start in starts]
                levels = [place.load(8, size) for place in places]
                below = [floors.above(each) for each in levels]
                for place, level, lack in zip(places, levels, below, strict=True):
                    place.store(level.above(floors))
                    (place + 2 * distance).store(lack)
                is_low: Any = functools.reduce(Packed.larger, below).split(32) != 0
                listed.extend(row, step, is_low & first_lanes(steps - step), is_taken=True)
        for step in loop(0, steps, width()):
            places = [start + 4 * step for start in starts]
            levels = [place.load(8, size) for place in places]
            pairs = functools.reduce(Packed.larger, [dot.pair_sums(x, ones) for x in levels])
            is_large: Any = pairs.above(_LARGEST_PAIR).split(32) != 0
            with when(lane_bits(is_large) != 0):
                for place, level in zip(places, levels, strict=True):
                    excess = select(is_large, level.above(128).split(32), 0).split(8)
                    place.store(level - excess)
                    (place + distance).store(excess)
                listed.extend(row, step, is_large & first_lanes(steps - step), is_taken=False)
    listed.close()
