"""Ops on labels."""

import math
from collections.abc import Callable

from recaffe.schedule.ops.base import Op, Shapes, require, require_alike, require_count
from recaffe.schedule.values import Value


class Indices(Op):
    """x, truncated to flat integers, with -1 for those equal to `ignored`; and how many are not.

    Any other outside 0 to `limit` - 1 ends the run with `Error(complaint(position, value))`.
    """

    output_names = ("y", "count")
    x: Value
    limit: int
    ignored: int | None
    complaint: Callable[[int, float], str]
    y: Value
    count: Value

    def check(self, shapes: Shapes) -> None:
        require_count(math.prod(shapes[self.x]), shapes, self.y)
        require_count(1, shapes, self.count)


class CrossEntropy(Op):
    """-sum(class_weights[label] * log max(p[label], FLT_MIN)) / max(divisor, 1), along axis 1.

    Labels of -1 do not count. With `dy`, it gives the gradient of the scores under the softmax.
    """

    probabilities: Value
    labels: Value
    class_weights: Value | None
    #: A fixed number, or else `count`.
    divisor: float | None
    count: Value
    dy: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        shape = shapes[self.probabilities]
        require(len(shape) > 1 and shape[1] > 0, shape)
        require_count(math.prod(shape) // shape[1], shapes, self.labels)
        require_count(shape[1], shapes, self.class_weights)
        require_count(1, shapes, self.count, self.y if self.dy is None else self.dy)
        require_alike(shapes, self.probabilities, None if self.dy is None else self.y)
