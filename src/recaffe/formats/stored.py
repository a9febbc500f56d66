"""Arrays and layers as files hold them, and the BlobProto encoding of an array."""

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO, TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import wire
from recaffe.formats.files import Buffer, PathLike, open_seekable
from recaffe.formats.identify import Kind, identify, wrong_kind
from recaffe.formats.limits import MAX_AXES, MAX_BINARY_BYTES, MAX_ELEMENTS

_Message = TypeVar("_Message", pb.BlobProto, pb.BlobShape)

# Field numbers of BlobProto.
_LEGACY_DIMS = (1, 2, 3, 4)
_SHAPE = 7
_FLOATS = (5, 6)  # Each pair is the data, then the diff.
_DOUBLES = (8, 9)
_RAW_TYPES = (10, 11)
_RAW = (12, 13)
# C3D 1.0 has a fifth size among them, so its later fields are one higher.
_C3D_DIMS = (1, 2, 3, 4, 5)
_C3D_FLOATS = (6, 7)
_VIDEO_LENGTH = 7777  # Where video-caffe keeps that size.
_RAW_DTYPES = dict(enumerate(["<f8", "<f4", "<f2", "<i4", "<u4"]))


@dataclass(frozen=True, eq=False)
class StoredBlob:
    """An array from or for a file. What is read is always float32."""

    data: np.ndarray
    diff: np.ndarray | None = None
    #: Whether the shape came from num, channels, height and width, and so always has four axes,
    #: or five if it is from a fork for video.
    legacy: bool = False

    def fits(self, shape: Sequence[int]) -> bool:
        """Whether Caffe would load this into a blob of that shape."""
        padding = (1,) * (self.data.ndim - len(shape)) if self.legacy else ()
        return self.data.shape == (*padding, *shape)


@dataclass(frozen=True, eq=False)
class StoredLayer:
    """A layer's blobs in a weights file. `type` is empty where the file does not say."""

    name: str
    type: str
    blobs: Sequence[StoredBlob | None]
    #: HDF5 files leave out shared blobs, so some may be None, or missing from the end.
    partial: bool = False


def blob_from_proto(proto: pb.BlobProto) -> StoredBlob:
    """The array in a message."""
    reader = wire.Reader(io.BytesIO(proto.SerializeToString()))
    try:
        return decode_blob(reader, reader.size)
    except wire.Malformed as error:
        raise Error(f"malformed blob: {error}.") from None


def blob_to_proto(blob: StoredBlob) -> pb.BlobProto:
    """The message for an array."""
    return pb.BlobProto.FromString(b"".join(encode_blob(blob)))


def read_blob(source: PathLike | Buffer) -> StoredBlob:
    """The array in a file of one BlobProto, such as a mean file."""
    with open_binary(source, Kind.BLOB) as (file, _):
        reader = wire.Reader(file)
        blob = decode_blob(reader, reader.size)
        if blob.data.size == 0:
            raise wire.Malformed("it holds no values")
        return blob


@contextlib.contextmanager
def open_binary(source: PathLike | Buffer, wanted: Kind) -> Iterator[tuple[BinaryIO, str]]:
    """`open_seekable`, where `wire.Malformed` becomes an error that says what the file is."""
    with open_seekable(source) as (file, subject):
        if file.seek(0, io.SEEK_END) > MAX_BINARY_BYTES:
            raise Error(f"{subject} is larger than the limit of {MAX_BINARY_BYTES >> 30} GiB.")
        file.seek(0)
        try:
            yield file, subject
        except MemoryError:
            raise Error(f"{subject} does not fit in the memory that is free.") from None
        except wire.Malformed as error:
            found = identify(file)
            if found not in (wanted, Kind.UNKNOWN):
                raise wrong_kind(subject, found, wanted) from None
            state = "cut off" if isinstance(error, wire.CutOff) else "damaged"
            doubt = "" if found is wanted else f", or is not {wanted.value}"
            advice = "Download or copy it again."
            raise Error(f"{subject} is {state}{doubt}: {error}. {advice}") from None


def encode_blob(blob: StoredBlob) -> list[bytes | memoryview]:
    """The pieces of a BlobProto, as Caffe writes it. Float32 arrays are not copied."""
    shape = blob.data.shape
    pieces: list[bytes | memoryview] = []
    legacy = blob.legacy and len(shape) <= len(_LEGACY_DIMS)
    if legacy:
        num, channels, height, width = (1,) * (4 - len(shape)) + shape
        dims = pb.BlobProto(num=num, channels=channels, height=height, width=width)
        pieces.append(dims.SerializeToString())
    for number, array in zip(_FLOATS, (blob.data, blob.diff), strict=True):
        if array is not None and array.size:
            flat = np.ascontiguousarray(array, "<f4").reshape(-1)
            pieces += wire.nested(number, [flat.view(np.uint8).data])
    if shape and not legacy:
        pieces += wire.nested(_SHAPE, [pb.BlobShape(dim=shape).SerializeToString()])
    return pieces


