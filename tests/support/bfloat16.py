"""Rounding to bfloat16 by arithmetic, and numbers on which one product is exact."""

import zlib

import numpy as np
import pytest

#: For the tests of a module, which run whether or not the CPU has the instructions.
no_notice = pytest.mark.filterwarnings("ignore:.*will not be faster")


def rounded(x):
    """To 8 significant bits, and of two the even one. It knows nothing of denormals."""
    fraction, exponent = np.frexp(np.asarray(x, np.float64))
    return np.ldexp(np.rint(fraction * 256), exponent - 8).astype(np.float32)


def coarse(key: str, shape):
    """Numbers of 11 bits within a factor of 2 of each other, with either sign.

    bfloat16 changes most of them, and up to 256 products of what it gives sum exactly in float32.
    The next rounding then cannot go another way for another order of summing.
    """
    rng = np.random.RandomState(zlib.crc32(key.encode()))
    return (rng.randint(1024, 2048, shape) * rng.choice([-1, 1], shape) / 2048).astype(np.float32)
