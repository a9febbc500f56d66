"""Normalising each item by its own statistics."""

import math
from collections.abc import Sequence

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, ITEM_AND_CHANNEL, Broadcast, per_channel, sqrt
from recaffe.schedule.values import Term, Value, late


def _checked_eps(eps: float) -> float:
    if not 0 <= eps < math.inf:
        raise Error(f"eps must be finite and not negative, but is {eps:g}")
    return eps


@register("LayerNorm")
class LayerNorm(Layer):
    """y = scale (x - mean) / sqrt(variance + eps) + shift, over `num_axes` axes from `axis` on.

    By default those are the channels of each pixel, as in ConvNeXt; `axis: -1` is PyTorch's
    `LayerNorm` of one axis. With `affine`, scale and shift have the shape of those axes, and start
    at 1 and 0.
    """

    fields = ("layer_norm_param",)
    in_place = True
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.layer_norm_param
        if param.num_axes < 1 and param.num_axes != -1:
            raise Error(f"num_axes must be positive or -1, but is {param.num_axes}")
        self.eps = _checked_eps(param.eps)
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


@register("GroupNorm")
class GroupNorm(Layer):
    """y = scale (x - mean) / sqrt(variance + eps) + shift, over each item's groups of channels.

    A group is C / `num_groups` neighbouring channels with all their pixels, as in PyTorch. With
    `affine`, each channel has a scale and a shift, which start at 1 and 0.
    """

    fields = ("group_norm_param",)
    in_place = True
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.group_norm_param
        if not param.num_groups:
            raise Error("num_groups must be positive, but is 0")
        self.groups, self.eps = param.num_groups, _checked_eps(param.eps)
        self.reshape(bottom, top)
        if param.affine:
            self.add_parameter(bottom[0].dims[1:2], pb.FillerParameter(value=1))
            self.add_parameter(bottom[0].dims[1:2])

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) < 2 or not dims[1]:
            raise Error(f"its bottom must have channels, but is {dims}")
        if self.blobs and self.blobs[0].dims != dims[1:2]:
            raise Error(f"it has {self.blobs[0].count} channels, but its bottom is {dims}")
        if dims[1] % self.groups:
            raise Error(f"num_groups {self.groups} does not divide the channels of {dims}")
        self.planes, self.size, self.pixels = dims[:2], dims[1] // self.groups, math.prod(dims[2:])
        top[0].reshape(dims)

    def lower(self, g: Lowering) -> Sequence[Value]:
        x = g.bottom()
        mean = self._means(g, x)
        inverse = g.map(1 / sqrt(self._means(g, x, centre=mean) + self.eps))
        g.save("mean", mean)
        g.save("inverse deviation", inverse)
        y = (x - _per_plane(mean)) * _per_plane(self._scaled(g, inverse))
        return [g.map(y + per_channel(g.parameter(1)) if self.blobs else y)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        x, dy, like = g.bottom(), g.dy(), Value(lambda: self.planes, 2)
        mean, inverse = g.saved("mean", like), g.saved("inverse deviation", like)
        of_dy = g.op(ops.GroupMeans, like, x=dy, size=1)
        of_product = g.op(ops.GroupMeans, like, x=x, size=1, centre=mean, dy=dy)
        pixels = late(lambda: self.pixels)
        g.learn_sum(0, lambda: of_product * inverse * pixels, CHANNEL)
        g.learn_sum(1, lambda: of_dy * pixels, CHANNEL)
        level = self._means(g, self._scaled(g, of_dy))
        slope = g.map(self._means(g, self._scaled(g, of_product)) * inverse * inverse)
        scaled = dy * per_channel(g.parameter(0)) if self.blobs else dy
        rest = scaled - _per_plane(level) - (x - _per_plane(mean)) * _per_plane(slope)
        return [g.map(rest * _per_plane(inverse))]

    def _means(self, g: Lowering, x: Value, centre: Value | None = None) -> Value:
        like, size = Value(lambda: self.planes, 2), late(lambda: self.size)
        return g.op(ops.GroupMeans, like, x=x, size=size, centre=centre)

    def _scaled(self, g: Lowering, x: Value) -> Value:
        return g.map(x * per_channel(g.parameter(0))) if self.blobs else x


def _per_plane(value: Value) -> Term:
    return Broadcast(value, ITEM_AND_CHANNEL)
