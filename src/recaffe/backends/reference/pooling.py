"""Pooling over any number of spatial axes."""

import math

import numpy as np

from recaffe.backends.arguments import Window
from recaffe.backends.reference.windows import averaging_weights, gather, spread
from recaffe.backends.tensor import Tensor

#: What an empty window yields. A value has to exceed it to win.
LOWEST = float(np.finfo(np.float32).min)


class PoolingOperations:
    def max_pool(self, x: Tensor, y: Tensor, window: Window, winners: Tensor | None) -> None:
        sizes, positions, taps = x.shape[2:], y.shape[2:], math.prod(window.kernel)
        windows = gather(np.fmax(x.read(), LOWEST), window, positions, LOWEST)
        windows = windows.reshape(*y.shape, taps)
        largest = windows.max(-1)
        y.assign(largest)
        if winners is not None:
            places = np.arange(math.prod(sizes)).reshape(1, 1, *sizes)
            places = gather(places, window, positions, -1).reshape(1, 1, *positions, taps)
            first = np.take_along_axis(places, windows.argmax(-1, keepdims=True), -1)[..., 0]
            winners.assign(np.where(largest > LOWEST, first, -1))

    def max_pool_backward(self, winners: Tensor, dy: Tensor, dx: Tensor, window: Window) -> None:
        plane = math.prod(dx.shape[2:])
        within = winners.read().astype(np.int64)
        starts = np.arange(math.prod(dx.shape[:2])) * plane
        places = within + starts.reshape(dx.shape[:2] + (1,) * len(window.kernel))
        valid = (within >= 0) & (within < plane)
        dx.assign(np.bincount(places[valid], dy.read()[valid], dx.count))

    def average_pool(self, x: Tensor, y: Tensor, window: Window) -> None:
        taps = tuple(range(-len(window.kernel), 0))
        sums = gather(x.read(), window, y.shape[2:]).sum(taps, np.float64)
        y.assign(sums * averaging_weights(window, x.shape[2:], y.shape[2:]))

    def average_pool_backward(self, dy: Tensor, dx: Tensor, window: Window) -> None:
        shares = dy.read() * averaging_weights(window, dx.shape[2:], dy.shape[2:])
        shares = shares.reshape(dy.shape + (1,) * len(window.kernel))
        dx.assign(spread(np.broadcast_to(shares, dy.shape + window.kernel), window, dx.shape[2:]))
