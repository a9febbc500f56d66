"""The functions of `schedule.formula`, on vectors."""

import math
import operator
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit.approximations import exp, full_exp, log, polynomial, trunc
from recaffe.backends.cpu.jit.language import fma, maximum, minimum, select, sqrt
from recaffe.backends.cpu.jit.values import Float


class _Product(Float):
    """Remembers its factors, so that adding to it takes one instruction."""

    def __init__(self, raw: Any, *factors: Float) -> None:
        self.raw, self.factors = raw, factors


def _add(a: Float, b: Float) -> Float:
    for product, term in ((a, b), (b, a)):
        if isinstance(product, _Product) and product.factors:
            return fma(product.factors[0], product.factors[1], term)
    return a + b


def _abs(x: Float) -> Float:
    return (x.as_int() & 0x7FFFFFFF).as_float()


def _log(x: Float) -> Float:
    return select(x == math.inf, x, log(x))


def _log1p(x: Float) -> Float:
    """The factor makes up for what was rounded off in 1 + x."""
    whole = x + 1
    return select((whole == 1) | (x == math.inf), x, log(whole) * (x / (whole - 1)))


def _tanh(x: Float) -> Float:
    """x P(x²) / Q(x²), fitted up to 9.1, where it reaches 1, to a relative error of 4e-7."""
    square = minimum(x * x, 9.1**2)
    above = polynomial(square, (1.0, 0.13377501, 0.0034912922, 2.0534122e-05, 1.3242906e-08))
    below = polynomial(square, (1.0, 0.46710822, 0.02586092, 0.0003278424, 7.732482e-07))
    return minimum(maximum(x * above / below, -1.0), 1.0)


def _erf(x: Float) -> Float:
    """Abramowitz and Stegun's formula 7.1.26, which is off by at most 1.5e-7."""
    t = 1 / fma(_abs(x), 0.3275911, 1.0)
    terms = (0.0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429)
    size = 1 - polynomial(t, terms) * exp(-(x * x))
    return select(x < 0, -size, size)


def _power(x: Float, exponent: Float) -> Float:
    size, half = full_exp(_log(_abs(x)) * exponent), exponent * 0.5
    of_negative = select(trunc(half) == half, size, -size)
    of_fraction = select(x == -math.inf, size, math.nan)
    return select(x < 0, select(trunc(exponent) == exponent, of_negative, of_fraction), size)


def _bfloat16(x: Float) -> Float:
    bits = x.as_int()
    return select(x == x, ((bits + 0x7FFF + (bits >> 16 & 1)) & -0x10000).as_float(), math.nan)


def _unrectified(dy: Float, x: Float, slope: Any, ceiling: Float) -> Float:
    return select(x > 0, select((x >= ceiling) & (ceiling < math.inf), 0, dy), dy * slope)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": _add,
    "subtract": operator.sub,
    "multiply": lambda a, b: _Product((a * b).raw, a, b),
    "divide": operator.truediv,
    "negative": operator.neg,
    "abs": _abs,
    "sign": lambda x: select(x > 0, 1, select(x < 0, -1, x)),
    "trunc": trunc,
    "bfloat16": _bfloat16,
    "minimum": lambda a, b: select(b == b, minimum(a, b), b),
    "maximum": lambda a, b: select(b == b, maximum(a, b), b),
    "exp": full_exp,
    "log": _log,
    "log1p": _log1p,
    "sqrt": sqrt,
    "tanh": _tanh,
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "erf": _erf,
    "power": _power,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "both": operator.and_,
    "unless": operator.invert,
    "where": select,
    "rectify": lambda x, ceiling: minimum(maximum(x, 0), ceiling),
    "leaky_rectify": lambda x, slope, ceiling: select(x < 0, x * slope, minimum(x, ceiling)),
    "rectify_gradient": lambda dy, x, ceiling: _unrectified(dy, x, 0, ceiling),
    "leaky_rectify_gradient": _unrectified,
}
