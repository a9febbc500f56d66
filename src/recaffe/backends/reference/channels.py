"""Normalising: by a batch's statistics, by neighbouring channels, and to probabilities."""

import math

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.maps import added, sum_by_channel
from recaffe.schedule import ops


def batch_norm(op: ops.BatchNorm, frame: Frame) -> tuple[np.ndarray, ...]:
    x = frame[op.x]
    mean = _mean(x)
    variance = _mean((x - mean) ** 2)
    y = (x - mean) / np.sqrt(variance + op.eps)
    if op.scale is not None:
        y = y * _per_channel(frame[op.scale], x)
    if op.shift is not None:
        y = y + _per_channel(frame[op.shift], x)
    return y, mean.ravel(), variance.ravel()


def batch_norm_gradient(op: ops.BatchNormGradient, frame: Frame) -> tuple[np.ndarray, ...]:
    x, dz = frame[op.x], frame[op.dy]
    deviation = np.sqrt(_per_channel(frame[op.variance], x) + op.eps)
    z = (x - _per_channel(frame[op.mean], x)) / deviation
    if op.ceiling is not None:
        y = frame[op.rectified]
        dz = np.where((y > 0) & (y < op.ceiling), dz, 0)
    wanted = (op.dscale, dz * z, op.scale_total), (op.dshift, dz, op.shift_total)
    sums = [
        added(sum_by_channel(terms).reshape(frame.shapes[value]), frame[total])
        for value, terms, total in wanted
        if value is not None
    ]
    if op.scale is not None:
        dz = dz * _per_channel(frame[op.scale], x)
    return (dz - _mean(dz) - z * _mean(dz * z)) / deviation, *sums


def lrn(op: ops.Lrn, frame: Frame) -> np.ndarray:
    x, (size, alpha, beta, k) = frame[op.x], op.response
    base = k + alpha / size * _sum_around(x * x, size)
    if op.dy is None:
        return x * base**-beta
    direct = frame[op.dy] * base**-beta
    return direct - 2 * alpha * beta / size * x * _sum_around(direct * x / base, size)


def softmax(op: ops.Softmax, frame: Frame) -> np.ndarray:
    x = frame[op.x]
    powers = np.exp(x - x.max(1, keepdims=True, initial=-math.inf))
    return powers / powers.sum(1, keepdims=True)


def softmax_gradient(op: ops.SoftmaxGradient, frame: Frame) -> np.ndarray:
    p, dy = frame[op.probabilities], frame[op.dy]
    return p * (dy - (p * dy).sum(1, keepdims=True))


def _per_channel(numbers: np.ndarray, like: np.ndarray) -> np.ndarray:
    return numbers.reshape(like.shape[1:2] + (1,) * (like.ndim - 2))


def _mean(x: np.ndarray) -> np.ndarray:
    return _per_channel(sum_by_channel(x), x) / max(x.size // max(x.shape[1], 1), 1)


def _sum_around(x: np.ndarray, size: int) -> np.ndarray:
    """For each channel, the sum over the `size` channels that it is the middle of."""
    total = x.copy()
    for distance in range(1, min(size // 2 + 1, x.shape[1])):
        total[:, distance:] += x[:, :-distance]
        total[:, :-distance] += x[:, distance:]
    return total
