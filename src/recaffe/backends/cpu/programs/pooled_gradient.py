"""The gradient of the weights of a convolution whose dy a max pooling has left mostly zero."""

import math

import numpy as np

from recaffe.backends.cpu.jit.program import Program, boundaries
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import pooled_gradient as kernels
from recaffe.backends.cpu.kernels.filter_tiles import sparse_depth
from recaffe.backends.cpu.programs.common import LINE, add_shares, cuts_for, round_up
from recaffe.backends.cpu.programs.filter_gradient import MOST_PIXELS, source_of
from recaffe.backends.cpu.programs.geometry import Geometry

#: Every task has sums for all the weights, which must stay in the second-level cache.
_MOST_WEIGHTS = 1 << 16


def pays(target: Target, geometry: Geometry, planar: bool) -> bool:
    """By a model of the cycles for one pixel, fitted with AVX2, where a fifth of dy is not zero."""
    rows, outputs, width = geometry.taps * geometry.channels, geometry.outputs, target.width
    if geometry.groups > 1 or rows * outputs > _MOST_WEIGHTS or not geometry.window.kernel:
        return False
    run = geometry.window.kernel[-1] * (1 if planar else geometry.channels)
    count, vectors = _chunk_vectors(rows, width), math.ceil(outputs / width)
    packing = 2.5 * rows / run * math.ceil(run / width) + 3 * vectors
    each_chunk = outputs * (0.12 * max(count, 8) + 50 / sparse_depth(target))
    return packing + math.ceil(rows / (count * width)) * each_chunk < 0.5 * rows * vectors


def _chunk_vectors(rows: int, width: int) -> int:
    """Under 8 a step waits for the one before, and each chunk has a cost of its own."""
    return min(kernels.CHUNKS, key=lambda n: math.ceil(rows / (n * width)) * (max(n, 8) + 6))


def filter_gradient(
    program: Program, geometry: Geometry, planar: bool, adds: bool, adds_to_bias: bool | None
) -> None:
    x, dy, dw, db = program.operands("x", "dy", "y", "dbias")
    width, depth, outputs = program.target.width, sparse_depth(program.target), geometry.outputs
    source = source_of(program, x, geometry, planar)
    order = np.argsort(source["rows"], kind="stable")
    rows, pixels = len(order), math.prod(geometry.y) // outputs
    count = _chunk_vectors(rows, width)
    size = count * width
    pieces, chunk_cuts = _pieces(source["rows"][order].tolist(), size, width)
    chunks = len(chunk_cuts) - 1
    floats = round_up((chunks * size + 1) * outputs, LINE)
    wanted = program.task_count(pixels * rows * outputs / 64, 4 * program.threads)
    cuts = boundaries(pixels, max(wanted, -(-pixels // MOST_PIXELS)), depth)
    tasks, whole = len(cuts) - 1, round_up(outputs, width)
    shares, sums = program.scratch(tasks * floats), program.scratch(floats)
    program.launch(
        kernels.pooled_filter_gradient(count),
        tasks,
        cuts=cuts,
        x=source,
        pieces=pieces,
        chunk_cuts=chunk_cuts,
        chunks=chunks,
        dy=dy,
        outputs=outputs,
        shares=shares,
        share_stride=floats,
        block={
            "values": program.worker_scratch(whole * depth),
            "present": program.worker_scratch(2 * whole),
        },
        packed=program.worker_scratch(depth * (size + width)),
        addresses=program.worker_scratch(2 * (depth * outputs // LINE + 2)),
    )
    add_shares(program, shares, tasks, floats, sums, adds=False)
    cuts = cuts_for(program, outputs, 4 * rows, LINE)
    sizes = {"order": order, "rows": rows, "size": size, "outputs": outputs}
    totals = {"dw": dw, "adds": adds, "db": db, "adds_to_bias": bool(adds_to_bias)}
    scatter = kernels.scatter_filter_gradient()
    program.launch(scatter, len(cuts) - 1, cuts=cuts, sums=sums, **sizes, **totals)


def _pieces(offsets: list[int], size: int, width: int) -> tuple[list[int], list[int]]:
    """The words of the pieces that cover a window, and the first piece of each chunk."""
    words: list[int] = []
    cuts = []
    for index, offset in enumerate(offsets):
        if index % size == 0:
            cuts.append(len(words) // 3)
        if index % size and words[-1] < width and offset == words[-3] + words[-1]:
            words[-1] += 1
        else:
            words += offset, index % size, 1
    return words, [*cuts, len(words) // 3]
