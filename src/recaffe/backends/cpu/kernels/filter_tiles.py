"""The innermost loops of `filter_gradient`: what one block of pixels adds to a few outputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    either,
    fma,
    lane_bits,
    loop,
    minimum,
    select,
    set_bits,
    transposed,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.ordering import fence, in_register
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Lanes,
    Offsets,
    Trace,
    Words,
    as_int,
    width,
)

#: A sparse tile is one row by this many vectors.
SPARSE_VECTORS = 8
_LINE = 16
#: The fraction bits of a position in a list of cache lines.
_FRACTION = 16


def tile_rows(target: Target, vectors: int) -> int:
    """Each row needs an address register, so there are at most 8."""
    return min(target.registers * 3 // 4 // vectors, 8)


def sparse_depth(target: Target) -> int:
    """The pixels of a sparse tile are the bits of a word, and their dy fits the nearest cache."""
    return 64 if target.width <= 8 else 48


class Lines:
    """The cache lines that the next block reads, which are asked for at an even pace."""

    def __init__(self, addresses: Words) -> None:
        self.addresses = addresses
        self.count, self.position = Variable(as_int(0)), Variable(as_int(0))
        self.pace = as_int(0)

    def add(self, row: Callable[[Any], Floats], rows: Int, length: Int) -> None:
        last = row(rows - 1).address() - row(0).address()
        is_dense = last == (rows - 1) * length * 4
        for index in loop(select(is_dense, as_int(1), rows)):
            for line in loop(0, select(is_dense, rows * length, length), _LINE):
                self.addresses[self.count.value] = (row(index) + line).address()
                self.count.value += 1

    def spread_over(self, steps: Int) -> None:
        self.addresses[self.count.value] = self.addresses.address()
        self.pace, self.position.value = (self.count.value << _FRACTION) // steps, 0

    def ask_for_one(self, steps: int) -> None:
        Floats.at(self.addresses[self.position.value >> _FRACTION]).prefetch(nearest=False)
        self.position.value += self.pace * steps

    def ask_for_all(self) -> None:
        """Those of one step. There are always as many, so that the loop's end is foreseen."""
        first = self.position.value >> _FRACTION
        for index in loop(first, first + (self.pace >> _FRACTION) + 1):
            Floats.at(self.addresses[minimum(index, self.count.value)]).prefetch(nearest=False)
        self.position.value += self.pace


class Columns(NamedTuple):
    """A few vectors of outputs."""

    #: Packed, for `depth` pixels.
    dy: Floats
    depth: Int
    #: Row 0 of each vector.
    dw: list[Floats]
    adds: Condition

    def gradients(self, pixel: Any) -> list[Float]:
        start = self.dy + pixel * (len(self.dw) * width())
        return [start[Lanes(index * width())] for index in range(len(self.dw))]

    def prefetch(self, row: Int) -> None:
        for target in self.dw[:: max(_LINE // width(), 1)]:
            target.prefetch(row * Trace.target.panel, write=True)

    def store(self, rows: list[Int], sums: list[list[Variable[Float]]]) -> None:
        cells = [
            (total, target + row * Trace.target.panel)
            for row, row_sums in zip(rows, sums, strict=True)
            for target, total in zip(self.dw, row_sums, strict=True)
        ]
        with when(self.adds):
            for total, place in cells:
                total.value += place[Lanes(0)]
        for total, place in cells:
            place[Lanes(0)] = total.value


def dense_tiles(
    columns: Columns, x: Floats, rows: Offsets, windows: Offsets, m0: Int, m1: Int, lines: Lines
) -> None:
    """Tiles of two heights cover the rows: 32 are four of 6 and two of 4. A step is a pixel."""
    tall = tile_rows(Trace.target, len(columns.dw))
    short = tall - 1 if tall <= 4 else tall - 2
    tiles = (m1 - m0 + (tall - 1)) // tall
    talls = tiles - minimum((tiles * tall - (m1 - m0)) // (tall - short), tiles)
    for tile in loop(tiles):
        first = m0 + tile * short + minimum(tile, talls) * (tall - short)
        for is_tall in either(tile < talls):
            # Missing rows repeat the last one.
            numbers = [minimum(first + i, m1 - 1) for i in range(tall if is_tall else short)]
            for m in numbers:
                columns.prefetch(m)
            sources = [x + rows[m] for m in numbers]
            sums = [[Variable(zeros()) for _ in columns.dw] for _ in numbers]
            for start, steps in blocks(0, columns.depth, 4 if tall * len(columns.dw) <= 12 else 2):
                lines.ask_for_one(steps)
                for k in (start + step for step in range(steps)):
                    right, window = columns.gradients(k), windows[k]
                    for source, row_sums in zip(sources, sums, strict=True):
                        left = source[window].splat()
                        for vector, total in zip(right, row_sums, strict=True):
                            total.value = fma(left, vector, total.value)
                        fence([total.value for total in row_sums])
            columns.store(numbers, sums)


class Transposed(NamedTuple):
    """For each row: `sparse_depth` pixels, and a word with a bit for each that is not 0."""

    values: Floats
    present: Words

    def fill(self, row: Int, load: Callable[[Int], Float], depth: Int) -> Float:
        """A vector's worth of rows, which `load(pixel)` gives. The result is their sums."""
        most, size, total = sparse_depth(Trace.target), width(), Variable(zeros())
        for i in range(size):
            self.present[row + i] = 0
        for k in loop(0, depth, size):
            square = [Variable(zeros()) for _ in range(size)]
            for i, vector in enumerate(square):
                with when(k + i < depth):
                    vector.value = load(k + i)
            vectors = [vector.value for vector in square]
            total.value += sum(vectors[1:], vectors[0])
            for i, vector in enumerate(transposed(vectors)):
                self.values[Lanes((row + i) * most + k)] = vector
                self.present[row + i] |= lane_bits(~(vector == 0)) << k
        return total.value


def sparse_row(
    left: Transposed, row: Int, right: Floats, step: int, count: int
) -> list[Variable[Float]]:
    """Σ_k left[row, k] * right[k], for `count` vectors. Each multiply-add has a load of its own."""
    values = left.values + row * sparse_depth(Trace.target)
    sums = [Variable(zeros()) for _ in range(count)]
    for k in set_bits(left.present[row]):
        factor, vectors = values[k].splat(), in_register(right + k * step)
        for index, total in enumerate(sums):
            total.value = fma(factor, vectors[Lanes(index * width())], total.value)
    return sums


def sparse_tiles(columns: Columns, x: Transposed, m0: Int, m1: Int, lines: Lines) -> None:
    """Leaving out the zeros of x. A step is a row."""
    count = len(columns.dw)
    for m in loop(m0, m1):
        lines.ask_for_all()
        columns.prefetch(m + 2)
        columns.store([m], [sparse_row(x, m - m0, columns.dy, count * width(), count)])
