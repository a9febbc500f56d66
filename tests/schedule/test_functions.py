"""Each function of a formula, on every backend, against float64: ordinary values and the edges."""

import itertools
import math

import numpy as np
import pytest
from support.bfloat16 import rounded
from support.kernels import Side, backend_named

from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.schedule import formula as f
from recaffe.schedule.values import Value

INF, NAN = math.inf, math.nan
_SIZES = [0, 1e-30, 1e-8, 1e-3, 0.25, 0.5, 1, 1.5, 2, 3, 6, 7.5, 20, 80, 100, 1e4, 1e30, INF]
EDGES = [NAN, *_SIZES, *(-size for size in _SIZES[1:])]
_pairs = np.array(list(itertools.product(EDGES, repeat=2))).T
X, Y = np.hstack([_pairs, np.random.default_rng(0).normal(0, 3, (2, 501))]).astype(np.float32)


def rectified(x, slope, ceiling):
    return np.where(x < 0, x * slope if np.any(slope) else 0, np.minimum(x, ceiling))


def unrectified(x, dy, slope, ceiling):
    """As in Caffe, a slope of 0 is still a factor on dy."""
    return np.where(x > 0, np.where((x < ceiling) | (ceiling == INF), dy, 0), dy * slope)


def _power(exponent):
    return lambda x, y: f.power(x, exponent), lambda x, y: np.power(x, exponent)


def _rectify(*options):
    return lambda x, y: f.rectify(x, *options), lambda x, y: rectified(x, *options)


def _rectify_gradient(*options):
    return lambda x, y: f.rectify_gradient(x, y, *options), lambda x, y: unrectified(x, y, *options)


def _unary(ours, exact):
    return lambda x, y: ours(x), lambda x, y: exact(x)


def _same(function):
    return function, function


def _choice(condition):
    return lambda x, y: f.where(condition(x, y), x, y), lambda x, y: np.where(condition(x, y), x, y)


#: A term of x and y, and the same in NumPy.
CASES = {
    **{
        name: _unary(getattr(f, name), getattr(np, name))
        for name in ("exp", "log", "log1p", "sqrt", "tanh", "sign", "trunc")
    },
    "sigmoid": _unary(f.sigmoid, lambda x: 1 / (1 + np.exp(-x))),
    "erf": _unary(f.erf, np.vectorize(math.erf)),
    "bfloat16": _unary(f.bfloat16, rounded),
    "softplus": _unary(f.softplus, lambda x: np.logaddexp(x, 0)),
    "add": _same(lambda x, y: x + y),
    "subtract": _same(lambda x, y: x - y),
    "multiply": _same(lambda x, y: x * y),
    "divide": _same(lambda x, y: x / y),
    "numbers first": _same(lambda x, y: 2 / (3 - 0.5 * x)),
    "negative": _same(lambda x, y: -x),
    "abs": _same(lambda x, y: abs(x)),
    "minimum": (f.minimum, np.minimum),
    "maximum": (f.maximum, np.maximum),
    "clip": _unary(lambda x: f.clip(x, -1, 2), lambda x: np.clip(x, -1, 2)),
    "affine": _unary(lambda x: f.affine(x, 2, 0.5), lambda x: 2 * x + 0.5),
    "less": _choice(lambda x, y: x < y),
    "at least": _choice(lambda x, y: x >= 0.5),
    "both, unless": _choice(lambda x, y: (x > -1) & ~(y <= 2)),
    "equal": (lambda x, y: f.where(f.equal(x, y), 1.0, 0.0), lambda x, y: x == y),
    **{f"power {exponent}": _power(exponent) for exponent in (1, 2, -1, 0.5, 3, -2, 1.5, -0.75)},
    "power of a number": (lambda x, y: x * f.power(1.5, 3), lambda x, y: x * 1.5**3),
    **{
        f"{make.__name__[1:]} {slope} {ceiling}": make(slope, ceiling)
        for make in (_rectify, _rectify_gradient)
        for slope, ceiling in itertools.product((0.0, 0.25), (INF, 6.0))
    },
    "rectify by a term": (f.rectify, lambda x, y: rectified(x, y, INF)),
}
#: Results near zero are otherwise held to their own size.
ABSOLUTE_ERRORS = {"erf": 5e-7}
#: ATen's operator for ReLU's gradient blocks even a dy that is not finite, and passes it at NaN.
ON_TORCH = {
    "rectify_gradient 0.0 inf": lambda x, y: np.where(x <= 0, 0, y),
    "rectify_gradient 0.0 6.0": lambda x, y: np.where((x <= 0) | (x >= 6), 0, y),
}


def check(backend, name):
    term, exact = CASES[name]
    exact = ON_TORCH.get(name, exact) if backend.name == "torch" else exact
    side = Side(backend)
    x, y, result = side.given(X), side.given(Y), side.given(np.full(X.shape, 77))
    side.map(term(side.value(x), side.value(y)), result)
    with np.errstate(all="ignore"):
        expected = exact(X.astype(np.float64), Y.astype(np.float64)).astype(np.float32)
    found = result.read_host()
    # Denormals are flushed.
    wrong = ~np.isclose(found, expected, 2e-5, ABSOLUTE_ERRORS.get(name, 2e-38), equal_nan=True)
    rows = np.stack([X, Y, found, expected], axis=1)[wrong]
    assert not wrong.any(), f"x, y, found, expected:\n{rows[:: len(rows) // 12 + 1]}"


@pytest.mark.parametrize("name", CASES)
def test_in_kernels(cpu, name):
    check(cpu, name)


@pytest.mark.parametrize("backend", ["reference", "torch"])
@pytest.mark.parametrize("name", CASES)
def test_on_arrays(backend, name):
    check(backend_named(backend), name)


def test_no_function_is_left_out():
    x, y = Value.of_shape(), Value.of_shape()
    used = {step[0] for term, _ in CASES.values() for step in f.Formula.of(term(x, y)).steps}
    assert used - {"operand", "number"} == set(FUNCTIONS)


def test_a_term_cannot_be_branched_on():
    with pytest.raises(TypeError, match="use `where`"):
        max(Value.of_shape(), 0)
