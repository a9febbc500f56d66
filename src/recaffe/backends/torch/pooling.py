"""Pooling. Where ATen would place the windows differently from Caffe, the image is padded first."""

import functools
import math

import torch
from torch.nn import functional

from recaffe.backends.arguments import Window
from recaffe.backends.reference.pooling import LOWEST
from recaffe.backends.reference.windows import averaging_weights
from recaffe.backends.tensor import Array, Shape, Tensor
from recaffe.backends.torch.arrays import DeviceArrays, with_strides
from recaffe.backends.torch.host import on_host, reference

aten = torch.ops.aten
# By the number of spatial axes.
_MAX = {2: aten.max_pool2d_with_indices, 3: aten.max_pool3d_with_indices}
_AVERAGE = {2: aten.avg_pool2d, 3: aten.avg_pool3d}
_AVERAGE_BACKWARD = {2: aten.avg_pool2d_backward, 3: aten.avg_pool3d_backward}


class PoolingOperations(DeviceArrays):
    def max_pool(self, x: Tensor, y: Tensor, window: Window, winners: Tensor | None) -> None:
        if not self._can_pool(x, y):
            on_host(reference.max_pool, x, y, window, winners)
            return
        sizes, positions = x.shape[2:], y.shape[2:]
        # In ATen NaN wins, and in Caffe it never does.
        values = torch.nan_to_num(self.read_image(x), LOWEST, math.inf, LOWEST)
        rounds_up = self._rounding(window, sizes, positions)
        if rounds_up is None:
            padding = _padding(window, sizes, positions)
            values = functional.pad(values, padding, value=LOWEST)
            largest, indices = _MAX[len(sizes)](values, window.kernel, window.stride)
            places = torch.arange(math.prod(sizes), device=self.device).reshape(sizes)
            indices = functional.pad(places, padding).reshape(-1)[indices]
        else:
            largest, indices = _MAX[2](values, *window, rounds_up)
        self.store(y, largest)
        if winners is not None:
            # They stay integers unless somebody reads them.
            self.store(winners, indices.masked_fill_(largest == LOWEST, -1))
            winners.storage.derived[self] = (winners.version, x.shape, y.shape, window)

    def max_pool_backward(self, winners: Tensor, dy: Tensor, dx: Tensor, window: Window) -> None:
        if not (dx.count and dy.count):
            dx.clear()
            return
        rounds_up = self._rounding(window, dx.shape[2:], dy.shape[2:])
        # ATen does not check indices, so it only gets those that it found for these very shapes.
        fresh = winners.storage.derived.get(self) == (winners.version, dx.shape, dy.shape, window)
        indices: Array = winners.storage.read_native(self.layout).array if fresh else None
        untouched = indices is not None and indices.dtype == torch.int64
        if untouched and rounds_up is not None and self.hardware.pools_like_caffe:
            indices = with_strides(indices, self.image_strides(dy.shape))  # CUDA assumes dy's
            gradient = aten.max_pool2d_with_indices_backward(
                self.read_image(dy), self._like(dx.shape), *window, rounds_up, indices
            )
        else:
            planes, plane = math.prod(dx.shape[:2]), math.prod(dx.shape[2:])
            indices = (indices if untouched else self.read(winners).long()).reshape(planes, -1)
            valid = (indices >= 0) & (indices < plane)
            shares = torch.where(valid, self.read(dy).reshape(planes, -1), 0)
            gradient = self.zeros((planes, plane)).scatter_add_(1, indices * valid, shares)
        self.store(dx, gradient)

    def average_pool(self, x: Tensor, y: Tensor, window: Window) -> None:
        if not self._can_pool(x, y):
            on_host(reference.average_pool, x, y, window)
            return
        sizes, positions, values = x.shape[2:], y.shape[2:], self.read_image(x)
        if _is_global(window, sizes, positions):
            means = values.mean(tuple(range(2, values.ndim)), keepdim=True)
        elif (rounds_up := self._rounding(window, sizes, positions)) is not None:
            means = _AVERAGE[2](values, *window[:3], rounds_up, True)
        else:
            padded = functional.pad(values, _padding(window, sizes, positions))
            means = _AVERAGE[len(sizes)](padded, window.kernel, window.stride)
            means.mul_(_border_factors(self, window, sizes, positions))
        self.store(y, means)

    def average_pool_backward(self, dy: Tensor, dx: Tensor, window: Window) -> None:
        if not self._can_pool(dx, dy):
            on_host(reference.average_pool_backward, dy, dx, window)
            return
        sizes, positions, shares = dx.shape[2:], dy.shape[2:], self.read_image(dy)
        if _is_global(window, sizes, positions):
            gradient = self._like(dx.shape).copy_(shares / math.prod(sizes))
        elif (rounds_up := self._rounding(window, sizes, positions)) is not None:
            like = self._like(dx.shape)
            gradient = _AVERAGE_BACKWARD[2](shares, like, *window[:3], rounds_up, True, None)
        else:
            shares = shares * _border_factors(self, window, sizes, positions)
            like = self._like(dx.shape[:2] + _reach(window, positions))
            padded = _AVERAGE_BACKWARD[len(sizes)](
                shares, like, window.kernel, window.stride, [0] * len(sizes), False, True, None
            )
            gradient = functional.pad(
                padded, [-side for side in _padding(window, sizes, positions)]
            )
        self.store(dx, gradient)

    def _can_pool(self, image: Tensor, result: Tensor) -> bool:
        ranks = (4, 5) if self.hardware.has_volumes else (4,)
        return len(image.shape) in ranks and image.count > 0 and result.count > 0

    def _rounding(self, window: Window, sizes: Shape, positions: Shape) -> bool | None:
        """The `ceil_mode` with which ATen has these windows in two axes, or None."""
        for rounds_up in (False, True) if self.hardware.pools_like_caffe else (False,):
            if len(sizes) == 2 and _aten_positions(window, sizes, rounds_up) == positions:
                return rounds_up
        return None

    def _like(self, shape: Shape) -> Array:
        """An image with undefined contents. Backward operators take the shape and order from it."""
        strides = self.image_strides(shape)
        return torch.empty_strided(shape, strides, dtype=torch.float32, device=self.device)


