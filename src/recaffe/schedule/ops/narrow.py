"""Ops on *narrow* values, whose elements are bytes.

`Map`, `MaxPool`, `Concat`, `Slice`, `Shuffle` and `Copy` take such values too. No slot holds one.
"""

from recaffe.schedule.attributes import Window
from recaffe.schedule.levels import Levels
from recaffe.schedule.ops.base import Op, Producer, Shapes, require, require_count
from recaffe.schedule.ops.products import check_filters, check_pooling
from recaffe.schedule.values import BYTE, Value


def is_narrow(op: Op) -> bool:
    return any(value.dtype == BYTE for value in op.inputs + op.outputs)


class Narrow(Op):
    """The levels that are nearest to x.

    This and `Widen` become maps in the passes, and no backend sees them.
    """

    x: Value
    levels: Levels
    y: Value


class Widen(Op):
    """The floats that a `Narrow`'s output stands for."""

    x: Value
    levels: Levels
    y: Value


class NarrowConvolve(Producer):
    """As `Convolve`, of x - `zero` with rounded weights. Its sums are exact.

    Without spatial axes it is a product of matrices, whose weights may be stored `by_input`, as
    (channels, outputs).
    """

    x: Value
    zero: int = 0
    weights: Value
    window: Window
    groups: int
    by_input: bool = False

    def check(self, shapes: Shapes) -> None:
        weights = shapes[self.weights]
        require(self.x.rank <= 4 and not (self.by_input and self.window.kernel), weights)
        check_filters(shapes[self.x], weights[:: -1 if self.by_input else 1], shapes[self.y], self)
        super().check(shapes)


class NarrowAverage(Producer):
    """As `AveragePool`, of x - `zero`."""

    x: Value
    zero: int = 0
    window: Window

    def check(self, shapes: Shapes) -> None:
        require(self.x.rank <= 4, shapes[self.x])
        check_pooling(shapes[self.x], shapes[self.y], self.window)
        super().check(shapes)


class WeightScales(Op):
    """For each output of a `NarrowConvolve`, what one step of its weights is worth."""

    weights: Value
    by_input: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        weights = shapes[self.weights]
        require(len(weights) > 1 and 0 not in weights, weights)
        require_count(weights[self.by_input], shapes, self.y)
