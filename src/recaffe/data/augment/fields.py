"""Reading and checking the settings of an augmentation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from recaffe.errors import Error


def number(
    param: Message, name: str, least: float, most: float = math.inf, default: float | None = None
) -> Any:
    """A field that must be finite and within bounds. `default` overrides the schema's."""
    value = getattr(param, name) if default is None or param.HasField(name) else default
    if not (least <= value <= most and math.isfinite(value)):
        wanted = f"{least:g} or more" if most == math.inf else f"from {least:g} to {most:g}"
        raise Error(f"{name} must be {wanted}, not {value:g}")
    return value


def interval(
    param: Message,
    names: tuple[str, str],
    least: float,
    most: float = math.inf,
    default: float | None = None,
) -> tuple[Any, Any]:
    """Two such fields, of which the first must not exceed the second."""
    lower, upper = (number(param, name, least, most, default) for name in names)
    if lower > upper:
        raise Error(f"{names[0]} is {lower:g}, which is more than {names[1]}, {upper:g}")
    return lower, upper


def between(bounds: tuple[float, float], draw: float) -> float:
    """The number that a draw from 0 to 1 stands for."""
    return bounds[0] + (bounds[1] - bounds[0]) * draw


def one_of(choices: Sequence[Any], draw: float) -> Any:
    return choices[int(draw * len(choices))]


def per_channel(values: Sequence[float], channels: int, name: str) -> np.ndarray:
    """A colour, as (channels, 1, 1). No values at all mean black."""
    if len(values) not in (0, 1, channels):
        raise Error(
            f"{name} is given {len(values)} times for an image of {channels} channel(s). "
            "Give one, or one for each channel."
        )
    color = np.zeros((channels, 1, 1), np.float32)
    if len(values):
        color[:, 0, 0] = values
    return color


def as_byte_values(values: np.ndarray) -> np.ndarray:
    """Rounded and saturated, but still floats."""
    return np.rint(values).clip(0, 255)
