"""Rules for the layers that only a net of `caffe.dnn` has."""

from typing import Any

from recaffe.dnn import functions, lenient, resizing
from recaffe.torch_export.code import Code, affine, call, exact, literal
from recaffe.torch_export.library import pooling
from recaffe.torch_export.rule import Scope, Variables, rule
from recaffe.torch_export.rules.activations import eltwise
from recaffe.torch_export.rules.linear import scale
from recaffe.torch_export.rules.shapes import reshape

#: The others are methods of a tensor.
_FORMULAS = {
    "Celu": "F.celu({x}, {alpha})",
    "GeluApproximation": 'F.gelu({x}, approximate="tanh")',
    "Not": "(1 - {x}).floor()",
    "Selu": "{gamma} * F.elu({x}, {alpha})",
    "Shrink": "torch.where({x}.abs() > {lambd}, {x} - {x}.sign() * {bias}, 0)",
    "SlopedHardSigmoid": "({alpha} * {x} + {beta}).clamp(0, 1)",
    "Softsign": "F.softsign({x})",
    "ThresholdedRelu": "F.threshold({x}, {alpha}, 0)",
}

rule(lenient.BroadcastingEltwise)(eltwise)


@rule(functions.Function)
def function(scope: Scope, layer: Any, bottom: Variables) -> str:
    if layer.type not in _FORMULAS:
        return bottom[0].call(layer.type.lower())
    settings = {name: literal(value) for name, value in layer.settings.items()}
    return _FORMULAS[layer.type].format(x=bottom[0], **settings)


@rule(functions.LogSoftmax)
def log_softmax(scope: Scope, layer: Any, bottom: Variables) -> str:
    return bottom[0].call("log_softmax", layer.axis)


@rule(lenient.TrailingReshape)
def trailing_reshape(scope: Scope, layer: Any, bottom: Variables) -> str:
    if min(layer.sizes, default=0) <= 0:
        return reshape(scope, layer, bottom)
    x, later = bottom[0], len(scope.tops[0].dims) - layer.start - len(layer.sizes)
    return x.call("reshape", *x.sizes(0, layer.start), *layer.sizes, *x.sizes(x.rank - later))


@rule(lenient.CountingScale)
def counting_scale(scope: Scope, layer: Any, bottom: Variables) -> str:
    x, axis = bottom[0], layer.axis % bottom[0].rank
    if bottom[1].dims == x.dims[axis : axis + bottom[1].rank]:
        return scale(scope, layer, bottom)
    shape = [*x.sizes(axis, axis + layer.covered), *[1] * (x.rank - axis - layer.covered)]
    return f"{x} * {bottom[1].call('reshape', shape)}"


@rule(resizing.Resize)
def resize(scope: Scope, layer: Any, bottom: Variables) -> str:
    size = call(pooling.zoomed, bottom[0], list(map(exact, layer.zooms)), layer.size)
    size = Code(f"{bottom[1]}.shape[2:]") if len(bottom) == 2 else size
    options = {"nearest": layer.mode == "nearest", "aligns": layer.aligns, "centres": layer.centres}
    return call(pooling.resize, bottom[0], size, **options)


@rule(resizing.MaxUnpool)
def max_unpool(scope: Scope, layer: Any, bottom: Variables) -> str:
    pairs = zip(bottom[0].sizes(2), layer.windows, strict=True)
    sizes = [
        affine(size, stride, kernel - stride - 2 * pad) for size, (kernel, stride, pad) in pairs
    ]
    return call(pooling.unpool, *bottom[:2], *(bottom[2].sizes(2) if len(bottom) == 3 else sizes))
