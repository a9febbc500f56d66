"""Multiplying by, and adding, an operand that covers some of the axes."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule.formula import CHANNEL, ITEM_AND_CHANNEL, SCALAR, Broadcast
from recaffe.schedule.values import Shape, Term, Value

_SPANS = {(0, 0): SCALAR, (1, 2): CHANNEL, (0, 2): ITEM_AND_CHANNEL}


class _Broadcasting(Layer):
    """The operand is bottom 1 if there is one, and otherwise the first parameter."""

    bottom_count = Count(1, 2)

    def _add_operand(self, param: Any, filler: pb.FillerParameter, bottom: Blobs) -> Shape:
        self.axis = param.axis
        self.in_place = len(bottom) == 1
        if len(bottom) == 2:
            return bottom[1].dims
        if param.num_axes < -1:
            raise Error(f"num_axes must be -1 or more, but is {param.num_axes}")
        axis = bottom[0].axis(self.axis) if param.num_axes else 0
        end = len(bottom[0].dims) if param.num_axes == -1 else axis + param.num_axes
        if end > len(bottom[0].dims):
            raise Error(
                f"num_axes is {param.num_axes}, which from axis {axis} goes beyond the bottom's "
                f"{len(bottom[0].dims)} axes"
            )
        return self.add_parameter(bottom[0].dims[axis:end], filler).dims

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        covered = (bottom[1] if len(bottom) == 2 else self.blobs[0]).dims
        axis = bottom[0].axis(self.axis) if covered else 0
        end = axis + len(covered)
        for blob in (*bottom[1:], *self.blobs):
            if not dims[axis:end] == blob.dims == covered:
                raise Error(
                    f"an operand of shape {blob.dims} does not match the bottom {dims} from axis "
                    f"{axis} on"
                )
        #: The span of the operand, if formulas have one for it.
        self.span = _SPANS.get((axis, end))
        self._split = dims, axis, end
        top[0].dims = dims

    def _channel_shape(self) -> Shape:
        dims, axis, end = self._split
        return math.prod(dims[:axis]), math.prod(dims[axis:end]), math.prod(dims[end:])

    def _operand(self, g: Lowering) -> Value:
        return g.bottom(1) if len(g.bottom_blobs) == 2 else g.parameter(0)

    def _combined(
        self, g: Lowering, x: Value, combine: Callable[..., Term], *operands: Value
    ) -> Value:
        """Without a span, the work is done on a view whose channels are the covered axes."""
        terms = (Broadcast(operand, self.span or CHANNEL) for operand in operands)
        y = g.map(combine(x if self.span else self._by_channel(g, x), *terms))
        return y if self.span else g.view_as(y, x)

    def _summed(self, g: Lowering, like: Value, total: Value | None, *factors: Value) -> Value:
        """The product of the factors, summed over the axes that the operand is repeated on."""
        is_direct = self.span in (CHANNEL, SCALAR)
        terms = [x if is_direct else self._by_channel(g, x) for x in factors]
        span = SCALAR if self.span == SCALAR else CHANNEL
        return g.sum(functools.reduce(operator.mul, terms), span, like, total)

    def _operand_gradient(self, g: Lowering, *factors: Value) -> list[Value]:
        if len(g.bottom_blobs) == 2:
            return [self._summed(g, g.like_bottom(1), None, *factors)]
        g.learn(0, lambda like, total: self._summed(g, like, total, *factors))
        return []

    def _by_channel(self, g: Lowering, x: Value) -> Value:
        return g.view(x, self._channel_shape, 3)


@register("Scale")
class Scale(_Broadcasting):
    """y = x * scale, plus a learned bias of the same shape with `bias_term`.

    The scale covers `num_axes` axes of x from `axis` on and is repeated over the others. It is
    learned, starting from 1, unless a second bottom supplies it.
    """

    fields = ("scale_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.scale_param
        filler = param.filler if param.HasField("filler") else pb.FillerParameter(value=1)
        shape = self._add_operand(param, filler, bottom)
        self.bias_index = len(self.blobs)
        if param.bias_term:
            self.add_parameter(shape, param.bias_filler)

    def lower(self, g: Lowering) -> Sequence[Value]:
        x, scale = g.bottom(), self._operand(g)
        if len(self.blobs) == self.bias_index:
            return [self._combined(g, x, operator.mul, scale)]
        return [
            self._combined(g, x, lambda x, a, b: x * a + b, scale, g.parameter(self.bias_index))
        ]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = g.dy()
        g.learn(self.bias_index, lambda like, total: self._summed(g, like, total, dy))
        dscale = self._operand_gradient(g, dy, g.bottom())
        return [self._combined(g, dy, operator.mul, self._operand(g)), *dscale]


@register("Bias")
class Bias(_Broadcasting):
    """y = x + bias.

    The bias covers `num_axes` axes of x from `axis` on and is repeated over the others. It is
    learned, unless a second bottom supplies it.
    """

    fields = ("bias_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self._add_operand(self.param.bias_param, self.param.bias_param.filler, bottom)

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [self._combined(g, g.bottom(), operator.add, self._operand(g))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [g.dy(), *self._operand_gradient(g, g.dy())]
