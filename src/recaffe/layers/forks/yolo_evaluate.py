"""The layer with which Intel's fork scores YOLOv2."""

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive
from recaffe.layers.forks.ssd_boxes import check_truth_shape, overlaps, whole_numbers

_LEAST_SCORE = 0.005


@register("EvalDetection")
class EvalDetection(Layer):
    """Decodes YOLOv2's boxes, and matches them with the true ones, as in Intel's fork.

    Bottoms: the grid (N, anchors (5 + classes), side, side); SSD's labels (1, 1, boxes, 8), whose
    classes count from 1; optionally the images, which are not read. For each image, the top has the
    number of true boxes of each class, then class (from 0), score, hit and miss for each box that
    scores 0.005 or more, by class and falling score, and then zeros.
    """

    fields = ("eval_detection_param",)
    bottom_count = Count(2, 3)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.settings = self.param.eval_detection_param
        check_positive(side=param.side, num_class=param.num_class, num_object=param.num_object)
        if len(param.biases) != 2 * param.num_object:
            raise Error(f"it needs a width and a height in biases for {param.num_object} anchors")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param, dims = self.settings, bottom[0].dims
        wanted = param.num_object * (5 + param.num_class), param.side, param.side
        if dims[1:] != wanted:
            raise Error(
                f"its fields describe grids of the shape {wanted}, but its bottom is {dims}"
            )
        check_truth_shape(bottom[1], "second")
        top[0].reshape(dims[0], param.num_class + 4 * param.num_object * param.side**2)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        classes, result = self.settings.num_class, np.zeros(top[0].dims)
        truth = bottom[1].values.read_host().reshape(-1, 8)
        truth = truth[truth[:, 0] != -1]
        images, labels = whole_numbers(truth, "label").T
        if ((labels < 1) | (labels > classes)).any():
            raise Error(f"the true boxes' classes must be from 1 to {classes}")
        for image, (grid, row) in enumerate(zip(bottom[0].values.read_host(), result, strict=True)):
            own = images == image
            row[:classes] = np.bincount(labels[own] - 1, minlength=classes)
            with np.errstate(all="ignore"):
                rows = self._matched(*self._detect(grid), truth[own, 3:7], labels[own] - 1)
            row[classes : classes + rows.size] = rows.ravel()
        top[0].values.assign_host(result)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False

    def _detect(self, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The corners, classes and scores of the kept boxes, by class and falling score."""
        param, side = self.settings, self.settings.side
        cells = grid.transpose(1, 2, 0).reshape(side, side, param.num_object, -1).astype(np.float64)
        squashed = 1 / (1 + np.exp(-cells[..., :5]))
        rows, columns, _ = np.indices((side, side, 1))
        centres = squashed[..., :2] + np.stack([columns, rows], axis=3)
        halves = np.exp(cells[..., 2:4]) * np.reshape(param.biases, (-1, 2)) / 2
        boxes = np.concatenate([centres - halves, centres + halves], axis=3).reshape(-1, 4) / side
        logits = cells[..., 5:].reshape(len(boxes), -1)
        best = 1 / np.exp(logits - logits.max(axis=1, keepdims=True)).sum(axis=1)
        objectness = squashed[..., 4].ravel()
        scores = (objectness, best, objectness * best)[param.score_type]
        left = np.argsort(-scores, kind="stable")
        left, kept = left[scores[left] >= _LEAST_SCORE], []
        while left.size:
            kept.append(left[0])
            left = left[1:]
            if param.nms >= 0:
                left = left[~(overlaps(boxes[kept[-1:]], boxes[left])[0] >= param.nms)]
        labels = logits.argmax(axis=1)
        kept.sort(key=labels.__getitem__)
        return boxes[kept], labels[kept], scores[kept]

    def _matched(
        self,
        boxes: np.ndarray,
        labels: np.ndarray,
        scores: np.ndarray,
        true_boxes: np.ndarray,
        true_labels: np.ndarray,
    ) -> np.ndarray:
        hits = np.zeros(len(boxes), bool)
        if len(boxes) and len(true_boxes):
            shares = np.where(labels[:, None] == true_labels, overlaps(boxes, true_boxes), -np.inf)
            near = np.flatnonzero(shares.max(axis=1) >= self.settings.threshold)
            _, firsts = np.unique(shares[near].argmax(axis=1), return_index=True)
            hits[near[firsts]] = True
        return np.stack([labels, scores, hits, ~hits], axis=1)
