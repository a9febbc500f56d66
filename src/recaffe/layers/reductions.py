"""Layers that summarise the values along some axes."""

import math
from collections.abc import Sequence

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.indices import batch_size
from recaffe.layers.softmax import classes_back, classes_second, with_classes_second
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import SCALAR, scalar, sign
from recaffe.schedule.values import Array, Value, late

Operation = pb.ReductionParameter


@register("Reduction")
class Reduction(Layer):
    """Reduces `axis` and all later axes to one number each, and multiplies it by `coeff`.

    The top has the axes before `axis`, so by default it is a single number.
    """

    fields = ("reduction_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.operation = self.param.reduction_param.operation
        linear = self.operation in (Operation.SUM, Operation.MEAN)
        self.backward_reads = Reads.NOTHING if linear else Reads.BOTTOMS
        # A single sum, as for a loss, has a kernel.
        self.is_lowered &= self.param.reduction_param.axis == 0

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, dims = self.param.reduction_param, bottom[0].dims
        axis = bottom[0].axis(param.axis)
        self.view = (math.prod(dims[:axis]), math.prod(dims[axis:]))
        self.factor = param.coeff / (
            max(1, self.view[1]) if self.operation == Operation.MEAN else 1
        )
        top[0].reshape(dims[:axis])

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = g.bottom()
        terms = {Operation.ASUM: abs(x), Operation.SUMSQ: x * x}.get(self.operation, x)
        return [g.map(g.sum(terms, SCALAR, g.like_top()) * late(lambda: self.factor))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        slopes = scalar(g.dy()) * late(lambda: self.factor)
        if self.backward_reads == Reads.BOTTOMS:
            slopes *= sign(g.bottom()) if self.operation == Operation.ASUM else 2 * g.bottom()
        return [g.map(slopes, g.like_bottom())]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read().reshape(self.view)
        if self.operation == Operation.ASUM:
            x = self.xp.abs(x)
        elif self.operation == Operation.SUMSQ:
            x = x * x
        top[0].values.assign(self.xp.sum(x, axis=1) * self.factor)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        slopes = top[0].gradient.read().reshape(self.view[0], 1) * self.factor
        if self.backward_reads == Reads.BOTTOMS:
            x = bottom[0].values.read().reshape(self.view)
            slopes = slopes * (self.xp.sign(x) if self.operation == Operation.ASUM else 2 * x)
        bottom[0].gradient.write().reshape(self.view)[...] = slopes


@register("ArgMax")
class ArgMax(Layer):
    """The indices of the `top_k` largest values, largest first. Of equals, the later comes first.

    With `axis`, the top is the bottom with `top_k` entries on that axis. Without it, each item is
    searched whole, and the top is (N, 1, top_k), or (N, 2, top_k) with the values after the
    indices; axes of size 1 are added up to the bottom's number. The gradient is zero, except
    through the values that `out_max_val` gives.
    """

    fields = ("argmax_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.argmax_param
        self.top_k, self.has_axis = param.top_k, param.HasField("axis")
        self.gives_values = param.out_max_val
        self.backward_reads = Reads.BOTTOMS if self.gives_values else Reads.NOTHING
        # A map of classes, as in segmentation, has a kernel.
        self.is_lowered &= self.has_axis and self.top_k == 1 and not self.gives_values

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if self.has_axis:
            self.axis = axis = bottom[0].axis(self.param.argmax_param.axis)
            self.view = (math.prod(dims[:axis]), dims[axis], math.prod(dims[axis + 1 :]))
            shape = (*dims[:axis], self.top_k, *dims[axis + 1 :])
        else:
            self.view = (batch_size(bottom[0]), math.prod(dims[1:]), 1)
            shape = (dims[0], 1 + self.gives_values, self.top_k) + (1,) * (len(dims) - 3)
        if not 1 <= self.top_k <= self.view[1]:
            raise Error(
                f"top_k is {self.top_k}, but must be between 1 and the number of values searched, "
                f"{self.view[1]}"
            )
        top[0].reshape(shape)

    def lower(self, g: Lowering) -> Sequence[Value]:
        like, x = g.like_top(), classes_second(g, g.bottom(), self.axis)
        best = g.op(ops.ArgMax, with_classes_second(like, self.axis), x=x)
        return [classes_back(g, best, self.axis, like)]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp, x = self.xp, bottom[0].values.read().reshape(self.view)
        best = self._best(x)
        result = xp.astype(best, x.dtype)
        if self.gives_values:
            values = x[self._index(best)]
            result = values if self.has_axis else xp.concat([result, values], axis=1)
        top[0].values.assign(result)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not (self.gives_values and propagate_down[0]):
            return super().backward(top, propagate_down, bottom)
        outer, _, inner = self.view
        best = self._best(bottom[0].values.read().reshape(self.view))
        rows = self.top_k * (1 if self.has_axis else 2)
        slopes = top[0].gradient.read().reshape(outer, rows, inner)[:, -self.top_k :]
        gradient = bottom[0].gradient.write().reshape(self.view)
        gradient[...] = 0
        gradient[self._index(best)] = slopes

    def _best(self, x: Array) -> Array:
        xp = self.xp
        if self.top_k == 1:
            return self.view[1] - 1 - xp.argmax(xp.flip(x, axis=1), axis=1, keepdims=True)
        return xp.flip(xp.argsort(x, axis=1, stable=True)[:, -self.top_k :], axis=1)

    def _index(self, best: Array) -> tuple[Array, Array, Array]:
        outer, inner = (self.xp.arange(self.view[i], device=self.backend.device) for i in (0, 2))
        return outer[:, None, None], best, inner


@register("MVN")
class MVN(Layer):
    """Gives each channel of each item, or each whole item, mean 0 and deviation 1.

        y = (x - mean) / (deviation + eps)

    The top has the bottom's shape, with axes of size 1 added to make four. As in Caffe, the
    gradient takes `eps` to be negligible beside the deviation.
    """

    fields = ("mvn_param",)
    in_place = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.divides = self.param.mvn_param.normalize_variance
        self.backward_reads = Reads.TOPS if self.divides else Reads.NOTHING
        self.divisors = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        axis = 1 if self.param.mvn_param.across_channels else 2
        self.view = (math.prod(dims[:axis]), math.prod(dims[axis:]))
        self.divisors.resize((self.view[0], 1))
        if top[0] is not bottom[0]:
            top[0].reshape(dims + (1,) * (4 - len(dims)))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read().reshape(self.view)
        y = x - self._mean(x)
        if self.divides:
            divisors = self.xp.sqrt(self._mean(y * y)) + self.param.mvn_param.eps
            self.divisors.assign(divisors)
            y /= divisors
        top[0].values.assign(y)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        dy = top[0].gradient.read().reshape(self.view)
        dx = dy - self._mean(dy)
        if self.divides:
            y = top[0].values.read().reshape(self.view)
            dx = (dx - y * self._mean(y * dy)) / self.divisors.read()
        bottom[0].gradient.assign(dx)

    def _mean(self, rows: Array) -> Array:
        return self.xp.sum(rows, axis=1, keepdims=True) / max(1, self.view[1])
