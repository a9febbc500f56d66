"""When Winograd's method pays. The model counts cycles of a core that does two FMAs in each."""

import functools
import math

from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels.sweeps import TILE_ROWS
from recaffe.backends.cpu.kernels.winograd import SCHEMES, Scheme
from recaffe.backends.cpu.programs.geometry import Geometry, roughly
from recaffe.schedule.attributes import Window

#: To transform one vector of a square: of an input, of an output, and of a filter.
INPUT_CYCLES, OUTPUT_CYCLES, FILTER_CYCLES = 5.0, 4.0, 8.0
#: For one multiply-add of vectors, and to start and store a vector of sums.
PRODUCT_CYCLES, SUM_CYCLES = 0.55, 3.0
#: To fetch one float of filters: if there are at most `CACHED_FLOATS`, and if there are more.
FETCH_CYCLES, FAR_CYCLES, CACHED_FLOATS = 1.0, 1.7, 3 << 19
#: For Winograd's further stages and calls.
START_CYCLES = 20_000
#: Winograd must win by this much, since it costs memory and some precision.
MARGIN = 0.9
#: Of a direct product's time, what is left when it multiplies pairs of bfloat16.
PAIRED_SHARE = 0.5

#: The cycles of a product: to compute each row, and to fetch the filters.
_Product = tuple[float, float]


@functools.lru_cache(256)
def fitting_schemes(window: Window) -> list[Scheme]:
    kernel, stride, _, dilation = window
    if stride != (1, 1) or dilation[0] != dilation[1]:
        return []
    return [scheme for scheme in SCHEMES if kernel == (scheme.kernel, scheme.kernel)]


def tile_grid(geometry: Geometry, scheme: Scheme) -> tuple[int, int, int]:
    """The images, and the tiles down and across each."""
    (batch, _, height, width), dilation = geometry.y, geometry.window.dilation[0]
    return batch, _tiles(height, scheme.tile, dilation), _tiles(width, scheme.tile, dilation)


def _tiles(size: int, tile: int, dilation: int) -> int:
    whole, rest = divmod(size, tile * dilation)
    return whole * dilation + (rest if rest < dilation else dilation)


def choose(target: Target, geometry: Geometry, steady: bool, share: float = 1) -> Scheme | None:
    """The cheapest scheme, if it beats the direct sum, or so large a `share` of its time.

    `steady` filters are transformed once.
    """
    x, y, window, groups = geometry
    if not fitting_schemes(window):
        return None
    direct, schemes = _costs(target, x[1] // groups, y[1] // groups, window, steady)
    batch, height, width, dilation = y[0], roughly(y[2]), roughly(y[3]), window.dilation[0]
    best, least = None, share * MARGIN * _product_cycles(batch * height * width, *direct)
    for scheme, product, each_tile, fixed in schemes:
        tiles = batch * _tiles(height, scheme[0], dilation) * _tiles(width, scheme[0], dilation)
        cycles = _product_cycles(tiles, *product) + tiles * each_tile + fixed
        if cycles < least:
            best, least = scheme, cycles
    return best


def _product_cycles(rows: int, each_row: float, fetching: float) -> float:
    computing = each_row * max(rows, TILE_ROWS - 2)
    return computing + fetching / 4 if computing > fetching else fetching + computing / 4


@functools.lru_cache(1024)
def _costs(
    target: Target, channels: int, outputs: int, window: Window, steady: bool
) -> tuple[_Product, list[tuple[Scheme, _Product, float, float]]]:
    """The direct product; and for each scheme its product, a tile's transforms, and the rest."""
    input_vectors, output_vectors = (-(-count // target.width) for count in (channels, outputs))
    weights = channels * output_vectors  # vectors, for one tap

    def product(elements: int, sums: int) -> _Product:
        floats = elements * weights * target.width
        fetching = floats * (FETCH_CYCLES if floats <= CACHED_FLOATS else FAR_CYCLES)
        return elements * weights * PRODUCT_CYCLES + sums * output_vectors * SUM_CYCLES, fetching

    tile = input_vectors * INPUT_CYCLES + output_vectors * OUTPUT_CYCLES
    filters = 0 if steady else weights * FILTER_CYCLES
    sides = [(scheme, scheme.side**2) for scheme in fitting_schemes(window)]
    schemes = [(s, product(n, n), n * tile, n * filters + START_CYCLES) for s, n in sides]
    return product(math.prod(window.kernel), 1), schemes
