"""The ops that are written once, in the array API, for `reference` and `torch` alike."""

import itertools
import math
from typing import Any

import numpy as np

from recaffe.backends import recurrent
from recaffe.backends.interpreter import Frame, Operation
from recaffe.errors import Error
from recaffe.schedule import ops
from recaffe.schedule.attributes import Settings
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
    spread = None
    if op.smoothing:
        weights = weights * (1 - op.smoothing)
        spread = frame[op.class_weights][:, None] * (op.smoothing / classes)
    if op.dy is None:
        picked = xp.take_along_axis(p, labels, axis=1)
        terms = -xp.log(xp.where(picked < FLT_MIN, FLT_MIN, picked)) * weights
        if spread is not None:
            logs = xp.log(xp.where(p < FLT_MIN, FLT_MIN, p))
            terms = terms - xp.sum(logs * spread, axis=1, keepdims=True)
        return (xp.sum(xp.where(kept, terms, 0.0)) / divisor).reshape(frame.shapes[op.y])
    is_label = xp.arange(classes, device=frame.backend.device)[:, None] == labels
    share = frame[op.dy].reshape(()) / divisor
    slopes = xp.where(is_label, p - 1, p) * (share * weights)
    if spread is not None:
        slopes = slopes + (p * xp.sum(spread) - spread) * share
    return xp.where(kept, slopes, 0.0).reshape(frame.shapes[op.y])


def view(op: ops.View, frame: Frame) -> Array:
    return frame[op.x].reshape(frame.shapes[op.y])


def copy(op: ops.Copy, frame: Frame) -> Array:
    return frame.backend.xp.asarray(frame[op.x], copy=True)


def concat(op: ops.Concat, frame: Frame) -> Array:
    return frame.backend.xp.concat([frame[part] for part in op.parts], axis=op.axis)


def _cut(xp: Any, x: Array, axis: int, sizes: list[int]) -> tuple[Array, ...]:
    spans = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return tuple(xp.asarray(x[(slice(None),) * axis + (slice(*s),)], copy=True) for s in spans)


def slice_(op: ops.Slice, frame: Frame) -> tuple[Array, ...]:
    sizes = [frame.shapes[piece][op.axis] for piece in op.pieces]
    return _cut(frame.backend.xp, frame[op.x], op.axis, sizes)


