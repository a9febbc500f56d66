"""Arguments in the forms that OpenCV's Python binding takes."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from recaffe.errors import Error

_Method = TypeVar("_Method", bound=Callable[..., Any])


def as_array(value: Any) -> np.ndarray:
    """An array, or the contents of a `cv2.UMat`."""
    try:
        return np.asarray(value.get() if type(value).__name__ == "UMat" else value)
    except ValueError:
        raise Error("expected an array, but got lists of unequal lengths.") from None


def as_scalar(value: Any, role: str) -> np.ndarray:
    """OpenCV's Scalar: four numbers, of which those left out are 0."""
    given = as_array(() if value is None else value).reshape(-1)
    if len(given) > 4 or given.dtype.kind not in "buif":
        raise Error(f"the {role} must be up to four numbers, not {value!r}.")
    return np.pad(given.astype(np.float32), (0, 4 - len(given)))


def as_size(value: Any) -> tuple[int, int]:
    """A width and a height. None is (0, 0), which stands for no size."""
    given = as_array(() if value is None else value).reshape(-1)
    if not given.size:
        return 0, 0
    if given.size != 2 or given.dtype.kind not in "ui" or given.min() < 0:
        raise Error(f"the size must be a whole width and height, not {value!r}.")
    return int(given[0]), int(given[1])


def takes_layer_name(method: _Method) -> _Method:
    """Let `layerName` stand for `layer`, as it does in OpenCV's second overload."""

    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if "layerName" in keywords:
            keywords["layer"] = keywords.pop("layerName")
        return method(*arguments, **keywords)

    return call  # type: ignore[return-value]
