"""The functions that read a net."""

import os
import sys
from typing import Any

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe.dnn import dialect
from recaffe.dnn.custom import custom_classes
from recaffe.dnn.model import Model
from recaffe.dnn.net import Net
from recaffe.dnn.syntax import read_definition
from recaffe.errors import Error, printable
from recaffe.formats.paths import is_contents
from recaffe.formats.weights import read_weights
from recaffe.net.building import require_ranges
from recaffe.precision import checked_precision

_TEXT_SUFFIXES = (".prototxt", ".prototxt.txt")
_WEIGHT_SUFFIXES = (".caffemodel", ".caffemodel.h5")


def readNetFromCaffe(
    prototxt: Any = None,
    caffeModel: Any = None,
    *,
    bufferProto: Any = None,
    bufferModel: Any = None,
    allow_python: bool = False,
    precision: str = "float32",
) -> Net:
    """Read a net and its weights, each from a path or from a buffer of bytes.

    The files are treated as data: a Python layer is refused unless `allow_python` is true.
    `precision` is as for `caffe.Net`.
    """
    precision = checked_precision(precision)
    text = prototxt_source(prototxt if bufferProto is None else bufferProto)
    binary = _path_or_buffer(caffeModel if bufferModel is None else bufferModel, "the weights")
    if text is None:
        raise Error("readNetFromCaffe needs a prototxt, but got an empty one.")
    built_in = dialect.known_types()
    # OpenCV lets a type be registered after the net is read, so its scripts may too.
    types = None if _is_installed() else {*built_in, *custom_classes}
    definition, extras = read_definition(text, types, built_in - custom_classes.keys())
    stored, name = [], ""
    if binary is not None:
        stored = read_weights(binary)
        name = printable(binary) if isinstance(binary, str) else "the buffer"
    model = Model(definition, stored, name, allow_python, extras=extras, precision=precision)
    if precision == "int8":
        require_ranges(model.specs(), definition.path or "the net")
    model.warn_of_extras()
    return Net(model)


def readNet(
    *arguments: Any, allow_python: bool = False, precision: str = "float32", **keywords: Any
) -> Net:
    """`readNet(model, config)` with the two files in either order, or
    `readNet("caffe", bufferModel, bufferConfig)`. Only Caffe's files are read."""
    files = caffe_files(*arguments, **keywords)
    if files is None:
        raise Error(
            "caffe.dnn reads only Caffe's files, and these are not named .prototxt or .caffemodel. "
            "Use readNetFromCaffe(prototxt, caffeModel)."
        )
    return readNetFromCaffe(*files, allow_python=allow_python, precision=precision)


def caffe_files(
    model: Any = "",
    config: Any = "",
    framework: Any = "",
    *_: Any,
    bufferModel: Any = None,
    bufferConfig: Any = None,
    **__: Any,
) -> tuple[Any, Any] | None:
    """The prototxt and the weights among the arguments of `readNet`, if they are Caffe's."""
    config = "" if config is None else config
    if not _is_path(config) or bufferModel is not None or _is_framework(model, config):
        # The form for buffers starts with the framework.
        if str(model or framework).lower() != "caffe":
            return None
        text = framework if bufferConfig is None else bufferConfig
        return text, config if bufferModel is None else bufferModel
    first, second = (
        os.fsdecode(path).lower() if _is_path(path) else "" for path in (model, config)
    )
    if first.endswith(_TEXT_SUFFIXES) or second.endswith(_WEIGHT_SUFFIXES):
        return model, config
    named = first.endswith(_WEIGHT_SUFFIXES) or second.endswith(_TEXT_SUFFIXES)
    return (config, model) if named or str(framework).lower() == "caffe" else None


def _is_framework(first: Any, second: Any) -> bool:
    return isinstance(first, str) and first.lower() == "caffe" and isinstance(second, bytes)


def _is_installed() -> bool:
    dnn = getattr(sys.modules.get("cv2"), "dnn", None)
    return getattr(dnn, "readNetFromCaffe", None) is readNetFromCaffe


def _is_path(value: Any) -> bool:
    is_name = isinstance(value, bytes) and not is_contents(value)
    return is_name or isinstance(value, str | os.PathLike)


def prototxt_source(value: Any) -> Any:
    """A path as a str, or the text as a buffer."""
    if isinstance(value, str) and is_contents(value):
        value = bytearray(value, "utf-8", "replace")
    return _path_or_buffer(value, "the prototxt")


def _path_or_buffer(value: Any, role: str) -> str | memoryview | None:
    if value is None or _is_path(value):
        return os.fsdecode(value or "") or None
    try:
        buffer = memoryview(bytes(value) if isinstance(value, list | tuple) else value)
    except (TypeError, ValueError):
        raise Error(f"{role} must be a path or bytes, not {type(value).__name__}.") from None
    if not buffer.nbytes:
        return None
    return np.ascontiguousarray(buffer).data.cast("B")
