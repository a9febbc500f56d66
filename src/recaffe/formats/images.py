"""Image files, read with Pillow but with the results that OpenCV gave Caffe.

An image is a uint8 array of (channels, height, width), with colours in BGR order.
"""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from recaffe.errors import Error

if TYPE_CHECKING:
    from PIL.Image import Image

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
_ORIENTATION = 0x0112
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
    from PIL import Image, UnidentifiedImageError

    Image.init()
    try:
        with Image.open(io.BytesIO(content), formats=READABLE_FORMATS) as image:
            if color is False and image.mode == "RGB":
                image.draft("L", None)  # a JPEG's own luma
            image.load()
            if color is None:
                return _as_stored(image)
            return _upright(_as_color(image) if color else _as_gray(image), _orientation(image))
    except UnidentifiedImageError:
        raise Error(f"this is not an image file: it starts with {content[:16]!r}") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise Error(f"the image is cut off or damaged: {error}") from None


def own_channels(content: bytes) -> int:
    """How many channels `decode_image(content, None)` gives, for an image that it can decode."""
    from PIL import Image

    with Image.open(io.BytesIO(content), formats=READABLE_FORMATS) as image:
        return 4 if _has_alpha(image) else 1 if _is_gray(image) else 3


def orientation(content: bytes) -> int:
    """The EXIF orientation, from 1 for upright to 8, of an image that can be decoded."""
    from PIL import Image

    with Image.open(io.BytesIO(content), formats=READABLE_FORMATS) as image:
        return _orientation(image)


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


def _is_gray(image: "Image") -> bool:
    return image.mode in ("1", "L", "LA", "F") or image.mode.startswith("I")


def _has_alpha(image: "Image") -> bool:
    return image.mode == "LA" or (image.has_transparency_data and not _is_gray(image))


def _as_stored(image: "Image") -> np.ndarray:
    if _has_alpha(image):
        return _planes(image.convert("RGBA"))[[2, 1, 0, 3]]
    return _as_gray(image) if _is_gray(image) else _as_color(image)


def _as_color(image: "Image") -> np.ndarray:
    if _is_gray(image):
        return _as_gray(image).repeat(3, axis=0)
    if image.mode == "CMYK" and image.format == "JPEG":
        inks = _planes(image).astype(np.int32)
        white = 255 - inks[3]
        return (white - (inks[2::-1] * white >> 8)).astype(np.uint8)
    if image.mode != "RGB":
        image = image.convert("RGBA")
    return _planes(image)[2::-1]


def _as_gray(image: "Image") -> np.ndarray:
    if image.mode.startswith("I"):
        return (np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8)[None]
    if _is_gray(image):
        return np.asarray(image.convert("L"))[None]
    colors = _as_color(image).astype(np.int32)
    if image.format == "PNG":
        gray = _png_gray(colors, 0.45455 if "srgb" in image.info else image.info.get("gamma", 1))
    else:
        blue, green, red = colors  # 0.299 R + 0.587 G + 0.114 B
        gray = (4899 * red + 9617 * green + 1868 * blue + 8192) >> 14
    return gray.astype(np.uint8)[None]


def _png_gray(colors: np.ndarray, gamma: float) -> np.ndarray:
    """OpenCV leaves PNGs to libpng, which mixes in linear light if the file states its gamma."""

    def mixed(blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
        return 9797 * red + 19234 * green + 3737 * blue

    def table(power: float) -> np.ndarray:
        return (255 * (np.arange(256) / 255) ** power + 0.5).astype(np.int32)

    if gamma <= 0 or abs(gamma - 1) <= 0.05:
        return mixed(*colors) >> 15
    gray = table(gamma)[(mixed(*table(1 / gamma)[colors]) + 16384) >> 15]
    return np.where((colors == colors[0]).all(axis=0), colors[0], gray)


def _planes(image: "Image") -> np.ndarray:
    bands = [image.tobytes("raw", band) for band in image.getbands()]
    return np.frombuffer(bytearray().join(bands), np.uint8).reshape(-1, image.height, image.width)


def _orientation(image: "Image") -> int:
    try:
        found = image.getexif().get(_ORIENTATION)
    except Exception:  # damaged metadata does not spoil the picture
        return 1
    return found if isinstance(found, int) and 1 <= found <= 8 else 1


def turned_back(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """An upright image, turned back to how its file holds it."""
    return _upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.transpose(0, 2, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, :, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[:, ::-1]
    return pixels