@functools.lru_cache(maxsize=1024)
def _aten_positions(window: Window, sizes: Shape, rounds_up: bool) -> Shape | None:
    positions = []
    for size, kernel, stride, pad, _ in zip(sizes, *window, strict=True):
        if 2 * pad > kernel:
            return None
        count = (size + 2 * pad - kernel + rounds_up * (stride - 1)) // stride + 1
        positions.append(count - (rounds_up and (count - 1) * stride >= size + pad))
    return tuple(positions)


def _is_global(window: Window, sizes: Shape, positions: Shape) -> bool:
    return window.kernel == sizes and not any(window.pad) and math.prod(positions) == 1


def _reach(window: Window, positions: Shape) -> Shape:
    """The size of an image that the windows cover exactly."""
    return tuple(
        (count - 1) * stride + kernel
        for count, kernel, stride in zip(positions, window.kernel, window.stride, strict=True)
    )


def _padding(window: Window, sizes: Shape, positions: Shape) -> list[int]:
    """What brings an image to `_reach`: before and behind, last axis first. Negative crops."""
    axes = zip(window.pad, sizes, _reach(window, positions), strict=True)
    return [side for pad, size, reach in reversed(list(axes)) for side in (pad, reach - pad - size)]


@functools.lru_cache(maxsize=64)
def _border_factors(arrays: DeviceArrays, window: Window, sizes: Shape, positions: Shape) -> Array:
    """What turns a mean over the whole kernel into Caffe's, over the part within the padding."""
    return arrays.from_host(averaging_weights(window, sizes, positions) * math.prod(window.kernel))
