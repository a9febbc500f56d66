"""Convolution and its transpose as one product each, for what does not run in bands.

That is three or more spatial axes, or an enormous padding, or the transpose of an enormous stride
or window.

Images are channels-last, except that a first layer may read Caffe's planar order as it is. Filters
are in panels: (group, panel of outputs, tap, channel, output within the panel).
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import Program, Ref
from recaffe.backends.cpu.kernels import moves
from recaffe.backends.cpu.programs import columns as by_columns
from recaffe.backends.cpu.programs.common import (
    cuts_for,
    dense_strides,
    outer_sum,
    round_up,
    skewed,
)
from recaffe.backends.cpu.programs.flipping import flip
from recaffe.backends.cpu.programs.geometry import Geometry, Walk, forward_walks, transposed_walks
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments
from recaffe.backends.cpu.programs.product import Product, launch_product
from recaffe.schedule.values import Shape

#: Each phase of a transpose is a stage of its own, which takes long to prepare.
_MOST_PHASES = 64


class _Source(NamedTuple):
    """An image that is padded as far as its windows reach. `ref` is at its first real pixel."""

    ref: Ref
    images: np.ndarray
    spatial_strides: Shape
    channel_stride: int

    def windows(self, walks: Sequence[Walk]) -> np.ndarray:
        axes = zip(walks, self.spatial_strides, strict=True)
        return outer_sum([self.images, *(np.arange(w.length) * w.source_step * s for w, s in axes)])

    def within_window(self, walks: Sequence[Walk], channels: int) -> np.ndarray:
        axes = zip(walks, self.spatial_strides, strict=True)
        taps = (walk.offsets * stride for walk, stride in axes)
        return outer_sum([*taps, np.arange(channels) * self.channel_stride])


def forward(
    program: Program, geometry: Geometry, planar: bool, y_stride: int, form: EpilogueForm
) -> None:
    x, filters, y = program.operands("x", "filters", "y")
    x, geometry = by_columns.without_far_padding(program, x, geometry, planar)
    walks = forward_walks(geometry)
    source = _padded(program, x, geometry.x, planar, [walks])
    target = (y, geometry.y, y_stride, epilogue_arguments(program, form, y))
    _correlate(program, source, geometry.channels, walks, filters, *target, geometry.groups)


def transposed(program: Program, geometry: Geometry, x_stride: int, form: EpilogueForm) -> None:
    """From the geometry's y to its x, which as operands are "x" and "y"."""
    y, filters, x = program.operands("x", "filters", "y")
    epilogue = epilogue_arguments(program, form, x)
    is_wasteful = geometry.is_mostly_padding or geometry.transposes_mostly_zeros
    if is_wasteful or math.prod(geometry.window.stride) > _MOST_PHASES:
        by_columns.transposed(program, geometry, y, filters, x, x_stride, epilogue)
        return
    phases = list(itertools.product(*transposed_walks(geometry)))
    flipped = _transposed_filters(program, geometry, filters, phases)
    target = (x, geometry.x, x_stride, epilogue)
    source = _padded(program, y, geometry.y, False, phases)
    for walks, panels in zip(phases, flipped, strict=True):
        _correlate(program, source, geometry.outputs, walks, panels, *target, geometry.groups)


def _correlate(
    program: Program,
    source: _Source,
    channels: int,
    walks: Sequence[Walk],
    filters: Ref,
    target: Ref,
    shape: Shape,
    pixel_stride: int,
    epilogue: dict[str, Any],
    groups: int,
) -> None:
    panel, outputs = program.target.panel, shape[1] // groups
    image_stride, *strides = dense_strides((shape[0], *shape[2:]), pixel_stride)
    places = (
        np.arange(walk.length) * (walk.target_step * stride) + walk.start * stride
        for walk, stride in zip(walks, strides, strict=True)
    )
    columns = source.within_window(walks, channels)
    group_steps = (
        channels * source.channel_stride,
        round_up(outputs, panel) * len(columns),
        outputs,
        outputs,
    )
    product = Product(
        source.ref,
        source.windows(walks),
        columns,
        filters,
        len(columns) * panel,
        target,
        outer_sum([np.arange(shape[0]) * image_stride, *places]),
        panel,
        outputs,
        epilogue=epilogue,
        batches=np.arange(groups)[:, None] * group_steps,
        a_overlap=_overlap(walks),
    )
    launch_product(program, product)


def _overlap(walks: Sequence[Walk]) -> float:
    return math.prod(max(len(walk.taps) / walk.source_step, 1) for walk in walks)


def _padded(
    program: Program,
    x: Ref,
    shape: Shape,
    planar: bool,
    phases: Sequence[Sequence[Walk]],
    skew: bool = False,
) -> _Source:
    """x itself if no window leaves it, and otherwise a copy with a border of zeros."""
    batch, channels, *sizes = shape
    before, padded = [], []
    for size, walks in zip(sizes, zip(*phases, strict=True), strict=True):
        reading = [walk for walk in walks if len(walk.offsets)]
        low = min([0, *(int(walk.offsets[0]) for walk in reading)])
        ends = (
            (walk.length - 1) * walk.source_step + int(walk.offsets[-1]) + 1 for walk in reading
        )
        before.append(-low)
        padded.append(max([size, *ends]) - low)
    pixel = 1 if planar else channels
    pixel_stride = skewed(pixel) if skew else pixel
    planes = batch * channels if planar else batch
    plane_stride, *strides = dense_strides((planes, *padded), pixel_stride)

    if skew or padded != sizes:
        # A row of the copy runs along the last axis. Find the row of x that each one holds.
        rows = np.arange(planes * math.prod(sizes[:-1])).reshape(planes, *sizes[:-1])
        origins = np.full((planes, *padded[:-1]), -1)
        inside = (slice(low, low + size) for low, size in zip(before, sizes[:-1], strict=False))
        origins[(slice(None), *inside)] = rows * sizes[-1] * pixel
        copy = program.scratch(planes * plane_stride)
        cuts = cuts_for(program, origins.size, padded[-1] * pixel)
        program.launch(
            moves.pad_rows(),
            len(cuts) - 1,
            cuts=cuts,
            origins=origins,
            x=x,
            y=copy,
            row_length=padded[-1] * pixel_stride,
            before=before[-1] * pixel_stride,
            pieces=sizes[-1] if skew else 1,
            piece_length=pixel if skew else sizes[-1] * pixel,
            piece_stride=pixel_stride if skew else sizes[-1] * pixel,
        )
        x = copy.at(sum(low * stride for low, stride in zip(before, strides, strict=True)))
    images = np.arange(batch) * plane_stride * (channels if planar else 1)
    return _Source(x, images, tuple(strides), plane_stride if planar else 1)


def _transposed_filters(
    program: Program, geometry: Geometry, filters: Ref, phases: Sequence[Sequence[Walk]]
) -> list[Ref]:
    """For each phase, panels of its taps in which channels and outputs have changed places."""
    groups, channels, outputs = geometry.groups, geometry.channels, geometry.outputs
    room = program.scratch(round_up(channels, program.target.panel) * geometry.taps * geometry.y[1])
    strides = dense_strides(geometry.window.kernel)
    taps = [
        outer_sum(walk.taps * stride for walk, stride in zip(walks, strides, strict=True))
        for walks in phases
    ]
    return flip(program, groups, channels, outputs, geometry.taps, taps, filters, room)
