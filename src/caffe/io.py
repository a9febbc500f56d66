"""Arrays to and from Caffe's messages, and images to and from a net's input."""

import contextlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from caffe._resize import resize_by_centres, resize_by_corners
from caffe.proto import caffe_pb2
from recaffe.errors import Error, did_you_mean
from recaffe.formats.images import READABLE_FORMATS
from recaffe.formats.limits import MAX_ELEMENTS
from recaffe.formats.stored import legacy_shape
from recaffe.system import memory_limit

__all__ = [
    "Transformer",
    "array_to_blobproto",
    "array_to_datum",
    "arraylist_to_blobprotovector_str",
    "blobproto_to_array",
    "blobprotovector_str_to_arraylist",
    "caffe_pb2",
    "datum_to_array",
    "load_image",
    "oversample",
    "resize_image",
]

_LEGACY_DIMS = ("num", "channels", "height", "width")
_LUMINANCE = np.array([0.2125, 0.7154, 0.0721])  # of red, green and blue, as in scikit-image


def blobproto_to_array(blob: caffe_pb2.BlobProto, return_diff: bool = False) -> np.ndarray:
    """The data, or the diff, as float64."""
    values = blob.diff or blob.double_diff if return_diff else blob.data or blob.double_data
    if any(blob.HasField(name) for name in _LEGACY_DIMS):  # type: ignore[arg-type]
        shape = legacy_shape([getattr(blob, name) for name in _LEGACY_DIMS], len(values))
    else:
        shape = list(blob.shape.dim)
    return np.array(values, np.float64).reshape(shape)


def array_to_blobproto(arr: ArrayLike, diff: ArrayLike | None = None) -> caffe_pb2.BlobProto:
    blob = caffe_pb2.BlobProto(data=_floats(arr), diff=None if diff is None else _floats(diff))
    blob.shape.dim.extend(np.shape(arr))
    return blob


def arraylist_to_blobprotovector_str(arraylist: Iterable[ArrayLike]) -> bytes:
    """A serialised BlobProtoVector."""
    return caffe_pb2.BlobProtoVector(blobs=map(array_to_blobproto, arraylist)).SerializeToString()


def blobprotovector_str_to_arraylist(str: bytes) -> list[np.ndarray]:
    return [blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(str).blobs]


def array_to_datum(arr: ArrayLike, label: int | None = None) -> caffe_pb2.Datum:
    """A Datum of a K x H x W array. uint8 is stored as bytes, and any other type as floats."""
    array = np.asarray(arr)
    if array.ndim != 3:
        raise ValueError(f"a Datum holds channels x height x width, not the shape {array.shape}")
    datum = caffe_pb2.Datum()
    datum.channels, datum.height, datum.width = array.shape
    if array.dtype == np.uint8:
        datum.data = array.tobytes()
    else:
        datum.float_data.extend(_floats(array))
    if label is not None:
        datum.label = int(label) if label == int(label) else label
    return datum


def datum_to_array(datum: caffe_pb2.Datum) -> np.ndarray:
    """The K x H x W array, as uint8 or float64. Encoded images are not decoded."""
    shape = (datum.channels, datum.height, datum.width)
    if not datum.data:
        return np.array(datum.float_data, np.float64).reshape(shape)
    if datum.encoded and len(datum.data) != np.prod(shape):
        raise ValueError("the Datum holds an image file: use load_image(io.BytesIO(datum.data))")
    return np.frombuffer(datum.data, np.uint8).reshape(shape).copy()


def _floats(array: ArrayLike) -> list[float]:
    return np.asarray(array, np.float64).ravel().tolist()


def load_image(filename: str | os.PathLike[str] | IO[bytes], color: bool = True) -> np.ndarray:
    """An image file or stream as float32 from 0 to 1: H x W x 3 in RGB, or H x W x 1.

    Transparency is dropped, and the EXIF orientation is not applied.
    """
    from PIL import Image

    if isinstance(filename, str) and filename.startswith(("http://", "https://", "ftp://")):
        raise OSError(
            f"load_image does not download. Pass it urllib.request.urlopen({filename!r})."
        )
    Image.init()
    with Image.open(filename, formats=READABLE_FORMATS) as image:
        if image.mode == "F":
            pixels = np.asarray(image, np.float64)
        elif image.mode.startswith("I"):
            pixels = np.asarray(image) / 0xFFFF
        elif image.mode in ("1", "L", "LA"):
            pixels = np.asarray(image.convert("L")) / 0xFF
        else:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGBA"))
            pixels = pixels[..., :3] / 0xFF
    if pixels.ndim == 3:
        return (pixels if color else (pixels @ _LUMINANCE)[..., None]).astype(np.float32)
    return pixels[..., None].repeat(3 if color else 1, axis=2).astype(np.float32)


