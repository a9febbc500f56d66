"""Depthwise convolution and pooling, over any number of spatial axes."""

import bisect
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import Program, even_cuts
from recaffe.backends.cpu.kernels import stencil as kernels
from recaffe.backends.cpu.programs.common import (
    LINE,
    add_shares,
    dense_strides,
    grid,
    outer_sum,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry, Walk, forward_walks, transposed_phases
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments, formula_parts
from recaffe.backends.reference.windows import averaging_weights
from recaffe.schedule.values import Shape


class _Interval(NamedTuple):
    """Consecutive positions of a walk whose windows have the same taps inside the source."""

    walk: Walk
    first: int
    length: int
    taps: slice


def _intervals(walk: Walk, size: int) -> list[_Interval]:
    offsets, step = walk.offsets.tolist(), walk.source_step
    # The positions at which a tap enters the source, or leaves it.
    changes = {-((offset - edge) // step) for offset in offsets for edge in (0, size)}
    cuts = sorted({0, walk.length, *(q for q in changes if 0 < q < walk.length)})
    return [
        _Interval(
            walk,
            first,
            last - first,
            slice(*(bisect.bisect_left(offsets, edge - first * step) for edge in (0, size))),
        )
        for first, last in itertools.pairwise(cuts)
    ]


def _runs_and_taps(
    phases: Sequence[Sequence[Walk]], source: Shape, target: Shape, kernel: Shape
) -> tuple[np.ndarray, np.ndarray]:
    source_strides, target_strides, tap_strides = map(dense_strides, (source, target, kernel))
    runs, taps, tap_count = [], [], 0
    for walks in phases:
        for box in itertools.product(*map(_intervals, walks, source)):
            # A run lies along the last axis, so a box has one for each position on the others.
            positions = [np.arange(part.first, part.first + part.length) for part in box]
            positions[-1] = positions[-1][:1]
            axes = list(zip(walks, positions, source_strides, target_strides, strict=True))
            sources = outer_sum(q * walk.source_step * stride for walk, q, stride, _ in axes)
            targets = outer_sum((w.start + q * w.target_step) * stride for w, q, _, stride in axes)
            parts = list(zip(box, source_strides, tap_strides, strict=True))
            distances = outer_sum(p.walk.offsets[p.taps] * stride for p, stride, _ in parts)
            numbers = outer_sum(p.walk.taps[p.taps] * stride for p, _, stride in parts)
            runs.append(
                table(sources, targets, box[-1].length, tap_count, tap_count + len(numbers))
            )
            taps.append(table(distances, numbers))
            tap_count += len(numbers)
    every = np.concatenate(runs)
    return every[np.argsort(every[:, 1], kind="stable")], np.concatenate(taps)


def _stencil(program: Program, geometry: Geometry, backward: bool) -> tuple[int, dict[str, Any]]:
    """The number of tasks, and the arguments of a `Stencil` from x to y or `backward`."""
    phases: Sequence = transposed_phases(geometry) if backward else [forward_walks(geometry)]
    source, target = (geometry.y, geometry.x) if backward else (geometry.x, geometry.y)
    runs, taps = _runs_and_taps(phases, source[2:], target[2:], geometry.window.kernel)
    batch, channels = source[:2]

    work = np.cumsum(np.tile(runs[:, 2] * (runs[:, 4] - runs[:, 3] + 2), batch))
    wanted = program.task_count(work[-1] * channels / 4, 2**30)
    inner = np.searchsorted(work, np.arange(1, wanted) * work[-1] / wanted, "right")
    run_cuts = np.array(sorted({0, *inner.tolist(), len(work)}))
    channel_cuts = even_cuts(channels, -(-wanted // len(run_cuts)), 2 * LINE)
    r, c = grid(len(run_cuts) - 1, len(channel_cuts) - 1)
    tasks = table(run_cuts[r], run_cuts[r + 1], channel_cuts[c], channel_cuts[c + 1])
    return len(tasks), {
        "tasks": tasks,
        "runs": runs,
        "runs_per_image": len(runs),
        "taps": taps,
        "source_pixels": math.prod(source[2:]),
        "target_pixels": math.prod(target[2:]),
        "source_step": phases[0][-1].source_step,
        "target_step": phases[0][-1].target_step,
        "channels": channels,
    }


def depthwise(
    program: Program, geometry: Geometry, backward: bool, target_stride: int, form: EpilogueForm
) -> None:
    """The filters are (tap, channel)."""
    x, w, y = program.operands("x", "filters", "y")
    tasks, s = _stencil(program, geometry, backward)
    arguments = {"x": x, "w": w, "y": y, "y_stride": target_stride}
    epilogue = epilogue_arguments(program, form, y)
    part = program.part(kernels.depthwise(), 1, s=s, epilogue=epilogue, **arguments)
    after = formula_parts(program, kernels.after_depthwise(), epilogue, s=s, y_stride=target_stride)
    program.launch_together(tasks, [part, *after])


def depthwise_filter_gradient(program: Program, geometry: Geometry, adds: bool) -> None:
    x, dy, gradient = program.operands("x", "dy", "y")
    tasks, s = _stencil(program, geometry, backward=False)
    size = geometry.taps * geometry.x[1]
    shares = program.scratch(tasks * size)
    program.launch(kernels.depthwise_filters(), tasks, s=s, x=x, dy=dy, shares=shares, size=size)
    add_shares(program, shares, tasks, size, gradient, adds)


def max_pool(program: Program, geometry: Geometry, tracks: bool) -> None:
    x, y, winners = program.operands("x", "y", "winners")
    tasks, s = _stencil(program, geometry, backward=False)
    program.launch(kernels.max_pool(tracks), tasks, s=s, x=x, y=y, winners=winners)


def average_pool(program: Program, geometry: Geometry, backward: bool) -> None:
    x, y = program.operands("x", "y")
    tasks, s = _stencil(program, geometry, backward)
    weights = averaging_weights(geometry.window, geometry.x[2:], geometry.y[2:])
    program.launch(kernels.average_pool(backward), tasks, s=s, x=x, y=y, weights=weights)
