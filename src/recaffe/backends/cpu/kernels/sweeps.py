"""The innermost loops of every product: a *sweep* of rows past a block of B in the nearest cache.

    C[c_offset + c_rows[m] + n] = epilogue( Σ_k  A[a_rows[m] + a_columns[k]] * B[k, n] )

A is found through two tables of offsets, so it never has to exist as a matrix. For a convolution,
row m is an output pixel, at the offset of its window in the image, and column k is a tap and a
channel, at its offset within any window. B is stored in *panels*: `panel` columns wide, row after
row.

Each sweep is a small function that other kernels call, so that it has the registers to itself and
only those that a net needs are compiled.
"""

from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    first_lanes,
    fma,
    lane_bits,
    lane_numbers,
    loop,
    minimum,
    select,
    set_bits,
    vector_groups,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.ordering import fence
from recaffe.backends.cpu.jit.records import Record
from recaffe.backends.cpu.jit.shuffles import store_first_lanes
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import (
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
from recaffe.backends.cpu.kernels.epilogue import Epilogue

TILE_ROWS = 6
#: A sparse sweep's k are the bits of one word.
SPARSE_DEPTH = 64
_ROWS_AHEAD = 6
#: The kinds of dense sweep. In an `ADJACENT` one the columns of A come in runs of so many
#: neighbours, and the last vector of a `MASKED` one is not whole.
ANY_COLUMNS, ADJACENT, MASKED = "any", "adjacent", "masked"
ADJACENT_COLUMNS = 4
#: What a sweep does with the numbers in C: nothing; goes on summing from them; or adds its own sum.
OVERWRITES, RESUMES, ADDS = range(3)
#: Each table has this much room behind it, so that it can be filled with whole vectors.
TABLE_SLACK = 16
#: From a, b and c to a * b + c.
MultiplyAdd = Callable[[Float, Float, Float], Float]


def fill_table(table: Offsets, start: Any, step: Any, count: Int) -> None:
    for index in loop(0, count, width()):
        table[Lanes(index)] = (lane_numbers() + index) * step + start


class StoredEpilogue(Record):
    scale: Floats
    shift: Floats
    residual: Floats
    rectifier: Int
    slopes: Floats
    slope: Float
    ceiling: Float
    upcoming: Floats

    def apply(self, *arguments: Any) -> None:
        Epilogue(*(getattr(self, name) for name in Epilogue._fields)).apply(*arguments)


class Sweep(Record):
    a: Floats
    a_rows: Offsets
    a_columns: Offsets
    b: Floats
    #: From one panel of B to the next.
    panel_stride: Int
    #: The block of B that the next sweep reads. It may be far away in memory, so this one asks.
    ahead: Floats
    #: If not 0, `ahead` is in A instead, and each tile asks for this many rows of it.
    pace: Int
    #: For a sparse sweep, a word for each row whose bits tell which elements are not zero; and
    #: whether an earlier sweep has filled those in.
    present: Words
    is_known: Int
    c: Floats
    c_offset: Int
    c_rows: Offsets
    #: If C may have left the caches, how many floats beyond its own results a tile asks for it.
    c_ahead: Int
    rows: Int
    depth: Int
    #: How many columns there are, and which channel the first is.
    columns: Int
    channel: Int
    mode: Int
    #: Whether the sums are then complete, so that the epilogue applies.
    finishes: Int
    epilogue: StoredEpilogue

    def start(self, places: list[list[Lanes]]) -> list[list[Variable[Float]]]:
        sums = [[Variable(zeros()) for _ in row] for row in places]
        with when(self.mode == RESUMES):
            c = self.c
            for total, place in _cells(sums, places):
                total.value = c[place]
        return sums

    def store(
        self, sums: list[list[Variable[Float]]], channels: list[Lanes], places: list[list[Lanes]]
    ) -> None:
        c = self.c
        with when(self.mode == ADDS):
            for total, place in _cells(sums, places):
                total.value += c[place]
        with when(self.finishes != 0):
            self.epilogue.apply(sums, channels, places)
        partial = []
        for total, place in _cells(sums, places):
            if place.mask is None:
                c[place] = total.value
            else:
                partial.append((place.start, total.value))
        if partial:
            store_first_lanes(c, partial, self.columns % width())


def _cells(sums: list[list[Variable[Float]]], places: list[list[Any]]) -> list[tuple[Any, Any]]:
    return [cell for pair in zip(sums, places, strict=True) for cell in zip(*pair, strict=True)]


@kernel(count=(1, 2, 3, 4), kind=(ANY_COLUMNS, ADJACENT, MASKED))
def dense_sweep(address: Int, *, count: int, kind: str) -> None:
    """For `count` vectors of one panel.

    A *tile* of C stays in registers. For each k, a row of the panel is loaded, and multiplied by
    one broadcast element of A for each row of the tile: on AVX2, 12 multiply-adds for 8 loads.
    Tiles are of near-equal height: 49 rows are 4 tiles of 6 and 5 of 5.
    """
    sweep_tiles(address, count, kind, fma)


def sweep_tiles(
    address: Int, count: int, kind: str, multiply_add: MultiplyAdd, is_slow: bool = False
) -> None:
    """If the multiply-add `is_slow` to give its result, a narrow tile has two sets of sums."""
    s, target = Sweep.at(address), Trace.target
    splits = is_slow and count <= 2 and target.tile_vectors > 2
    masked, adjacent = kind == MASKED, kind == ADJACENT
    count = min(count, target.tile_vectors)
    # A narrow tile needs more rows to keep the multipliers busy.
    heights = (8, 6, 4) if count == 1 else (TILE_ROWS, TILE_ROWS - 1, TILE_ROWS - 2)
    tiles = (s.rows + (heights[0] - 1)) // heights[0]
    short, taller = s.rows // tiles, s.rows % tiles
    pace = select(s.pace != 0, s.pace, target.panel // tiles + 1)
    first = Variable(as_int(0))
    for tile in loop(tiles):
        m, height = first.value, select(tile < taller, short + 1, short)
        # Missing rows stand for the last one, whose results are stored after theirs.
        rows = [m + minimum(height - 1, row) if row else m for row in range(heights[0])]
        sums = _start_tile(s, rows, count, masked)
        sources = [s.a + s.a_rows[row] for row in rows]
        ahead = s.ahead + tile * pace * s.depth
        for size, below in zip(heights, (*heights[1:], 0), strict=True):
            with when((height > below) & (height <= size)):
                # Unrolling takes time to compile, so it is kept for the tiles that do most work.
                is_usual = size == heights[0] or (size == heights[1] and count > 1 and not masked)
                sets = [sums[:size]]
                if splits and is_usual:
                    sets.append([[Variable(zeros()) for _ in row] for row in sets[0]])
                _sum_tile(s, sources[:size], sets, is_usual, adjacent, ahead, pace, multiply_add)
                for others in sets[1:]:
                    for total, other in _cells(sets[0], others):
                        total.value += other.value
        places = _places(s, rows, count, masked)
        s.store(sums[::-1], _lanes(s, s.channel, count, masked), places[::-1])
        first.value = m + height


def _lanes(s: Sweep, start: Int, count: int, masked: bool) -> list[Lanes]:
    masks = [None] * (count - 1) + [
        first_lanes(s.columns - (count - 1) * width()) if masked else None
    ]
    return [Lanes(start + index * width(), mask) for index, mask in enumerate(masks)]


def _places(s: Sweep, rows: list[Int], count: int, masked: bool) -> list[list[Lanes]]:
    offset, table, row_lanes = s.c_offset, s.c_rows, _lanes(s, as_int(0), count, masked)
    starts = [offset + table[row] for row in rows]
    return [[Lanes(start + each.start, each.mask) for each in row_lanes] for start in starts]


def _start_tile(s: Sweep, rows: list[Int], count: int, masked: bool) -> list[list[Variable[Float]]]:
    places = _places(s, rows, count, masked)

    def prefetch(array: Floats, write: bool) -> None:
        for row in places:
            for line in range(0, count * width(), 16):
                array.prefetch(row[0].start + line, write=write)

    with when(s.c_ahead != 0):
        prefetch(s.c + s.c_ahead, True)
        with when(s.epilogue.upcoming != 0):
            prefetch(s.epilogue.upcoming + s.c_ahead, False)
    return s.start(places)


def _sum_tile(
    s: Sweep,
    sources: list[Floats],
    sets: list[list[list[Variable[Float]]]],
    unrolls: bool,
    adjacent: bool,
    ahead: Floats,
    pace: Int,
    multiply_add: MultiplyAdd,
) -> None:
    """The steps of k take turns at the `sets` of sums."""
    panel, count, a_columns, b = Trace.target.panel, len(sets[0][0]), s.a_columns, s.b
    unroll = 1 if not unrolls else ADJACENT_COLUMNS if Trace.target.tile_vectors == 2 else 2
    requests = max(unroll * panel // 32, 1)
    asked, stride = Variable(ahead), pace * unroll // requests
    for start, steps in blocks(0, s.depth, unroll):
        if steps == unroll and count > 1:
            for _ in range(requests):
                asked.value.prefetch(nearest=False)
                asked.value += stride
        first = a_columns[start]
        for step in range(steps):
            k = start + step
            right = [b[Lanes(k * panel + index * width())] for index in range(count)]
            column = first + step if adjacent or not step else a_columns[k]
            for source, row_sums in zip(sources, sets[step % len(sets)], strict=True):
                left = source[column].splat()
                operands = zip(right, _values(row_sums), strict=True)
                totals = [multiply_add(left, *each) for each in operands]
                for variable, total in zip(row_sums, totals, strict=True):
                    variable.value = total
                if count * len(sets) > 2:
                    fence(totals)


def _values(variables: list[Variable[Float]]) -> list[Float]:
    return [variable.value for variable in variables]


def sparse_columns(target: Target) -> int:
    return max(8 * target.width, 64)


@kernel()
def sparse_sweep(address: Int) -> None:
    """The same for `sparse_columns` columns, leaving out the zeros of A, as a rectifier makes them.

    A row's elements are adjacent, from `a_columns[0]` on, and there are at most `SPARSE_DEPTH`. A
    tile is one row, so every multiply-add has a load of its own. The sums are a dense sweep's.
    """
    s, panel = Sweep.at(address), Trace.target.panel
    starts = range(0, sparse_columns(Trace.target), width())
    a, b, stride = s.a + s.a_columns[0], s.b, s.panel_stride
    panels = [b + stride * index for index in range(len(starts) * width() // panel)]

    def weights(k: Int, start: int) -> Float:
        return panels[start // panel][Lanes(k * panel + start % panel)]

    def find(row: Any) -> None:
        bits, source = Variable(as_int(0)), a + s.a_rows[row]
        for group in vector_groups(0, s.depth, 4):
            for lanes in group:
                bits.value |= lane_bits(~(source[lanes] == 0)) << lanes.start
        s.present[row] = bits.value

    def places(row: Int) -> list[list[Lanes]]:
        offset = s.c_offset + s.c_rows[row]
        return [[Lanes(offset + start) for start in starts]]

    pace = (s.depth * (panel // 16) + s.rows - 1) // s.rows * 16
    # Zero times infinity is NaN, so with such a weight nothing is left out. Looking for one costs
    # little, since it brings the block into the cache.
    products = [Variable(zeros()) for _ in starts]
    for k in loop(s.depth):
        for start, product in zip(starts, products, strict=True):
            product.value = fma(weights(k, start), 0.0, product.value)
    poison = sum((product.value for product in products[1:]), products[0].value)
    kept = select(lane_bits(~(poison == 0)) != 0, as_int(-1) >> (64 - s.depth), 0)

    with when(s.is_known == 0):
        find(0)
    for row in loop(s.rows):
        bits, source = s.present[row] | kept, a + s.a_rows[row]
        following = minimum(row + 1, s.rows - 1)
        with when(s.is_known == 0):
            find(following)
        later = select(s.is_known == 0, minimum(row + _ROWS_AHEAD, s.rows - 1), following)
        for line in range(0, SPARSE_DEPTH, 16):
            a.prefetch(s.a_rows[later] + line)
        for asked in loop(row * pace, minimum((row + 1) * pace, s.depth * panel), 16):
            for index in range(len(panels)):
                (s.ahead + stride * index).prefetch(asked, nearest=False)
        for line in starts[:: 16 // width()]:
            s.c.prefetch(s.c_offset + s.c_rows[following] + line, write=True)
        with when((s.finishes != 0) & (s.epilogue.upcoming != 0)):
            for line in starts[:: 16 // width()]:
                s.epilogue.upcoming.prefetch(s.c_offset + s.c_rows[following] + line)
        sums = s.start(places(row))
        for k in set_bits(bits):
            left = source[k].splat()
            for start, total in zip(starts, sums[0], strict=True):
                total.value = fma(left, weights(k, start), total.value)
        s.store(sums, [Lanes(s.channel + start) for start in starts], places(row))
