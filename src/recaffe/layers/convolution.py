"""Convolution, its transpose, and the unfolding of windows that defines it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.limits import MAX_ELEMENTS
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.windows import check_reach, convolution_window, plane_of
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import CHANNEL, per_channel
from recaffe.schedule.values import Shape, Value


def _positions(window: Window, sizes: Shape) -> Shape:
    # Caffe's division rounds toward zero, so a kernel slightly too large still fits once.
    return tuple(
        math.trunc((size + 2 * pad - dilation * (kernel - 1) - 1) / stride) + 1
        for size, kernel, stride, pad, dilation in zip(sizes, *window, strict=True)
    )


class _Windowed(Layer):
    """A layer whose bottom is (batch axes..., channels, spatial axes...)."""

    fields: tuple[str, ...] = ("convolution_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = bottom[0].axis(self.param.convolution_param.axis)
        self.rank = len(bottom[0].dims)
        self.window = convolution_window(self.param.convolution_param, self.rank - self.axis - 1)

    def _check_rank(self, blob: Blob) -> None:
        if len(blob.dims) != self.rank:
            raise Error(f"it was set up for {self.rank} axes, but its bottom is now {blob.dims}")

    def _images(self, shape: Shape) -> Shape:
        """The shape with exactly one batch axis."""
        return math.prod(shape[: self.axis]), *shape[self.axis :]


class _Filtering(_Windowed):
    """What Convolution and Deconvolution share: each bottom gives one top, with the same filter."""

    bottom_count = Count(1, None)
    top_count = Count(1, None)
    backward_reads = Reads.BOTTOMS
    transposed = False

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.param.convolution_param
        if len(bottom) != len(top):
            raise Error(f"it needs a top for each bottom, but has {len(top)} for {len(bottom)}")
        self.channels, self.outputs = bottom[0].dims[self.axis], param.num_output
        self.groups = self._groups()
        if self.outputs == 0:
            raise Error("num_output must be at least 1")
        if self.channels == 0:
            raise Error(f"its bottom has no channels: {bottom[0].dims}")
        if self.groups == 0 or self.channels % self.groups or self.outputs % self.groups:
            raise Error(
                f"group ({self.groups}) must divide both the bottom's channels ({self.channels}) "
                f"and num_output ({self.outputs})"
            )
        self.add_parameter(self._weight_shape() + self.window.kernel, param.weight_filler)
        if param.bias_term:
            self.add_parameter(self._bias_shape(), param.bias_filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        self._check_rank(bottom[0])
        if dims[self.axis] != self.channels:
            raise Error(
                f"its weights are for {self.channels} channels, but its bottom {dims} has "
                f"{dims[self.axis]}"
            )
        if any(blob.dims != dims for blob in bottom):
            raise Error(f"its bottoms must have one shape, not {[blob.dims for blob in bottom]}")
        sizes = self._top_sizes(math.prod(dims[: self.axis]), dims[self.axis + 1 :])
        for blob in top:
            blob.reshape(*dims[: self.axis], self.outputs, *sizes)

    def lower(self, g: Lowering) -> Sequence[Value]:
        tops = []
        for index, x in enumerate(g.bottoms()):
            y = self._convolve(g, self._batched(g, x), g.like_top(index), self.transposed)
            if len(self.blobs) > 1:
                y = g.map(y + per_channel(g.parameter(1)))
            tops.append(y if self.axis == 1 else g.view_as(y, g.like_top(index)))
        return tops

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [self._gradient(g, index) for index in range(len(g.bottom_blobs))]

    def _gradient(self, g: Lowering, index: int) -> Value:
        x, dy = self._batched(g, g.bottom(index)), self._batched(g, g.dy(index))
        image, result = (dy, x) if self.transposed else (x, dy)
        fields: Any = {"x": image, "dy": result, "window": self.window, "groups": self.groups}
        g.learn_sum(1, lambda: dy, CHANNEL)
        g.learn(0, lambda like, total: g.op(ops.FilterGradient, like, total=total, **fields))
        dx = self._convolve(g, dy, g.like_bottom(index), not self.transposed)
        return dx if self.axis == 1 else g.view_as(dx, g.like_bottom(index))

    def _convolve(self, g: Lowering, x: Value, like: Value, transposed: bool) -> Value:
        return g.op(
            ops.Convolve,
            self._like_batched(like),
            x=x,
            weights=g.parameter(0),
            window=self.window,
            groups=self.groups,
            transposed=transposed,
            trains=self.needs_backward and self.phase == pb.TRAIN,
        )

    def _batched(self, g: Lowering, x: Value) -> Value:
        return x if self.axis == 1 else g.view_as(x, self._like_batched(x))

    def _like_batched(self, x: Value) -> Value:
        size = x.size
        return (
            x
            if self.axis == 1
            else Value(lambda: self._images(size()), 2 + len(self.window.kernel))
        )

    def _groups(self) -> int:
        return self.param.convolution_param.group

    def _bias_shape(self) -> Shape:
        return (self.outputs,)

    def _weight_shape(self) -> Shape:
        raise NotImplementedError

    def _top_sizes(self, batch: int, sizes: Shape) -> Shape:
        raise NotImplementedError


@register("Convolution")
class Convolution(_Filtering):
    """y[o, p] = bias[o] + Σ weights[o, c, t] * x[c, p * stride - pad + t * dilation].

    The sum is over the taps t and the channels c of output o's group. Weights are
    (num_output, channels / group, kernel...), and each spatial size becomes
    (size + 2 pad - dilation (kernel - 1) - 1) / stride + 1. Axes before `axis` are batch axes.
    """

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self._plane = plane_of(self.window) if self.axis == len(bottom) == 1 else None
        self._most_pixels = MAX_ELEMENTS // max(self.channels, self.outputs)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, plane = bottom[0].dims, self._plane
        if plane and len(dims) == 4:
            batch, channels, height, width = dims
            extent_h, extent_w, stride_h, stride_w, pad_h, pad_w = plane
            rows, columns = height + 2 * pad_h, width + 2 * pad_w
            fits = height and width and rows >= extent_h and columns >= extent_w
            pixels = batch * rows * columns
            if fits and channels == self.channels and 0 < pixels <= self._most_pixels:
                rows, columns = (rows - extent_h) // stride_h, (columns - extent_w) // stride_w
                top[0].dims = batch, self.outputs, rows + 1, columns + 1
                return
        super().reshape(bottom, top)

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return len(top) * top[0].count * self.blobs[0].count // self.outputs

    def _weight_shape(self) -> Shape:
        return self.outputs, self.channels // self.groups

    def _top_sizes(self, batch: int, sizes: Shape) -> Shape:
        positions = _positions(self.window, sizes)
        check_reach(self.window, (batch, self.channels, *sizes), positions)
        return positions


@register("DepthwiseConvolution")
class DepthwiseConvolution(Convolution):
    """A fork's name for Convolution, meant for `group` equal to the number of channels."""


