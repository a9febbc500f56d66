"""Python's containers and NumPy's arrays as JSON values, and back. Reading runs no code."""

import base64
import collections
import math
from typing import Any

import numpy as np

from recaffe.errors import Error

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, collections.OrderedDict)}
_ARRAY_KINDS = "biufcSU"


def encode(value: Any) -> Any:
    """Lists and scalars stay as they are. Anything else becomes {its kind: its contents}."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [encode(item) for item in value]
    if kind in _COLLECTIONS.values():
        return {kind.__name__: encode(list(value))}
    if kind in _MAPPINGS.values():
        return {kind.__name__: [encode([key, item]) for key, item in value.items()]}
    if kind is collections.deque:
        return {"deque": encode([list(value), value.maxlen])}
    if kind is bytes:
        return {"bytes": base64.b64encode(value).decode()}
    is_array = kind is np.ndarray or isinstance(value, np.generic)
    if is_array and value.dtype.kind in _ARRAY_KINDS:
        parts = [value.dtype.str, list(value.shape), np.asarray(value).tobytes()]
        return {"array" if kind is np.ndarray else "scalar": encode(parts)}
    raise Error(
        f"{f'an array of {value.dtype}' if is_array else f'a {kind.__name__}'} cannot be saved. "
        "Use numbers, strings, bytes, NumPy arrays, and lists, tuples, sets and dicts of them"
    )


def decode(value: Any) -> Any:
    try:
        return _decode(value)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise Error("its saved state is damaged") from None


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, contents),) = value.items()
    if kind == "bytes":
        return base64.b64decode(contents, validate=True)
    if kind == "deque":
        return collections.deque(*_decode(contents))
    if kind not in ("array", "scalar"):
        return (_COLLECTIONS | _MAPPINGS)[kind](_decode(contents))
    name, shape, data = _decode(contents)
    dtype = np.dtype(str(name))
    if dtype.kind not in _ARRAY_KINDS or len(data) != math.prod(map(int, shape)) * dtype.itemsize:
        raise ValueError
    array = np.frombuffer(data, dtype).reshape(shape).copy()
    return array if kind == "array" else array[()]
