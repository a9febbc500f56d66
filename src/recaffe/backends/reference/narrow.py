"""Ops on bytes, which are held here as floats with whole values."""

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.windows import averaging_weights, gather
from recaffe.schedule import ops
from recaffe.schedule.levels import nearest_levels, rounded_weights, weight_scales
from recaffe.schedule.values import BYTE, Value


def as_stored(array: np.ndarray, y: Value) -> np.ndarray:
    return nearest_levels(array) if y.dtype == BYTE else array


def convolve(op: ops.NarrowConvolve, frame: Frame) -> np.ndarray:
    """In float64, which holds every sum of integers exactly."""
    x, weights, shape = frame[op.x], frame[op.weights], frame.shapes[op.y]
    weights = rounded_weights(weights.T if op.by_input else weights)
    filters = weights.reshape(op.groups, shape[1] // op.groups, -1).astype(np.float64)
    axes, y = len(shape) - 2, np.empty(shape, x.dtype)
    for index, image in enumerate(x):
        windows = gather(image[None].astype(np.float64) - op.zero, op.window, shape[2:])[0]
        taps_first = np.moveaxis(windows, range(1, 1 + axes), range(-axes, 0))
        y[index] = (filters @ taps_first.reshape(*filters.shape[::2], -1)).reshape(shape[1:])
    return y


def average(op: ops.NarrowAverage, frame: Frame) -> np.ndarray:
    x, positions, window = frame[op.x], frame.shapes[op.y][2:], op.window
    taps = tuple(range(-len(positions), 0))
    sums = gather(x - op.zero, window, positions).sum(taps, np.float64)
    return (sums * averaging_weights(window, x.shape[2:], positions)).astype(x.dtype)


def scales(op: ops.WeightScales, frame: Frame) -> np.ndarray:
    weights = frame[op.weights]
    return weight_scales(weights.T if op.by_input else weights).astype(weights.dtype)
