"""Layers that rescale channels: Normalize, BN and Axpy."""

import math
from collections.abc import Sequence

from recaffe.backends.arguments import BatchStatistics, Finish
from recaffe.backends.tensor import Array, Shape, Tensor
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.roles import ChannelAffine

_ONES = pb.FillerParameter(type="constant", value=1)


@register("Normalize", "NormalizeBBox")
class Normalize(Layer):
    """SSD's L2 normalisation: y = scale x / sqrt(sum(x²) + eps), for (N, C, ...).

    The sum runs over the channels of each pixel, or over a whole item with `across_spatial`. The
    parameter `scale` has the shape (C), or is one number with `channel_shared`, and starts at 1.
    """

    fields = ("norm_param", "normalize_bbox_param")
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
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
        self.scale_shape = (self.blobs[0].count,) + (1,) * (rank - 2)
        top[0].reshape(bottom[0].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read()
        y = x * self._inverse_norm(x)
        y *= self.xp.reshape(self.blobs[0].values.read(), self.scale_shape)
        top[0].values.assign(y)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        xp, x, dy = self.xp, bottom[0].values.read(), top[0].gradient.read()
        inverse_norm = self._inverse_norm(x)
        unit = x * inverse_norm
        if (dscale := self.wanted_gradient(0)) is not None:
            axes = tuple(axis for axis in range(x.ndim) if self.shared or axis != 1)
            dscale.accumulate(xp.sum(dy * unit, axis=axes))
        if propagate_down[0]:
            dunit = dy * xp.reshape(self.blobs[0].values.read(), self.scale_shape)
            along = xp.sum(dunit * unit, axis=self.axes, keepdims=True)
            bottom[0].gradient.assign((dunit - unit * along) * inverse_norm)

    def _inverse_norm(self, x: Array) -> Array:
        return 1 / self.xp.sqrt(self.xp.sum(x * x, axis=self.axes, keepdims=True) + self.eps)


@register("BN")
class BN(Layer, ChannelAffine):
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
            fillers = [param.slope_filler, param.bias_filler, None, _ONES if param.frozen else None]
        else:
            self.eps = 1e-9
            self.uses_batch = param.bn_mode == pb.BNParameter.LEARN
            fillers = [param.scale_filler, param.shift_filler]
        self.in_place = not self.uses_batch
        self.fusable = not self.uses_batch and len(top) == 1
        for filler in fillers:
            self.add_parameter(shape, filler)
        self.mean, self.variance, self.factor, self.offset = (self.add_buffer() for _ in range(4))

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
        for buffer in self.buffers:
            buffer.resize((self.channels,))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if not self.uses_batch:
            self.backend.apply(bottom[0].values, top[0].values, self._folded())
            for blob in top[1:]:
                blob.values.clear()
            return
        self.backend.batch_norm(bottom[0].values, top[0].values, self._statistics())
        measured = (self.mean, self.variance)
        for blob, statistic in zip(top[1:], measured, strict=False):
            blob.values.assign(statistic.read())
        momentum = self.param.bn_param.momentum
        for blob, statistic in zip(self.blobs[2:], measured, strict=False):
            stored = self._flat(blob.values).read()
            blob.values.assign(momentum * stored + (1 - momentum) * statistic.read())

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        x, dy = bottom[0].values, top[0].gradient
        wanted = (self.wanted_gradient(0), self.wanted_gradient(1))
        dscale, dshift = (None if tensor is None else self._flat(tensor) for tensor in wanted)
        if self.uses_batch:
            dx = bottom[0].gradient if propagate_down[0] else Tensor(self.backend, x.shape)
            self.backend.batch_norm_backward(x, dy, dx, self._statistics(), dscale, dshift)
            return
        if dscale is not None:
            mean, std = self._stored_statistics()
            spread = (self.channels,) + (1,) * (len(x.shape) - 2)
            centred = x.read() - self.xp.reshape(mean, spread)
            others = (0, *range(2, len(x.shape)))
            dscale.accumulate(self.xp.sum(dy.read() * centred, axis=others) / std)
        if dshift is not None:
            self.backend.sum_channels(dy, None, dshift)
        if propagate_down[0]:
            self.backend.apply(dy, bottom[0].gradient, Finish(scale=self._folded().scale))

    def channel_terms(self) -> tuple[Array, Array]:
        scale, shift = (self._flat(blob.values).read() for blob in self.blobs[:2])
        mean, std = self._stored_statistics()
        return scale / std, shift - mean * scale / std

    def _folded(self) -> Finish:
        for buffer, term in zip((self.factor, self.offset), self.channel_terms(), strict=True):
            buffer.assign(term)
        return Finish(self.factor, self.offset)

    def _stored_statistics(self) -> tuple[Array, Array]:
        """The mean and the standard deviation; 0 and 1 for SegNet's layer, which stores none."""
        if not self.stores_statistics:
            scale = self._flat(self.blobs[0].values).read()
            return self.xp.zeros_like(scale), self.xp.ones_like(scale)
        mean, variance = (self._flat(blob.values).read() for blob in self.blobs[2:])
        return mean, self.xp.sqrt(variance + self.eps)

    def _statistics(self) -> BatchStatistics:
        scale, shift = (self._flat(blob.values) for blob in self.blobs[:2])
        return BatchStatistics(self.mean, self.variance, self.eps, scale, shift)

    def _flat(self, tensor: Tensor) -> Tensor:
        return tensor.viewed((self.channels,))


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
        self.gate_shape: Shape = x[:2] + (1,) * (len(x) - 2)
        top[0].reshape(x)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].dims[0] == 1:  # The gate is then a factor for each channel.
            gate = bottom[0].values.viewed((bottom[0].count,))
            self.backend.apply(
                bottom[1].values, top[0].values, Finish(gate, None, bottom[2].values)
            )
            return
        a, x, y = (blob.values.read() for blob in bottom)
        result = x * self.xp.reshape(a, self.gate_shape)
        result += y
        top[0].values.assign(result)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        a, x, dy = bottom[0].values.read(), bottom[1].values.read(), top[0].gradient.read()
        if propagate_down[0]:
            spatial = tuple(range(2, x.ndim))
            bottom[0].gradient.assign(self.xp.sum(dy * x, axis=spatial) if spatial else dy * x)
        if propagate_down[1]:
            bottom[1].gradient.assign(dy * self.xp.reshape(a, self.gate_shape))
        if propagate_down[2]:
            bottom[2].gradient.assign(dy)


def _channels(blob: Blob, expected: int | None = None) -> int:
    """The size of axis 1, which must be the `expected` one if there is any."""
    if len(blob.dims) < 2:
        raise Error(f"its bottom must have at least 2 axes, but has the shape {blob.dims}")
    if expected is not None and blob.dims[1] != expected:
        raise Error(f"its parameters are for {expected} channels, but its bottom is {blob.dims}")
    return blob.dims[1]
