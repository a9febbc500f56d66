"""Winograd's convolution and its filters' gradient, where the filters outweigh the tiles."""

import math
from typing import Any

from recaffe.backends.cpu.jit.program import Program, boundaries, even_ranges
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import winograd_training as kernels
from recaffe.backends.cpu.kernels.sweeps import TABLE_SLACK
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import flipping
from recaffe.backends.cpu.programs.common import round_up, skewed
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import Link, dense_sweeps
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments
from recaffe.backends.cpu.programs.winograd import CACHED_FILTER_FLOATS, _Launcher
from recaffe.backends.cpu.programs.winograd_cost import tile_grid

#: A block's channels and, forward, its outputs. It then takes about half a second-level cache.
_DEPTH, _STRIP = 64, 32
#: With more, the transformed tiles that pass by each block cost more than the blocks save.
_MOST_TILES = 256


def suits(target: Target, threads: int, geometry: Geometry, scheme: Scheme) -> bool:
    channels, outputs = geometry.channels, geometry.outputs
    return (
        geometry.groups == 1
        and scheme.side**2 * channels * outputs > CACHED_FILTER_FLOATS
        and math.prod(tile_grid(geometry, scheme)) <= min(channels, outputs, _MOST_TILES)
        and outputs >= threads * target.panel
    )


def forward(
    program: Program,
    geometry: Geometry,
    scheme: Scheme,
    flips: Link | None,
    strides: tuple[int, int],
    form: EpilogueForm,
) -> None:
    """As `winograd.forward` with filters that are not prepared, for one group."""
    x, filters, y = program.operands("x", "filters", "y")
    w, epilogue = _Launcher(program, geometry, scheme), epilogue_arguments(program, form, y)
    if flips is not None:
        filters = flipping.flipped_here(program, flips, filters)
    inputs = _transformed(w, w.image(x, geometry.x, strides[0]), w.channels, False)
    sums, panel = _in_panels(w, w.outputs), program.target.panel
    wanted = program.task_count(w.tiles * w.cycles, -(-w.columns // panel))
    strip = round_up(_STRIP, panel)
    cuts = boundaries(
        w.columns, max(-(-w.columns // strip), min(wanted, 4 * program.threads)), panel
    )
    tasks, blocks = len(cuts) - 1, _blocks(w, _DEPTH, strip)
    kernel = kernels.multiply_by_filters(scheme)
    program.launch(kernel, tasks, cuts=cuts, b=blocks, x=inputs, filters=filters, y=sums)
    result = w.image(y, geometry.y, strides[1])
    words = w.tile_tasks(0, w.tiles, w.outputs)
    restoring = {"x": sums, "y": result, "channel": 0, "epilogue": epilogue}
    program.launch_together(len(words) // 5, w.restore(words, restoring))


def filter_gradient(program: Program, geometry: Geometry, scheme: Scheme, adds: bool) -> None:
    x, dy, gradient = program.operands("x", "dy", "y")
    w, panel = _Launcher(program, geometry, scheme), program.target.panel
    inputs = _transformed(w, w.image(x, geometry.x, w.channels), w.channels, False)
    results = _transformed(w, w.image(dy, geometry.y, w.outputs), w.outputs, True)
    firsts = range(0, w.channels, _DEPTH)
    wanted = program.task_count(w.tiles * w.cycles, 2**30)
    strips = even_ranges(w.columns, -(-wanted // len(firsts)), panel)
    program.launch(
        kernels.multiply_into_filters(scheme),
        len(firsts) * len(strips),
        tasks=[word for first in firsts for strip in strips for word in (first, *strip)],
        b=_blocks(w, _DEPTH, panel),
        x=inputs,
        dy=results,
        gradient=gradient,
        accumulates=adds,
    )


def _in_panels(w: _Launcher, channels: int) -> dict[str, Any]:
    panel = w.program.target.panel
    stride = skewed(round_up(channels, panel) * w.tiles)
    strides = {"element_stride": stride, "tile_stride": panel, "panel_stride": w.tiles * panel}
    return {"data": w.program.scratch(w.elements * stride), **strides}


def _transformed(w: _Launcher, image: dict, channels: int, gradient: bool) -> dict[str, Any]:
    spectrum, words = _in_panels(w, channels), w.tile_tasks(0, w.tiles, channels)
    w.program.launch_together(len(words) // 5, [w.transform(words, image, spectrum, gradient)])
    return spectrum


def _blocks(w: _Launcher, channels: int, columns: int) -> dict[str, Any]:
    """The arguments of `Blocks` of this size."""
    stride, length = skewed(channels * columns), max(w.tiles, channels)
    return {
        "tiles": w.tiles,
        "channels": w.channels,
        "depth": channels,
        "data": w.program.worker_scratch(w.elements * stride),
        "stride": stride,
        "tables": w.program.worker_scratch(3 * (length + TABLE_SLACK)),
        "length": length,
        **dense_sweeps(w.columns, w.program.target),
    }
