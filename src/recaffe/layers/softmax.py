"""Softmax."""

import math
from collections.abc import Sequence

from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value


def with_classes_second(x: Value, axis: int) -> Value:
    """A shape for x in which `axis` is axis 1, which is where ops look for the classes."""
    size, is_last = x.size, axis == x.rank - 1

    def shape() -> Shape:
        dims = size()
        inner = () if is_last else (math.prod(dims[axis + 1 :]),)
        return math.prod(dims[:axis]), dims[axis], *inner

    return x if axis == 1 else Value(shape, 2 if is_last else 3)


def classes_second(g: Lowering, x: Value, axis: int) -> Value:
    return x if axis == 1 else g.view_as(x, with_classes_second(x, axis))


def classes_back(g: Lowering, y: Value, axis: int, like: Value) -> Value:
    return y if axis == 1 else g.view_as(y, like)


@register("Softmax")
class Softmax(Layer):
    """y = exp(x) / Σ exp(x), summed along `axis`."""

    fields = ("softmax_param",)
    in_place = True
    backward_reads = Reads.TOPS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.written_axis = self.param.softmax_param.axis

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = bottom[0].axis(self.written_axis)
        top[0].dims = bottom[0].dims

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = classes_second(g, g.bottom(), self.axis)
        return [classes_back(g, g.op(ops.Softmax, x, x=x), self.axis, g.like_top())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        y, dy = (classes_second(g, each, self.axis) for each in (g.top(), g.dy()))
        dx = g.op(ops.SoftmaxGradient, y, probabilities=y, dy=dy)
        return [classes_back(g, dx, self.axis, g.like_bottom())]
