"""Rules for the layers that work on one element at a time, and for Softmax."""

import functools
import math
import operator
from typing import Any

import numpy as np

from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import parameters, per_channel, rule
from recaffe.formats import caffe_pb2 as pb

_SAME_IN_ONNX = {"AbsVal": "Abs", "BNLL": "Softplus", "Softplus": "Softplus", "TanH": "Tanh"}


@rule(*_SAME_IN_ONNX)
def unary(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].op(_SAME_IN_ONNX[layer.type])


@rule("Sigmoid")
def sigmoid(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].op("Sigmoid")


@rule("ReLU", "ReLU6")
def relu(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    slope, ceiling = layer.negative_slope, layer.ceiling
    if slope == 0:
        return bottom[0].op("Relu") if math.isinf(ceiling) else bottom[0].op("Clip", 0, ceiling)
    y = bottom[0].op("LeakyRelu", alpha=slope)
    return y if math.isinf(ceiling) else g.where(bottom[0] > ceiling, g.constant(ceiling), y)


@rule("PReLU")
def prelu(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].op("PRelu", per_channel(parameters(layer)[0], bottom[0]))


@rule("ELU")
def elu(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].op("Elu", alpha=layer.alpha)


@rule("Clip")
def clip(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0].op("Clip", layer.low, layer.high)


@rule("Swish")
def swish(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0] * (bottom[0] * layer.beta).op("Sigmoid")


@rule("Identity")
def identity(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0]


@rule("Mish")
def mish(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0] * bottom[0].op("Softplus").op("Tanh")


@rule("HardSigmoid", "HardSwish")
def hard_gate(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    gate = bottom[0].op("HardSigmoid", alpha=1 / 6, beta=0.5)
    return gate if layer.type == "HardSigmoid" else bottom[0] * gate


@rule("GELU")
def gelu(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return bottom[0] * ((bottom[0] * math.sqrt(0.5)).op("Erf") + 1) * 0.5


@rule("Exp")
def exp(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return (bottom[0] * layer.scale + layer.shift).op("Exp")


@rule("Log")
def log(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return (bottom[0] * layer.scale + layer.shift).op("Log") * layer.factor


@rule("Power")
def power(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    base = bottom[0] * layer.scale + layer.shift
    return base if layer.power == 1 else base.op("Pow", layer.power)


@rule("Threshold")
def threshold(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return (bottom[0] > layer.param.threshold_param.threshold).cast(np.float32)


@rule("Eltwise")
def eltwise(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if layer.operation == pb.EltwiseParameter.MAX:
        return g.op("Max", *bottom)
    if layer.operation == pb.EltwiseParameter.PROD:
        return functools.reduce(operator.mul, bottom)
    return functools.reduce(operator.add, map(operator.mul, bottom, layer.factors))


@rule("Softmax")
def softmax(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, last = bottom[0], bottom[0].rank - 1
    if g.opset >= 13:
        return x.op("Softmax", axis=layer.axis)
    # Older opsets normalise over the axis and all later ones together.
    order = list(range(x.rank))
    order[layer.axis], order[last] = last, layer.axis
    return x.transpose(*order).op("Softmax", axis=last).transpose(*order)
