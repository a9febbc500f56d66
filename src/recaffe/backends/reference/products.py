"""Convolution and matrix products."""

import math

import numpy as np

from recaffe.backends.arguments import Finish, Window
from recaffe.backends.reference.arrays import sum_by_channel
from recaffe.backends.reference.channels import finished
from recaffe.backends.reference.windows import gather, spread
from recaffe.backends.tensor import Shape, Tensor


def _filters(weights: Tensor, channels: int) -> np.ndarray:
    """The weights as (groups, outputs of a group, channels of a group * taps)."""
    groups = channels // weights.shape[1]
    return weights.read().reshape(groups, weights.shape[0] // groups, -1)


def _columns(image: np.ndarray, window: Window, positions: Shape, groups: int) -> np.ndarray:
    """The windows of one image as (groups, channels of a group * taps, positions)."""
    axes = len(positions)
    windows = gather(image[None], window, positions)[0]
    taps_first = np.moveaxis(windows, range(1, 1 + axes), range(-axes, 0))
    return taps_first.reshape(groups, -1, math.prod(positions))


def _transposed_convolution(
    y: np.ndarray, weights: Tensor, window: Window, shape: Shape
) -> np.ndarray:
    filters = _filters(weights, shape[1])
    positions = y.shape[2:]
    axes = len(positions)
    x = np.empty(shape, y.dtype)
    for index, image in enumerate(y):
        columns = filters.mT @ image.reshape(*filters.shape[:2], -1)
        taps_first = columns.reshape(1, shape[1], *window.kernel, *positions)
        windows = np.moveaxis(taps_first, range(2, 2 + axes), range(-axes, 0))
        x[index] = spread(windows, window, shape[2:])[0]
    return x


class ProductOperations:
    def matmul(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a @ b

    def convolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        filters = _filters(weights, x.shape[1])
        result = np.empty(y.shape, filters.dtype)
        for index, image in enumerate(x.read()):
            columns = _columns(image, window, y.shape[2:], len(filters))
            result[index] = (filters @ columns).reshape(y.shape[1:])
        y.assign(finished(result, finish))

    def deconvolve(
        self, x: Tensor, weights: Tensor, y: Tensor, window: Window, finish: Finish
    ) -> None:
        y.assign(finished(_transposed_convolution(x.read(), weights, window, y.shape), finish))

    def convolve_backward(
        self,
        x: Tensor,
        weights: Tensor,
        dy: Tensor,
        window: Window,
        dx: Tensor | None,
        dweights: Tensor | None,
        dbias: Tensor | None,
    ) -> None:
        if dbias is not None:
            dbias.accumulate(sum_by_channel(dy.read()))
        if dweights is not None:
            total = np.zeros_like(_filters(weights, x.shape[1]))
            for image, gradient in zip(x.read(), dy.read(), strict=True):
                columns = _columns(image, window, dy.shape[2:], len(total))
                total += gradient.reshape(*total.shape[:2], -1) @ columns.mT
            dweights.accumulate(total)
        if dx is not None:
            dx.assign(_transposed_convolution(dy.read(), weights, window, dx.shape))

    def inner_product(
        self, x: Tensor, weights: Tensor, y: Tensor, transposed: bool, finish: Finish
    ) -> None:
        matrix = weights.read() if transposed else weights.read().T
        y.assign(finished(x.read() @ matrix, finish))

    def inner_product_backward(
        self,
        x: Tensor,
        weights: Tensor,
        dy: Tensor,
        transposed: bool,
        dx: Tensor | None,
        dweights: Tensor | None,
        dbias: Tensor | None,
    ) -> None:
        if dbias is not None:
            dbias.accumulate(sum_by_channel(dy.read()))
        if dweights is not None:
            dweights.accumulate(x.read().T @ dy.read() if transposed else dy.read().T @ x.read())
        if dx is not None:
            dx.assign(dy.read() @ (weights.read().T if transposed else weights.read()))
