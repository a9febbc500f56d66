"""Formulas whose operands or results are bytes: the epilogues of narrow ops, and maps alone.

A narrow op leaves a block of float results in its thread's scratch memory, and has `finish_block`
apply the formula and store them. So its own kernel serves every formula and type of output.
"""

import contextlib
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import (
    blocks,
    call,
    either,
    first_lanes,
    local_array,
    loop,
    maximum,
    minimum,
    when,
)
from recaffe.backends.cpu.jit.narrow import Bytes, itemsize, narrowed, store_first
from recaffe.backends.cpu.jit.records import Record
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Offsets, Row, Words, width
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.backends.cpu.kernels.maps import Leaves
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, SCALAR, evaluate
from recaffe.schedule.values import BYTE, INDEX

#: No product is fused with a sum, so the levels are those of `reference` on every instruction set.
_FUNCTIONS: dict[str, Callable[..., Any]] = FUNCTIONS | {"add": operator.add}
_MOST_UNROLLED_STEPS = 32


class Block(Record):
    """Row r has `columns` results from `channel` on, at `results + r * stride`.

    It is pixel `pixel + r` of the batch; or, if scattered, pixel `places[r]` unless that is -1.
    A vector may be read beyond a row's end.
    """

    results: Floats
    stride: Int
    rows: Int
    pixel: Int
    places: Words
    channel: Int
    columns: Int


class Finish(NamedTuple):
    """A `finish_block` with its arguments."""

    function: Int
    arguments: Int
    operands: Row

    def __call__(self, block: Block) -> None:
        call(self.function, self.arguments, self.operands.address(), block.address(), 0)


class Code(NamedTuple):
    """What decides a `finish_block`: a formula, and the types of its operands and then of y."""

    steps: tuple[tuple[Any, ...], ...]
    spans: tuple[str, ...]
    dtypes: tuple[str, ...]
    scattered: bool = False
    #: Whether a block is a run within one plane, whose number is its `pixel`.
    planar: bool = False


class Sizes(NamedTuple):
    #: The elements from one pixel to the next, for each operand and then for y.
    strides: Words
    pixels_per_item: Int
    channels: Int


def finish_block(address: Int, y: Bytes, leaves: Leaves, sizes: Sizes, *, code: Code) -> None:
    """Whole vectors are stored, the last over some of the one before, unless a row is shorter."""
    finisher = _Finisher(Block.at(address), y, leaves, sizes, code)
    columns, size = finisher.columns, width()
    for is_wide in either(columns >= size):
        if not is_wide:
            finisher.store(finisher.columns * 0, 1, partial=True)
            continue
        start: Any = 0
        if len(code.steps) <= _MOST_UNROLLED_STEPS:
            for column in loop(0, columns - (4 * size - 1), 4 * size):
                finisher.store(column, 4)
            start = columns - columns % (4 * size)
            with when(columns - start >= 2 * size):
                finisher.store(start, 2)
            start = columns - columns % (2 * size)
        for column in loop(start, columns, size):
            finisher.store(minimum(column, columns - size), 1)


class _Finisher:
    """All that does not change is loaded once, since a store of bytes might be to anything."""

    def __init__(self, block: Block, y: Bytes, leaves: Leaves, sizes: Sizes, code: Code) -> None:
        self.code, self.sizes, self.spare = code, sizes, local_array(Bytes, 4 * width())
        self.results, self.stride, self.rows = block.results, block.stride, block.rows
        self.first = block.places if code.scattered else block.pixel
        self.channel, self.columns, self.plane = block.channel, block.columns, block.pixel
        self.arrays = [*(Bytes.at(leaves.addresses[n]) for n in range(len(code.spans))), y]
        self.strides = [sizes.strides[n] for n in range(len(self.arrays))]
        count = sum(step[0] == "number" for step in code.steps)
        self.numbers = [leaves.numbers[index].splat() for index in range(count)]

    def store(self, column: Int, count: int, partial: bool = False) -> None:
        """So many vectors of every row."""
        code, channel = self.code, self.channel + column
        mask = first_lanes(self.columns) if partial else None
        lanes = [Lanes(index * width(), mask) for index in range(count)]
        steady = {
            index: [self._load(index, channel, each) for each in lanes]
            if span == CHANNEL and not code.planar
            else [self._shared(index, span)] * count
            for index, span in enumerate(code.spans)
            if span in (CHANNEL, SCALAR)
        }
        for row in loop(self.rows):
            pixel: Any = self.first[row] if isinstance(self.first, Words) else self.first + row
            with when(pixel >= 0) if code.scattered else contextlib.nullcontext():
                starts = [pixel * stride + channel for stride in self.strides]
                for index, span in enumerate(code.spans):
                    if span == ITEM_AND_CHANNEL:
                        item = pixel // self.sizes.pixels_per_item
                        starts[index] = item * self.sizes.channels + channel
                results = self.results + (row * self.stride + column)
                values = [
                    self._value(
                        starts, {n: own[member] for n, own in steady.items()}, results, each
                    )
                    for member, each in enumerate(lanes)
                ]
                self._put(values, starts[-1], partial)

    def _shared(self, index: int, span: str) -> Float:
        place = 0 if span == SCALAR else self.plane % self.sizes.channels
        return Floats(self.arrays[index].raw)[place].splat()

    def _value(self, starts: list[Int], known: Any, results: Floats, lanes: Lanes) -> Float:
        operands = [
            self._load(index, starts[index], lanes)
            if span in (FULL, ITEM_AND_CHANNEL)
            else known[index]
            for index, span in enumerate(self.code.spans)
        ]
        result = results[Lanes(lanes.start)] if ("result",) in self.code.steps else None
        return evaluate(self.code.steps, _apply, operands, self.numbers, result)

    def _load(self, index: int, start: Int, lanes: Lanes) -> Float:
        dtype = self.code.dtypes[index]
        place = self.arrays[index] + start * itemsize(dtype)
        if dtype == BYTE:
            return (place + lanes.start).floats()
        if dtype == INDEX:
            return Offsets(place.raw).vector(lanes).to_float()
        return Floats(place.raw)[lanes]

    def _put(self, values: list[Float], start: Int, partial: bool) -> None:
        dtype = self.code.dtypes[-1]
        place, stored = self.arrays[-1] + start * itemsize(dtype), narrowed(values, dtype)
        if partial:
            store_first(place, stored, self.columns * itemsize(dtype), self.spare)
        else:
            place.store(stored)


def _apply(function: str, *arguments: Any) -> Any:
    return _FUNCTIONS[function](*arguments)


def map_blocks(task: Int, cuts: Words, length: Int, channels: Int, finish: Finish) -> None:
    """A map alone. The cuts are of pixels; or without `channels`, of runs of this `length`."""
    block, start, end = Block.local(), cuts[task], cuts[task + 1]
    with when(channels == 0):
        for run in loop(start // length, (end + length - 1) // length):
            first, last = maximum(start - run * length, 0), minimum(end - run * length, length)
            block.set(rows=1, pixel=run, channel=first, columns=last - first)
            finish(block)
    with when(channels != 0):
        for pixel, rows in blocks(start, end, 8):
            block.set(rows=rows, pixel=pixel, channel=0, columns=channels)
            finish(block)
