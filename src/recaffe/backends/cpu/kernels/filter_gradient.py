"""The gradient of a convolution's weights, and of its bias in the same pass.

    dw[m, n] = Σ_p  x[rows[m] + window of p] * dy[p, n]

Row m is a tap and a channel, n is an output, and p is a pixel of dy. A task takes its pixels a
block at a time. It packs a few vectors of each pixel of dy, which then stay in the first-level
cache while tiles of rows pass by. Meanwhile the tiles ask for the cache lines of the next block.

Where a rectifier has left enough zeros in a block of x, their products are left out. An infinite
dy then does not make those NaN.
"""

from collections.abc import Iterator
from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    bit_count,
    copy_floats,
    either,
    first_lanes,
    lane_bits,
    lane_numbers,
    local_array,
    loop,
    minimum,
    repeat_while,
    select,
    when,
    zeros,
)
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
from recaffe.backends.cpu.kernels.filter_tiles import (
    SPARSE_VECTORS,
    Columns,
    Lines,
    SparseRows,
    dense_tiles,
    sparse_depth,
    sparse_tiles,
    tile_rows,
)

#: The most pixels in a block.
DEPTH = 256
#: The pixels of a block that are looked at to tell how many zeros it has.
_SAMPLES = 4


class Source(NamedTuple):
    """x, padded as far as its windows reach."""

    data: Floats
    rows: Offsets
    group_stride: Int
    #: For each axis of dy's pixels, the last first: its length, and the step between windows.
    axes: Words
    rank: Int
    #: Whether a group's rows are adjacent, as in a pointwise convolution.
    is_adjacent: Int
    #: If not null, where such rows are copied to, since caches dislike the step between windows.
    packed: Floats
    packed_step: Int

    def find_windows(self, first: Int, count: Int, windows: Offsets) -> None:
        """The offsets of the windows of these pixels. It may write a vector too many."""
        length, step = self.axes.row(0, 2)
        done = Variable(as_int(0))
        with repeat_while(lambda: done.value < count):
            rest, offset = Variable(first + done.value), Variable(as_int(0))
            for axis in loop(self.rank):
                size, stride = self.axes.row(axis, 2)
                offset.value += rest.value % size * stride
                rest.value //= size
            run = minimum(length - (first + done.value) % length, count - done.value)
            for index in loop(0, run, width()):
                windows[Lanes(done.value + index)] = (lane_numbers() + index) * step + offset.value
            done.value += run


class Sums(NamedTuple):
    """dw in panels, or db. Each share of the pixels has a copy of its own."""

    data: Floats
    share_stride: Int
    accumulates: Int


class Sparse(NamedTuple):
    """Scratch for a block of x; and how many of 256 inputs must be zero for that to pay."""

    values: Floats
    present: Offsets
    least_zeros: Int


class Gradients(NamedTuple):
    """dy, the sizes of one group's dw, and scratch for dy's packed columns."""

    data: Floats
    stride: Int
    rows: Int
    outputs: Int
    packed: Floats


