"""OpenCV's layers that change the size of a map. They are rare, so NumPy computes them."""

import numpy as np

from recaffe.blob import Blob
from recaffe.dnn.dialect import OpenCVLayer
from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Reads

_MODES = ("nearest", "bilinear", "opencv_linear")


class Resize(OpenCVLayer):
    """To the size of a second bottom, by `zoom_factor`, or to `height` and `width`."""

    bottom_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        options = self.options
        self.mode = options.text("interpolation")
        if self.mode not in _MODES:
            raise Error(f"the interpolation must be one of {', '.join(_MODES)}, not {self.mode!r}")
        zoom = options.number("zoom_factor", 0)
        self.zooms = [options.number(f"zoom_factor_{axis}", zoom) for axis in "yx"]
        if not all(0 <= zoom < 2**20 for zoom in self.zooms):
            raise Error(f"it cannot zoom by {self.zooms}")
        self.size = [options.count(name, 0) for name in ("height", "width")]
        self.aligns = options.flag("align_corners")
        self.centres = options.flag("half_pixel_centers") or self.mode == "opencv_linear"

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = map_dims(bottom[0])
        wanted = zip(dims[2:], self.zooms, self.size, strict=True)
        size = [int(np.float32(old * zoom)) if zoom else given for old, zoom, given in wanted]
        if len(bottom) == 2:
            size = list(map_dims(bottom[1])[2:])
        if 0 in size:
            raise Error("it needs a second bottom, a zoom factor, or a height and a width")
        top[0].reshape(*dims[:2], *size)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x, is_nearest = bottom[0].values.read_host(), self.mode == "nearest"
        top[0].values.assign_host(
            resized(x, top[0].dims[2:], is_nearest, self.aligns, self.centres)
        )

    def matrix(self, old: int, new: int) -> np.ndarray:
        """The weights along one axis, as (new, old)."""
        units = np.eye(old, dtype=np.float32)[None, None]
        return resized(units, (new,), self.mode == "nearest", self.aligns, self.centres)[0, 0]


class MaxUnpool(OpenCVLayer):
    """Puts each value at its index from a MAX Pooling, in planes of zeros."""

    bottom_count = Count(2, 3)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        parts = ("k", "stride", "pad")
        self.windows = [[self.options.count(f"pool_{p}_{axis}") for p in parts] for axis in "hw"]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = map_dims(bottom[0])
        if bottom[1].dims != dims:
            raise Error(f"the values are {dims}, but the indices {bottom[1].dims}")
        pairs = zip(dims[2:], self.windows, strict=True)
        size = [(old - 1) * stride + kernel - 2 * pad for old, (kernel, stride, pad) in pairs]
        top[0].reshape(*dims[:2], *(map_dims(bottom[2])[2:] if len(bottom) == 3 else size))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        batch, channels, height, width = top[0].dims
        x, indices = (blob.values.read_host().reshape(batch * channels, -1) for blob in bottom[:2])
        if not ((indices >= 0) & (indices < height * width)).all():
            raise Error(f"an index is outside the planes of {height} x {width}")
        planes = np.zeros((len(x), height * width), np.float32)
        np.put_along_axis(planes, indices.astype(np.intp), x, 1)
        top[0].values.assign_host(planes)


def map_dims(blob: Blob) -> tuple[int, ...]:
    if len(blob.dims) != 4 or not blob.count:
        raise Error(f"its bottoms must be maps of (N, C, H, W), but one is {blob.dims}")
    return blob.dims


def resized(
    x: np.ndarray, size: tuple[int, ...], is_nearest: bool, aligns: bool, centres: bool
) -> np.ndarray:
    """`aligns` matches the corner pixels, and `centres` counts from the middle of a pixel."""
    for axis, new in enumerate(size, 2):
        old, steps = x.shape[axis], np.arange(new)
        is_aligned = aligns and new > 1 and (is_nearest or not centres)
        scale = (old - 1) / (new - 1) if is_aligned else 1 / (new / old)
        if is_nearest:
            positions = (steps + centres / 2) * scale + (aligns and not centres) / 2
            x = x.take(np.minimum(positions.astype(np.intp), old - 1), axis)
            continue
        positions = ((steps + 0.5) * scale - 0.5 if centres else steps * scale).clip(0, old - 1)
        first = positions.astype(np.intp)
        weights = (positions - first).astype(np.float32).reshape(-1, *[1] * (3 - axis))
        x = (
            x.take(first, axis) * (1 - weights)
            + x.take((first + 1).clip(0, old - 1), axis) * weights
        )
    return x


TYPES = {"MaxUnpool": MaxUnpool, "Resize": Resize}
