"""Arithmetic on boxes that SSD and Faster R-CNN share. A box is a row of x1, y1, x2, y2."""

import numpy as np


def best_first(scores: np.ndarray, limit: int | None) -> np.ndarray:
    """The indices of the `limit` highest scores, highest first, and the earlier of equals first."""
    if limit is None or not 0 < 2 * limit < len(scores):
        return np.argsort(-scores, kind="stable")[:limit]
    cut = np.partition(scores, -limit)[-limit]
    near = np.flatnonzero(scores >= cut)
    return near[np.argsort(-scores[near], kind="stable")[:limit]]


def move_boxes(boxes: np.ndarray, sizes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Shift each centre by offsets[:2] times the box's size, and scale it by exp(offsets[2:])."""
    with np.errstate(over="ignore", invalid="ignore"):
        centres = boxes[:, :2] + sizes * (0.5 + offsets[:, :2])
        halves = 0.5 * sizes * np.exp(offsets[:, 2:])
        return np.concatenate([centres - halves, centres + halves], axis=1)
