"""Ops on labels and other indices."""

import math
from collections.abc import Callable

from recaffe.schedule.ops.base import Op, Shapes, require, require_alike, require_count
from recaffe.schedule.values import Shape, Value


class Checking(Op):
    """A number in x that it refuses ends the run with `Error(complaint(position, value))`."""

    x: Value
    complaint: Callable[[int, float], str]


class Indices(Checking):
    """x, truncated to flat integers, with -1 for those equal to `ignored`; and how many are not.

    Any other outside 0 to `limit` - 1 is refused.
    """

    output_names = ("y", "count")
    limit: int
    ignored: int | None
    y: Value
    count: Value

    def check(self, shapes: Shapes) -> None:
        require_count(math.prod(shapes[self.x]), shapes, self.y)
        require_count(1, shapes, self.count)


class CrossEntropy(Op):
    """-sum(class_weights[label] * log max(p[label], FLT_MIN)) / max(divisor, 1), along axis 1.

    Labels of -1 do not count. With `dy`, it gives the gradient of the scores under the softmax.
    The share `smoothing` of each term is the mean of the terms for all classes; that needs weights.
    """

    probabilities: Value
    labels: Value
    class_weights: Value | None
    #: A fixed number, or else `count`.
    divisor: float | None
    count: Value
    smoothing: float = 0.0
    dy: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        shape = shapes[self.probabilities]
        require(len(shape) > 1 and shape[1] > 0, shape)
        require_count(math.prod(shape) // shape[1], shapes, self.labels)
        require_count(shape[1], shapes, self.class_weights)
        require(not self.smoothing or self.class_weights is not None, shape)
        require_count(1, shapes, self.count, self.y if self.dy is None else self.dy)
        require_alike(shapes, self.probabilities, None if self.dy is None else self.y)


class Unpool(Checking):
    """Zeros, but for each of the `values` at its flat index x within the plane. The last one wins.

    `transposed`, y takes the values from those places. An index outside the plane is refused.
    """

    values: Value
    transposed: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        pooled, image = (self.y, self.values) if self.transposed else (self.values, self.y)
        require_alike(shapes, self.x, pooled)
        require(self.x.rank == image.rank == 4, shapes[self.x], shapes[image])
        require(shapes[self.x][:2] == shapes[image][:2], shapes[self.x], shapes[image])


class Lookup(Op):
    """The rows of a table at flat `indices`, which `Indices` has checked against its length."""

    table: Value
    indices: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        _check_rows(shapes[self.table], shapes[self.indices], shapes[self.y])


class LookupGradient(Op):
    """The gradient of a `Lookup`'s table."""

    dy: Value
    indices: Value
    total: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        _check_rows(shapes[self.y], shapes[self.indices], shapes[self.dy])
        require_alike(shapes, self.y, self.total)


def _check_rows(table: Shape, indices: Shape, rows: Shape) -> None:
    require(len(table) == 2 and rows == (math.prod(indices), table[1]), table, indices, rows)
