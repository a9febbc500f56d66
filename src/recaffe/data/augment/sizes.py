"""The size that an image is given: by SSD's `resize_param`, or by a random resize."""

import math
from typing import NamedTuple

import numpy as np

from recaffe.data.augment.boxes import CORNERS, with_corners
from recaffe.data.augment.fields import (
    as_byte_values,
    between,
    interval,
    number,
    one_of,
    per_channel,
)
from recaffe.data.augment.resampling import Region
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import check_image_size

_MODES = pb.ResizeParameter
_NVIDIA_MODES = (_MODES.NEAREST, _MODES.LINEAR, _MODES.CUBIC, _MODES.AREA)


class Resize(NamedTuple):
    """What was drawn for one image."""

    size: tuple[int, int]
    interpolation: int = _MODES.LINEAR
    #: The pixels that are resized, if not all.
    part: Region | None = None


class Policy:
    """One `resize_param`."""

    def __init__(self, param: pb.ResizeParameter) -> None:
        if not param.height or not param.width:
            raise Error("set height and width in resize_param")
        check_image_size(param.height, param.width)
        if not np.isfinite(param.pad_value).all():
            raise Error("pad_value must be finite")
        self._param = param
        self._interpolations = list(param.interp_mode) or [_MODES.LINEAR]
        self.pads = param.resize_mode == _MODES.FIT_LARGE_SIZE_AND_PAD
        self._covers = param.resize_mode == _MODES.FIT_SMALL_SIZE

    def draw(self, height: int, width: int, rng: np.random.Generator) -> Resize:
        """The size before any padding."""
        rows, columns = self._param.height, self._param.width
        if self.pads or self._covers:
            # SSD divides in single precision, which decides how a whole number rounds down.
            aspect, wanted = np.float32(width) / height, np.float32(columns) / rows
            if aspect > wanted if self.pads else aspect < wanted:
                rows = max(int(columns / aspect), 1)
            else:
                columns = max(int(aspect * rows), 1)
        return Resize((rows, columns), one_of(self._interpolations, rng.random()))

    def padded_size(self, size: tuple[int, int]) -> tuple[int, int]:
        return (self._param.height, self._param.width) if self.pads else size

    def pad(self, image: np.ndarray, is_bytes: bool) -> np.ndarray:
        """The image in the middle of the full size."""
        (channels, height, width), param = image.shape, self._param
        top, left = (param.height - height) // 2, (param.width - width) // 2
        if param.pad_mode != _MODES.CONSTANT:
            sides = (0, 0), (top, param.height - height - top), (left, param.width - width - left)
            return np.pad(image, sides, "reflect" if param.pad_mode == _MODES.MIRRORED else "edge")
        color = per_channel(param.pad_value, channels, "pad_value")
        padded = np.empty((channels, param.height, param.width), np.float32)
        padded[...] = as_byte_values(color) if is_bytes else color
        padded[:, top : top + height, left : left + width] = image
        return padded

    def move_boxes(self, boxes: np.ndarray, height: int, width: int) -> np.ndarray:
        """The boxes of an image of this size, clipped to it, in fractions of the padded result."""
        corners = boxes[CORNERS].clip(0, 1)
        if self.pads:
            wider = (width / height) / (self._param.width / self._param.height)
            corners = 0.5 + (corners - 0.5) * ((min(wider, 1), min(1 / wider, 1)) * 2)
        return with_corners(boxes, corners)

    def box_units(self, height: int, width: int) -> tuple[float, float]:
        """What to multiply x and y by, so that 1 is `width_scale` and `height_scale` pixels."""
        param = self._param
        if not (self._covers and param.height_scale and param.width_scale):
            return 1, 1
        factor = max(param.height / height, param.width / width)
        return width * factor / param.width_scale, height * factor / param.height_scale


