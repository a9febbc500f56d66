"""Rules for the forks' layers for text, faces, video and optical flow."""

from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.export.graph import END, Graph, Value, Values
from recaffe.export.rule import parameters, rule
from recaffe.export.rules import linear, pooling, shapes
from recaffe.layers.forks.sequences import continuations

rule("Transpose")(shapes.permute)
rule("AutoCrop")(shapes.crop)
rule("NdConvolution")(linear.convolution)
rule("Pooling3D", "NdPooling")(pooling.pooling)


@rule("Convolution3D", "Deconvolution3D")
def convolution_3d(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    weights, *bias = parameters(layer)
    constants = [g.constant(array) for array in (weights, *map(np.ravel, bias))]
    kind = "ConvTranspose" if layer.transposed else "Conv"
    return [linear._filter(kind, x, constants, layer) for x in bottom]


@rule("Reverse", "Flip")
def reverse(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    count = len(layer.axes)
    bounds = [-1] * count, [-END] * count, layer.axes, [-1] * count
    return bottom[0].op("Slice", *map(g.sizes, bounds)) if count else bottom[0]


@rule("Padding")
def padding(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if layer.grows:
        return bottom[0].pad([layer.before] * 2, [layer.after] * 2)
    return bottom[0].slice([2, 3], [-layer.before] * 2, [layer.after or END] * 2)


@rule("Lstm")
def lstm(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    # ONNX's gates are i, o, f, g, and it has a second bias, for h.
    order = np.arange(4 * layer.size).reshape(4, -1)[[0, 2, 1, 3]].ravel()
    inputs, hidden, bias = (array[None, order] for array in parameters(layer))
    x = bottom[0].reshape(*bottom[0].sizes(0, 2), layer.inputs)
    biases = np.concatenate([bias, np.zeros_like(bias)], axis=1)
    return x.op("LSTM", inputs, hidden, biases, hidden_size=layer.size).squeeze(1)


@rule("DenseBlock")
def dense_block(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if layer.uses_batch:
        raise Error("`phase: TRAIN` has it use the batch's statistics, which cannot be exported")
    x, arrays = bottom[0], parameters(layer)
    share = 1 / weight if (weight := arrays[-1].item()) else 0
    for units in layer.transitions:
        y = x
        for unit in units:
            terms = [arrays[index].ravel() for index in (unit.scale, unit.shift)]
            terms += [arrays[index].ravel() * share for index in (unit.mean, unit.variance)]
            y = y.op("BatchNormalization", *terms).op("Relu")
            y = y.op("Conv", arrays[unit.filters], pads=[unit.side // 2] * 4)
        x = g.concat([x, y], 1)
    return x


@rule("ContinuationIndicator")
def continuation_indicator(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return g.constant(continuations(top[0].dims)).op("Identity")


@rule("CTCGreedyDecoder")
def greedy_decoder(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if len(bottom) == 2:
        raise Error("with labels it serves evaluation, and cannot be exported")
    scores = bottom[0].reshape(*bottom[0].sizes(0, 3))
    path = scores.op("ArgMax", dtype=np.int64, axis=2, keepdims=0).transpose(1, 0)
    dropped = path.op("Equal", layer.blank, dtype=np.bool_)
    if layer.merges:
        previous = path.op("Pad", g.sizes([0, 1, 0, 0]), -1).part(1, 0, -1)
        dropped = dropped.op("Or", path.op("Equal", previous, dtype=np.bool_))
    # The earlier of equals comes first, so this moves the symbols to the front, in order.
    _, order = (1 - dropped.cast(np.float32)).top_k(bottom[0].size(0), 1)
    symbols = g.op("Where", dropped, -1, path.cast(np.float32), dtype=np.float32)
    return symbols.op("GatherElements", order, axis=1).unsqueeze(2, 3)


@rule("Resample")
def resample(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    if any(bottom[0].varies[2:] + top[0].varies[2:]):
        raise Error("its weights depend on the image's size, so export the net with `static`")
    return g.op("MatMul", layer.matrix(0), bottom[0]) @ layer.matrix(1).T


@rule("ChannelNorm")
def channel_norm(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return (bottom[0] * bottom[0]).sum([1]).op("Sqrt")


@rule("FlowWarp", "Correlation")
def no_counterpart(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    raise Error("ONNX has no operator for it, so it cannot be exported")
