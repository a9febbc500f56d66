"""Pooling over any number of spatial axes."""

import math
from typing import Any

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.windows import averaging_weights, gather, spread
from recaffe.schedule import ops

#: What an empty window yields. A value has to exceed it to win.
LOWEST = float(np.finfo(np.float32).min)


def max_pool(op: ops.MaxPool, frame: Frame) -> Any:
    x, shape, window = frame[op.x], frame.shapes[op.y], op.window
    sizes, positions, taps = x.shape[2:], shape[2:], math.prod(window.kernel)
    windows = gather(np.fmax(x, LOWEST), window, positions, LOWEST).reshape(*shape, taps)
    largest = windows.max(-1)
    if op.winners is None:
        return largest
    places = np.arange(math.prod(sizes), dtype=np.int32).reshape(1, 1, *sizes)
    places = gather(places, window, positions, -1).reshape(1, 1, *positions, taps)
    first = np.take_along_axis(places, windows.argmax(-1, keepdims=True), -1)[..., 0]
    return largest, np.where(largest > LOWEST, first, -1)


def max_pool_gradient(op: ops.MaxPoolGradient, frame: Frame) -> np.ndarray:
    dy, within, shape = frame[op.dy], frame[op.winners], frame.shapes[op.y]
    plane = math.prod(shape[2:])
    starts = np.arange(math.prod(shape[:2])) * plane
    places = within + starts.reshape(shape[:2] + (1,) * len(op.window.kernel))
    valid = (within >= 0) & (within < plane)
    sums = np.bincount(places[valid], dy[valid], math.prod(shape))
    return sums.astype(dy.dtype).reshape(shape)


def average_pool(op: ops.AveragePool, frame: Frame) -> np.ndarray:
    x, shape, window = frame[op.x], frame.shapes[op.y], op.window
    if op.transposed:
        shares = x * averaging_weights(window, shape[2:], x.shape[2:])
        shares = shares.reshape(x.shape + (1,) * len(window.kernel))
        y = spread(np.broadcast_to(shares, x.shape + window.kernel), window, shape[2:])
    else:
        sums = gather(x, window, shape[2:]).sum(tuple(range(-len(window.kernel), 0)), np.float64)
        y = sums * averaging_weights(window, x.shape[2:], shape[2:])
    return y.astype(x.dtype)
