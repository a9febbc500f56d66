"""Small things that many programs need."""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Program, Ref, boundaries
from recaffe.backends.cpu.kernels import elementwise, moves
from recaffe.schedule.values import Shape

#: Floats in a cache line.
LINE = 16


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def skewed(stride: int) -> int:
    """At least `stride`, and an odd number of cache lines, so that steps of it use every set."""
    return round_up(stride, LINE) | LINE


def outer_sum(terms: Iterable[Any]) -> np.ndarray:
    """Every sum of one entry from each array, flat, with the last array varying fastest."""
    arrays = list(terms) or [np.zeros(1, np.int64)]
    return functools.reduce(np.add.outer, arrays).ravel()


def table(*columns: Any) -> np.ndarray:
    """A table whose rows are all the entries of its columns, once those are broadcast."""
    rows = np.empty((*np.broadcast(*columns).shape, len(columns)), np.int64)
    for index, column in enumerate(columns):
        rows[..., index] = column
    return rows.reshape(-1, len(columns))


def grid(*counts: int) -> list[np.ndarray]:
    """The indices of nested loops, as arrays that broadcast against each other."""
    last = len(counts) - 1
    return [np.arange(n).reshape(n, *[1] * (last - axis)) for axis, n in enumerate(counts)]


def dense_strides(sizes: Shape, innermost: int = 1) -> Shape:
    return tuple(itertools.accumulate(sizes[::-1], operator.mul, initial=innermost))[-2::-1]


def cuts_for(program: Program, count: int, work_each: float, unit: int = 1) -> list[int]:
    return boundaries(count, program.task_count(count * work_each, count), unit)


def add_shares(program: Program, shares: Ref, count: int, size: int, y: Ref, adds: bool) -> None:
    """y = the sum of `count` arrays of `size` floats, plus y itself if it `adds`."""
    cuts = cuts_for(program, size, count, 4 * LINE)
    program.launch(
        elementwise.add_shares(),
        len(cuts) - 1,
        cuts=cuts,
        shares=shares,
        count=count,
        stride=size,
        y=y,
        accumulates=adds,
    )


def transpose_matrices(
    program: Program, x: Ref, x_stride: int, y: Ref, y_stride: int, matrices: np.ndarray
) -> None:
    """Each row of `matrices` is an offset in x, one in y, and the rows and columns in x."""
    cuts = cuts_for(program, len(matrices), matrices[:1, 2:].prod())
    strides = {"x_stride": x_stride, "y_stride": y_stride}
    program.launch(
        moves.transpose(), len(cuts) - 1, cuts=cuts, matrices=matrices, x=x, y=y, **strides
    )


def transpose(
    program: Program, x: Ref, x_stride: int, y: Ref, batch: int, rows: int, columns: int
) -> None:
    """Transpose a batch of matrices into dense ones, in pieces that stay in the cache."""
    tall = min(rows, max(64, round_up(8192 // columns, LINE)))
    wide = min(columns, max(64, round_up(8192 // tall, LINE)))
    n, i = np.arange(batch)[:, None, None], np.arange(0, rows, tall)[:, None]
    j = np.arange(0, columns, wide)
    pieces = table(
        (n * rows + i) * x_stride + j,
        (n * columns + j) * rows + i,
        np.minimum(rows - i, tall),
        np.minimum(columns - j, wide),
    )
    transpose_matrices(program, x, x_stride, y, rows, pieces)
