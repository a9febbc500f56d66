"""The rounding that defines int8: 256 even levels for a blob, and 255 for each filter."""

from typing import NamedTuple, Self

import numpy as np

from recaffe.errors import Error

TOP_LEVEL, TOP_WEIGHT = 255, 127
#: A longer sum of products could overflow 32 bits, so a layer with one keeps its float weights.
MOST_TERMS = (2**31 - 1) // (TOP_LEVEL * TOP_WEIGHT)
#: The scale of a range or a filter that holds only zeros.
_LEAST_SCALE = 1e-20


class Levels(NamedTuple):
    """Level q, from 0 to 255, stands for (q - zero) * scale."""

    scale: float
    zero: int

    @classmethod
    def of_range(cls, low: float, high: float) -> Self:
        """`low` is at most 0 and `high` at least 0. The levels move so that one is exactly 0."""
        scale = float(np.float32(max((high - low) / TOP_LEVEL, _LEAST_SCALE)))
        return cls(scale, min(round(-low / scale), TOP_LEVEL))

    @property
    def highest(self) -> float:
        return (TOP_LEVEL - self.zero) * self.scale


def nearest_levels(x: np.ndarray) -> np.ndarray:
    """Whole numbers from 0 to 255, of x's type. Halves go to the even one, and NaN to 0."""
    return np.rint(np.fmin(np.fmax(x, 0), TOP_LEVEL))


def weight_scales(filters: np.ndarray) -> np.ndarray:
    """For each index of axis 0, what one step of its rounded weights is worth."""
    rows = filters.reshape(len(filters), -1)
    largest = np.maximum(rows.max(1), -rows.min(1)).astype(np.float32)
    if not np.isfinite(largest).all():
        raise Error("its weights hold NaN or infinity, which int8 cannot represent")
    return np.maximum(largest / np.float32(TOP_WEIGHT), np.float32(_LEAST_SCALE))


def rounded_weights(filters: np.ndarray) -> np.ndarray:
    """In steps of their `weight_scales`, as int8."""
    scales = weight_scales(filters).reshape(-1, *[1] * (filters.ndim - 1))
    steps = np.asarray(filters, np.float32) / scales
    return np.rint(steps, out=steps).astype(np.int8)
