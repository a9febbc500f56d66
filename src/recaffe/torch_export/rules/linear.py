"""Rules for convolutions, products and other layers with weights."""

from typing import Any

import numpy as np
from torch import nn

from recaffe.errors import Error
from recaffe.torch_export.code import (
    Code,
    Variable,
    call,
    compact,
    first,
)
from recaffe.torch_export.library import faces, linear
from recaffe.torch_export.rule import Scope, Variables, rule

WEIGHTS = ("weight", "bias")
_CONVOLUTIONS = (
    (nn.Conv1d, nn.ConvTranspose1d),
    (nn.Conv2d, nn.ConvTranspose2d),
    (nn.Conv3d, nn.ConvTranspose3d),
)


@rule("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "Deconvolution")
@rule("Convolution3D", "Deconvolution3D", "NdConvolution")
def convolution(scope: Scope, layer: Any, bottom: Variables) -> list[Any]:
    axes = len(layer.window.kernel)
    if axes > len(_CONVOLUTIONS):
        raise Error(f"it has {axes} spatial axes, and PyTorch's convolutions have at most 3")
    kernel, stride, pad, dilation = layer.window if axes else ((1,), (1,), (0,), (1,))
    maker = call(
        _CONVOLUTIONS[len(kernel) - 1][layer.transposed],
        layer.channels,
        layer.outputs,
        compact(kernel),
        stride=compact(stride),
        padding=compact(pad),
        dilation=compact(dilation),
        groups=layer.groups,
        bias=len(layer.blobs) > 1,
    )
    module = scope.module(maker, WEIGHTS)
    least = [d * (k - 1) + 1 - 2 * p for k, p, d in zip(kernel, pad, dilation, strict=True)]
    tops = []
    for x in bottom:
        fed: Code = x if axes else x.call("unsqueeze", -1)
        sizes = zip(x.dims[layer.axis + 1 :], least, strict=False)
        if not layer.transposed and any(size < needed for size, needed in sizes):
            fed = call(linear.at_least, fed, least)
        y = call(module, fed) if layer.axis == 1 else call(linear.batched, module, fed, layer.axis)
        tops.append(y if axes else f"{y}.squeeze(-1)")
    return tops


@rule("Im2col")
def im2col(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(linear.im2col, *bottom, *map(tuple, layer.window))


def rows_of(x: Variable, axis: int) -> Code:
    """With the axes from `axis` on as one."""
    axis %= x.rank
    return x if axis == x.rank - 1 else x.call("flatten", axis)


@rule("InnerProduct")
def inner_product(scope: Scope, layer: Any, bottom: Variables) -> str:
    kind = linear.TransposedLinear if layer.transposed else nn.Linear
    maker = call(kind, layer.inputs, layer.outputs, bias=len(layer.blobs) > 1)
    x = rows_of(bottom[0], layer.param.inner_product_param.axis)
    return call(scope.module(maker, WEIGHTS), x)


@rule("Embed")
def embed(scope: Scope, layer: Any, bottom: Variables) -> str:
    kind = linear.BiasedEmbedding if len(layer.blobs) > 1 else nn.Embedding
    return call(scope.module(call(kind, layer.rows, layer.width), WEIGHTS), bottom[0].call("long"))


@rule("Scale", "Bias")
def scale(scope: Scope, layer: Any, bottom: Variables) -> str:
    x, covered = bottom[0], (bottom[1] if len(bottom) == 2 else layer.blobs[0]).dims
    later = x.rank - layer.axis % x.rank - len(covered) if covered else 0
    is_bias = layer.type == "Bias"
    if not layer.blobs:
        operand = f"{bottom[1]}[...{', None' * later}]" if later else bottom[1]
        return f"{x} {'+' if is_bias else '*'} {operand}"
    names = WEIGHTS[is_bias or len(bottom) == 2 :][: len(layer.blobs)]
    maker = call(
        linear.Scale, covered, trailing=later, weight="weight" in names, bias="bias" in names
    )
    return call(scope.module(maker, names), *bottom)


@rule("Axpy")
def axpy(scope: Scope, layer: Any, bottom: Variables) -> str:
    gate, x, y = bottom
    if gate.rank != x.rank:
        return f"{gate.call('reshape', *x.sizes(0, 2), *[1] * (x.rank - 2))} * {x} + {y}"
    return f"{gate} * {x} + {y}"


@rule("Parameter")
def parameter(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(scope.module(call(linear.Learned, layer.blobs[0].dims), WEIGHTS))


@rule("DummyData")
def constants(scope: Scope, layer: Any, bottom: Variables) -> str:
    """`bottom` has the optional arguments that replace them. A script may have filled the tops."""
    values = {f"values{index}": blob.values.read_host() for index, blob in enumerate(scope.tops)}
    maker = call(linear.Constants, *(blob.dims for blob in scope.tops))
    return call(scope.module(maker, values=values), *bottom)


@rule("LargeMarginInnerProduct", "MarginInnerProduct")
def margin_product(scope: Scope, layer: Any, bottom: Variables) -> str:
    param = layer.settings
    maker = call(
        faces.MarginLinear,
        layer.length,
        layer.classes,
        layer.margin,
        (param.base, param.gamma, param.power, param.lambda_min),
        normalizes=layer.type == "MarginInnerProduct",
    )
    module = scope.module(maker, WEIGHTS, {"passes": np.array(layer.passes)})
    return first(call(module, rows_of(bottom[0], layer.axis), bottom[1]), len(scope.tops))
