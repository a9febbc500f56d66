"""Convolution, pooling and products of matrices, with their gradients."""

from typing import Any

from recaffe.schedule.attributes import Window
from recaffe.schedule.ops.base import Op, Producer, Shapes, require, require_alike
from recaffe.schedule.values import Shape, Value


class Convolve(Producer):
    """Correlate x with weights of shape (outputs, channels / groups, *kernel).

    `transposed`, it is the transpose of that convolution from y to x.
    """

    factor_names = ("x", "weights")
    x: Value
    weights: Value
    window: Window
    groups: int
    transposed: bool = False
    #: Whether the weights change at every step, so that nothing is worth deriving from them.
    trains: bool = False
    rounds: bool = False

    def check(self, shapes: Shapes) -> None:
        image, result = (self.y, self.x) if self.transposed else (self.x, self.y)
        check_filters(shapes[image], shapes[self.weights], shapes[result], self)
        super().check(shapes)


class FilterGradient(Op):
    """The gradient of a `Convolve`'s weights."""

    factor_names = ("x", "dy")
    x: Value
    dy: Value
    window: Window
    groups: int
    rounds: bool = False
    total: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        check_filters(shapes[self.x], shapes[self.y], shapes[self.dy], self)
        require_alike(shapes, self.y, self.total)


class MatrixProduct(Producer):
    """y = a b for matrices. One that is `transposed` is stored that way."""

    factor_names = ("a", "b")
    a: Value
    b: Value
    a_transposed: bool = False
    b_transposed: bool = False
    rounds: bool = False
    total: Value | None = None

    def check(self, shapes: Shapes) -> None:
        a, b, y = shapes[self.a], shapes[self.b], shapes[self.y]
        a, b = a[::-1] if self.a_transposed else a, b[::-1] if self.b_transposed else b
        require(len(a) == len(b) == 2 and a[1] == b[0] and y == (a[0], b[1]), a, b, y)
        require_alike(shapes, self.y, self.total)
        super().check(shapes)


class MaxPool(Producer):
    """The largest value in each window, and in `winners` its flat index within the plane.

    The first of equals wins, and NaN never does. An empty window gives -FLT_MAX and -1.
    """

    output_names = ("y", "winners")
    x: Value
    window: Window
    winners: Value | None = None

    def check(self, shapes: Shapes) -> None:
        check_pooling(shapes[self.x], shapes[self.y], self.window)
        require_alike(shapes, self.y, self.winners)
        super().check(shapes)


class MaxPoolGradient(Producer):
    """Send each element of `dy` to its winner."""

    dy: Value
    winners: Value
    window: Window

    def check(self, shapes: Shapes) -> None:
        check_pooling(shapes[self.y], shapes[self.dy], self.window)
        require_alike(shapes, self.dy, self.winners)
        super().check(shapes)


class AveragePool(Producer):
    """Each window's sum over the size of its overlap with the padded image (0 if empty).

    `transposed`, it is the gradient of that pooling from y to x.
    """

    x: Value
    window: Window
    transposed: bool = False

    def check(self, shapes: Shapes) -> None:
        image, result = (self.y, self.x) if self.transposed else (self.x, self.y)
        check_pooling(shapes[image], shapes[result], self.window)
        super().check(shapes)


def _check_windows(image: Shape, result: Shape, window: Window) -> None:
    require(len(image) == len(result) == 2 + len(window.kernel), image, result)
    require(image[0] == result[0] and 0 not in image[2:] + result[2:], image, result)


def check_filters(image: Shape, weights: Shape, result: Shape, op: Any) -> None:
    _check_windows(image, result, op.window)
    fitting = (result[1], image[1] // op.groups, *op.window.kernel)
    divides = image[1] % op.groups == result[1] % op.groups == 0
    require(divides and weights == fitting and 0 not in weights, image, weights, result)


def check_pooling(image: Shape, result: Shape, window: Window) -> None:
    _check_windows(image, result, window)
    require(image[1] == result[1], image, result)
