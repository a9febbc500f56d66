"""Rules for convolutions, products and look-ups."""

import itertools
import math
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.export.graph import END, Graph, Size, Value, Values
from recaffe.export.rule import parameters, rule
from recaffe.formats import caffe_pb2 as pb
from recaffe.schedule.attributes import Window


@rule("Convolution", "DepthwiseConvolution", "ConvolutionDepthwise")
def convolution(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    weights = [g.constant(array) for array in parameters(layer)]
    return [_filter("Conv", x, weights, layer) for x in bottom]


@rule("Deconvolution")
def deconvolution(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    weights = [g.constant(array) for array in parameters(layer)]
    return [_filter("ConvTranspose", x, weights, layer) for x in bottom]


@rule("Im2col")
def im2col(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    # Each plane is convolved on its own, with one filter for each tap that picks just that tap.
    x, axis, kernel = bottom[0], layer.axis, layer.window.kernel
    picks = np.eye(math.prod(kernel)).reshape(-1, 1, *kernel)
    planes = x.reshape(x.count(0, axis + 1), 1, *x.sizes(axis + 1))
    columns = _slide("Conv", x, planes, [g.constant(picks)], layer, 1)
    return _with_leading(columns, [*x.sizes(0, axis), x.size(axis) * len(picks)], 2)


def _filter(kind: str, x: Value, weights: Values, layer: Any) -> Value:
    images = x.reshape(x.count(0, layer.axis), *x.sizes(layer.axis))
    y = _slide(kind, x, images, weights, layer, layer.groups)
    return y if layer.axis == 1 else _with_leading(y, x.sizes(0, layer.axis), 1)


def _slide(kind: str, x: Value, images: Value, weights: Values, layer: Any, groups: int) -> Value:
    """`images` is the bottom x with one batch axis and one channel axis."""
    window, first = layer.window, layer.axis + 1
    if not window.kernel:
        filters = weights[0].unsqueeze(2)
        return images.unsqueeze(2).op(kind, filters, *weights[1:], group=groups).squeeze(2)
    if kind == "Conv":
        shortfalls = [_shortfall(x, first, window, i) for i in range(len(window.kernel))]
        images = images.pad([0] * len(shortfalls), shortfalls)
    return images.op(
        kind,
        *weights,
        kernel_shape=window.kernel,
        strides=window.stride,
        pads=window.pad * 2,
        dilations=window.dilation,
        group=groups,
    )


def _with_leading(y: Value, sizes: list[Size], replaced: int) -> Value:
    """y with `sizes` in place of its first axes."""
    rest = y.shape().part(0, replaced, END)
    return y.op("Reshape", y.graph.concat([y.graph.sizes(sizes), rest], 0))


def _shortfall(x: Value, first: int, window: Window, index: int) -> Size:
    """The zeros to add where Caffe lets a kernel slightly larger than the image fit once."""
    reach = window.dilation[index] * (window.kernel[index] - 1) + 1 - 2 * window.pad[index]
    if x.dims[first + index] >= reach:
        return 0
    return reach - x.graph.smaller(x.size(first + index), reach)


@rule("InnerProduct")
def inner_product(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, axis = bottom[0], top[0].rank - 1
    rows = x.reshape(x.count(0, axis), layer.inputs)
    y = rows.op("Gemm", *parameters(layer), transB=int(not layer.transposed))
    return y if axis == 1 else y.reshape(*x.sizes(0, axis), layer.outputs)


@rule("Embed")
def embed(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    table, *bias = parameters(layer)
    vectors = g.constant(table).take(bottom[0].cast(np.int64), 0)
    return vectors + bias[0] if bias else vectors


@rule("Scale", "Bias")
def scale_or_bias(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    operands: list[Any] = [*bottom[1:], *parameters(layer)]
    covered = bottom[1].rank if len(bottom) == 2 else operands[0].ndim
    # ONNX lines an operand up with the last axes, and Caffe with those from `axis` on.
    trailing = range(covered, x.rank - layer.axis % x.rank) if covered else ()
    first, *bias = (
        operand.unsqueeze(*trailing)
        if isinstance(operand, Value)
        else np.expand_dims(operand, tuple(trailing))
        for operand in operands
    )
    y = x + first if layer.type == "Bias" else x * first
    return y + bias[0] if bias else y


@rule("Axpy")
def axpy(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    a, x, y = bottom
    return x * a.reshape(*a.sizes(0, 2), *[1] * (x.rank - 2)) + y


@rule("Parameter")
def parameter(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    return g.constant(parameters(layer)[0])


@rule("DummyData")
def dummy_data(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    fillers = list(layer.param.dummy_data_param.data_filler) or [pb.FillerParameter()]
    if any(filler.type != "constant" for filler in fillers):
        raise Error("random data cannot be exported. For an input, use an Input layer.")
    pairs = zip(top, itertools.cycle(fillers))
    return [g.full(blob.dims, filler.value) for blob, filler in pairs]
