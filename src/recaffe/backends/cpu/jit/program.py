"""Program: the kernel launches of one operation on one set of shapes.

A program is a list of stages. The tasks of a stage run in parallel, and each stage waits for the
one before. Everything about them is worked out once; a run supplies only the *operands*, by name:
the addresses of the values, and any numbers that change from call to call.
"""

import array
import itertools
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import Float, Floats, Offsets, Words
from recaffe.errors import Error

#: Operand 0 is always 0, for constants, and operand 1 is the address of the scratch memory.
FIRST_OPERAND = 2
#: A run's table starts with this many words of status, after which come each program's operands.
STATUS_WORDS = 2
#: A stage is: tasks, parts, the address of those, and where in the table its operands start.
STAGE_WORDS = 4
#: A part is: a kernel's address, that of its arguments, and how many of its tasks one task does.
PART_WORDS = 3
_LINE = 16
_TABLE_TYPES: dict[type, Any] = {Offsets: np.int32, Words: np.int64, Floats: np.float32}


class Ref(NamedTuple):
    """An operand. If it is an address, `ref.at(n)` is n floats further on."""

    slot: int
    offset: int = 0
    per_worker: int = 0

    def at(self, offset: int) -> "Ref":
        return Ref(self.slot, self.offset + int(offset), self.per_worker)


def float_bits(value: float) -> int:
    """A float as an operand."""
    try:
        return int.from_bytes(struct.pack("<f", value), "little")
    except OverflowError:
        return float_bits(value * float("inf"))


class Part(NamedTuple):
    function: int
    arguments: int
    repeats: int


class Program:
    def __init__(self, target: Target, threads: int) -> None:
        self.target = target
        self.threads = threads
        self.scratch_floats = 0
        #: The names of its operands, in the order of their words.
        self.operand_names: list[str] = []
        self.stages: list[tuple[int, int, int]] = []
        #: The size of the tables that the program keeps alive.
        self.nbytes = 0
        self.address = 0
        self._tables: list[Any] = []
        self._uploaded: dict[tuple[int, type], tuple[Any, int]] = {}

    def operands(self, *names: str) -> list[Ref]:
        """Declare operands that each run must give. They take consecutive words."""
        first = FIRST_OPERAND + len(self.operand_names)
        self.operand_names += names
        return [Ref(first + index) for index in range(len(names))]

    def ordered(self, operands: Mapping[str, Any]) -> list[Any]:
        """A run's operands in the order of their words. It must give those declared, no more."""
        if len(operands) != len(self.operand_names):
            raise TypeError(f"the operands are {self.operand_names}, not {list(operands)}")
        return [operands[name] for name in self.operand_names]

    def scratch(self, count: int) -> Ref:
        """Room for `count` floats, with undefined contents, for the length of a run."""
        start = self.scratch_floats
        self.scratch_floats += -(-int(count) // _LINE) * _LINE
        return Ref(1, start)

    def worker_scratch(self, count: int) -> Ref:
        """The same, once for each worker."""
        stride = -(-int(count) // _LINE) * _LINE
        return self.scratch(stride * self.threads)._replace(per_worker=stride)

    def launch(self, kernel: Kernel, tasks: int, /, **arguments: Any) -> None:
        """Add a stage. An argument is a number, a `Ref`, an array for a table, or `None`."""
        self.launch_together(tasks, [self.part(kernel, 1, **arguments)])

    def part(self, kernel: Kernel, repeats: int, /, **arguments: Any) -> Part:
        """Arguments are as for `launch`. A group of them is a mapping."""
        words: list[int] = []
        for name, field, kind in kernel.arguments:
            value = arguments[name] if field is None else arguments[name][field]
            if type(value) is Ref:
                words += value[0], value[1] * 4, value[2] * 4
            elif value is None:
                words += 0, 0, 0
            elif kind in _TABLE_TYPES:
                words += 0, self._upload(kind, value), 0
            else:
                words += 0, float_bits(value) if kind is Float else int(value), 0
        function = address_of(kernel.name, kernel.trace, self.target)
        return Part(function, self._keep_words(words), repeats)

    def launch_together(self, tasks: int, parts: Sequence[Part]) -> None:
        """Add a stage whose task t does, for each part in turn, that part's t-th run of tasks."""
        if tasks:
            self.stages.append((int(tasks), len(parts), self._keep_words(sum(parts, ()))))

    def seal(self) -> None:
        words = [word for stage in self.stages for word in (*stage, STATUS_WORDS)]
        self.address = self._keep_words(words)
        self._uploaded.clear()

    def task_count(self, work: float, most: int) -> int:
        """How many tasks to cut `work` into, which is about one unit for each float moved.

        Several for each thread even out their speeds; tiny ones cost more than they save.
        """
        wanted = min(int(work) // 2048, 8 * self.threads) if self.threads > 1 else 1
        if wanted > self.threads:
            wanted -= wanted % self.threads
        return min(max(wanted, 1), most)

    def _keep_words(self, words: Sequence[int]) -> int:
        table = array.array("q", words)
        self._tables.append(table)
        self.nbytes += 8 * len(table) + 128
        return table.buffer_info()[0]

    def _upload(self, kind: type, value: Any) -> int:
        key = id(value), kind
        if key not in self._uploaded:
            table = np.ascontiguousarray(value, _TABLE_TYPES[kind])
            if (
                kind is Offsets
                and table is not value
                and np.count_nonzero(table != np.asarray(value))
            ):
                raise Error("with its padding, a blob is too large for 32-bit offsets")
            self._tables.append(table)
            self.nbytes += table.nbytes + 128
            self._uploaded[key] = value, table.ctypes.data
        return self._uploaded[key][1]


def even_cuts(total: int, parts: int, unit: int = 1) -> np.ndarray:
    """The boundaries of at most `parts` near-equal pieces, inner ones at multiples of `unit`."""
    return np.array(_boundaries(total, parts, unit))


def even_ranges(total: int, parts: int, unit: int = 1) -> list[tuple[int, int]]:
    """The same pieces, each as its start and end. For a few, lists are quicker than NumPy."""
    return list(itertools.pairwise(_boundaries(total, parts, unit)))


def _boundaries(total: int, parts: int, unit: int) -> list[int]:
    units = -(-total // unit)
    parts = max(min(parts, units), 1)
    return [part * units // parts * unit for part in range(parts)] + [total]
