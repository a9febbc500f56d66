"""Reading, writing and resizing images, with the results that OpenCV gave Caffe.

An image is a uint8 array of (channels, height, width), with colours in BGR order.
"""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recaffe.errors import Error

if TYPE_CHECKING:
    from recaffe.formats.decoding.picture import Picture

# Only these: Pillow's other readers are less exercised, and one of them starts a program.
READABLE_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000", "SUN")
_ENCODINGS: dict[str, dict[str, Any]] = {
    **{name: {"format": "JPEG", "quality": 95} for name in ("jpg", "jpeg", "jpe")},
    **{name: {"format": "TIFF"} for name in ("tif", "tiff")},
    **{name: {"format": "PPM"} for name in ("ppm", "pgm", "pnm")},
    "png": {"format": "PNG", "compress_level": 1},
    "bmp": {"format": "BMP"},
    "webp": {"format": "WEBP", "lossless": True},
}
_MAX_SIDE = 16384
_WEIGHT_ONE = 2048  # OpenCV interpolates with 11-bit weights


def read_image_bytes(path: Path) -> bytes:
    """The content of an image file."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise Error(f"cannot read the image: {error.strerror}") from None


def decode_image(content: bytes, color: bool | None = True) -> np.ndarray:
    """Decode to three channels, to one, or (None) to the file's own one, three or four.

    As in OpenCV, the first two follow the EXIF orientation and drop transparency.
    """
    with _picture(content) as picture:
        if color is not None:
            return _upright(picture, picture.color() if color else picture.gray())
        if (channels := picture.channels()) == 4:
            return np.concatenate([picture.color(), picture.alpha()])
        return picture.color() if channels == 3 else picture.gray()


def decode_numbers(content: bytes) -> np.ndarray | None:
    """Upright grey values at their full depth, or indices into a palette; None for colours."""
    with _picture(content) as picture:
        numbers = picture.numbers()
        return None if numbers is None else _upright(picture, numbers)


def own_channels(content: bytes) -> int:
    """How many channels `decode_image(content, None)` gives."""
    with _picture(content) as picture:
        return picture.channels()


def orientation(content: bytes) -> int:
    """The EXIF orientation, from 1 for upright to 8."""
    with _picture(content) as picture:
        return picture.orientation()


@contextlib.contextmanager
def _picture(content: bytes) -> Iterator["Picture"]:
    from recaffe.formats import decoding

    picture = decoding.picture_of(content)
    with decoding.errors_of(picture):
        yield picture


def encoding_for(extension: str) -> str:
    """The extension itself if `encode_image` can write it, or else a lossless one."""
    return extension if extension in _ENCODINGS else "png"


def check_encoding(extension: str) -> None:
    """Raise unless `encode_image` can write files with this extension."""
    if extension not in _ENCODINGS:
        raise Error(f"cannot encode images as {extension!r}; use one of {', '.join(_ENCODINGS)}")


def encode_image(pixels: np.ndarray, extension: str, **options: Any) -> bytes:
    """The content of an image file for one or three channels. The options are Pillow's."""
    from PIL import Image

    check_encoding(extension)
    image = Image.fromarray(pixels[0] if len(pixels) == 1 else pixels[::-1].transpose(1, 2, 0))
    content = io.BytesIO()
    try:
        image.save(content, **_ENCODINGS[extension] | options)
    except (OSError, ValueError) as error:
        raise Error(f"cannot encode the image as {extension}: {error}") from None
    return content.getvalue()


def check_image_size(height: int, width: int) -> None:
    """Refuse a size to resize to that no image should have."""
    if max(height, width) > _MAX_SIDE:
        raise Error(f"a size of {height} by {width} is over the limit of {_MAX_SIDE} for a side")


def resize_image(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """OpenCV's bilinear resize: pixel centres, no antialiasing, and its fixed-point rounding."""
    if pixels.shape[1:] == (height, width):
        return pixels
    left, right, right_weight = _neighbours(pixels.shape[2], width)
    upper, lower, lower_weight = _neighbours(pixels.shape[1], height)
    rows = pixels.take(left, axis=2) * (_WEIGHT_ONE - right_weight)
    rows += pixels.take(right, axis=2) * right_weight
    rows >>= 4
    total = rows.take(upper, axis=1) * (_WEIGHT_ONE - lower_weight[:, None]) >> 16
    total += rows.take(lower, axis=1) * lower_weight[:, None] >> 16
    return ((total + 2) >> 2).astype(np.uint8)


def _neighbours(size: int, new_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new pixel, the old ones before and after it, and the weight of the one after."""
    centres = ((np.arange(new_size) + 0.5) * (1 / (new_size / size)) - 0.5).astype(np.float32)
    floors = np.floor(centres)
    weights = np.rint((centres - floors) * _WEIGHT_ONE).astype(np.int32)
    before = floors.astype(np.intp)
    return before.clip(0, size - 1), (before + 1).clip(0, size - 1), weights


def turned_back(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """An upright image, turned back to how its file holds it."""
    return _turned(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def _upright(picture: "Picture", pixels: np.ndarray) -> np.ndarray:
    return pixels if picture.turns_itself else _turned(pixels, picture.orientation())


def _turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.transpose(0, 2, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, :, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[:, ::-1]
    return pixels
