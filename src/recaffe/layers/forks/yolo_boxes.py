"""What YOLO's layers share. A box is a centre and a size, x, y, w, h, as fractions of the image."""

import math
from collections.abc import Sequence

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layers.forks.shapes import check_positive, image_dims

Measures = pb.Yolov3Parameter


@np.errstate(over="ignore")
def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def softmax(x: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def anchor_sizes(biases: Sequence[float], mask: Sequence[int]) -> np.ndarray:
    """All anchors as rows of width and height, once it is checked that `mask` names only those."""
    for bias in biases:
        check_positive(biases=bias)
    if len(biases) % 2 or max(mask) >= len(biases) // 2:
        raise Error(
            f"it uses anchors up to number {max(mask)}, counted from 0, and needs a width and a "
            f"height for each in biases, but has {len(biases)} biases"
        )
    return np.reshape(biases, (-1, 2))


def check_head(blob: Blob, anchors: int, classes: int, coordinates: int = 4) -> None:
    """Raise unless a bottom has each anchor's coordinates, objectness and class scores."""
    _, channels, height, width = image_dims(blob, "a bottom of predictions")
    needed = anchors * (coordinates + 1 + classes)
    if channels != needed:
        raise Error(
            f"{anchors} anchors and {classes} classes need {anchors} * ({coordinates + 1} + "
            f"{classes}) = {needed} channels, but a bottom has the shape {blob.dims}. Set "
            "num_output in the layer that makes it."
        )
    if not height or not width:
        raise Error(f"a bottom of shape {blob.dims} has no cell")


@np.errstate(over="ignore")
def decode(raw: np.ndarray, cells: np.ndarray, anchors: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Boxes from predictions (..., 4), given their columns and rows, and their anchors.

    The anchors are in cells, and `grid` is the number of columns and of rows.
    """
    centres = (cells + sigmoid(raw[..., :2])) / grid
    return np.concatenate([centres, np.exp(raw[..., 2:]) * anchors / grid], axis=-1)


def corners(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2


def _area(sides: np.ndarray) -> np.ndarray:
    return sides[..., 0] * sides[..., 1]


def _squared(offsets: np.ndarray) -> np.ndarray:
    return offsets[..., 0] ** 2 + offsets[..., 1] ** 2


def _turn(boxes: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """The angle between the diagonals, in right angles."""
    angles = [np.arctan2(each[..., 2], each[..., 3]) for each in (truths, boxes)]
    return (angles[0] - angles[1]) / (math.pi / 2)


@np.errstate(all="ignore")
def overlap(boxes: np.ndarray, truths: np.ndarray, measure: int = Measures.IOU) -> np.ndarray:
    """Intersection over union, less the measure's penalty. The two arrays broadcast.

    GIOU's is the share of the hull that neither box covers. With d the distance of the centres
    over the hull's diagonal, DIOU's is d^1.2, and CIOU's is d² plus a term for the aspect ratios.
    """
    (low, high), (true_low, true_high) = corners(boxes), corners(truths)
    shared = _area((np.minimum(high, true_high) - np.maximum(low, true_low)).clip(min=0))
    union = _area(boxes[..., 2:]) + _area(truths[..., 2:]) - shared
    iou = shared / union
    if measure in (Measures.IOU, Measures.MSE):
        return iou
    hull = np.maximum(high, true_high) - np.minimum(low, true_low)
    if measure == Measures.GIOU:
        return iou - 1 + union / _area(hull)
    distance = _squared(boxes[..., :2] - truths[..., :2]) / _squared(hull)
    if measure == Measures.DIOU:
        return iou - distance**0.6
    aspect = _turn(boxes, truths) ** 2
    return iou - distance - aspect**2 / (1 - iou + aspect + 1e-6)


@np.errstate(all="ignore")
def overlap_slopes(boxes: np.ndarray, truths: np.ndarray, measure: int) -> np.ndarray:
    """The direction in which Darknet moves x, y, w and h to raise `overlap`, for rows of boxes.

    It is not quite the gradient, and published settings are tuned to it: the area terms count
    twice for the sizes, a gap between the boxes is a negative side of their intersection, and the
    hull's diagonal enters the centres' slopes with the opposite sign.
    """
    (low, high), (true_low, true_high) = corners(boxes), corners(truths)
    sizes = boxes[:, 2:]
    sides = np.minimum(high, true_high) - np.maximum(low, true_low)
    hull = np.maximum(high, true_high) - np.minimum(low, true_low)
    shared, covered = _area(sides)[:, None], _area(hull)[:, None]
    union = (_area(sizes) + _area(truths[:, 2:]))[:, None] - shared
    apart = (sides <= 0).any(axis=1, keepdims=True)

    # These are (2, boxes, 2): the low and the high edge on each axis, as it moves outwards.
    inside = np.stack([low > true_low, high < true_high])
    outside = np.stack([low < true_low, high > true_high]).astype(boxes.dtype)
    more_shared = inside * sides[:, ::-1]
    more_union = sizes[:, ::-1] - more_shared
    edges = np.where(union > 0, (union * more_shared - shared * more_union) / union**2, 0)
    if measure not in (Measures.IOU, Measures.MSE):
        edges = np.where(apart, 0, edges)
    if measure == Measures.GIOU:
        edges += (covered * more_union - union * outside * hull[:, ::-1]) / covered**2
    shifts, growths = edges[1] - edges[0], edges[1] + edges[0]

    if measure in (Measures.DIOU, Measures.CIOU):
        offsets, diagonal = truths[:, :2] - boxes[:, :2], _squared(hull)[:, None]
        pull = hull * _squared(offsets)[:, None] / diagonal**2
        shifts += 2 * offsets / diagonal - 2 * pull * (outside[1] - outside[0])
        growths += pull * (outside[1] + outside[0])
    if measure == Measures.CIOU:
        turn = _turn(boxes, truths)[:, None]
        weight = turn**2 / (1 - shared / union + turn**2 + 1e-6)
        growths += weight * turn * (4 / math.pi) * sizes[:, ::-1] * [1, -1]
    return np.concatenate([shifts, growths], axis=1)
