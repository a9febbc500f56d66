"""Binding one op to its sizes: the stages of its programs, and their operands.

An operand is a buffer's number and an offset, so that it can follow the buffer when that moves.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.arguments import word_array
from recaffe.backends.cpu.jit.narrow import SLACK_BYTES, itemsize
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.layouts import CHANNELS_LAST, Filters, layout_of
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.passes.buffers import Placement
from recaffe.backends.cpu.programs.moves import strides_of
from recaffe.backends.storage import Buffer
from recaffe.schedule.ops import Op
from recaffe.schedule.values import BYTE, Shape, Value

#: The buffers that come after a placement's own, counted from the end.
NOTHING, SCRATCH, TABLE = -1, -2, -3
#: Every program's first two operands.
_CONSTANTS = (NOTHING, 0, SCRATCH, 0)
_ABSENT = (NOTHING, 0)
#: Stands for the buffer of a size that is yet to be filled in.
_BLANK = -4
_MOST_MEMOS = 256

#: Does an op in Python. It is given a way to find values' buffers.
Function = Callable[[Callable[[Value], Buffer]], None]


class At(NamedTuple):
    """An operand: so many bytes into a buffer. In `NOTHING`, it is just that number."""

    buffer: int
    offset: int = 0


class Derived(NamedTuple):
    """A buffer made from a loaded one, which its storage keeps under `key`."""

    source: int
    key: Any
    derive: Callable[[Buffer], Buffer]


class Sizes:
    """Where values lie, and how, at their present shapes."""

    placement: Placement
    machine: Machine
    shapes: Mapping[Value, Shape]
    #: For a value inside a Concat: its first element in the buffer, and its stride of pixels.
    insides: Mapping[Value, tuple[int, int]]

    def layout(self, value: Value) -> Any:
        return layout_of(self.placement.orders[value], self.shapes[value], self.machine)

    def count(self, value: Value) -> int:
        return math.prod(self.shapes[value])

    def size(self, value: Value) -> int:
        """The floats that it takes in memory."""
        if value.dtype == BYTE:
            return (self.count(value) * itemsize(value.dtype) + SLACK_BYTES + 3) // 4
        layout = self.layout(value) if self.placement.orders[value].groups else None
        return layout.size if isinstance(layout, Filters) else self.count(value)

    def is_channels_last(self, value: Value) -> bool:
        return self.placement.orders[value] is CHANNELS_LAST

    def pixel_stride(self, value: Value) -> int:
        return self.insides[value][1] if value in self.placement.parts else self.shapes[value][1]

    def strides(self, value: Value) -> Shape:
        is_last = self.is_channels_last(value)
        return strides_of(self.shapes[value], is_last, self.pixel_stride(value) if is_last else 0)

    def at(self, value: Value, elements: int = 0) -> At:
        if value in self.placement.parts:
            elements += self.insides[value][0]
        return At(self.placement.home_of[value], itemsize(value.dtype) * elements)


class Binding(Sizes):
    """`operations` fills it, and `finish_op` ends that.

    It is used again whenever the op's values have these shapes, so it knows no other shapes.
    """

    op: Op
    function: Function | None = None
    #: Whether a kernel of its may end the run.
    has_status = False
    derived: Mapping[int, Derived] = {}
    #: Those of its programs, as the largest or the sum.
    scratch_floats = worker_floats = threads = work = nbytes = 0

    def __init__(
        self,
        whole: Sizes,
        shapes: Mapping[Value, Shape],
        insides: Mapping[Value, tuple[int, int]],
        position: int,
        derived_numbers: dict[tuple[int, Any], int],
        make_program: Callable[..., Program],
        memo: dict[Any, Any],
    ) -> None:
        self.placement, self.machine = whole.placement, whole.machine
        self.shapes, self.insides = shapes, insides
        #: The operation's own, for what it would otherwise work out again for every size.
        self.memo = memo
        #: The first words of each stage. Its operands are counted from this op's first.
        self.stages: list[tuple[int, int, int, int, int]] = []
        self._position, self._derived_numbers = position, derived_numbers
        self._make_program = make_program
        self._kept: list[Any] = []
        #: Each as two numbers.
        self.operands: list[int] = []

    def array(self, array: np.ndarray) -> At:
        """An array of Python's, which the binding keeps alive."""
        self._kept.append(array)
        self.nbytes += array.nbytes
        return At(NOTHING, array.ctypes.data)

    def derive(self, value: Value, key: Any, derive: Callable[[Buffer], Buffer]) -> At:
        numbers, source = self._derived_numbers, self.placement.home_of[value]
        number = numbers.setdefault((source, key), len(self.placement.homes) + len(numbers))
        self.derived = {**self.derived, number: Derived(source, key, derive)}
        return At(number)

    def status(self) -> dict[str, At]:
        """The operands with which a kernel ends the run, and says that this op did."""
        self.has_status = True
        return {"status": At(TABLE), "code": At(NOTHING, self._position + 1)}

    def launch(self, build: Callable[..., None], *key: Any, **operands: Value | At | None) -> None:
        """Add the stages of the program that `build(program, *key)` makes."""
        program = self._make_program(build, *key)
        self._kept += program.tables
        self.nbytes += program.nbytes
        self.work += program.work
        if program.scratch_floats > self.scratch_floats:
            self.scratch_floats = program.scratch_floats
        self.need_worker_scratch(program.worker_floats)
        words, home_of, parts = self.operands, self.placement.home_of, self.placement.parts
        for tasks, threads, count, address in program.stages:
            self.stages.append((tasks, threads, count, address, len(words) // 2))
            if threads > self.threads:
                self.threads = threads
        words += _CONSTANTS
        for operand in program.ordered(operands):
            if type(operand) is not Value:
                words += operand or _ABSENT
            elif operand in parts:
                words += self.at(operand)
            else:
                words += home_of[operand], 0

    def launch_sized(
        self,
        sizes: Sequence[int],
        launch: Callable[..., None],
        key: tuple[Hashable, ...],
    ) -> None:
        """Launch a program whose sizes are operands, and which so serves many of them.

        `launch(binding, *key)` is called only the first time that the op meets this key, so it must
        use no size that is not in there. For the sizes it gives `blanks`, which the program must
        declare together, in the order of `sizes`.
        """
        whole_key = launch, key, *self.insides.values()
        template, blank = self.memo.get(whole_key) or self._record(whole_key, launch, key)
        first = len(self.operands)
        self.operands += template.operands
        self.operands[first + blank : first + blank + 2 * len(sizes) : 2] = sizes
        for tasks, threads, count, address, operand in template.stages:
            self.stages.append((tasks, threads, count, address, first // 2 + operand))
        self._kept.append(template)
        self.work += template.work
        if template.derived:
            self.derived = {**self.derived, **template.derived}
        if template.threads > self.threads:
            self.threads = template.threads
        if template.scratch_floats > self.scratch_floats:
            self.scratch_floats = template.scratch_floats
        self.need_worker_scratch(template.worker_floats)

    def blanks(self, names: Sequence[str]) -> dict[str, At]:
        return dict.fromkeys(names, At(_BLANK))

    def table(self, words: Sequence[int]) -> int:
        """The address of these words, for a size. The binding keeps them alive."""
        self._kept.append(table := word_array(words))
        self.nbytes += 8 * len(words) + 128
        return table.buffer_info()[0]

    def need_worker_scratch(self, floats: int) -> None:
        """For a program that is told, in its sizes, where things lie in each thread's scratch."""
        if floats > self.worker_floats:
            self.worker_floats = floats

    def in_python(self, function: Function) -> None:
        """The op has no kernel."""
        self.function = function

    def finish_op(self, op: Op) -> None:
        self.op = op
        self.nbytes += 1000 + 8 * len(self.operands)
        del self._make_program, self.shapes, self.insides, self.memo

    def scratch_operands(self) -> set[int]:
        """Which of its operands are the address of the scratch memory."""
        return {stage[-1] + 1 for stage in self.stages}

    def _record(
        self, whole_key: tuple, launch: Callable[..., None], key: tuple
    ) -> tuple["Binding", int]:
        """What `launch` adds to an empty binding, and where in its operands the first size goes."""
        context = self._position, self._derived_numbers, self.machine.program
        template = Binding(self, self.shapes, self.insides, *context, memo={})
        launch(template, *key)
        buffers = template.operands[::2]
        template.operands[::2] = [NOTHING if each == _BLANK else each for each in buffers]
        if len(self.memo) >= _MOST_MEMOS:
            self.memo.clear()
        self.memo[whole_key] = found = template, 2 * buffers.index(_BLANK) + 1
        return found