@register("ConvolutionDepthwise")
class ConvolutionDepthwise(Convolution):
    """A fork's Convolution with one group for each channel, whatever `group` says."""

    def _groups(self) -> int:
        self.outputs = self.outputs or self.channels
        return self.channels


@register("Deconvolution")
class Deconvolution(_Filtering):
    """The transpose of Convolution: y[o, p * stride - pad + t * dilation] += w[c, o, t] * x[c, p].

    Weights are (channels, num_output / group, kernel...), and each spatial size becomes
    stride (size - 1) + dilation (kernel - 1) + 1 - 2 pad.
    """

    transposed = True

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return len(bottom) * bottom[0].count * self.blobs[0].count // self.channels

    def _weight_shape(self) -> Shape:
        return self.channels, self.outputs // self.groups

    def _top_sizes(self, batch: int, sizes: Shape) -> Shape:
        grown = tuple(
            stride * (size - 1) + dilation * (kernel - 1) + 1 - 2 * pad
            for size, kernel, stride, pad, dilation in zip(sizes, *self.window, strict=True)
        )
        check_reach(self.window, (batch, self.outputs, *grown), sizes)
        return grown


@register("Im2col")
class Im2col(_Windowed):
    """y[c * taps + t, p] = x[c, p * stride - pad + t * dilation]: each window becomes a column.

    The spatial sizes are those of a Convolution with the same fields.
    """

    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self._check_rank(bottom[0])
        shape = self._images(bottom[0].dims)
        self.positions = _positions(self.window, shape[2:])
        check_reach(self.window, shape, self.positions)
        self.columns = (*shape[:2], math.prod(self.window.kernel), *self.positions)
        top[0].reshape(*bottom[0].dims[: self.axis], shape[1] * self.columns[2], *self.positions)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.viewed(self._images(bottom[0].dims)).read()
        columns = top[0].values.viewed(self.columns).write()
        columns[...] = 0
        for pixels, places in self._overlaps(x.shape[2:]):
            columns[places] = x[pixels]

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            columns = top[0].gradient.read().reshape(self.columns)
            shape = self._images(bottom[0].dims)
            total = self.xp.zeros(shape, dtype=columns.dtype, device=self.backend.device)
            for pixels, places in self._overlaps(shape[2:]):
                total[pixels] += columns[places]
            bottom[0].gradient.assign(total)

    def _overlaps(self, sizes: Shape) -> Iterator[tuple[tuple, tuple]]:
        """For each tap, the pixels of the image that it visits, and their places in the columns."""
        for number, tap in enumerate(np.ndindex(*self.window.kernel)):
            pixels, places = [], []
            axes = zip(tap, sizes, self.positions, *self.window[1:], strict=True)
            for index, size, count, stride, pad, dilation in axes:
                offset = index * dilation - pad
                first, end = max(-(offset // stride), 0), min(-((offset - size) // stride), count)
                pixels.append(slice(offset + first * stride, offset + end * stride, stride))
                places.append(slice(first, end))
            if all(place.start < place.stop for place in places):
                yield (..., *pixels), (..., number, *places)
