"""Arithmetic with broadcasting, and reductions, out of Caffe's layers."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.importer.draft import Draft, unless
from recaffe.importer.moves import aligned, as_blob, in_blob_order, multiply_along, reshape
from recaffe.importer.nodes import Operand
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.windows import pooling, with_size
from recaffe.schedule.values import Shape


def apply(draft: Draft, layer_type: str, x: Tensor, role: str = "", **fields: Any) -> Tensor:
    """A function of one element, to which the order of the axes does not matter."""
    return x.over(draft.add(layer_type, [x.blob], role=role, **fields))


def power(
    draft: Draft, x: Tensor, role: str = "", scale: float = 1, shift: float = 0, exponent: float = 1
) -> Tensor:
    """(scale x + shift) ^ exponent."""
    if (scale, shift, exponent) == (1, 0, 1):
        return x
    fields = {"scale": unless(scale, 1), "shift": unless(shift, 0), "power": unless(exponent, 1)}
    return apply(draft, "Power", x, role, **fields)


def number_in(operand: Operand) -> float | None:
    """The number, if it is a constant of one element."""
    is_number = isinstance(operand, np.ndarray) and operand.size == 1
    return float(operand.item()) if is_number else None  # type: ignore[union-attr]


def reshaped(x: Any, shape: Sequence[int]) -> Any:
    """A tensor or a constant."""
    return x.reshaped(shape) if isinstance(x, Tensor) else x.reshape(shape)


def with_rank(x: Any, rank: int) -> Any:
    return reshaped(x, (1,) * (rank - len(x.shape)) + x.shape)


def expand(draft: Draft, x: Tensor, shape: Shape) -> Tensor:
    x = with_rank(x, len(shape))
    return tile(draft, x, [new // old for new, old in zip(shape, x.shape, strict=True)])


def tile(draft: Draft, x: Tensor, repeats: Sequence[int]) -> Tensor:
    repeated = [axis for axis, count in enumerate(repeats) if count != 1]
    if not repeated:
        return x
    blob, axes = aligned(draft, x, *repeated)
    for own, count in zip(axes, repeats, strict=True):
        if own is not None and count != 1:
            shape = with_size(blob.shape, own, blob.shape[own] * count)
            blob = draft.add("Tile", [blob], shape, "tile", axis=own, tiles=count)
    return Tensor.of(blob, axes)


def combine(draft: Draft, operation: str, a: Operand, b: Operand, role: str = "") -> Tensor:
    """The SUM, DIFFERENCE, PROD or MAX of two operands, at most one of which is constant."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    if isinstance(a, Tensor) and isinstance(b, Tensor) and a.shape == b.shape:
        if b in draft.unexpanded:
            b = draft.unexpanded[b]
        else:
            a = draft.unexpanded.get(a, a)
    is_second = isinstance(b, Tensor) and math.prod(b.shape) > math.prod(a.shape)
    if isinstance(a, np.ndarray) or is_second:
        assert isinstance(b, Tensor)
        if operation == "DIFFERENCE":
            b, operation = power(draft, b, "negate", scale=-1), "SUM"
        a, b = b, a
    assert isinstance(a, Tensor)
    a, b = expand(draft, a, shape), with_rank(b, len(shape))
    if operation == "DIFFERENCE" and not (isinstance(b, Tensor) and b.shape == shape):
        b, operation = power(draft, b, "negate", -1) if isinstance(b, Tensor) else -b, "SUM"
    if (number := number_in(b)) is not None and operation != "MAX":
        return power(draft, a, role, *((1, number) if operation == "SUM" else (number, 0)))
    if isinstance(b, Tensor) and b.over(a.blob) == a and b.blob.shape == a.blob.shape:
        return a.over(_eltwise(draft, operation, a.blob, b.blob, role))
    blob, axes = aligned(draft, a)
    b = in_blob_order(draft, b, axes, len(blob.shape))
    if operation == "MAX" and isinstance(b, np.ndarray):
        b = combine(draft, "SUM", power(draft, Tensor.of(blob), "zero", 0), b, "bound")
    if isinstance(b, Tensor) and (b.shape == blob.shape or operation == "MAX"):
        other = as_blob(draft, expand(draft, b, blob.shape))
        return Tensor.of(_eltwise(draft, operation, blob, other, role), axes)
    layer_type = "Bias" if operation == "SUM" else "Scale"
    return Tensor.of(_broadcast(draft, layer_type, blob, b, role), axes)


