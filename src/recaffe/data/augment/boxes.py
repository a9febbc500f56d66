"""What crops, resizes and mirrors do to an image's boxes.

The boxes are a float64 array with a row for each: class, instance, xmin, ymin, xmax, ymax and
difficult. Corners are fractions of the image's width and height.
"""

from collections.abc import Sequence

import numpy as np

from recaffe.formats import caffe_pb2 as pb

CORNERS = np.s_[:, 2:6]
NO_BOXES = np.zeros((0, 7))
WHOLE = (0.0, 0.0, 1.0, 1.0)


def area(corners: np.ndarray) -> np.ndarray:
    sides = np.maximum(corners[..., 2:] - corners[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def shared_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    np.maximum(sides, 0, out=sides)
    return sides[..., 0] * sides[..., 1]


def with_corners(boxes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    boxes = boxes.copy()
    boxes[CORNERS] = corners
    return boxes


def project(
    boxes: np.ndarray, frame: Sequence[float], emit: pb.EmitConstraint | None
) -> np.ndarray:
    """The boxes that show in a frame and meet the constraint, clipped, in fractions of it."""
    if not len(boxes):
        return boxes
    left, top, right, bottom = frame
    corners = (boxes[CORNERS] - (left, top) * 2) / ((right - left, bottom - top) * 2)
    clipped = corners.clip(0, 1)
    shown = area(clipped)
    kept = shown > 0
    if emit is not None and emit.emit_type == emit.CENTER:
        centres = (corners[:, :2] + corners[:, 2:]) / 2
        kept &= ((centres >= 0) & (centres <= 1)).all(axis=1)
    elif emit is not None:
        kept &= shown > emit.emit_overlap * area(corners)
    return with_corners(boxes, clipped)[kept]


def mirror(boxes: np.ndarray) -> np.ndarray:
    mirrored = boxes.copy()
    mirrored[:, 2], mirrored[:, 4] = 1 - boxes[:, 4], 1 - boxes[:, 2]
    return mirrored
