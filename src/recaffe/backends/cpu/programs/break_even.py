"""How few of A's elements must be present for a sparse sweep to beat a dense one.

That turns on how many loads a core can make beside its multiply-adds, which its instruction set
does not tell. So both are timed, once in a process, for a few milliseconds. They give the same
sums, so the choice changes no result.
"""

import ctypes
import functools
import time

import numpy as np

from recaffe.backends.allocation import allocate
from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.target import Target, host_target
from recaffe.backends.cpu.kernels import sweeps

_CALL = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
_ROWS, _BLOCKS, _STRIPS, _ROUNDS = 96, 4, 2, 6
_SHARES = (0.25, 0.75)
#: The floats of B that stay in the first-level cache of any core.
_BLOCK_FLOATS = 6144


def deepest_block(target: Target) -> int:
    return min(_BLOCK_FLOATS // sweeps.sparse_columns(target), sweeps.SPARSE_DEPTH)


def sparse_share(depth: float, target: Target) -> float:
    """For blocks of so many k."""
    each, fixed = _costs(target)
    return min(max((1 - fixed / depth) / each, 0), 0.8)


@functools.cache
def _costs(target: Target) -> tuple[float, float]:
    """For each element that is present, and for each row of a block. A dense element costs 1."""
    if target.cpu != host_target().cpu:  # It is compiled for, but does not run here.
        return 1.0, 0.0
    depth, wide = deepest_block(target), sweeps.sparse_columns(target)
    k, n = _BLOCKS * depth, _STRIPS * wide
    noise = np.random.default_rng(0).random(_ROWS * k, np.float32)
    a, b, c = allocate(len(_SHARES) * noise.size), allocate(k * n), allocate(_ROWS * n)
    a[:] = np.concatenate([noise < share for share in _SHARES])
    a_rows, c_rows = (np.arange(_ROWS, dtype=np.int32) * step for step in (k, n))
    columns, present = np.arange(k, dtype=np.int32), np.zeros(_BLOCKS * _ROWS, np.int64)
    epilogue = np.zeros(len(sweeps.StoredEpilogue.names), np.int64)
    arrays = {"a_rows": a_rows, "c": c, "c_rows": c_rows, "epilogue": epilogue}
    shared = {name: array.ctypes.data for name, array in arrays.items()}

    def calls(kernel: Kernel, width: int, size: int, image: int) -> tuple:
        records = [
            sweeps.Sweep.table_row(
                a=a[image * noise.size :].ctypes.data,
                a_columns=columns[start:].ctypes.data,
                b=(block := b[column * k + start * target.panel :].ctypes.data),
                panel_stride=k * target.panel,
                ahead=block + 4 * size * target.panel,
                present=present[start // depth * _ROWS :].ctypes.data,
                is_known=column > 0,
                c_offset=column,
                rows=_ROWS,
                depth=size,
                mode=sweeps.RESUMES if start else sweeps.OVERWRITES,
                **shared,
            )
            for column in range(0, n, width)
            for start in range(0, k, size)
        ]
        table = np.array(records, np.int64)
        function = _CALL(address_of(kernel.name, kernel.trace, target))
        return function, [row.ctypes.data for row in table], table

    ways = [calls(sweeps.dense_sweep(target.tile_vectors, sweeps.ADJACENT), target.panel, k, 0)]
    ways += [calls(sweeps.sparse_sweep(), wide, depth, image) for image in range(len(_SHARES))]
    seconds = np.empty((_ROUNDS, len(ways)))
    for turn, way in np.ndindex(seconds.shape):
        (function, addresses, _), began = ways[way], time.perf_counter()
        for address in addresses:
            function(0, 0, address, 0)
        seconds[turn, way] = time.perf_counter() - began
    dense, *sparse = np.maximum(seconds.min(axis=0), 1e-9).tolist()
    low, high = (taken / dense for taken in sparse)
    each = max((high - low) / (_SHARES[1] - _SHARES[0]), 1.0)
    return each, max(low - each * _SHARES[0], 0) * depth