def shuffle(op: ops.Shuffle, frame: Frame) -> tuple[Array, ...]:
    xp = frame.backend.xp
    x = xp.concat([frame[part] for part in op.parts], axis=1)
    grouped = x.reshape(x.shape[0], op.groups, x.shape[1] // op.groups, math.prod(x.shape[2:]))
    y = xp.permute_dims(grouped, (0, 2, 1, 3)).reshape(x.shape)
    return _cut(xp, y, 1, [frame.shapes[piece][1] for piece in op.pieces])


def tile(op: ops.Tile, frame: Frame) -> Array:
    xp, x, shape = frame.backend.xp, frame[op.x], frame.shapes[op.y]
    one = shape if op.transposed else x.shape
    outer, inner = math.prod(one[: op.axis]), math.prod(one[op.axis :])
    if op.transposed:
        return xp.sum(x.reshape(outer, op.tiles, inner), axis=1).reshape(shape)
    return xp.tile(x.reshape(outer, inner), (1, op.tiles)).reshape(shape)


def resize(op: ops.Resize, frame: Frame) -> Array:
    xp, x, shape = frame.backend.xp, frame[op.x], frame.shapes[op.y]
    if 0 in (*x.shape, *shape):
        return xp.zeros(shape, dtype=x.dtype, device=frame.backend.device)
    if op.nearest and op.transposed:
        n, c, h, w = shape
        return xp.sum(x.reshape(n, c, h, x.shape[2] // h, w, x.shape[3] // w), axis=(3, 5))
    if op.transposed:
        rows, columns = (_interpolation(shape[axis], x.shape[axis]) for axis in (2, 3))
        return frame.backend.from_host(rows).T @ x @ frame.backend.from_host(columns)
    for axis in (3, 2):
        if op.nearest:
            x = xp.repeat(x, shape[axis] // x.shape[axis], axis=axis)
            continue
        low, high, share = map(frame.backend.from_host, _taps(x.shape[axis], shape[axis]))
        first, second = xp.take(x, low, axis=axis), xp.take(x, high, axis=axis)
        x = first + (second - first) * (share if axis == 3 else share[:, None])
    return x


def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new position, its two neighbours and the share of the second."""
    position = np.arange(new) * (old - 1) / max(new - 1, 1)
    low = position.astype(np.int64)
    return low, np.minimum(low + 1, old - 1), position - low


def _interpolation(old: int, new: int) -> np.ndarray:
    """The same as a matrix of shape (new, old)."""
    (low, high, share), matrix = _taps(old, new), np.zeros((new, old))
    matrix[np.arange(new), low] = 1 - share
    matrix[np.arange(new), high] += share
    return matrix


def normalize(op: ops.Normalize, frame: Frame) -> Array:
    xp, x, dy = frame.backend.xp, frame[op.x], frame[op.dy]
    if op.centred:
        channels = max(x.shape[1], 1)
        x = x - xp.sum(x, axis=1, keepdims=True) / channels
        dy = None if dy is None else dy - xp.sum(dy, axis=1, keepdims=True) / channels
    factor = 1 / xp.sqrt(xp.sum(x * x, axis=1, keepdims=True) + op.eps)
    unit = x * factor
    return unit if dy is None else (dy - unit * xp.sum(dy * unit, axis=1, keepdims=True)) * factor


def group_means(op: ops.GroupMeans, frame: Frame) -> Array:
    xp, x = frame.backend.xp, frame[op.x]
    (items, channels), pixels = x.shape[:2], math.prod(x.shape[2:])
    terms = x.reshape(items, channels, pixels)
    if op.centre is not None:
        terms = terms - frame[op.centre][:, :, None]
        terms = terms * (terms if op.dy is None else frame[op.dy].reshape(terms.shape))
    groups = terms.reshape(items, channels // op.size, op.size * pixels)
    return xp.repeat(xp.sum(groups, axis=2) / max(op.size * pixels, 1), op.size, axis=1)


def arg_max(op: ops.ArgMax, frame: Frame) -> Array:
    xp, x = frame.backend.xp, frame[op.x]
    return xp.astype(x.shape[1] - 1 - xp.argmax(xp.flip(x, axis=1), axis=1, keepdims=True), x.dtype)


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


def unpool(op: ops.Unpool, frame: Frame) -> Array:
    """On the host, where the last of equal indices is sure to win."""
    backend, shape = frame.backend, frame.shapes[op.y]
    indices, values = backend.to_host(frame[op.x]), backend.to_host(frame[op.values])
    n, c, h, w = values.shape if op.transposed else shape
    outside = ~((indices >= 0) & (indices < h * w)).reshape(-1)
    if outside.any():
        position = int(outside.argmax())
        raise Error(op.complaint(position, float(indices.reshape(-1)[position])))
    places = indices.astype(np.int64) + np.arange(n * c).reshape(n, c, 1, 1) * (h * w)
    if op.transposed:
        return backend.from_host(values.reshape(-1)[places])
    y = np.zeros(math.prod(shape), values.dtype)
    y[places.reshape(-1)] = values.reshape(-1)
    return backend.from_host(y.reshape(shape))


def lookup(op: ops.Lookup, frame: Frame) -> Array:
    return frame[op.table][frame[op.indices].reshape(-1)]


def detect(op: ops.Detect, frame: Frame) -> Array:
    backend, settings = frame.backend, op.settings
    offsets, scores, priors = (backend.to_host(frame[value]) for value in op.inputs)
    batch, count = len(scores), math.prod(priors.shape[2:]) // 4
    found = backend.detect(
        offsets.reshape(batch, count, settings.boxes_per_prior, 4),
        scores.reshape(batch, count, settings.classes),
        priors[0].reshape(priors.shape[1], count, 4),
        settings,
    )
    y = np.zeros(frame.shapes[op.y], scores.dtype)
    if found:
        y[0, 0, : sum(map(len, found))] = np.concatenate(found)
    return backend.from_host(y)


def constant(op: ops.Constant, frame: Frame) -> Array:
    if op not in frame.kept:
        frame.kept[op] = frame.backend.from_host(op.array.reshape(frame.shapes[op.y]))
    return frame.kept[op]


def squared_norm(op: ops.SquaredNorm, frame: Frame) -> Array:
    return sum(frame.backend.xp.sum(frame[part] * frame[part]) for part in op.parts)


def average(op: ops.Average, frame: Frame) -> tuple[Array, ...]:
    if is_held_back(op, frame):
        return tuple(frame[value] for value in op.averages)
    share = op.share.array.item()
    return tuple(frame[a] + share * (frame[w] - frame[a]) for w, a in op.states())


def is_held_back(op: ops.Update | ops.Average, frame: Frame) -> bool:
    """Whether the step is guarded, and its loss is not finite."""
    if op.loss is None:
        return False
    return bool(Settings(*op.settings.array).guarded) and not math.isfinite(frame[op.loss])


OPERATIONS: dict[type[ops.Op], Operation] = {
    ops.Indices: indices,
    ops.CrossEntropy: cross_entropy,
    ops.View: view,
    ops.Copy: copy,
    ops.Concat: concat,
    ops.Slice: slice_,
    ops.Shuffle: shuffle,
    ops.Tile: tile,
    ops.Resize: resize,
    ops.Normalize: normalize,
    ops.GroupMeans: group_means,
    ops.ArgMax: arg_max,
    ops.Crop: crop,
    ops.Permute: permute,
    ops.Unpool: unpool,
    ops.Lookup: lookup,
    ops.Lstm: recurrent.lstm,
    ops.LstmGradient: recurrent.lstm_gradient,
    ops.Detect: detect,
    ops.Take: take,
    ops.Constant: constant,
    ops.SquaredNorm: squared_norm,
    ops.Average: average,
}