class Task:
    """A share, its range of pixels, a group, and ranges of rows and of outputs."""

    def __init__(self, words: list[Int], x: Source, dy: Gradients, dw: Sums, db: Sums) -> None:
        share, self.p0, self.p1, group, self.m0, self.m1, self.n0, self.n1 = words
        self.x, self.dy, self.dw, self.db = x, dy, dw, db
        self.image, self.gradient = x.data + group * x.group_stride, dy.data + group * dy.outputs
        size = pieces(dy.outputs, Trace.target.panel) * Trace.target.panel * dy.rows
        self.panels = dw.data + (share * dw.share_stride + group * size)
        self.biases = db.data + (share * db.share_stride + group * dy.outputs)

    def blocks(self, most: Int, addresses: Words) -> Iterator[tuple[Int, Int, Offsets, Lines]]:
        """For each: its first pixel and depth, its windows, and the next block's cache lines."""
        tables, turn = local_array(Offsets, 2 * (DEPTH + width())), Variable(as_int(0))
        self.x.find_windows(self.p0, minimum(self.p1 - self.p0, most), tables)
        for p in loop(self.p0, self.p1, most):
            depth, windows = minimum(self.p1 - p, most), tables + turn.value
            turn.value = DEPTH + width() - turn.value
            coming, lines = minimum(self.p1 - p - depth, depth), Lines(addresses)
            with when(coming > 0):
                self.x.find_windows(p + depth, coming, tables + turn.value)
                self.list_lines(lines, p + depth, coming, tables + turn.value)
            yield p, depth, windows, lines

    def list_lines(self, lines: Lines, p: Int, depth: Int, windows: Offsets) -> None:
        """Windows of several taps are left out: they overlap, so there is little to fetch."""
        with when(self.x.is_adjacent != 0):
            lines.add(lambda k: self.image + (windows[k] + self.m0), depth, self.m1 - self.m0)
        first = self.gradient + (p * self.dy.stride + self.n0)
        lines.add(lambda k: first + k * self.dy.stride, depth, self.n1 - self.n0)

    def columns(self, p: Int, depth: Int, n: Int, vectors: int) -> Columns:
        """Pack these vectors of dy, with zeros after the last output, and add them to db."""
        source, packed = self.gradient + (p * self.dy.stride + n), self.dy.packed
        starts = [n + index * width() for index in range(vectors)]
        masks = [first_lanes(self.n1 - start) for start in starts]
        sums = [Variable(zeros()) for _ in starts]
        is_whole = self.n1 - n >= vectors * width()
        for whole in [True] if vectors == SPARSE_VECTORS else either(is_whole):
            for k in loop(depth):
                for index, (total, mask) in enumerate(zip(sums, masks, strict=True)):
                    vector = source[
                        Lanes(k * self.dy.stride + index * width(), None if whole else mask)
                    ]
                    packed[Lanes((k * vectors + index) * width())] = vector
                    total.value += vector
        return self.packed_columns(p, depth, n, sums, masks)

    def packed_columns(
        self, p: Int, depth: Int, n: Int, sums: list[Variable[Float]], masks: list[Condition]
    ) -> Columns:
        """The vectors of dy that have just been packed. Their `sums` are added to db."""
        starts = [n + index * width() for index in range(len(sums))]
        with when((self.db.data != 0) & (self.m0 == 0)):
            adds = (p > self.p0) | (self.db.accumulates != 0)
            for total, lanes in zip(sums, map(Lanes, starts, masks), strict=True):
                self.biases[lanes] = select(adds, self.biases[lanes], 0) + total.value
        panel = Trace.target.panel
        targets = [self.panels + (at // panel * panel * self.dy.rows + at % panel) for at in starts]
        return Columns(self.dy.packed, depth, targets, (p > self.p0) | (self.dw.accumulates != 0))

    def add_dense(
        self, p: Int, depth: Int, windows: Offsets, first: Int, vectors: int, lines: Lines
    ) -> None:
        """For the outputs from `first` on."""
        x, rows, size = self.x, self.m1 - self.m0, vectors * width()
        tiles = pieces(rows, tile_rows(Trace.target, vectors)) * pieces(self.n1 - first, size)
        lines.spread_over(tiles * depth)
        source, offsets = Variable(self.image), Variable(windows)
        with when(x.packed != 0):
            source.value, offsets.value = x.packed + (0 - self.m0), local_array(Offsets, DEPTH)
            for k in loop(depth):
                offsets.value[k] = k * x.packed_step
                copy_floats(self.image + (windows[k] + self.m0), x.packed + k * x.packed_step, rows)
        for n in loop(first, self.n1, size):
            columns = self.columns(p, depth, n, vectors)
            dense_tiles(columns, source.value, x.rows, offsets.value, self.m0, self.m1, lines)

    def has_zeros(self, depth: Int, windows: Offsets, least: Int) -> Condition:
        count = Variable(as_int(0))
        for sample in loop(1, 2 * _SAMPLES, 2):
            source = self.image + windows[sample * depth // (2 * _SAMPLES)]
            for m in loop(self.m0, self.m1, width()):
                count.value += bit_count(lane_bits(source[Lanes(self.x.rows[m])] == 0))
        return count.value * 256 >= least * _SAMPLES * (self.m1 - self.m0)

    def add_sparse(
        self, p: Int, depth: Int, windows: Offsets, last: Int, scratch: Sparse, lines: Lines
    ) -> None:
        """For the outputs before `last`."""
        most, size, rows = sparse_depth(Trace.target), SPARSE_VECTORS * width(), self.m1 - self.m0
        lines.spread_over(rows * pieces(depth, most) * ((last - self.n0) // size))

        def part(k: Int) -> SparseRows:
            return SparseRows(scratch.values + k * rows, scratch.present + k // most * 2 * rows)

        for k in loop(0, depth, most):
            for m in loop(self.m0, self.m1, width()):
                source, places = self.image + self.x.rows[m], windows + k

                def load(pixel: Int, source: Floats = source, places: Offsets = places) -> Float:
                    return source[Lanes(places[pixel])]

                part(k).fill(m - self.m0, load, minimum(depth - k, most))
        for n in loop(self.n0, last, size):
            for k in loop(0, depth, most):
                columns = self.columns(p + k, minimum(depth - k, most), n, SPARSE_VECTORS)
                sparse_tiles(columns, part(k), self.m0, self.m1, lines)


def pieces(count: Int, unit: int) -> Int:
    return (count + (unit - 1)) // unit


@kernel(vectors=(1, 2, 3, 4, None))
def filter_gradient(
    number: Int,
    tasks: Words,
    x: Source,
    dy: Gradients,
    dw: Sums,
    db: Sums,
    block_depth: Int,
    addresses: Words,
    sparse: Sparse,
    *,
    vectors: int | None,
) -> None:
    """`db` may be null. `vectors` is the width of a dense tile.

    With `None` that is the usual one, and zeros may be left out. The rows must then come in whole
    vectors, each of which is adjacent in x.
    """
    task = Task(tasks.row(number, 8), x, dy, dw, db)
    for p, depth, windows, lines in task.blocks(block_depth, addresses):
        done = Variable(task.n0)
        if vectors is None:
            last = task.n1 - (task.n1 - task.n0) % (SPARSE_VECTORS * width())
            with when((last > task.n0) & task.has_zeros(depth, windows, sparse.least_zeros)):
                task.add_sparse(p, depth, windows, last, sparse, lines)
                done.value, lines.count.value = last, 0
        with when(done.value < task.n1):
            task.add_dense(
                p, depth, windows, done.value, vectors or Trace.target.tile_vectors, lines
            )
