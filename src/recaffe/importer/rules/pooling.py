"""Rules for pooling and for reductions."""

import math
from typing import NamedTuple

import numpy as np

from recaffe.importer.algebra import apply, combine, power, reduce
from recaffe.importer.draft import Draft, checked
from recaffe.importer.moves import reshape
from recaffe.importer.nodes import Node, Unsupported, axes_from, rule
from recaffe.importer.rules.geometry import Side, image, sides_of, without_border
from recaffe.importer.selection import pad
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.windows import crop, depthwise, pooled_sizes, pooling, size_model
from recaffe.schedule.values import Shape


class _Pooled(NamedTuple):
    """An axis: its window, how many there are, and the elements by which each one's sum divides."""

    side: Side
    windows: int
    divisors: np.ndarray


@rule("MaxPool", "AveragePool")
def pool(draft: Draft, node: Node) -> Tensor:
    tensor, method = node.tensor(), "MAX" if node.op == "MaxPool" else "AVE"
    sides = sides_of(node, tensor.shape[2:], tuple(node.get("kernel_shape")))
    if any(side.reach > side.kernel for side in sides):
        raise Unsupported("Caffe's pooling has no dilation")
    x, sides = image(draft, tensor), [Side()] * (tensor.rank == 3) + sides
    axes = [_pooled(node, side, size) for side, size in zip(sides, x.shape[2:], strict=True)]
    x = without_border(draft, x, sides, *((-math.inf, -3e38) if method == "MAX" else (0, 0)))
    axes = [axis._replace(side=side) for axis, side in zip(axes, sides, strict=True)]
    y = _pool_axes(draft, x, method, axes)
    return Tensor.of(y).reshaped(y.shape[:2] + y.shape[2 - tensor.rank :])


def _pooled(node: Node, side: Side, size: int) -> _Pooled:
    count = side.count(size)
    if node.get("ceil_mode") and not node.get("auto_pad", "").startswith("SAME"):
        count = side._replace(after=side.after + side.stride - 1).count(size)
        count -= (count - 1) * side.stride >= size + side.before
    starts = np.arange(checked([count])[0]) * side.stride - side.before
    if starts[0] + side.kernel <= 0 or starts[-1] >= size:
        raise Unsupported("one of its windows holds only padding")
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


@rule("GlobalAveragePool", "GlobalMaxPool")
def global_pool(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    return reduce(draft, "MAX" if node.op == "GlobalMaxPool" else "AVE", x, range(2, x.rank))


def reduced_axes(node: Node) -> list[int]:
    rank, written = node.tensor().rank, node.constant(1, "axes", [])
    if not written.size:
        return [] if node.get("noop_with_empty_axes") else list(range(rank))
    return sorted(axes_from(written.reshape(-1), rank))


@rule(*(f"Reduce{kind}" for kind in ("Mean", "Max", "Min", "Sum", "SumSquare", "L1", "L2")))
def reduction(draft: Draft, node: Node) -> Tensor:
    x, axes, kind = node.tensor(), reduced_axes(node), node.op.removeprefix("Reduce")
    count = math.prod(x.shape[axis] for axis in axes)
    if kind == "Min":
        x = power(draft, x, "negate", -1)
    elif kind == "L1":
        x = apply(draft, "AbsVal", x, "abs")
    elif kind in ("SumSquare", "L2"):
        x = power(draft, x, "square", exponent=2)
    y = reduce(draft, "MAX" if kind in ("Max", "Min") else "AVE", x, axes)
    factor = {"Mean": 1, "Max": 1, "Min": -1}.get(kind, count)
    y = power(draft, y, "scale", factor, exponent=0.5 if kind == "L2" else 1)
    kept = [size for axis, size in enumerate(y.shape) if axis not in axes]
    return y if node.get("keepdims", 1) else y.reshaped(kept)
