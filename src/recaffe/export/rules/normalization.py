"""Rules for the layers that normalise, and for Reduction."""

from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import parameters, per_channel, rule


@rule("BatchNorm")
def batch_norm(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    means, variances, weight, *learned = parameters(layer)
    scale, shift = [*learned, *(np.ones_like(means), np.zeros_like(means))[len(learned) :]]
    if layer.uses_batch:
        if layer.groups:
            raise Error("stats_batch_size has no ONNX form. Export with the stored statistics.")
        y = _standardize(x, layer.eps)[0]
        return y * per_channel(scale, x) + per_channel(shift, x) if learned else y
    # Caffe's stored statistics are sums, and the third blob is the total weight of their terms.
    share = 1 if layer.keeps_averages else 1 / weight[0] if weight[0] else 0
    statistics = (means * share, variances * share)
    return x.op("BatchNormalization", scale, shift, *statistics, epsilon=layer.eps)


@rule("BN")
def bn(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    x = bottom[0]
    scale, shift, *stored = (array.reshape(-1) for array in parameters(layer))
    if stored and not layer.uses_batch:
        return [x.op("BatchNormalization", scale, shift, *stored, epsilon=layer.eps)]
    y, statistics = x, [g.full((1, len(scale), 1, 1), 0)] * 2
    if layer.uses_batch:
        y, *measured = _standardize(x, layer.eps)
        statistics = [value.reshape(1, len(scale), 1, 1) for value in measured]
    return [y * per_channel(scale, x) + per_channel(shift, x), *statistics][: len(top)]


def _standardize(x: Value, eps: float) -> tuple[Value, Value, Value]:
    """x normalised by the batch's own statistics, then its mean and variance."""
    axes = [0, *range(2, x.rank)]
    mean = x.mean(axes)
    centred = x - mean
    variance = (centred * centred).mean(axes)
    return centred / (variance + eps).op("Sqrt"), mean, variance


@rule("LRN")
def lrn(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, (size, alpha, beta, k) = bottom[0], layer.response
    if layer.across and alpha > 0 and beta > 0:
        return x.op("LRN", size=size, alpha=alpha, beta=beta, bias=k)
    kernel = [size, 1, 1] if layer.across else [size, size]
    squares = (x * x).unsqueeze(1) if layer.across else x * x
    pads = [side // 2 for side in kernel] * 2
    mean = squares.op("AveragePool", kernel_shape=kernel, pads=pads, count_include_pad=1)
    base = mean.squeeze(1) * alpha + k if layer.across else mean * alpha + 1
    return x * base.op("Pow", -beta)


@rule("MVN")
def mvn(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, param = bottom[0], layer.param.mvn_param
    axes = range(1 if param.across_channels else 2, x.rank)
    y = x - x.mean(axes)
    if param.normalize_variance:
        y = y / ((y * y).mean(axes).op("Sqrt") + param.eps)
    return y.unsqueeze(*range(x.rank, top[0].rank))


@rule("Normalize")
def normalize(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    norm = ((x * x).sum(layer.axes) + layer.eps).op("Sqrt")
    return x / norm * per_channel(parameters(layer)[0], x) if layer.blobs else x / norm


@rule("Reduction")
def reduction(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x, param = bottom[0], layer.param.reduction_param
    axes = range(top[0].rank, x.rank)
    if param.operation == param.MEAN:
        return x.mean(axes, keepdims=False) * param.coeff
    if param.operation == param.ASUM:
        x = x.op("Abs")
    elif param.operation == param.SUMSQ:
        x = x * x
    return x.sum(axes, keepdims=False) * param.coeff
