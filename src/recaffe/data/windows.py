"""Batches of boxes cut from images and warped to one size, as R-CNN trains on."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import check_mean_values, read_mean
from recaffe.data.turn import Turn
from recaffe.errors import Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.images import check_image_size, decode_image, read_image_bytes, resize_image
from recaffe.formats.lists import ListedFiles
from recaffe.formats.window_file import WindowFile, read_window_file
from recaffe.schedule.values import Shape

_CHANNELS = 3


class _Span(NamedTuple):
    """Along one axis: the pixels to take, their size once warped, and the border on each side."""

    first: int
    last: int
    size: int
    before: int = 0
    after: int = 0


class WindowSource:
    """Background windows, then foreground windows, all drawn at random with replacement."""

    is_slow = True

    def __init__(self, path: Path, layer: pb.LayerParameter, named_in: str | None) -> None:
        param, transform = layer.window_data_param, layer.transform_param
        self._size, self._context = transform.crop_size, param.context_pad
        _check_fields(param, self._size)
        self._path = path
        self._is_square = param.crop_mode == "square"
        self._mirror = transform.mirror
        self._scale = np.float32(param.scale)
        self._mean = self._central_mean(transform, named_in)
        self._cache: dict[int, bytes] | None = {} if param.cache_images else None
        self._files = ListedFiles(path, param.root_folder, named_in)
        self._listed = read_window_file(path)
        foreground = int(np.float32(param.batch_size) * np.float32(param.fg_fraction))
        self._background_count = param.batch_size - foreground
        self._background, self._foreground = _divide(self._listed, param, path, foreground)
        self.item_shapes: list[Shape] = [(_CHANNELS, self._size, self._size), ()]

    def _central_mean(self, param: pb.TransformationParameter, named_in: str | None) -> np.ndarray:
        mean = read_mean(param, named_in)
        if mean is None:
            mean = np.zeros((1, 1, 1), np.float32)
        elif not param.HasField("mean_file"):
            check_mean_values(len(mean), _CHANNELS)
        else:
            # Caffe takes the offset from the width for both axes.
            offset = (mean.shape[2] - self._size) // 2
            if len(mean) != _CHANNELS or offset < 0 or mean.shape[1] < offset + self._size:
                raise Error(
                    f"the mean file has shape {mean.shape}, but needs {_CHANNELS} channels and "
                    f"a size of at least crop_size, {self._size}"
                )
            mean = mean[:, offset : offset + self._size, offset : offset + self._size]
        return np.broadcast_to(mean, (_CHANNELS, self._size, self._size))

    def load(self, turn: Turn) -> Batch:
        draws = turn.draws()
        split = self._background_count
        background = self._background[draws[:split, 0] % max(len(self._background), 1)]
        foreground = self._foreground[draws[split:, 0] % max(len(self._foreground), 1)]
        windows = np.concatenate([background, foreground])
        data = np.zeros((turn.batch_size, *self.item_shapes[0]), np.float32)

        def fill(row: int) -> None:
            self._warp(windows[row], self._mirror and bool(draws[row, 1] & 1), data[row])

        decode_each(fill, range(turn.batch_size))
        labels = self._listed.windows["label"][windows].astype(np.float32)
        labels[:split] = 0
        return [data, labels]

    def _warp(self, index: int, mirrored: bool, item: np.ndarray) -> None:
        """Fill `item` with a window. What lies outside the image stays 0."""
        window = self._listed.windows[index]
        try:
            image = self._image(int(window["image"]))
            rows, columns = self._spans(window["box"].tolist(), *image.shape[1:])
        except Error as error:
            name = printable(self._listed.images[window["image"]])
            raise Error(f"{self._path}:{window['line']}: '{name}': {error}") from None
        top, left = rows.before, columns.after if mirrored else columns.before
        height, width = min(rows.size, self._size - top), min(columns.size, self._size - left)
        if height > 0 and width > 0:
            cut = image[:, rows.first : rows.last + 1, columns.first : columns.last + 1]
            warped = resize_image(cut, height, width)[:, :, :: -1 if mirrored else 1]
            place = np.s_[:, top : top + height, left : left + width]
            item[place] = (warped - self._mean[place]) * self._scale

    def _image(self, number: int) -> np.ndarray:
        content = None if self._cache is None else self._cache.get(number)
        if content is None:
            content = read_image_bytes(self._files.find(self._listed.images[number]))
            if self._cache is not None:
                self._cache[number] = content
        return decode_image(content)

    def _spans(self, box: list[int], height: int, width: int) -> tuple[_Span, _Span]:
        x1, y1, x2, y2 = box
        rows, columns = _Span(y1, y2, self._size), _Span(x1, x2, self._size)
        if x1 <= x2 and y1 <= y2 and (self._context or self._is_square):
            tall, wide = y2 - y1 + 1, x2 - x1 + 1
            if self._is_square:
                tall = wide = max(tall, wide)
            rows, columns = self._widen(y1, y2, tall, height), self._widen(x1, x2, wide, width)
        if not (
            0 <= rows.first <= rows.last < height and 0 <= columns.first <= columns.last < width
        ):
            raise Error(
                f"the window {box} is not inside the image, which is {width} wide and {height} "
                "high. Coordinates are x1 y1 x2 y2, count from 0 and include both ends."
            )
        return rows, columns

    def _widen(self, first: int, last: int, length: int, limit: int) -> _Span:
        """Grow a span to `length` plus context, about its centre, and clip it to the image.

        The arithmetic is float32, since Caffe's rounding decides which pixels are taken.
        """
        size = np.float32(self._size)
        centre = np.float32(first + (last - first + 1) / 2)
        reach = np.float32(length / 2) * (size / (size - 2 * self._context))
        first, last = _round(centre - reach), _round(centre + reach)
        zoom = size / (last - first + 1)
        start, end = max(first, 0), min(last, limit - 1)
        lengths = end - start + 1, start - first, last - end
        return _Span(start, end, *(_round(zoom * length) for length in lengths))


def _round(value: np.floating) -> int:
    """Halves go away from zero, as in C."""
    return int(math.copysign(math.floor(abs(float(value)) + 0.5), value))


def _check_fields(param: pb.WindowDataParameter, size: int) -> None:
    if not size:
        raise Error("set crop_size in transform_param: it is the size that windows are warped to")
    check_image_size(size, size)
    if 2 * param.context_pad >= size:
        raise Error(f"context_pad {param.context_pad} leaves nothing of crop_size {size}")
    if not 0 <= param.fg_fraction <= 1:
        raise Error(f"fg_fraction must be from 0 to 1, not {param.fg_fraction:g}")
    if param.crop_mode not in ("warp", "square"):
        raise Error(f"crop_mode must be 'warp' or 'square', not {param.crop_mode!r}")


def _divide(
    listed: WindowFile, param: pb.WindowDataParameter, path: Path, foreground_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the background windows, and of the foreground ones."""
    windows = listed.windows
    is_foreground = windows["overlap"] >= param.fg_threshold
    is_background = ~is_foreground & (windows["overlap"] < param.bg_threshold)
    unlabelled = windows[is_foreground & (windows["label"] < 1)]
    if len(unlabelled):
        raise Error(
            f"{path}:{unlabelled[0]['line']}: this window's overlap makes it foreground, so its "
            "label must be 1 or more; 0 is the background"
        )
    if foreground_count and not is_foreground.any():
        raise Error(f"no window in {path} reaches fg_threshold, {param.fg_threshold:g}")
    if foreground_count < param.batch_size and not is_background.any():
        raise Error(f"no window in {path} is below bg_threshold, {param.bg_threshold:g}")
    return np.flatnonzero(is_background), np.flatnonzero(is_foreground)
