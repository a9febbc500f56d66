"""What a file really is, for when it is not what was asked for."""

import contextlib
import enum
import itertools
import re
from typing import BinaryIO

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import tokens, wire
from recaffe.formats.wire import BYTES, VARINT


class Kind(enum.Enum):
    """Each value completes the sentence "The file is ..."."""

    NET = "a net prototxt"
    SOLVER = "a solver prototxt"
    WEIGHTS = "a caffemodel"
    STATE = "a solverstate"
    BLOB = "a single blob, such as a mean file"
    HDF5 = "an HDF5 file"
    EMPTY = "empty"
    ZEROS = "filled with zeros"
    LFS = "a Git LFS pointer"
    ANNEX = "a git-annex pointer"
    HTML = "an HTML or XML page"
    RICH_TEXT = "a rich-text document"
    JSON = "JSON text"
    TEXT = "plain text"
    ZIP = "a zip archive, or a PyTorch checkpoint"
    COMPRESSED = "a compressed file or an archive"
    PICKLE = "a Python pickle"
    NUMPY = "a NumPy array"
    IMAGE = "an image"
    ONNX = "an ONNX model"
    UNKNOWN = "binary data of an unknown kind"


_SIGNATURES = [
    (rb"\x89HDF\r\n\x1a\n", Kind.HDF5),
    (rb"version https://git-lfs", Kind.LFS),
    (rb"[./]*(git/)?annex/objects/", Kind.ANNEX),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|meta|script|\?xml)", Kind.HTML),
    (rb"\{\\rtf", Kind.RICH_TEXT),
    (rb'\s*\{\s*"', Kind.JSON),
    (rb"PK\x03\x04", Kind.ZIP),
    (rb"\x1f\x8b|BZh\d|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd", Kind.COMPRESSED),
    (rb"(?s).{257}ustar(  )?\0", Kind.COMPRESSED),
    (rb"\x80[\x02-\x05]", Kind.PICKLE),
    (rb"\x93NUMPY", Kind.NUMPY),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", Kind.IMAGE),
    (rb"\0+\Z", Kind.ZEROS),
]
_DOWNLOAD_AGAIN = "The download or copy probably failed; fetch the file again."
_ADVICE = {
    Kind.EMPTY: _DOWNLOAD_AGAIN,
    Kind.ZEROS: _DOWNLOAD_AGAIN,
    Kind.LFS: "Run `git lfs pull` to fetch the real file.",
    Kind.ANNEX: "Run `git annex get` to fetch the real file.",
    Kind.HTML: "A download saved the web page; use the link to the raw file.",
    Kind.RICH_TEXT: "Save it as plain text.",
    Kind.COMPRESSED: "Unpack it first.",
}
_SWAPPED = "Are the arguments swapped? The net's prototxt comes first, then the weights."
_ADVICE_FOR_PAIRS = {
    (Kind.NET, Kind.WEIGHTS): _SWAPPED,
    (Kind.WEIGHTS, Kind.NET): _SWAPPED,
    (Kind.HDF5, Kind.NET): _SWAPPED,
    (Kind.SOLVER, Kind.NET): "Give the file that its `net` field names.",
    (Kind.NET, Kind.SOLVER): "A solver names its net in a `net` field, and has a `base_lr`.",
    (Kind.STATE, Kind.WEIGHTS): "Give the caffemodel saved beside it, or resume with -snapshot.",
    (Kind.WEIGHTS, Kind.STATE): "Give the solverstate saved beside it, or start from -weights.",
}
_CONTROL = re.compile("[\0-\x08\x0e-\x19\x1b-\x1f]")
_NET_FIELDS = set(pb.NetParameter.DESCRIPTOR.fields_by_name)
_SOLVER_FIELDS = set(pb.SolverParameter.DESCRIPTOR.fields_by_name)


def identify(file: BinaryIO) -> Kind:
    """Judge a seekable stream by its start. A damaged file may still be known for what it was."""
    file.seek(0)
    start = file.read(4096)
    if not start:
        return Kind.EMPTY
    for signature, kind in _SIGNATURES:
        if re.match(signature, start):
            return kind
    text = tokens.decode(start)
    if not _CONTROL.search(text):
        return _identify_text(text)
    kind = _identify_message(file)
    if kind is Kind.UNKNOWN and len(_CONTROL.findall(text)) < len(text) / 50:
        return _identify_text(text)
    return kind


def wrong_kind(subject: str, found: Kind, wanted: Kind) -> Error:
    """The error for a file of one kind where another was wanted."""
    advice = _ADVICE_FOR_PAIRS.get((found, wanted), _ADVICE.get(found, ""))
    return Error(f"{subject} is {found.value}, not {wanted.value}. {advice}".rstrip())


def _identify_text(text: str) -> Kind:
    first, *_ = [*tokens.tokenize(text)[0], ""]
    if first in _NET_FIELDS - _SOLVER_FIELDS:
        return Kind.NET
    return Kind.SOLVER if first in _SOLVER_FIELDS - _NET_FIELDS else Kind.TEXT


def _identify_message(file: BinaryIO) -> Kind:
    """By the numbers and wire types of the outermost fields."""
    reader = wire.Reader(file)
    seen = set()
    with contextlib.suppress(wire.Malformed):
        for number, wire_type, _ in itertools.islice(reader.fields(reader.size), 64):
            seen.add((number, wire_type))
    if (1, VARINT) in seen:
        if (2, VARINT) in seen or seen >= {(5, BYTES), (4, VARINT)}:
            return Kind.BLOB
        if seen & {(7, BYTES), (8, BYTES)}:
            return Kind.ONNX
        return Kind.STATE if seen & {(2, BYTES), (3, BYTES)} else Kind.UNKNOWN
    if seen & {(100, BYTES), (2, BYTES)}:
        return Kind.WEIGHTS
    return Kind.BLOB if seen & {(5, BYTES), (7, BYTES)} else Kind.UNKNOWN
