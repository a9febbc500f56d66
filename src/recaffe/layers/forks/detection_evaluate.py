"""Telling a detector's hits from its false alarms."""

from typing import Any

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats.fork_defaults import with_fork_defaults
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.data_files import saved_numbers
from recaffe.layers.forks import ssd_boxes as geometry
from recaffe.layers.forks.detection_files import SizedImage, read_sizes
from recaffe.layers.forks.shapes import check_positive


@register("DetectionEvaluate")
class DetectionEvaluate(Layer):
    """Marks each of DetectionOutput's rows as a hit or a false alarm, against AnnotatedData's.

    By falling score, a detection takes the box of its class that it overlaps most. It is a hit if
    the overlap reaches `overlap_threshold` and the box is still free. On a difficult box that is
    not evaluated, it is neither. The top is (1, 1, rows, 5): (-1, class, boxes, -1, -1) for each
    class but the background, then (image, class, score, hit, false alarm) for each detection.
    Solvers and `caffe test` report it as a mean average precision.
    """

    fields = ("detection_evaluate_param",)
    bottom_count = Count(2, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.options = with_fork_defaults(self.param.detection_evaluate_param)
        check_positive(num_classes=param.num_classes, overlap_threshold=param.overlap_threshold)
        geometry.check_resize(param.resize_param)
        self.background = param.background_label_id
        self._sizes: list[SizedImage] = []
        #: The place in `_sizes` of the batch's first image.
        self._position = 0
        top[0].reshape(1, 1, param.num_classes - (self.background < param.num_classes), 5)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if bottom[0].dims[-1:] != (7,):
            raise Error(
                f"its first bottom must be detections as (1, 1, rows, 7), not {bottom[0].dims}"
            )
        geometry.check_truth_shape(bottom[1], "second")

    def initialize(self, bottom: Blobs, top: Blobs) -> None:
        if self.options.name_size_file:
            self._sizes = read_sizes(self.options.name_size_file, self.place.path)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        truth = geometry.read_truth(bottom[1], self.background)
        rows = bottom[0].values.read_host().reshape(-1, 7)
        last_image = max(truth.images.max(initial=0), np.fmin(rows[:, 0], 2**24).max(initial=0))
        # Class -1 stands in for an image without detections, and `caffe.dnn` pads with zeros.
        rows = rows[(rows[:, 0] != -1) & (rows[:, 1] != -1) & rows.any(axis=1)]
        images, classes = geometry.whole_numbers(rows, "detection").T
        self._check_classes(classes, truth.classes)
        parts = [self._counts(truth)]
        for image in np.unique(images).tolist():
            parts.append(self._judge(rows[images == image], truth.where(truth.images == image)))
        table = np.concatenate(parts)
        top[0].reshape(1, 1, len(table), 5)
        top[0].values.assign_host(table)
        if self._sizes:
            batch_size = max(self.context.batch_size, int(last_image) + 1)
            self._position = (self._position + batch_size) % len(self._sizes)

    def state(self) -> Any:
        return {"position": self._position} if self._sizes else None

    def restore_state(self, state: Any) -> None:
        (self._position,) = saved_numbers(state, "position")

    def _check_classes(self, found: np.ndarray, labelled: np.ndarray) -> None:
        if (found == self.background).any():
            raise Error(
                f"a detection has class {self.background}, which is background_label_id. Give this "
                "layer the same background as the one that detects."
            )
        if max(found.max(initial=0), labelled.max(initial=0)) >= self.options.num_classes:
            warn(
                f"{self.place}: there are boxes of a class beyond num_classes "
                f"{self.options.num_classes}, which counts the background too. They are not scored."
            )

    def _counts(self, truth: geometry.Truth) -> np.ndarray:
        count = self.options.num_classes
        counted = truth.classes[~truth.difficult | self.options.evaluate_difficult_gt]
        table = np.full((count, 5), -1.0)
        table[:, 1], table[:, 2] = np.arange(count), np.bincount(counted, minlength=count)[:count]
        return table[table[:, 1] != self.background]

    @np.errstate(all="ignore")
    def _judge(self, rows: np.ndarray, truth: geometry.Truth) -> np.ndarray:
        """The top's rows for one image's detections."""
        ranks = np.where(np.isin(rows[:, 1], truth.classes), -rows[:, 2], 0)
        rows = rows[np.lexsort((ranks, rows[:, 1]))]
        table = np.zeros((len(rows), 5))
        table[:, :3], table[:, 4] = rows[:, :3], 1
        if not len(truth.boxes):
            return table
        boxes = [truth.boxes, rows[:, 3:]]
        if self._sizes:
            _, height, width = self._sizes[(self._position + int(rows[0, 0])) % len(self._sizes)]
            resize = self.options.resize_param
            boxes = [geometry.in_pixels(each, height, width, resize) for each in boxes]
        overlaps = geometry.overlaps(boxes[0], boxes[1], extent=1 if self._sizes else 0)
        overlaps[truth.classes[:, None] != rows[:, 1]] = 0
        near = np.flatnonzero(overlaps.max(axis=0) >= self.options.overlap_threshold)
        taken = overlaps[:, near].argmax(axis=0)
        table[near[np.unique(taken, return_index=True)[1]], 3:] = 1, 0
        if not self.options.evaluate_difficult_gt:
            table[near[truth.difficult[taken]], 3:] = 0
        return table
