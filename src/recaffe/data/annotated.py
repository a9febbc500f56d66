"""Batches from a database of AnnotatedDatums: images, and the boxes of their objects."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from recaffe.data.augment import boxes as geometry
from recaffe.data.augment.crops import Cropper, Jitter, Samplers, frame_of
from recaffe.data.augment.fields import number
from recaffe.data.augment.pipeline import Augmented
from recaffe.data.augment.resampling import Region
from recaffe.data.feed import Batch, decode_each
from recaffe.data.transform import Transform
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.annotated_datum import annotated_image, box_rows, parse_annotated
from recaffe.formats.databases import open_database, record_name
from recaffe.schedule.values import Shape

YOLO_ROWS = 300


def cropper_for(param: pb.AnnotatedDataParameter) -> Cropper | None:
    if param.batch_sampler:
        return Samplers(param.batch_sampler)
    jitters = param.yolo_data_type == 1 or param.HasField("yolo_data_jitter")
    if jitters and param.yolo_data_jitter:
        return Jitter(number(param, "yolo_data_jitter", 0, 1))
    return None


class AnnotatedSource:
    """Records in key order, or in a new random order every epoch."""

    is_slow = True

    def __init__(
        self, path: Path, param: pb.AnnotatedDataParameter, transform: Transform, shuffle: bool
    ) -> None:
        assert transform.augmentation is not None
        self._database = open_database(path)
        self._transform, self._augmentation = transform, transform.augmentation
        self._shuffler = Shuffler() if shuffle else None
        self._is_yolo = param.yolo_data_type == 1
        self._keeps_difficult = param.train_diffcult
        self._is_type_given = param.HasField("anno_type")
        ((key, value),) = self._database.read([0])
        try:
            record = parse_annotated(value)
            shape = transform.first_shape(annotated_image(record, transform.color))
            box_count = len(box_rows(record))
        except Error as error:
            raise Error(f"{record_name(self._database, key)}: {error}") from None
        #: If not, the labels are those of a classifier.
        self._has_boxes = self._is_type_given or _has_boxes(record)
        self.item_shapes: list[Shape] = [shape, (1, 1, 1)]
        #: SSD's labels have no axis for the batch: this is their whole shape.
        self.label_shape: Shape | None = None
        if self._has_boxes and self._is_yolo:
            self.item_shapes[1] = (1, YOLO_ROWS, 5)
        elif self._has_boxes:
            self.label_shape = (1, 1, max(box_count, 1), 8)

    def load(self, turn: Turn) -> Batch:
        indices: Sequence[int] = turn.positions
        if self._shuffler is not None:
            count = max(len(self._database), 1)
            indices = self._shuffler.indices(indices, count, turn.seed).tolist()
        records = self._database.read(indices)

        def name(index: int) -> str:
            return record_name(self._database, records[index][0])

        def prepare(index: int) -> tuple[Augmented, int]:
            try:
                return self._prepare(records[index][1], turn, index)
            except Error as error:
                raise Error(f"{name(index)}: {error}") from None

        items, labels = zip(*decode_each(prepare, range(len(records))), strict=True)
        data = self._transform.apply([item.image for item in items], turn, name)
        if not self._has_boxes:
            return [data, np.array(labels, np.float32).reshape(-1, 1, 1, 1)]
        boxes = self._final_boxes(items, turn, *data.shape[2:])
        return [data, self._yolo_labels(boxes) if self._is_yolo else _ssd_labels(boxes)]

    def _prepare(self, value: bytes, turn: Turn, index: int) -> tuple[Augmented, int]:
        record = parse_annotated(value)
        if not self._is_type_given and _has_boxes(record) != self._has_boxes:
            raise Error(
                "only one of this record and the database's first has an annotation type. If all "
                "are for detection, set anno_type: BBOX in annotated_data_param."
            )
        boxes = box_rows(record)
        if self._is_yolo and (boxes[:, 0] < 1).any():
            raise Error(
                f"it has a box of class {boxes[:, 0].min():.0f}. With yolo_data_type 1 the "
                "database's classes count from 1, and 0 is the background."
            )
        image = annotated_image(record, self._transform.color)
        return self._augmentation.apply(image, turn, index, boxes), record.datum.label

    def _final_boxes(
        self, items: Sequence[Augmented], turn: Turn, height: int, width: int
    ) -> list[np.ndarray]:
        """The boxes after the crop and the mirror that the transform gave each image."""
        sizes = np.array([item.image.shape[1:] for item in items])
        choices = (choice.tolist() for choice in self._transform.choose(turn, *sizes.T))
        results = []
        for item, mirrored, top, left in zip(items, *choices, strict=True):
            _, rows, columns = item.image.shape
            frame = frame_of(Region(top, left, height, width), rows, columns)
            boxes = geometry.project(item.boxes, frame, self._augmentation.emit)
            if mirrored:
                boxes = geometry.mirror(boxes)
            if item.box_units != (1, 1):
                x, y = item.box_units
                boxes[geometry.CORNERS] *= (x * width / columns, y * height / rows) * 2
            results.append(boxes)
        return results

    def _yolo_labels(self, boxes: list[np.ndarray]) -> np.ndarray:
        if not self._keeps_difficult:
            boxes = [rows[rows[:, 6] == 0] for rows in boxes]
        labels = np.zeros((len(boxes), 1, max(YOLO_ROWS, *map(len, boxes)), 5), np.float32)
        for (label,), rows in zip(labels, boxes, strict=True):
            lower, upper = rows[:, 2:4], rows[:, 4:6]
            label[: len(rows)] = np.hstack([rows[:, :1] - 1, (lower + upper) / 2, upper - lower])
        return labels


def _has_boxes(record: pb.AnnotatedDatum) -> bool:
    return record.HasField("type") or bool(record.annotation_group)


def _ssd_labels(boxes: list[np.ndarray]) -> np.ndarray:
    images = np.repeat(np.arange(len(boxes)), [len(rows) for rows in boxes])
    if not len(images):
        return np.full((1, 1, 1, 8), -1, np.float32)
    return np.column_stack([images, np.concatenate(boxes)]).astype(np.float32)[None, None]
