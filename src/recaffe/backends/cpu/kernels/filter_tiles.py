"""The innermost loops of `filter_gradient`: what one block of pixels adds to a few outputs."""

from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    either,
    fma,
    loop,
    maximum,
    minimum,
    select,
    set_bits,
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
            self.add_run(row(index), select(is_dense, rows * length, length))

    def add_run(self, first: Floats, length: Int) -> None:
        for line in loop(0, length, _LINE):
            self.addresses[self.count.value] = (first + line).address()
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
    columns: Columns,
    x: Floats,
    rows: Offsets,
    windows: Offsets,
    m0: Int,
    m1: Int,
    lines: Lines,
    multiply_add: Callable[[Float, Float, Float], Float] = fma,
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
                            total.value = multiply_add(left, vector, total.value)
                        fence([total.value for total in row_sums])
            columns.store(numbers, sums)


class SparseRows(NamedTuple):
    """For each vector's worth of rows: `sparse_depth` pixels, and two vectors of 32 bits that say
    which of those are not 0."""

    values: Floats
    present: Offsets

    def fill(self, row: Int, load: Callable[[Int], Float], depth: Int) -> Float:
        """A vector's worth of rows, which `load(pixel)` gives. The result is their sums."""
        values, total = self.values + row * sparse_depth(Trace.target), Variable(zeros())
        for half in loop(2):
            bits, bit = Variable(as_int(0).splat()), Variable(as_int(1).splat())
            for first, count in blocks(
                32 * half, maximum(minimum(depth, 32 * half + 32), 32 * half), 4
            ):
                vectors = [load(first + i) for i in range(count)]
                total.value += sum(vectors[1:], vectors[0])
                for i, vector in enumerate(vectors):
                    values[Lanes((first + i) * width())] = vector
                    bits.value |= select(vector == 0, 0, bit.value)
                    bit.value += bit.value
            self.present[Lanes(2 * row + half * width())] = bits.value
        return total.value

    def times(self, row: Int, right: Floats, step: int, count: int) -> list[Variable[Float]]:
        """Σ_k self[row, k] * right[k], for `count` vectors. Each product has a load of its own."""
        first, lane = row - row % width(), row % width()
        values = self.values + (first * sparse_depth(Trace.target) + lane)
        low, high = (self.present[2 * first + lane + half] for half in (0, width()))
        sums = [Variable(zeros()) for _ in range(count)]
        for k in set_bits(low & 0xFFFFFFFF | high << 32):
            factor, vectors = values[k * width()].splat(), in_register(right + k * step)
            for index, total in enumerate(sums):
                total.value = fma(factor, vectors[Lanes(index * width())], total.value)
        return sums


def sparse_tiles(columns: Columns, x: SparseRows, m0: Int, m1: Int, lines: Lines) -> None:
    """Leaving out the zeros of x. A step is a row."""
    count = len(columns.dw)
    for m in loop(m0, m1):
        lines.ask_for_all()
        columns.prefetch(m + 2)
        columns.store([m], [x.times(m - m0, columns.dy, count * width(), count)])
