"""Kernels that are traced from a formula: one for each formula, whatever its numbers and shapes."""

from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import (
    Variable,
    lane_sum,
    loop,
    minimum,
    select,
    vectors,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Offsets, Row, Words
from recaffe.backends.cpu.kernels.channels import Rows
from recaffe.backends.cpu.kernels.epilogue import Block
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, SCALAR, evaluate

#: In place of a span: a full operand of integers.
INTEGERS = "integers"
#: A formula's steps and spans.
Code = tuple[tuple[Any, ...], tuple[str, ...]]


class Leaves(NamedTuple):
    addresses: Row
    numbers: Floats


class _Formula:
    """What is the same for every element is loaded once, before the loops."""

    def __init__(self, leaves: Leaves, code: Code) -> None:
        self.steps, self.spans = code
        self.arrays = [Floats.at(leaves.addresses[index]) for index in range(len(self.spans))]
        count = sum(step[0] == "number" for step in self.steps)
        self.numbers = [leaves.numbers[index].splat() for index in range(count)]
        self.scalars = self._each(SCALAR, 0)

    def of_channels(self, channels: Lanes, item: Any = 0) -> dict[int, Float]:
        of_item = Lanes(channels.start + item, channels.mask)
        return self._each(CHANNEL, channels) | self._each(ITEM_AND_CHANNEL, of_item)

    def at(self, place: Lanes, known: dict[int, Float], y: Floats | None = None) -> Float:
        loaded = self.scalars | known | self._each(FULL, place)
        operands = [
            Offsets(array.raw).vector(place).to_float() if span == INTEGERS else loaded[index]
            for index, (array, span) in enumerate(zip(self.arrays, self.spans, strict=True))
        ]
        result = y[place] if y is not None and ("result",) in self.steps else None
        return evaluate(self.steps, _apply, operands, self.numbers, result)

    def _each(self, span: str, index: Any) -> dict[int, Float]:
        pairs = enumerate(zip(self.arrays, self.spans, strict=True))
        return {number: array[index].splat() for number, (array, own) in pairs if own == span}


def _apply(function: str, *arguments: Any) -> Any:
    return FUNCTIONS[function](*arguments)


def map_rows(task: Int, rows: Rows, pixels: Int, y: Floats, leaves: Leaves, *, code: Code) -> None:
    """y = formula. A result that it refers to is in y. An item of the batch has `pixels` rows."""
    formula = _Formula(leaves, code)
    if not {CHANNEL, ITEM_AND_CHANNEL}.intersection(formula.spans):
        for lanes in vectors(rows.cuts[task], rows.cuts[task + 1]):
            y[lanes] = formula.at(lanes, {}, y)
        return
    for start in loop(rows.cuts[task], rows.cuts[task + 1], rows.channels):
        by_item = ITEM_AND_CHANNEL in formula.spans
        item = start // (pixels * rows.channels) * rows.channels if by_item else 0
        for lanes in vectors(rows.channels):
            place = Lanes(start + lanes.start, lanes.mask)
            y[place] = formula.at(place, formula.of_channels(lanes, item), y)


def map_block(address: Int, y: Floats, leaves: Leaves, *, code: Code) -> None:
    """An epilogue. In place of a task it is given the address of a `Block`."""
    formula, block = _Formula(leaves, code), Block(*Words.at(address).row(0, len(Block._fields)))
    for row in loop(block.rows):
        start = block.row(row)
        for lanes in vectors(block.columns):
            known = formula.of_channels(Lanes(block.channel + lanes.start, lanes.mask))
            place = Lanes(start + lanes.start, lanes.mask)
            y[place] = formula.at(place, known, y)


def sum_channels(task: Int, rows: Rows, shares: Floats, leaves: Leaves, *, code: Code) -> None:
    formula = _Formula(leaves, code)
    rows.sum_up(
        task, shares, 1, lambda channels, place: [formula.at(place, formula.of_channels(channels))]
    )


def sum_all(task: Int, rows: Rows, shares: Floats, leaves: Leaves, *, code: Code) -> None:
    """Sums in blocks, to lose less to rounding."""
    formula, total, end = _Formula(leaves, code), Variable(zeros()), rows.cuts[task + 1]
    for start in loop(rows.cuts[task], end, 4096):
        partial = Variable(zeros())
        for lanes in vectors(start, minimum(start + 4096, end)):
            term = formula.at(lanes, {})
            partial.value += term if lanes.mask is None else select(lanes.mask, term, 0)
        total.value += partial.value
    shares[task] = lane_sum(total.value)
