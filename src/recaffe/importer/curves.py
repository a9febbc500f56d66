"""Recognising an activation that is spelled out in several nodes, by its values.

Every exporter and version orders the terms of GELU or HardSwish differently. So each tensor that
is a function of one element of an earlier tensor is evaluated at fixed points, and compared with
the known functions there.
"""

import functools
import math
from typing import Any

import numpy as np

from recaffe.importer.nodes import Node
from recaffe.importer.tensors import Tensor

_POSITIVE = np.concatenate([np.arange(0, 12, 0.0937), np.geomspace(1e-4, 1e8, 49)])
_POINTS = np.concatenate([-_POSITIVE, _POSITIVE])
#: How many nodes back a function may begin.
_DEPTH = 12

_erf = np.vectorize(math.erf, otypes=[float])


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def _clip(node: Node, x: np.ndarray, low: Any = None, high: Any = None) -> np.ndarray:
    low = node.get("min", -np.inf) if low is None else low
    return np.clip(x, low, node.get("max", np.inf) if high is None else high)


_OPERATORS: dict[str, Any] = {
    "Add": lambda node, a, b: a + b,
    "Sub": lambda node, a, b: a - b,
    "Mul": lambda node, a, b: a * b,
    "Div": lambda node, a, b: a / b,
    "Max": lambda node, *xs: functools.reduce(np.maximum, xs),
    "Min": lambda node, *xs: functools.reduce(np.minimum, xs),
    "Clip": _clip,
    "Greater": lambda node, a, b: a > b,
    "Where": lambda node, condition, a, b: np.where(condition, a, b),
    "Erf": lambda node, x: _erf(x),
    "HardSigmoid": lambda node, x: np.clip(
        x * node.get("alpha", 0.2) + node.get("beta", 0.5), 0, 1
    ),
    "Identity": lambda node, x: x,
    "Neg": lambda node, x: -x,
    "Relu": lambda node, x: np.maximum(x, 0),
    "Sigmoid": lambda node, x: _sigmoid(x),
    "Softplus": lambda node, x: np.logaddexp(0, x),
    "Tanh": lambda node, x: np.tanh(x),
}
_KNOWN = {
    "BNLL": np.logaddexp(0, _POINTS),
    "GELU": _POINTS * (1 + _erf(_POINTS / math.sqrt(2))) / 2,
    "HardSigmoid": np.clip(_POINTS / 6 + 0.5, 0, 1),
    "HardSwish": _POINTS * np.clip(_POINTS / 6 + 0.5, 0, 1),
    "Mish": _POINTS * np.tanh(np.logaddexp(0, _POINTS)),
    "ReLU6": np.clip(_POINTS, 0, 6),
    "Swish": _POINTS * _sigmoid(_POINTS),
}


class Curves:
    def __init__(self) -> None:
        #: For a tensor, its values as a function of each earlier tensor that alone decides them.
        self._values: dict[str, dict[str, np.ndarray]] = {}

    def follow(self, node: Node) -> tuple[str, str] | None:
        """If the node ends a known function: that one's layer type, and its argument's name."""
        self._values.pop(node.output_names[0], None)
        named = list(zip(node.input_names, node.inputs, strict=True))
        tensors = {name: x for name, x in named if isinstance(x, Tensor)}
        if (
            node.op not in _OPERATORS
            or any(x.shape != node.shapes[0] for x in tensors.values())
            or any(isinstance(x, np.ndarray) and x.size != 1 for x in node.inputs)
        ):
            return None
        known = {name: self._values.get(name, {}) | {name: _POINTS} for name in tensors}
        first, *others = known.values()
        curves = self._values[node.output_names[0]] = {}
        for root in [root for root in first if all(root in each for each in others)][-_DEPTH:]:
            arguments = [
                known[name][root] if isinstance(x, Tensor) else x if x is None else x.item()
                for name, x in named
            ]
            curves[root] = _OPERATORS[node.op](node, *arguments)
        for root, curve in curves.items():
            for layer_type, values in _KNOWN.items():
                if (np.abs(curve - values) <= 1e-7 + 1e-6 * np.abs(values)).all():
                    return layer_type, root
        return None
