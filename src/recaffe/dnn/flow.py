"""The layers that OpenCV's version of FlowNet 2 has besides the fork's. NumPy computes them."""

import numpy as np

from recaffe.dnn.dialect import OpenCVLayer
from recaffe.dnn.resizing import map_dims, resized
from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Reads


class Accum(OpenCVLayer):
    """Concatenates maps after resizing them to the largest, or to a last, reference bottom."""

    bottom_count = Count(1, None)
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        shapes = [map_dims(blob) for blob in bottom]
        has_reference = self.options.flag("have_reference")
        self.parts = len(bottom) - has_reference
        if not self.parts or len({shape[0] for shape in shapes}) != 1:
            raise Error(f"it needs maps of one batch size besides any reference, but has {shapes}")
        size = shapes[-1][2:] if has_reference else np.max(shapes, 0)[2:].tolist()
        asked = [self.options.count(f"top_{side}", 0) for side in ("height", "width")]
        is_free = not (has_reference or self.options.count("size_divisible_by", 0))
        if is_free and np.greater(asked, size).all():
            size = asked
        top[0].reshape(shapes[0][0], sum(shape[1] for shape in shapes[: self.parts]), *size)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        maps = (blob.values.read_host() for blob in bottom[: self.parts])
        parts = [resized(x, top[0].dims[2:], False, True, False) for x in maps]
        top[0].values.assign_host(np.concatenate(parts, 1))


class DataAugmentation(OpenCVLayer):
    """Takes each channel's mean off. As in OpenCV that is the input's own, not the stored one."""

    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if map_dims(bottom[0])[0] != 1:
            raise Error(f"it takes one image at a time, but its bottom is {bottom[0].dims}")
        top[0].dims = bottom[0].dims

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x = bottom[0].values.read_host()
        axes = (0,) if self.options.flag("mean_per_pixel") else (0, 2, 3)
        top[0].values.assign_host(x - x.mean(axes, keepdims=True))


TYPES = {"Accum": Accum, "DataAugmentation": DataAugmentation}
