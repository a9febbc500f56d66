"""When Winograd's method pays, and the launches that carry it out.

Transformed filters are (group, element of the square, panel of outputs, channel, output).
"""

import functools
import itertools
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Part, Program, Ref, even_cuts, operands
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import winograd as kernels
from recaffe.backends.cpu.kernels.product import TILE_ROWS
from recaffe.backends.cpu.kernels.winograd import SCHEMES, Scheme
from recaffe.backends.cpu.programs.common import (
    FINISH_OPERANDS,
    LINE,
    Ending,
    finishing,
    round_up,
    skewed,
    table,
)
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.product import Product, launch_product, product_part
from recaffe.backends.tensor import Shape

# The cost model counts cycles of one core, which does two vector multiply-adds in each.
#: To transform one vector of a square: of an input, of an output, and of a filter.
INPUT_CYCLES, OUTPUT_CYCLES, FILTER_CYCLES = 5.0, 4.0, 8.0
#: To fetch one float of filters that do not stay in the caches.
FETCH_CYCLES = 1.0
#: Winograd must win by this much, since it costs memory and some precision.
MARGIN = 0.9

# Sizes in floats.
#: Filters up to this size are read anew for each block of tiles, and all three steps then run in
#: one task, on a block of about `BLOCK_FLOATS`. Larger ones take the steps one after another.
FUSED_FILTER_FLOATS = 1 << 20
BLOCK_FLOATS = 1 << 16
CHUNK_FLOATS = 1 << 21


