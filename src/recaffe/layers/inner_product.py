"""The fully connected layer."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, per_channel
from recaffe.schedule.values import Value


@register("InnerProduct")
class InnerProduct(Layer):
    """y = x Wᵀ + bias, with the axes of x from `axis` on taken as one.

    W is (num_output, inputs), or (inputs, num_output) with `transpose`. The top keeps the axes
    before `axis`, followed by `num_output`.
    """

    fields = ("inner_product_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.inner_product_param
        self.outputs, self.transposed = param.num_output, param.transpose
        self.inputs = math.prod(bottom[0].dims[bottom[0].axis(param.axis) :])
        if self.outputs == 0:
            raise Error("num_output must be at least 1")
        if self.inputs == 0:
            raise Error(f"its bottom {bottom[0].dims} has no elements from axis {param.axis} on")
        shape = (self.inputs, self.outputs) if self.transposed else (self.outputs, self.inputs)
        self.add_parameter(shape, param.weight_filler)
        if param.bias_term:
            self.add_parameter((self.outputs,), param.bias_filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        axis = bottom[0].axis(self.param.inner_product_param.axis)
        if math.prod(dims[axis:]) != self.inputs:
            raise Error(
                f"its weights are for {self.inputs} inputs, but its bottom {dims} has "
                f"{math.prod(dims[axis:])} from axis {axis} on. A net with this layer takes one "
                "image size only: resize the image, or turn the layer into a Convolution."
            )
        self.rows, self.has_one_batch_axis = math.prod(dims[:axis]), axis == 1
        top[0].reshape(*dims[:axis], self.outputs)

    def lower(self, g: Lowering) -> Sequence[Value]:
        x, weights = self._matrix(g, g.bottom(), self.inputs), g.parameter(0)
        like = self._like_matrix(self.outputs)
        y = g.op(ops.MatrixProduct, like, a=x, b=weights, b_transposed=not self.transposed)
        if len(self.blobs) > 1:
            y = g.map(y + per_channel(g.parameter(1)))
        return [self._shaped(g, y, g.like_top())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        x, dy = self._matrix(g, g.bottom(), self.inputs), self._matrix(g, g.dy(), self.outputs)
        a, b = (x, dy) if self.transposed else (dy, x)
        fields: Any = {"a": a, "b": b, "a_transposed": True}
        g.learn_sum(1, lambda: dy, CHANNEL)
        g.learn(0, lambda like, total: g.op(ops.MatrixProduct, like, total=total, **fields))
        like, weights = self._like_matrix(self.inputs), g.parameter(0)
        dx = g.op(ops.MatrixProduct, like, a=dy, b=weights, b_transposed=self.transposed)
        return [self._shaped(g, dx, g.like_bottom())]

    def _like_matrix(self, columns: int) -> Value:
        return Value(lambda: (self.rows, columns), 2)

    def _matrix(self, g: Lowering, x: Value, columns: int) -> Value:
        is_matrix = x.rank == 2 and self.has_one_batch_axis
        return x if is_matrix else g.view_as(x, self._like_matrix(columns))

    def _shaped(self, g: Lowering, matrix: Value, like: Value) -> Value:
        return matrix if like.rank == 2 and self.has_one_batch_axis else g.view_as(matrix, like)

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return self.rows * self.inputs * self.outputs
