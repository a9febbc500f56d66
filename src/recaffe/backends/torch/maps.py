"""Formulas in ATen, one operator a step, in place wherever nothing else needs the argument."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from recaffe.backends.interpreter import Frame
from recaffe.backends.reference.maps import broadcast_shape
from recaffe.backends.torch.arrays import representable
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, Formula, Step
from recaffe.schedule.values import Array, Shape

aten = torch.ops.aten


def to_bfloat16(x: Array) -> Array:
    return x.bfloat16().float()


def _leaky_rectify(x: Array, slope: Any, ceiling: float) -> Array:
    if type(slope) is float and math.isfinite(slope) and ceiling == math.inf:
        return aten.leaky_relu(x, slope)
    return torch.where(x < 0, x * slope, x.clamp(max=ceiling))


def _rectify_gradient(dy: Array, x: Array, ceiling: float, out: Array = None) -> Array:
    if out is None:
        return _below(aten.threshold_backward(dy, x, 0), x, ceiling)
    return _below(aten.threshold_backward.grad_input(dy, x, 0, grad_input=out), x, ceiling)


def _below(dx: Array, x: Array, ceiling: float) -> Array:
    return dx if ceiling == math.inf else dx.masked_fill_(x >= ceiling, 0)


def _bound(function: Callable[..., Array], side: str) -> Callable[..., Array]:
    return lambda a, b, out=None: (
        torch.clamp(a, **{side: b}, out=out) if type(b) is float else function(a, b, out=out)
    )


#: These take `out`, which may be their first argument.
_IN_PLACE: dict[str, Callable[..., Array]] = {
    **{
        name: getattr(torch, name) for name in ("add", "subtract", "multiply", "divide", "negative")
    },
    **{name: getattr(torch, name) for name in ("abs", "trunc", "exp", "log", "log1p", "sqrt")},
    **{name: getattr(torch, name) for name in ("tanh", "sigmoid", "erf")},
    "power": torch.pow,
    "minimum": _bound(torch.minimum, "max"),
    "maximum": _bound(torch.maximum, "min"),
    "rectify": lambda x, top, out=None: torch.clamp(
        x, 0, None if top == math.inf else top, out=out
    ),
    "rectify_gradient": _rectify_gradient,
}
_OTHERS: dict[str, Callable[..., Array]] = {
    "sign": lambda x: torch.where(torch.isnan(x), x, torch.sign(x)),
    "bfloat16": to_bfloat16,
    "less": torch.lt,
    "less_equal": torch.le,
    "equal": torch.eq,
    "both": torch.logical_and,
    "unless": torch.logical_not,
    "where": torch.where,
    "leaky_rectify": _leaky_rectify,
    "leaky_rectify_gradient": lambda dy, x, slope, ceiling: _below(
        torch.where(x > 0, dy, dy * slope), x, ceiling
    ),
}


@functools.lru_cache(1024)
def _last_uses(steps: tuple[Step, ...]) -> dict[int, int]:
    leaves = ("operand", "number")
    return {arg: at for at, (name, *args) in enumerate(steps) if name not in leaves for arg in args}


def compute(formula: Formula, frame: Frame, shape: Shape, result: Array = None) -> tuple[Any, bool]:
    """The formula's value, and whether that is an array of the shape which nothing else holds."""
    last = _last_uses(formula.steps)
    done: list[Any] = []
    owned: list[bool] = []
    for at, (name, *arguments) in enumerate(formula.steps):
        if at not in last and at < len(formula.steps) - 1:  # a bias that ATen has added
            array, own = None, False
        elif name == "operand":
            value, span = formula.operands[arguments[0]], formula.spans[arguments[0]]
            array, own = frame[value], span == FULL and value in frame.donated and result is None
            own = own and formula.operands.count(value) == 1
            wanted = broadcast_shape(span, shape)
            array = (array if array.shape == wanted else array.reshape(wanted)).float()
        elif name == "number":
            array, own = representable(formula.numbers[arguments[0]]), False
        elif name == "result":
            array, own = result, True
        else:
            if name in ("add", "multiply") and not owned[arguments[0]]:
                swaps = owned[arguments[1]] or type(done[arguments[0]]) is float
                arguments = arguments[::-1] if swaps else arguments
            first, *rest = (done[index] for index in arguments)
            if type(first) is float:
                first = torch.full((), first, dtype=torch.float32, device=frame.backend.device)
            if name not in _IN_PLACE:
                array = _OTHERS[name](first, *rest)
            elif owned[arguments[0]] and last[arguments[0]] == at:
                array = _IN_PLACE[name](first, *rest, out=first)
            else:
                array = _IN_PLACE[name](first, *rest)
            own = array.shape == shape and array.dtype == torch.float32
        done.append(array)
        owned.append(own)
    return done[-1], owned[-1]


def map_(op: ops.Map, frame: Frame) -> Array:
    shape = frame.shapes[op.y]
    array, owned = compute(op.formula, frame, shape)
    if type(array) is float:
        return torch.full(shape, array, dtype=torch.float32, device=frame.backend.device)
    return array if owned else array.expand(shape).to(torch.float32, copy=True)


def sum_(op: ops.Sum, frame: Frame) -> Array:
    terms, _ = compute(op.formula, frame, frame.shapes[op.domain])
    sums = terms.sum((0, *range(2, terms.ndim))) if op.span == CHANNEL else terms.sum()
    sums, total = sums.reshape(frame.shapes[op.y]), frame[op.total]
    return sums if total is None else sums.add_(total)


def added(array: Array, total: Array) -> Array:
    return array if total is None else total.add_(array.reshape(total.shape))
