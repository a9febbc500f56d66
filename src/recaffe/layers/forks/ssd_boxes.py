"""Boxes as SSD's training and evaluation see them: rows of x1, y1, x2, y2."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb

Codes = pb.PriorBoxParameter


class Truth(NamedTuple):
    """The labelled boxes of a batch, with an entry for each in every array."""

    images: np.ndarray
    classes: np.ndarray
    boxes: np.ndarray
    difficult: np.ndarray

    def where(self, chosen: np.ndarray) -> "Truth":
        return Truth(*(part[chosen] for part in self))


def count_priors(
    bottom: Sequence[Blob], boxes_per_prior: int, classes: int, needs_variances: bool = True
) -> int:
    """The number of priors on which an SSD head's offsets, scores and priors must agree."""
    offsets, scores, priors = (blob.dims for blob in bottom[:3])
    rows = (2,) if needs_variances else (1, 2)
    if len(priors) < 3 or priors[0] < 1 or priors[1] not in rows or math.prod(priors[2:]) % 4:
        raise Error(f"its third bottom must be priors of shape (1, 2, 4 P), not {priors}")
    count = math.prod(priors[2:]) // 4
    if not offsets or not scores or offsets[0] != scores[0]:
        raise Error(f"the offsets {offsets} and the scores {scores} must have one batch size")
    if math.prod(offsets[1:]) != count * boxes_per_prior * 4:
        raise Error(
            f"{count} priors need {count * boxes_per_prior * 4} offsets for each image, but the "
            f"first bottom's shape is {offsets}"
        )
    if math.prod(scores[1:]) != count * classes:
        raise Error(
            f"{count} priors and num_classes {classes} need {count * classes} scores for each "
            f"image, but the second bottom's shape is {scores}"
        )
    return count


def check_truth_shape(blob: Blob, which: str) -> None:
    if blob.dims[-1:] != (8,):
        raise Error(
            f"its {which} bottom must be labels of shape (1, 1, boxes, 8), as AnnotatedData gives "
            f"for a database of boxes, not {blob.dims}"
        )


def read_truth(blob: Blob, background: int) -> Truth:
    """From rows of image, class, instance, the corners and difficult. Image -1 marks no box."""
    rows = blob.values.read_host().reshape(-1, 8)
    rows = rows[rows[:, 0] != -1]
    images, classes = whole_numbers(rows, "label").T
    if (classes == background).any():
        raise Error(
            f"image {images[classes == background][0]} of the batch has a box of class "
            f"{background}, which is background_label_id. Give the objects other numbers in the "
            "label map."
        )
    if not np.isfinite(rows[:, 3:7]).all():
        raise Error("a labelled box has a corner that is not a finite number")
    return Truth(images, classes, rows[:, 3:7], rows[:, 7] != 0)


def whole_numbers(rows: np.ndarray, noun: str) -> np.ndarray:
    """The image and the class with which each row starts."""
    heads = rows[:, :2]
    fits = ((heads >= 0) & (heads < 2**24) & (heads == np.floor(heads))).all(axis=1)
    if not fits.all():
        image, label = heads[~fits][0]
        raise Error(
            f"a {noun} starts with image {image:g} and class {label:g}, but both must be whole "
            "numbers from 0"
        )
    return heads.astype(np.intp)


def areas(boxes: np.ndarray, extent: int = 0) -> np.ndarray:
    """`extent` is added to each side: 1 where corners are pixels. A box inside out has none."""
    widths, heights = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return np.where((widths < 0) | (heights < 0), 0, (widths + extent) * (heights + extent))


def overlaps(few: np.ndarray, many: np.ndarray, extent: int = 0) -> np.ndarray:
    """Intersection over union, as (..., few, many). It is quickest if `many` is column-major."""
    few, many, sides = few[..., :, None, :], many[..., None, :, :], []
    for low, high in ((0, 2), (1, 3)):
        side = np.minimum(few[..., high], many[..., high])
        side -= np.maximum(few[..., low], many[..., low])
        sides.append((side + extent if extent else side) * (side >= 0))
    shared = sides[0] * sides[1]
    # Empty boxes give 0 / 0, and diverged predictions NaN. Neither overlaps anything.
    with np.errstate(invalid="ignore", divide="ignore"):
        shared /= areas(few, extent) + areas(many, extent) - shared
    shared[np.isnan(shared)] = 0
    return shared


def leaves_image(boxes: np.ndarray) -> np.ndarray:
    """For each coordinate."""
    return (boxes < 0) | (boxes > 1)


def encode(boxes: np.ndarray, priors: np.ndarray, code: int) -> np.ndarray:
    """The offsets that move each prior onto its box, before any division by variances."""
    if code == Codes.CORNER:
        return boxes - priors
    sizes = priors[:, 2:] - priors[:, :2]
    if code == Codes.CORNER_SIZE:
        return (boxes - priors) / np.tile(sizes, 2)
    shifts = ((boxes[:, :2] + boxes[:, 2:]) - (priors[:, :2] + priors[:, 2:])) / 2
    return np.hstack([shifts / sizes, np.log((boxes[:, 2:] - boxes[:, :2]) / sizes)])


def decode(offsets: np.ndarray, priors: np.ndarray, code: int) -> np.ndarray:
    """The inverse of `encode`."""
    if code == Codes.CORNER:
        return priors + offsets
    sizes = priors[:, 2:] - priors[:, :2]
    if code == Codes.CORNER_SIZE:
        return priors + offsets * np.tile(sizes, 2)
    centres = offsets[..., :2] * sizes + (priors[:, :2] + priors[:, 2:]) / 2
    halves = np.exp(offsets[..., 2:]) * sizes / 2
    return np.concatenate([centres - halves, centres + halves], axis=-1)


def check_resize(resize: pb.ResizeParameter) -> None:
    if resize.resize_mode == resize.FIT_LARGE_SIZE_AND_PAD and not (resize.height and resize.width):
        raise Error("its resize_param needs a height and a width to undo the padding")


def in_pixels(boxes: np.ndarray, height: int, width: int, resize: pb.ResizeParameter) -> np.ndarray:
    """Boxes of the net's input as pixels of the image that was resized to it, and clipped."""
    size = np.array([width, height] * 2, boxes.dtype)
    scales = [resize.width_scale, resize.height_scale]
    if resize.resize_mode == resize.FIT_SMALL_SIZE and all(scales):
        return np.clip(boxes * np.array(scales * 2, boxes.dtype), 0, size)
    if resize.resize_mode == resize.FIT_LARGE_SIZE_AND_PAD:
        filled = size / np.array([resize.width, resize.height] * 2, boxes.dtype)
        filled /= filled.max()
        boxes = (boxes - (1 - filled) / 2) / filled
    return np.clip(boxes, 0, 1) * size
