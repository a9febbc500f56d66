"""Functions of one value at a time. The top has the bottom's shape, and may be the same blob."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule.formula import (
    Formula,
    affine,
    clip,
    erf,
    exp,
    log,
    maximum,
    minimum,
    power,
    sigmoid,
    sign,
    softplus,
    tanh,
    where,
)
from recaffe.schedule.values import Term, Value


class Activation(Layer):
    """y = value(x). Those two formulas are all that a subclass states.

    Every backend runs them, and fuses them into their neighbours. Whichever of x and y the slope
    uses is kept for the backward pass, so use y where that will do.
    """

    in_place = True

    def value(self, x: Term) -> Any:
        raise NotImplementedError

    def slope(self, x: Term, y: Term) -> Any:
        """dy / dx: a term, or a number."""
        raise NotImplementedError

    def gradient(self, x: Term, y: Term, dy: Term) -> Any:
        slope = self.slope(x, y)
        if isinstance(slope, Term):
            return dy * slope
        return affine(dy, slope) if slope else 0.0

    @property
    def backward_reads(self) -> Reads:  # type: ignore[override]
        x, y, dy = (Value.of_shape() for _ in range(3))
        used = Formula.of(self.gradient(x, y, dy)).operands
        return Reads(Reads.BOTTOMS.value * (x in used) | Reads.TOPS.value * (y in used))

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = g.bottom()
        y = self.value(x)
        return [x if y is x else g.map(y, g.like_top())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        if not g.propagate_down[0]:
            return []
        dy, reads, unused = g.dy(), self.backward_reads, g.like_top()
        x = g.bottom() if reads & Reads.BOTTOMS else unused
        dx = self.gradient(x, g.top() if reads & Reads.TOPS else unused, dy)
        return [dy if dx is dy else g.map(dx, g.like_bottom())]


@register("AbsVal")
class AbsVal(Activation):
    """y = |x|. The gradient at 0 is 0."""

    def value(self, x: Term) -> Term:
        return abs(x)

    def slope(self, x: Term, y: Term) -> Term:
        return sign(x)


@register("BNLL")
class BNLL(Activation):
    """y = log(1 + exp(x)), also known as softplus."""

    def value(self, x: Term) -> Term:
        return softplus(x)

    def slope(self, x: Term, y: Term) -> Term:
        return sigmoid(x)


@register("Softplus")
class Softplus(BNLL):
    """y = log(1 + exp(x)): the usual name of BNLL."""


@register("Clip")
class Clip(Activation):
    """y = x, held between `min` and `max`. The gradient passes at both bounds."""

    fields = ("clip_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.clip_param
        if not param.IsInitialized():
            raise Error("it needs clip_param with both min and max")
        if not param.min <= param.max:
            raise Error(f"min, {param.min:g}, must not be above max, {param.max:g}")
        self.low, self.high = param.min, param.max

    def value(self, x: Term) -> Term:
        return clip(x, self.low, self.high)

    def slope(self, x: Term, y: Term) -> Term:
        return where((x >= self.low) & (x <= self.high), 1.0, 0.0)


@register("ELU")
class ELU(Activation):
    """y = x where x > 0, and alpha * (exp(x) - 1) elsewhere."""

    fields = ("elu_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.alpha = self.param.elu_param.alpha

    def value(self, x: Term) -> Term:
        return maximum(x, 0.0) + self.alpha * (exp(minimum(x, 0.0)) - 1)

    def slope(self, x: Term, y: Term) -> Term:
        return where(x > 0, 1.0, exp(minimum(x, 0.0)) * self.alpha)


@register("Exp")
class Exp(Activation):
    """y = base ^ (shift + scale * x)."""

    fields = ("exp_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.exp_param
        log_base = _log_of_base(param.base)
        self.scale, self.shift = param.scale * log_base, param.shift * log_base

    def value(self, x: Term) -> Term:
        return exp(affine(x, self.scale, self.shift))

    def slope(self, x: Term, y: Term) -> Term:
        return affine(y, self.scale)


@register("GELU")
class GELU(Activation):
    """y = x Φ(x), where Φ(x) = (1 + erf(x / √2)) / 2 is the normal distribution function."""

    def value(self, x: Term) -> Term:
        return x * (0.5 + 0.5 * erf(x * math.sqrt(0.5)))

    def slope(self, x: Term, y: Term) -> Term:
        density = exp(-0.5 * x * x) * math.sqrt(0.5 / math.pi)
        return 0.5 + 0.5 * erf(x * math.sqrt(0.5)) + x * density


@register("HardSigmoid")
class HardSigmoid(Activation):
    """y = x / 6 + 1/2, held between 0 and 1, as in MobileNet v3."""

    def value(self, x: Term) -> Term:
        return clip(x * (1 / 6) + 0.5, 0.0, 1.0)

    def slope(self, x: Term, y: Term) -> Term:
        return where((y > 0) & (y < 1), 1 / 6, 0.0)


@register("HardSwish")
class HardSwish(Activation):
    """y = x * HardSigmoid(x), as in MobileNet v3."""

    def value(self, x: Term) -> Term:
        return x * clip(x * (1 / 6) + 0.5, 0.0, 1.0)

    def slope(self, x: Term, y: Term) -> Term:
        return where(x <= -3, 0.0, where(x >= 3, 1.0, x * (1 / 3) + 0.5))


@register("Identity")
class Identity(Activation):
    """y = x."""

    def value(self, x: Term) -> Term:
        return x

    def slope(self, x: Term, y: Term) -> float:
        return 1.0


@register("Log")
class Log(Activation):
    """y = the logarithm of (shift + scale * x) to `base`."""

    fields = ("log_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.log_param
        if param.base == 1:
            raise Error("there is no logarithm to base 1. Write -1 for the natural logarithm.")
        self.factor = 1 / _log_of_base(param.base)
        self.scale, self.shift = param.scale, param.shift

    def value(self, x: Term) -> Term:
        return affine(log(affine(x, self.scale, self.shift)), self.factor)

    def slope(self, x: Term, y: Term) -> Term:
        return self.scale * self.factor / affine(x, self.scale, self.shift)


@register("Mish")
class Mish(Activation):
    """y = x * tanh(log(1 + exp(x))), as in YOLOv4."""

    def value(self, x: Term) -> Term:
        return x * tanh(softplus(x))

    def slope(self, x: Term, y: Term) -> Term:
        gate = tanh(softplus(x))
        return gate + x * (1 - gate * gate) * sigmoid(x)


@register("Power")
class Power(Activation):
    """y = (shift + scale * x) ^ power."""

    fields = ("power_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.power_param
        self.power, self.scale, self.shift = param.power, param.scale, param.shift

    def value(self, x: Term) -> Any:
        if self.power == 0:
            return 1.0
        base: Any = affine(x, self.scale, self.shift) if self.scale else self.shift
        return power(base, self.power)

    def slope(self, x: Term, y: Term) -> Any:
        factor = self.power * self.scale
        if self.power == 1 or factor == 0:
            return factor
        return factor * power(affine(x, self.scale, self.shift), self.power - 1)


@register("Sigmoid")
class Sigmoid(Activation):
    """y = 1 / (1 + exp(-x))."""

    fields = ("sigmoid_param",)

    def value(self, x: Term) -> Term:
        return sigmoid(x)

    def slope(self, x: Term, y: Term) -> Term:
        return y * (1 - y)


@register("Swish")
class Swish(Activation):
    """y = x * sigmoid(beta * x)."""

    fields = ("swish_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.beta = self.param.swish_param.beta

    def value(self, x: Term) -> Term:
        return x * sigmoid(affine(x, self.beta))

    def slope(self, x: Term, y: Term) -> Term:
        scaled = affine(x, self.beta)
        gate = sigmoid(scaled)
        return gate * (1 + scaled * (1 - gate))


@register("TanH")
class TanH(Activation):
    """y = tanh(x)."""

    fields = ("tanh_param",)

    def value(self, x: Term) -> Term:
        return tanh(x)

    def slope(self, x: Term, y: Term) -> Term:
        return 1 - y * y


@register("Threshold")
class Threshold(Activation):
    """y = 1 where x > threshold, and 0 elsewhere. The gradient is zero."""

    fields = ("threshold_param",)

    def value(self, x: Term) -> Term:
        return where(x > self.param.threshold_param.threshold, 1.0, 0.0)

    def slope(self, x: Term, y: Term) -> float:
        return 0.0


def _log_of_base(base: float) -> float:
    if base == -1:
        return 1.0
    if not 0 < base < math.inf:
        raise Error(f"base is {base:g}, but must be positive, or -1 for e")
    return math.log(base)
