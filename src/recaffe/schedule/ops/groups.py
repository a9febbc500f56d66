"""Statistics of each item's groups of channels."""

from recaffe.schedule.ops.base import Op, Shapes, require, require_alike
from recaffe.schedule.values import Value


class GroupMeans(Op):
    """For each item and channel, a mean over the pixels of its group of `size` channels.

    It is the mean of x; or with `centre`, which is shaped like y, that of (x - centre)²; or with
    `dy` too, that of (x - centre) * dy.
    """

    x: Value
    size: int
    centre: Value | None = None
    dy: Value | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        shape = shapes[self.x]
        require(len(shape) > 1 and shapes[self.y] == shape[:2], shape, shapes[self.y])
        require(self.size > 0 and shape[1] % self.size == 0, shape, (self.size,))
        require(self.dy is None or self.centre is not None, shape)
        require_alike(shapes, self.x, self.dy)
        require_alike(shapes, self.y, self.centre)
