"""FlowNet's layers that move pixels: Resample and FlowWarp; and ChannelNorm."""

import math
from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.layers.indices import send_zeros
from recaffe.schedule.values import Array

_Filters = pb.ResampleParameter
#: For each pixel of a row or column of the top, the bottom's pixels and their weights.
Taps = tuple[np.ndarray, np.ndarray]


@register("Resample")
class Resample(Layer):
    """Resizes (N, C, H, W) to the size of a second bottom, to `height` and `width`, or by `factor`.

    With s the bottom's size over the top's, column p of the top lies at p s_w + s_h / 2 - 1 / 2 in
    the bottom, and row p at p s_h + s_w / 2 - 1 / 2. The halves are swapped as in FlowNet, whose
    weights learned with that. The filter's weights inside the image are scaled to sum to 1.
    """

    fields = ("resample_param",)
    bottom_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.resample_param
        if param.type == param.AREA:
            raise Error("its type must be NEAREST, LINEAR or CUBIC")
        check_positive(factor=param.factor)
        is_sized = len(bottom) == 2 or param.height or param.width
        if is_sized and param.factor != 1:
            raise Error("factor cannot go with a second bottom, or with height and width")
        if not (is_sized or param.HasField("factor")):
            raise Error("it needs height and width, factor, or a second bottom")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.resample_param
        n, c, *self.before = image_dims(bottom[0])
        if len(bottom) == 2:
            self.after = list(image_dims(bottom[1], "its second bottom")[2:])
        elif param.height or param.width:
            self.after = [param.height, param.width]
        else:
            self.after = [int(size * param.factor) for size in self.before]
        if 0 in self.before + self.after:
            raise Error(f"it cannot resize images of size {self.before} to {self.after}")
        top[0].reshape(n, c, *self.after)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x: Array = bottom[0].values.read_host()
        for axis in (0, 1):
            places, weights = self.taps(axis)
            x = x.swapaxes(2, 3)
            x = sum(x[..., p] * w.astype(x.dtype) for p, w in zip(places.T, weights.T, strict=True))
        top[0].values.assign_host(x)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            dy = top[0].gradient.read_host()
            rows, columns = (self.matrix(axis).astype(dy.dtype) for axis in (0, 1))
            bottom[0].gradient.assign_host(rows.T @ dy @ columns)
        if len(bottom) == 2:
            send_zeros(propagate_down, bottom, 1)

    def matrix(self, axis: int) -> np.ndarray:
        """The taps of the height (0) or width (1), as (the top's size, the bottom's)."""
        places, weights = self.taps(axis)
        matrix = np.zeros((self.after[axis], self.before[axis]))
        np.add.at(matrix, (np.arange(len(places))[:, None], places), weights)
        return matrix

    def taps(self, axis: int) -> Taps:
        param, size = self.param.resample_param, self.before[axis]
        # In float32, which decides where NEAREST rounds.
        steps = np.array(self.before, np.float32) / np.array(self.after, np.float32)
        centres = np.arange(self.after[axis], dtype=np.float32) * steps[axis]
        centres = (centres + steps[1 - axis] / 2 - np.float32(0.5)).astype(np.float64)[:, None]
        if param.type == _Filters.NEAREST:
            return np.clip(np.floor(centres + 0.5), 0, size - 1).astype(int), np.ones_like(centres)
        stretch = float(steps[axis]) if param.antialias and steps.max() > 1 else 1.0
        reach = math.ceil(stretch * (2 if param.type == _Filters.CUBIC else 1))
        places = np.floor(centres).astype(int) + np.arange(1 - reach, reach + 1)
        d = np.abs(places - centres) / stretch
        if param.type == _Filters.CUBIC:
            near, far = (1.5 * d - 2.5) * d * d + 1, -0.5 * (d - 1) * (d - 2) ** 2
            weights = np.select([d <= 1, d < 2], [near, far])
        else:
            weights = np.maximum(1 - d, 0)
        weights *= (places >= 0) & (places < size)
        totals = weights.sum(axis=1, keepdims=True)
        return np.clip(places, 0, size - 1), weights / np.where(totals == 0, np.inf, totals)


@register("FlowWarp")
class FlowWarp(Layer):
    """y[row, column] = x[row + flow[1], column + flow[0]], interpolated linearly.

    Bottoms: x (N, C, H, W) and the flow (N, 2, H, W), in pixels. Beyond the last row or column its
    pixels are repeated for one more, and everywhere else outside x the top is `fill_value`.
    """

    fields = ("flow_warp_param",)
    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, _, height, width = dims = image_dims(bottom[0])
        if bottom[1].dims != (wanted := (n, 2, height, width)):
            raise Error(f"the flow of images {dims} needs the shape {wanted}, not {bottom[1].dims}")
        top[0].reshape(dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.flow_warp_param
        inside, places, across, down = self._corners(bottom)
        a, b, c, d = (bottom[0].values.read_host().reshape(-1)[each] for each in places)
        y = (1 - down) * ((1 - across) * a + across * b) + down * ((1 - across) * c + across * d)
        top[0].values.assign_host(
            np.where(inside, y, 0 if param.fill_value == param.ZERO else np.nan)
        )

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        inside, places, across, down = self._corners(bottom)
        dy = np.where(inside, top[0].gradient.read_host(), 0)
        if propagate_down[0]:
            shares = [v * u for v in (1 - down, down) for u in (1 - across, across)]
            dx = np.zeros(dy.size)
            for each, share in zip(places, shares, strict=True):
                dx += np.bincount(each.ravel(), (dy * share).ravel(), dy.size)
            bottom[0].gradient.assign_host(dx)
        if propagate_down[1]:
            a, b, c, d = (bottom[0].values.read_host().reshape(-1)[each] for each in places)
            slopes = (
                (1 - down) * (b - a) + down * (d - c),
                (1 - across) * (c - a) + across * (d - b),
            )
            bottom[1].gradient.assign_host(np.stack([(dy * s).sum(axis=1) for s in slopes], axis=1))

    def _corners(
        self, bottom: Blobs
    ) -> tuple[np.ndarray, list[np.ndarray], np.ndarray, np.ndarray]:
        """Which pixels come from inside x; the flat places of the four around each, row by row; and
        how far across and down it lies between them."""
        n, c, height, width = bottom[0].dims
        flow = bottom[1].values.read_host()
        x = flow[:, :1] + np.arange(width, dtype=flow.dtype)
        y = flow[:, 1:] + np.arange(height, dtype=flow.dtype)[:, None]
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        across, left = np.modf(np.where(inside, x, 0))
        down, upper = np.modf(np.where(inside, y, 0))
        columns = [np.minimum(left.astype(np.intp) + step, width - 1) for step in (0, 1)]
        rows = [np.minimum(upper.astype(np.intp) + step, height - 1) for step in (0, 1)]
        planes = np.arange(n * c).reshape(n, c, 1, 1) * (height * width)
        return inside, [planes + (r * width + k) for r in rows for k in columns], across, down


@register("ChannelNorm")
class ChannelNorm(Layer):
    """y = sqrt(Σ x²) over the channels: (N, C, H, W) to (N, 1, H, W)."""

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, _, height, width = image_dims(bottom[0])
        top[0].reshape(n, 1, height, width)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read()
        top[0].values.assign(self.xp.sqrt(self.xp.sum(x * x, axis=1, keepdims=True)))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            share = top[0].gradient.read() / (top[0].values.read() + 1e-9)
            bottom[0].gradient.assign(bottom[0].values.read() * share)
