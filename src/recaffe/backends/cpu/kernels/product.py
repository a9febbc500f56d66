"""The matrix product under every convolution and InnerProduct, forward and backward.

    C[c_rows[m] + n] = epilogue( Σ_k  A[a_rows[m] + a_columns[k]] * B[k, n] )

A is found through two tables of offsets, so it never has to exist as a matrix. For a convolution,
row m is an output pixel, at the offset of its window in the image, and column k is a tap and a
channel, at its offset within any window. Swap the two tables and the same product is the gradient
of the weights.

B is stored in *panels*: `panel` columns wide, row after row. The innermost loop keeps a *tile* of
C in registers, up to 6 rows by one panel. For each k it loads a row of the panel, and for each row
of the tile multiplies it by one broadcast element of A: on AVX2, 12 fused multiply-adds for 8
loads. The loops around it keep a panel in the first-level cache while a *sweep* of rows passes by.
"""

from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    copy_floats,
    either,
    first_lanes,
    fma,
    lane_sum,
    loop,
    maximum,
    minimum,
    select,
    vectors,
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
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled, Epilogue

TILE_ROWS = 6
#: A task's words: its ranges of m, n and k; offsets into A, B and C; and the channel of n = 0.
TASK_WORDS = 10
#: Packing reads short rows that lie far apart, which no CPU foresees by itself.
_ROWS_AHEAD = 8


class Left(NamedTuple):
    data: Floats
    rows: Offsets
    columns: Offsets
    #: If not null, consecutive rows are adjacent and columns far apart, which caches dislike. Each
    #: sweep is then copied here, where column k is at `packed_columns[k]`.
    packed: Floats
    packed_columns: Offsets


class Right(NamedTuple):
    data: Floats
    #: From one panel to the next; or, if `packed` is not null, from one plain row to the next.
    stride: Int
    #: Where to put a block of a plain matrix in panels.
    packed: Floats


class Result(NamedTuple):
    data: Floats
    rows: Offsets
    panel_stride: Int
    #: Whether to add to what is there.
    accumulates: Int


class _Block(NamedTuple):
    """One panel and one range of k: what the tiles of a sweep have in common."""

    a: Floats
    a_columns: Offsets
    b: Floats
    depth: Int
    c_offset: Int
    channel: Int
    columns: Int
    adds: Condition
    is_last: Condition


