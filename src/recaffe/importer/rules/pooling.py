"""Rules for pooling."""

import math
from typing import NamedTuple

import numpy as np

from recaffe.importer.algebra import combine, power
from recaffe.importer.draft import Draft, checked, zeros
from recaffe.importer.moves import along, multiply_along, reshape
from recaffe.importer.nodes import Node, Unsupported, rule
from recaffe.importer.rules.geometry import Side, image, sides_of, without_border
from recaffe.importer.rules.reductions import magnitudes
from recaffe.importer.selection import gather, pad
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.windows import crop, depthwise, pooled_sizes, pooling, size_model
from recaffe.schedule.values import Shape

#: Each takes layers of its own.
_MOST_DILATED_TAPS = 32


class _Pooled(NamedTuple):
    """An axis: its window, how many there are, and the elements by which each one's sum divides."""

    side: Side
    windows: int
    divisors: np.ndarray


@rule("MaxPool", "AveragePool", "LpPool")
def pool(draft: Draft, node: Node) -> Tensor:
    x, method = node.tensor(), "MAX" if node.op == "MaxPool" else "AVE"
    sides = sides_of(node, x.shape[2:], tuple(node.get("kernel_shape")))
    if node.op == "LpPool":
        x = magnitudes(draft, x, node.get("p", 2))
    is_dilated = any(side.reach > side.kernel for side in sides)
    y = (_dilated if is_dilated else _dense)(draft, node, x, sides, method)
    return power(draft, y, "root", exponent=1 / node.get("p", 2)) if node.op == "LpPool" else y


def _dense(draft: Draft, node: Node, tensor: Tensor, sides: list[Side], method: str) -> Tensor:
    x, sides = image(draft, tensor), [Side()] * (tensor.rank == 3) + sides
    axes = [_pooled(node, side, size) for side, size in zip(sides, x.shape[2:], strict=True)]
    x = without_border(draft, x, sides, *((-math.inf, -3e38) if method == "MAX" else (0, 0)))
    axes = [axis._replace(side=side) for axis, side in zip(axes, sides, strict=True)]
    y = _pool_axes(draft, x, method, axes)
    return Tensor.of(y).reshaped(y.shape[:2] + y.shape[2 - tensor.rank :])


def _windows(node: Node, side: Side, size: int) -> int:
    count = side.count(size)
    if node.get("ceil_mode") and not node.get("auto_pad", "").startswith("SAME"):
        count = side._replace(after=side.after + side.stride - 1).count(size)
        count -= (count - 1) * side.stride >= size + side.before
    return checked([count])[0]


def _pooled(node: Node, side: Side, size: int) -> _Pooled:
    count = _windows(node, side, size)
    starts = np.arange(count) * side.stride - side.before
    if starts[0] + side.kernel <= 0 or starts[-1] >= size:
        raise Unsupported("one of its windows holds only padding")
    if node.op == "LpPool":
        return _Pooled(side, count, np.ones(count))
    low, high = (-side.before, size + side.after) if node.get("count_include_pad") else (0, size)
    return _Pooled(side, count, np.minimum(starts + side.kernel, high) - np.maximum(starts, low))


def _pool_axes(draft: Draft, x: Blob, method: str, axes: list[_Pooled]) -> Blob:
    """Caffe 1.0 pools planes only, but further axes can be pooled one after the other."""
    if len(axes) == 2:
        return _pool_plane(draft, x, method, axes)
    items, channels, depth, *rest = x.shape
    y = _pool_axes(draft, reshape(draft, x, (items, channels * depth, *rest)), method, axes[1:])
    count = math.prod(y.shape[2:])
    lines = reshape(draft, y, (items, channels, depth, count))
    pooled = _pool_plane(draft, lines, method, [axes[0], _Pooled(Side(), count, np.ones(count))])
    return reshape(draft, pooled, pooled.shape[:3] + y.shape[2:])


