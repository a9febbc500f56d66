"""Pooling by maximum, by average or at random."""

import math
from collections.abc import Sequence

from recaffe.backends.tensor import Array, Shape
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.windows import check_reach, pooling_window

MAX = pb.PoolingParameter.MAX
AVE = pb.PoolingParameter.AVE
STOCHASTIC = pb.PoolingParameter.STOCHASTIC


@register("Pooling")
class Pooling(Layer):
    """One value from each window of each channel, over two spatial axes or three.

    MAX takes the largest; an optional second top holds its index within the plane. AVE divides the
    sum by the window's overlap with the padded image. STOCHASTIC picks an element with probability
    in proportion to its value in TRAIN, and gives Σx² / Σx in TEST. Each size becomes
    (size + 2 pad - kernel) / stride + 1, rounded **up** unless `round_mode` says otherwise.
    """

    fields = ("pooling_param",)
    top_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.pooling_param
        self.method = param.pool
        self.rounds_up = param.round_mode == param.CEIL and param.ceil_mode
        if len(top) == 2 and self.method != MAX:
            raise Error("only MAX pooling has a second top")
        self.winners = self.add_buffer()
        self.replayable = self.method != STOCHASTIC
        if self.method == STOCHASTIC:
            self.backward_reads = Reads.BOTH
            self.like_bottom, self.like_top = self.add_buffer(), self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) not in (4, 5):
            raise Error(f"its bottom must have 4 axes (5 for 3-D pooling), but is {dims}")
        self.window = pooling_window(self.param.pooling_param, dims[2:])
        positions = self._positions(dims[2:])
        check_reach(self.window, dims, positions)
        for blob in top:
            blob.reshape(dims[:2] + positions)
        if self.method != AVE:
            self.winners.resize(top[0].dims)
        if self.method == STOCHASTIC:
            self.like_bottom.resize(dims)
            self.like_top.resize(top[0].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x, y = bottom[0].values, top[0].values
        if self.method == AVE:
            self.backend.average_pool(x, y, self.window)
        elif self.method == MAX:
            needed = self.needs_backward or len(top) == 2
            self.backend.max_pool(x, y, self.window, self.winners if needed else None)
            if len(top) == 2:
                self.backend.copy(self.winners, top[1].values)
        elif self.phase == pb.TRAIN:
            y.assign(self._sample(x.read()))
        else:
            y.assign(self._inverse_mean(x.read()) * self._mean(x.read() ** 2))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        dy, dx = top[0].gradient, bottom[0].gradient
        if self.method == AVE:
            self.backend.average_pool_backward(dy, dx, self.window)
        elif self.method == MAX or self.phase == pb.TRAIN:
            self.backend.max_pool_backward(self.winners, dy, dx, self.window)
        else:
            x = bottom[0].values.read()
            share = dy.read() * self._inverse_mean(x)
            through_squares = 2 * x * self._mean_backward(share)
            dx.assign(through_squares - self._mean_backward(share * top[0].values.read()))

    def _positions(self, sizes: Shape) -> Shape:
        positions = []
        for size, kernel, stride, pad, _ in zip(sizes, *self.window, strict=True):
            slack = size + 2 * pad - kernel
            count = (-(-slack // stride) if self.rounds_up else slack // stride) + 1
            if (count - 1) * stride >= size + pad:
                # Caffe drops a last window that misses the image only if some axis is padded.
                if any(self.window.pad):
                    count -= 1
                elif size:
                    warn(
                        f"{self.place}: the size is rounded up, so the last window lies outside "
                        f"the image of size {sizes} and holds no value. Set round_mode: FLOOR."
                    )
            positions.append(count)
        return tuple(positions)

    def _sample(self, x: Array) -> Array:
        # Of values divided by exponential noise, each is largest in proportion to its size.
        xp, shape = self.xp, self.like_bottom.shape
        noise = self.backend.from_host(self.rng.standard_exponential(shape) + 1e-30)
        self.like_bottom.assign(x / noise)
        self.backend.max_pool(self.like_bottom, self.like_top, self.window, self.winners)
        planes = math.prod(shape[:2])
        winners = xp.astype(self.winners.read(), xp.int64)
        winners = winners.reshape(planes, math.prod(self.winners.shape[2:]))
        x = x.reshape(planes, math.prod(shape[2:]))
        return xp.take_along_axis(x, xp.clip(winners, 0, None), axis=1) * (winners >= 0)

    def _mean(self, x: Array) -> Array:
        self.like_bottom.assign(x)
        self.backend.average_pool(self.like_bottom, self.like_top, self.window)
        return self.like_top.read()

    def _inverse_mean(self, x: Array) -> Array:
        mean = self._mean(x)
        return self.xp.where(mean > 0, 1 / mean, self.xp.zeros_like(mean))

    def _mean_backward(self, dy: Array) -> Array:
        self.like_top.assign(dy)
        self.backend.average_pool_backward(self.like_top, self.like_bottom, self.window)
        return self.like_bottom.read()
