"""The rules for LayerNorm and GroupNorm, in operators that every opset has."""

from typing import Any

import numpy as np

from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import parameters, per_channel, rule


@rule("LayerNorm")
def layer_norm(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    x = bottom[0]
    centred = x - x.mean(layer.axes)
    y = centred / ((centred * centred).mean(layer.axes) + layer.eps).op("Sqrt")
    if not layer.blobs:
        return y
    later = (1,) * (x.rank - layer.axes.stop)
    scale, shift = (array.reshape(array.shape + later) for array in parameters(layer))
    return y * scale + shift


@rule("GroupNorm")
def group_norm(g: Graph, layer: Any, bottom: Values, top: Values) -> Value:
    """As PyTorch writes it. GroupNormalization came with opset 18, and changed in 21."""
    x, ones = bottom[0], np.ones(layer.groups)
    groups = x.reshape(x.size(0), layer.groups, -1)
    y = groups.op(
        "InstanceNormalization", g.constant(ones), g.constant(ones * 0), epsilon=layer.eps
    )
    y = y.op("Reshape", x.shape())
    if not layer.blobs:
        return y
    scale, shift = (per_channel(array, x) for array in parameters(layer))
    return y * scale + shift
