"""Datums, the records of a database: an array or an image file, and a label."""

import math
from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import Database, Record, record_name
from recaffe.formats.images import decode_image

_ANNOTATED = "this is an AnnotatedDatum, not a Datum. Read it with an AnnotatedData layer."


def array_record(array: np.ndarray, label: int | None = None) -> bytes:
    """A serialised `array_datum`."""
    return array_datum(array, label).SerializeToString()


def array_datum(array: np.ndarray, label: int | None = None) -> pb.Datum:
    """A Datum of a (channels, height, width) array: bytes if uint8, else floats."""
    channels, height, width = array.shape
    datum = pb.Datum(channels=channels, height=height, width=width, label=label)
    if array.dtype == np.uint8:
        datum.data = array.tobytes()
    else:
        datum.float_data.extend(array.ravel().tolist())
    return datum


def image_record(content: bytes, label: int) -> bytes:
    """A serialised Datum that holds an image file."""
    return pb.Datum(data=content, label=label, encoded=True).SerializeToString()


def parse_datum(value: bytes) -> pb.Datum:
    try:
        return pb.Datum.FromString(value)
    except DecodeError:
        raise Error(f"this is not a Datum: it starts with {value[:16]!r}") from None


def datum_array(datum: pb.Datum, color: bool | None = None) -> np.ndarray:
    """The (channels, height, width) array, uint8 or float32. `color` is for encoded images."""
    content = datum.data
    if datum.encoded:
        return decode_image(content, color)
    shape = (datum.channels, datum.height, datum.width)
    values = np.frombuffer(content, np.uint8) if content else np.array(datum.float_data, np.float32)
    if min(shape) < 1:
        raise Error(
            f"the Datum's channels, height and width are {shape}. Set all three, or `encoded` if "
            "its data is an image file."
        )
    if values.size != math.prod(shape):
        too_wide = content and values.size in [math.prod(shape) * size for size in (2, 4, 8)]
        hint = " `data` holds uint8; other numbers go in `float_data`." if too_wide else ""
        raise Error(f"the Datum has shape {shape} but holds {values.size} values.{hint}")
    return values.reshape(shape)


def decode_record(
    database: Database, record: Record, color: bool | None = None
) -> tuple[np.ndarray, int]:
    """A record's array and label. An error names its key."""
    try:
        datum = parse_datum(record[1])
        return datum_array(datum, color), datum.label
    except Error as error:
        cause = _ANNOTATED if _is_annotated(record[1]) else error
        raise Error(f"{record_name(database, record[0])}: {cause}") from None


def _is_annotated(value: bytes) -> bool:
    try:
        return pb.AnnotatedDatum.FromString(value).HasField("datum")
    except DecodeError:
        return False


def decode_alike(records: Sequence[Record]) -> tuple[np.ndarray, list[int]] | None:
    """The stacked arrays and the labels, if these are sound uint8 Datums of one shape.

    This is the usual case, and for small images it is several times as quick as `decode_record`.
    """
    try:
        datums = [pb.Datum.FromString(value) for _, value in records]
    except DecodeError:
        return None
    contents = [datum.data for datum in datums]
    kinds = {(datum.channels, datum.height, datum.width, datum.encoded) for datum in datums}
    *shape, encoded = kinds.pop()
    if kinds or encoded or min(shape) < 1 or set(map(len, contents)) != {math.prod(shape)}:
        return None
    pixels = np.frombuffer(b"".join(contents), np.uint8).reshape(-1, *shape)
    return pixels, [datum.label for datum in datums]
