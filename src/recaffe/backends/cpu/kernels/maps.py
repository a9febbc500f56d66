"""Kernels that are traced from a formula: one for each formula, whatever its numbers and shapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import (
    Variable,
    local_array,
    loop,
    maximum,
    minimum,
    select,
    vector_groups,
    vectors,
    when,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Lanes,
    Offsets,
    Row,
    Trace,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.channels import Patch, Rows
from recaffe.backends.cpu.kernels.epilogue import Block
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, SCALAR, evaluate

#: In place of a span: a full operand of integers.
INTEGERS = "integers"
#: A formula's steps and spans.
Code = tuple[tuple[Any, ...], tuple[str, ...]]
#: The vectors computed side by side, unless that would take too long to compile.
_UNROLL, _MOST_UNROLLED_STEPS = 4, 32
#: Operands for each channel are repeated along a run of rows if they are few and the rows many.
_MOST_REPEATED, _LEAST_ROWS = 128, 8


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
        self.scalars = {index: array[0].splat() for index, array in self.having(SCALAR).items()}

    def of_channels(self, channel: Any = 0, item: Any = 0) -> dict[int, Floats]:
        """The operands that have a number for each channel, from this one on."""
        starts = {CHANNEL: channel, ITEM_AND_CHANNEL: channel + item}
        return {
            index: array + start
            for span, start in starts.items()
            for index, array in self.having(span).items()
        }

    def at(self, place: Lanes, known: dict[int, Float], y: Floats | None = None) -> Float:
        loaded = self.scalars | known | _loaded(self.having(FULL), place)
        operands = [
            Offsets(array.raw).vector(place).to_float() if span == INTEGERS else loaded[index]
            for index, (array, span) in enumerate(zip(self.arrays, self.spans, strict=True))
        ]
        result = y[place] if y is not None and ("result",) in self.steps else None
        return evaluate(self.steps, _apply, operands, self.numbers, result)

    def store(self, y: Floats, block: Block, item: Any = 0) -> None:
        """Rows that are adjacent are one run, so that few channels still fill the vectors."""
        arrays, period = self.of_channels(block.channel, item), block.columns
        longest = block.rows
        if arrays:
            is_short = (period <= _MOST_REPEATED) & (block.rows >= _LEAST_ROWS)
            longest = select(is_short & block.may_be_dense(), block.rows, 1)
            arrays = {n: _repeated(array, period, longest > 1) for n, array in arrays.items()}
        size = _UNROLL if len(self.steps) <= _MOST_UNROLLED_STEPS else 1
        advances = {n: as_int(n * width()) % period for n in (size, 1)} if arrays else {}
        for start, count in block.runs(longest):
            channel = Variable(as_int(0))
            for group in vector_groups(start, start + count, size):

                def compute(member: int, group: Any = group, first: Int = channel.value) -> Float:
                    lanes = Lanes(first + member * width(), group[member].mask)
                    return self.at(group[member], _loaded(arrays, lanes), y)

                for place, value in zip(group, _interleaved(compute, len(group)), strict=True):
                    y[place] = value
                if arrays:
                    following = channel.value + advances[len(group)]
                    channel.value = select(following < period, following, following - period)

    def having(self, span: str) -> dict[int, Floats]:
        return {index: self.arrays[index] for index, own in enumerate(self.spans) if own == span}


def _apply(function: str, *arguments: Any) -> Any:
    return FUNCTIONS[function](*arguments)


def _loaded(arrays: dict[int, Floats], lanes: Lanes) -> dict[int, Float]:
    return {index: array[lanes] for index, array in arrays.items()}


def _repeated(array: Floats, period: Int, wanted: Condition) -> Floats:
    """If `wanted`, a copy that starts over at its end, for a group of vectors at any channel."""
    copy = local_array(Floats, _MOST_REPEATED + _UNROLL * width())
    with when(wanted):
        source = Variable(as_int(0))
        for index in loop(period + _UNROLL * width()):
            copy[index] = array[source.value]
            source.value = select(source.value + 1 < period, source.value + 1, 0)
    return select(wanted, copy, array)


def _interleaved(compute: Callable[[int], Float], count: int) -> list[Float]:
    """Trace `compute(0)`, `compute(1)`..., which have no branches, with their instructions in turn.

    A function such as tanh is one long chain, and a CPU looks too little ahead to overlap several.
    """
    instructions = Trace.builder.block.instructions
    start, results, chains = len(instructions), [], []
    for index in range(count):
        first = len(instructions)
        results.append(compute(index))
        chains.append(instructions[first:])
    instructions[start:] = [each for turn in zip(*chains, strict=True) for each in turn]
    return results


def map_rows(task: Int, rows: Rows, pixels: Int, y: Floats, leaves: Leaves, *, code: Code) -> None:
    """y = formula. A result that it refers to is in y. An item of the batch has `pixels` rows."""
    formula, channels = _Formula(leaves, code), rows.channels
    if ITEM_AND_CHANNEL in formula.spans:
        start, end, size = rows.cuts[task], rows.cuts[task + 1], pixels * channels
        for item in loop(start // size, (end + size - 1) // size):
            first, last = maximum(item * size, start), minimum(item * size + size, end)
            formula.store(y, Block.dense(first, last, channels), item * channels)
    elif CHANNEL in formula.spans:
        formula.store(y, rows.block(task))
    else:
        start = rows.cuts[task]
        formula.store(y, Block.dense(start, rows.cuts[task + 1], as_int(1)))


def map_block(address: Int, y: Floats, leaves: Leaves, *, code: Code) -> None:
    """An epilogue. In place of a task it is given the address of a `Block`."""
    _Formula(leaves, code).store(y, Block.at(address))


def sum_channels(task: Int, rows: Rows, shares: Floats, leaves: Leaves, *, code: Code) -> None:
    formula, share = _Formula(leaves, code), shares + task * rows.channels
    zero_floats(share, rows.channels)
    for patch in Patch.covering(rows.block(task), 4):
        known = [_loaded(formula.of_channels(), lanes) for lanes in patch.columns]

        def terms(vector: int, place: Lanes, known: Any = known) -> list[Float]:
            return [formula.at(place, known[vector])]

        sums = patch.sums(1, terms, list(formula.having(FULL).values()))
        for lanes, (total,) in zip(patch.columns, sums, strict=True):
            share[lanes] += total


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
