"""Binding a segment's sizes: all its ops' programs as one list of stages and one table of operands.

An operand is a buffer's number and an offset, so that `link` can follow the buffers when they move.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import STAGE_WORDS, STATUS_WORDS, Program
from recaffe.backends.cpu.layouts import CHANNELS_LAST, Filters, layout_of
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.passes.buffers import Placement
from recaffe.backends.cpu.programs.moves import strides_of
from recaffe.backends.storage import Buffer
from recaffe.schedule.ops import Op
from recaffe.schedule.values import Shape, Value

#: The buffers that come after a placement's own, counted from the end.
NOTHING, SCRATCH, TABLE = -1, -2, -3


class At(NamedTuple):
    """An operand: so many bytes into a buffer. In `NOTHING`, it is just that number."""

    buffer: int
    offset: int = 0


class Derived(NamedTuple):
    """A buffer made from a loaded one, which its storage keeps under `key`."""

    source: int
    key: Any
    derive: Callable[[Buffer], Buffer]


class Span(NamedTuple):
    """The stages of one op; or, for an op that is not compiled, the function that does it."""

    op: Op
    first: int
    stages: int
    function: Callable[[Callable[[Value], Buffer]], None] | None = None


class Binding:
    """`operations` fills it, op by op, and `seal` ends that."""

    def __init__(self, placement: Placement, machine: Machine) -> None:
        self.placement, self.machine = placement, machine
        self.shapes = {value: value.size() for value in placement.home_of}
        self.constants: list[Op] = []
        self.spans: list[Span] = []
        self.derived: list[Derived] = []
        self.scratch_floats = 0
        #: The executable's count of changes to addresses, when the table was last filled.
        self.linked = -1
        #: What the executable has worked out for these sizes.
        self.boundary: Any = None
        self._kept: list[Any] = []
        self._stages: list[int] = []
        self._operands: list[At] = [At(NOTHING)] * STATUS_WORDS
        self._function: Any = None

    def layout(self, value: Value) -> Any:
        return layout_of(self.placement.orders[value], self.shapes[value], self.machine)

    def count(self, value: Value) -> int:
        return math.prod(self.shapes[value])

    def size(self, value: Value) -> int:
        """The numbers that it takes in memory."""
        layout = self.layout(value) if self.placement.orders[value].groups else None
        return layout.size if isinstance(layout, Filters) else self.count(value)

    def is_channels_last(self, value: Value) -> bool:
        return self.placement.orders[value] is CHANNELS_LAST

    def pixel_stride(self, value: Value) -> int:
        concat = self.placement.parts.get(value)
        return self.shapes[value if concat is None else concat.y][1]

    def strides(self, value: Value) -> Shape:
        is_last = self.is_channels_last(value)
        return strides_of(self.shapes[value], is_last, self.pixel_stride(value) if is_last else 0)

    def at(self, value: Value, elements: int = 0) -> At:
        concat = self.placement.parts.get(value)
        if concat is not None:
            earlier = concat.parts[: concat.parts.index(value)]
            elements += sum(self.shapes[part][1] for part in earlier)
        return At(self.placement.home_of[value], 4 * elements)

    def array(self, array: np.ndarray) -> At:
        """An array of Python's, which the binding keeps alive."""
        self._kept.append(array)
        return At(NOTHING, array.ctypes.data)

    def derive(self, value: Value, key: Any, derive: Callable[[Buffer], Buffer]) -> At:
        self.derived.append(Derived(self.placement.home_of[value], key, derive))
        return At(len(self.placement.homes) + len(self.derived) - 1)

    def status(self) -> dict[str, At]:
        """The operands with which a kernel ends the run, and says that the present op did."""
        return {"status": At(TABLE), "code": At(NOTHING, len(self.spans) + 1)}

    def launch(self, build: Callable[..., None], *key: Any, **operands: Value | At | None) -> None:
        """Add the stages of the program that `build(program, *key)` makes."""
        program: Program = self.machine.program(build, *key)
        self._kept.append(program)
        self.scratch_floats = max(self.scratch_floats, program.scratch_floats)
        table, first = self._operands, len(self._operands)
        table += _CONSTANTS
        for operand in program.ordered(operands):
            is_value = type(operand) is Value
            table.append(self.at(operand) if is_value else operand or _CONSTANTS[0])
        for stage in program.stages:
            self._stages += stage
            self._stages.append(first)

    def in_python(self, function: Callable[[Callable[[Value], Buffer]], None]) -> None:
        """The present op has no kernel. `function` is given a way to find values' buffers."""
        self._function = function

    def finish_op(self, op: Op) -> None:
        first = self.spans[-1].first + self.spans[-1].stages if self.spans else 0
        self.spans.append(Span(op, first, len(self._stages) // STAGE_WORDS - first, self._function))
        self._function = None

    def seal(self) -> None:
        self.stages = np.array(self._stages, np.int64)
        self._buffers, self._offsets = np.array(self._operands, np.int64).T.copy()
        self.table = np.zeros(len(self._operands), np.int64)
        self.status_words = self.table.data
        self.stages_address, self.table_address = self.stages.ctypes.data, self.table.ctypes.data
        self.nbytes = sum(each.nbytes for each in self._kept) + 200 * len(self._operands)
        #: The spans, with neighbours that are compiled joined into one call.
        self.calls: list[Span] = []
        for is_compiled, group in itertools.groupby(self.spans, lambda span: span.function is None):
            spans = list(group)
            joined = spans[0]._replace(stages=sum(span.stages for span in spans))
            self.calls += [joined] if is_compiled else spans
        del self._stages, self._operands

    def link(self, addresses: list[int], scratch: int) -> None:
        bases = np.array([*addresses, self.table_address, scratch, 0], np.int64)
        np.add(bases[self._buffers], self._offsets, out=self.table)


#: Every program's first two operands.
_CONSTANTS = (At(NOTHING), At(SCRATCH))
