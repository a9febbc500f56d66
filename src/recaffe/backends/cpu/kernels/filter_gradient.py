"""The gradient of a convolution's weights, and of its bias in the same pass.

    dw[m, n] = Σ_p  x[rows[m] + window of p] * dy[p, n]

Row m is a tap and a channel, n is an output, and p is a pixel of dy. A task takes its pixels a
block at a time. It packs a few vectors of each pixel of dy, which then stay in the first-level
cache while tiles of rows pass by. Meanwhile the tiles ask for the cache lines of the next block.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    copy_floats,
    either,
    first_lanes,
    fma,
    lane_numbers,
    local_array,
    loop,
    minimum,
    repeat_while,
    select,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.ordering import fence
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import (
    Condition,
    Floats,
    Int,
    Lanes,
    Offsets,
    Trace,
    Words,
    as_int,
    width,
)

#: The most pixels in a block.
DEPTH = 256
_LINE = 16
#: The fraction bits of a position in the list of cache lines.
_FRACTION = 16


def tile_rows(target: Target, vectors: int) -> int:
    """Each row needs an address register, so there are at most 8."""
    return min(target.registers * 3 // 4 // vectors, 8)


class Source(NamedTuple):
    """x, padded as far as its windows reach."""

    data: Floats
    rows: Offsets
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


class _Lines:
    """A list of the addresses of cache lines."""

    def __init__(self, addresses: Words) -> None:
        self.addresses, self.count = addresses, Variable(as_int(0))

    def add(self, row: Callable[[Any], Floats], rows: Int, length: Int) -> None:
        last = row(rows - 1).address() - row(0).address()
        is_dense = last == (rows - 1) * length * 4
        for index in loop(select(is_dense, as_int(1), rows)):
            for line in loop(0, select(is_dense, rows * length, length), _LINE):
                self.addresses[self.count.value] = (row(index) + line).address()
                self.count.value += 1


class _Block(NamedTuple):
    """What the tiles of one block of pixels and one range of outputs have in common."""

    x: Floats
    windows: Offsets
    dy: Floats
    depth: Int
    #: Row 0 of each vector of outputs.
    dw: list[Floats]
    adds: Condition
    lines: Words
    pace: Int


@kernel(vectors=(1, 2, 3, 4))
def filter_gradient(
    task: Int,
    tasks: Words,
    x: Source,
    dy: Floats,
    dy_stride: Int,
    dw: Sums,
    db: Sums,
    rows: Int,
    channels: Int,
    outputs: Int,
    block_depth: Int,
    packed: Floats,
    addresses: Words,
    *,
    vectors: int,
) -> None:
    """A task is a share, its range of pixels, a group, and ranges of rows and of outputs.

    `channels` is the distance between groups in x, and `db` may be null.
    """
    share, p0, p1, group, m0, m1, n0, n1 = tasks.row(task, 8)
    panel, columns, tall = Trace.target.panel, vectors * width(), tile_rows(Trace.target, vectors)
    short = tall - 1 if tall <= 4 else tall - 2
    tiles = (m1 - m0 + (tall - 1)) // tall
    talls = tiles - minimum((tiles * tall - (m1 - m0)) // (tall - short), tiles)
    image, gradient = x.data + group * channels, dy + group * outputs
    panels = dw.data + (share * dw.share_stride + group * _round_up(outputs, panel) * rows)
    biases = db.data + (share * db.share_stride + group * outputs)
    tables = local_array(Offsets, 3 * (DEPTH + width()))
    evenly = tables + 2 * (DEPTH + width())
    for index in loop(0, block_depth, width()):
        evenly[Lanes(index)] = (lane_numbers() + index) * x.packed_step
    x.find_windows(p0, minimum(p1 - p0, block_depth), tables)

    turn = Variable(as_int(0))
    for p in loop(p0, p1, block_depth):
        depth, windows = minimum(p1 - p, block_depth), tables + turn.value
        turn.value = DEPTH + width() - turn.value
        coming, following, lines = (
            minimum(p1 - p - depth, depth),
            tables + turn.value,
            _Lines(addresses),
        )
        with when(coming > 0):
            x.find_windows(p + depth, coming, following)
            with when(x.is_adjacent != 0):
                lines.add(lambda k, at=following: image + (at[k] + m0), coming, m1 - m0)
            lines.add(
                lambda k, at=p + depth: gradient + ((at + k) * dy_stride + n0), coming, n1 - n0
            )
        addresses[lines.count.value] = packed.address()
        steps = tiles * ((n1 - n0 + (columns - 1)) // columns) * depth
        pace, position = (lines.count.value << _FRACTION) // steps, Variable(as_int(0))

        source, offsets = Variable(image), Variable(windows)
        with when(x.packed != 0):
            for k in loop(depth):
                copy_floats(image + (windows[k] + m0), x.packed + evenly[k], m1 - m0)
            source.value, offsets.value = x.packed + (0 - m0), evenly
        for n in loop(n0, n1, columns):
            sums = _pack(gradient + (p * dy_stride + n), dy_stride, depth, n1 - n, packed, vectors)
            with when((db.data != 0) & (m0 == 0)):
                for index, total in enumerate(sums):
                    lanes = Lanes(n + index * width(), first_lanes(n1 - n - index * width()))
                    old = select((p > p0) | (db.accumulates != 0), biases[lanes], 0)
                    biases[lanes] = old + total.value
            starts = (n + index * width() for index in range(vectors))
            targets = [panels + (at // panel * (rows * panel) + at % panel) for at in starts]
            adds = (p > p0) | (dw.accumulates != 0)
            block = _Block(
                source.value, offsets.value, packed, depth, targets, adds, addresses, pace
            )
            for tile in loop(tiles):
                m = m0 + tile * short + minimum(tile, talls) * (tall - short)
                for is_tall in either(tile < talls):
                    # Missing rows repeat the last one.
                    numbers = [minimum(m + i, m1 - 1) for i in range(tall if is_tall else short)]
                    _tile(block, numbers, x.rows, position.value)
                position.value += pace * depth


def _round_up(count: Int, unit: int) -> Int:
    return (count + (unit - 1)) // unit * unit


def _pack(dy: Floats, stride: Int, depth: Int, left: Int, packed: Floats, vectors: int) -> list:
    """Copy these vectors of each pixel, with zeros after `left` outputs, and give their sums."""
    sums = [Variable(zeros()) for _ in range(vectors)]
    for whole in either(left >= vectors * width()):
        masks = [None if whole else first_lanes(left - i * width()) for i in range(vectors)]
        for k in loop(depth):
            for index, (total, mask) in enumerate(zip(sums, masks, strict=True)):
                vector = dy[Lanes(k * stride + index * width(), mask)]
                packed[Lanes((k * vectors + index) * width())] = vector
                total.value += vector
    return sums


def _tile(block: _Block, numbers: list[Int], rows: Offsets, position: Int) -> None:
    """Add the block's products to these rows. `position` is in the list of cache lines."""
    panel, vectors = Trace.target.panel, len(block.dw)
    for m in numbers:
        for target in block.dw[:: max(_LINE // width(), 1)]:
            target.prefetch(m * panel, write=True)
    sources = [block.x + rows[m] for m in numbers]
    sums = [[Variable(zeros()) for _ in block.dw] for _ in numbers]
    ahead = Variable(position)
    for start, steps in blocks(0, block.depth, 4 if len(numbers) * vectors <= 12 else 2):
        Floats.at(block.lines[ahead.value >> _FRACTION]).prefetch(nearest=False)
        ahead.value += block.pace * steps
        for k in (start + step for step in range(steps)):
            right = [block.dy[Lanes((k * vectors + index) * width())] for index in range(vectors)]
            window = block.windows[k]
            for source, row_sums in zip(sources, sums, strict=True):
                left = source[window].splat()
                for vector, total in zip(right, row_sums, strict=True):
                    total.value = fma(left, vector, total.value)
                fence([total.value for total in row_sums])
    cells = [
        (total, target + m * panel)
        for m, row_sums in zip(numbers, sums, strict=True)
        for target, total in zip(block.dw, row_sums, strict=True)
    ]
    with when(block.adds):
        for total, place in cells:
            total.value += place[Lanes(0)]
    for total, place in cells:
        place[Lanes(0)] = total.value
