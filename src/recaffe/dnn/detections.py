"""DetectionOutput in OpenCV's format."""

from collections.abc import Sequence

import numpy as np

from recaffe.layer import Blobs
from recaffe.layers.forks.ssd import DetectionOutput
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Value, late

#: A `keep_top_k` above both this and the number of candidates stands for "all".
_MOST_BLANK_ROWS = 10_000


class PaddedDetections(DetectionOutput):
    """OpenCV's format: each image's rows by score, then zeros up to `keep_top_k` for each image."""

    by_score = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        # Only with `keep_top_k` is the top's shape known before the pass.
        self.is_lowered &= self.keep_top_k is not None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        if self.is_lowered:
            top[0].reshape(1, 1, self.least_rows() * bottom[0].dims[0], 7)

    def lower(self, g: Lowering) -> Sequence[Value]:
        fields = {"offsets": g.bottom(0), "scores": g.bottom(1), "priors": g.bottom(2)}
        return [g.op(ops.Detect, g.like_top(), settings=late(lambda: self.search), **fields)]

    def least_rows(self) -> int:
        return min(self.keep_top_k or 1, max(self.priors * self.classes, _MOST_BLANK_ROWS))

    def table(self, found: list[np.ndarray]) -> np.ndarray:
        table = np.zeros((max(sum(map(len, found)), self.least_rows() * len(found)), 7), np.float32)
        start = 0
        for rows in found:
            table[start : start + len(rows)] = rows
            start += len(rows)
        return table


TYPES = {"DetectionOutput": PaddedDetections}
