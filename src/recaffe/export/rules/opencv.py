"""Rules for the layers that only a net of `caffe.dnn` has."""

from typing import Any

from recaffe.dnn import functions, lenient, resizing
from recaffe.dnn.detections import PaddedDetections
from recaffe.errors import Error
from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import rules
from recaffe.export.rules import activations, detection, linear, shapes

_RENAMED = {"SlopedHardSigmoid": "HardSigmoid"}


def function(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    if layer.type == "Not":
        return (1 - x).op("Floor")
    if layer.type == "Celu":
        return (x / layer.settings["alpha"]).op("Elu") * layer.settings["alpha"]
    if layer.type == "GeluApproximation":
        inner = (x + x * x * x * functions.GELU_CUBE) * functions.GELU_SLOPE
        return x * 0.5 * (inner.op("Tanh") + 1)
    return x.op(_RENAMED.get(layer.type, layer.type), **layer.settings)


def log_softmax(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0] - bottom[0].max([layer.axis])
    return x - x.op("Exp").sum([layer.axis]).op("Log")


def resize(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if any(bottom[0].varies[2:] + top[0].varies[2:]):
        raise Error("its weights depend on the image's size, so export the net with `static`")
    rows, columns = map(layer.matrix, bottom[0].dims[2:], top[0].dims[2:])
    return g.op("MatMul", rows, bottom[0]) @ columns.T


def trailing_reshape(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if min(layer.sizes, default=0) <= 0:
        return shapes.reshape(g, layer, bottom, top)
    x, later = bottom[0], top[0].rank - layer.start - len(layer.sizes)
    return x.reshape(*x.sizes(0, layer.start), *layer.sizes, *x.sizes(x.rank - later))


def counting_scale(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, axis = bottom[0], layer.axis % bottom[0].rank
    if bottom[1].dims == x.dims[axis : axis + bottom[1].rank]:
        return linear.scale_or_bias(g, layer, bottom, top)
    ones = [1] * (x.rank - axis - layer.covered)
    return x * bottom[1].op("Reshape", g.sizes([*x.sizes(axis, axis + layer.covered), *ones]))


rules[lenient.CountingScale] = counting_scale
rules[functions.Function] = function
rules[functions.LogSoftmax] = log_softmax
rules[lenient.BroadcastingEltwise] = activations.eltwise
rules[lenient.TrailingReshape] = trailing_reshape
rules[resizing.Resize] = resize
rules[PaddedDetections] = detection.padded_detections
