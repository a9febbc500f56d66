"""The transforms of Winograd's convolution. Each is L X Lᵀ on a small square X of vectors.

With a tile d of the image and a filter g, a tile of the output is

    Aᵀ [ (G g Gᵀ) ⊙ (Bᵀ d B) ] A

Summed over the channels, each element of the ⊙ is a matrix product, and there are fewer of them
than the direct sum needs: 36 for a 4 by 4 tile of a 3 by 3 filter, instead of 144. The gradient of
the filter is Gᵀ [ (A dy Aᵀ) ⊙ (Bᵀ d B) ] G. The matrices come from evaluating polynomials at a few
points, and interpolating their product (Toom and Cook).
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    fma,
    local_array,
    loop,
    minimum,
    select,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Trace, Words, as_int, width
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled, Epilogue
from recaffe.backends.cpu.kernels.pairs import rounded

# Points come in pairs ±p, which halves the work of a transform. Small, near-reciprocal ones lose
# the least precision.
_POINTS = {4: (1,), 6: (0.625, 1.5), 8: (0.5, 1, 2)}


class Scheme(NamedTuple):
    """The sides of an output tile and of the filter."""

    tile: int
    kernel: int
    #: If given, the images are rounded to bfloat16 as they are loaded.
    rounding: Dot | None = None

    @property
    def side(self) -> int:
        """The side of an input tile, and of the transformed squares."""
        return self.tile + self.kernel - 1

    def __str__(self) -> str:
        return f"{self.tile}x{self.kernel}"


# Squares of side 6 are off by up to 2e-6 of the largest result, and of side 8 by 1e-5. The latter
# is too much for 3 by 3 filters, which nets stack dozens deep.
SCHEMES = (Scheme(2, 3), Scheme(4, 3), Scheme(2, 5), Scheme(4, 5))


@functools.cache
def matrices(scheme: Scheme) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A, G and Bᵀ."""
    points = [0.0, *(sign * point for point in _POINTS[scheme.side] for sign in (1, -1))]

    def evaluation(terms: int) -> np.ndarray:
        """Evaluates a polynomial at the points, and then at infinity."""
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    b_t = np.linalg.inv(evaluation(scheme.side)).T
    b_t[np.abs(b_t) < 1e-12] = 0
    # Move each row's scale to G, which is applied least often.
    scales = np.array([[abs(row[np.flatnonzero(row)[-1]])] for row in b_t])
    return evaluation(scheme.tile), evaluation(scheme.kernel) * scales, (b_t / scales).round(12)


def _combine(factors: np.ndarray, values: Sequence[Float]) -> Float:
    terms = [(float(f), value) for f, value in zip(factors, values, strict=True) if f]
    terms.sort(key=lambda term: term[0] != 1)
    if not terms:
        return zeros()
    total = terms[0][1] if terms[0][0] == 1 else terms[0][1] * terms[0][0]
    for factor, value in terms[1:]:
        total = total + value if factor == 1 else fma(value, factor, total)
    return total


def _times(matrix: np.ndarray, values: Sequence[Float]) -> list[Float]:
    """matrix @ values. Rows or columns that differ only in signs share a sum and a difference."""
    matrix, values = matrix.copy(), list(values)
    for i in range(1, matrix.shape[1] - 1, 2):
        left, right = matrix[:, i].copy(), matrix[:, i + 1].copy()
        if len(matrix) < len(values) and np.allclose(abs(left), abs(right)):
            values[i : i + 2] = values[i] + values[i + 1], values[i] - values[i + 1]
            matrix[:, i : i + 2] = np.stack([left + right, left - right], axis=1).round(10) / 2
    results = {}
    for i in range(1, len(matrix) - 1, 2):
        upper, lower = matrix[i], matrix[i + 1]
        if len(matrix) >= len(values) and np.allclose(abs(upper), abs(lower)):
            even = _combine((upper + lower).round(10) / 2, values)
            odd = _combine((upper - lower).round(10) / 2, values)
            results[i], results[i + 1] = even + odd, even - odd
    return [results[i] if i in results else _combine(row, values) for i, row in enumerate(matrix)]


