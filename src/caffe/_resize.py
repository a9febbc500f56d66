"""Interpolation with the results of the scikit-image and SciPy that pycaffe was written for.

Neither smooths before shrinking. Both are separable, so each axis is resampled in turn.
"""

import math
from collections.abc import Callable

import numpy as np

#: The weight of a pixel at each distance from the point that is sampled.
Kernel = Callable[[np.ndarray], np.ndarray]


def resize_by_centres(image: np.ndarray, size: tuple[int, int], order: int) -> np.ndarray:
    """scikit-image's way: pixels are areas, and the image's lowest value surrounds it."""
    lowest, highest = float(image.min()), float(image.max())
    result = image
    for axis, new_length in enumerate(size):
        length = image.shape[axis]
        points = (np.arange(new_length) + 0.5) * (length / new_length) - 0.5
        if order in (0, 1, 3):
            kernel = _catmull_rom if order == 3 else _b_spline(order)
            pixels, weights = _taps(points, kernel, order + 1)
            weights[(pixels < 0) | (pixels >= length)] = 0
            result = _combine(result, axis, pixels.clip(0, length - 1), weights)
        else:
            result, weights = _spline(result, axis, points, order)
            outside = (points < 0) | (points > length - 1)
            np.moveaxis(result, axis, 0)[outside] = weights[outside] = 0
        result += lowest * _along(1 - weights.sum(axis=1), axis)
    return result.clip(lowest, highest)


def resize_by_corners(image: np.ndarray, size: tuple[int, int], order: int) -> np.ndarray:
    """SciPy's `zoom`: pixels are points, and the first and last stay where they are."""
    result = image
    for axis, new_length in enumerate(size):
        result, _ = _spline(result, axis, np.linspace(0, image.shape[axis] - 1, new_length), order)
    if image.dtype.kind in "iu":  # `zoom` returns the type it was given
        limits = np.iinfo(image.dtype)
        result = np.trunc(result + np.copysign(0.5, result)).clip(limits.min, limits.max)
    return result


def _spline(
    array: np.ndarray, axis: int, points: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray]:
    """The values at `points` of the spline through the mirrored array, and the weights used."""
    length, kernel = array.shape[axis], _b_spline(order)
    if order > 1:
        array = _coefficients(array, axis, kernel)
    pixels, weights = _taps(points, kernel, order + 1)
    return _combine(array, axis, _mirrored(pixels, length), weights), weights


def _coefficients(array: np.ndarray, axis: int, kernel: Kernel) -> np.ndarray:
    """Those whose spline passes through the pixels. Mirrored, the array has a period, so this is
    a division of its spectrum by that of the kernel, which is at most five pixels wide."""
    length = array.shape[axis]
    period = max(2 * length - 2, 1)
    distances = np.arange(-2, 3)
    response = np.cos(2 * np.pi * np.outer(np.fft.rfftfreq(period), distances)) @ kernel(distances)
    mirrored = array.take(_mirrored(np.arange(period), length), axis).astype(np.float64)
    spectrum = np.fft.rfft(mirrored, axis=axis) / _along(response, axis)
    return np.fft.irfft(spectrum, period, axis).take(range(length), axis)


def _taps(points: np.ndarray, kernel: Kernel, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the `count` nearest pixels and their weights."""
    pixels = np.floor(points + 1 - count / 2).astype(np.intp)[:, None] + np.arange(count)
    return pixels, kernel(points[:, None] - pixels)


def _combine(array: np.ndarray, axis: int, pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = array.take(pixels[:, 0], axis) * _along(weights[:, 0], axis)
    for tap in range(1, pixels.shape[1]):
        total += array.take(pixels[:, tap], axis) * _along(weights[:, tap], axis)
    return total


def _along(vector: np.ndarray, axis: int) -> np.ndarray:
    """`vector`, shaped to broadcast along the rows or columns of an H x W x K image."""
    return vector.reshape(-1, *[1] * (2 - axis))


def _mirrored(pixels: np.ndarray, length: int) -> np.ndarray:
    period = max(2 * length - 2, 1)
    return np.minimum(pixels % period, period - pixels % period)


def _b_spline(order: int) -> Kernel:
    """B(x) = sum over k of (-1)^k C(n+1, k) max(x + (n+1)/2 - k, 0)^n / n!, for order n."""

    def kernel(distance: np.ndarray) -> np.ndarray:
        if order == 0:
            return np.ones(distance.shape)
        start = (order + 1) / 2 - np.abs(distance)
        terms = [
            (-1) ** k * math.comb(order + 1, k) * np.maximum(start - k, 0) ** order
            for k in range(order + 2)
        ]
        return np.sum(terms, axis=0) / math.factorial(order)

    return kernel


def _catmull_rom(distance: np.ndarray) -> np.ndarray:
    x = np.abs(distance)
    return np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2)
