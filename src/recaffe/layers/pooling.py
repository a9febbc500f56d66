"""Pooling by maximum, by average or at random."""

from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.limits import MAX_ELEMENTS
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.windows import check_reach, plane_of, pooling_window
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import where
from recaffe.schedule.values import INDEX, Shape, Value, late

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

    fields: tuple[str, ...] = ("pooling_param",)
    top_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.pooling_param
        self.method = param.pool
        self.rounds_up = param.round_mode == param.CEIL and param.ceil_mode
        if len(top) == 2 and self.method != MAX:
            raise Error("only MAX pooling has a second top")
        self.picks = self.method == MAX or (self.method == STOCHASTIC and self.phase == pb.TRAIN)
        if self.method == STOCHASTIC and not self.picks:
            self.backward_reads = Reads.BOTTOMS
        self._is_global = param.global_pooling
        #: SPP gives its levels a new kernel for each size, and none at set-up.
        self._is_fixed = param.HasField("kernel_size") or param.HasField("kernel_h")
        self._plane: tuple[int, ...] | None = None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        if len(dims) == 4 and len(top) == 1 and (shape := self._usual_top(*dims)):
            top[0].dims = shape
            return
        if len(dims) not in (4, 5):
            raise Error(f"its bottom must have 4 axes (5 for 3-D pooling), but is {dims}")
        param, self._plane = self.param.pooling_param, None
        self.window = pooling_window(param, dims[2:])
        self._plane = plane_of(self.window) if self._is_fixed or self._is_global else None
        positions = self._positions(dims[2:])
        check_reach(self.window, dims, positions)
        for blob in top:
            blob.reshape(dims[:2] + positions)

    def lower(self, g: Lowering) -> Sequence[Value]:
        y, winners = self.pool(g, g.like_top(), "", len(g.top_blobs) == 2)
        return [y, g.map(winners)] if len(g.top_blobs) == 2 else [y]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [self.gradient(g, g.dy(), "")]

    def pool(
        self, g: Lowering, like: Value, name: str, wants_winners: bool = False
    ) -> tuple[Value, Value | None]:
        """Bottom 0 pooled, and where the values came from. What it saves has `name` in front."""
        x = g.bottom()
        if not self.picks:
            return (
                self._mean(g, x, like) if self.method == AVE else self._ratio(g, x, like)[0]
            ), None
        if self.method == STOCHASTIC:
            # Of values divided by exponential noise, each is largest in proportion to its size.
            x = g.map(x / g.draw(f"{name}noise", x, self._noise))
        needed = wants_winners or g.needs_backward or self.method == STOCHASTIC
        winners = like.alike(INDEX) if needed else None
        y = g.op(ops.MaxPool, like, x=x, window=self._window(), winners=winners)
        if winners is not None:
            g.save(f"{name}winners", winners)
        if self.method == STOCHASTIC:
            y = g.op(ops.Take, like, x=g.bottom(), indices=winners)
        return y, winners

    def gradient(self, g: Lowering, dy: Value, name: str) -> Value:
        if self.picks:
            winners, window = g.saved(f"{name}winners", dy.alike(INDEX)), self._window()
            return g.op(ops.MaxPoolGradient, g.like_bottom(), dy=dy, winners=winners, window=window)
        if self.method == AVE:
            return self._mean(g, dy, g.like_bottom(), transposed=True)
        x = g.bottom()
        y, inverse = self._ratio(g, x, dy)
        direct, through_sum = (
            self._mean(g, g.map(term), x, transposed=True)
            for term in (dy * inverse, dy * inverse * y)
        )
        return g.map(2 * x * direct - through_sum)

    def _window(self) -> Window:
        """For an op. One that is `late` makes a new op at each size."""
        return self.window if self._is_fixed else late(lambda: self.window)

    def _usual_top(self, batch: int, channels: int, height: int, width: int) -> Shape | None:
        """The top's shape, unless the definition must be read or something needs checking."""
        if self._plane is None:
            return None
        if self._is_global:
            self.window = Window((height, width), (1, 1), (0, 0), (1, 1))
            return (batch, channels, 1, 1) if batch * channels * height * width else None
        kernel_h, kernel_w, stride_h, stride_w, pad_h, pad_w = self._plane
        slack_h, slack_w = height + 2 * pad_h - kernel_h, width + 2 * pad_w - kernel_w
        if self.rounds_up:
            rows, columns = -(-slack_h // stride_h), -(-slack_w // stride_w)
        else:
            rows, columns = slack_h // stride_h, slack_w // stride_w
        fits = height and width and slack_h >= 0 and slack_w >= 0
        is_inside = rows * stride_h < height + pad_h and columns * stride_w < width + pad_w
        padded = batch * channels * (height + pad_h + kernel_h) * (width + pad_w + kernel_w)
        is_usual = fits and is_inside and 0 < padded <= MAX_ELEMENTS
        return (batch, channels, rows + 1, columns + 1) if is_usual else None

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

    def _noise(self, shape: Shape) -> np.ndarray:
        return self.rng.standard_exponential(shape) + 1e-30

    def _mean(self, g: Lowering, x: Value, like: Value, transposed: bool = False) -> Value:
        window = self._window()
        return g.op(ops.AveragePool, like, x=x, window=window, transposed=transposed)

    def _ratio(self, g: Lowering, x: Value, like: Value) -> tuple[Value, Value]:
        """Σx² / Σx, and 1 over the mean of x."""
        mean = self._mean(g, x, like)
        inverse = g.map(where(mean > 0, 1 / mean, 0.0))
        return g.map(inverse * self._mean(g, g.map(x * x), like)), inverse
