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


@functools.lru_cache(256)
def fitting_schemes(window: Window) -> list[Scheme]:
    kernel, stride, _, dilation = window
    if stride != (1, 1) or dilation[0] != dilation[1]:
        return []
    return [scheme for scheme in SCHEMES if kernel == (scheme.kernel, scheme.kernel)]


def tile_grid(geometry: Geometry, scheme: Scheme) -> tuple[int, int, int]:
    """The images, and the tiles down and across each."""
    dilation = geometry.window.dilation[0]
    blocks = (divmod(size, scheme.tile * dilation) for size in geometry.y[2:])
    down, across = (whole * dilation + min(rest, dilation) for whole, rest in blocks)
    return geometry.y[0], down, across


def choose(target: Target, geometry: Geometry, steady: bool) -> Scheme | None:
    """The cheapest scheme, if it beats the direct sum. `steady` filters are transformed once."""
    x, y, window, groups = geometry
    rough = Geometry(x[:2], (*y[:2], *map(roughly, y[2:])), window, groups)
    return _choose(target, rough, steady)


@functools.lru_cache(4096)
def _choose(target: Target, geometry: Geometry, steady: bool) -> Scheme | None:
    inputs, outputs = (-(-count // target.width) for count in (geometry.channels, geometry.outputs))
    weights = geometry.channels * outputs  # vectors, for one tap

    def product_cycles(rows: int, elements: int, sums: int) -> float:
        computing = elements * weights * PRODUCT_CYCLES + sums * outputs * SUM_CYCLES
        computing *= max(rows, TILE_ROWS - 2)
        floats = elements * weights * target.width
        fetching = floats * (FETCH_CYCLES if floats <= CACHED_FLOATS else FAR_CYCLES)
        return max(computing, fetching) + min(computing, fetching) / 4

    def cycles(scheme: Scheme) -> float:
        tiles, elements = math.prod(tile_grid(geometry, scheme)), scheme.side**2
        transforms = tiles * (inputs * INPUT_CYCLES + outputs * OUTPUT_CYCLES)
        transforms += 0 if steady else weights * FILTER_CYCLES
        return product_cycles(tiles, elements, elements) + elements * transforms + START_CYCLES

    best = min(fitting_schemes(geometry.window), key=cycles, default=None)
    pixels = geometry.y[0] * math.prod(geometry.y[2:])
    direct = product_cycles(pixels, geometry.taps, 1)
    return best if best and cycles(best) < MARGIN * direct else None
