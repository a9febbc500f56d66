"""The functions that read a net, and their installation into a `cv2` that lacks them."""

import functools
import importlib
import os
from typing import Any

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe.dnn.custom import custom_classes, registerLayer, unregisterLayer
from recaffe.dnn.model import Model
from recaffe.dnn.net import Net
from recaffe.errors import Error, printable
from recaffe.formats.definitions import load_net, parse_net
from recaffe.formats.weights import read_weights
from recaffe.layer import registry

_TEXT_SUFFIXES = (".prototxt", ".prototxt.txt")
_WEIGHT_SUFFIXES = (".caffemodel", ".caffemodel.h5")


def readNetFromCaffe(
    prototxt: Any = None,
    caffeModel: Any = None,
    *,
    bufferProto: Any = None,
    bufferModel: Any = None,
    allow_python: bool = False,
) -> Net:
    """Read a net and its weights, each from a path or from a buffer of bytes.

    The files are treated as data: a Python layer is refused unless `allow_python` is true.
    """
    text = _path_or_buffer(prototxt if bufferProto is None else bufferProto, "the prototxt")
    binary = _path_or_buffer(caffeModel if bufferModel is None else bufferModel, "the weights")
    if text is None:
        raise Error("readNetFromCaffe needs a prototxt, but got an empty one.")
    types = {*registry, *custom_classes}
    definition = load_net(text, types) if isinstance(text, str) else parse_net(text, None, types)
    if binary is None:
        return Net(Model(definition, allow_python=allow_python))
    name = printable(binary) if isinstance(binary, str) else "the buffer"
    return Net(Model(definition, read_weights(binary), name, allow_python))


def readNet(*arguments: Any, allow_python: bool = False, **keywords: Any) -> Net:
    """`readNet(model, config)` with the two files in either order, or
    `readNet("caffe", bufferModel, bufferConfig)`. Only Caffe's files are read."""
    files = _caffe_files(*arguments, **keywords)
    if files is None:
        raise Error(
            "caffe.dnn reads only Caffe's files, and these are not named .prototxt or .caffemodel. "
            "Use readNetFromCaffe(prototxt, caffeModel)."
        )
    return readNetFromCaffe(*files, allow_python=allow_python)


def install() -> bool:
    """Give `cv2.dnn` this `readNetFromCaffe` if it has none, and return whether that was so.

    `cv2.dnn.readNet` then reads Caffe's files too, and `cv2.dnn_registerLayer` reaches such nets.
    """
    try:
        cv2 = importlib.import_module("cv2")
    except ModuleNotFoundError:
        raise Error(
            "caffe.dnn.install() adds the reader to OpenCV, which is not installed."
        ) from None
    if hasattr(cv2.dnn, "readNetFromCaffe"):
        return False
    cv2.dnn.readNetFromCaffe = readNetFromCaffe
    if hasattr(cv2.dnn, "readNet"):
        cv2.dnn.readNet = functools.partial(_read_any, cv2.dnn.readNet)
    for name, ours in (
        ("dnn_registerLayer", registerLayer),
        ("dnn_unregisterLayer", unregisterLayer),
    ):
        setattr(cv2, name, functools.partial(_call_both, ours, getattr(cv2, name, None)))
    return True


def _read_any(theirs: Any, *arguments: Any, **keywords: Any) -> Any:
    files = _caffe_files(*arguments, **keywords)
    return theirs(*arguments, **keywords) if files is None else readNetFromCaffe(*files)


def _call_both(ours: Any, theirs: Any, *arguments: Any, **keywords: Any) -> None:
    ours(*arguments, *keywords.values())
    if theirs is not None:
        theirs(*arguments, **keywords)


def _caffe_files(
    model: Any = "",
    config: Any = "",
    framework: Any = "",
    *_: Any,
    bufferModel: Any = None,
    bufferConfig: Any = None,
    **__: Any,
) -> tuple[Any, Any] | None:
    """The prototxt and the weights among the arguments of `readNet`, if they are Caffe's."""
    if not _is_path(config) or bufferModel is not None:
        # The form for buffers starts with the framework.
        if str(model or framework).lower() != "caffe":
            return None
        text = framework if bufferConfig is None else bufferConfig
        return text, config if bufferModel is None else bufferModel
    first, second = (os.fspath(path).lower() if _is_path(path) else "" for path in (model, config))
    if first.endswith(_TEXT_SUFFIXES) or second.endswith(_WEIGHT_SUFFIXES):
        return model, config
    named = first.endswith(_WEIGHT_SUFFIXES) or second.endswith(_TEXT_SUFFIXES)
    return (config, model) if named or str(framework).lower() == "caffe" else None


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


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
