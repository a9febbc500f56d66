"""Rules for convolutions and matrix products."""

import math
from typing import Any

import numpy as np

from recaffe.importer.algebra import combine, power
from recaffe.importer.draft import Draft, checked, unless, zeros
from recaffe.importer.moves import along, as_blob, multiply_along, transpose
from recaffe.importer.nodes import Node, Operand, Unsupported, rule
from recaffe.importer.rules.geometry import (
    Side,
    image,
    sides_of,
    with_total_padding,
    without_border,
)
from recaffe.importer.tensors import Blob, Run, Tensor, merged, offsets_of
from recaffe.importer.windows import convolution, crop, size_model


@rule("Conv")
def conv(draft: Draft, node: Node) -> Tensor:
    """Uneven padding becomes more padding on both sides, and a Crop."""
    x, weights, sides = _filtering(draft, node)
    x = without_border(draft, x, sides, 0, 0)
    sizes = checked([side.count(size) for side, size in zip(sides, x.shape[2:], strict=True)])
    skipped = []
    for side, old, new in zip(sides, x.shape[2:], sizes, strict=True):
        needed_after = (new - 1) * side.stride + side.reach - side.before - old
        skipped.append(max(0, -((side.before - needed_after) // side.stride)))
    pad = [side.before + count * side.stride for side, count in zip(sides, skipped, strict=True)]
    y = convolution(draft, x, weights, pad=pad, **_window(node, sides))
    if y.shape[2:] != sizes:
        reach = tuple(side.reach - side.before - side.after for side in sides)
        model = size_model(draft, x, reach, tuple(side.stride for side in sides), sizes)
        y = crop(draft, y, tuple(skipped), sizes, model)
    return Tensor.of(y).reshaped(node.shape)


@rule("ConvTranspose")
def conv_transpose(draft: Draft, node: Node) -> Tensor:
    """Padding cuts the result. Where it grows instead, the kernel gets taps that are zero."""
    x, (filters, *bias), sides = _filtering(draft, node)
    rank, mode = node.tensor().rank - 2, node.get("auto_pad", "")
    extra = node.get("output_padding", [0] * rank)
    wanted = node.get("output_shape", [])[-rank:]
    pad, starts, sizes, taps = [], [], [], []
    for index, (side, size) in enumerate(zip(sides, x.shape[2:], strict=True), rank - len(sides)):
        whole = side.stride * (size - 1) + side.reach + (extra[index] if index >= 0 else 0)
        if index >= 0 and (wanted or mode.startswith("SAME")):
            total = whole - (wanted[index] if wanted else size * side.stride)
            side = with_total_padding(side, total, mode) if total > 0 else side._replace(before=0)
            sizes.append(whole - total if wanted else whole - max(total, 0))
        else:
            sizes.append(whole - side.before - side.after)
        spare = side.stride * (size - 1) + side.reach - side.before - sizes[-1]
        taps.append(max(0, -(spare // side.dilation)))
        pad.append(min(side.before, spare + taps[-1] * side.dilation))
        starts.append(side.before - pad[-1])
    if any(taps):
        longer = zeros(*np.add(filters.shape, [0, 0, *taps]).tolist())
        longer[tuple(map(slice, filters.shape))] = filters
        filters = longer
    y = convolution(draft, x, [filters, *bias], pad=pad, transposed=True, **_window(node, sides))
    y = crop(draft, y, tuple(starts), checked(sizes))
    return Tensor.of(y).reshaped(y.shape[:2] + y.shape[-rank:])


def _filtering(draft: Draft, node: Node) -> tuple[Blob, list[np.ndarray], list[Side]]:
    filters, bias = node.constant(1, "weights"), node.constant(2, "bias")
    x, group = node.tensor(), node.get("group", 1)
    inner, outer = filters.shape[1] * group, filters.shape[0]
    channels, outputs = (inner, outer) if node.op == "Conv" else (outer, inner)
    kernel = filters.shape[2:]
    if (
        (x.shape[1], x.rank) != (channels, filters.ndim)
        or outer % group
        or tuple(node.get("kernel_shape", kernel)) != kernel
        or (bias is not None and bias.shape != (outputs,))
    ):
        raise ValueError(f"its weights {filters.shape} do not fit its input {x.shape} or its bias")
    sides = sides_of(node, x.shape[2:], kernel)
    if x.rank == 3:
        filters, sides = filters[:, :, None], [Side(), *sides]
    return image(draft, x), [filters] if bias is None else [filters, bias], sides


def _window(node: Node, sides: list[Side]) -> dict[str, Any]:
    _, stride, dilation, _, _ = zip(*sides, strict=True)
    return {"stride": stride, "dilation": dilation, "group": node.get("group", 1)}


@rule("Gemm")
def gemm(draft: Draft, node: Node) -> Tensor:
    a, b = (
        _flipped(draft, node.operand(index)) if node.get(flag) else node.operand(index)
        for index, flag in enumerate(("transA", "transB"))
    )
    y = _product(draft, a, b, node.get("alpha", 1)).reshaped(node.shape)
    if len(node.inputs) < 3 or (bias := node.inputs[2]) is None:
        return y
    beta = node.get("beta", 1)
    bias = power(draft, bias, "beta", beta) if isinstance(bias, Tensor) else bias * beta
    return combine(draft, "SUM", y, bias, "bias")


def _flipped(draft: Draft, x: Operand) -> Operand:
    order = list(range(len(x.shape)))
    order[-2:] = reversed(order[-2:])
    return transpose(draft, x, order) if isinstance(x, Tensor) else x.transpose(order)


@rule("MatMul")
def matmul(draft: Draft, node: Node) -> Tensor:
    return _product(draft, node.operand(0), node.operand(1), 1).reshaped(node.shape)


def _product(draft: Draft, a: Operand, b: Operand, factor: float) -> Tensor:
    x, matrix = (a, b) if isinstance(a, Tensor) else (b, a)
    if isinstance(matrix, Tensor) or not isinstance(x, Tensor):
        raise Unsupported("one of its two factors must be constant")
    if math.prod(matrix.shape[:-2]) != 1:
        raise Unsupported("its constant factor must be one matrix")
    matrix = matrix.reshape(matrix.shape[-2:])
    matrix = matrix if factor == 1 else matrix * factor
    if x is a:
        return _dense(draft, x, np.atleast_2d(matrix.T))
    blob, axis, axes = along(draft, x, max(x.rank - 2, 0))
    return Tensor.of(multiply_along(draft, blob, axis, np.atleast_2d(matrix), "product"), axes)


def _dense(draft: Draft, x: Tensor, weights: np.ndarray) -> Tensor:
    """The last axis of x times weights of the shape (outputs, inputs)."""
    shape, axes = (*x.shape[:-1], len(weights)), x.axes()
    if x.rank > 2 and axes and axes[-1] == 1 and len(x.blob.shape) == 4:
        return Tensor.of(convolution(draft, x.blob, [weights[:, :, None, None]]), axes)
    rows, inputs = math.prod(x.shape[:-1]), x.shape[-1]
    groups = x.reshaped((rows, inputs)).runs_by_axis()
    fitting = [i for i in range(1, len(x.blob.shape)) if math.prod(x.blob.shape[:i]) == rows]
    if fitting and groups and tuple(groups[0]) == merged([Run(rows, inputs)]):
        # Only the order within a row differs from the blob's, and the weights can follow that.
        blob, axis = x.blob, fitting[0]
        weights = weights if x.is_in_order else weights[:, np.argsort(offsets_of(groups[1]))]
    else:
        blob, axis = as_blob(draft, x), x.rank - 1
    fields: Any = {"num_output": len(weights), "bias_term": False, "axis": unless(axis, 1)}
    y = draft.add(
        "InnerProduct", [blob], (*blob.shape[:axis], len(weights)), "", [weights], **fields
    )
    return Tensor.of(y).reshaped(shape)
