"""The fully connected layer."""

import math
from collections.abc import Sequence

from recaffe.backends.arguments import Finish
from recaffe.backends.tensor import Tensor
from recaffe.errors import Error
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.roles import Producer


@register("InnerProduct")
class InnerProduct(Layer, Producer):
    """y = x Wᵀ + bias, with the axes of x from `axis` on taken as one.

    W is (num_output, inputs), or (inputs, num_output) with `transpose`. The top keeps the axes
    before `axis`, followed by `num_output`.
    """

    fields = ("inner_product_param",)
    backward_reads = Reads.BOTTOMS
    replayable = True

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
        self.fusable = param.axis == 1

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        axis = bottom[0].axis(self.param.inner_product_param.axis)
        if math.prod(dims[axis:]) != self.inputs:
            raise Error(
                f"its weights are for {self.inputs} inputs, but its bottom {dims} has "
                f"{math.prod(dims[axis:])} from axis {axis} on. A net with this layer takes one "
                "image size only: resize the image, or turn the layer into a Convolution."
            )
        self.rows = math.prod(dims[:axis])
        top[0].reshape(*dims[:axis], self.outputs)

    @property
    def bias(self) -> Tensor | None:
        return self.blobs[1].values if len(self.blobs) > 1 else None

    def produce(self, x: Tensor, y: Tensor, finish: Finish) -> None:
        x, y = x.viewed((self.rows, self.inputs)), y.viewed((self.rows, self.outputs))
        self.backend.inner_product(x, self.blobs[0].values, y, self.transposed, finish)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.produce(bottom[0].values, top[0].values, Finish(shift=self.bias))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        shape = (self.rows, self.inputs)
        self.backend.inner_product_backward(
            bottom[0].values.viewed(shape),
            self.blobs[0].values,
            top[0].gradient.viewed((self.rows, self.outputs)),
            self.transposed,
            bottom[0].gradient.viewed(shape) if propagate_down[0] else None,
            self.wanted_gradient(0),
            self.wanted_gradient(1),
        )

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return self.rows * self.inputs * self.outputs
