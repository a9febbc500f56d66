"""Functions of one value at a time. The top has the bottom's shape, and may be the same blob."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.backends.tensor import Array
from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads, register


def sigmoid(xp: Any, x: Array) -> Array:
    return 1 / (1 + xp.exp(-x))


def softplus(xp: Any, x: Array) -> Array:
    """log(1 + exp(x)), without overflow."""
    return xp.clip(x, min=0.0) + xp.log1p(xp.exp(-xp.abs(x)))


class Activation(Layer):
    """y = value(x). A subclass says in `backward_reads` whether `slope` takes x or y."""

    in_place = True
    backward_reads = Reads.BOTTOMS

    def value(self, x: Array) -> Array:
        raise NotImplementedError

    def slope(self, known: Array, /) -> Array:
        """dy / dx."""
        raise NotImplementedError

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].values.assign(self.value(bottom[0].values.read()))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            known = top[0] if self.backward_reads == Reads.TOPS else bottom[0]
            bottom[0].gradient.assign(top[0].gradient.read() * self.slope(known.values.read()))


@register("AbsVal")
class AbsVal(Activation):
    """y = |x|. The gradient at 0 is 0."""

    def value(self, x: Array) -> Array:
        return self.xp.abs(x)

    def slope(self, x: Array) -> Array:
        return self.xp.sign(x)


@register("BNLL")
class BNLL(Activation):
    """y = log(1 + exp(x)), also known as softplus."""

    def value(self, x: Array) -> Array:
        return softplus(self.xp, x)

    def slope(self, x: Array) -> Array:
        return sigmoid(self.xp, x)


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

    def value(self, x: Array) -> Array:
        return self.xp.clip(x, self.low, self.high)

    def slope(self, x: Array) -> Array:
        return (x >= self.low) & (x <= self.high)


@register("ELU")
class ELU(Activation):
    """y = x where x > 0, and alpha * (exp(x) - 1) elsewhere."""

    fields = ("elu_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.alpha = self.param.elu_param.alpha

    def value(self, x: Array) -> Array:
        # Sums of clipped halves: NumPy's `where` is several times slower on random signs.
        xp = self.xp
        return xp.clip(x, min=0.0) + self.alpha * (xp.exp(xp.clip(x, max=0.0)) - 1)

    def slope(self, x: Array) -> Array:
        xp = self.xp
        return xp.exp(xp.clip(x, max=0.0)) * self.alpha * (x <= 0) + (x > 0)


@register("Exp")
class Exp(Activation):
    """y = base ^ (shift + scale * x)."""

    fields = ("exp_param",)
    backward_reads = Reads.TOPS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.exp_param
        log_base = _log_of_base(param.base)
        self.scale, self.shift = param.scale * log_base, param.shift * log_base

    def value(self, x: Array) -> Array:
        return self.xp.exp(_affine(x, self.scale, self.shift))

    def slope(self, y: Array) -> Array:
        return self.scale * y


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

    def value(self, x: Array) -> Array:
        return _affine(self.xp.log(_affine(x, self.scale, self.shift)), self.factor, 0)

    def slope(self, x: Array) -> Array:
        return self.scale * self.factor / _affine(x, self.scale, self.shift)


@register("Power")
class Power(Activation):
    """y = (shift + scale * x) ^ power."""

    fields = ("power_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.power_param
        self.power, self.scale, self.shift = param.power, param.scale, param.shift
        if self.power == 1 or self.power * self.scale == 0:
            self.backward_reads = Reads.NOTHING

    def value(self, x: Array) -> Array:
        if self.scale == 0:
            return self.xp.full_like(x, self.shift) ** self.power
        base = _affine(x, self.scale, self.shift)
        return base if self.power == 1 else base**self.power

    def slope(self, x: Array) -> Array:
        return self.power * self.scale * _affine(x, self.scale, self.shift) ** (self.power - 1)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if self.backward_reads != Reads.NOTHING:
            super().backward(top, propagate_down, bottom)
        elif propagate_down[0]:
            bottom[0].gradient.assign(top[0].gradient.read() * (self.power * self.scale))


@register("Sigmoid")
class Sigmoid(Activation):
    """y = 1 / (1 + exp(-x))."""

    fields = ("sigmoid_param",)
    backward_reads = Reads.TOPS

    def value(self, x: Array) -> Array:
        return sigmoid(self.xp, x)

    def slope(self, y: Array) -> Array:
        return y * (1 - y)


@register("Swish")
class Swish(Activation):
    """y = x * sigmoid(beta * x)."""

    fields = ("swish_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.beta = self.param.swish_param.beta

    def value(self, x: Array) -> Array:
        return x / (1 + self.xp.exp(-self.beta * x))

    def slope(self, x: Array) -> Array:
        scaled = self.beta * x
        gate = sigmoid(self.xp, scaled)
        return gate * (1 + scaled * (1 - gate))


@register("TanH")
class TanH(Activation):
    """y = tanh(x)."""

    fields = ("tanh_param",)
    backward_reads = Reads.TOPS

    def value(self, x: Array) -> Array:
        return self.xp.tanh(x)

    def slope(self, y: Array) -> Array:
        return 1 - y * y


@register("Threshold")
class Threshold(Layer):
    """y = 1 where x > threshold, and 0 elsewhere. The gradient is zero."""

    fields = ("threshold_param",)
    in_place = True
    backward_reads = Reads.NOTHING

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read()
        top[0].values.assign(self.xp.astype(x > self.param.threshold_param.threshold, x.dtype))


def _affine(x: Array, scale: float, shift: float) -> Array:
    x = x if scale == 1 else x * scale
    return x if shift == 0 else x + shift


def _log_of_base(base: float) -> float:
    if base == -1:
        return 1.0
    if not 0 < base < math.inf:
        raise Error(f"base is {base:g}, but must be positive, or -1 for e")
    return math.log(base)
