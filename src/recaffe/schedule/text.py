"""A schedule in words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recaffe.schedule.formula import FULL, Formula, evaluate
from recaffe.schedule.ops import Op
from recaffe.schedule.program import Call, Segment, Slot
from recaffe.schedule.values import FLOAT, INDEX, Argument, Value

_SIGNS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "less": "<",
    "less_equal": "<=",
}
#: A longer list of values is cut short, and a longer part of a formula gets a name.
_MOST_LISTED, _LONGEST_PART = 4, 60


class Printer:
    """`slots` and `layers` are their names. Values are numbered as they appear."""

    def __init__(self, slots: Mapping[Any, str], layers: Sequence[str]) -> None:
        self.slots, self.layers = slots, layers
        self._numbers: dict[Value, int] = {}

    def call(self, call: Call) -> str:
        work = "hooks" if call.layer is None else f"{self.layers[call.layer]} {call.direction}"
        return f"call  {work}, in Python"

    def segment(self, segment: Segment, places: Mapping[Value, str]) -> Iterator[str]:
        def declared(value: Value) -> str:
            kind = {FLOAT: "float32", INDEX: "int32"}.get(value.dtype, value.dtype)
            shape = "x".join(map(str, value.size())) or "scalar"
            return f"{self._name(value)}: {kind} {shape}" + (f", {places[value]}" if places else "")

        for value, slot in segment.loads.items():
            yield f"load  {declared(value)} <- {self._slot(slot)}"
        for word, ops in (("once", segment.constants), ("op", segment.ops)):
            for op in ops:
                origin = "+".join(self.layers[index] for index in op.layers)
                yield f"{word:<5} {self._op(op)}   # {f'{origin} {op.direction}'.strip()}"
                yield from (f"        {self._op(link)}" for link in getattr(op, "links", ()))
                yield from (f"        -> {declared(value)}" for value in op.outputs)
        for slot, stored in segment.stores.items():
            yield f"store {self._slot(slot)} <- {'zeros' if stored is None else self._name(stored)}"

    def _slot(self, slot: Slot) -> str:
        if source := getattr(slot, "source", None):
            return f"{self._slot(source)}, rounded"
        return self.slots.get(slot, "the solver's state")

    def _name(self, value: Value) -> str:
        return f"%{self._numbers.setdefault(value, len(self._numbers))}"

    def _op(self, op: Op) -> str:
        op = op.bound_unchecked()
        left_out = {"layers", "direction", "links", "reads", "found", *op.output_names}
        fields = {name: held for name, held in op.fields().items() if name not in left_out}
        shown = (
            f"{name}={self._field(held)}"
            for name, held in fields.items()
            if held is not None and held is not False and not callable(held)
        )
        return f"{type(op).__name__}({', '.join(shown)})"

    def _field(self, held: Any) -> str:
        if isinstance(held, Value):
            return self._name(held)
        if isinstance(held, Formula):
            return self._formula(held)
        if isinstance(held, Argument):
            return f"<{held.name}>"
        if isinstance(held, np.ndarray):
            return f"<{held.size} numbers>"
        if hasattr(held, "_fields"):
            return "(" + ", ".join(f"{k} {self._field(v)}" for k, v in held._asdict().items()) + ")"
        if isinstance(held, tuple) and all(isinstance(each, int) for each in held):
            return "x".join(map(str, held)) or "()"
        if isinstance(held, tuple):
            rest = [f"and {len(held) - _MOST_LISTED} more"] if len(held) > _MOST_LISTED else []
            return f"[{', '.join([*map(self._field, held[:_MOST_LISTED]), *rest])}]"
        return f"{held:g}" if isinstance(held, float) else str(held)

    def _formula(self, formula: Formula) -> str:
        named: list[str] = []

        def apply(function: str, *arguments: str) -> str:
            text = f"{function}({', '.join(arguments)})"
            if function in _SIGNS:
                text = f"({arguments[0]} {_SIGNS[function]} {arguments[1]})"
            if len(text) <= _LONGEST_PART:
                return text
            named.append(f"t{len(named)} = {text}")
            return f"t{len(named) - 1}"

        pairs = zip(formula.operands, formula.spans, strict=True)
        operands = [
            self._name(value) + ("" if span == FULL else f"[{span}]") for value, span in pairs
        ]
        numbers: Callable[[Any], str] = "{:g}".format
        answer = evaluate(
            formula.steps, apply, operands, [*map(numbers, formula.numbers)], "result"
        )
        return "{" + "; ".join([*named, answer]) + "}"
