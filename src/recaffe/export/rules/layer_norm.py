"""The rule for LayerNorm, in operators that every opset has."""

from typing import Any

from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import parameters, rule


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