def _pool_plane(draft: Draft, x: Blob, method: str, axes: list[_Pooled]) -> Blob:
    kernel, stride, _, before, after = zip(*(axis.side for axis in axes), strict=True)
    sizes = tuple(axis.windows for axis in axes)
    if kernel == (1, 1) and not any(before + after) and stride != (1, 1):
        return depthwise(draft, x, np.ones(kernel), "pick", stride=stride)
    pads = _even_pads(x, axes)
    if pads is None:
        # Caffe allows less padding than the kernel. Repeating the edge changes no maximum.
        x = pad(
            draft, x, (0, 0, *before), (0, 0, *after), "edge" if method == "MAX" else "constant"
        )
        before = after = pads = (0, 0)
    floors = tuple(
        (size + 2 * p - k) // s + 1
        for size, k, s, p in zip(x.shape[2:], kernel, stride, pads, strict=True)
    )
    rounds_down = draft.allowed.everything and max(stride) > 1 and (pads, floors) == (before, sizes)
    if not (rounds_down or any(pads)):
        x = _without_empty_windows(draft, x, kernel, stride, sizes)
    y = pooling(draft, x, method, kernel, stride, pads, rounds_down=rounds_down)
    skipped = tuple((p - first) // s for p, first, s in zip(pads, before, stride, strict=True))
    if y.shape[2:] != sizes:
        reach = tuple(k - a - b for k, a, b in zip(kernel, before, after, strict=True))
        y = crop(draft, y, skipped, sizes, size_model(draft, x, reach, stride, sizes))
    if method == "MAX":
        return y
    factors = []
    for axis, size, first, p in zip(axes, x.shape[2:], before, pads, strict=True):
        starts = np.arange(axis.windows) * axis.side.stride - first
        factors.append(np.minimum(axis.side.kernel, size + p - starts) / axis.divisors)
    factor = np.outer(*factors)
    factor = factor[0, :1] if (factor == factor[0, 0]).all() else factor
    return combine(draft, "PROD", Tensor.of(y), factor, "factor").blob


def _even_pads(x: Blob, axes: list[_Pooled]) -> Shape | None:
    """The least padding on both sides with which Caffe's windows include the wanted ones."""
    pads = []
    for (side, count, _), size in zip(axes, x.shape[2:], strict=True):
        for skipped, p in enumerate(range(side.before, side.kernel, side.stride)):
            if pooled_sizes((size,), (side.kernel,), (side.stride,), (p,))[0] >= skipped + count:
                pads.append(p)
                break
        else:
            return None
    return tuple(pads)


def _without_empty_windows(
    draft: Draft, x: Blob, kernel: Shape, stride: Shape, sizes: Shape
) -> Blob:
    """With a stride above the kernel, rounding up may add a window beyond the image."""
    windows = zip(x.shape[2:], kernel, stride, sizes, strict=True)
    kept = tuple(
        (count - 1) * s + k if (count - 1) * s + k < size <= count * s else size
        for size, k, s, count in windows
    )
    return crop(draft, x, (0, 0), kept)


def _dilated(draft: Draft, node: Node, x: Tensor, sides: list[Side], method: str) -> Tensor:
    """Caffe's pooling has no dilation. Along each axis, a maximum of taps or a fixed matrix."""
    if node.get("auto_pad", "").startswith("SAME"):
        raise Unsupported("runtimes disagree about auto_pad for a dilated window")
    for axis, side in enumerate(sides, 2):
        size = x.shape[axis]
        starts = np.arange(_windows(node, side, size)) * side.stride - side.before
        matrix = zeros(len(starts), size)
        if side.kernel > _MOST_DILATED_TAPS:
            raise Unsupported(f"a dilated window may have at most {_MOST_DILATED_TAPS} taps a side")
        taps = starts[:, None] + np.arange(side.kernel) * side.dilation
        inside = (taps >= 0) & (taps < size)
        if not inside.any(1).all():
            raise Unsupported("one of its windows holds only padding")
        blob, own, axes = along(draft, x, axis)
        if method == "MAX":  # A tap in the padding repeats one that is not.
            taps = np.where(inside, taps, np.where(inside, taps, 0).max(1, keepdims=True))
            x, *others = (Tensor.of(gather(draft, blob, own, each, "tap"), axes) for each in taps.T)
            for other in others:
                x = combine(draft, "MAX", x, other)
            continue
        matrix[np.nonzero(inside)[0], taps[inside]] = 1
        if node.get("count_include_pad"):
            if taps.max() >= size + side.after:
                raise Unsupported("runtimes disagree about a dilated window beyond the padding")
            matrix /= side.kernel
        elif node.op == "AveragePool":
            matrix /= inside.sum(1, keepdims=True)
        x = Tensor.of(multiply_along(draft, blob, own, matrix, f"axis{axis}"), axes)
    return x
