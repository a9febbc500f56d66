"""Depthwise convolution and pooling, over any number of spatial axes."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import Program, Ref, even_cuts
from recaffe.backends.cpu.kernels import stencil as kernels
from recaffe.backends.cpu.programs.common import (
    LINE,
    add_shares,
    grid,
    outer_sum,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry, Walk, forward_walks, transposed_walks
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments, formula_parts
from recaffe.backends.reference.windows import averaging_weights
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape

#: The gradient of an average over more taps than this is taken along one axis after another.
_MOST_TAPS = 64


class _Interval(NamedTuple):
    """Consecutive positions of a walk whose windows have the same taps inside the source."""

    #: Where the first reads and writes.
    source: int
    target: int
    length: int
    offsets: np.ndarray
    taps: np.ndarray


def _intervals(walk: Walk, size: int) -> Iterator[_Interval]:
    offsets, step = walk.offsets.tolist(), walk.source_step
    # The positions at which a tap enters the source, or leaves it.
    changes = {-((offset - edge) // step) for offset in offsets for edge in (0, size)}
    cuts = sorted({0, walk.length, *(q for q in changes if 0 < q < walk.length)})
    for first, last in itertools.pairwise(cuts):
        inside = slice(*(bisect.bisect_left(offsets, edge - first * step) for edge in (0, size)))
        starts = first * step, walk.start + first * walk.target_step
        yield _Interval(*starts, last - first, walk.offsets[inside], walk.taps[inside])


def _runs_and_taps(
    axes: Sequence[Sequence[Walk]], source: Shape, target: Shape, kernel: Shape
) -> tuple[np.ndarray, np.ndarray]:
    """A *box* is an interval of each axis. There may be one for every pixel, so Python's loops go
    over single axes, and arrays are multiplied out from those."""
    zero = np.zeros(1, np.int64)
    sources = targets = run_boxes = distances = numbers = tap_boxes = zero
    tap_counts = zero + 1
    for axis, walks in enumerate(axes):
        parts = [part for walk in walks for part in _intervals(walk, source[axis])]
        reads, writes, lengths = np.array([part[:3] for part in parts]).T
        counts, each = np.array([len(part.taps) for part in parts]), np.arange(len(parts))
        # A run lies along the last axis, so a box has one for each position on the others.
        runs = lengths if axis < len(axes) - 1 else np.ones_like(lengths)
        owners = each.repeat(runs)
        along = np.arange(len(owners)) - (runs.cumsum() - runs)[owners]
        sources = outer_sum([sources * source[axis], reads[owners] + along * walks[0].source_step])
        targets = outer_sum([targets * target[axis], writes[owners] + along * walks[0].target_step])
        run_boxes = outer_sum([run_boxes * len(parts), owners])
        offsets, taps = (np.concatenate([part[n] for part in parts]) for n in (3, 4))
        distances = outer_sum([distances * source[axis], offsets])
        numbers = outer_sum([numbers * kernel[axis], taps])
        tap_boxes = outer_sum([tap_boxes * len(parts), each.repeat(counts)])
        tap_counts = np.multiply.outer(tap_counts, counts).ravel()
    ends = tap_counts.cumsum()[run_boxes]
    every = table(
        sources, targets, lengths[run_boxes % len(lengths)], ends - tap_counts[run_boxes], ends
    )
    by_box = np.argsort(tap_boxes, kind="stable")
    return every[np.argsort(targets, kind="stable")], table(distances, numbers)[by_box]


def _stencil(program: Program, geometry: Geometry, backward: bool) -> tuple[int, dict[str, Any]]:
    """The number of tasks, and the arguments of a `Stencil` from x to y or `backward`."""
    axes = transposed_walks(geometry) if backward else [[w] for w in forward_walks(geometry)]
    source, target = (geometry.y, geometry.x) if backward else (geometry.x, geometry.y)
    return stencil_of(program, axes, source, target, geometry.window.kernel)


def stencil_of(
    program: Program, axes: Sequence[Sequence[Walk]], source: Shape, target: Shape, kernel: Shape
) -> tuple[int, dict[str, Any]]:
    """The same for any walks. Those of one axis share their steps."""
    runs, taps = _runs_and_taps(axes, source[2:], target[2:], kernel)
    batch, channels = target[:2]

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
        "source_step": axes[-1][0].source_step,
        "target_step": axes[-1][0].target_step,
        "channels": channels,
    }


def depthwise(
    program: Program, geometry: Geometry, backward: bool, target_stride: int, form: EpilogueForm
) -> None:
    """The filters are (tap, channel)."""
    x, w, y = program.operands("x", "filters", "y")
    epilogue = epilogue_arguments(program, form, y)
    launch_depthwise(
        program, *_stencil(program, geometry, backward), x, w, y, target_stride, epilogue
    )


def launch_depthwise(
    program: Program,
    tasks: int,
    s: dict[str, Any],
    x: Ref,
    w: Ref | np.ndarray,
    y: Ref,
    target_stride: int,
    epilogue: dict[str, Any],
) -> None:
    arguments = {"x": x, "w": w, "y": y, "y_stride": target_stride}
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
    steps = list(_axis_by_axis(geometry)) if backward and geometry.taps > _MOST_TAPS else [geometry]
    for step in steps:
        target = y if step is steps[-1] else program.scratch(math.prod(step.x))
        tasks, s = _stencil(program, step, backward)
        weights = averaging_weights(step.window, step.x[2:], step.y[2:])
        program.launch(kernels.average_pool(backward), tasks, s=s, x=x, y=target, weights=weights)
        x = target


def _axis_by_axis(geometry: Geometry) -> Iterator[Geometry]:
    """Poolings along single axes that together make this one, from the last to the first."""
    x, y, window, _ = geometry
    for axis in reversed(range(2, len(x))):
        fields = (
            tuple(size if index == axis else neutral for index, size in enumerate(sizes, 2))
            for sizes, neutral in zip(window, (1, 1, 0, 1), strict=True)
        )
        yield Geometry(y[:axis] + x[axis:], y[: axis + 1] + x[axis + 1 :], Window(*fields), 1)
