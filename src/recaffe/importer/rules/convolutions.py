"""Rules for convolutions."""

from typing import Any

import numpy as np

from recaffe.importer.draft import Draft, checked, zeros
from recaffe.importer.nodes import Node, rule
from recaffe.importer.rules.geometry import (
    Side,
    image,
    sides_of,
    with_total_padding,
    without_border,
)
from recaffe.importer.tensors import Blob, Tensor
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
