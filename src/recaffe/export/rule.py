"""The registry of rules, each of which translates one layer type into ONNX operators."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe.dnn.dialect import OpenCVLayer
from recaffe.errors import Error
from recaffe.export.graph import Graph, Value
from recaffe.layer import Layer, built_in_class

#: Takes the graph, the layer, its bottoms, and tops that only know their shapes.
#: Gives the top, or a list of them. It raises `Error` with just the cause.
Translate = Callable[[Graph, Any, Sequence[Value], Sequence[Value]], Value | Sequence[Value]]
_Translate = TypeVar("_Translate", bound=Translate)

rules: dict[type[Layer], Translate] = {}


def rule(*types: str) -> Callable[[_Translate], _Translate]:
    """A decorator that makes a function the rule for some layer types."""

    def add(translate: _Translate) -> _Translate:
        rules.update({built_in_class(name): translate for name in types})
        return translate

    return add


def rule_for(layer: Layer) -> Translate:
    if type(layer) in rules:
        return rules[type(layer)]
    if isinstance(layer, OpenCVLayer):
        raise Error(
            "this type of OpenCV's cannot be exported. Cut the net with the outputs option."
        )
    if layer.public is not layer:
        raise Error("Python code cannot be exported. Remove the layer, or use built-in ones.")
    raise Error(
        "it serves training or evaluation, and cannot be exported. Export the deploy prototxt, or "
        "cut the net before the layer with the outputs option."
    )


def parameters(layer: Layer) -> list[np.ndarray]:
    return [blob.values.read_host() for blob in layer.blobs]


def per_channel(array: np.ndarray, x: Value) -> np.ndarray:
    """One number, or one for each channel, shaped to broadcast along axis 1 of x."""
    return np.reshape(array, (-1,) + (1,) * (x.rank - 2))
