"""`transform_param`: top = mirror(crop(pixel - mean)) * scale."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from recaffe.data.turn import Turn
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import resolve
from recaffe.formats.stored import read_blob


def read_mean(param: pb.TransformationParameter, named_in: str | None) -> np.ndarray | None:
    """The mean file as (channels, height, width), or the mean values as (count, 1, 1)."""
    if param.HasField("mean_file") and param.mean_value:
        raise Error("transform_param has both mean_file and mean_value. Keep one of them.")
    if param.HasField("mean_file"):
        return _read_mean_file(resolve(param.mean_file, named_in))
    return np.array(param.mean_value, np.float32).reshape(-1, 1, 1) if param.mean_value else None


def _read_mean_file(path: Path) -> np.ndarray:
    advice = "Make one with compute_image_mean, or with caffe.io.array_to_blobproto."
    mean = read_blob(path).data
    if mean.ndim < 2 or mean.size != np.prod(mean.shape[-3:]):
        raise Error(f"the mean file {path} has shape {mean.shape}, not one image's. {advice}")
    return mean.reshape(-1, *mean.shape[-2:]).astype(np.float32)


def check_mean_values(count: int, channels: int) -> None:
    if count not in (1, channels):
        raise Error(
            f"there are {count} mean_values for an image of {channels} channel(s). "
            "Give one, or one for each channel."
        )


class Transform:
    """Crops are random in TRAIN and central in TEST. As in Caffe, mirroring is random in both."""

    def __init__(
        self, param: pb.TransformationParameter, training: bool, named_in: str | None
    ) -> None:
        if param.force_color and param.force_gray:
            raise Error("transform_param has both force_color and force_gray. Keep one of them.")
        #: How to decode encoded Datums.
        self.color = param.force_color or (False if param.force_gray else None)
        self._crop = param.crop_size
        self._mirror = param.mirror
        self._scale = np.float32(param.scale)
        self._training = training
        self._mean = read_mean(param, named_in)
        self._has_mean_image = param.HasField("mean_file")

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape that an image of this shape becomes, or an error if it does not fit."""
        channels, height, width = shape
        if self._mean is not None and not self._has_mean_image:
            check_mean_values(len(self._mean), channels)
        elif self._mean is not None and self._mean.shape != shape:
            raise Error(
                f"the image has shape {shape} but the mean file has {self._mean.shape}. "
                "A mean file must match the uncropped images; mean_value suits any size."
            )
        if self._crop > min(height, width):
            raise Error(
                f"the image is {height} high and {width} wide, less than crop_size {self._crop}"
            )
        return (channels, self._crop, self._crop) if self._crop else shape

    def apply(
        self, images: Sequence[np.ndarray], turn: Turn, name: Callable[[int], str]
    ) -> np.ndarray:
        """The batch made of these images, which a crop may bring to one size."""
        shape = self._common_shape(images, name)
        batch = np.empty((len(images), *shape), np.float32)
        heights, widths = np.array([image.shape[1:] for image in images]).T
        choices = self._choose(turn, heights, widths)
        for image, item, mirrored, row, column in zip(images, batch, *choices, strict=True):
            window = np.s_[:, row : row + shape[1], column : column + shape[2]]
            step = -1 if mirrored else 1
            item[...] = image[window][:, :, ::step]
            if self._mean is not None:
                item -= self._mean[window][:, :, ::step] if self._has_mean_image else self._mean
            if self._scale != 1:
                item *= self._scale
        return batch

    def apply_to_stack(self, images: np.ndarray, turn: Turn) -> np.ndarray:
        """`apply` for byte images of one shape, which `shape_after` has passed, all at once."""
        if self._has_mean_image:
            images = images - self._mean
        if self._crop or self._mirror:
            mirrored, rows, columns = self._choose(turn, *images.shape[2:])
            images = _crops(images, self._crop, rows, columns) if self._crop else images.copy()
            if self._mirror:
                images[mirrored] = images[mirrored][..., ::-1]
        batch = images.astype(np.float32, copy=False)
        if self._mean is not None and not self._has_mean_image:
            batch -= self._mean
        if self._scale != 1:
            batch *= self._scale
        return batch

    def _choose(
        self, turn: Turn, height: np.ndarray | int, width: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each image: whether it is mirrored, and the first row and column of its crop."""
        draws = turn.draws()
        mirrored = (draws[:, 0] & int(self._mirror)).astype(bool)
        if self._crop and self._training:
            rows = draws[:, 1] % (height - self._crop + 1)
            return mirrored, rows, draws[:, 2] % (width - self._crop + 1)
        zeros = np.zeros(turn.batch_size, np.int64)
        if self._crop:
            return mirrored, zeros + (height - self._crop) // 2, zeros + (width - self._crop) // 2
        return mirrored, zeros, zeros

    def _common_shape(
        self, images: Sequence[np.ndarray], name: Callable[[int], str]
    ) -> tuple[int, ...]:
        shapes = []
        for index, image in enumerate(images):
            try:
                shapes.append(self.shape_after(image.shape))
            except Error as error:
                raise Error(f"{name(index)}: {error}") from None
            if shapes[-1] != shapes[0]:
                advice = "Resize the images, or set crop_size, or use batch_size 1."
                if shapes[-1][0] != shapes[0][0]:
                    advice = "For encoded images, set force_color or force_gray."
                raise Error(
                    f"{name(index)}: the image has shape {image.shape}, but the first of its batch "
                    f"has {images[0].shape}. {advice}"
                )
        return shapes[0]


def _crops(images: np.ndarray, size: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """images[i, :, rows[i]:, columns[i]:], `size` square, gathered from a view of every crop."""
    count, channels, height, width = images.shape
    item, channel, row, column = images.strides
    every_crop: np.ndarray = np.ndarray(
        (count, height - size + 1, width - size + 1, channels, size, size),
        images.dtype,
        images.data,
        strides=(item, row, column, channel, row, column),
    )
    return every_crop[np.arange(count), rows, columns]
