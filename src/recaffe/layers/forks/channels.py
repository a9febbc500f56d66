"""Layers that rescale channels: Normalize, BN and Axpy."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.normalization import batch_statistics, normalize_batch
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, ITEM_AND_CHANNEL, SCALAR, Broadcast, per_channel, sqrt
from recaffe.schedule.values import Term, Value

_ONES = pb.FillerParameter(type="constant", value=1)


@register("Normalize", "NormalizeBBox")
class Normalize(Layer):
    """SSD's L2 normalisation: y = scale x / sqrt(sum(x²) + eps), for (N, C, ...).

    The sum runs over the channels of each pixel, or over a whole item with `across_spatial`. The
    parameter `scale` has the shape (C), or is one number with `channel_shared`, and starts at 1.
    With `normalize_param` it is NormFace's instead: over the channels, with eps 1e-6 and no scale.
    """

    fields = ("norm_param", "normalize_bbox_param", "normalize_param")
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        if self.param.HasField("normalize_param"):
            if (kind := self.param.normalize_param.normalize_type) != "L2":
                raise Error(f'normalize_type must be "L2", not {kind!r}')
            self.eps, self.across_spatial, self.shared = 1e-6, False, True
            return
        param = self.param.norm_param
        if self.param.HasField("normalize_bbox_param"):
            param = self.param.normalize_bbox_param
        self.eps, self.across_spatial = param.eps, param.across_spatial
        self.shared = param.channel_shared
        self.channels = _channels(bottom[0])
        filler = param.scale_filler if param.HasField("scale_filler") else _ONES
        self.add_parameter(() if self.shared else (self.channels,), filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        _channels(bottom[0], None if self.shared else self.channels)
        rank = len(bottom[0].dims)
        self.axes = tuple(range(1, rank)) if self.across_spatial else (1,)
        top[0].reshape(bottom[0].dims)

    def lower(self, g: Lowering) -> Sequence[Value]:
        return [g.map(self._unit(g) * self._scale(g))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = g.dy()
        g.learn_sum(0, lambda: dy * self._unit(g), SCALAR if self.shared else CHANNEL)
        return [self._unit(g, g.map(dy * self._scale(g)))]

    def _scale(self, g: Lowering) -> Term | float:
        return Broadcast(g.parameter(0), SCALAR if self.shared else CHANNEL) if self.blobs else 1.0

    def _unit(self, g: Lowering, dy: Value | None = None) -> Value:
        """x over its norm, or with `dy` the gradient of that."""
        x = g.bottom()
        if not self.across_spatial:
            return g.op(ops.Normalize, x, x=x, dy=dy, eps=self.eps)
        size = x.size
        rows = g.view(x, lambda: (size()[0], math.prod(size()[1:])), 2)
        slopes = None if dy is None else g.view_as(dy, rows)
        return g.view_as(g.op(ops.Normalize, rows, x=rows, dy=slopes, eps=self.eps), x)


@register("BN")
class BN(Layer):
    """Batch normalisation with its own scale and shift: y = scale (x - mean) / std + shift.

    Two forks use the name, and the fields tell them apart. Each parameter is (1, C, 1, 1).

    SegNet's (`bn_mode`, `scale_filler`, `shift_filler`) has scale and shift only. LEARN uses the
    batch's statistics in either phase, with eps 1e-9; a second and third top receive the mean and
    the variance. INFERENCE is y = scale x + shift.

    PSPNet's (any other definition) also stores mean and variance, which it uses in TEST or if
    `frozen`. Otherwise it uses the batch's, and moves the stored ones towards them:
    stored = momentum stored + (1 - momentum) batch. Nothing learns in a frozen layer.
    """

    fields = ("bn_param",)
    top_count = Count(1, 3)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.bn_param
        written = {field.name for field, _ in param.ListFields()}
        #: Whether this is PSPNet's layer.
        self.stores_statistics = not written & {"bn_mode", "scale_filler", "shift_filler"}
        self.channels = _channels(bottom[0])
        shape = (1, self.channels, 1, 1)
        if self.stores_statistics:
            Count(1, 1).check(len(top), "top")
            self.eps = param.eps
            self.uses_batch = self.phase == pb.TRAIN and not param.frozen
            self.statistics = (2, 3) if self.uses_batch else ()
            fillers = [param.slope_filler, param.bias_filler, None, _ONES if param.frozen else None]
        else:
            self.eps = 1e-9
            self.uses_batch = param.bn_mode == pb.BNParameter.LEARN
            fillers = [param.scale_filler, param.shift_filler]
        self.in_place = not self.uses_batch
        for filler in fillers:
            self.add_parameter(shape, filler)

    def param_specs(self) -> Sequence[pb.ParamSpec]:
        if not self.stores_statistics:
            return self.param.param
        specs = [pb.ParamSpec() for _ in range(max(4, len(self.param.param)))]
        for spec, written in zip(specs, self.param.param, strict=False):
            spec.CopyFrom(written)
        for spec in specs[0 if self.param.bn_param.frozen else 2 :]:
            spec.lr_mult = spec.decay_mult = 0
        return specs

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        _channels(bottom[0], self.channels)
        top[0].reshape(bottom[0].dims)
        for blob in top[1:]:
            blob.reshape(1, self.channels, 1, 1)

    def lower(self, g: Lowering) -> Sequence[Value]:
        others = range(1, len(g.top_blobs))
        if not self.uses_batch:
            mean, std = self._stored_statistics(g)
            factor = per_channel(g.parameter(0)) / std
            y = g.map(g.bottom() * factor + (per_channel(g.parameter(1)) - mean * factor))
            return [y, *(g.map(0.0, g.like_top(index)) for index in others)]
        op = normalize_batch(g, self.channels, self.eps, scale=g.parameter(0), shift=g.parameter(1))
        measured, momentum = (op.mean, op.variance), self.param.bn_param.momentum
        for index, statistic in zip(range(2, len(self.blobs)), measured, strict=False):
            g.set_parameter(index, g.parameter(index) * momentum + (1 - momentum) * statistic)
        return [op.y, *(g.view_as(measured[index - 1], g.like_top(index)) for index in others)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = g.dy()
        g.learn_sum(1, lambda: dy, CHANNEL)
        if not self.uses_batch:
            mean, std = self._stored_statistics(g)
            g.learn_sum(0, lambda: dy * (g.bottom() - mean) / std, CHANNEL)
            return [g.map(dy * (per_channel(g.parameter(0)) / std))]
        fields = batch_statistics(g, self.channels, self.eps)
        dx, dscale = g.like_bottom(), Value.of_shape(self.channels)
        g.emit(ops.BatchNormGradient, dy=dy, scale=g.parameter(0), dx=dx, dscale=dscale, **fields)
        g.learn(0, lambda like, total: g.map(dscale if total is None else total + dscale, like))
        return [dx]

    def _stored_statistics(self, g: Lowering) -> tuple[Any, Any]:
        """The mean and the standard deviation; 0 and 1 for SegNet's layer, which stores none."""
        if not self.stores_statistics:
            return 0.0, 1.0
        return per_channel(g.parameter(2)), sqrt(per_channel(g.parameter(3)) + self.eps)


