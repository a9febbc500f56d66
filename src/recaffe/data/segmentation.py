"""Batches of pictures with a label for each pixel. Both are resized, cut and mirrored alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import check_mean_values
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error, printable
from recaffe.formats.images import check_image_size, decode_image, read_image_bytes, resize_image
from recaffe.formats.label_images import ListedPair, decode_labels, resize_labels
from recaffe.formats.lists import ListedFiles
from recaffe.schedule.values import Shape


@dataclass(frozen=True)
class Preparation:
    """What is done to each pair, in this order. Sizes are height and width."""

    color: bool
    size: tuple[int, int] | None
    #: The picture is resized again by one of these.
    factors: Sequence[float]
    crop: tuple[int, int] | None
    #: Whether the crop is at a random place, rather than in the middle.
    crops_at_random: bool
    #: If there is one, a picture smaller than the crop is padded below and on the right.
    padding_label: int | None
    mirror: bool
    #: (channels or 1, 1, 1), or an image.
    mean: np.ndarray | None
    #: Whether an image as the mean is cut and mirrored with the picture, as Caffe's layers do.
    mean_moves: bool
    scale: float
    #: How many times smaller the labels are in the end.
    label_divisor: int = 1


class Sample(NamedTuple):
    data: np.ndarray
    labels: np.ndarray
    #: The picture's own height and width, but at most those of `data`, as (1, 1, 2).
    size: np.ndarray


class SegmentationSource:
    """Pairs in the list's order, or in a new random order every epoch."""

    is_slow = True

    def __init__(
        self,
        path: Path,
        pairs: Sequence[ListedPair],
        files: ListedFiles,
        preparation: Preparation,
        shuffle: bool,
        rand_skip: int,
    ) -> None:
        self._path, self._pairs, self._files, self._how = path, pairs, files, preparation
        self._shuffler = Shuffler() if shuffle else None
        self._rand_skip = rand_skip
        first = self._sample(pairs[0], np.zeros(4))
        self.item_shapes: list[Shape] = [array.shape for array in first]

    def load(self, turn: Turn) -> Batch:
        skipped = turn.seed % self._rand_skip if self._rand_skip else 0
        indices: Sequence[int] = [position + skipped for position in turn.positions]
        if self._shuffler is not None:
            indices = self._shuffler.indices(indices, len(self._pairs), turn.seed).tolist()
        pairs = [self._pairs[index % len(self._pairs)] for index in indices]
        draws = [turn.record_stream(index).random(4) for index in range(len(pairs))]
        samples = decode_each(lambda job: self._sample(*job), list(zip(pairs, draws, strict=True)))
        for pair, sample in zip(pairs, samples, strict=True):
            if sample.data.shape != samples[0].data.shape:
                raise Error(
                    f"{self._name(pair, pair.name)}: the picture comes out as {sample.data.shape}, "
                    f"but the first of its batch as {samples[0].data.shape}. Set new_height and "
                    "new_width, or a crop, or batch_size 1."
                )
        return [np.stack(arrays, dtype=np.float32) for arrays in zip(*samples, strict=True)]

    def _sample(self, pair: ListedPair, draws: np.ndarray) -> Sample:
        name = pair.name
        try:
            picture = decode_image(read_image_bytes(self._files.find(name)), self._how.color)
            if isinstance(pair.labels, str):
                name = pair.labels
                labels = decode_labels(read_image_bytes(self._files.find(name)))
                _check_fit(picture, labels, self._how)
            else:
                labels = np.full((1, *picture.shape[1:]), pair.labels, np.int32)
            name = pair.name
            return _prepare(picture, labels, self._how, draws)
        except Error as error:
            raise Error(f"{self._name(pair, name)}: {error}") from None

    def _name(self, pair: ListedPair, name: str) -> str:
        return f"{self._path}:{pair.line}: '{printable(name)}'"


def _check_fit(picture: np.ndarray, labels: np.ndarray, how: Preparation) -> None:
    """Labels have their picture's size, or the one that they are to end with, unless resized."""
    height, width = picture.shape[1:]
    divided = (height // how.label_divisor, width // how.label_divisor)
    if how.size is None and labels.shape[1:] not in ((height, width), divided):
        raise Error(
            f"the labels are {labels.shape[1]} high and {labels.shape[2]} wide, but their picture "
            f"is {height} by {width}"
        )


def _prepare(
    picture: np.ndarray, labels: np.ndarray, how: Preparation, draws: np.ndarray
) -> Sample:
    """`draws` are four numbers from 0 to below 1: for the factor, row, column and mirror."""
    own_size = picture.shape[1:]
    if how.size is not None:
        picture = resize_image(picture, *how.size)
    if how.crop is not None or how.factors:
        labels = resize_labels(labels, *picture.shape[1:])
    if how.factors:
        factor = np.float32(how.factors[int(draws[0] * len(how.factors))])
        # The product is rounded to float32 before it is cut, as in DeepLab.
        size = [max(int(side * factor), 1) for side in picture.shape[1:]]
        check_image_size(*size)
        picture, labels = resize_image(picture, *size), resize_labels(labels, *size)
    if how.mean_moves:
        picture = _less_mean(picture, how.mean)
    if how.crop is not None:
        window = _window(picture.shape[1:], how, draws[1:3])
        picture, labels = picture[window], labels[window]
    height, width = how.crop or picture.shape[1:]
    if min(height, width) < how.label_divisor:
        raise Error(
            f"label_divide_factor {how.label_divisor} leaves no label of {height} by {width}"
        )
    step = -1 if how.mirror and draws[3] < 0.5 else 1
    if picture.shape[1:] != (height, width):
        labels = _padded(labels, height, width, how.padding_label)
    labels = resize_labels(labels, height // how.label_divisor, width // how.label_divisor)
    if how.mean_moves:
        data = _padded(picture, height, width, 0)[:, :, ::step]
    else:
        data = _less_mean(picture[:, :, ::step], how.mean)
    extent = np.minimum(own_size, (height, width)).reshape(1, 1, 2)
    return Sample(data * np.float32(how.scale), labels[:, :, ::step], extent)


def _window(size: Shape, how: Preparation, draws: np.ndarray) -> tuple[slice, ...]:
    assert how.crop is not None
    spare = np.subtract(size, how.crop)
    if spare.min() < 0 and how.padding_label is None:
        raise Error(
            f"the picture is {size[0]} high and {size[1]} wide, less than the crop of "
            f"{how.crop[0]} by {how.crop[1]}"
        )
    spare = spare.clip(min=0)
    row, column = (draws * (spare + 1)).astype(int) if how.crops_at_random else spare // 2
    return np.s_[:, row : row + how.crop[0], column : column + how.crop[1]]


def _less_mean(picture: np.ndarray, mean: np.ndarray | None) -> np.ndarray:
    if mean is None:
        return picture
    if mean.shape[1:] == (1, 1):
        check_mean_values(len(mean), len(picture))
    elif mean.shape != picture.shape:
        raise Error(
            f"the picture has shape {picture.shape} but the mean file has {mean.shape}. "
            "mean_value suits any size."
        )
    return picture - mean


def _padded(image: np.ndarray, height: int, width: int, value: int | None) -> np.ndarray:
    if image.shape[1:] == (height, width):
        return image
    padded = np.full((len(image), height, width), value, np.float32)
    padded[:, : image.shape[1], : image.shape[2]] = image
    return padded
