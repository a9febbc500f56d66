"""Normalising each item by its own statistics."""

import math
from collections.abc import Sequence

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, per_channel
from recaffe.schedule.values import Term, Value, late


@register("LayerNorm")
class LayerNorm(Layer):
    """y = scale (x - mean) / sqrt(variance + eps) + shift, over `num_axes` axes from `axis` on.

    By default those are the channels of each pixel, as in ConvNeXt; `axis: -1` is PyTorch's
    `LayerNorm` of one axis. With `affine`, scale and shift have the shape of those axes, and start
    at 1 and 0.
    """

    fields = ("layer_norm_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.layer_norm_param
        if param.num_axes < 1 and param.num_axes != -1:
            raise Error(f"num_axes must be positive or -1, but is {param.num_axes}")
        if not 0 <= param.eps < math.inf:
            raise Error(f"eps must be finite and not negative, but is {param.eps:g}")
        self.eps = param.eps
        self.reshape(bottom, top)
        if param.affine:
            shape = tuple(bottom[0].dims[axis] for axis in self.axes)
            self.add_parameter(shape, pb.FillerParameter(value=1))
            self.add_parameter(shape)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, dims = self.param.layer_norm_param, bottom[0].dims
        start = bottom[0].axis(param.axis)
        end = len(dims) if param.num_axes == -1 else start + param.num_axes
        if end > len(dims):
            raise Error(f"{param.num_axes} axes from axis {start} on go beyond the bottom {dims}")
        if self.blobs and self.blobs[0].dims != dims[start:end]:
            raise Error(
                f"its parameters are {self.blobs[0].dims}, which its bottom {dims} does not have "
                f"from axis {start} on"
            )
        self.axes = range(start, end)
        self.view = math.prod(dims[:start]), math.prod(dims[start:end]), math.prod(dims[end:])
        top[0].reshape(dims)

    def lower(self, g: Lowering) -> Sequence[Value]:
        y = self._standardized(g)
        if self.blobs:
            y = y * per_channel(g.parameter(0)) + per_channel(g.parameter(1))
        return [self._shaped(g, g.map(y), g.like_top())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = self._by_channel(g, g.dy())
        g.learn_sum(0, lambda: dy * self._standardized(g), CHANNEL)
        g.learn_sum(1, lambda: dy, CHANNEL)
        scaled = g.map(dy * per_channel(g.parameter(0))) if self.blobs else dy
        return [self._shaped(g, g.map(self._standardized(g, scaled)), g.like_bottom())]

    def _standardized(self, g: Lowering, dy: Value | None = None) -> Term:
        """x at mean 0 and variance 1, or with `dy` the gradient of that. The op takes a sum."""
        x, eps = self._by_channel(g, g.bottom()), late(lambda: self.eps * self.view[1])
        unit = g.op(ops.Normalize, x, x=x, dy=dy, eps=eps, centred=True)
        return unit * late(lambda: math.sqrt(self.view[1]))

    def _by_channel(self, g: Lowering, x: Value) -> Value:
        """x with the normalised axes as its axis 1."""
        if self.axes == range(1, 2):
            return x
        rank = 2 if self.axes.stop == x.rank else 3
        return g.view(x, lambda: self.view[:rank], rank)

    def _shaped(self, g: Lowering, x: Value, like: Value) -> Value:
        return x if self.axes == range(1, 2) else g.view_as(x, like)
