"""The launches of Winograd's convolution: transform the tiles, multiply, and transform back.

Transformed filters are (group, element of the square, panel of outputs, channel, output).
"""

import functools
import math
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Part, Program, Ref, even_cuts, even_ranges
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import winograd as kernels
from recaffe.backends.cpu.kernels.sweeps import TILE_ROWS
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.kernels.winograd_products import multiply_spectra
from recaffe.backends.cpu.programs import flipping
from recaffe.backends.cpu.programs.common import (
    LINE,
    grid,
    round_up,
    skewed,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import DEEPEST, Link, dense_sweeps, even_blocks
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments, formula_parts
from recaffe.backends.cpu.programs.product import Product, launch_product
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
#: If a thread would have fewer than half as many tiles, they share out the filters instead.
FEWEST_TILES = 32


def filter_floats(target: Target, channels: int, outputs: int, groups: int, scheme: Scheme) -> int:
    return groups * scheme.side**2 * skewed(round_up(outputs, target.panel) * channels)


def prepare_filters(
    program: Program, channels: int, outputs: int, groups: int, scheme: Scheme
) -> None:
    filters, spectra = program.operands("filters", "transformed")
    window = Window((scheme.kernel,) * 2, (1, 1), (0, 0), (1, 1))
    geometry = Geometry((1, channels * groups, 1, 1), (1, outputs * groups, 1, 1), window, groups)
    Launcher(program, geometry, scheme).transform_filters(filters, spectra)


def forward(
    program: Program,
    geometry: Geometry,
    scheme: Scheme,
    prepared: bool,
    flips: Link | None,
    strides: tuple[int, int],
    form: EpilogueForm,
) -> None:
    """The filters are transformed already if `prepared`; or are those of a transposed link.

    The `strides` are those of the pixels of x and of y.
    """
    x, filters, y = program.operands("x", "filters", "y")
    w, epilogue = Launcher(program, geometry, scheme), epilogue_arguments(program, form, y)
    if flips is not None:
        filters = flipping.flipped_here(program, flips, filters)
    if not prepared:
        spectra = program.scratch(geometry.groups * w.elements * w.filter_stride)
        w.transform_filters(filters, spectra)
        filters = spectra
    block = min(max(BLOCK_FLOATS // w.floats_per_tile // TILE_ROWS, 4), 16) * TILE_ROWS
    small = w.elements * w.filter_stride <= CACHED_FILTER_FLOATS
    fused = small and w.tiles * 2 > min(block, FEWEST_TILES) * program.threads
    pieces = round_up(-(-w.tiles // block), program.threads)
    ranges = even_ranges(w.tiles, pieces) if fused else w.chunks
    rows = -(-w.tiles // len(ranges))
    inputs, sums = w.spectrum(rows, w.channels, fused), w.spectrum(rows, w.outputs, fused)
    result = w.image(y, geometry.y, strides[1])

    for group in range(geometry.groups):
        source = w.image(x.at(group * w.channels), geometry.x, strides[0])
        restoring = {"x": sums, "y": result, "channel": group * w.outputs, "epilogue": epilogue}
        own = filters.at(group * w.elements * w.filter_stride)
        if fused:
            program.task_count(w.tiles * w.cycles, len(ranges))
            tasks = [
                [word for first, last in ranges for word in (first, last, 0, 0, channels)]
                for channels in (w.channels, w.outputs)
            ]
            products = [n for a, b in ranges for n in (b - a, 0, w.elements, 0, w.columns)]
            parts = w.transform(tasks[0], source, inputs), w.multiply(products, inputs, own, sums)
            program.launch_together(len(ranges), [*parts, *w.restore(tasks[1], restoring)])
            continue
        for first, last in ranges:
            words = w.tile_tasks(first, last, w.channels)
            program.launch_together(len(words) // 5, [w.transform(words, source, inputs)])
            words = w.product_tasks(last - first)
            program.launch_together(len(words) // 5, [w.multiply(words, inputs, own, sums)])
            words = w.tile_tasks(first, last, w.outputs)
            program.launch_together(len(words) // 5, w.restore(words, restoring))


def filter_gradient(
    program: Program, geometry: Geometry, scheme: Scheme, x: Ref, dy: Ref, gradient: Ref, adds: bool
) -> None:
    w, panel = Launcher(program, geometry, scheme), program.target.panel
    rows = -(-w.tiles // len(w.chunks))
    inputs, stride = w.spectrum(rows, w.channels, False), skewed(w.panels * panel * rows)
    room = program.scratch(w.elements * stride)
    strides = {"element_stride": stride, "tile_stride": panel, "panel_stride": rows * panel}
    in_panels = {"data": room, **strides}
    spectra = program.scratch(geometry.groups * w.elements * w.filter_stride)
    element, channel = np.arange(w.elements), np.arange(w.channels)

    for group in range(geometry.groups):
        source = w.image(x.at(group * w.channels), geometry.x, geometry.x[1])
        result = w.image(dy.at(group * w.outputs), geometry.y, geometry.y[1])
        in_spectra = (group * w.elements + element) * w.filter_stride
        for first, last in w.chunks:
            tasks = w.tile_tasks(first, last, w.channels)
            program.launch_together(len(tasks) // 5, [w.transform(tasks, source, inputs)])
            tasks = w.tile_tasks(first, last, w.outputs)
            program.launch_together(len(tasks) // 5, [w.transform(tasks, result, in_panels, True)])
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


@functools.lru_cache(64)
def _zeros(count: int) -> np.ndarray:
    return np.zeros(count, np.float32)


def _filter_stride(target: Target, geometry: Geometry) -> int:
    return skewed(round_up(geometry.outputs, target.panel) * geometry.channels)


class Launcher:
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
        self.chunks = even_ranges(self.tiles, -(-self.tiles // chunk))
        self.columns = round_up(self.outputs, program.target.width)
        #: For the products of one tile.
        self.cycles = self.elements * self.channels * self.columns // (2 * program.target.width)
        _, down, across = tile_grid(geometry, scheme)
        self.tiling = {"tiles_down": down, "tiles_across": across}
        self.tiling["dilation"] = geometry.window.dilation[0]

    def image(self, data: Ref, shape: Shape, stride: int) -> dict[str, Any]:
        sizes = {"height": shape[2], "width": shape[3], "pixel_stride": stride}
        return {"data": data, **sizes, **self.tiling}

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

    def tile_tasks(self, first: int, last: int, channels: int) -> list[int]:
        """Cut a chunk's transform by tiles, and if those are too few, by channels as well."""
        wanted = self.program.task_count((last - first) * channels * self.elements, 2**30)
        rows = even_ranges(last - first, wanted)
        columns = even_ranges(channels, -(-wanted // len(rows)), 2 * LINE)
        return [n for a, b in rows for c in columns for n in (first + a, first + b, a, *c)]

    def product_tasks(self, rows: int) -> list[int]:
        """The same for its products: by elements of the square, and then by outputs."""
        wanted = self.program.task_count(rows * self.cycles, 2**30)
        threads = self.program.threads
        elements = even_ranges(
            self.elements, min(wanted, self.elements // threads * threads or wanted)
        )
        strips = -(-min(wanted, 4 * threads) // len(elements))
        columns = even_ranges(self.columns, strips, self.program.target.panel)
        return [n for e in elements for c in columns for n in (rows, *e, *c)]

    def transform(self, tasks: list[int], x: dict, y: dict, gradient: bool = False) -> Part:
        top, left = (0, 0) if gradient else self.geometry.window.pad
        kernel, zeros = (
            kernels.transform_tiles(self.scheme, gradient),
            _zeros(max(self.channels, self.outputs)),
        )
        return self.program.part(
            kernel, 1, tasks=tasks, x=x, pad_top=top, pad_left=left, nothing=zeros, y=y
        )

    def restore(self, tasks: list[int], arguments: dict[str, Any]) -> list[Part]:
        program, after = self.program, kernels.after_restoring(self.scheme)
        return [
            program.part(kernels.restore_tiles(self.scheme), 1, tasks=tasks, **arguments),
            *formula_parts(program, after, arguments["epilogue"], tasks=tasks, **arguments),
        ]

    def multiply(self, tasks: list[int], x: dict, filters: Ref, y: dict) -> Part:
        program, target = self.program, self.program.target
        return program.part(
            multiply_spectra(),
            1,
            tasks=tasks,
            x=x,
            y=y,
            filters=filters,
            filter_stride=self.filter_stride,
            channels=self.channels,
            block_depth=even_blocks(self.channels, DEEPEST, 4),
            is_distant=not y["data"].per_worker,
            tables=program.worker_scratch(2 * max(tasks[::5]) + self.channels + 3 * LINE),
            **dense_sweeps(self.columns, True, target),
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
