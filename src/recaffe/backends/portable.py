"""The ops that are written once, in the array API, for `reference` and `torch` alike."""

import math
from typing import Any

import numpy as np

from recaffe.backends.interpreter import Frame, Operation
from recaffe.schedule import ops
from recaffe.schedule.values import Array

FLT_MIN = float(np.finfo(np.float32).tiny)


def checked_indices(backend: Any, x: Array, limit: int, ignored: int | None, complaint: Any) -> Any:
    """x as flat integers, with 0 for those that are out of range; and which are not `ignored`."""
    xp = backend.xp
    whole = xp.trunc(x.reshape(-1))
    inside = (whole >= 0) & (whole < limit)
    kept = None if ignored is None else whole != ignored
    allowed = inside if kept is None else inside | ~kept

    def message() -> str:
        position = int(backend.to_host(allowed).argmin())
        return complaint(position, float(backend.to_host(whole)[position]))

    backend.require(allowed, message)
    return xp.astype(xp.where(inside, whole, 0), xp.int64), kept


def indices(op: ops.Indices, frame: Frame) -> tuple[Array, Array]:
    xp, x = frame.backend.xp, frame[op.x]
    labels, kept = checked_indices(frame.backend, x, op.limit, op.ignored, op.complaint)
    labels = labels if kept is None else xp.where(kept, labels, -1)
    return labels, xp.astype(xp.sum(labels >= 0), x.dtype)


def cross_entropy(op: ops.CrossEntropy, frame: Frame) -> Array:
    xp, p = frame.backend.xp, frame[op.probabilities]
    outer, classes, inner = p.shape[0], p.shape[1], math.prod(p.shape[2:])
    p, labels = p.reshape(outer, classes, inner), frame[op.labels].reshape(outer, 1, inner)
    kept, labels = labels >= 0, xp.clip(labels, 0, None)
    divisor = xp.clip(frame[op.count], 1.0, None) if op.divisor is None else max(op.divisor, 1)
    weights = 1.0 if op.class_weights is None else frame[op.class_weights][labels]
    if op.dy is None:
        picked = xp.take_along_axis(p, labels, axis=1)
        terms = -xp.log(xp.where(picked < FLT_MIN, FLT_MIN, picked)) * weights
        return (xp.sum(xp.where(kept, terms, 0.0)) / divisor).reshape(frame.shapes[op.y])
    is_label = xp.arange(classes, device=frame.backend.device)[:, None] == labels
    slopes = xp.where(is_label, p - 1, p) * (frame[op.dy].reshape(()) / divisor * weights)
    return xp.where(kept, slopes, 0.0).reshape(frame.shapes[op.y])


def view(op: ops.View, frame: Frame) -> Array:
    return frame[op.x].reshape(frame.shapes[op.y])


def copy(op: ops.Copy, frame: Frame) -> Array:
    return frame.backend.xp.asarray(frame[op.x], copy=True)


def concat(op: ops.Concat, frame: Frame) -> Array:
    return frame.backend.xp.concat([frame[part] for part in op.parts], axis=op.axis)


def crop(op: ops.Crop, frame: Frame) -> Array:
    xp, x, shape = frame.backend.xp, frame[op.x], frame.shapes[op.y]
    sizes = x.shape if op.transposed else shape
    box = tuple(slice(start, start + size) for start, size in zip(op.starts, sizes, strict=True))
    if not op.transposed:
        return xp.asarray(x[box], copy=True)
    y = xp.zeros(shape, dtype=x.dtype, device=frame.backend.device)
    y[box] = x
    return y


def permute(op: ops.Permute, frame: Frame) -> Array:
    xp, x = frame.backend.xp, frame[op.x]
    moved = xp.permute_dims(x if op.view is None else x.reshape(op.view), op.order)
    return xp.asarray(moved, copy=True).reshape(frame.shapes[op.y])


def take(op: ops.Take, frame: Frame) -> Array:
    xp, x, shape = frame.backend.xp, frame[op.x], frame.shapes[op.y]
    planes = math.prod(shape[:2])
    places = xp.astype(frame[op.indices], xp.int64).reshape(planes, math.prod(shape[2:]))
    x = x.reshape(planes, math.prod(x.shape[2:]))
    picked = xp.take_along_axis(x, xp.clip(places, 0, None), axis=1)
    return xp.where(places >= 0, picked, 0.0).reshape(shape)


def constant(op: ops.Constant, frame: Frame) -> Array:
    if op not in frame.kept:
        frame.kept[op] = frame.backend.from_host(op.array.reshape(frame.shapes[op.y]))
    return frame.kept[op]


def squared_norm(op: ops.SquaredNorm, frame: Frame) -> Array:
    return sum(frame.backend.xp.sum(frame[part] * frame[part]) for part in op.parts)


OPERATIONS: dict[type[ops.Op], Operation] = {
    ops.Indices: indices,
    ops.CrossEntropy: cross_entropy,
    ops.View: view,
    ops.Copy: copy,
    ops.Concat: concat,
    ops.Crop: crop,
    ops.Permute: permute,
    ops.Take: take,
    ops.Constant: constant,
    ops.SquaredNorm: squared_norm,
}
