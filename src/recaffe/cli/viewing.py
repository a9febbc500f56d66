"""The flags that `explain`, `draw` and `plot` have in common."""

from pathlib import Path

from recaffe.blob import checked_shape
from recaffe.cli.flags import Flag
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb


def _named_shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, dims = text.rpartition("=")
    sizes = dims.replace("x", ",").split(",")
    if not name or not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise ValueError("give a blob's name and its sizes, as in data=64,1,28,28.")
    try:
        return name, checked_shape([int(size) for size in sizes])
    except Error as error:
        raise ValueError(f"{error}.") from None


#: A list of pairs of a name and a shape.
SHAPE = Flag(
    "shape",
    "the shape of a top of an input, data or Python layer, in place of the one it would find; "
    "repeat it for several",
    type=_named_shape,
    repeated=True,
    metavar="BLOB=N,C,H,W",
)
ALLOW_PYTHON = Flag("allow_python", "import the modules that Python layers name", default=False)
PHASE_HELP = "the net's phase; by default the file's own, or TEST, or TRAIN if it has no TEST form"


def phase_number(name: str | None) -> int | None:
    return None if name is None else pb.Phase.Value(name)


def picture_format(output: str) -> str:
    """The format that a file's extension asks for."""
    suffix = Path(output).suffix.lower()
    if not suffix:
        raise Error(f"{output} has no extension to tell the format by. Add .svg, .png or .pdf.")
    return suffix[1:]
