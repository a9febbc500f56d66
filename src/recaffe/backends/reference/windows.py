"""Sliding windows over the spatial axes of an array: gathering them, and the transpose of that."""

import functools
import math

import numpy as np

from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape


def gather(x: np.ndarray, window: Window, positions: Shape, outside: float = 0) -> np.ndarray:
    """Every window of x, in the shape (batch, channels, *positions, *kernel), only to be read."""
    if _is_mostly_padding(window, x.shape[2:], positions):
        ends = [(0, 0)] * 2 + [(0, 1)] * len(positions)
        return np.pad(x, ends, constant_values=outside)[_places(window, x.shape[2:], positions)]
    padded = np.full(x.shape[:2] + window.padded(x.shape[2:], positions), outside, x.dtype)
    padded[_interior(window, x.shape[2:])] = x
    spatial = padded.strides[2:]
    between_windows = tuple(a * b for a, b in zip(spatial, window.stride, strict=True))
    between_taps = tuple(a * b for a, b in zip(spatial, window.dilation, strict=True))
    return np.lib.stride_tricks.as_strided(
        padded,
        x.shape[:2] + positions + window.kernel,
        padded.strides[:2] + between_windows + between_taps,
        writeable=False,
    )


def spread(windows: np.ndarray, window: Window, sizes: Shape) -> np.ndarray:
    """Add each entry of `windows` to the place that `gather` would have taken it from."""
    axes = len(sizes)
    positions = windows.shape[2 : 2 + axes]
    if _is_mostly_padding(window, sizes, positions):
        total = np.zeros(windows.shape[:2] + tuple(size + 1 for size in sizes), windows.dtype)
        np.add.at(total, _places(window, sizes, positions), windows)
        return total[tuple(map(slice, (*total.shape[:2], *sizes)))]
    padded = np.zeros(windows.shape[:2] + window.padded(sizes, positions), windows.dtype)
    # Taps and positions play the same part, so loop over whichever are fewer.
    few, few_step, many, many_step = window.kernel, window.dilation, positions, window.stride
    if math.prod(few) > math.prod(many):
        few, few_step, many, many_step = many, many_step, few, few_step
        windows = np.moveaxis(windows, range(2, 2 + axes), range(-axes, 0))
    for index in np.ndindex(*few):
        places = (
            slice(i * offset, i * offset + (count - 1) * step + 1, step)
            for i, offset, count, step in zip(index, few_step, many, many_step, strict=True)
        )
        region: tuple = (..., *places)
        padded[region] += windows[(..., *index)]
    return padded[_interior(window, sizes)]


def averaging_weights(window: Window, sizes: Shape, positions: Shape) -> np.ndarray:
    """For each position, 1 over the size of the window's overlap with the padded image, or 0."""
    overlaps = [
        np.clip(size + 2 * pad - np.arange(count) * stride, 0, kernel)
        for size, count, kernel, stride, pad in zip(
            sizes, positions, window.kernel, window.stride, window.pad, strict=True
        )
    ]
    area = functools.reduce(np.multiply.outer, overlaps)
    return (area > 0) / np.maximum(area, 1)


def _is_mostly_padding(window: Window, sizes: Shape, positions: Shape) -> bool:
    copies = math.prod(sizes) + math.prod(positions + window.kernel)
    return math.prod(window.padded(sizes, positions)) > 100 * copies


def _places(window: Window, sizes: Shape, positions: Shape) -> tuple:
    """The index of every window's every tap. All of the padding is one pixel past the end."""
    grid, places = np.ix_(*map(range, positions + window.kernel)), []
    for axis, (size, _, stride, pad, dilation) in enumerate(zip(sizes, *window, strict=True)):
        place = grid[axis] * stride + grid[len(sizes) + axis] * dilation - pad
        places.append(np.where((place >= 0) & (place < size), place, size))
    return (..., *places)


def _interior(window: Window, sizes: Shape) -> tuple:
    return (..., *(slice(pad, pad + size) for pad, size in zip(window.pad, sizes, strict=True)))
