"""Which part of an image to show: more than all of it, or a random crop.

A *frame* is xmin, ymin, xmax and ymax, in fractions of the image.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from recaffe.data.augment.boxes import CORNERS, WHOLE, area, shared_area
from recaffe.data.augment.fields import between, interval, number, one_of
from recaffe.data.augment.resampling import Region
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb

_MAX_RATIO = 100
_MAX_TRIALS = 10000
_MEASURES = ("jaccard_overlap", "sample_coverage", "object_coverage")
_TINY = 1e-30

Frame = Sequence[float]


class Expansion:
    """`expand_param`: the image at a random place on a canvas of its own proportions."""

    def __init__(self, param: pb.ExpansionParameter) -> None:
        self._chance = number(param, "prob", 0, 1, default=1)
        self._most = number(param, "max_expand_ratio", 1, _MAX_RATIO, default=1)

    def draw(self, height: int, width: int, rng: np.random.Generator) -> Region | None:
        """The canvas, seen from the image; or None to leave the image as it is."""
        chance, amount, down, across = rng.random(4).tolist()
        if chance >= self._chance or self._most < 1.01:
            return None
        ratio = between((1, self._most), amount)
        rows, columns = int(height * ratio), int(width * ratio)
        return Region(-int(down * (rows - height)), -int(across * (columns - width)), rows, columns)


class Cropper(Protocol):
    def draw(self, boxes: np.ndarray, keeps_aspect: bool, rng: np.random.Generator) -> Frame | None:
        """A frame within the image, or None to leave it whole."""


class Samplers:
    """SSD's `batch_sampler`s. All their tries are made at once, as the rows of one table."""

    def __init__(self, samplers: Sequence[pb.BatchSampler]) -> None:
        tries: list[list[float]] = []
        for index, sampler in enumerate(samplers):
            if sampler.use_original_image or not sampler.HasField("use_original_image"):
                try:
                    tries += _tries(sampler, first=len(tries))
                except Error as error:
                    raise Error(f"in batch_sampler {index + 1}, {error}") from None
        table = np.array(tries, np.float64).reshape(-1, 13).T
        self._scales, self._aspects = table[0:2], table[2:4]
        self._is_free, self._quota, self._first = table[4] > 0, table[5], table[6].astype(int)
        bounds = table[7:].reshape(len(_MEASURES), 2, -1, 1)
        self._bounds = {
            name: pair
            for name, pair in zip(_MEASURES, bounds, strict=True)
            if np.isfinite(pair).any()
        }

    def draw(self, boxes: np.ndarray, keeps_aspect: bool, rng: np.random.Generator) -> Frame | None:
        frames = self._frames(rng)
        is_good = self._is_free | self._meets_bounds(frames, boxes[CORNERS])
        earlier = np.cumsum(is_good) - is_good
        offered = np.flatnonzero(is_good & (earlier - earlier[self._first] < self._quota))
        return frames[one_of(offered.tolist(), rng.random())].tolist() if len(offered) else None

    def _frames(self, rng: np.random.Generator) -> np.ndarray:
        draws = rng.random((4, len(self._first)))
        scale, aspect = (
            lower + (upper - lower) * draw
            for (lower, upper), draw in zip((self._scales, self._aspects), draws, strict=False)
        )
        stretch = np.sqrt(aspect).clip(scale, 1 / scale)
        sides = np.minimum([scale * stretch, scale / stretch], 1)
        starts = draws[2:] * (1 - sides)
        return np.concatenate([starts, starts + sides]).T

    def _meets_bounds(self, frames: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """For each frame, whether any one box meets all the bounds of its sampler."""
        frames = frames[:, None]
        shared, of_frames, of_boxes = shared_area(frames, corners), area(frames), area(corners)
        union = of_frames + of_boxes - shared
        wholes = dict(zip(_MEASURES, (union, of_frames, of_boxes), strict=True))
        meets = np.ones(shared.shape, bool)
        for name, (lower, upper) in self._bounds.items():
            share = np.minimum(shared / np.maximum(wholes[name], _TINY), 1)
            meets &= (lower <= share) & (share <= upper)
        return np.asarray(meets.any(axis=1))


def _tries(sampler: pb.BatchSampler, first: int) -> list[list[float]]:
    """One sampler's rows of the table, which start at row `first`."""
    scales = interval(sampler.sampler, ("min_scale", "max_scale"), 1e-6, 1, default=1)
    aspects = interval(sampler.sampler, ("min_aspect_ratio", "max_aspect_ratio"), 1e-6, default=1)
    constraint = sampler.sample_constraint
    bounds = [
        number(constraint, name, 0) if constraint.HasField(name) else unbounded
        for measure in _MEASURES
        for name, unbounded in ((f"min_{measure}", -np.inf), (f"max_{measure}", np.inf))
    ]
    count = number(sampler, "max_trials", 0, _MAX_TRIALS, default=100)
    quota = sampler.max_sample if sampler.HasField("max_sample") else count
    is_free = not np.isfinite(bounds).any()
    row = [*scales, *aspects, is_free, quota, first, *bounds]
    return [row] * (min(count, quota) if is_free else count)


class Jitter:
    """MobileNet-YOLO's crop: a fifth of the images stay whole, and a fifth lose half as much."""

    def __init__(self, most: float) -> None:
        self._most = most

    def draw(self, boxes: np.ndarray, keeps_aspect: bool, rng: np.random.Generator) -> Frame | None:
        kind, narrower, lower, across, down = rng.random(5).tolist()
        if kind < 0.2:
            return WHOLE
        most = self._most / 2 if kind < 0.4 else self._most
        width = 1 - most * narrower
        height = width if keeps_aspect else 1 - most * lower
        left, top = across * (1 - width), down * (1 - height)
        return left, top, left + width, top + height


def cut(region: Region, frame: Frame) -> Region:
    """The frame's pixels within a region. Places and sizes round down, to at least one pixel."""
    left, top, right, bottom = frame
    width = max(int((right - left) * region.width), 1)
    height = max(int((bottom - top) * region.height), 1)
    row = min(int(top * region.height), region.height - height)
    column = min(int(left * region.width), region.width - width)
    return Region(region.top + row, region.left + column, height, width)


def frame_of(region: Region, height: int, width: int) -> Frame:
    """The region, in fractions of an image of this size."""
    top, left, rows, columns = region
    return left / width, top / height, (left + columns) / width, (top + rows) / height
