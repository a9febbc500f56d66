"""Ops that mix the channels of one pixel."""

from recaffe.schedule.attributes import Response
from recaffe.schedule.ops.base import Op, Producer, Shapes, require, require_alike
from recaffe.schedule.values import Value


class Lrn(Producer):
    """See `Response`. With `dy`, it gives the gradient of x."""

    x: Value
    response: Response
    dy: Value | None = None

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.x, self.dy, self.y)
        require(self.x.rank > 1, shapes[self.x])
        super().check(shapes)


class Softmax(Producer):
    """exp(x) / sum(exp(x)) along axis 1."""

    x: Value

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.x, self.y)
        require(self.x.rank > 1, shapes[self.x])
        super().check(shapes)


class SoftmaxGradient(Op):
    """p * (dy - sum(p * dy)) along axis 1, for probabilities p."""

    probabilities: Value
    dy: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.probabilities, self.dy, self.y)
        require(self.y.rank > 1, shapes[self.y])


class Normalize(Producer):
    """x / sqrt(sum(x^2) + eps) along axis 1. With `dy`, it gives the gradient of x.

    If `centred`, the mean along that axis is first taken from x.
    """

    x: Value
    eps: float
    centred: bool = False
    dy: Value | None = None

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.x, self.dy, self.y)
        require(self.x.rank > 1, shapes[self.x])
        super().check(shapes)


class ArgMax(Op):
    """The index along axis 1 of the largest value. The last of equals wins, and NaN beats all."""

    x: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        x, y = shapes[self.x], shapes[self.y]
        require(len(x) > 1 and x[1] > 0 and y == (x[0], 1, *x[2:]), x, y)
