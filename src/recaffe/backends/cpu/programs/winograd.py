"""The launches of Winograd's convolution: transform the tiles, multiply, and transform back.

Transformed filters are (group, element of the square, panel of outputs, channel, output).
"""

import itertools
import math
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Part, Program, Ref, even_cuts
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import winograd as kernels
from recaffe.backends.cpu.kernels.sweeps import TILE_ROWS
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import flipping
from recaffe.backends.cpu.programs.common import (
    LINE,
    grid,
    round_up,
    skewed,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.maps import epilogue_arguments, formula_parts
from recaffe.backends.cpu.programs.product import Product, launch_product, product_part
from recaffe.backends.cpu.programs.winograd_cost import tile_grid
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape

# Sizes in floats.
#: Transformed filters up to this size stay in the caches. One task then takes a block of tiles of
#: about `BLOCK_FLOATS` through all three steps. With larger ones, all threads take each step
#: together, on a chunk of about `CHUNK_FLOATS`.
CACHED_FILTER_FLOATS = 1 << 20
BLOCK_FLOATS = 1 << 17
CHUNK_FLOATS = 1 << 21


def filter_floats(target: Target, channels: int, outputs: int, groups: int, scheme: Scheme) -> int:
    return groups * scheme.side**2 * skewed(round_up(outputs, target.panel) * channels)


def prepare_filters(
    program: Program, channels: int, outputs: int, groups: int, scheme: Scheme
) -> None:
    filters, spectra = program.operands("filters", "transformed")
    window = Window((scheme.kernel,) * 2, (1, 1), (0, 0), (1, 1))
    geometry = Geometry((1, channels * groups, 1, 1), (1, outputs * groups, 1, 1), window, groups)
    _Launcher(program, geometry, scheme).transform_filters(filters, spectra)


def forward(program, geometry, scheme, prepared, flips, strides, form) -> None:
    x, filters, y = program.operands("x", "filters", "y")
    if flips:
        filters = flipping.flipped_here(program, flips, filters)
    epilogue = epilogue_arguments(program, form, y)
    convolve(program, geometry, scheme, x, filters, prepared, y, strides[1], epilogue)


def convolve(
    program: Program,
    geometry: Geometry,
    scheme: Scheme,
    x: Ref,
    filters: Ref,
    prepared: bool,
    y: Ref,
    y_stride: int,
    epilogue: dict[str, Any],
) -> None:
    w = _Launcher(program, geometry, scheme)
    block = min(max(BLOCK_FLOATS // w.floats_per_tile // TILE_ROWS, 4), 16) * TILE_ROWS
    small = w.elements * w.filter_stride <= CACHED_FILTER_FLOATS
    fused = small and w.tiles * 2 > block * program.threads
    cuts = (
        even_cuts(w.tiles, round_up(-(-w.tiles // block), program.threads)) if fused else w.chunks
    )
    if not prepared:
        spectra = program.scratch(
            filter_floats(program.target, w.channels, w.outputs, geometry.groups, scheme)
        )
        w.transform_filters(filters, spectra)
        filters = spectra
    rows = int(np.diff(cuts).max())
    inputs, sums = (w.spectrum(rows, count, fused) for count in (w.channels, w.outputs))
    result = w.image(y, geometry.y, y_stride)

    for group in range(geometry.groups):
        source = w.image(x.at(group * w.channels), geometry.x, geometry.x[1])
        restoring = {"x": sums, "y": result, "channel": group * w.outputs, "epilogue": epilogue}
        if fused:
            product = w.product(inputs, filters, sums, rows, group)
            ranges = 0, np.diff(cuts)[:, None], 0, product.n, 0, w.channels
            parts = [
                w.transform(table(cuts[:-1], cuts[1:], 0, 0, w.channels), source, inputs),
                product_part(program, product, table(*ranges, *product.batches.T), w.elements),
                *w.restore(table(cuts[:-1], cuts[1:], 0, 0, w.outputs), restoring),
            ]
            program.launch_together(len(cuts) - 1, parts)
            continue
        for first, last in itertools.pairwise(cuts):
            tasks = w.tile_tasks(first, last, w.channels)
            program.launch_together(len(tasks), [w.transform(tasks, source, inputs)])
            launch_product(program, w.product(inputs, filters, sums, last - first, group))
            tasks = w.tile_tasks(first, last, w.outputs)
            program.launch_together(len(tasks), w.restore(tasks, restoring))


def filter_gradient(
    program: Program, geometry: Geometry, scheme: Scheme, x: Ref, dy: Ref, gradient: Ref, adds: bool
) -> None:
    w, panel = _Launcher(program, geometry, scheme), program.target.panel
    rows = int(np.diff(w.chunks).max())
    inputs, stride = w.spectrum(rows, w.channels, False), skewed(w.panels * panel * rows)
    room = program.scratch(w.elements * stride)
    strides = {"element_stride": stride, "tile_stride": panel, "panel_stride": rows * panel}
    in_panels = {"data": room, **strides}
    spectra = program.scratch(
        filter_floats(program.target, w.channels, w.outputs, geometry.groups, scheme)
    )
    element, channel = np.arange(w.elements), np.arange(w.channels)

    for group in range(geometry.groups):
        source = w.image(x.at(group * w.channels), geometry.x, geometry.x[1])
        result = w.image(dy.at(group * w.outputs), geometry.y, geometry.y[1])
        in_spectra = (group * w.elements + element) * w.filter_stride
        for first, last in itertools.pairwise(w.chunks):
            tasks = w.tile_tasks(first, last, w.channels)
            program.launch_together(len(tasks), [w.transform(tasks, source, inputs)])
            tasks = w.tile_tasks(first, last, w.outputs)
            program.launch_together(len(tasks), [w.transform(tasks, result, in_panels, True)])
            product = Product(
                inputs["data"],
                channel,
                np.arange(last - first) * inputs["tile_stride"],
                room,
                rows * panel,
                spectra,
                channel * panel,
                w.channels * panel,
                round_up(w.outputs, program.target.width),
                accumulates=first > 0,
                batches=table(element * inputs["element_stride"], element * stride, in_spectra, 0),
            )
            launch_product(program, product)
    w.transform_filters(gradient, spectra, gradient=True, adds=adds)


def _filter_stride(target: Target, geometry: Geometry) -> int:
    return skewed(round_up(geometry.outputs, target.panel) * geometry.channels)


class _Launcher:
    """The sizes of one convolution under one scheme, and the arguments of its kernels."""

    def __init__(self, program: Program, geometry: Geometry, scheme: Scheme) -> None:
        self.program, self.geometry, self.scheme = program, geometry, scheme
        self.channels, self.outputs = geometry.channels, geometry.outputs
        self.elements = scheme.side**2
        self.panels = -(-self.outputs // program.target.panel)
        self.filter_stride = _filter_stride(program.target, geometry)
        self.tiles = math.prod(tile_grid(geometry, scheme))
        self.floats_per_tile = self.elements * (self.channels + self.outputs)
        chunk = max(CHUNK_FLOATS // self.floats_per_tile, 128)
        self.chunks = even_cuts(self.tiles, -(-self.tiles // chunk))

    def image(self, data: Ref, shape: Shape, stride: int) -> dict[str, Any]:
        _, down, across = tile_grid(self.geometry, self.scheme)
        sizes = {"height": shape[2], "width": shape[3], "pixel_stride": stride}
        tiling = {"tiles_down": down, "tiles_across": across}
        return {"data": data, "dilation": self.geometry.window.dilation[0], **sizes, **tiling}

    def spectrum(self, rows: int, channels: int, per_worker: bool) -> dict[str, Any]:
        tile_stride = skewed(channels) if channels % 64 == 0 else round_up(channels, LINE)
        stride = skewed(rows * tile_stride)
        reserve = self.program.worker_scratch if per_worker else self.program.scratch
        return {
            "data": reserve(self.elements * stride),
            "element_stride": stride,
            "tile_stride": tile_stride,
            "panel_stride": self.program.target.panel,
        }

    def tile_tasks(self, first: int, last: int, channels: int) -> np.ndarray:
        """Cut a chunk's transform by tiles, and if those are too few, by channels as well."""
        wanted = self.program.task_count((last - first) * channels * self.elements, 2**30)
        rows = even_cuts(int(last - first), wanted)
        columns = even_cuts(channels, -(-wanted // (len(rows) - 1)), 2 * LINE)
        t, c = grid(len(rows) - 1, len(columns) - 1)
        return table(first + rows[t], first + rows[t + 1], rows[t], columns[c], columns[c + 1])

    def transform(self, tasks: np.ndarray, x: dict, y: dict, gradient: bool = False) -> Part:
        top, left = (0, 0) if gradient else self.geometry.window.pad
        kernel, zeros = kernels.transform_tiles(self.scheme, gradient), np.zeros(x["pixel_stride"])
        return self.program.part(
            kernel, 1, tasks=tasks, x=x, pad_top=top, pad_left=left, nothing=zeros, y=y
        )

    def restore(self, tasks: np.ndarray, arguments: dict[str, Any]) -> list[Part]:
        program, after = self.program, kernels.after_restoring(self.scheme)
        return [
            program.part(kernels.restore_tiles(self.scheme), 1, tasks=tasks, **arguments),
            *formula_parts(program, after, arguments["epilogue"], tasks=tasks, **arguments),
        ]

    def product(self, inputs: dict, filters: Ref, sums: dict, rows: int, group: int) -> Product:
        """For each element of the square: tiles by channels, times channels by outputs."""
        target, element = self.program.target, np.arange(self.elements)
        return Product(
            inputs["data"],
            np.arange(rows) * inputs["tile_stride"],
            np.arange(self.channels),
            filters,
            self.channels * target.panel,
            sums["data"],
            np.arange(rows) * sums["tile_stride"],
            target.panel,
            round_up(self.outputs, target.width),
            batches=table(
                element * inputs["element_stride"],
                (group * self.elements + element) * self.filter_stride,
                element * sums["element_stride"],
                0,
            ),
        )

    def transform_filters(
        self, filters: Ref, spectra: Ref, gradient: bool = False, adds: bool = False
    ) -> None:
        """From `filters` to `spectra`; or, for a `gradient`, the other way."""
        panel, groups, stride = self.program.target.panel, self.geometry.groups, self.filter_stride
        size = self.channels * panel
        wanted = self.program.task_count(groups * self.elements * stride, 2**30)
        cuts = even_cuts(size, -(-wanted // (self.panels * groups)), panel)
        g, p, piece = grid(groups, self.panels, len(cuts) - 1)
        sides = [
            (filters, size, (g * self.panels + p) * self.geometry.taps * size + cuts[piece]),
            (spectra, stride, g * self.elements * stride + p * size + cuts[piece]),
        ]
        (x, x_stride, x_offsets), (y, y_stride, y_offsets) = sides[::-1] if gradient else sides
        tasks = table(x_offsets, y_offsets, np.diff(cuts))
        self.program.launch(
            kernels.transform_filters(self.scheme, gradient),
            len(tasks),
            tasks=tasks,
            x=x,
            x_stride=x_stride,
            y=y,
            y_stride=y_stride,
            accumulates=adds,
        )
