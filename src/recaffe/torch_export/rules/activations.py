"""Rules for layers that work on one value at a time, and Softmax."""

import math
from typing import Any

import numpy as np
from torch import nn

from recaffe.formats import caffe_pb2 as pb
from recaffe.layers.forks.spatial_dropout import SpatialDropout
from recaffe.torch_export.code import (
    affine,
    bracketed,
    call,
    literal,
)
from recaffe.torch_export.library import (
    moves,
)
from recaffe.torch_export.rule import Scope, Variables, rule

_PLAIN = {
    "BNLL": nn.Softplus,
    "GELU": nn.GELU,
    "HardSigmoid": nn.Hardsigmoid,
    "HardSwish": nn.Hardswish,
    "Identity": nn.Identity,
    "Mish": nn.Mish,
    "Sigmoid": nn.Sigmoid,
    "Softplus": nn.Softplus,
    "TanH": nn.Tanh,
}


@rule(*_PLAIN)
def plain(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(scope.module(call(_PLAIN[layer.type])), *bottom)


@rule("ReLU", "ReLU6")
def relu(scope: Scope, layer: Any, bottom: Variables) -> str:
    slope, has_ceiling = layer.negative_slope, layer.ceiling < math.inf
    if not slope:
        return call(scope.module(call(nn.ReLU6 if has_ceiling else nn.ReLU)), *bottom)
    y = call(scope.module(call(nn.LeakyReLU, slope)), *bottom)
    return f"F.hardtanh({y}, -math.inf, 6)" if has_ceiling else y


@rule("PReLU")
def prelu(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(scope.module(call(nn.PReLU, layer.blobs[0].count), ["weight"]), *bottom)


@rule("ELU")
def elu(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(scope.module(call(nn.ELU, alpha=layer.alpha)), *bottom)


@rule("Swish")
def swish(scope: Scope, layer: Any, bottom: Variables) -> str:
    if layer.beta == 1:
        return call(scope.module(call(nn.SiLU)), *bottom)
    return f"{bottom[0]} * torch.sigmoid({affine(bottom[0], layer.beta)})"


@rule("AbsVal")
def absolute(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("abs")


@rule("Clip")
def clip(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("clamp", layer.low, layer.high)


@rule("Exp")
def exp(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call("torch.exp", affine(bottom[0], layer.scale, layer.shift))


@rule("Log")
def log(scope: Scope, layer: Any, bottom: Variables) -> str:
    return affine(call("torch.log", affine(bottom[0], layer.scale, layer.shift)), layer.factor)


@rule("Power")
def power(scope: Scope, layer: Any, bottom: Variables) -> str:
    if layer.power == 0 or layer.scale == 0:
        with np.errstate(all="ignore"):
            return call("torch.full_like", *bottom, np.float32(layer.shift) ** layer.power)
    base = affine(bottom[0], layer.scale, layer.shift)
    return base if layer.power == 1 else f"{bracketed(base)} ** {literal(layer.power)}"


@rule("Threshold")
def threshold(scope: Scope, layer: Any, bottom: Variables) -> str:
    return f"({bottom[0]} > {literal(layer.param.threshold_param.threshold)}).type_as({bottom[0]})"


@rule("Softmax")
def softmax(scope: Scope, layer: Any, bottom: Variables) -> str:
    return call(scope.module(call(nn.Softmax, dim=layer.axis)), *bottom)


@rule("Eltwise")
def eltwise(scope: Scope, layer: Any, bottom: Variables) -> str:
    if layer.operation == pb.EltwiseParameter.MAX:
        return call(moves.largest, *bottom)
    if layer.operation == pb.EltwiseParameter.PROD:
        return " * ".join(bottom)
    # Python's parser gives up on a sum of some hundreds of terms.
    terms = list(map(affine, bottom, layer.factors))
    return " + ".join(terms) if len(terms) <= 16 else f"{call('torch.stack', terms)}.sum(0)"


@rule("Dropout")
def dropout(scope: Scope, layer: Any, bottom: Variables) -> str:
    if not 0 <= layer.ratio < 1:  # A TEST net takes any ratio, since it never uses it.
        return bottom[0]
    mode = True if layer.param.dropout_param.sample_weights_test else scope.own_mode
    scope.is_random = bool(mode)
    module = scope.module(call(nn.Dropout, layer.ratio), training=mode)
    return affine(call(module, *bottom), layer.factor)


@rule(SpatialDropout)
def spatial_dropout(scope: Scope, layer: Any, bottom: Variables) -> str:
    if not layer.active:
        return affine(bottom[0], layer.factor)
    scope.is_random = True
    return call(scope.module(call(nn.Dropout2d, layer.ratio), training=True), *bottom)
