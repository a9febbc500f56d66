"""Cutting a box out of an image and resizing it, with OpenCV's interpolations.

Each is separable: along one axis, a new pixel is a weighted sum of a few old ones, its *taps*.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from recaffe.data.augment import kernels, plain
from recaffe.formats import caffe_pb2 as pb

_MODES = pb.ResizeParameter
_WEIGHT_ONE = 2048  # OpenCV interpolates bytes with 11-bit weights


class Region(NamedTuple):
    """A box of whole pixels. It may reach beyond its image."""

    top: int
    left: int
    height: int
    width: int


class _Taps(NamedTuple):
    #: Both are (new pixels, taps).
    places: np.ndarray
    weight: np.ndarray


def resample(
    image: np.ndarray,
    region: Region,
    size: tuple[int, int],
    mode: int,
    canvas: np.ndarray,
    recolor: Callable[[np.ndarray], None] | None = None,
) -> np.ndarray:
    """The region at this size, as float32. Beyond the image it has the colour `canvas`.

    `recolor` first changes the image's own pixels, in place, in an array of planes.
    """
    is_bytes = image.dtype == np.uint8
    down, across, is_bilinear = _both_taps(region[2:], size, mode, is_bytes)
    rows, row_index = _needed(down.places + region.top, image.shape[1])
    columns, column_index = _needed(across.places + region.left, image.shape[2])
    part = image[:, rows][:, :, columns]
    # One more row and column stand for all of the canvas.
    channels, height, width = len(part), part.shape[1] + 1, part.shape[2] + 1
    window = np.empty((channels, height, width), np.float32)
    window[:, :-1, :-1] = part
    window[:, -1:], window[:, :, -1:] = canvas, canvas
    if recolor is not None:
        recolor(window)
        window[:, -1:], window[:, :, -1:] = canvas, canvas
    if part.shape[1:] == size == region[2:]:
        return window[:, :-1, :-1]

    narrow = np.empty((channels, height, size[1]), np.float32)
    arrays = window, narrow, column_index, across.weight
    kernels.run(kernels.resample_columns, *arrays, channels * height, width, *column_index.shape)
    result = np.empty((channels, *size), np.float32)
    ending = plain.AS_BILINEAR if is_bilinear else plain.AS_BYTES
    arrays = narrow, result, row_index, down.weight
    sizes = channels, height, *size, row_index.shape[1]
    kernels.run(kernels.resample_rows, *arrays, *sizes, ending if is_bytes else plain.AS_FLOATS)
    return result


def _needed(index: np.ndarray, length: int) -> tuple[slice | np.ndarray, np.ndarray]:
    """Which of an image's rows to read, and each tap's place among them or just after them."""
    is_inside = (index >= 0) & (index < length)
    inside = index[is_inside]
    start, stop = (int(inside.min()), int(inside.max()) + 1) if inside.size else (0, 0)
    if stop - start > 2 * inside.size:
        places = np.full(index.shape, inside.size, np.int32)
        places[is_inside] = np.arange(inside.size)
        return inside, places
    return slice(start, stop), np.where(is_inside, index - start, stop - start).astype(np.int32)


def _both_taps(
    old: tuple[int, ...], new: tuple[int, int], mode: int, is_bytes: bool
) -> tuple[_Taps, _Taps, bool]:
    """The taps down and across, and whether they are a pair of neighbours."""
    if old == new or mode == _MODES.NEAREST:
        rule = _nearest
    elif mode == _MODES.LINEAR or (mode == _MODES.AREA and old == (2 * new[0], 2 * new[1])):
        rule = _linear
    elif mode == _MODES.AREA:
        rule = _area if new[0] <= old[0] and new[1] <= old[1] else _area_enlarged
    else:
        rule = _cubic if mode == _MODES.CUBIC else _lanczos
    both = []
    for length, count in zip(old, new, strict=True):
        first, weight = rule(np.arange(count), 1 / (count / length))
        if is_bytes and rule is not _area:
            weight = np.rint(weight * _WEIGHT_ONE) / _WEIGHT_ONE
        index = first.astype(np.int64)[:, None] + np.arange(weight.shape[1])
        both.append(_Taps(index.clip(0, length - 1), np.ascontiguousarray(weight, np.float32)))
    return both[0], both[1], rule in (_linear, _area_enlarged)


# A rule takes the new pixels' numbers and the old pixels in each. It gives the first taps, and the
# weights of those and of the old pixels that follow them.
_Rule = tuple[np.ndarray, np.ndarray]


def _nearest(pixels: np.ndarray, step: float) -> _Rule:
    return np.floor(pixels * step), np.ones((len(pixels), 1))


def _centres(pixels: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """The old pixel before each new one's centre, and how far beyond it that lies."""
    centres = ((pixels + 0.5) * step - 0.5).astype(np.float32)
    before = np.floor(centres)
    return before, (centres - before)[:, None]


def _pair(share: np.ndarray) -> np.ndarray:
    return np.concatenate([1 - share, share], axis=1)


def _linear(pixels: np.ndarray, step: float) -> _Rule:
    before, beyond = _centres(pixels, step)
    return before, _pair(beyond)


def _cubic(pixels: np.ndarray, step: float) -> _Rule:
    """Keys's kernel, with a = -0.75."""
    before, beyond = _centres(pixels, step)
    d = np.abs(beyond - np.arange(-1, 3))
    weight = np.where(d < 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2)
    return before - 1, weight


def _lanczos(pixels: np.ndarray, step: float) -> _Rule:
    before, beyond = _centres(pixels, step)
    distance = beyond - np.arange(-3, 5)
    weight = np.sinc(distance) * np.sinc(distance / 4)
    return before - 3, weight / weight.sum(axis=1, keepdims=True)


def _area(pixels: np.ndarray, step: float) -> _Rule:
    """Each old pixel counts by how much of it the new one covers."""
    start = pixels[:, None] * step
    first = np.floor(start)
    edges = (first + np.arange(math.ceil(step) + 2)).clip(start, start + step)
    return first[:, 0], np.diff(edges) / step


def _area_enlarged(pixels: np.ndarray, step: float) -> _Rule:
    """If either side grows, only a new pixel that lies across two old ones is a blend."""
    first = np.floor(pixels * step)
    over = (pixels + 1 - (first + 1) * (1 / step)).astype(np.float32)
    return first, _pair(np.where(over > 0, over - np.floor(over), 0)[:, None])
