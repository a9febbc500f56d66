"""Cutting a product into tasks, and each task into blocks that fit the caches."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Part, Program, Ref, even_ranges
from recaffe.backends.cpu.kernels.product import TASK_WORDS, after_multiply, multiply
from recaffe.backends.cpu.kernels.sweeps import TILE_ROWS
from recaffe.backends.cpu.programs.common import (
    add_shares,
    round_up,
    skewed,
)
from recaffe.backends.cpu.programs.links import PANEL_FLOATS, SWEEP_FLOATS, dense_sweeps
from recaffe.backends.cpu.programs.maps import NO_EPILOGUE, formula_parts

# The blocks in which a plain matrix is put in panels.
PACKED_DEPTH = 128
PACKED_FLOATS = 65536
#: How much dearer it is for a second core to read activations, which the first has just written,
#: than weights, which are fetched ahead.
FRESH = 4


@dataclass
class Product:
    """The arguments of `kernels.product.multiply`. m and k are the lengths of A's tables."""

    a: Ref
    a_rows: np.ndarray
    a_columns: np.ndarray
    b: Ref
    b_stride: int
    c: Ref
    c_rows: np.ndarray
    c_panel_stride: int
    n: int
    #: Whether B is a plain matrix, rather than in panels.
    b_is_plain: bool = False
    #: Whether A's rows are adjacent in memory and its columns far apart.
    a_is_transposed: bool = False
    #: Whether its columns are adjacent.
    a_is_dense: bool = False
    accumulates: bool = False
    epilogue: dict[str, Any] = field(default_factory=lambda: NO_EPILOGUE)
    #: One row for each independent product: offsets in A, B and C, and the first channel.
    batches: np.ndarray = field(default_factory=lambda: np.zeros((1, 4), np.int64))
    #: How many of A's elements are the same number in memory, as in overlapping windows.
    a_overlap: float = 1
    #: If C is this many adjacent floats, ranges of k may be summed apart and then added up.
    c_size: int = 0


def launch_product(program: Program, product: Product) -> None:
    m, n, k = len(product.a_rows), product.n, len(product.a_columns)
    pieces = _pieces(program, product)
    bands = even_ranges(m, pieces[0], TILE_ROWS if m > 16 * TILE_ROWS * pieces[0] else 1)
    strips, depths = even_ranges(n, pieces[1], program.target.panel), even_ranges(k, pieces[2])
    # A thread's tasks are consecutive. Let them differ in the larger operand, and share the other.
    if FRESH * m / product.a_overlap >= n:
        tiles = [band + strip for band in bands for strip in strips]
    else:
        tiles = [band + strip for strip in strips for band in bands]
    shares = len(depths)
    tasks: np.ndarray = np.empty((shares, len(product.batches), len(tiles), TASK_WORDS), np.int64)
    tasks[..., :4], tasks[..., 6:] = tiles, product.batches[:, None]
    for share, depth in enumerate(depths):
        tasks[share, ..., 4:6] = depth
        if share:
            tasks[share, ..., 8] += share * product.c_size
    tasks = tasks.reshape(-1, TASK_WORDS)
    if shares == 1:
        after = formula_parts(
            program, after_multiply(), product.epilogue, tasks=tasks, rows=product.c_rows
        )
        program.launch_together(len(tasks), [product_part(program, product, tasks, 1), *after])
        return
    result, adds = product.c, product.accumulates
    product.c, product.accumulates = program.scratch(shares * product.c_size), False
    program.launch_together(len(tasks), [product_part(program, product, tasks, 1)])
    add_shares(program, product.c, shares, product.c_size, result, adds)


def product_part(program: Program, product: Product, tasks: np.ndarray, repeats: int) -> Part:
    """The kernel's arguments for a given table of tasks."""
    panel = program.target.panel
    rows, columns, k = (tasks[:, 1:6:2] - tasks[:, 0:6:2]).max(axis=0).tolist()
    depth = _block_depth(product, panel, k)
    sweep = max(SWEEP_FLOATS // depth, 2 * TILE_ROWS)
    if product.b_is_plain and k <= 64:
        # With so little to sum, what counts is writing C in its own order.
        sweep = 2 * TILE_ROWS
    sweep = round_up(-(-rows // -(-rows // sweep)), TILE_ROWS)
    a = {"data": product.a, "rows": product.a_rows, "columns": product.a_columns}
    if product.a_is_transposed:
        packed = program.worker_scratch(depth * skewed(sweep))
        a |= {"packed": packed, "packed_columns": np.arange(depth) * skewed(sweep)}
    else:
        a |= {"packed": None, "packed_columns": None}
    packed_floats = depth * round_up(columns, panel)
    return program.part(
        multiply(),
        repeats,
        tasks=tasks,
        a=a,
        b={
            "data": product.b,
            "stride": product.b_stride,
            "packed": program.worker_scratch(packed_floats) if product.b_is_plain else None,
        },
        c={
            "data": product.c,
            "rows": product.c_rows,
            "panel_stride": product.c_panel_stride,
            "accumulates": product.accumulates,
        },
        block_depth=depth,
        sweep_rows=sweep,
        epilogue=product.epilogue,
        **dense_sweeps(product.n, product.a_is_dense, program.target),
    )


def _block_depth(product: Product, panel: int, k: int) -> int:
    limit = PACKED_DEPTH if product.b_is_plain else max(PANEL_FLOATS // panel, 256)
    if product.b_is_plain and len(product.a_rows) <= 16 * TILE_ROWS:
        # B is hardly reused, so what counts is reading it in long runs.
        limit = 64
    return max(round_up(-(-k // max(-(-k // limit), 1)), 4), 4)


def _pieces(program: Program, product: Product) -> list[int]:
    """Into how many pieces to cut m, n and k: each cut is the one that adds the least traffic."""
    m, n, k = len(product.a_rows), product.n, len(product.a_columns)
    panel, batches = program.target.panel, len(product.batches)
    pieces = [1, 1, 1]
    if product.b_is_plain:
        pieces[1] = -(-n // max(PACKED_FLOATS // _block_depth(product, panel, k), panel))
    wanted = program.task_count(batches * m * n * (1 + k / 16), 2**30)
    most = (m // (2 * TILE_ROWS), -(-n // panel), k // 128 if product.c_size else 1)
    # Cutting m repeats the reading of B, cutting n that of A, and cutting k the writing of C.
    repeated = (
        k * n * (2 if product.b_is_plain else 1),
        m * k / product.a_overlap * (2 if product.b_is_plain else FRESH),
        4 * m * n,
    )
    factors = list(_prime_factors(program.threads))
    while (count := batches * pieces[0] * pieces[1] * pieces[2]) < wanted:
        factor = factors.pop() if factors else 2
        axes = [axis for axis in range(3) if pieces[axis] < most[axis]]
        if not axes:
            break
        axis = min(axes, key=lambda axis: repeated[axis] * pieces[axis])
        # Once every thread has a few tasks, more are not worth much extra packing.
        costly = repeated[axis] * pieces[axis] * 1000 > m * n * k
        if product.b_is_plain and costly and count >= 2 * program.threads:
            break
        pieces[axis] = min(pieces[axis] * factor, most[axis])
    return pieces


@functools.cache
def _prime_factors(number: int) -> tuple[int, ...]:
    factor = next((f for f in range(2, number + 1) if number % f == 0), None)
    return () if factor is None else (factor, *_prime_factors(number // factor))
