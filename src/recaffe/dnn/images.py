"""From images to blobs and from boxes to the best of them, with OpenCV's numbers."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.dnn.arguments import as_array, as_scalar, as_size
from recaffe.errors import Error

_CV_8U, _CV_32F = 0, 5
#: OpenCV resizes bytes with weights of this many binary places.
_PLACES = 11


def blobFromImage(
    image: Any,
    scalefactor: float = 1.0,
    size: Sequence[int] | None = None,
    mean: Any = None,
    swapRB: bool = False,
    crop: bool = False,
    ddepth: int = _CV_32F,
) -> np.ndarray:
    """`blobFromImages` for one image."""
    return blobFromImages([image], scalefactor, size, mean, swapRB, crop, ddepth)


def blobFromImages(
    images: Sequence[Any],
    scalefactor: float = 1.0,
    size: Sequence[int] | None = None,
    mean: Any = None,
    swapRB: bool = False,
    crop: bool = False,
    ddepth: int = _CV_32F,
) -> np.ndarray:
    """(image - mean) * scalefactor, as (N, C, height, width), from images of (height, width, C).

    Each is first resized to `size`, which is (width, height), or else to the first one's size.
    With `crop` it keeps its proportions and loses its margins. `swapRB` exchanges channels 0 and
    2 before `mean` is taken off. `ddepth` is 5 for floats, or 0 for bytes.
    """
    scales = np.full(4, 1.0 if scalefactor is None else scalefactor, np.float32)
    return to_blob(images, scales, as_size(size), as_scalar(mean, "mean"), swapRB, crop, ddepth)


def to_blob(
    images: Sequence[Any],
    scales: np.ndarray,
    size: tuple[int, int],
    means: np.ndarray,
    swaps: bool,
    crops: bool,
    depth: int = _CV_32F,
) -> np.ndarray:
    """`blobFromImages`, with a scale for each channel."""
    arrays = [as_image(image) for image in images]
    if len({array.shape[2] for array in arrays}) != 1:
        raise Error("give at least one image, and the same number of channels in all.")
    if size == (0, 0):
        size = arrays[0].shape[1], arrays[0].shape[0]
    if 0 in size:
        raise Error(f"the size {size} is empty.")
    if depth not in (_CV_8U, _CV_32F):
        raise Error(f"ddepth must be CV_32F ({_CV_32F}) or CV_8U ({_CV_8U}), but is {depth!r}.")
    channels = arrays[0].shape[2]
    order = [2, 1, 0, 3][:channels] if swaps and channels > 2 else range(channels)
    blob = np.empty((len(arrays), channels, *size[::-1]), np.float32 if depth else np.uint8)
    for planes, array in zip(blob, arrays, strict=True):
        array = _fitted(array, size, crops)
        for plane, channel in zip(planes, order, strict=True):
            plane[...] = array[..., channel]
    if means.any() or (scales != 1).any():
        if depth == _CV_8U:
            raise Error("a blob of bytes takes neither a mean nor a scale.")
        blob -= means[:channels, None, None]
        blob *= scales[:channels, None, None]
    return blob


def as_image(image: Any) -> np.ndarray:
    """As (height, width, channels)."""
    array = as_array(image)
    if array.dtype.kind not in "uif" or array.ndim not in (2, 3) or not array.size:
        found = "None; was the file read?" if image is None else f"the shape {array.shape}."
        raise Error(f"expected an image of (height, width[, channels]) numbers, but got {found}")
    array = np.atleast_3d(array)
    if array.shape[2] > 4:
        raise Error(f"an image has up to 4 channels, in its last axis, but this is {array.shape}.")
    return array


def NMSBoxes(
    bboxes: Any,
    scores: Any,
    score_threshold: float,
    nms_threshold: float,
    eta: float = 1.0,
    top_k: int = 0,
) -> Any:
    """The indices of the boxes (x, y, width, height) that survive suppression, best first.

    Of the `top_k` best above `score_threshold`, a box goes if its intersection over union with a
    kept one is above `nms_threshold`. While that is above 0.5, each kept box multiplies it by
    `eta`. As in OpenCV, the result for no box at all is an empty tuple.
    """
    try:
        boxes = np.asarray(bboxes, np.float64).reshape(-1, 4)
        values = np.asarray(scores, np.float32).reshape(len(boxes))
    except (TypeError, ValueError):
        raise Error("give boxes of (x, y, width, height), and one score for each.") from None
    if not (score_threshold >= 0 and nms_threshold >= 0 and eta > 0):
        raise Error("the thresholds cannot be negative, and eta must be above 0.")
    order = np.argsort(-values, kind="stable")
    order = order[values[order] > np.float32(score_threshold)][: top_k if top_k > 0 else None]
    starts, sizes = boxes[order, :2], boxes[order, 2:]
    ends, areas = starts + sizes, sizes.prod(1)
    worst, limit, kept = np.zeros(len(order), np.float32), np.float32(nms_threshold), []
    for index in range(len(order)):
        if worst[index] > limit:
            continue
        kept.append(order[index])
        sides = np.minimum(ends, ends[index]) - np.maximum(starts, starts[index])
        common, both = np.maximum(sides, 0).prod(1), areas + areas[index]
        with np.errstate(all="ignore"):  # Two empty boxes count as the same.
            distances = np.where(both > np.finfo(float).eps, 1 - common / (both - common), 0)
        worst = np.fmax(worst, 1 - distances.astype(np.float32))
        if eta < 1 and limit > 0.5:
            limit *= np.float32(eta)
    return np.array(kept, np.int32) if kept else ()


def _fitted(image: np.ndarray, size: tuple[int, int], crops: bool) -> np.ndarray:
    old = image.shape[1], image.shape[0]
    if size == old:
        return image
    if not crops:
        return _resized(image, size, None)
    factor = float(np.divide(size, old, dtype=np.float32).max())
    image = _resized(image, (round(old[0] * factor), round(old[1] * factor)), factor)
    left, top = (image.shape[1] - size[0]) // 2, (image.shape[0] - size[1]) // 2
    return image[top : top + size[1], left : left + size[0]]


def _resized(image: np.ndarray, size: tuple[int, int], factor: float | None) -> np.ndarray:
    """OpenCV's bilinear resize. Its own is quicker, and is used if the script has imported it."""
    resize = getattr(sys.modules.get("cv2"), "resize", None)
    if resize is not None and image.dtype in (np.uint8, np.float32):
        return np.atleast_3d(
            resize(image, None if factor else size, None, factor or 0, factor or 0)
        )
    height, width = image.shape[:2]
    left, right, across = _taps(width, size[0], factor, clamps=True)
    upper, lower, down = _taps(height, size[1], factor, clamps=False)
    across, down = across[:, None], down[:, None, None]
    if image.dtype != np.uint8:
        rows = image[:, left] * (1 - across) + image[:, right] * across
        result = rows[upper] * (1 - down) + rows[lower] * down
        return np.rint(result) if image.dtype.kind in "ui" else result
    rows = (image[:, left] * _fixed(1 - across) + image[:, right] * _fixed(across)) >> 4
    return ((rows[upper] * _fixed(1 - down) >> 16) + (rows[lower] * _fixed(down) >> 16) + 2) >> 2


def _taps(old: int, new: int, factor: float | None, clamps: bool) -> tuple[np.ndarray, ...]:
    """For each new position, the old ones on either side of it and the weight of the second."""
    positions = ((np.arange(new) + 0.5) * (1 / (factor or new / old)) - 0.5).astype(np.float32)
    if clamps:
        positions = positions.clip(0, old - 1)
    first = np.floor(positions)
    before, after = ((first + step).astype(np.intp).clip(0, old - 1) for step in (0, 1))
    return before, after, positions - first


def _fixed(weights: np.ndarray) -> np.ndarray:
    return np.rint(weights * 2**_PLACES).astype(np.int32)
