"""OpenCV's further functions of one value at a time. They are rare, so NumPy computes them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from recaffe.dnn.dialect import OpenCVLayer
from recaffe.layer import Blobs, Reads

GELU_SLOPE, GELU_CUBE = math.sqrt(2 / math.pi), 0.044715
_SELU = {"alpha": 1.6732632, "gamma": 1.050701}


def _gelu(x: np.ndarray) -> np.ndarray:
    return x / 2 * (1 + np.tanh(GELU_SLOPE * (x + GELU_CUBE * x**3)))


#: For each type, its function and the defaults of the fields that the function takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], dict[str, float]]] = {
    **{
        name: (getattr(np, name.lower()), {})
        for name in ("Ceil", "Cos", "Cosh", "Floor", "Round", "Sign", "Sin", "Sinh", "Tan")
    },
    **{
        f"A{name}": (getattr(np, f"arc{name}"), {})
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tanh")
    },
    "Celu": (lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x / alpha)), {"alpha": 1}),
    "Erf": (np.vectorize(math.erf, [np.float32]), {}),
    "GeluApproximation": (_gelu, {}),
    "Not": (lambda x: np.floor(1 - x), {}),
    "Selu": (lambda x, alpha, gamma: gamma * np.where(x > 0, x, alpha * np.expm1(x)), _SELU),
    "Shrink": (
        lambda x, bias, lambd: np.where(abs(x) > lambd, x - np.sign(x) * bias, 0),
        {"bias": 0, "lambd": 0.5},
    ),
    "SlopedHardSigmoid": (
        lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
        {"alpha": 0.2, "beta": 0.5},
    ),
    "Softsign": (lambda x: x / (1 + abs(x)), {}),
    "ThresholdedRelu": (lambda x, alpha: np.where(x > alpha, x, 0), {"alpha": 1}),
}


class Function(OpenCVLayer):
    """y = f(x), for the f of its type in `FUNCTIONS`."""

    in_place = True
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.function, defaults = FUNCTIONS[self.type]
        self.settings = {name: self.options.number(name, value) for name, value in defaults.items()}

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].values.assign_host(self.function(bottom[0].values.read_host(), **self.settings))


class LogSoftmax(OpenCVLayer):
    """y = x - log(sum(exp(x))) along `axis`: a Softmax with `log_softmax: true`."""

    in_place = True
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = bottom[0].axis(self.param.softmax_param.axis)
        top[0].dims = bottom[0].dims

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read_host()
        x = x - x.max(self.axis, keepdims=True, initial=-np.inf)
        top[0].values.assign_host(x - np.log(np.exp(x).sum(self.axis, keepdims=True)))


TYPES = dict.fromkeys(FUNCTIONS, Function) | {"LogSoftmax": LogSoftmax}