def both_sides(
    matrix: np.ndarray, load: Callable[[int, Int], Float], rows: Int | None = None
) -> Iterator[tuple[Int, list[Float]]]:
    """Yields the rows of L X Lᵀ, or the first `rows` of them. `load(i, j)` gives X[i, j]."""
    outputs, inputs = matrix.shape
    half = local_array(Floats, outputs * inputs * width())
    for j in loop(inputs):
        for i, value in enumerate(_times(matrix, [load(i, j) for i in range(inputs)])):
            half[Lanes((j + i * inputs) * width())] = value
    for row in loop(outputs if rows is None else rows):
        yield (
            row,
            _times(matrix, [half[Lanes((row * inputs + j) * width())] for j in range(inputs)]),
        )


class Image(NamedTuple):
    """A channels-last batch, cut into tiles that are numbered in the order of their corners.

    The pixels of a tile are `dilation` apart, so that tiles interleave.
    """

    data: Floats
    height: Int
    width: Int
    pixel_stride: Int
    dilation: Int
    tiles_down: Int
    tiles_across: Int

    def corner(self, tile: Int, side: int) -> tuple[Int, Int, Int]:
        """The image, row and column at which a tile starts."""
        band = tile // self.tiles_across
        top, left = (
            index // self.dilation * self.dilation * (side - 1) + index
            for index in (band % self.tiles_down, tile % self.tiles_across)
        )
        return band // self.tiles_down, top, left

    def pixels_left(self, start: Int, size: Int) -> Int:
        return (size - start + self.dilation - 1) // self.dilation

    def offset(self, image: Int, row: Int, column: Int) -> Int:
        return ((image * self.height + row) * self.width + column) * self.pixel_stride

    def prefetch(
        self, image: Int, top: Int, left: Int, channel: Int, rows: int, columns: int, write: bool
    ) -> None:
        """Ask for one cache line of each of some pixels, if it starts at this channel."""
        with when(channel % 16 < width()):
            corner = self.data + (self.offset(image, top, left) + channel)
            step = self.dilation * self.pixel_stride
            for i in loop(rows):
                for j in range(columns):
                    corner.prefetch((i * self.width + j) * step, write=write)


class Spectrum(NamedTuple):
    """Transformed tiles: for each element of the square, a matrix of tiles by channels."""

    data: Floats
    element_stride: Int
    tile_stride: Int
    panel_stride: Int

    def place(self, row: Int, channel: Int) -> Floats:
        panel = Trace.target.panel
        within = channel // panel * self.panel_stride + channel % panel
        return self.data + (row * self.tile_stride + within)


@kernel(scheme=SCHEMES, gradient=(False, True))
def transform_tiles(
    task: Int,
    tasks: Words,
    x: Image,
    pad_top: Int,
    pad_left: Int,
    nothing: Floats,
    y: Spectrum,
    *,
    scheme: Scheme,
    gradient: bool,
) -> None:
    """Bᵀ d B for tiles d of an input, or A dy Aᵀ for tiles of an output's gradient.

    A task is a range of tiles, the row of the first in `y`, and a range of channels. `nothing` is
    a pixel of zeros, which serves for those outside the image.
    """
    matrix = matrices(scheme)[0 if gradient else 2]
    side = matrix.shape[1]
    first, last, first_row, c0, c1 = tasks.row(task, 5)
    pixels = local_array(Words, side * side)
    for tile in loop(first, last):
        image, top, left = x.corner(tile, scheme.tile)
        for i in loop(side):
            row = top + i * x.dilation - pad_top
            for j in range(side):
                column = left + j * x.dilation - pad_left
                inside = (row >= 0) & (row < x.height) & (column >= 0) & (column < x.width)
                pixel = select(inside, x.data + x.offset(image, row, column), nothing)
                pixels[i * side + j] = pixel.address()
        for lanes in vectors(c0, c1):
            target = y.place(first_row + tile - first, lanes.start)
            beyond = left - pad_left + side * x.dilation
            x.prefetch(image, top - pad_top, beyond, lanes.start, side, scheme.tile, False)

            def load(i: int, j: Int, lanes: Lanes = lanes) -> Float:
                return rounded(scheme.rounding, Floats.at(pixels[j + i * side])[lanes])

            for i, values in both_sides(matrix, load):
                for j, value in enumerate(values):
                    target[Lanes((i * scheme.side + j) * y.element_stride)] = value


