"""Spatial pyramid pooling, made of one Pooling layer for each level."""

import math
import operator
from collections.abc import Sequence

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.layers.combine import folded
from recaffe.layers.pooling import Pooling
from recaffe.lowering import Lowering, like
from recaffe.schedule import ops
from recaffe.schedule.values import Value, late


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
                level._rng = self.rng
            pooled = Blob(backend=self.backend)
            level.setup(bottom, [pooled])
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

    def lower(self, g: Lowering) -> Sequence[Value]:
        pooled = [
            level.pool(g, like(blob), str(n))[0] for n, (level, blob) in enumerate(self.levels)
        ]
        if self.height == 1:
            return pooled
        parts = tuple(g.view_as(part, self._like_flat(n)) for n, part in enumerate(pooled))
        return [g.op(ops.Concat, g.like_top(), parts=parts, axis=1)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [folded(g, operator.add, [self._gradient(g, n) for n in range(self.height)])]

    def _gradient(self, g: Lowering, number: int) -> Value:
        (level, pooled), dy = self.levels[number], g.dy()
        if self.height > 1:
            starts = late(lambda: (0, sum(self.lengths[:number])))
            dy = g.view_as(
                g.op(ops.Crop, self._like_flat(number), x=dy, starts=starts), like(pooled)
            )
        return level.gradient(g, dy, str(number))

    def _like_flat(self, number: int) -> Value:
        return Value(lambda: (self.levels[number][1].dims[0], self.lengths[number]), 2)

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
