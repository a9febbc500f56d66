"""Rounding to bfloat16, which has the upper 16 bits of a float32."""

import numpy as np


def to_bfloat16(x: np.ndarray) -> np.ndarray:
    """The nearest, and of two the even one, in x's own type. NaN stays NaN."""
    bits = np.asarray(x, np.float32).view(np.uint32)
    rounded = np.asarray((bits + (0x7FFF + (bits >> 16 & 1))) & 0xFFFF0000).view(np.float32)
    return np.where(np.isnan(x), x, rounded)
