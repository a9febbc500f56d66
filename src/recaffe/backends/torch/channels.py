"""Normalising: by a batch's statistics, by neighbouring channels, and to probabilities."""

import math
from typing import Any

import torch

from recaffe.backends.interpreter import Frame
from recaffe.backends.torch.arrays import representable
from recaffe.backends.torch.host import on_host
from recaffe.backends.torch.maps import added
from recaffe.schedule import ops
from recaffe.schedule.values import Array

aten = torch.ops.aten


def batch_norm(op: ops.BatchNorm, frame: Frame) -> Any:
    x = frame[op.x]
    if x.numel() <= x.shape[1]:  # ATen's unbiased variance needs two values in each channel.
        return on_host(op, frame)
    # With a momentum of 1, the running statistics come back as this batch's own.
    mean, variance = (frame.backend.zeros(x.shape[1:2]) for _ in range(2))
    scale, shift = (_vector(frame[each]) for each in (op.scale, op.shift))
    y = torch.batch_norm(
        frame.backend.image(x), scale, shift, mean, variance, True, 1.0, op.eps, True
    )
    count = x.numel() // x.shape[1]
    return y, mean, variance.mul_((count - 1) / count)


def batch_norm_gradient(op: ops.BatchNormGradient, frame: Frame) -> Any:
    x, backend = frame[op.x], frame.backend
    if x.numel() <= x.shape[1]:
        return on_host(op, frame)
    dy = backend.image(frame[op.dy])
    if op.ceiling is not None:
        y = frame[op.rectified]
        if op.dy in frame.donated:
            dy = aten.threshold_backward.grad_input(dy, y, 0, grad_input=dy)
        else:
            dy = aten.threshold_backward(dy, y, 0)
        dy = dy if op.ceiling == math.inf else dy.masked_fill_(y >= op.ceiling, 0)
    # Without a scale, CUDA does not compute the shift's gradient.
    scale = backend.zeros(x.shape[1:2]) + 1 if op.scale is None else _vector(frame[op.scale])
    x, mean, inverse = backend.image(x), frame[op.mean], torch.rsqrt(frame[op.variance] + op.eps)
    if backend.hardware.saves_inverse_deviation:
        wanted = [True, op.dscale is not None, op.dshift is not None]
        dx, *sums = aten.native_batch_norm_backward(
            dy, x, scale, None, None, mean, inverse, True, op.eps, wanted
        )
    else:
        dx, *sums = _by_the_formula(dy, x, scale, mean, inverse)
    outputs = zip((op.dscale, op.dshift), sums, (op.scale_total, op.shift_total), strict=True)
    return dx, *(
        added(array.reshape(frame.shapes[value]), frame[total])
        for value, array, total in outputs
        if value is not None
    )


def _by_the_formula(dy: Array, x: Array, *of_channels: Array) -> tuple[Array, Array, Array]:
    others, count = (0, *range(2, x.ndim)), x.numel() // x.shape[1]
    scale, mean, inverse = (each.reshape((-1,) + (1,) * (x.ndim - 2)) for each in of_channels)
    z = (x - mean) * inverse
    dscale, dshift = (dy * z).sum(others, keepdim=True), dy.sum(others, keepdim=True)
    return (dy - (dshift + z * dscale) / count) * (scale * inverse), dscale, dshift


def lrn(op: ops.Lrn, frame: Frame) -> Array:
    x, (size, alpha, beta, k) = frame[op.x], op.response
    base = _sum_around(x * x, size).mul_(alpha / size).add_(k)
    if op.dy is None:
        return base.pow_(-beta).mul_(x)
    direct = base.pow(-beta).mul_(frame[op.dy])
    around = _sum_around(torch.div(x, base, out=base).mul_(direct), size)
    return direct.addcmul_(x, around, value=representable(-2 * alpha * beta / size))


def softmax(op: ops.Softmax, frame: Frame) -> Array:
    return torch.softmax(frame[op.x], 1)


def softmax_gradient(op: ops.SoftmaxGradient, frame: Frame) -> Array:
    return aten._softmax_backward_data(frame[op.dy], frame[op.probabilities], 1, torch.float32)


def _vector(array: Array) -> Array:
    return None if array is None else array.reshape(-1)


def _sum_around(x: Array, size: int) -> Array:
    total = x.clone()
    for distance in range(1, min(size // 2 + 1, x.shape[1])):
        total[:, distance:].add_(x[:, :-distance])
        total[:, :-distance].add_(x[:, distance:])
    return total
