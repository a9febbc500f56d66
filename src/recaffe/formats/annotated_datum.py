"""AnnotatedDatums, the records of a detection database: a Datum, and boxes grouped by class."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.datum import datum_array
from recaffe.formats.images import decode_image


class Box(NamedTuple):
    label: int
    #: xmin, ymin, xmax and ymax, in fractions of the image.
    corners: tuple[float, ...]
    difficult: bool = False


def annotated_record(datum: pb.Datum, boxes: Iterable[Box] | None) -> bytes:
    """A serialised AnnotatedDatum. With `None` for boxes it is a classifier's, and has no type."""
    record = pb.AnnotatedDatum(datum=datum)
    if boxes is not None:
        record.type = pb.AnnotatedDatum.BBOX
    groups: dict[int, pb.AnnotationGroup] = {}
    for label, (xmin, ymin, xmax, ymax), difficult in boxes or ():
        if label not in groups:
            groups[label] = record.annotation_group.add(group_label=label)
        box = pb.NormalizedBBox(xmin=xmin, ymin=ymin, xmax=xmax, ymax=ymax, difficult=difficult)
        groups[label].annotation.add(instance_id=len(groups[label].annotation), bbox=box)
    return record.SerializeToString()


def parse_annotated(value: bytes) -> pb.AnnotatedDatum:
    try:
        record = pb.AnnotatedDatum.FromString(value)
        if record.HasField("datum"):
            return record
    except DecodeError:
        pass
    raise Error(
        f"this is not an AnnotatedDatum: it starts with {value[:16]!r}. Make the database with "
        "convert_annoset; one from convert_imageset is for a Data layer."
    )


def annotated_image(record: pb.AnnotatedDatum, color: bool | None) -> np.ndarray:
    """The record's array, as `datum_array` gives it.

    SSD's converter notes the shape of a file read upright and in colour, and then stores the file
    itself. If that is grey, transparent or on its side, it is read again to have the noted shape.
    """
    datum = record.datum
    image = datum_array(datum, color)
    if datum.encoded and color is None and datum.channels in (1, 3):
        _, height, width = image.shape
        is_turned = height != width and (datum.height, datum.width) == (width, height)
        if is_turned or len(image) != datum.channels:
            return decode_image(datum.data, datum.channels == 3)
    return image


def box_rows(record: pb.AnnotatedDatum) -> np.ndarray:
    """A row for each box: class, instance, xmin, ymin, xmax, ymax and difficult."""
    rows = [
        (group.group_label, each.instance_id, box.xmin, box.ymin, box.xmax, box.ymax, box.difficult)
        for group in record.annotation_group
        for each in group.annotation
        for box in (each.bbox,)
    ]
    boxes = np.array(rows, np.float64).reshape(-1, 7)
    if not np.isfinite(boxes).all():
        raise Error("a corner of one of its boxes is not a finite number")
    if len(boxes) and (boxes[:, 4:6] > 2).all():
        raise Error("its boxes seem to be in pixels. Divide them by the image's width and height.")
    return boxes
