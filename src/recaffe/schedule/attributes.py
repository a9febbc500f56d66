"""The records that describe an op's work. Layers check them before they pass them."""

import math
from typing import Literal, NamedTuple

from recaffe.schedule.values import Shape


class Window(NamedTuple):
    """A window sliding over the spatial axes, with one entry for each of them.

    Output position o and tap t meet input position `o * stride - pad + t * dilation`. The number
    of output positions comes from the output's shape, so the last windows may overhang the padding.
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


class Response(NamedTuple):
    """y = x * (k + alpha / size * (sum of x^2 over `size` channels around x)) ^ -beta."""

    size: int
    alpha: float
    beta: float
    k: float


class PriorGrid(NamedTuple):
    """Boxes for each cell (x, y) of a map: ((x, y, x, y) + centre) * steps + corners, over `image`.

    Pairs are across, then down. The sum and the division are rounded once, and all else as float32.
    Those are SSD's bits, which decide in training between priors that overlap a box equally.
    """

    #: The centres of a cell's boxes, then their corners, then their variances: four numbers each.
    cell: tuple[float, ...]
    size: Shape
    steps: tuple[float, ...]
    image: tuple[float, ...]
    #: Whether the boxes are clipped to 0 and 1.
    clip: bool

    @property
    def floats(self) -> int:
        """The numbers in all the boxes."""
        return self.size[0] * self.size[1] * (len(self.cell) // 3)


#: How offsets move a prior, numbered as in SSD's schema.
CORNER, CENTRE_SIZE, CORNER_SIZE = 1, 2, 3


class Detection(NamedTuple):
    """How an image's detections are chosen.

    Each class but the `background` has as candidates the priors that score above `threshold`. They
    are moved by their offsets and clipped to 0 and `bounds`, and those with a side below `min_size`
    are dropped. The `top_k` best are then taken in turn, and one is suppressed if its intersection
    over union with one that was kept exceeds `overlap`. With each that is kept, an `overlap` above
    0.5 is multiplied by `eta`. The `keep_top_k` best of all classes remain. Among equal scores, the
    lower class is better, and then the earlier prior.
    """

    classes: int = 1
    background: int = -1
    #: 1, or one for each class.
    boxes_per_prior: int = 1
    coding: int = CENTRE_SIZE
    #: Whether the offsets are multiplied by the priors' variances.
    has_variances: bool = False
    #: What to add to x2 - x1 for a box's width: 1 if the corners are pixels.
    extent: float = 0.0
    bounds: tuple[float, float] | None = None
    min_size: float | None = None
    threshold: float = -math.inf
    top_k: int | None = None
    keep_top_k: int | None = None
    overlap: float = 0.3
    eta: float = 1.0
    #: Whether the rows are ordered by falling score alone, rather than by class first.
    by_score: bool = False

    def room(self, priors: int) -> tuple[int, int]:
        """The most boxes that a class can keep, and that an image can."""
        top_k = priors if self.top_k is None else min(self.top_k, priors)
        most = top_k * self.classes if self.keep_top_k is None else self.keep_top_k
        return min(top_k, most), min(top_k * self.classes, most)


Rule = Literal["sgd", "nesterov", "adagrad", "rmsprop", "adadelta", "adam", "adamw"]


class Settings(NamedTuple):
    """The numbers of one step of a solver. For each weight w with history h (and k):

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
        adamw     as adam, but g is without the decay's term, and r times that is added to the step

    Then w = w - step. The division by `iter_size` is in `gradient_scale`, and Adam's bias
    correction is in `rate`, and for adamw also in `delta` and `decay`. Before all that, gradients
    whose joint norm exceeds `clip` are scaled down to it.
    """

    rate: float
    gradient_scale: float = 1.0
    decay: float = 0.0
    l1: bool = False
    momentum: float = 0.0
    momentum2: float = 0.0
    delta: float = 1e-8
    clip: float = -1.0
    #: Whether to leave the step in the gradient, as Caffe does. If not, its contents are undefined.
    keep_step: bool = True
    #: Whether to change nothing if the loss is not finite, so that its cause can still be found.
    guarded: bool = False
