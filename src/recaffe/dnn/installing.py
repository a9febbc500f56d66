"""Giving an OpenCV without a Caffe reader this one, under all the names that OpenCV 4 had."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from recaffe.dnn import constants, tasks, text_detection
from recaffe.dnn.custom import registerLayer, unregisterLayer
from recaffe.dnn.net import Net
from recaffe.dnn.reading import caffe_files, readNetFromCaffe
from recaffe.dnn.shrinking import shrinkCaffeModel
from recaffe.dnn.text_recognition import TextRecognitionModel
from recaffe.errors import Error

_MODELS = (
    tasks.Model,
    tasks.ClassificationModel,
    tasks.DetectionModel,
    tasks.KeypointsModel,
    tasks.SegmentationModel,
    text_detection.TextDetectionModel,
    text_detection.TextDetectionModel_DB,
    text_detection.TextDetectionModel_EAST,
    TextRecognitionModel,
)
#: OpenCV's code for an unspecified error.
_STS_ERROR = -2


def install() -> bool:
    """Give `cv2.dnn` this `readNetFromCaffe` if it has none, and return whether that was so.

    `cv2.dnn.readNet` and the Model classes then take Caffe's files too, `cv2.dnn_registerLayer`
    reaches such nets, and `except cv2.error` catches `caffe.Error`. Other formats stay OpenCV's.
    """
    try:
        cv2 = importlib.import_module("cv2")
    except ModuleNotFoundError:
        raise Error(
            "caffe.dnn.install() adds the reader to OpenCV, which is not installed."
        ) from None
    if hasattr(cv2.dnn, "readNetFromCaffe"):
        return False
    cv2.dnn.readNetFromCaffe, cv2.dnn.shrinkCaffeModel = readNetFromCaffe, shrinkCaffeModel
    if hasattr(cv2.dnn, "readNet"):
        cv2.dnn.readNet = functools.partial(_read_any, cv2.dnn.readNet)
    for name, ours in (
        ("dnn_registerLayer", registerLayer),
        ("dnn_unregisterLayer", unregisterLayer),
    ):
        setattr(cv2, name, functools.partial(_call_both, ours, getattr(cv2, name, None)))
    # OpenCV 5 has dropped Halide's number, and moved those of the layouts out of `cv2.dnn`.
    for name, value in (vars(constants) | vars(cv2)).items():
        if name.startswith("DNN_") and not hasattr(cv2.dnn, name):
            setattr(cv2.dnn, name, value)
    for cls in (Net, *_MODELS):
        if theirs := getattr(cv2.dnn, cls.__name__, None):
            either = _either(theirs, cls)
            setattr(cv2.dnn, cls.__name__, either)
            setattr(cv2, f"dnn_{cls.__name__}", either)
    if hasattr(cv2, "error") and not issubclass(Error, cv2.error):
        Error.__bases__ = (RuntimeError, _with_details(cv2.error))
    return True


def _read_any(theirs: Any, *arguments: Any, **keywords: Any) -> Any:
    files = caffe_files(*arguments, **keywords)
    return theirs(*arguments, **keywords) if files is None else readNetFromCaffe(*files)


def _call_both(ours: Any, theirs: Any, *arguments: Any, **keywords: Any) -> None:
    ours(*arguments, *keywords.values())
    if theirs is not None:
        theirs(*arguments, **keywords)


def _with_details(error: type) -> type:
    """`cv2.error`, whose own attributes would describe OpenCV's last error."""
    details = {"msg": property(str), "err": property(str), "code": _STS_ERROR}
    return type("error", (error,), details | {"file": "", "func": "", "line": 0})


class _Either(type):
    """A stand-in for one of OpenCV's classes. Calling it makes either its object or ours.

    It cannot be a subclass: OpenCV frees the objects of those wrongly, and crashes.
    """

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if "_classes" in vars(cls):
            return _chosen(vars(cls)["_classes"], arguments, keywords)
        return super().__call__(*arguments, **keywords)

    def __instancecheck__(cls, value: Any) -> bool:
        wrapped = getattr(value, "_wrapped", value)
        return isinstance(wrapped, vars(cls).get("_classes", ())) or super().__instancecheck__(
            value
        )


def _chosen(classes: tuple[Any, Any], arguments: tuple, keywords: dict[str, Any]) -> Any:
    theirs, ours = classes
    has_net = any(isinstance(each, Net) for each in (*arguments, *keywords.values()))
    is_ours = ours is not Net and (has_net or caffe_files(*arguments, **keywords))
    return (ours if is_ours else theirs)(*arguments, **keywords)


def _either(theirs: type, ours: type) -> type:
    """Its methods serve a script's own subclasses, whose objects wrap one of either class."""

    def __init__(self: Any, *arguments: Any, **keywords: Any) -> None:
        self._wrapped = _chosen((theirs, ours), arguments, keywords)

    members: dict[str, Any] = {
        name: member if inspect.isbuiltin(member) else _method(name)
        for name, member in inspect.getmembers(theirs)
        if name[0] != "_"
    }
    members |= {"__init__": __init__, "__module__": theirs.__module__, "__doc__": theirs.__doc__}
    return _Either(theirs.__name__, (), members | {"_classes": (theirs, ours)})


def _method(name: str) -> Callable[..., Any]:
    def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        return getattr(getattr(self, "_wrapped", self), name)(*arguments, **keywords)

    return call
