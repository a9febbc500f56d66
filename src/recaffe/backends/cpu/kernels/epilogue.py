"""Epilogues: what a producer does to its results before they leave the cache.

The usual one (scale, shift, residual, rectifier, rounding) is applied in registers, by code that
every producer contains. Any other formula is a small kernel of its own, so no producer is compiled
again for it. A second part of each task calls it on what the task has just stored. A call in the
producer itself, even one that is never made, costs its loops registers and a tenth of their speed.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

from recaffe.backends.cpu.jit.language import (
    Variable,
    call,
    either,
    fma,
    local_array,
    loop,
    maximum,
    minimum,
    repeat_while,
    select,
    vector_groups,
    when,
)
from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Lanes,
    Offsets,
    Row,
    Words,
    as_int,
)
from recaffe.backends.cpu.kernels.functions import FUNCTIONS

#: A clipped one has a ceiling and no slope. A leaky one has no ceiling, and one slope in (0, 1].
NO_RECTIFIER, PLAIN_RECTIFIER, CLIPPED_RECTIFIER, LEAKY_RECTIFIER, GENERAL_RECTIFIER = range(5)
#: Added to one of those, it has the results rounded to bfloat16 afterwards.
ROUNDS = 8


class Block(NamedTuple):
    """Row r has `columns` results from `channel` on, at `start + r * stride + offsets[r]`."""

    start: Any
    #: The address of a table of `Offsets`, or 0.
    offsets: Any
    stride: Any
    rows: Any
    channel: Any
    columns: Any

    @classmethod
    def at(cls, address: Int) -> Self:
        return cls(*Words.at(address).row(0, len(cls._fields)))

    @classmethod
    def dense(cls, start: Int, end: Int, channels: Int) -> Self:
        """The whole rows between two elements."""
        return cls(start, as_int(0), channels, (end - start) // channels, as_int(0), channels)

    def dense_groups(self, size: int) -> Iterator[tuple[list[Lanes], list[Lanes]]]:
        """For a block of whole rows: a few vectors of channels, and their places in one row."""
        for start in loop(self.start, self.start + self.rows * self.stride, self.stride):
            for group in vector_groups(0, self.columns, size):
                yield group, [Lanes(start + lanes.start, lanes.mask) for lanes in group]

    def may_be_dense(self) -> Condition:
        return (self.offsets != 0) | (self.stride == self.columns)

    def runs(self, longest: Int) -> Iterator[tuple[Int, Int]]:
        """The start and length of each run of adjacent rows. `longest` is 1, or all the rows."""
        done = Variable(as_int(0))
        with repeat_while(lambda: done.value < self.rows):
            first, start = done.value, self.row(done.value)
            is_dense = (self.offsets == 0) & (self.stride == self.columns)
            done.value = first + select(is_dense, longest, 1)

            def goes_on() -> Condition:
                following = self.row(minimum(done.value, self.rows - 1))
                is_adjacent = following == start + (done.value - first) * self.columns
                return (done.value < self.rows) & is_adjacent

            with when((self.offsets != 0) & (longest > 1)), repeat_while(goes_on):
                done.value += 1
            yield start, (done.value - first) * self.columns

    def row(self, index: Int) -> Int:
        place = Variable(self.start + index * self.stride)
        with when(self.offsets != 0):
            place.value += Offsets.at(self.offsets)[index]
        return place.value


class Compiled(NamedTuple):
    """The kernel of a formula, its arguments, and the run's operands."""

    function: Int
    arguments: Int
    operands: Row

    def apply(self, block: Block, task: Int) -> None:
        """The function is given the address of the block's words, which the task's follows."""
        words = local_array(Words, len(block) + 1)
        for index, word in enumerate((*block, task)):
            words[index] = word
        call(self.function, self.arguments, self.operands.address(), words.address(), 0)


class Epilogue(NamedTuple):
    """Arrays that are not wanted are null. The residual is laid out like the output."""

    scale: Floats
    shift: Floats
    residual: Floats
    rectifier: Int
    slopes: Floats
    slope: Float
    ceiling: Float
    #: An array laid out like the output, which is worth asking for ahead.
    upcoming: Floats

    def apply(
        self,
        rows: Sequence[Sequence[Variable[Float]]],
        channels: Sequence[Lanes],
        places: Sequence[Sequence[Lanes]],
    ) -> None:
        """The usual epilogue on `rows[i][j]`, which holds `channels[j]`, bound for `places[i][j]`.

        Each choice is made once for all the rows, so it costs little to make it at run time.
        """
        cells = [
            (value, column, place)
            for row, row_places in zip(rows, places, strict=True)
            for column, (value, place) in enumerate(zip(row, row_places, strict=True))
        ]
        with when(self.shift != 0):
            shifts = [self.shift[lanes] for lanes in channels]
            for scaled in either(self.scale != 0):
                scales = [self.scale[lanes] for lanes in channels] if scaled else []
                for value, column, _ in cells:
                    x, shift = value.value, shifts[column]
                    value.value = fma(x, scales[column], shift) if scaled else x + shift
        with when(self.residual != 0):
            for value, _, place in cells:
                value.value += self.residual[place]
        kind = self.rectifier & (ROUNDS - 1)
        with when(kind != NO_RECTIFIER):
            self._rectify(kind, [(value, column) for value, column, _ in cells], channels)
        with when(self.rectifier >= ROUNDS):
            for value, _, _ in cells:
                value.value = FUNCTIONS["bfloat16"](value.value)

    def _rectify(
        self, kind: Int, cells: list[tuple[Variable[Float], int]], channels: Sequence[Lanes]
    ) -> None:
        """Only the general one needs a blend, which some CPUs take three steps for.

        The four branches exclude each other, which compiles sooner than one test after another.
        """
        is_bounded = (kind == CLIPPED_RECTIFIER) | (kind == GENERAL_RECTIFIER)
        for sloped in either(kind >= LEAKY_RECTIFIER):
            for bounded in either(is_bounded):
                slopes = [self._slope_of(lanes) for lanes in channels] if sloped and bounded else []
                for value, column in cells:
                    x = value.value
                    if slopes:
                        value.value = select(x < 0, x * slopes[column], minimum(x, self.ceiling))
                    else:
                        x = maximum(x, x * self.slope if sloped else 0)
                        value.value = minimum(x, self.ceiling) if bounded else x

    def _slope_of(self, channels: Lanes) -> Float:
        slope = Variable(self.slope.splat())
        with when(self.slopes != 0):
            slope.value = self.slopes[channels]
        return slope.value
