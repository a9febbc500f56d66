"""Exact products of bytes from an instruction that saturates, as x86's does before VNNI.

It adds two products in 16 bits. With weights of at most 127, that is safe unless two neighbouring
levels add up to more than 258, which activations seldom do. So the steps that have such a pair
are split in two, and the second halves are multiplied afterwards. Levels whose zero is high are
first lowered by a `floor`, and the few below it make a third part, which is subtracted.

Widening to 16 bits is exact too, but a quarter slower.
"""

import functools
from collections.abc import Iterator
from typing import Any

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.language import (
    Variable,
    first_lanes,
    lane_bits,
    loop,
    minimum,
    select,
    set_bits,
    when,
)
from recaffe.backends.cpu.jit.narrow import Bytes, Packed
from recaffe.backends.cpu.jit.records import Record
from recaffe.backends.cpu.jit.values import Condition, Int, Offsets, as_int, width
from recaffe.schedule.levels import TOP_WEIGHT

_LARGEST_PAIR = (2**15 - 1) // TOP_WEIGHT
#: The level that 0 is lowered to. About as many steps then have a level below the floor as have a
#: pair that is too large.
_LOWERED_ZERO = 80


def floor_for(zero: int) -> int:
    return min(max(zero - _LOWERED_ZERO, 0), 128)


def list_words(tiles: int, steps: int) -> int:
    return 2 * tiles * (steps + 1)


class Remainders(Record):
    """What is to be added lies `distance` bytes after the rows, and what is to be subtracted twice
    as far. For each tile of rows, each has a list: a count, and then the numbers of its steps."""

    lists: Offsets
    steps: Int
    distance: Int

    def list_of(self, tile: Int, part: int) -> Offsets:
        return self.lists + (2 * tile + part - 1) * (self.steps + 1)

    def steps_of(self, tile: Int) -> Iterator[tuple[Int, Int, int]]:
        """Each with its offset from the start of a row, and its sign."""
        for part, sign in ((1, 1), (2, -1)):
            numbers, distance = self.list_of(tile, part), part * self.distance
            for index in loop(numbers[0]):
                step = numbers[index + 1]
                yield step, distance + 4 * step, sign


def set_aside(
    remainders: Remainders, x: Bytes, stride: Int, rows: Int, floor: Int, dot: Dot, tile_rows: int
) -> None:
    size, steps, distance = 4 * width(), remainders.steps, remainders.distance
    ones, floors = Packed.repeated(1, 8, size), Packed.repeated(floor, 8, size)
    for row in loop(0, rows, tile_rows):
        starts = [x + minimum(row + n, rows - 1) * stride for n in range(tile_rows)]
        added, taken = (_List(remainders.list_of(row // tile_rows, part)) for part in (1, 2))
        with when(floor != 0):
            for step in loop(0, steps, width()):
                places = [start + 4 * step for start in starts]
                levels = [place.load(8, size) for place in places]
                below = [floors.above(each) for each in levels]
                for place, level, lack in zip(places, levels, below, strict=True):
                    place.store(level.above(floors))
                    (place + 2 * distance).store(lack)
                taken.extend(step, steps, functools.reduce(Packed.larger, below).split(32) != 0)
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
                added.extend(step, steps, is_large)
        added.close()
        taken.close()


class _List:
    def __init__(self, words: Offsets) -> None:
        self.words, self.count = words, Variable(as_int(0))

    def extend(self, first: Int, steps: Int, wanted: Condition) -> None:
        for lane in set_bits(lane_bits(wanted & first_lanes(steps - first))):
            self.count.value += 1
            self.words[self.count.value] = first + lane

    def close(self) -> None:
        self.words[0] = self.count.value
