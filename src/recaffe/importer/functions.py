"""Activations: as one layer where that is allowed, and otherwise composed of Caffe 1.0's."""

import math
from collections.abc import Callable

import numpy as np

from recaffe.importer.algebra import apply, combine, power
from recaffe.importer.draft import Draft, unless
from recaffe.importer.tensors import Tensor


def relu(draft: Draft, x: Tensor, role: str = "", slope: float = 0) -> Tensor:
    return apply(draft, "ReLU", x, role, negative_slope=unless(slope, 0))


def clip(draft: Draft, x: Tensor, low: float, high: float, role: str = "") -> Tensor:
    """Values between the bounds stay exact, however small they are."""
    has_low, has_high = low > -3e38, high < 3e38
    if low >= high:
        return power(draft, x, role, 0, high)
    if low == 0 and not has_high:
        return relu(draft, x, role)
    if (low, high) == (0, 6) and "ReLU6" in draft.allowed:
        return apply(draft, "ReLU6", x, role)
    if "Clip" in draft.allowed and (has_low or has_high):
        largest = float(np.finfo(np.float32).max)
        return apply(draft, "Clip", x, role, min=max(low, -largest), max=min(high, largest))
    if low == 0 and high == int(high):  # x - high has no rounding error, up to x = 2 ** 24.
        excess = relu(draft, power(draft, x, "shift", shift=-high), "excess")
        return combine(draft, "DIFFERENCE", relu(draft, x, "low"), excess, role)
    if has_low:
        x = combine(draft, "MAX", x, power(draft, x, "bound", 0, low), "low" if has_high else role)
    if has_high:
        bound = power(draft, x, "bound", 0, -high)
        x = combine(draft, "MAX", power(draft, x, "negate", -1), bound, "high")
    return power(draft, x, role, -1 if has_high else 1)


def hard_sigmoid(
    draft: Draft, x: Tensor, alpha: float = 1 / 6, beta: float = 0.5, role: str = ""
) -> Tensor:
    if "HardSigmoid" in draft.allowed and math.isclose(alpha, 1 / 6, rel_tol=1e-6) and beta == 0.5:
        return apply(draft, "HardSigmoid", x, role)
    return clip(draft, power(draft, x, "line", alpha, beta), 0, 1, role)


def hard_swish(draft: Draft, x: Tensor) -> Tensor:
    if "HardSwish" in draft.allowed:
        return apply(draft, "HardSwish", x)
    return combine(draft, "PROD", x, hard_sigmoid(draft, x, role="gate"))


def swish(draft: Draft, x: Tensor, beta: float = 1) -> Tensor:
    if "Swish" in draft.allowed:
        return apply(draft, "Swish", x, beta=unless(beta, 1))
    gate = apply(draft, "Sigmoid", power(draft, x, "scale", beta), "gate")
    return combine(draft, "PROD", x, gate)


def mish(draft: Draft, x: Tensor) -> Tensor:
    if "Mish" in draft.allowed:
        return apply(draft, "Mish", x)
    gate = apply(draft, "TanH", apply(draft, "BNLL", x, "softplus"), "gate")
    return combine(draft, "PROD", x, gate)


def gelu(draft: Draft, x: Tensor) -> Tensor:
    """Caffe 1.0 has nothing that gives erf."""
    return apply(draft, "GELU", x)


#: The functions that exporters spell out in several nodes, by the layer that computes each.
COMPOUND: dict[str, Callable[[Draft, Tensor], Tensor]] = {
    "BNLL": lambda draft, x: apply(draft, "BNLL", x),
    "GELU": gelu,
    "HardSigmoid": hard_sigmoid,
    "HardSwish": hard_swish,
    "Mish": mish,
    "ReLU6": lambda draft, x: clip(draft, x, 0, 6),
    "Swish": swish,
}