@register("Axpy")
class Axpy(Layer):
    """SENet's gated sum: top = a x + y, from the bottoms a, x and y.

    x and y are (N, C, H, W), and a is (N, C) or (N, C, 1, 1).
    """

    fields = ()
    bottom_count = Count(3, 3)
    backward_reads = Reads.BOTTOMS

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        a, x, y = (blob.dims for blob in bottom)
        if x != y:
            raise Error(f"its second and third bottoms must have one shape, not {x} and {y}")
        if len(x) < 2 or a[:2] != x[:2] or math.prod(a[2:]) != 1:
            raise Error(
                f"its first bottom must hold one factor for each item and channel of {x}, but has "
                f"the shape {a}"
            )
        self.by_gate = (1, x[0] * x[1], math.prod(x[2:]))
        top[0].reshape(x)

    def lower(self, g: Lowering) -> Sequence[Value]:
        a, x, y = g.bottoms()
        return [g.map(x * Broadcast(a, ITEM_AND_CHANNEL) + y)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = g.dy()
        products = g.view(g.map(dy * g.bottom(1)), lambda: self.by_gate, 3)
        da = g.sum(products, CHANNEL, g.like_bottom(0))
        return [da, g.map(dy * Broadcast(g.bottom(0), ITEM_AND_CHANNEL)), dy]


def _channels(blob: Blob, expected: int | None = None) -> int:
    """The size of axis 1, which must be the `expected` one if there is any."""
    if len(blob.dims) < 2:
        raise Error(f"its bottom must have at least 2 axes, but has the shape {blob.dims}")
    if expected is not None and blob.dims[1] != expected:
        raise Error(f"its parameters are for {expected} channels, but its bottom is {blob.dims}")
    return blob.dims[1]
