"""Convolution and matrix products."""

import math

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.maps import added
from recaffe.backends.reference.windows import gather, spread
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Array, Shape


def convolve(op: ops.Convolve, frame: Frame) -> np.ndarray:
    (x, weights), shape = frame.factors(op), frame.shapes[op.y]
    # (groups, outputs of a group, channels of a group * taps)
    filters = weights.reshape(op.groups, len(weights) // op.groups, -1)
    y = np.empty(shape, filters.dtype)
    for index, image in enumerate(x):
        if op.transposed:
            columns = filters.mT @ image.reshape(*filters.shape[:2], -1)
            y[index] = _image(columns, op.window, x.shape[2:], shape[1:])
        else:
            y[index] = (filters @ _columns(image, op.window, shape[2:], op.groups)).reshape(
                shape[1:]
            )
    return y


def filter_gradient(op: ops.FilterGradient, frame: Frame) -> np.ndarray:
    (x, dy), shape = frame.factors(op), frame.shapes[op.y]
    sums = np.zeros((op.groups, shape[0] // op.groups, math.prod(shape[1:])), x.dtype)
    for image, gradient in zip(x, dy, strict=True):
        columns = _columns(image, op.window, dy.shape[2:], op.groups)
        sums += gradient.reshape(*sums.shape[:2], -1) @ columns.mT
    return added(sums.reshape(shape), frame[op.total])


def matrix_product(op: ops.MatrixProduct, frame: Frame) -> Array:
    a, b = frame.factors(op)
    return added((a.T if op.a_transposed else a) @ (b.T if op.b_transposed else b), frame[op.total])


def _columns(image: np.ndarray, window: Window, positions: Shape, groups: int) -> np.ndarray:
    """The windows of one image as (groups, channels of a group * taps, positions)."""
    axes = len(positions)
    windows = gather(image[None], window, positions)[0]
    taps_first = np.moveaxis(windows, range(1, 1 + axes), range(-axes, 0))
    return taps_first.reshape(groups, -1, math.prod(positions))


def _image(columns: np.ndarray, window: Window, positions: Shape, shape: Shape) -> np.ndarray:
    """The transpose of `_columns`."""
    axes = len(positions)
    taps_first = columns.reshape(1, shape[0], *window.kernel, *positions)
    windows = np.moveaxis(taps_first, range(2, 2 + axes), range(-axes, 0))
    return spread(windows, window, shape[1:])[0]
