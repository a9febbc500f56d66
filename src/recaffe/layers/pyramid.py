"""Spatial pyramid pooling, made of one Pooling layer for each level."""

import math
from collections.abc import Sequence

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.pooling import Pooling


@register("SPP")
class SPP(Layer):
    """Pools each channel into 1, 4, 16, ... bins, so that any image gives a vector of one length.

    Level l has b = 2^l bins a side: its kernel and stride are ceil(size / b), and its pad is
    (kernel * b - size + 1) div 2. The levels are flattened and joined, coarsest first, into a top
    of two axes. With a single level the top is (N, C, 1, 1).
    """

    fields = ("spp_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.spp_param
        self.height = param.pyramid_height
        self._check_size(bottom[0])
        stochastic = param.pool == param.STOCHASTIC
        self.backward_reads = Reads.BOTTOMS if stochastic else Reads.NOTHING
        self.levels: list[tuple[Pooling, Blob]] = []
        for _ in range(self.height):
            definition = pb.LayerParameter(name=self.name, type="Pooling")
            definition.pooling_param.pool = param.PoolMethod.Name(param.pool)  # type: ignore
            level = Pooling(definition, self.context, self.place, self.index)
            level.phase = self.phase
            if stochastic:
                level.rng = self.rng
            pooled = Blob(backend=self.backend)
            level.setup(bottom, [pooled])
            self.buffers += [*level.buffers, pooled.values, pooled.gradient]
            self.levels.append((level, pooled))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self._check_size(bottom[0])
        batch, channels, height, width = bottom[0].dims
        for number, (level, pooled) in enumerate(self.levels):
            window = level.param.pooling_param
            window.kernel_h, window.pad_h = _kernel_and_pad(height, 2**number)
            window.kernel_w, window.pad_w = _kernel_and_pad(width, 2**number)
            window.stride_h, window.stride_w = window.kernel_h, window.kernel_w
            level.reshape(bottom, [pooled])
        self.lengths = [math.prod(pooled.dims[1:]) for _, pooled in self.levels]
        top[0].reshape((batch, channels, 1, 1) if self.height == 1 else (batch, sum(self.lengths)))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        parts = []
        for (level, pooled), length in zip(self.levels, self.lengths, strict=True):
            level.needs_backward = self.needs_backward
            level.forward(bottom, [pooled])
            parts.append(pooled.values.read().reshape(pooled.dims[0], length))
        top[0].values.assign(self.xp.concat(parts, axis=1))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        rest = top[0].gradient.read().reshape(top[0].dims[0], sum(self.lengths))
        total = 0
        for (level, pooled), length in zip(self.levels, self.lengths, strict=True):
            pooled.gradient.assign(rest[:, :length])
            rest = rest[:, length:]
            level.backward([pooled], propagate_down, bottom)
            total = total + bottom[0].gradient.read()
        bottom[0].gradient.assign(total)

    def _check_size(self, blob: Blob) -> None:
        if len(blob.dims) != 4:
            raise Error(f"its bottom must have 4 axes, but is {blob.dims}")
        most = min(blob.dims[2:]).bit_length()
        if not 1 <= self.height <= most:
            raise Error(
                f"pyramid_height is {self.height}, but must be at least 1, and an image of size "
                f"{blob.dims[2:]} has room for {most} levels"
            )


def _kernel_and_pad(size: int, bins: int) -> tuple[int, int]:
    kernel = -(-size // bins)
    pad = (kernel * bins - size + 1) // 2
    if pad >= kernel:
        raise Error(
            f"a side of {size} cannot be cut into {bins} bins: one would hold only padding. Lower "
            f"pyramid_height, or use a larger image."
        )
    return kernel, pad
