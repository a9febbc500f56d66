"""FlowNet's comparison of two images at many displacements."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats.limits import MAX_ELEMENTS
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive, image_dims

_Window = tuple[slice, ...]


@register("Correlation")
class Correlation(Layer):
    """y[d, p] = the mean of a[p] b[p + d], or of |a[p] - b[p + d]|, over a patch and all channels.

    The bottoms a and b have one shape, (N, C, H, W). With r = max_displacement / stride_2, the top
    has a channel for each of (2 r + 1)² displacements d, row by row. Each size becomes
    (size + 2 pad - 2 max_displacement - kernel_size + 1) / stride_1, rounded up.
    """

    fields = ("correlation_param",)
    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.settings = self.param.correlation_param
        if param.kernel_size % 2 == 0 or not param.HasField("max_displacement"):
            raise Error("it needs an odd kernel_size, and max_displacement")
        if param.do_abs:
            raise Error("FlowNet does not read do_abs, so it must be false. Add an AbsVal layer.")
        check_positive(stride_1=param.stride_1, stride_2=param.stride_2)
        reach = param.max_displacement // param.stride_2 * param.stride_2
        self.shifts = range(-reach, reach + 1, param.stride_2)
        self.multiplies = param.correlation_type == param.MULTIPLY

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, dims = self.settings, image_dims(bottom[0])
        if bottom[1].dims != dims or 0 in dims[1:]:
            raise Error(f"its bottoms must be images of one shape, not {dims} and {bottom[1].dims}")
        padded = [size + 2 * param.pad for size in dims[2:]]
        if max(dims[0], 1) * dims[1] * math.prod(padded) > MAX_ELEMENTS:
            raise Error(f"with pad {param.pad}, it would exceed {MAX_ELEMENTS:,} elements")
        border = 2 * param.max_displacement + param.kernel_size - 1
        self.sizes = [-((border - size) // param.stride_1) for size in padded]
        if min(self.sizes) < 1:
            raise Error(f"the patch and its displacements do not fit in {dims}, even when padded")
        self.terms = dims[1] * param.kernel_size**2
        top[0].reshape(dims[0], len(self.shifts) ** 2, *self.sizes)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        a, b = map(self._padded, bottom)
        y = np.zeros(top[0].dims, a.dtype)
        for channel, here, there in self._windows():
            if self.multiplies:
                y[:, channel] += np.einsum("nhwc,nhwc->nhw", a[here], b[there])
            else:
                y[:, channel] += np.abs(a[here] - b[there]).sum(axis=3)
        top[0].values.assign_host(y / self.terms)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        a, b = map(self._padded, bottom)
        da, db = np.zeros_like(a), np.zeros_like(b)
        dy = top[0].gradient.read_host()[..., None] / self.terms
        for channel, here, there in self._windows():
            if self.multiplies:
                da[here] += dy[:, channel] * b[there]
                db[there] += dy[:, channel] * a[here]
            else:
                slopes = np.where(a[here] >= b[there], dy[:, channel], -dy[:, channel])
                da[here] += slopes
                db[there] -= slopes
        pad, (height, width) = self.settings.pad, bottom[0].dims[2:]
        for blob, wanted, padded in zip(bottom, propagate_down, (da, db), strict=True):
            if wanted:
                inner = padded[:, pad : pad + height, pad : pad + width]
                blob.gradient.assign_host(inner.transpose(0, 3, 1, 2))

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return top[0].count * self.terms

    def _padded(self, blob: Blob) -> np.ndarray:
        """With the channels last."""
        pad = (self.settings.pad,) * 2
        return np.pad(blob.values.read_host().transpose(0, 2, 3, 1), [(0, 0), pad, pad, (0, 0)])

    def _windows(self) -> Iterator[tuple[int, _Window, _Window]]:
        """For each displacement and each pixel of the patch: the channel, and what is compared."""
        first = self.settings.max_displacement
        patch = range(first, first + self.settings.kernel_size)
        for channel, (down, across) in enumerate(itertools.product(self.shifts, repeat=2)):
            for row, column in itertools.product(patch, repeat=2):
                yield channel, self._window(row, column), self._window(row + down, column + across)

    def _window(self, *starts: int) -> _Window:
        step, axes = self.settings.stride_1, zip(starts, self.sizes, strict=True)
        return slice(None), *(slice(start, start + (n - 1) * step + 1, step) for start, n in axes)
