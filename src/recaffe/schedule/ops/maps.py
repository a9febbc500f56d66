"""Elementwise maths and sums."""

from collections.abc import Sequence

from recaffe.schedule.formula import CHANNEL, FULL, Formula
from recaffe.schedule.ops.base import (
    Op,
    Shapes,
    check_formula,
    require,
    require_alike,
    require_count,
)
from recaffe.schedule.values import BYTE, Argument, Value


class Map(Op):
    """y = formula. An operand that covers every axis may have another rank than y."""

    formula: Formula
    y: Value

    def check(self, shapes: Shapes) -> None:
        check_formula(self.formula, shapes[self.y], shapes)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        if any(value.dtype == BYTE for value in (self.y, *self.inputs)):
            return ()  # Its kernel may compute an element twice.
        return ((self.y, self.formula.covering(FULL)),)


class Sum(Op):
    """The formula summed for each channel, or with the span `SCALAR` over everything."""

    formula: Formula
    span: str
    total: Value | None = None
    y: Value

    @property
    def domain(self) -> Value:
        return self.formula.covering(FULL)[0]

    def check(self, shapes: Shapes) -> None:
        shape = shapes[self.domain]
        check_formula(self.formula, shape, shapes)
        require(self.span != CHANNEL or len(shape) > 1, shape)
        require_count(shape[1] if self.span == CHANNEL else 1, shapes, self.total, self.y)


class Dropout(Op):
    """y = x / (1 - ratio) for the elements that `backends.dropout` keeps under the seed, or 0."""

    x: Value
    ratio: float
    seed: Argument
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.x, self.y)

    def in_place(self) -> Sequence[tuple[Value, Sequence[Value]]]:
        return ((self.y, (self.x,)),)
