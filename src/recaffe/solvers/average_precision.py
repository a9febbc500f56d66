"""Mean average precision, from the tops that DetectionEvaluate gives over a test set."""

from collections import Counter

import numpy as np

#: The kinds that average over evenly spaced recalls: VOC2007's and COCO's.
_POINTS = {"11point": 11, "101point": 101}
AP_VERSIONS = ("Integral", "MaxIntegral", *_POINTS)


class Detections:
    """The judged detections so far, and the number of boxes that each class has."""

    def __init__(self) -> None:
        self._boxes: Counter[int] = Counter()
        self._judged = [np.zeros((0, 5), np.float32)]

    def add(self, values: np.ndarray) -> None:
        rows = values.reshape(-1, 5)
        is_count = rows[:, 0] == -1
        for label, count in np.nan_to_num(rows[is_count, 1:3]).tolist():
            self._boxes[int(label)] += int(count)
        self._judged.append(rows[~is_count & rows[:, 3:].any(axis=1)])

    def by_class(self, version: str) -> dict[int, float]:
        """A class without boxes, or without detections, scores 0."""
        rows = np.concatenate(self._judged)
        rows = rows[np.argsort(-rows[:, 2], kind="stable")]
        return {
            label: average_precision(rows[rows[:, 1] == label, 3] != 0, boxes, version)
            for label, boxes in sorted(self._boxes.items())
        }


def average_precision(hits: np.ndarray, boxes: int, version: str) -> float:
    """`hits` says for each detection, by falling score, whether it found one of the boxes."""
    if boxes <= 0:
        return 0.0
    found = np.cumsum(hits)
    precision = found / np.arange(1, len(hits) + 1)
    if version != "Integral":  # The best at this recall or any higher.
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    if points := _POINTS.get(version):
        # In whole numbers, so that 7 of 10 does not fall short of 0.7.
        reached = np.searchsorted((points - 1) * found, boxes * np.arange(points))
        return float(np.append(precision, 0)[reached].mean())
    return float(precision[hits].sum() / boxes)
