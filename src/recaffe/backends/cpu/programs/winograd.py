"""The launches of Winograd's convolution: transform the tiles, multiply, and transform back.

Transformed filters are (group, element of the square, panel of outputs, channel, output).
"""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import (
    Program,
    Ref,
    boundaries,
    rough_work,
)
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels.sweeps import TILE_ROWS
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import flipping
from recaffe.backends.cpu.programs.common import (
    round_up,
    skewed,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import Link
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments
from recaffe.backends.cpu.programs.product import Product, launch_product
from recaffe.backends.cpu.programs.winograd_cost import tile_grid
from recaffe.backends.cpu.programs.winograd_launcher import Launcher
from recaffe.schedule.attributes import Window

# Sizes in floats.
#: Transformed filters up to this size stay in the caches. One task then takes a block of tiles of
#: about `BLOCK_FLOATS` through all three steps. With larger ones, all threads take each step
#: together, on a chunk of the tiles.
CACHED_FILTER_FLOATS = 1 << 20
BLOCK_FLOATS = 1 << 17
#: If a thread would have fewer than half as many tiles, they share out the filters instead.
FEWEST_TILES = 32
#: The operands of `forward_in_blocks` that `measure_blocks` fills. The first three are tables.
BLOCK_SIZES = (
    *("input_tasks", "product_tasks", "output_tasks"),
    *("x_height", "x_width", "y_height", "y_width", "tiles_down", "tiles_across"),
)


class Blocks(NamedTuple):
    tables: tuple[list[int], ...]
    #: The other `BLOCK_SIZES`.
    sizes: tuple[int, ...]
    #: The first arguments of `forward_in_blocks`: the most tiles in a task, tasks, and their work.
    key: tuple[int, int, int]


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
    filters = _ready_filters(w, filters, prepared, flips)
    rows = -(-w.tiles // len(w.chunks))
    inputs, sums = w.spectrum(rows, w.channels, False), w.spectrum(rows, w.outputs, False)
    result = w.image(y, geometry.y, strides[1])

    for group in range(geometry.groups):
        source = w.image(x.at(group * w.channels), geometry.x, strides[0])
        restoring = {"x": sums, "y": result, "channel": group * w.outputs, "epilogue": epilogue}
        own = filters.at(group * w.elements * w.filter_stride)
        for first, last in w.chunks:
            words = w.tile_tasks(first, last, w.channels)
            program.launch_together(len(words) // 5, [w.transform(words, source, inputs)])
            words = w.product_tasks(last - first)
            program.launch_together(len(words) // 5, [w.multiply(words, inputs, own, sums)])
            words = w.tile_tasks(first, last, w.outputs)
            program.launch_together(len(words) // 5, w.restore(words, restoring))


def measure_blocks(
    target: Target, threads: int, geometry: Geometry, scheme: Scheme
) -> Blocks | None:
    """What `forward_in_blocks` needs to know of the sizes; or `None` if `forward` suits them."""
    channels, outputs, elements = geometry.channels, geometry.outputs, scheme.side**2
    batch, down, across = tile_grid(geometry, scheme)
    block, columns, cycles = _block(target, channels, outputs, elements, CACHED_FILTER_FLOATS)
    tiles = batch * down * across
    if not block or tiles * 2 <= min(block, FEWEST_TILES) * threads:
        return None
    cuts = boundaries(tiles, round_up(-(-tiles // block), threads))
    tables: tuple[list[int], ...] = [], [], []
    inputs, products, results = tables
    for first, last in itertools.pairwise(cuts):
        inputs += first, last, 0, 0, channels
        products += last - first, 0, elements, 0, columns
        results += first, last, 0, 0, outputs
    sizes = *geometry.x[2:], *geometry.y[2:], down, across
    return Blocks(tables, sizes, (block, len(cuts) - 1, rough_work(tiles * cycles)))


@functools.lru_cache(1024)
def _block(
    target: Target, channels: int, outputs: int, elements: int, cached: int
) -> tuple[int, int, int]:
    """A block's tiles, or 0 if the filters are too many; its columns; and the cycles of a tile."""
    block = min(max(BLOCK_FLOATS // (elements * (channels + outputs)) // TILE_ROWS, 4), 16)
    is_small = elements * skewed(round_up(outputs, target.panel) * channels) <= cached
    columns = round_up(outputs, target.width)
    cycles = elements * channels * columns // (2 * target.width)
    return block * TILE_ROWS * is_small, columns, cycles


def forward_in_blocks(
    program: Program,
    block: int,
    tasks: int,
    work: int,
    geometry: Geometry,
    scheme: Scheme,
    prepared: bool,
    flips: Link | None,
    strides: tuple[int, int],
    form: EpilogueForm,
) -> None:
    """As `forward`, with each task taking a block of tiles through all three steps.

    Of the geometry's shapes only the channels count: the sizes are operands.
    """
    x, filters, y = program.operands("x", "filters", "y")
    input_tasks, product_tasks, output_tasks, *sizes, down, across = program.operands(*BLOCK_SIZES)
    w, epilogue = Launcher(program, geometry, scheme), epilogue_arguments(program, form, y)
    filters = _ready_filters(w, filters, prepared, flips)
    inputs, sums = w.spectrum(block, w.channels, True), w.spectrum(block, w.outputs, True)

    def image(data: Ref, height: Ref, width: Ref, stride: int) -> dict[str, Any]:
        own = {"height": height, "width": width, "tiles_down": down, "tiles_across": across}
        return w.image(data, geometry.x, stride) | own

    result = image(y, sizes[2], sizes[3], strides[1])
    for group in range(geometry.groups):
        source = image(x.at(group * w.channels), sizes[0], sizes[1], strides[0])
        restoring = {"x": sums, "y": result, "channel": group * w.outputs, "epilogue": epilogue}
        own = filters.at(group * w.elements * w.filter_stride)
        parts = [
            w.transform(input_tasks, source, inputs),
            w.multiply(product_tasks, inputs, own, sums, block),
            *w.restore(output_tasks, restoring),
        ]
        program.count_work(tasks, work)
        program.launch_together(tasks, parts)


def _ready_filters(w: Launcher, filters: Ref, prepared: bool, flips: Link | None) -> Ref:
    if flips is not None:
        filters = flipping.flipped_here(w.program, flips, filters)
    if prepared:
        return filters
    spectra = w.program.scratch(w.geometry.groups * w.elements * w.filter_stride)
    w.transform_filters(filters, spectra)
    return spectra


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
