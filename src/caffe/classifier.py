"""A net that takes whole images and gives class scores."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from caffe import io
from caffe._image_net import ImageNetwork
from recaffe.net.pycaffe import FilePath, NetSource

__all__ = ["Classifier"]


class Classifier(ImageNetwork):
    """Resizes images to `image_dims` (by default the net's input size), then crops and scores them.

    `precision` is as for `Net`. The other arguments set up `transformer`, a `caffe.io.Transformer`.
    """

    def __init__(
        self,
        model_file: NetSource,
        pretrained_file: FilePath,
        image_dims: Any = None,
        mean: ArrayLike | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        *,
        precision: str = "float32",
    ) -> None:
        super().__init__(
            model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap, precision
        )
        self.crop_dims = np.array(self.blobs[self.inputs[0]].dims[2:])
        self.image_dims = (
            self.crop_dims if image_dims is None or not len(image_dims) else image_dims
        )

    def predict(self, inputs: Iterable[np.ndarray], oversample: bool = True) -> np.ndarray:
        """A row of scores for each H x W x K image: the mean over ten crops, or the centre's."""
        images = [io.resize_image(image, self.image_dims) for image in inputs]
        if not images:
            raise IndexError("there are no images to predict for")
        if oversample:
            scores = self._first_output(io.oversample(images, self.crop_dims))
            return scores.reshape(len(images), 10, -1).mean(axis=1)
        height, width = self.crop_dims
        y, x = (np.array(images[0].shape[:2]) - self.crop_dims) // 2
        if min(y, x) < 0:
            raise ValueError(
                f"image_dims {self.image_dims} is less than the input {self.crop_dims}"
            )
        return self._first_output(image[y : y + height, x : x + width] for image in images)
