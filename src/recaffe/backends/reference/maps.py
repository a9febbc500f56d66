"""Formulas in NumPy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.bfloat16 import to_bfloat16
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, Formula, evaluate
from recaffe.schedule.values import Array, Shape

_erf = np.frompyfunc(math.erf, 1, 1)

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "negative")},
    **{name: getattr(np, name) for name in ("abs", "sign", "trunc", "minimum", "maximum")},
    **{name: getattr(np, name) for name in ("exp", "log", "log1p", "sqrt", "tanh", "power")},
    **{name: getattr(np, name) for name in ("less", "less_equal", "equal", "where")},
    "bfloat16": to_bfloat16,
    "both": np.logical_and,
    "unless": np.logical_not,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": lambda x: np.asarray(_erf(x), x.dtype),
    "rectify": lambda x, ceiling: np.minimum(np.maximum(x, 0), ceiling),
    "leaky_rectify": lambda x, slope, ceiling: np.where(x < 0, x * slope, np.minimum(x, ceiling)),
    "rectify_gradient": lambda dy, x, ceiling: _unrectified(dy, x, 0, ceiling),
    "leaky_rectify_gradient": lambda *arguments: _unrectified(*arguments),
}


def _unrectified(dy: Any, x: Any, slope: Any, ceiling: Any) -> Any:
    dx = np.where(x > 0, dy, dy * slope)
    return dx if ceiling == math.inf else np.where(x >= ceiling, 0, dx)


def broadcast_shape(span: str, shape: Shape) -> Shape:
    """The shape under which an operand of this span broadcasts against `shape`."""
    if span == FULL:
        return shape
    covered = shape[1:2] if span == CHANNEL else shape[:2]
    return covered + (1,) * (len(shape) - 2) if span in (CHANNEL, ITEM_AND_CHANNEL) else ()


def compute(formula: Formula, frame: Frame, shape: Shape, result: Array = None) -> np.ndarray:
    dtype = frame.backend.dtype
    operands = [
        np.asarray(frame[value], dtype).reshape(broadcast_shape(span, shape))
        for value, span in zip(formula.operands, formula.spans, strict=True)
    ]
    numbers = np.array(formula.numbers, dtype)
    answer = evaluate(formula.steps, _apply, operands, list(numbers), result)
    return answer if answer.shape == shape else np.broadcast_to(answer, shape)


def _apply(function: str, *arguments: Any) -> Any:
    return FUNCTIONS[function](*arguments)


def map_(op: ops.Map, frame: Frame) -> np.ndarray:
    return np.array(compute(op.formula, frame, frame.shapes[op.y]))


def sum_(op: ops.Sum, frame: Frame) -> np.ndarray:
    terms = compute(op.formula, frame, frame.shapes[op.domain])
    sums = sum_by_channel(terms) if op.span == CHANNEL else terms.sum(dtype=np.float64)
    return added(sums.astype(terms.dtype).reshape(frame.shapes[op.y]), frame[op.total])


def sum_by_channel(x: np.ndarray) -> np.ndarray:
    return x.sum(axis=(0, *range(2, x.ndim)), dtype=np.float64).astype(x.dtype)


def added(array: Array, total: Array) -> Array:
    return array if total is None else total + array.reshape(total.shape)
