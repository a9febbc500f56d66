"""The records that describe an operation to a backend. Layers check them before they pass them."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from recaffe.backends.tensor import Shape, Tensor


class Window(NamedTuple):
    """A window sliding over the spatial axes, with one entry for each of them.

    Output position o and tap t meet input position `o * stride - pad + t * dilation`. The number
    of output positions comes from the output tensor, so the last windows may overhang the padding.
    """

    kernel: Shape
    stride: Shape
    pad: Shape
    dilation: Shape

    def padded(self, sizes: Shape, positions: Shape) -> Shape:
        """The size of an image once it is padded in front, and behind as far as windows reach."""
        return tuple(
            max(pad + size, (count - 1) * stride + (kernel - 1) * dilation + 1)
            for size, count, kernel, stride, pad, dilation in zip(
                sizes, positions, *self, strict=True
            )
        )


class Rectifier(NamedTuple):
    """y = min(x, ceiling) where x > 0, and slope * x elsewhere."""

    #: One number, or a tensor with one slope or one for each channel.
    slope: float | Tensor = 0.0
    ceiling: float = float("inf")


class Finish(NamedTuple):
    """What to do with a result x before storing it: rectifier(x * scale + shift + residual).

    `scale` and `shift` hold one number for each channel (axis 1). `residual` has x's shape.
    """

    scale: Tensor | None = None
    shift: Tensor | None = None
    residual: Tensor | None = None
    rectifier: Rectifier | None = None


class BatchStatistics(NamedTuple):
    """y = rectifier((x - mean) / sqrt(variance + eps) * scale + shift), with x's own statistics.

    `mean` and the biased `variance` have one number for each channel. The forward pass writes
    them, and the backward pass reads them. A rectifier here has no slope.
    """

    mean: Tensor
    variance: Tensor
    eps: float
    scale: Tensor | None = None
    shift: Tensor | None = None
    rectifier: Rectifier | None = None


class Response(NamedTuple):
    """y = x * (k + alpha / size * (sum of x^2 over `size` channels around x)) ^ -beta."""

    size: int
    alpha: float
    beta: float
    k: float


Rule = Literal["sgd", "nesterov", "adagrad", "rmsprop", "adadelta", "adam"]


@dataclass
class Learnable:
    """One parameter in an update. `history` has one tensor, or two for adadelta and adam."""

    values: Tensor
    gradient: Tensor
    history: list[Tensor] = field(default_factory=list)
    rate_multiplier: float = 1.0
    decay_multiplier: float = 1.0


class Update(NamedTuple):
    """One step of a solver, for each weight w with history h (and k).

        g = gradient * gradient_scale + decay * decay_multiplier * (sign(w) if l1 else w)
        r = rate * rate_multiplier

        sgd       h = momentum * h + r * g                       step = h
        nesterov  old = h, then as sgd                           step = (1 + momentum) * h
                                                                        - momentum * old
        adagrad   h = h + g^2                                    step = r * g / (sqrt(h) + delta)
        rmsprop   h = momentum2 * h + (1 - momentum2) * g^2      step = r * g / (sqrt(h) + delta)
        adadelta  h = momentum * h + (1 - momentum) * g^2
                  u = g * sqrt((k + delta) / (h + delta))
                  k = momentum * k + (1 - momentum) * u^2        step = r * u
        adam      h = momentum * h + (1 - momentum) * g
                  k = momentum2 * k + (1 - momentum2) * g^2      step = r * h / (sqrt(k) + delta)

    Then w = w - step. Clipping and the division by `iter_size` are in `gradient_scale`, and Adam's
    bias correction is in `rate`.
    """

    rule: Rule
    rate: float
    gradient_scale: float = 1.0
    decay: float = 0.0
    l1: bool = False
    momentum: float = 0.0
    momentum2: float = 0.0
    delta: float = 1e-8
    #: Whether to leave the step in the gradient, as Caffe does. If not, its contents are undefined.
    keep_step: bool = True
