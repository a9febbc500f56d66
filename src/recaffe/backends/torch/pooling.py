"""Pooling. Where ATen would place the windows differently from Caffe, the image is padded first."""

import functools
import math
from typing import Any

import torch
from torch.nn import functional

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.pooling import LOWEST
from recaffe.backends.reference.windows import averaging_weights
from recaffe.backends.torch.arrays import DeviceArrays
from recaffe.backends.torch.host import on_host
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Array, Shape

aten = torch.ops.aten
# By the number of spatial axes.
_MAX = {2: aten.max_pool2d_with_indices, 3: aten.max_pool3d_with_indices}
_AVERAGE = {2: aten.avg_pool2d, 3: aten.avg_pool3d}
_AVERAGE_BACKWARD = {2: aten.avg_pool2d_backward, 3: aten.avg_pool3d_backward}


def max_pool(op: ops.MaxPool, frame: Frame) -> Any:
    backend, window, image, result = (
        frame.backend,
        op.window,
        frame.shapes[op.x],
        frame.shapes[op.y],
    )
    if not _can_pool(backend, image, result):
        return on_host(op, frame)
    sizes, positions = image[2:], result[2:]
    # In ATen NaN wins, and in Caffe it never does.
    values = torch.nan_to_num(backend.image(frame[op.x]), LOWEST, math.inf, LOWEST)
    rounds_up = _rounding(backend, window, sizes, positions)
    if rounds_up is None:
        padding = _padding(window, sizes, positions)
        values = functional.pad(values, padding, value=LOWEST)
        largest, indices = _MAX[len(sizes)](values, window.kernel, window.stride)
        places = torch.arange(math.prod(sizes), device=backend.device).reshape(sizes)
        indices = functional.pad(places, padding).reshape(-1)[indices]
    else:
        largest, indices = _MAX[2](values, *window, rounds_up)
    if op.winners is None:
        return largest
    indices.plane = math.prod(sizes)  # None of them is as large as this.
    return largest, indices.masked_fill_(largest == LOWEST, -1)


def max_pool_gradient(op: ops.MaxPoolGradient, frame: Frame) -> Array:
    backend, dy, shape = frame.backend, frame[op.dy], frame.shapes[op.y]
    planes, plane = math.prod(shape[:2]), math.prod(shape[2:])
    if not planes:
        return backend.zeros(shape)
    # ATen does not check indices, and these may have been found in a larger image.
    indices = frame[op.winners]
    if getattr(indices, "plane", None) != plane:
        indices = indices.masked_fill(indices >= plane, -1)
    rounds_up = _rounding(backend, op.window, shape[2:], tuple(dy.shape[2:]))
    if rounds_up is not None and backend.hardware.pools_like_caffe:
        return aten.max_pool2d_with_indices_backward(
            backend.image(dy),
            backend.empty_image(shape),
            *op.window,
            rounds_up,
            backend.image(indices),
        )
    indices = indices.reshape(planes, -1)
    shares = torch.where(indices >= 0, dy.reshape(planes, -1), 0)
    sums = backend.zeros((planes, plane)).scatter_add_(1, indices.clamp(min=0), shares)
    return sums.reshape(shape)


def average_pool(op: ops.AveragePool, frame: Frame) -> Any:
    backend, shapes = frame.backend, (frame.shapes[op.x], frame.shapes[op.y])
    image, result = shapes[::-1] if op.transposed else shapes
    if not _can_pool(backend, image, result):
        return on_host(op, frame)
    average = _spread if op.transposed else _average
    return average(backend, backend.image(frame[op.x]), op.window, image, result[2:])


def _average(backend: Any, x: Array, window: Window, image: Shape, positions: Shape) -> Array:
    sizes = image[2:]
    if _is_global(window, sizes, positions):
        return x.mean(tuple(range(2, x.ndim)), keepdim=True)
    if (rounds_up := _rounding(backend, window, sizes, positions)) is not None:
        return _AVERAGE[2](x, *window[:3], rounds_up, True)
    padded = functional.pad(x, _padding(window, sizes, positions))
    means = _AVERAGE[len(sizes)](padded, window.kernel, window.stride)
    return means.mul_(_border_factors(backend, window, sizes, positions))


def _spread(backend: Any, dy: Array, window: Window, image: Shape, positions: Shape) -> Array:
    sizes = image[2:]
    if _is_global(window, sizes, positions):
        return backend.empty_image(image).copy_(dy / math.prod(sizes))
    rounds_up = _rounding(backend, window, sizes, positions)
    if rounds_up is not None and (backend.hardware.spreads_over_padding or not any(window.pad)):
        like = backend.empty_image(image)
        return _AVERAGE_BACKWARD[2](dy, like, *window[:3], rounds_up, True, None)
    shares = dy * _border_factors(backend, window, sizes, positions)
    like = backend.empty_image(image[:2] + _reach(window, positions))
    padded = _AVERAGE_BACKWARD[len(sizes)](
        shares, like, window.kernel, window.stride, [0] * len(sizes), False, True, None
    )
    return functional.pad(padded, [-side for side in _padding(window, sizes, positions)])


def _can_pool(backend: Any, image: Shape, result: Shape) -> bool:
    ranks = (4, 5) if backend.hardware.has_volumes else (4,)
    return len(image) in ranks and 0 not in image + result


def _rounding(backend: Any, window: Window, sizes: Shape, positions: Shape) -> bool | None:
    """The `ceil_mode` with which ATen has these windows in two axes, or None."""
    for rounds_up in (False, True) if backend.hardware.pools_like_caffe else (False,):
        if len(sizes) == 2 and _aten_positions(window, sizes, rounds_up) == positions:
            return rounds_up
    return None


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
