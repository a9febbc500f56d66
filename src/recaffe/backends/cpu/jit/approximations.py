"""Exponentials and logarithms of vectors, from polynomials."""

import math
from collections.abc import Sequence

from recaffe.backends.cpu.jit.language import (
    fma,
    maximum,
    minimum,
    select,
)
from recaffe.backends.cpu.jit.values import (
    Float,
    as_float,
)


def polynomial(x: Float, coefficients: Sequence[float]) -> Float:
    result = as_float(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = fma(result, x, coefficient)
    return result


def trunc(x: Float) -> Float:
    """Rounded toward zero. From 2^23 on, every float is whole."""
    return select((x > -(2.0**23)) & (x < 2.0**23), x.to_int().to_float(), x)


#: Adding this leaves the nearest integer in a float's low bits.
_ROUNDER = 1.5 * 2**23
_EXP_TERMS = [1 / math.factorial(k) for k in range(8)]


def _reduced(x: Float) -> tuple[Float, Float]:
    """x = n ln 2 + r, with n the nearest integer. Gives n + `_ROUNDER`, and r."""
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    high = 0.693359375  # ln 2 in two parts, so that n * high is exact
    return shifted, fma(n, high - math.log(2), fma(n, -high, x))


def _two_to(shifted: Float) -> Float:
    return ((shifted.as_int() + 127) << 23).as_float()


def exp(x: Float) -> Float:
    """e^x = 2^n e^r. Results too small to be normal are 0, and those from 2^127.5 on infinite."""
    shifted, r = _reduced(minimum(maximum(x, -88.0), 88.7))
    return polynomial(r, _EXP_TERMS) * _two_to(shifted)


def full_exp(x: Float) -> Float:
    """The same up to the largest float, by taking 2^n as two factors."""
    shifted, r = _reduced(minimum(maximum(x, -104.0), 89.0))
    half = fma(shifted - _ROUNDER, 0.5, _ROUNDER)
    return polynomial(r, _EXP_TERMS) * _two_to(half) * _two_to(shifted - (half - _ROUNDER))


def log(x: Float) -> Float:
    """ln x = n ln 2 + 2 atanh((m - 1) / (m + 1)) for x = 2^n m, with m near 1."""
    root_half = 0x3F3504F3
    moved = x.as_int() + (0x3F800000 - root_half)
    n = ((moved >> 23) - 127).to_float()
    m = ((moved & 0x7FFFFF) + root_half).as_float()
    z = (m - 1) / (m + 1)
    result = fma(n, math.log(2), z * polynomial(z * z, [2 / k for k in (1, 3, 5, 7, 9)]))
    return select(x > 0, result, select(x == 0, as_float(-math.inf), math.nan))
