"""`noise_param`: filters on an image of bytes, with OpenCV's arithmetic."""

import math
from collections.abc import Callable

import numpy as np

from recaffe.data.augment.fields import as_byte_values, number, per_channel
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import decode_image, encode_image

_GAUSSIAN = (9, 29, 55, 70, 55, 29, 9)  # 256ths, for a deviation of 1.5
_TILES, _CONTRAST_LIMIT = 8, 4
#: From linear blue, green and red to CIE X, Y and Z, over those of the white D65.
_TO_XYZ = np.array(
    [[0.180423, 0.357580, 0.412453], [0.072169, 0.715160, 0.212671], [0.950227, 0.119193, 0.019334]]
) / [[0.950456], [1], [1.088754]]


class Noise:
    """The filters that are on, in SSD's order."""

    def __init__(self, param: pb.NoiseParameter) -> None:
        self._param = param
        self._quality = max(int(number(param, "jpeg", -math.inf, 100)), 1)
        self._fraction = number(param.saltpepper_param, "fraction", 0, 1)
        values = param.saltpepper_param.value
        if param.saltpepper and not (values and all(0 <= value < 256 for value in values)):
            raise Error("saltpepper needs a value in saltpepper_param, from 0 to 255")

    def check(self, image: np.ndarray) -> None:
        if image.dtype != np.uint8:
            raise Error("noise_param is for images of bytes, but this one holds floats")
        converts = self._param.convert_to_hsv or self._param.convert_to_lab
        if len(image) not in ((3,) if converts else (1, 3)):
            raise Error(
                f"this noise_param cannot be applied to {len(image)} channel(s). "
                "For encoded images, set force_color."
            )

    def apply(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        param = self._param
        image = image.astype(np.int32)
        if param.decolorize and len(image) == 3:
            blue, green, red = image
            image[...] = (3735 * blue + 19235 * green + 9798 * red + 16384) >> 15
        if param.gauss_blur:
            image = _blur(image)
        if param.hist_eq:
            image = _on_luma(_equalize, image)
        if param.clahe:
            image = _on_luma(_equalize_tiles, image)
        if param.jpeg > 0:
            content = encode_image(image.astype(np.uint8), "jpg", quality=self._quality)
            image = decode_image(content, len(image) == 3).astype(np.int32)
        if param.erode:
            image = _erode(image)
        if param.posterize:
            image = image // 64 * 64 + 32
        if param.inverse:
            image = 255 - image
        if param.saltpepper:
            self._speckle(image, rng)
        if param.convert_to_hsv:
            image = _hsv(image)
        return _lab(image) if param.convert_to_lab else image.astype(np.uint8)

    def _speckle(self, image: np.ndarray, rng: np.random.Generator) -> None:
        channels, height, width = image.shape
        color = per_channel(self._param.saltpepper_param.value, channels, "saltpepper's value")
        places = (rng.random(int(self._fraction * height * width)) * (height * width)).astype(int)
        image[:, places // width, places % width] = color[:, 0]


def _blur(image: np.ndarray) -> np.ndarray:
    _, height, width = image.shape
    wide = np.pad(image, ((0, 0), (3, 3), (3, 3)), "reflect")
    rows = np.add.reduce([w * wide[:, :, i : i + width] for i, w in enumerate(_GAUSSIAN)])
    total = np.add.reduce([w * rows[:, i : i + height] for i, w in enumerate(_GAUSSIAN)])
    return (total + 32768) >> 16


def _erode(image: np.ndarray) -> np.ndarray:
    wide = np.pad(image, ((0, 0), (1, 1), (1, 1)), "edge")
    neighbours = wide[:, :-2, 1:-1], wide[:, 2:, 1:-1], wide[:, 1:-1, :-2], wide[:, 1:-1, 2:]
    return np.minimum.reduce([image, *neighbours])


def _on_luma(change: Callable[[np.ndarray], np.ndarray], image: np.ndarray) -> np.ndarray:
    """Change the Y of YCrCb. The factors have 14 bits."""
    if len(image) == 1:
        return change(image[0])[None]

    def descaled(x: np.ndarray) -> np.ndarray:
        return (x + 8192) >> 14

    blue, green, red = image
    luma = descaled(1868 * blue + 9617 * green + 4899 * red)
    cr = descaled((red - luma) * 11682).clip(-128, 127)
    cb = descaled((blue - luma) * 9241).clip(-128, 127)
    chroma = descaled(np.stack([29049 * cb, -5636 * cb - 11698 * cr, 22987 * cr]))
    return (change(luma) + chroma).clip(0, 255)


def _equalize(plane: np.ndarray) -> np.ndarray:
    at_most = np.bincount(plane.ravel(), minlength=256).cumsum()
    darkest = at_most[plane.min()]
    if darkest == plane.size:
        return plane
    table = (at_most - darkest).astype(np.float32) * np.float32(255 / (plane.size - darkest))
    return as_byte_values(table).astype(np.int32)[plane]


def _equalize_tiles(plane: np.ndarray) -> np.ndarray:
    """CLAHE: a table for each tile, blended between the four tiles around each pixel."""
    whole = plane
    if any(side % _TILES for side in plane.shape):
        whole = np.pad(plane, [(0, _TILES - side % _TILES) for side in plane.shape], "reflect")
    height, width = (side // _TILES for side in whole.shape)
    tiles = whole.reshape(_TILES, height, _TILES, width).swapaxes(1, 2).reshape(_TILES**2, -1)
    tables = np.stack([_limited_table(tile) for tile in tiles]).reshape(_TILES, _TILES, 256)

    def neighbours(count: int, size: int) -> list[tuple[np.ndarray, np.ndarray]]:
        place = np.arange(count, dtype=np.float32) * np.float32(1 / size) - 0.5
        before = np.floor(place)
        pair = (before, 1 - (place - before)), (before + 1, place - before)
        return [(tile.astype(int).clip(0, _TILES - 1), share) for tile, share in pair]

    across = neighbours(plane.shape[1], width)
    total = np.zeros(plane.shape, np.float32)
    for row, share in neighbours(plane.shape[0], height):
        total += sum(tables[row[:, None], each, plane] * w for each, w in across) * share[:, None]
    return as_byte_values(total).astype(np.int32)


def _limited_table(tile: np.ndarray) -> np.ndarray:
    """An equalising table, from a histogram whose peaks are cut off and spread over all levels."""
    counts = np.bincount(tile, minlength=256).clip(0, max(_CONTRAST_LIMIT * tile.size // 256, 1))
    each, rest = divmod(tile.size - int(counts.sum()), 256)
    counts += each
    if rest:
        counts[:: 256 // rest][:rest] += 1
    return as_byte_values(counts.cumsum().astype(np.float32) * np.float32(255 / tile.size))


def _hsv(image: np.ndarray) -> np.ndarray:
    def quotient(numerator: np.ndarray, unit: int, denominator: np.ndarray) -> np.ndarray:
        reciprocal = np.rint(unit * 4096 / np.maximum(denominator, 1)).astype(np.int32)
        return (numerator * reciprocal + 2048) >> 12

    blue, green, red = image
    value, spread = image.max(axis=0), np.ptp(image, axis=0)
    sides = [green - blue, blue - red + 2 * spread, red - green + 4 * spread]
    hue = quotient(np.select([value == red, value == green], sides[:2], sides[2]), 30, spread)
    return np.stack([hue % 180, quotient(spread, 255, value), value])


def _lab(image: np.ndarray) -> np.ndarray:
    levels = np.arange(256) / 255
    linear = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)[image]
    xyz = np.einsum("ij,jhw->ihw", _TO_XYZ, linear)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)]).astype(np.float32)