def resize_image(im: ArrayLike, new_dims: Any, interp_order: int = 1) -> np.ndarray:
    """An H x W x K image at a new (height, width), as float32.

    `interp_order` is 0 for nearest, 1 for linear, up to 5. Nothing is smoothed before shrinking.
    """
    image = np.asarray(im)
    size = tuple(round(length) for length in new_dims)
    if image.ndim != 3 or image.size == 0:
        hint = " For a grey one, pass image[:, :, None]." if image.ndim == 2 else ""
        raise Error(f"an image is height x width x channels, not {image.shape}.{hint}")
    if len(size) == 3 and size[2] == image.shape[2]:
        size = size[:2]
    if len(size) != 2 or min(size) < 1:
        raise ValueError(f"cannot resize to {size}: give a height and a width of at least 1")
    if interp_order not in range(6):
        raise ValueError(f"interp_order goes from 0 to 5, not {interp_order!r}")
    if size == image.shape[:2]:
        return image.astype(np.float32)
    # pycaffe chose between two libraries, which place pixels differently, by the channel count.
    resize = resize_by_centres if image.shape[2] in (1, 3) else resize_by_corners
    shape = f"{size[0]} x {size[1]} x {image.shape[2]}"
    if math.prod(size) * image.shape[2] > MAX_ELEMENTS:
        raise Error(f"cannot resize to {shape}: the limit is {MAX_ELEMENTS:,} values")
    # Rows are resampled first, and each step holds three arrays of doubles.
    values = size[0] * max(size[1], image.shape[1]) * image.shape[2]
    with contextlib.suppress(MemoryError):
        if 8 * (3 * values + 6 * (interp_order + 1) * max(size)) < memory_limit():
            return resize(image, size, interp_order).astype(np.float32)
    raise Error(f"cannot resize to {shape}: that does not fit in memory")


def oversample(images: Iterable[np.ndarray], crop_dims: Any) -> np.ndarray:
    """Ten crops of each H x W x K image, stacked: four corners, the centre, and their mirrors."""
    height, width = crop_dims
    crops = []
    for image in images:
        bottom, right = image.shape[0] - height, image.shape[1] - width
        if min(bottom, right) < 0:
            raise ValueError(f"cannot crop {height} x {width} out of an image of {image.shape}")
        corners = [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]
        five = [image[y : y + height, x : x + width] for y, x in corners]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.stack(crops).astype(np.float32, copy=False)


class Transformer:
    """Turns H x W x K images into what a net's inputs expect, and back.

    `inputs` maps each input's name to its N x K x H x W shape. The steps are, in order: resize,
    transpose, swap channels, multiply by the raw scale, subtract the mean, multiply by the input
    scale. Only the first happens unless it is set.
    """

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, np.ndarray] = {}
        self.input_scale: dict[str, float] = {}

    def preprocess(self, in_: str, data: ArrayLike) -> np.ndarray:
        """A new float32 array for one item of the input `in_`."""
        size = self._shape(in_)[2:]
        array = np.array(data, np.float32)
        if array.shape[:2] != size:
            array = resize_image(array, size)
        if (transpose := self.transpose.get(in_)) is not None:
            array = array.transpose(transpose)
        if (channel_swap := self.channel_swap.get(in_)) is not None:
            array = array[list(channel_swap)]
        if (raw_scale := self.raw_scale.get(in_)) is not None:
            array *= raw_scale
        if (mean := self.mean.get(in_)) is not None:
            array -= mean
        if (input_scale := self.input_scale.get(in_)) is not None:
            array *= input_scale
        return array

    def deprocess(self, in_: str, data: ArrayLike) -> np.ndarray:
        """Undo every step but the resizing, for one item or a batch of one."""
        axes = len(self._shape(in_)) - 1
        array = np.array(data)
        while array.ndim > axes and len(array) == 1:
            array = array[0]
        if (input_scale := self.input_scale.get(in_)) is not None:
            array /= input_scale
        if (mean := self.mean.get(in_)) is not None:
            array += mean
        if (raw_scale := self.raw_scale.get(in_)) is not None:
            array /= raw_scale
        if (channel_swap := self.channel_swap.get(in_)) is not None:
            array = array[np.argsort(channel_swap)]
        if (transpose := self.transpose.get(in_)) is not None:
            return array.transpose(np.argsort(transpose))
        return array.squeeze()

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the axes. (2, 0, 1) turns H x W x K into K x H x W."""
        axes = len(self._shape(in_)) - 1
        if len(order) != axes:
            raise Error(f"an item of {in_!r} has {axes} axes, but the order {order} does not")
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        """Reorder the channels, after transposing. (2, 1, 0) turns RGB into BGR."""
        channels = self._shape(in_)[1]
        if len(order) != channels:
            raise Error(f"{in_!r} has {channels} channels, but the order {order} does not")
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        """Multiply before the mean is subtracted: 255 for a net that was trained on bytes."""
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_mean(self, in_: str, mean: ArrayLike) -> None:
        """Subtract a value per channel, or an image, which is resized to the input if need be."""
        item = self._shape(in_)[1:]
        array = np.asarray(mean)
        if array.ndim not in (1, 2, 3):
            hint = " Take the first item of a mean file's array." if array.ndim == 4 else ""
            raise ValueError(f"a mean is K, H x W or K x H x W, not {array.shape}.{hint}")
        planes = array[:, None, None] if array.ndim == 1 else array.reshape(-1, *array.shape[-2:])
        if len(planes) != item[0] and (len(planes) != 1 or array.ndim == 1):
            raise ValueError(f"{in_!r} has {item[0]} channels, but the mean has {len(planes)}")
        if array.ndim > 1 and planes.shape[1:] != item[1:]:
            planes = planes.transpose(1, 2, 0).astype(np.float64)
            planes = resize_image(planes, item[1:]).transpose(2, 0, 1)
        self.mean[in_] = planes

    def set_input_scale(self, in_: str, scale: float) -> None:
        """Multiply after the mean is subtracted."""
        self._shape(in_)
        self.input_scale[in_] = scale

    def _shape(self, in_: str) -> tuple[int, ...]:
        if in_ not in self.inputs:
            hint = did_you_mean(str(in_), self.inputs)
            raise Error(f"{in_!r} is not one of the net inputs, {list(self.inputs)}.{hint}")
        return tuple(self.inputs[in_])
