"""Taking out of a formula what a whole channel shares, and out of a run what seldom changes.

A bias, a BatchNorm on stored statistics and a Scale so become one factor and one term for each
channel, which are computed again only when a parameter has changed.
"""

import math
from typing import Any

from recaffe.schedule.formula import CHANNEL, FULL, RESULT, SCALAR, Broadcast, Formula, evaluate
from recaffe.schedule.ops import Constant, Map, Op, Producer, WeightScales, is_narrow
from recaffe.schedule.program import Segment
from recaffe.schedule.values import BYTE, Apply, Term, Value


def hoist_channel_terms(segment: Segment) -> Segment:
    ops: list[Op] = []
    for op in segment.ops:
        name = "formula" if isinstance(op, Map) else "epilogue" if isinstance(op, Producer) else ""
        formula = getattr(op, name, None)
        if formula is not None and CHANNEL in formula.spans:
            hoister = _Hoister(op)
            term = hoister.rewrite(formula)
            if hoister.maps:
                ops += hoister.maps
                op = op.replace(**{name: Formula.of(term)})
        ops.append(op)
    return segment._replace(ops=tuple(ops))


def fold_constants(segment: Segment) -> Segment:
    """Not of parameters that learn: a step then rounds alike, with its update or without."""
    stored = segment.stored()
    constant = {
        value
        for value, slot in segment.loads.items()
        if slot.parameter and slot not in segment.stores and slot not in segment.learning
    }
    constants, ops = list(segment.constants), []
    for op in segment.ops:
        is_private = stored.isdisjoint(op.outputs) and not op.is_late
        if is_private and _can_fold(op) and constant.issuperset(op.inputs):
            constant.update(op.outputs)
            constants.append(op)
        else:
            ops.append(op)
    return segment._replace(ops=tuple(ops), constants=tuple(constants))


def _can_fold(op: Op) -> bool:
    if type(op) is Map:
        return bool(op.inputs) and not is_narrow(op)
    return type(op) in (Constant, WeightScales)


class _Small:
    """A term of numbers, scalars and channels only."""

    def __init__(self, term: Any, has_values: bool) -> None:
        self.term, self.has_values = term, has_values


class _Large:
    """base * scale + shift, where those two are small, or absent."""

    def __init__(self, base: Term, scale: Any = None, shift: Any = None) -> None:
        self.base, self.scale, self.shift = base, scale, shift


class _Hoister:
    """Subtraction is left as it is written: taking off a large mean must come before a factor."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.maps: list[Map] = []
        self._settled: dict[Any, Any] = {}

    def rewrite(self, formula: Formula) -> Any:
        leaves = [
            _Small(Broadcast(value, span), True)
            if span in (CHANNEL, SCALAR)
            else _Large(value if span == FULL else Broadcast(value, span))
            for value, span in zip(formula.operands, formula.spans, strict=True)
        ]
        numbers = [_Small(number, False) for number in formula.numbers]
        return self._settle(evaluate(formula.steps, self._apply, leaves, numbers, _Large(RESULT)))

    def _apply(self, function: str, *arguments: Any) -> _Small | _Large:
        small = [each for each in arguments if type(each) is _Small]
        if len(small) == len(arguments):
            has_values = any(each.has_values for each in small)
            return _Small(Apply(function, *[each.term for each in small]), has_values)
        if small and function in ("add", "multiply") and self._gathers(*arguments):
            x, term = arguments[arguments[0] is small[0]], small[0].term
            if function == "add":
                return _Large(x.base, x.scale, term if x.shift is None else x.shift + term)
            scale = term if x.scale is None else x.scale * term
            return _Large(x.base, scale, None if x.shift is None else x.shift * term)
        return _Large(Apply(function, *map(self._settle, arguments)))

    def _gathers(self, a: Any, b: Any) -> bool:
        """Plain numbers are left where they are, but for the scale and zero of a byte's levels."""
        small, x = (a, b) if type(a) is _Small else (b, a)
        return small.has_values or (x.scale is not None and self.op.outputs[0].dtype == BYTE)

    def _settle(self, x: _Small | _Large) -> Any:
        if x not in self._settled:
            if isinstance(x, _Small):
                term = self._hoisted(x.term) if x.has_values else x.term
            else:
                term = x.base if x.scale is None else x.base * self._hoisted(x.scale)
                term = term if x.shift is None else term + self._hoisted(x.shift)
            self._settled[x] = term
        return self._settled[x]

    def _hoisted(self, term: Term) -> Term:
        if not isinstance(term, Apply) or term.function in _CONDITIONS:
            return term
        formula = Formula.of(term)
        channels = formula.covering(CHANNEL)
        y = Value.of_shape()
        if channels:
            size = channels[0].size
            y = Value(lambda: (math.prod(size()),), 1)
        spans = tuple([FULL if span == CHANNEL else span for span in formula.spans])
        origin: Any = {"layers": self.op.layers, "direction": self.op.direction}
        self.maps.append(Map(formula=formula._replace(spans=spans), y=y, **origin))
        return Broadcast(y, CHANNEL if channels else SCALAR)


#: The functions whose results are not numbers.
_CONDITIONS = ("less", "less_equal", "equal", "both", "unless")
