"""Winograd's products for filters that change at every step, and for their gradients.

Transformed filters are four times as large, and serve once. So they exist only a *block* at a time:
a few channels of a few panels, for every element of the square. Transformed tiles are in panels.
"""

from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import Variable, call, loop, minimum, select, when
from recaffe.backends.cpu.jit.values import (
    Float,
    Floats,
    Int,
    Lanes,
    Offsets,
    Row,
    Trace,
    Words,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.sweeps import (
    ADDS,
    OVERWRITES,
    RESUMES,
    TABLE_SLACK,
    TILE_ROWS,
    StoredEpilogue,
    Sweep,
    fill_table,
)
from recaffe.backends.cpu.kernels.winograd import SCHEMES, Scheme, Spectrum, both_sides, matrices

_LINE = 16


class Blocks(NamedTuple):
    """The sizes of the products, and what a task needs for them."""

    tiles: Int
    channels: Int
    #: The most channels in a block.
    depth: Int
    #: A block of transformed filters, and the step from one element of the square to the next.
    data: Floats
    stride: Int
    #: Three of them, each this long.
    tables: Offsets
    length: Int
    whole_sweep: Int
    last_sweep: Int

    def sweep(self) -> Sweep:
        s = Sweep.local()
        s.set(finishes=0, pace=0, c_ahead=1, mode=OVERWRITES, c_offset=0)
        s.epilogue = StoredEpilogue.local()
        s.epilogue.set(upcoming=0)
        return s

    def table(self, index: int) -> Offsets:
        return self.tables + index * (self.length + TABLE_SLACK)

    def channels_in(self, x: Spectrum) -> Offsets:
        table, panel = self.table(2), Trace.target.panel
        for first in loop(0, self.depth, panel):
            fill_table(table + first, first // panel * x.panel_stride, 1, as_int(panel))
        return table

    def run(self, s: Sweep, columns: Int) -> None:
        s.set(columns=columns)
        s.pass_to(select(columns >= Trace.target.panel, self.whole_sweep, self.last_sweep))


@kernel(scheme=SCHEMES)
def multiply_by_filters(
    task: Int, cuts: Words, b: Blocks, x: Spectrum, filters: Floats, y: Spectrum, *, scheme: Scheme
) -> None:
    """y = x times the transformed `filters`, for the outputs between the cuts."""
    n0, n1, panel, s = cuts[task], cuts[task + 1], Trace.target.panel, b.sweep()
    tap, taps = b.channels * panel, scheme.kernel**2
    fill_table(b.table(0), 0, x.tile_stride, b.tiles)
    fill_table(b.table(1), 0, y.tile_stride, b.tiles)
    s.set(
        a_rows=b.table(0),
        c_rows=b.table(1),
        a_columns=b.channels_in(x),
        rows=b.tiles,
        pace=TILE_ROWS,
    )
    for k in loop(0, b.channels, b.depth):
        depth = minimum(b.channels - k, b.depth)
        for n in loop(n0, n1, panel):
            source = filters + (n * taps * b.channels + k * panel)
            for index in loop(0, depth * panel, width()):
                target = b.data + ((n - n0) * b.depth + index)

                def load(i: int, j: Int, source: Floats = source + index) -> Float:
                    return source[Lanes((j + i * scheme.kernel) * tap)]

                for i, values in both_sides(matrices(scheme)[1], load):
                    for j, value in enumerate(values):
                        target[Lanes((i * scheme.side + j) * b.stride)] = value
        s.set(depth=depth, mode=select(k > 0, as_int(RESUMES), OVERWRITES))
        for element in loop(scheme.side**2):
            a = x.place(as_int(0), k) + element * x.element_stride
            s.set(a=a, ahead=a + x.element_stride)
            for n in loop(n0, n1, panel):
                # The next block of filters is asked for a little at a time.
                following = filters + (n * taps * b.channels + (k + depth) * panel)
                for line in loop(element * _LINE, depth * panel, scheme.side**2 * _LINE):
                    for number in range(taps):
                        following.prefetch(number * tap + line, nearest=False)
                s.set(b=b.data + (element * b.stride + (n - n0) * b.depth))
                s.set(c=y.place(as_int(0), n) + element * y.element_stride)
                b.run(s, n1 - n)


@kernel(scheme=SCHEMES)
def multiply_into_filters(
    task: Int,
    tasks: Words,
    b: Blocks,
    x: Spectrum,
    dy: Spectrum,
    gradient: Floats,
    accumulates: Int,
    *,
    scheme: Scheme,
) -> None:
    """The filters' gradient, xᵀ dy. A task is a block's first channel and a range of outputs."""
    (k, n0, n1), panel, s = tasks.row(task, 3), Trace.target.panel, b.sweep()
    tap, taps, rows = b.channels * panel, scheme.kernel**2, minimum(b.channels - k, b.depth)
    fill_table(b.table(0), 0, x.tile_stride, b.tiles)
    fill_table(b.table(1), 0, panel, rows)
    s.set(
        a_columns=b.table(0), c_rows=b.table(1), a_rows=b.channels_in(x), rows=rows, depth=b.tiles
    )
    for n in loop(n0, n1, panel):
        target = gradient + (n * taps * b.channels + k * panel)
        for element in loop(scheme.side**2):
            for line in loop(element * _LINE, rows * panel, scheme.side**2 * _LINE):
                for number in range(taps):
                    target.prefetch(number * tap + line, nearest=False)
            right = dy.place(as_int(0), n) + element * dy.element_stride
            s.set(
                a=x.place(as_int(0), k) + element * x.element_stride, c=b.data + element * b.stride
            )
            s.set(b=right, ahead=right + dy.element_stride)
            b.run(s, n1 - n)
        _restore(scheme, b.data, b.stride, rows * panel, target, tap, accumulates)


def _restore(
    scheme: Scheme, sums: Floats, stride: Int, count: Int, target: Floats, tap: Int, adds: Int
) -> None:
    """Gᵀ u G for `count` floats. `stride` and `tap` lead from one element to the next."""
    for index in loop(0, count, width()):

        def load(i: int, j: Int, source: Floats = sums + index) -> Float:
            return source[Lanes((j + i * scheme.side) * stride)]

        for i, values in both_sides(matrices(scheme)[1].T, load):
            places = [Lanes(index + (i * scheme.kernel + j) * tap) for j in range(len(values))]
            results = [Variable(value) for value in values]
            with when(adds != 0):
                for result, place in zip(results, places, strict=True):
                    result.value += target[place]
            for result, place in zip(results, places, strict=True):
                target[place] = result.value


class Transforms(NamedTuple):
    """The kernels that transform a run of tiles of x and of dy into the worker's scratch."""

    x_function: Int
    x_arguments: Int
    dy_function: Int
    dy_arguments: Int
    operands: Row
    worker: Floats

    def run(self, number: Int) -> None:
        for part in (self.x_function, self.x_arguments), (self.dy_function, self.dy_arguments):
            call(*part, self.operands.address(), number, self.worker.address())


@kernel(scheme=SCHEMES)
def sum_into_filters(
    task: Int,
    cuts: Words,
    runs: Words,
    transforms: Transforms,
    b: Blocks,
    x: Spectrum,
    dy: Spectrum,
    columns: Int,
    shares: Floats,
    size: Int,
    *,
    scheme: Scheme,
) -> None:
    """A share of the gradient of filters so few that one block holds them all.

    The cuts count `runs` of tiles, which are transformed and multiplied while in the cache.
    """
    panel, s = Trace.target.panel, b.sweep()
    fill_table(b.table(0), 0, x.tile_stride, b.tiles)
    fill_table(b.table(1), 0, panel, b.channels)
    s.set(a_columns=b.table(0), c_rows=b.table(1), a_rows=b.channels_in(x), rows=b.channels)
    for run in loop(cuts[task], cuts[task + 1]):
        transforms.run(run)
        s.set(
            depth=runs[run + 1] - runs[run], mode=select(run > cuts[task], as_int(ADDS), OVERWRITES)
        )
        for element in loop(scheme.side**2):
            s.set(a=x.data + element * x.element_stride)
            for n in loop(0, columns, panel):
                right = dy.place(as_int(0), n) + element * dy.element_stride
                s.set(b=right, ahead=right, c=b.data + (element * b.stride + n * b.channels))
                b.run(s, columns - n)
    for n in loop(0, columns, panel):
        target, tap = shares + (task * size + n * scheme.kernel**2 * b.channels), b.channels * panel
        _restore(scheme, b.data + n * b.channels, b.stride, tap, target, tap, as_int(0))
