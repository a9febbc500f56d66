"""Layers that change a map's resolution: Interp and Upsample."""

from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims
from recaffe.schedule.values import Array


@register("Interp")
class Interp(Layer):
    """Bilinear resizing with aligned corners, as in DeepLab and PSPNet: (N, C, H, W) to any size.

    Output pixel i lies at input position i (H - 1) / (H' - 1). The new size is that of a second
    bottom; else (H - 1) / `shrink_factor` + 1, then (H - 1) `zoom_factor` + 1; else `height` and
    `width`. Negative `pad_beg` and `pad_end` crop the input first.
    """

    fields = ("interp_param",)
    bottom_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.interp_param
        if param.pad_beg > 0 or param.pad_end > 0:
            raise Error("pad_beg and pad_end can only crop, so they cannot be positive")
        zooms, shrinks = param.HasField("zoom_factor"), param.HasField("shrink_factor")
        has_size = param.HasField("height") and param.HasField("width")
        #: The top's height and width, if the definition fixes them. One factor alone beats them.
        self.size: tuple[int, int] | None = None
        check_positive(zoom_factor=param.zoom_factor, shrink_factor=param.shrink_factor)
        if len(bottom) == 2:
            return
        if has_size and zooms == shrinks:
            check_positive(height=param.height, width=param.width)
            self.size = (param.height, param.width)
        elif not (zooms or shrinks):
            raise Error("it needs zoom_factor, shrink_factor, height and width, or a second bottom")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.interp_param
        n, c, *sizes = image_dims(bottom[0])
        self.cropped = [size + param.pad_beg + param.pad_end for size in sizes]
        if min(self.cropped) <= 0:
            raise Error(f"no pixel of the shape {bottom[0].dims} is left to interpolate from")
        scaled = [
            (size - 1) // param.shrink_factor * param.zoom_factor + 1 for size in self.cropped
        ]
        like = image_dims(bottom[1], "its second bottom")[2:] if len(bottom) == 2 else None
        top[0].reshape(n, c, *(like or self.size or scaled))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read()
        for axis in (3, 2):
            low, high, share = map(self.backend.from_host, self._taps(axis, top[0].dims[axis]))
            first = self.xp.take(x, low, axis=axis)
            x = self.xp.take(x, high, axis=axis)
            x -= first
            x *= share if axis == 3 else share[:, None]
            x += first
        top[0].values.assign(x)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            rows, columns = (self._matrix(axis, bottom, top) for axis in (2, 3))
            bottom[0].gradient.assign(rows.T @ top[0].gradient.read() @ columns)
        if len(bottom) == 2 and propagate_down[1]:
            bottom[1].gradient.clear()

    def _taps(self, axis: int, new_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each output position, its two neighbours and the share of the second."""
        last = self.cropped[axis - 2] - 1
        position = np.arange(new_size) * last / max(new_size - 1, 1)
        low = position.astype(np.int64)
        start = -self.param.interp_param.pad_beg
        return low + start, np.minimum(low + 1, last) + start, position - low

    def _matrix(self, axis: int, bottom: Blobs, top: Blobs) -> Array:
        """The interpolation along one axis, as a matrix of shape (new size, old size)."""
        low, high, share = self._taps(axis, top[0].dims[axis])
        matrix = np.zeros((len(low), bottom[0].dims[axis]))
        matrix[np.arange(len(low)), low] = 1 - share
        matrix[np.arange(len(low)), high] += share
        return self.backend.from_host(matrix)


@register("Upsample")
class Upsample(Layer):
    """Enlarges (N, C, H, W) by `scale`, or by `scale_h` and `scale_w`.

    With one bottom it repeats each pixel, as in YOLO. With two it is SegNet's unpooling: the
    second is the index top of a MAX Pooling layer, each value goes to its index, and the rest is
    zero. There `upsample_h` and `upsample_w` give the size outright, and `pad_out_h` and
    `pad_out_w` take one row or column off it.
    """

    fields = ("upsample_param",)
    bottom_count = Count(1, 2)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.upsample_param
        for pair in (("scale_h", "scale_w"), ("upsample_h", "upsample_w")):
            if param.HasField(pair[0]) != param.HasField(pair[1]):  # type: ignore[arg-type]
                raise Error(f"{pair[0]} and {pair[1]} must be given together")
        scale = param.stride if param.HasField("stride") else param.scale
        scales = (param.scale_h, param.scale_w) if param.HasField("scale_h") else (scale, scale)
        for value in scales:
            check_positive(scale=value)
            if value != int(value):
                raise Error(f"scale must be a whole number, but is {value:g}")
        self.scales = (int(scales[0]), int(scales[1]))
        self.trim = (int(param.pad_out_h), int(param.pad_out_w))
        self.size = (param.upsample_h, param.upsample_w) if param.HasField("upsample_h") else None
        if self.size:
            check_positive(upsample_h=self.size[0], upsample_w=self.size[1])
        if len(bottom) == 1:
            self.backward_reads = Reads.NOTHING
            if self.size or any(self.trim):
                raise Error(
                    "upsample_h, upsample_w, pad_out_h and pad_out_w are for unpooling, which "
                    "needs the pooling layer's indices as a second bottom"
                )

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        n, c, h, w = image_dims(bottom[0])
        if len(bottom) == 2 and bottom[1].dims != bottom[0].dims:
            raise Error(f"the indices have the shape {bottom[1].dims}, the values {bottom[0].dims}")
        scaled = (h * self.scales[0] - self.trim[0], w * self.scales[1] - self.trim[1])
        top[0].reshape(n, c, *(self.size or scaled))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if len(bottom) == 1:
            x = self.xp.repeat(bottom[0].values.read(), self.scales[1], axis=3)
            top[0].values.assign(self.xp.repeat(x, self.scales[0], axis=2))
            return
        targets = self._targets(bottom, top)
        y = top[0].values.write_host().reshape(-1)
        y[:] = 0
        y[targets] = bottom[0].values.read_host().reshape(-1)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if len(bottom) == 2 and propagate_down[1]:
            bottom[1].gradient.clear()
        if not propagate_down[0]:
            return
        if len(bottom) == 2:
            dy = top[0].gradient.read_host().reshape(-1)
            bottom[0].gradient.assign_host(dy[self._targets(bottom, top)])
            return
        n, c, h, w = bottom[0].dims
        dy = self.xp.reshape(top[0].gradient.read(), (n, c, h, self.scales[0], w, self.scales[1]))
        bottom[0].gradient.assign(self.xp.sum(dy, axis=(3, 5)))

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0

    def _targets(self, bottom: Blobs, top: Blobs) -> np.ndarray:
        """Where in the flattened top each value belongs."""
        n, c, h, w = top[0].dims
        indices = bottom[1].values.read_host()
        outside = ~((indices >= 0) & (indices < h * w))
        if outside.any():
            raise Error(
                f"the index {indices[outside][0]:g} lies outside the {h} x {w} output. Set "
                f"upsample_h and upsample_w to the size that the pooling layer was given."
            )
        planes = np.arange(n * c).reshape(n, c, 1, 1) * (h * w)
        return (indices.astype(np.int64) + planes).reshape(-1)