@kernel()
def multiply(
    task: Int,
    tasks: Words,
    a: Left,
    b: Right,
    c: Result,
    block_depth: Int,
    sweep_rows: Int,
    epilogue: Epilogue,
) -> None:
    panel = Trace.target.panel
    m0, m1, n0, n1, k0, k1, a_offset, b_offset, c_offset, channel = tasks.row(task, TASK_WORDS)
    # An empty sum still has to be stored, so there is always one block of k.
    for k in loop(k0, maximum(k1, k0 + 1), block_depth):
        depth = minimum(k1 - k, block_depth)
        panels = Variable(b.data + (b_offset + n0 // panel * b.stride + k * panel))
        with when(b.packed != 0):
            _pack_right(b.data + (b_offset + k * b.stride + n0), b, depth, n1 - n0)
            panels.value = b.packed
        panel_stride = select(b.packed != 0, depth * panel, b.stride)

        for m in loop(m0, m1, sweep_rows):
            rows = minimum(m1 - m, sweep_rows)
            source, columns = Variable(a.data + a_offset), Variable(a.columns + k)
            with when(a.packed != 0):
                for row in loop(depth):
                    origin = source.value + a.rows[m]
                    _prefetch(origin + columns.value[minimum(row + _ROWS_AHEAD, depth - 1)], rows)
                    copy_floats(origin + columns.value[row], a.packed + a.packed_columns[row], rows)
                source.value, columns.value = a.packed + (0 - a.rows[m]), a.packed_columns

            for n in loop(n0, n1, panel):
                block = _Block(
                    source.value,
                    columns.value,
                    panels.value + (n - n0) // panel * panel_stride,
                    depth,
                    c_offset + n // panel * c.panel_stride,
                    channel + n,
                    minimum(n1 - n, panel),
                    (k > k0) | (c.accumulates != 0),
                    k + depth >= k1,
                )
                _sweep(block, m, rows, block.b + panel_stride, a, c, epilogue)


@kernel()
def after_multiply(task: Int, tasks: Words, rows: Offsets, formula: Compiled) -> None:
    m0, m1, n0, n1, _, _, _, _, c_offset, channel = tasks.row(task, TASK_WORDS)
    offsets = (rows + m0).address()
    formula.apply(Block(c_offset + n0, offsets, 0, m1 - m0, channel + n0, n1 - n0))


def _prefetch(row: Floats, count: Int) -> None:
    for line in loop(0, count, 16):
        row.prefetch(line)


def _pack_right(source: Floats, b: Right, depth: Int, columns: Int) -> None:
    panel = Trace.target.panel
    for k in loop(depth):
        _prefetch(source + (k + _ROWS_AHEAD) * b.stride, columns)
        for lanes in vectors(columns):
            place = lanes.start // panel * (depth * panel) + k * panel + lanes.start % panel
            b.packed[Lanes(place)] = (source + k * b.stride)[lanes]


def _sweep(
    block: _Block, first: Int, rows: Int, next_panel: Floats, a: Left, c: Result, epilogue: Epilogue
) -> None:
    """Cover the rows with tiles of near-equal height: 49 rows are 4 tiles of 6 and 5 of 5."""
    target = Trace.target
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    short = Variable(as_int(TILE_ROWS))
    for _ in range(TILE_ROWS - 1):
        short.value = select(short.value * tiles > rows, short.value - 1, short.value)
    taller = rows - short.value * tiles
    # Between them the tiles ask for the whole of the next panel, which may be far away in memory.
    pace = as_int(target.panel).to_float() / tiles.to_float()
    pace = pace.to_int() + 1
    for tile in loop(tiles):
        m = first + tile * short.value + minimum(tile, taller)
        height = select(tile < taller, short.value + 1, short.value)
        ahead = next_panel + tile * pace * block.depth
        usual = (height >= TILE_ROWS - 2) | (height == 1)
        for whole in either((block.columns == target.panel) & usual):
            if whole:
                for count in (1, *range(TILE_ROWS - 2, TILE_ROWS + 1)):
                    with when(height == count):
                        indices = [m + row for row in range(count)]
                        _tile(
                            block, indices, target.tile_vectors, None, ahead, pace, a, c, epilogue
                        )
                continue
            # At the edges, missing rows repeat the last one and missing columns are masked.
            indices = [m + minimum(as_int(row), height - 1) for row in range(TILE_ROWS)]
            for count in range(1, target.tile_vectors + 1):
                with when((block.columns + (width() - 1)) // width() == count):
                    mask = first_lanes(block.columns - (count - 1) * width())
                    _tile(block, indices, count, mask, ahead, pace, a, c, epilogue)


def _tile(
    block: _Block,
    rows: list[Int],
    count: int,
    last_mask: Condition | None,
    ahead: Floats,
    pace: Int,
    a: Left,
    c: Result,
    epilogue: Epilogue,
) -> None:
    """Compute and store one tile: these rows, by `count` vectors."""
    panel = Trace.target.panel

    def lanes_from(start: Int) -> list[Lanes]:
        masks = [None] * (count - 1) + [last_mask]
        return [Lanes(start + index * width(), mask) for index, mask in enumerate(masks)]

    for row in rows:
        for line in range(0, count * width(), 16):
            c.data.prefetch(block.c_offset + c.rows[row] + line, write=True)
    with when(epilogue.upcoming != 0):
        for row in rows:
            for line in range(0, count * width(), 16):
                epilogue.upcoming.prefetch(block.c_offset + c.rows[row] + line)

    sources = [block.a + a.rows[row] for row in rows]
    sums = [[Variable(zeros()) for _ in range(count)] for _ in rows]
    # A wide tile has enough to do in one step, and unrolled it would spill registers.
    unroll = 4 if Trace.target.tile_vectors == 2 else 1
    requests = max(unroll * panel // 32, 1)
    for start, steps in blocks(0, block.depth, unroll):
        if steps == unroll:
            for request in range(requests):
                ahead.prefetch(start * pace + request * unroll * pace // requests, nearest=False)
        for k in (start + step for step in range(steps)):
            right = [block.b[Lanes(k * panel + index * width())] for index in range(count)]
            column = block.a_columns[k]
            for source, row_sums in zip(sources, sums, strict=True):
                left = source[column].splat()
                for vector, total in zip(right, row_sums, strict=True):
                    total.value = fma(left, vector, total.value)

    places = [lanes_from(block.c_offset + c.rows[row]) for row in rows]
    cells = [cell for pair in zip(sums, places, strict=True) for cell in zip(*pair, strict=True)]
    with when(block.adds):
        for total, place in cells:
            total.value += c.data[place]
    with when(block.is_last):
        epilogue.apply(sums, lanes_from(block.channel), places)
    for total, place in cells:
        c.data[place] = total.value


DOT_ROWS = 4


@kernel(count=(1, 2, 3))
def multiply_few(
    task: Int, cuts: Words, x: Floats, w: Floats, y: Floats, depth: Int, outputs: Int, *, count: int
) -> None:
    """y = x Wᵀ for `count` rows of x. W passes by once, at the speed of memory."""
    for first, height in blocks(cuts[task], cuts[task + 1], DOT_ROWS):
        sums: list[list[Variable[Float]]]
        sums = [[Variable(zeros()) for _ in range(count)] for _ in range(height)]
        for lanes in vectors(depth):
            inputs = [(x + row * depth)[lanes] for row in range(count)]
            for index, row_sums in enumerate(sums):
                weights = (w + (first + index) * depth)[lanes]
                for vector, total in zip(inputs, row_sums, strict=True):
                    total.value = fma(vector, weights, total.value)
        for index, row_sums in enumerate(sums):
            for row, total in enumerate(row_sums):
                y[row * outputs + first + index] = lane_sum(total.value)