def decode_blob(reader: wire.Reader, length: int) -> StoredBlob:
    """The BlobProto in the next `length` bytes."""
    start = reader.position
    numbers: dict[int, int] = {}
    contents: dict[int, np.ndarray] = {}
    dims: list[int] | None = None
    for number, wire_type, value in reader.fields(length):
        if number == _C3D_DIMS[-1] and wire_type == wire.VARINT:
            reader.seek(start)
            return _decode_c3d(reader, length)
        if number in _FLOATS + _DOUBLES and (wire_type != wire.BYTES or number in contents):
            reader.seek(start)
            return _decode_unpacked(reader.read(length))
        if wire_type == wire.VARINT:
            numbers[number] = wire.signed(value)
        elif wire_type == wire.BYTES and number == _SHAPE:
            dims = (dims or []) + list(_parse(pb.BlobShape, reader.read(value)).dim)
        elif wire_type == wire.BYTES and number in _FLOATS + _DOUBLES + _RAW and value:
            contents[number] = reader.read_array(value)
    data, diff = (_values(contents, numbers, which) for which in (0, 1))
    legacy = any(number in numbers for number in _LEGACY_DIMS)
    if legacy:
        dims = legacy_shape([numbers.get(number, 0) for number in _LEGACY_DIMS], data.size)
        if _VIDEO_LENGTH in numbers:
            dims.insert(2, numbers[_VIDEO_LENGTH])
    elif dims is None:
        dims = [] if data.size == 1 else [data.size]
    return _shaped(data, diff, dims, legacy)


def legacy_shape(dims: list[int], count: int) -> list[int]:
    """Num, channels, height and width. Scripts that write a mean file often leave out a size of 1,
    which then reads as 0."""
    filled = [size or 1 for size in dims]
    return filled if math.prod(filled) == count else dims


def _decode_c3d(reader: wire.Reader, length: int) -> StoredBlob:
    sizes = dict.fromkeys(_C3D_DIMS, 0)
    contents: dict[int, np.ndarray] = {}
    for number, wire_type, value in reader.fields(length):
        if wire_type == wire.VARINT and number in sizes:
            sizes[number] = wire.signed(value)
        elif wire_type == wire.BYTES and number in _C3D_FLOATS and value:
            contents[_FLOATS[_C3D_FLOATS.index(number)]] = reader.read_array(value)
    data, diff = (_values(contents, {}, which) for which in (0, 1))
    return _shaped(data, diff, list(sizes.values()), legacy=True)


def _shaped(data: np.ndarray, diff: np.ndarray, dims: list[int], legacy: bool) -> StoredBlob:
    check_shape(dims)
    for values in (data, diff) if diff.size else (data,):
        if values.size != math.prod(dims):
            raise wire.Malformed(f"a blob of shape {tuple(dims)} holds {values.size:,} values")
    return StoredBlob(data.reshape(dims), diff.reshape(dims) if diff.size else None, legacy)


def check_shape(dims: Sequence[int]) -> None:
    """Refuse a stored shape that no blob can have."""
    if len(dims) > MAX_AXES:
        raise wire.Malformed(f"a blob has {len(dims)} axes, and the limit is {MAX_AXES}")
    if min(dims, default=0) < 0:
        raise wire.Malformed(f"a blob has the shape {tuple(dims)}")
    if math.prod(max(size, 1) for size in dims) > MAX_ELEMENTS:
        raise wire.Malformed(
            f"a blob of shape {tuple(dims)} is over the limit of {MAX_ELEMENTS:,} elements"
        )


def as_float32(values: np.ndarray) -> np.ndarray:
    """Doubles out of range become infinite, as in C."""
    with np.errstate(all="ignore"):
        return values.astype(np.float32, copy=False)


def _values(contents: dict[int, np.ndarray], numbers: dict[int, int], which: int) -> np.ndarray:
    """The data (0) or the diff (1), from the field that takes precedence."""
    raw_dtype = _RAW_DTYPES.get(numbers.get(_RAW_TYPES[which], 0))
    for pair, dtype in ((_DOUBLES, "<f8"), (_FLOATS, "<f4"), (_RAW, raw_dtype)):
        content = contents.get(pair[which])
        if content is None:
            continue
        if dtype is None:
            raise wire.Malformed(f"a raw blob has the unknown type {numbers[_RAW_TYPES[which]]}")
        if content.size % np.dtype(dtype).itemsize:
            raise wire.Malformed(f"{content.size:,} bytes are no whole number of {np.dtype(dtype)}")
        return as_float32(content.view(dtype))
    return np.empty(0, np.float32)


def _decode_unpacked(content: bytes) -> StoredBlob:
    """Values may be written one by one or in several runs; protobuf rewrites them as one."""
    proto = _parse(pb.BlobProto, content)
    proto.DiscardUnknownFields()
    reader = wire.Reader(io.BytesIO(proto.SerializeToString()))
    return decode_blob(reader, reader.size)


def _parse(message_class: type[_Message], content: bytes) -> _Message:
    try:
        return message_class.FromString(content)
    except DecodeError:
        raise wire.Malformed(f"a {message_class.DESCRIPTOR.name} cannot be decoded") from None
