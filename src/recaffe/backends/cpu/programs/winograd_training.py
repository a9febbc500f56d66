"""Winograd's method in training, where the filters outweigh the tiles, or are very few."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit.program import Program, Ref, boundaries, even_ranges
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import winograd_training as kernels
from recaffe.backends.cpu.kernels.sweeps import TABLE_SLACK
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import flipping
from recaffe.backends.cpu.programs.common import LINE, add_shares, round_up, skewed
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import Link, dense_sweeps
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments
from recaffe.backends.cpu.programs.winograd import CACHED_FILTER_FLOATS
from recaffe.backends.cpu.programs.winograd_cost import tile_grid
from recaffe.backends.cpu.programs.winograd_launcher import Launcher

#: A block's channels and, forward, its outputs. It then takes about half a second-level cache.
_DEPTH, _STRIP = 64, 32
#: With more, the transformed tiles that pass by each block cost more than the blocks save.
_MOST_TILES = 256
#: If the transformed filters are at most so many floats, each task sums all of them. It takes a run
#: of tiles at a time; and no more than a share's, since a long float32 sum drifts.
_FEW_FILTERS, _RUN_TILES, _SHARE_TILES = 160 << 10, 32, 4096


def suits(target: Target, threads: int, geometry: Geometry, scheme: Scheme) -> bool:
    """Whether the filters outweigh the tiles, as `forward` and `filter_gradient` expect."""
    channels, outputs = geometry.channels, geometry.outputs
    return (
        geometry.groups == 1
        and scheme.side**2 * channels * outputs > CACHED_FILTER_FLOATS
        and math.prod(tile_grid(geometry, scheme)) <= min(channels, outputs, _MOST_TILES)
        and outputs >= threads * target.panel
    )


def has_few_filters(threads: int, geometry: Geometry, scheme: Scheme) -> bool:
    return (
        geometry.groups == 1
        and scheme.side**2 * geometry.channels * geometry.outputs <= _FEW_FILTERS
        and math.prod(tile_grid(geometry, scheme)) >= 4 * _RUN_TILES * threads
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
    w, epilogue = Launcher(program, geometry, scheme), epilogue_arguments(program, form, y)
    if flips is not None:
        filters = flipping.flipped_here(program, flips, filters)
    inputs = _transformed(w, w.image(x, geometry.x, strides[0]), w.channels, False)
    sums, panel = _in_panels(w, w.outputs, w.tiles, program.scratch), program.target.panel
    wanted = program.task_count(w.tiles * w.cycles, -(-w.columns // panel))
    strip = round_up(_STRIP, panel)
    cuts = boundaries(
        w.columns, max(-(-w.columns // strip), min(wanted, 4 * program.threads)), panel
    )
    tasks, blocks = len(cuts) - 1, _blocks(w, _DEPTH, strip, w.tiles, sums_channels=True)
    kernel = kernels.multiply_by_filters(w.scheme)
    program.launch(kernel, tasks, cuts=cuts, b=blocks, x=inputs, filters=filters, y=sums)
    result = w.image(y, geometry.y, strides[1])
    words = w.tile_tasks(0, w.tiles, w.outputs)
    restoring = {"x": sums, "y": result, "channel": 0, "epilogue": epilogue}
    program.launch_together(len(words) // 5, w.restore(words, restoring))


def filter_gradient(program: Program, geometry: Geometry, scheme: Scheme, adds: bool) -> None:
    x, dy, gradient = program.operands("x", "dy", "y")
    w, panel = Launcher(program, geometry, scheme), program.target.panel
    inputs = _transformed(w, w.image(x, geometry.x, w.channels), w.channels, False)
    results = _transformed(w, w.image(dy, geometry.y, w.outputs), w.outputs, True)
    firsts = range(0, w.channels, _DEPTH)
    wanted = program.task_count(w.tiles * w.cycles, 2**30)
    strips = even_ranges(w.columns, -(-wanted // len(firsts)), panel)
    program.launch(
        kernels.multiply_into_filters(w.scheme),
        len(firsts) * len(strips),
        tasks=[word for first in firsts for strip in strips for word in (first, *strip)],
        b=_blocks(w, _DEPTH, panel, w.tiles),
        x=inputs,
        dy=results,
        gradient=gradient,
        accumulates=adds,
    )


def few_filters_gradient(program: Program, geometry: Geometry, scheme: Scheme, adds: bool) -> None:
    x, dy, gradient = program.operands("x", "dy", "y")
    w, wide = Launcher(program, geometry, scheme), round_up(geometry.outputs, program.target.panel)
    wanted = max(
        program.task_count(w.tiles * w.cycles, 2 * program.threads), w.tiles // _SHARE_TILES
    )
    runs = boundaries(w.tiles, round_up(-(-w.tiles // _RUN_TILES), wanted))
    cuts = boundaries(len(runs) - 1, wanted)
    transforms: dict[str, Any] = {"operands": None, "worker": Ref(0, 0, per_worker=1)}
    spectra = {}
    for name, data, shape in ("x", x, geometry.x), ("dy", dy, geometry.y):
        spectra[name] = _in_panels(w, shape[1], _RUN_TILES, program.worker_scratch)
        words = [n for ends in itertools.pairwise(runs) for n in (*ends, 0, 0, shape[1])]
        part = w.transform(words, w.image(data, shape, shape[1]), spectra[name], name == "dy")
        transforms |= {f"{name}_function": part.function, f"{name}_arguments": part.arguments}
    # Columns beyond the outputs mean nothing, and whole lines of them need fewer kinds of sweep.
    w.columns = round_up(w.outputs, LINE)
    tasks, size = len(cuts) - 1, wide * geometry.taps * w.channels
    shares = program.scratch(tasks * size)
    program.launch(
        kernels.sum_into_filters(w.scheme),
        tasks,
        cuts=cuts,
        runs=runs,
        transforms=transforms,
        b=_blocks(w, w.channels, wide, _RUN_TILES),
        columns=w.columns,
        shares=shares,
        size=size,
        **spectra,
    )
    add_shares(program, shares, tasks, size, gradient, adds)


def _in_panels(
    w: Launcher, channels: int, tiles: int, room: Callable[[int], Ref]
) -> dict[str, Any]:
    panel = w.program.target.panel
    stride = skewed(round_up(channels, panel) * tiles)
    strides = {"element_stride": stride, "tile_stride": panel, "panel_stride": tiles * panel}
    return {"data": room(w.elements * stride), **strides}


def _transformed(w: Launcher, image: dict, channels: int, gradient: bool) -> dict[str, Any]:
    spectrum = _in_panels(w, channels, w.tiles, w.program.scratch)
    words = w.tile_tasks(0, w.tiles, channels)
    w.program.launch_together(len(words) // 5, [w.transform(words, image, spectrum, gradient)])
    return spectrum


def _blocks(
    w: Launcher, channels: int, columns: int, tiles: int, sums_channels: bool = False
) -> dict[str, Any]:
    """The arguments of `Blocks` of this size. The products sum over the tiles, or the channels."""
    stride = skewed(channels * columns)
    length = max(tiles, round_up(channels, w.program.target.panel))
    return {
        "tiles": tiles,
        "channels": w.channels,
        "depth": channels,
        "data": w.program.worker_scratch(w.elements * stride),
        "stride": stride,
        "tables": w.program.worker_scratch(3 * (length + TABLE_SLACK)),
        "length": length,
        **dense_sweeps(w.columns, sums_channels, w.program.target),
    }