class RandomResize:
    """NVIDIA's: a shorter side, a ratio of the sides and a stretch of each, all drawn evenly."""

    def __init__(self, param: pb.TransformationParameter, crop: tuple[int, int]) -> None:
        if bool(param.img_rand_resize_lower) != bool(param.img_rand_resize_upper):
            raise Error("set both img_rand_resize_lower and img_rand_resize_upper, or neither")
        self._sides = interval(param, ("img_rand_resize_lower", "img_rand_resize_upper"), 0)
        check_image_size(*self._sides)
        self._ratios, self._vertical, self._horizontal = (
            (number(param, f"{name}_lower", 0, 100), number(param, f"{name}_upper", 0, 100))
            for name in ("rand_resize_ratio", "vertical_stretch", "horizontal_stretch")
        )
        self._crop = crop
        self._may_grow = param.allow_upscale
        self._down = _NVIDIA_MODES[param.interpolation_algo_down]
        self._up = _NVIDIA_MODES[param.interpolation_algo_up]

    def draw(self, height: int, width: int, rng: np.random.Generator) -> Resize:
        side, ratio, coin, vertical, horizontal = rng.random(5).tolist()
        shorter = min(height, width)
        wanted = int(between((self._sides[0], self._sides[1] + 1), side)) or shorter
        rows, columns = height * wanted / shorter, width * wanted / shorter
        if self._ratios[0] >= 1 and self._ratios[1] > 1:
            longer = wanted * between(self._ratios, ratio)
            is_wide = coin < 0.5 if height == width else width > height
            rows, columns = (wanted, longer) if is_wide else (longer, wanted)
        if all(self._vertical):
            rows *= between(self._vertical, vertical)
        if all(self._horizontal):
            columns *= between(self._horizontal, horizontal)
        new_height = max(math.floor(rows + 0.5), self._crop[0], 1)
        new_width = max(math.floor(columns + 0.5), self._crop[1], 1)
        if not self._may_grow:
            new_height, new_width = min(new_height, height), min(new_width, width)
        grows = new_height > height or new_width > width
        return Resize((new_height, new_width), self._up if grows else self._down)


class RandomSide:
    """Intel's `random_resize_param`."""

    def __init__(self, param: pb.RandomResizeParameter) -> None:
        self._least, self._most = param.min_size, param.max_size
        check_image_size(self._least, self._most)
        if self._most:
            interval(param, ("min_size", "max_size"), 0)
        self._interpolations = _interpolations(param.resize_param, "random_resize_param")

    def draw(self, height: int, width: int, rng: np.random.Generator) -> Resize:
        side, interpolation = rng.random(2).tolist()
        least, most = sorted((self._least or min(height, width), self._most or max(height, width)))
        size = _with_shorter_side(height, width, int(between((least, most + 1), side)))
        return Resize(size, one_of(self._interpolations, interpolation))


class RandomArea:
    """Intel's `random_aspect_ratio_param`, the crop that Inception was trained with."""

    def __init__(self, param: pb.RandomAspectRatioParameter, side: int) -> None:
        if not side:
            raise Error("random_aspect_ratio_param needs a crop_size")
        self._side = side
        self._areas = interval(param, ("min_area_ratio", "max_area_ratio"), 0, 100)
        change = number(param, "aspect_ratio_change", 0.01, 100)
        self._changes = change, 1 / change
        self._attempts = number(param, "max_attempt", 0, 10000)
        self._interpolations = _interpolations(param.resize_param, "random_aspect_ratio_param")

    def draw(self, height: int, width: int, rng: np.random.Generator) -> Resize:
        interpolation = one_of(self._interpolations, rng.random())
        for _ in range(self._attempts):
            area, change, coin, down, across = rng.random(5).tolist()
            side = math.sqrt(between(self._areas, area) * height * width)
            factor = between(self._changes, change) ** (1 if coin < 0.5 else -1)
            rows, columns = int(side * factor), int(side / factor)
            if 0 < rows <= height and 0 < columns <= width:
                top, left = int(down * (height - rows + 1)), int(across * (width - columns + 1))
                part = Region(top, left, rows, columns)
                return Resize((self._side, self._side), interpolation, part)
        return Resize(_with_shorter_side(height, width, self._side), interpolation)


def _interpolations(param: pb.ResizeParameter, section: str) -> list[int]:
    if param.resize_mode != _MODES.WARP:
        raise Error(f"the resize_mode in {section} must be WARP")
    return list(param.interp_mode) or [_MODES.LINEAR]


def _with_shorter_side(height: int, width: int, side: int) -> tuple[int, int]:
    longer = int(np.float32(max(height, width)) / min(height, width) * side)
    return (side, longer) if height < width else (longer, side)
