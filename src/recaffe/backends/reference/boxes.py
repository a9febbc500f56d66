"""A detector's boxes. A box is a row of x1, y1, x2, y2."""

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.schedule import ops
from recaffe.schedule.attributes import CENTRE_SIZE, CORNER_SIZE, Detection, PriorGrid


def prior_boxes(op: ops.PriorBoxes, frame: Frame) -> np.ndarray:
    if op not in frame.kept:
        priors = np.concatenate([_priors(grid) for grid in op.grids], axis=1)
        frame.kept[op] = frame.backend.from_host(priors[None])
    return frame.kept[op]


def _priors(grid: PriorGrid) -> np.ndarray:
    centres, corners, variances = np.array(grid.cell, np.float32).reshape(3, -1, 4)
    x, y = np.meshgrid(*map(np.arange, grid.size))
    cells = np.stack([x, y, x, y], axis=-1).reshape(-1, 1, 4)
    steps = np.array(grid.steps, np.float32)
    centres = (cells.astype(np.float32) + centres) * np.tile(steps, 2)
    boxes = (centres.astype(np.float64) + corners) / np.tile(grid.image, 2)
    boxes = boxes.clip(0, 1) if grid.clip else boxes
    return np.stack([boxes, np.broadcast_to(variances, boxes.shape)]).reshape(2, -1)


@np.errstate(over="ignore", invalid="ignore")
def detect(
    image: int, offsets: np.ndarray, scores: np.ndarray, priors: np.ndarray, settings: Detection
) -> np.ndarray:
    """One image's rows."""
    found = [np.empty((0, 7), scores.dtype)]
    passing = scores > settings.threshold
    for label in np.flatnonzero(passing.any(axis=0)):
        if label == settings.background:
            continue
        indices = np.flatnonzero(passing[:, label])
        indices = indices[np.argsort(-scores[indices, label], kind="stable")]
        indices = indices[: settings.top_k] if settings.min_size is None else indices
        own = offsets[indices, label if settings.boxes_per_prior > 1 else 0]
        boxes = _decoded(own, priors[:, indices], settings)
        rows = np.empty((len(boxes), 7), scores.dtype)
        rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3:] = (
            image,
            label,
            scores[indices, label],
            boxes,
        )
        if settings.min_size is not None:
            sides = boxes[:, 2:] - boxes[:, :2] + settings.extent
            rows = rows[(sides >= settings.min_size).all(axis=1)][: settings.top_k]
        found.append(rows[_unsuppressed(rows[:, 3:], settings)])
    rows = np.concatenate(found)
    best = np.argsort(-rows[:, 2], kind="stable")[: settings.keep_top_k]
    return rows[best if settings.by_score else np.sort(best)]


def _decoded(offsets: np.ndarray, priors: np.ndarray, settings: Detection) -> np.ndarray:
    offsets = offsets * priors[1] if settings.has_variances else offsets
    boxes = priors[0]
    sizes = boxes[:, 2:] - boxes[:, :2] + settings.extent
    if settings.coding == CENTRE_SIZE:
        centres = boxes[:, :2] + sizes * (0.5 + offsets[:, :2])
        halves = 0.5 * sizes * np.exp(offsets[:, 2:])
        boxes = np.concatenate([centres - halves, centres + halves], axis=1)
    else:
        boxes = boxes + (offsets * np.tile(sizes, 2) if settings.coding == CORNER_SIZE else offsets)
    if settings.bounds is None:
        return boxes
    return np.maximum(np.minimum(boxes, np.array(settings.bounds * 2, boxes.dtype)), 0)


def _unsuppressed(boxes: np.ndarray, settings: Detection) -> list[int]:
    extent, overlap = settings.extent, settings.overlap
    areas = np.prod(boxes[:, 2:] - boxes[:, :2] + extent, axis=1)
    kept: list[int] = []
    for index, box in enumerate(boxes):
        if len(kept) == settings.keep_top_k:
            break
        others = boxes[kept]
        sides = np.minimum(others[:, 2:], box[2:]) - np.maximum(others[:, :2], box[:2])
        shared = np.prod(np.maximum(sides + extent, 0), axis=1)
        union = areas[kept] + areas[index] - shared
        if not np.any((shared > 0) & (shared > overlap * union)):
            kept.append(index)
            if overlap > 0.5:
                overlap *= settings.eta
    return kept