@kernel(scheme=SCHEMES)
def restore_tiles(
    task: Int,
    tasks: Words,
    x: Spectrum,
    y: Image,
    channel: Int,
    epilogue: Epilogue,
    *,
    scheme: Scheme,
) -> None:
    """Aᵀ m A, with the epilogue, and stored. Tasks are as in `transform_tiles`."""
    first, last, first_row, c0, c1 = tasks.row(task, 5)
    for tile in loop(first, last):
        image, top, left = y.corner(tile, scheme.tile)
        corner = y.offset(image, top, left)
        # Columns beyond the image land on the last one inside it, which is stored after them.
        step, across = y.dilation * y.pixel_stride, y.pixels_left(left, y.width)
        columns = [minimum(as_int(j), across - 1) * step for j in range(scheme.tile)]
        rows = minimum(y.pixels_left(top, y.height), scheme.tile)
        for lanes in vectors(c0, c1):
            source = x.place(first_row + tile - first, lanes.start)
            following = left + scheme.tile * y.dilation
            y.prefetch(image, top, following, channel + lanes.start, scheme.tile, scheme.tile, True)

            def load(i: int, j: Int, source: Floats = source) -> Float:
                return source[Lanes((j + i * scheme.side) * x.element_stride)]

            for i, values in both_sides(matrices(scheme)[0].T, load, rows):
                start = corner + i * y.width * step + channel + lanes.start
                results = [[Variable(value)] for value in values]
                places = [[Lanes(start + column, lanes.mask)] for column in columns]
                epilogue.apply(results, [Lanes(channel + lanes.start, lanes.mask)], places)
                for (result,), (place,) in zip(results[::-1], places[::-1], strict=True):
                    y.data[place] = result.value


@kernel(scheme=SCHEMES)
def after_restoring(
    task: Int, tasks: Words, y: Image, channel: Int, formula: Compiled, *, scheme: Scheme
) -> None:
    first, last, _, c0, c1 = tasks.row(task, 5)
    for tile in loop(first, last):
        image, top, left = y.corner(tile, scheme.tile)
        step = y.dilation * y.pixel_stride
        count = minimum(y.pixels_left(left, y.width), scheme.tile)
        for i in loop(minimum(y.pixels_left(top, y.height), scheme.tile)):
            start = y.offset(image, top, left) + i * y.width * step + channel + c0
            formula.apply(Block(start, 0, step, count, channel + c0, c1 - c0), task)


@kernel(scheme=SCHEMES, gradient=(False, True))
def transform_filters(
    task: Int,
    tasks: Words,
    x: Floats,
    x_stride: Int,
    y: Floats,
    y_stride: Int,
    accumulates: Int,
    *,
    scheme: Scheme,
    gradient: bool,
) -> None:
    """G g Gᵀ for filters g, or Gᵀ u G for their gradients.

    A task is an offset in x, one in y, and a number of floats that is a multiple of the vector's
    width. The strides lead from one element of a square to the next.
    """
    matrix = matrices(scheme)[1].T if gradient else matrices(scheme)[1]
    outputs, inputs = matrix.shape
    x_offset, y_offset, count = tasks.row(task, 3)
    for index in loop(0, count, width()):

        def load(i: int, j: Int, index: Int = index) -> Float:
            return x[Lanes(x_offset + index + (j + i * inputs) * x_stride)]

        for i, values in both_sides(matrix, load):
            places = [
                Lanes(y_offset + index + (i * outputs + j) * y_stride) for j in range(outputs)
            ]
            results = [Variable(value) for value in values]
            if gradient:
                with when(accumulates != 0):
                    for result, place in zip(results, places, strict=True):
                        result.value += y[place]
            for result, place in zip(results, places, strict=True):
                y[place] = result.value