def _eltwise(draft: Draft, operation: str, a: Blob, b: Blob, role: str) -> Blob:
    if operation == "DIFFERENCE":
        return draft.add("Eltwise", [a, b], role=role, operation="SUM", coeff=[1, -1])
    return draft.add("Eltwise", [a, b], role=role, operation=operation)


def _broadcast(draft: Draft, layer_type: str, x: Blob, operand: Operand, role: str) -> Blob:
    """Scale and Bias take an operand that covers a range of axes, so gaps in that are filled."""
    covered = [axis for axis, size in enumerate(operand.shape) if size > 1]
    if isinstance(operand, Tensor) and operand.shape[0] == x.shape[0]:
        covered.insert(0, 0)  # A batch of one may grow.
    start, end = (covered[0], covered[-1] + 1) if covered else (0, 0)
    sizes = x.shape[start:end]
    if isinstance(operand, Tensor):
        filled = expand(draft, operand, operand.shape[:start] + sizes + operand.shape[end:])
        other = as_blob(draft, filled.reshaped(sizes))
        return draft.add(layer_type, [x, other], role=role, axis=start)
    weights = np.broadcast_to(operand.reshape(operand.shape[start:end]), sizes)
    fields = {"axis": unless(start, 1), "num_axes": unless(end - start, 1)}
    # One number for each channel is a parameter; a grid of anchors or a mask is not.
    return draft.add(layer_type, [x], None, role, [weights], len(sizes) > 1, **fields)


def divide(draft: Draft, a: Operand, b: Operand, role: str = "") -> Tensor:
    inverse = power(draft, b, "inverse", exponent=-1) if isinstance(b, Tensor) else 1 / b
    return combine(draft, "PROD", a, inverse, role)


def fold(draft: Draft, operation: str, operands: Sequence[Operand]) -> Operand:
    ordered = sorted(operands, key=lambda operand: not isinstance(operand, Tensor))
    return functools.reduce(functools.partial(combine, draft, operation), ordered)


def reduce(draft: Draft, method: str, x: Tensor, reduced: Sequence[int], role: str = "") -> Tensor:
    """The AVE or MAX over some axes, which are kept with the size 1."""
    blob, axes = aligned(draft, x)
    left = {own for axis in reduced if (own := axes[axis]) is not None}
    while left:
        start = end = max(left) + 1
        while start - 1 in left:
            start -= 1
        left -= set(range(start, end))
        blob = _reduce_range(draft, method, blob, start, end, role)
    return Tensor.of(blob, axes)


def _reduce_range(draft: Draft, method: str, x: Blob, start: int, end: int, role: str) -> Blob:
    shape, count = x.shape, math.prod(x.shape[start:end])
    reduced = shape[:start] + (1,) * (end - start) + shape[end:]
    if count == 1:
        return x
    if len(shape) == 4 and (start, end) == (2, 4):
        return draft.add("Pooling", [x], reduced, role, pool=method, global_pooling=True)
    if len(shape) == 4 and start >= 2:
        return pooling(draft, x, method, (count, 1) if start == 2 else (1, count), role=role)
    if len(shape) == 4 and (start, end) == (1, 2) and method == "AVE":
        return multiply_along(draft, x, 1, np.full((1, count), 1 / count), role or "mean")
    items = shape[0] if start else 1
    planes = items, math.prod(shape[:start]) // items, count, math.prod(shape[end:])
    pooled = pooling(draft, reshape(draft, x, planes), method, (count, 1), role=role)
    return reshape(draft, pooled, reduced)
