"""What YOLO's losses share: reading the true boxes, and pairing them with predictions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Reads
from recaffe.layers.forks import yolo_boxes
from recaffe.layers.forks.yolo_boxes import overlap, sigmoid
from recaffe.layers.indices import send_zeros
from recaffe.layers.loss import Loss

_LAYOUT_HINT = "Set yolo_data_type: 1 in the data layer's annotated_data_param."


class Truths(NamedTuple):
    """The true boxes of a batch, in the order of the labels."""

    images: np.ndarray
    classes: np.ndarray
    boxes: np.ndarray

    def take(self, indices: np.ndarray) -> "Truths":
        return Truths(*(part[indices] for part in self))


class Matches(NamedTuple):
    """For each true box, the prediction that is to find it. Several may have the same one."""

    #: The indices of image, anchor, row and column.
    where: tuple[Any, ...]
    raw: np.ndarray
    boxes: np.ndarray
    #: sigmoid(x), sigmoid(y), w and h, less the values that would give the true box.
    misses: np.ndarray

    def distinct(self, last: bool) -> tuple[tuple[Any, ...], np.ndarray]:
        """Each prediction once, and the index of its first or last match."""
        order = np.arange(len(self.raw))[:: -1 if last else 1]
        places = np.stack(self.where, axis=1)[order]
        chosen = order[np.unique(places, axis=0, return_index=True)[1]]
        return tuple(indices[chosen] for indices in self.where), chosen


class YoloLoss(Loss):
    """Gives each prediction an error. As in Darknet, that is its gradient, times the batch size.

    The top is the sum of the squared errors over the batch size, which only serves as a reading.
    """

    backward_reads = Reads.NOTHING
    classes: int
    #: The width and height of this grid's anchors, in cells.
    anchors: np.ndarray

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.errors = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        yolo_boxes.check_head(bottom[0], len(self.anchors), self.classes)
        batch, _, height, width = bottom[0].dims
        labels = bottom[1].dims
        has_ssd_rows = len(labels) == 4 and labels[1] == 1 and labels[3] == 8
        if labels[:1] != (batch,) or math.prod(labels[1:]) % 5 or has_ssd_rows:
            raise Error(
                f"the labels must hold rows of class, x, y, w, h for each of {batch} images, but "
                f"have the shape {labels}. {_LAYOUT_HINT}"
            )
        self.grid = np.array([width, height])
        self.errors.resize(bottom[0].dims)
        top[0].reshape(())

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        raw, labels = (blob.values.read_host() for blob in bottom)
        truths = self._truths(labels.reshape(len(raw), math.prod(labels.shape[1:]) // 5, 5))
        errors = self.errors.write_host()
        errors[...] = 0
        with np.errstate(all="ignore"):
            loss = self.compare(self._by_anchor(raw), truths, self._by_anchor(errors))
        top[0].values.assign_host(np.array(loss / max(len(raw), 1)))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        if propagate_down[0]:
            share = top[0].gradient.read() / max(bottom[0].dims[0], 1)
            bottom[0].gradient.assign(self.errors.read() * share)

    def compare(self, raw: np.ndarray, truths: Truths, errors: np.ndarray) -> float:
        """Write the errors over their zeros, and return the loss. Both are as `_by_anchor`."""
        raise NotImplementedError

    def _by_anchor(self, head: np.ndarray) -> np.ndarray:
        """A view as (images, anchors, rows, columns, 5 + classes)."""
        shape = (len(head), len(self.anchors), 5 + self.classes, *head.shape[2:])
        return np.moveaxis(head.reshape(shape), 2, -1)

    def _truths(self, labels: np.ndarray) -> Truths:
        """Each image's rows before the first without a width. One without a height is skipped."""
        listed = np.logical_and.accumulate(labels[:, :, 3] != 0, axis=1)
        images, rows = np.nonzero(listed & (labels[:, :, 4] != 0))
        classes, boxes = np.trunc(labels[images, rows, 0]), labels[images, rows, 1:]
        for at in np.flatnonzero(~((classes >= 0) & (classes < self.classes))):
            raise Error(
                f"a box of image {images[at]} has the class {classes[at]:g}, but num_class is "
                f"{self.classes}. Classes count from 0 here, one below those of the label map."
            )
        usable = (boxes >= 0) & (boxes < np.inf)
        for at in np.flatnonzero(~usable.all(axis=1) | (boxes[:, :2] > 1).any(axis=1)):
            raise Error(
                f"a box of image {images[at]} is {boxes[at].tolist()}, but must be a centre and a "
                f"size as fractions of the image. {_LAYOUT_HINT}"
            )
        return Truths(images, classes.astype(np.intp), boxes)

    def is_background(
        self, raw: np.ndarray, truths: Truths, threshold: float, measure: int
    ) -> np.ndarray:
        """For each prediction, whether it overlaps no true box by more than the threshold."""
        cells = np.stack(np.meshgrid(*map(np.arange, self.grid)), axis=-1)
        cells, anchors, grid = (each.astype(raw.dtype) for each in (cells, self.anchors, self.grid))
        boxes = yolo_boxes.decode(raw[..., :4], cells, anchors[:, None, None], grid)
        # No measure exceeds the ratio of two boxes' areas, which rules out most pairs.
        areas, true_areas = boxes[..., 2] * boxes[..., 3], truths.boxes[:, 2:].prod(axis=1)
        background = np.full(areas.shape, threshold >= 0)
        for image in np.unique(truths.images):
            own = np.flatnonzero(truths.images == image)
            ratios = areas[image].ravel() / true_areas[own, None]
            truth, box = np.nonzero((ratios >= threshold) & (ratios * threshold <= 1))
            overlaps = overlap(boxes[image].reshape(-1, 4)[box], truths.boxes[own[truth]], measure)
            background[image].flat[box[overlaps > threshold]] = False
        return background

    def cells_of(self, truths: Truths) -> np.ndarray:
        """The column and the row of each centre."""
        scaled = truths.boxes[:, :2] * self.grid.astype(truths.boxes.dtype)
        return np.minimum(scaled.astype(np.intp), self.grid - 1)

    def match(self, raw: np.ndarray, truths: Truths, anchors: np.ndarray) -> Matches:
        """Pair each true box with one of the anchors of its cell."""
        cells, sizes = self.cells_of(truths), self.anchors[anchors]
        where = (truths.images, anchors, cells[:, 1], cells[:, 0])
        values = raw[where]
        scaled = truths.boxes * np.tile(self.grid, 2)
        aims = np.concatenate([scaled[:, :2] - cells, np.log(scaled[:, 2:] / sizes)], axis=1)
        reached = np.concatenate([sigmoid(values[:, :2]), values[:, 2:4]], axis=1)
        boxes = yolo_boxes.decode(values[:, :4], cells, sizes, self.grid)
        return Matches(where, values, boxes, reached - aims)