def _tiles(shape: Shape, scheme: Scheme) -> tuple[int, int, int]:
    return shape[0], -(-shape[2] // scheme.tile), -(-shape[3] // scheme.tile)


def _tile_count(geometry: Geometry, scheme: Scheme) -> int:
    batch, down, across = _tiles(geometry.y, scheme)
    return batch * down * across


def _fitting(geometry: Geometry) -> list[Scheme]:
    kernel, stride, _, dilation = geometry.window
    if stride != (1, 1) or dilation != (1, 1):
        return []
    return [scheme for scheme in SCHEMES if kernel == (scheme.kernel, scheme.kernel)]


@functools.lru_cache(4096)
def choose(target: Target, geometry: Geometry, steady: bool) -> Scheme | None:
    """The cheapest scheme, if it beats the direct sum. `steady` filters are transformed once."""
    inputs, outputs = (-(-count // target.width) for count in (geometry.channels, geometry.outputs))
    weights = geometry.channels * outputs  # vectors, for one tap

    def product_cycles(rows: int, elements: int) -> float:
        computing = max(rows, TILE_ROWS - 2) * elements * weights / 2
        fetching = elements * weights * target.width * FETCH_CYCLES
        return max(computing, fetching) + min(computing, fetching) / 4

    def cycles(scheme: Scheme) -> float:
        tiles, elements = _tile_count(geometry, scheme), scheme.side**2
        transforms = tiles * (inputs * INPUT_CYCLES + outputs * OUTPUT_CYCLES)
        transforms += 0 if steady else weights * FILTER_CYCLES
        return product_cycles(tiles, elements) + elements * transforms

    best = min(_fitting(geometry), key=cycles, default=None)
    pixels = geometry.y[0] * int(np.prod(geometry.y[2:]))
    return best if best and cycles(best) < MARGIN * product_cycles(pixels, geometry.taps) else None


def choose_for_gradient(target: Target, geometry: Geometry) -> Scheme | None:
    return choose(target, geometry, steady=False)


def transposed_geometry(geometry: Geometry) -> Geometry | None:
    """The transpose as a convolution with flipped filters, if a scheme could fit it."""
    if not _fitting(geometry):
        return None
    window = geometry.window
    pad = tuple(kernel - 1 - pad for kernel, pad in zip(window.kernel, window.pad, strict=True))
    return Geometry(geometry.y, geometry.x, window._replace(pad=pad), geometry.groups)


def _element_stride(target: Target, geometry: Geometry) -> int:
    return skewed(round_up(geometry.outputs, target.panel) * geometry.channels)


def filter_floats(target: Target, geometry: Geometry, scheme: Scheme) -> int:
    return geometry.groups * scheme.side**2 * _element_stride(target, geometry)


def prepare_filters(program: Program, geometry: Geometry, scheme: Scheme) -> None:
    """Operands: the filters, and room for them transformed."""
    filters, spectra = operands(2)
    transform_filters(program, geometry, scheme, filters, spectra)


def forward(
    program: Program,
    geometry: Geometry,
    scheme: Scheme,
    steady: bool,
    y_stride: int,
    ending: Ending,
) -> None:
    """Operands: x, the filters (transformed already if `steady`), y, and those of the finish."""
    x, filters, y, *finish = operands(3 + FINISH_OPERANDS)
    if not steady:
        spectra = program.scratch(filter_floats(program.target, geometry, scheme))
        transform_filters(program, geometry, scheme, filters, spectra)
        filters = spectra
    convolve(program, geometry, scheme, x, filters, y, y_stride, finishing(ending, finish))


def transform_filters(
    program: Program,
    geometry: Geometry,
    scheme: Scheme,
    filters: Ref,
    spectra: Ref,
    gradient: bool = False,
    adds: bool = False,
) -> None:
    """From `filters` to `spectra`; or, for a `gradient`, the other way."""
    panel, stride = program.target.panel, _element_stride(program.target, geometry)
    panels, size = -(-geometry.outputs // panel), geometry.channels * panel
    wanted = program.task_count(filter_floats(program.target, geometry, scheme), 2**30)
    cuts = even_cuts(size, -(-wanted // (panels * geometry.groups)), panel)
    g, p, piece = np.ix_(np.arange(geometry.groups), np.arange(panels), np.arange(len(cuts) - 1))
    sides = [
        (filters, size, (g * panels + p) * geometry.taps * size + cuts[piece]),
        (spectra, stride, g * scheme.side**2 * stride + p * size + cuts[piece]),
    ]
    (x, x_stride, x_offsets), (y, y_stride, y_offsets) = sides[::-1] if gradient else sides
    tasks = table(x_offsets, y_offsets, np.diff(cuts)[piece])
    program.launch(
        kernels.transform_filters(scheme, gradient),
        len(tasks),
        tasks=tasks,
        x=x,
        x_stride=x_stride,
        y=y,
        y_stride=y_stride,
        accumulates=adds,
    )


def convolve(
    program: Program,
    geometry: Geometry,
    scheme: Scheme,
    x: Ref,
    filters: Ref,
    y: Ref,
    y_stride: int,
    finish: dict[str, Any],
) -> None:
    target, elements = program.target, scheme.side**2
    channels, outputs = geometry.channels, geometry.outputs
    tiles, filter_stride = _tile_count(geometry, scheme), _element_stride(target, geometry)
    floats_per_tile = elements * (channels + outputs)
    block = min(max(BLOCK_FLOATS // floats_per_tile // TILE_ROWS, 4), 16) * TILE_ROWS
    fused = elements * filter_stride <= FUSED_FILTER_FLOATS and tiles * 2 > block * program.threads
    if fused:
        cuts = even_cuts(tiles, round_up(-(-tiles // block), program.threads))
    else:
        cuts = even_cuts(tiles, -(-tiles // max(CHUNK_FLOATS // floats_per_tile, 128)))
    rows = int(np.diff(cuts).max())
    inputs = _spectrum(program, elements, rows, channels, per_worker=fused)
    sums = _spectrum(program, elements, rows, outputs, per_worker=fused)
    element, columns = np.arange(elements), round_up(outputs, target.width)

    for group in range(geometry.groups):
        source = _image(x.at(group * channels), geometry.x, geometry.x[1], geometry, scheme)
        result = _image(y, geometry.y, y_stride, geometry, scheme)
        batches = table(
            element * inputs["element_stride"],
            (group * elements + element) * filter_stride,
            element * sums["element_stride"],
            0,
        )

        def transform(tasks: np.ndarray, source: dict = source) -> Part:
            return _transform(program, scheme, False, tasks, source, geometry.window.pad, inputs)

        def product(count: int, batches: np.ndarray = batches) -> Product:
            return Product(
                inputs["data"],
                np.arange(count) * inputs["tile_stride"],
                np.arange(channels),
                filters,
                channels * target.panel,
                sums["data"],
                np.arange(count) * sums["tile_stride"],
                target.panel,
                columns,
                batches=batches,
            )

        def restore(
            tasks: np.ndarray, result: dict = result, channel: int = group * outputs
        ) -> Part:
            arguments = {"x": sums, "y": result, "channel": channel, "finish": finish}
            return program.part(kernels.restore_tiles(scheme), 1, tasks=tasks, **arguments)

        if fused:
            products = table(0, np.diff(cuts)[:, None], 0, columns, 0, channels, *batches.T)
            parts = [
                transform(table(cuts[:-1], cuts[1:], 0, 0, channels)),
                product_part(program, product(rows), products, elements),
                restore(table(cuts[:-1], cuts[1:], 0, 0, outputs)),
            ]
            program.launch_together(len(cuts) - 1, parts)
            continue
        for first, last in itertools.pairwise(cuts):
            tasks = _tile_tasks(program, first, last, channels, elements)
            program.launch_together(len(tasks), [transform(tasks)])
            launch_product(program, product(last - first))
            tasks = _tile_tasks(program, first, last, outputs, elements)
            program.launch_together(len(tasks), [restore(tasks)])


def filter_gradient(
    program: Program, geometry: Geometry, scheme: Scheme, x: Ref, dy: Ref, gradient: Ref, adds: bool
) -> None:
    target, elements = program.target, scheme.side**2
    channels, outputs, panel = geometry.channels, geometry.outputs, target.panel
    tiles, filter_stride = _tile_count(geometry, scheme), _element_stride(target, geometry)
    chunk = max(CHUNK_FLOATS // (elements * (channels + outputs)), 128)
    cuts = even_cuts(tiles, -(-tiles // chunk))
    rows = int(np.diff(cuts).max())
    inputs = _spectrum(program, elements, rows, channels, per_worker=False)
    stride = skewed(round_up(outputs, panel) * rows)
    in_panels: dict[str, Any] = {
        "data": program.scratch(elements * stride),
        "element_stride": stride,
        "tile_stride": panel,
        "panel_stride": rows * panel,
    }
    spectra = program.scratch(filter_floats(target, geometry, scheme))
    element = np.arange(elements)

    for group in range(geometry.groups):
        source = _image(x.at(group * channels), geometry.x, geometry.x[1], geometry, scheme)
        result = _image(dy.at(group * outputs), geometry.y, geometry.y[1], geometry, scheme)
        for first, last in itertools.pairwise(cuts):
            for is_gradient, image, count, pad, spectrum in (
                (False, source, channels, geometry.window.pad, inputs),
                (True, result, outputs, (0, 0), in_panels),
            ):
                tasks = _tile_tasks(program, first, last, count, elements)
                part = _transform(program, scheme, is_gradient, tasks, image, pad, spectrum)
                program.launch_together(len(tasks), [part])
            product = Product(
                inputs["data"],
                np.arange(channels),
                np.arange(last - first) * inputs["tile_stride"],
                in_panels["data"],
                rows * panel,
                spectra,
                np.arange(channels) * panel,
                channels * panel,
                round_up(outputs, target.width),
                accumulates=first > 0,
                batches=table(
                    element * inputs["element_stride"],
                    element * stride,
                    (group * elements + element) * filter_stride,
                    0,
                ),
            )
            launch_product(program, product)
    transform_filters(program, geometry, scheme, gradient, spectra, gradient=True, adds=adds)


def _image(data: Ref, shape: Shape, stride: int, geometry: Geometry, scheme: Scheme) -> dict:
    _, down, across = _tiles(geometry.y, scheme)
    sizes = {"height": shape[2], "width": shape[3], "pixel_stride": stride}
    return {"data": data, "tiles_down": down, "tiles_across": across, **sizes}


def _spectrum(program: Program, elements: int, rows: int, channels: int, per_worker: bool) -> dict:
    tile_stride = skewed(channels) if channels % 64 == 0 else round_up(channels, LINE)
    stride = skewed(rows * tile_stride)
    data = (program.worker_scratch if per_worker else program.scratch)(elements * stride)
    panel = program.target.panel
    return {
        "data": data,
        "element_stride": stride,
        "tile_stride": tile_stride,
        "panel_stride": panel,
    }


def _transform(
    program: Program,
    scheme: Scheme,
    gradient: bool,
    tasks: np.ndarray,
    image: dict,
    pad: Shape,
    spectrum: dict,
) -> Part:
    return program.part(
        kernels.transform_tiles(scheme, gradient),
        1,
        tasks=tasks,
        x=image,
        pad_top=pad[0],
        pad_left=pad[1],
        nothing=np.zeros(image["pixel_stride"]),
        y=spectrum,
    )


def _tile_tasks(
    program: Program, first: int, last: int, channels: int, elements: int
) -> np.ndarray:
    """Cut a chunk's transform by tiles, and if those are too few, by channels as well."""
    wanted = program.task_count((last - first) * channels * elements, 2**30)
    tile_cuts = even_cuts(int(last - first), wanted)
    channel_cuts = even_cuts(channels, -(-wanted // (len(tile_cuts) - 1)), 2 * LINE)
    t, c = np.ix_(np.arange(len(tile_cuts) - 1), np.arange(len(channel_cuts) - 1))
    rows = tile_cuts[t]
    return table(first + rows, first + tile_cuts[t + 1], rows, channel_cuts[c], channel_cuts[c + 1])
