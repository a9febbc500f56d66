"""Elementwise maths, stated once and evaluated by every backend.

A layer writes a `Term` with the operators and the functions below. `Formula.of` turns it into a
list of steps, which `reference` runs in NumPy, `torch` in ATen, and `cpu` traces into a kernel.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from recaffe.schedule.values import Apply, Late, Term, Value

#: The axes that an operand covers. It is repeated over the others.
FULL, CHANNEL, ITEM_AND_CHANNEL, SCALAR = "full", "channel", "item and channel", "scalar"
#: In an epilogue: what the op has computed, before it is stored.
RESULT = Term()


class Broadcast(Term):
    """A value that covers only some of the axes."""

    __slots__ = ("span", "value")

    def __init__(self, value: Value, span: str) -> None:
        self.value, self.span = value, span


def per_channel(value: Value) -> Term:
    """One number for each index of axis 1."""
    return Broadcast(value, CHANNEL)


def scalar(value: Value) -> Term:
    return Broadcast(value, SCALAR)


def _function(name: str) -> Callable[..., Term]:
    return lambda *arguments: Apply(name, *arguments)


exp, log, log1p, sqrt = map(_function, ("exp", "log", "log1p", "sqrt"))
tanh, sigmoid, erf, sign, trunc = map(_function, ("tanh", "sigmoid", "erf", "sign", "trunc"))
#: If an argument is NaN, so is the result. A number must be the second argument.
minimum, maximum = map(_function, ("minimum", "maximum"))
#: The nearest bfloat16, and of two the even one.
bfloat16 = _function("bfloat16")
where, equal = map(_function, ("where", "equal"))


def rectify(x: Term, slope: Any = 0.0, ceiling: float = math.inf) -> Term:
    """min(x, ceiling) where x > 0, and slope * x elsewhere. A slope of 0 takes -inf to 0."""
    if isinstance(slope, Term) or slope != 0:
        return Apply("leaky_rectify", x, slope, ceiling)
    return Apply("rectify", x, ceiling)


def rectify_gradient(x: Term, dy: Term, slope: Any = 0.0, ceiling: float = math.inf) -> Term:
    """dy * slope where x <= 0, dy below the ceiling, and 0 from there on."""
    if isinstance(slope, Term) or slope != 0:
        return Apply("leaky_rectify_gradient", dy, x, slope, ceiling)
    return Apply("rectify_gradient", dy, x, ceiling)


def clip(x: Term, low: float, high: float) -> Term:
    return minimum(maximum(x, low), high)


def softplus(x: Term) -> Term:
    """log(1 + exp(x)), without overflow."""
    return maximum(x, 0.0) + log1p(exp(-abs(x)))


def power(x: Any, exponent: float) -> Term:
    """As C's pow."""
    if exponent == 1:
        return x
    if not isinstance(x, Term):
        return Apply("power", x, exponent)
    if exponent == 2:
        return x * x
    return 1 / x if exponent == -1 else sqrt(x) if exponent == 0.5 else Apply("power", x, exponent)


def affine(x: Term, scale: float, shift: float = 0.0) -> Term:
    x = x if scale == 1 else x * scale
    return x if shift == 0 else x + shift


#: A function's name and the earlier steps that it takes; or "operand" or "number" and an index
#: into those; or just "result".
Step = tuple[Any, ...]


class Formula(NamedTuple):
    """The last step is the answer. `steps` and `spans` alone decide the code that is compiled."""

    steps: tuple[Step, ...]
    spans: tuple[str, ...]
    operands: tuple[Value, ...]
    numbers: tuple[Any, ...]

    @classmethod
    def of(cls, term: Any) -> Formula:
        steps: list[Step] = []
        operands: dict[Any, int] = {}
        numbers: list[Any] = []
        seen: dict[Any, int] = {}

        def visit(term: Any, visit: Any) -> int:
            """It is handed itself: as a closure it would be a cycle, and keep the blobs alive."""
            kind = type(term)
            key: Any = (term.value, term.span) if kind is Broadcast else term
            if not isinstance(term, Term):
                steps.append(("number", len(numbers)))
                numbers.append(term if kind is Late else float(term))
                return len(steps) - 1
            if key not in seen:
                if isinstance(term, Apply):
                    steps.append((term.function, *[visit(each, visit) for each in term.arguments]))
                elif term is RESULT:
                    steps.append(("result",))
                else:
                    steps.append(("operand", len(operands)))
                    operands[key if kind is Broadcast else (term, FULL)] = len(operands)
                seen[key] = len(steps) - 1
            return seen[key]

        visit(term, visit)
        values, spans = zip(*operands, strict=True) if operands else ((), ())
        return cls(tuple(steps), spans, values, tuple(numbers))

    def term(self, replaced: Mapping[Any, Term] | None = None) -> Any:
        """The formula as a term again, with others in the place of some operands or of `RESULT`."""
        replaced = replaced or {}
        leaves = [
            replaced.get(value, value) if span == FULL else Broadcast(value, span)
            for value, span in zip(self.operands, self.spans, strict=True)
        ]
        return evaluate(self.steps, Apply, leaves, self.numbers, replaced.get(RESULT, RESULT))

    def has_form_of(self, other: Formula) -> bool:
        return self.steps == other.steps and self.spans == other.spans

    def covering(self, span: str) -> list[Value]:
        """The operands that have this span."""
        return [value for value, own in zip(self.operands, self.spans, strict=True) if own == span]

    def bound(self) -> Formula:
        numbers = tuple(float(n.find()) if type(n) is Late else n for n in self.numbers)
        return self._replace(numbers=numbers)


def evaluate(
    steps: Sequence[Step],
    apply: Callable[..., Any],
    operands: Sequence[Any],
    numbers: Sequence[Any],
    result: Any = None,
) -> Any:
    """Run the steps. `apply(name, *arguments)` is what gives the functions their meaning."""
    done: list[Any] = []
    for name, *arguments in steps:
        if name == "operand":
            done.append(operands[arguments[0]])
        elif name == "number":
            done.append(numbers[arguments[0]])
        else:
            done.append(result if name == "result" else apply(name, *[done[i] for i in arguments]))
    return done[-1]
