"""`transform_param`: top = mirror(crop(pixel - mean)) * scale, after any of the forks' steps."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from recaffe.data.turn import Turn
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import resolve
from recaffe.formats.stored import read_blob

if TYPE_CHECKING:
    from recaffe.data.augment.crops import Cropper
    from recaffe.data.augment.pipeline import Augmentation

#: NVIDIA's fields of which any one turns its random resize on.
_NVIDIA_RESIZE = {
    *("img_rand_resize_lower", "img_rand_resize_upper"),
    *("rand_resize_ratio_lower", "rand_resize_ratio_upper"),
    *("vertical_stretch_lower", "vertical_stretch_upper"),
    *("horizontal_stretch_lower", "horizontal_stretch_upper"),
}
#: The forks' steps and ours, which only a `Transform` with an `Augmentation` takes.
AUGMENTING_FIELDS = _NVIDIA_RESIZE | {
    *("distort_param", "expand_param", "resize_param", "further_resize_param", "noise_param"),
    *("random_resize_param", "random_aspect_ratio_param", "cvt_bgr2rgb", "channel_scale"),
}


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
        self,
        param: pb.TransformationParameter,
        training: bool,
        named_in: str | None,
        cropper: "Cropper | None" = None,
        has_boxes: bool = False,
    ) -> None:
        if param.force_color and param.force_gray:
            raise Error("transform_param has both force_color and force_gray. Keep one of them.")
        #: How to decode encoded Datums.
        self.color = param.force_color or (False if param.force_gray else None)
        self._crop = _crop_size(param)
        self._mirror = param.mirror
        factors = np.array(param.channel_scale or [1], np.float32)
        if not np.isfinite(factors).all():
            raise Error("every channel_scale must be a finite number")
        self._scale = factors.reshape(-1, 1, 1) * np.float32(param.scale)
        self._scales = bool((self._scale != 1).any())
        self._training = training
        self._mean = read_mean(param, named_in)
        self._has_mean_image = param.HasField("mean_file")
        written = {field.name for field, value in param.ListFields() if value}
        self._has_nvidia_resize = bool(written & _NVIDIA_RESIZE)
        #: The forks' steps, which a source takes each image through before `apply`.
        self.augmentation: Augmentation | None = None
        if has_boxes or written & AUGMENTING_FIELDS:
            from recaffe.data.augment import pipeline

            mean = [] if self._mean is None else self._mean.mean(axis=(1, 2)).tolist()
            self.augmentation = pipeline.Augmentation(
                param, mean, self._crop or (0, 0), self._has_nvidia_resize, cropper
            )

    def first_shape(self, image: np.ndarray) -> tuple[int, ...]:
        """For set-up: a shape that a source's image can have after all the steps."""
        augmentation = self.augmentation
        return self.shape_after(augmentation.first_shape(image) if augmentation else image.shape)

    def augmented(self, image: np.ndarray, turn: Turn, index: int) -> np.ndarray:
        """The turn's image of this index, ready for `apply`. Any thread may call it."""
        return self.augmentation.apply(image, turn, index).image if self.augmentation else image

    def shape_after(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """The shape that an image of this shape becomes, or an error if it does not fit."""
        channels, height, width = shape
        result = (channels, *self._crop) if self._crop else shape
        if len(self._scale) not in (1, channels):
            raise Error(f"there are {len(self._scale)} channel_scales for {channels} channel(s)")
        if self._mean is not None and not self._has_mean_image:
            check_mean_values(len(self._mean), channels)
        elif self._mean is not None and self._has_nvidia_resize:
            if len(self._mean) != channels or np.less(self._mean.shape, result).any():
                raise Error(
                    f"the mean file has shape {self._mean.shape}, which does not cover {result}"
                )
        elif self._mean is not None and self._mean.shape != shape:
            raise Error(
                f"the image has shape {shape} but the mean file has {self._mean.shape}. "
                "A mean file must match the uncropped images; mean_value suits any size."
            )
        if result[1] > height or result[2] > width:
            _, rows, columns = result
            crop = f"crop_size {rows}" if rows == columns else f"the crop of {rows} by {columns}"
            hint = ". A random resize enlarges only with allow_upscale." * self._has_nvidia_resize
            raise Error(f"the image is {height} high and {width} wide, less than {crop}{hint}")
        return result

    def apply(
        self, images: Sequence[np.ndarray], turn: Turn, name: Callable[[int], str]
    ) -> np.ndarray:
        """The batch made of these images, which a crop may bring to one size."""
        shape = self._common_shape(images, name)
        batch = np.empty((len(images), *shape), np.float32)
        heights, widths = np.array([image.shape[1:] for image in images]).T
        choices = self.choose(turn, heights, widths)
        for image, item, mirrored, row, column in zip(images, batch, *choices, strict=True):
            window = np.s_[:, row : row + shape[1], column : column + shape[2]]
            step = -1 if mirrored else 1
            item[...] = image[window][:, :, ::step]
            if self._has_mean_image and self._mean is not None:
                if self._has_nvidia_resize:  # NVIDIA takes the middle of the mean
                    top, left = np.subtract(self._mean.shape[1:], shape[1:]) // 2
                    window = np.s_[:, top : top + shape[1], left : left + shape[2]]
                item -= self._mean[window][:, :, ::step]
            elif self._mean is not None:
                item -= self._mean
            if self._scales:
                item *= self._scale
        return batch

    def apply_to_stack(self, images: np.ndarray, turn: Turn) -> np.ndarray:
        """`apply` for byte images of one shape, which `shape_after` has passed, all at once."""
        if self._has_mean_image:
            images = images - self._mean
        if self._crop or self._mirror:
            mirrored, rows, columns = self.choose(turn, *images.shape[2:])
            images = _crops(images, self._crop, rows, columns) if self._crop else images.copy()
            if self._mirror:
                images[mirrored] = images[mirrored][..., ::-1]
        batch = images.astype(np.float32, copy=False)
        if self._mean is not None and not self._has_mean_image:
            batch -= self._mean
        if self._scales:
            batch *= self._scale
        return batch

    def choose(
        self, turn: Turn, height: np.ndarray | int, width: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each image: whether it is mirrored, and the first row and column of its crop."""
        draws = turn.draws()
        mirrored = (draws[:, 0] & int(self._mirror)).astype(bool)
        if self._crop and self._training:
            rows = draws[:, 1] % (height - self._crop[0] + 1)
            return mirrored, rows, draws[:, 2] % (width - self._crop[1] + 1)
        zeros = np.zeros(turn.batch_size, np.int64)
        if self._crop:
            rows = zeros + (height - self._crop[0]) // 2
            return mirrored, rows, zeros + (width - self._crop[1]) // 2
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
                advice = "Resize the images, or set crop_size or resize_param, or use batch_size 1."
                if shapes[-1][0] != shapes[0][0]:
                    advice = "For encoded images, set force_color or force_gray."
                raise Error(
                    f"{name(index)}: the image has shape {image.shape}, but the first of its batch "
                    f"has {images[0].shape}. {advice}"
                )
        return shapes[0]


def _crop_size(param: pb.TransformationParameter) -> tuple[int, int] | None:
    sides = param.crop_h, param.crop_w
    if param.crop_size and any(side not in (0, param.crop_size) for side in sides):
        raise Error("transform_param has both crop_size and crop_h or crop_w. Keep one of them.")
    if param.crop_size:
        return param.crop_size, param.crop_size
    if any(sides) and not all(sides):
        raise Error("set both crop_h and crop_w, or neither")
    return sides if all(sides) else None


def _crops(
    images: np.ndarray, size: tuple[int, int], rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """images[i, :, rows[i]:, columns[i]:] of this size, gathered from a view of every crop."""
    count, channels, height, width = images.shape
    item, channel, row, column = images.strides
    every_crop: np.ndarray = np.ndarray(
        (count, height - size[0] + 1, width - size[1] + 1, channels, *size),
        images.dtype,
        images.data,
        strides=(item, row, column, channel, row, column),
    )
    return every_crop[np.arange(count), rows, columns]
