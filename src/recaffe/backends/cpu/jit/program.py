"""Program: the kernel launches of one operation on one set of shapes.

A program is a list of stages. The tasks of a stage run in parallel, and each stage waits for the
one before. Everything about them is worked out once; a run supplies only the *operands*, by name:
the addresses of the values, and any numbers that change from call to call.
"""

import array
import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.arguments import Ref, float_bits
from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.jit.values import Floats, Offsets, Words
from recaffe.errors import Error

__all__ = ["Part", "Program", "Ref", "boundaries", "even_cuts", "even_ranges", "float_bits"]

#: Operand 0 is always 0, for constants, and operand 1 is the address of the scratch memory.
FIRST_OPERAND = 2
#: A run's table starts with two words of status; then the address of the first thread's own scratch
#: memory, and the bytes from there to the next thread's. After those come each program's operands.
WORKER_SCRATCH, WORKER_STRIDE, HEADER_WORDS = 2, 3, 4
#: A stage is: its tasks, and how many threads share them; its parts, and the address of those;
#: where in the table its operands start; its first thread; and how far back the stage is that it
#: waits for. It waits for all before that one too.
STAGE_WORDS = 7
#: A part is: a kernel's address, that of its arguments, and how many of its tasks one task does.
PART_WORDS = 3
#: Work is counted in units of about one float moved. A thread is worth this much of a stage, and
#: the workers are worth calling for a run that has this much.
WORK_PER_THREAD, SHARED_WORK = 2048, 16384
WORK_PER_TASK = 2048
#: Each thread adds about this much to the time of a stage, as they count its tasks in turn.
_WORK_TO_JOIN = 256
#: What a task is taken to be if `task_count` did not make it.
_UNKNOWN_WORK = 1 << 16
_LINE = 16
#: The type codes of tables, for NumPy and for `array`.
_TABLE_TYPES: dict[type, str] = {Offsets: "i", Words: "q", Floats: "f"}
_TOO_LARGE = "with its padding, a blob is too large for 32-bit offsets"


class Part(NamedTuple):
    function: int
    arguments: int
    repeats: int


class Program:
    def __init__(self, target: Target, threads: int) -> None:
        self.target = target
        self.threads = threads
        #: The scratch memory that the threads share, and what each has to itself.
        self.scratch_floats = self.worker_floats = 0
        #: The names of its operands, in the order of their words.
        self.operand_names: list[str] = []
        #: The first four words of each.
        self.stages: list[tuple[int, int, int, int]] = []
        self.work = 0
        #: What its stages point to, which must live as long as they are used; and its size.
        self.tables: list[Any] = []
        self.nbytes = 0
        self._address = 0
        #: The most tasks that `task_count` has given since the last stage, and the most work.
        self._counted = 0, 0
        self._uploaded: dict[tuple[int, type], tuple[Any, int]] = {}

    def operands(self, *names: str) -> list[Ref]:
        """Declare operands that each run must give. They take consecutive words."""
        first = FIRST_OPERAND + len(self.operand_names)
        self.operand_names += names
        return list(_refs(first, len(names)))

    def ordered(self, operands: Mapping[str, Any]) -> list[Any]:
        """A run's operands in the order of their words. It must give those declared, no more."""
        if len(operands) != len(self.operand_names):
            raise TypeError(f"the operands are {self.operand_names}, not {list(operands)}")
        return list(map(operands.__getitem__, self.operand_names))

    def scratch(self, count: int) -> Ref:
        """Room for `count` floats, with undefined contents, for the length of a run."""
        start = self.scratch_floats
        self.scratch_floats += -(-int(count) // _LINE) * _LINE
        return tuple.__new__(Ref, (1, start, 0))

    def worker_scratch(self, count: int) -> Ref:
        """The same for the length of a task, once for each thread."""
        start = self.worker_floats
        self.worker_floats += -(-int(count) // _LINE) * _LINE
        return tuple.__new__(Ref, (0, start, 1))

    def launch(self, kernel: Kernel, tasks: int, /, **arguments: Any) -> None:
        """Add a stage. An argument is a number, a `Ref`, `None`, or an array or list: a table."""
        self.launch_together(tasks, [self._part(kernel, 1, arguments)])

    def part(self, kernel: Kernel, repeats: int, /, **arguments: Any) -> Part:
        """Arguments are as for `launch`. A group of them is a mapping."""
        return self._part(kernel, repeats, arguments)

    def launch_together(self, tasks: int, parts: Sequence[Part]) -> None:
        """Add a stage whose task t does, for each part in turn, that part's t-th run of tasks."""
        if not tasks:
            return
        (counted, work), self._counted, tasks = self._counted, (0, 0), int(tasks)
        if tasks > counted:
            work = max(work, tasks * _UNKNOWN_WORK)
        threads = min(tasks, self.threads, work // WORK_PER_THREAD) or 1
        if threads > 2:
            threads = min(threads, math.isqrt(work // _WORK_TO_JOIN))
        self.work += work
        self.stages.append((tasks, threads, len(parts), self._keep_words(sum(parts, ()))))

    def seal(self) -> None:
        self._uploaded.clear()

    def address(self) -> int:
        """Of its stages, for running it on its own."""
        if not self._address:
            words = [word for stage in self.stages for word in (*stage, HEADER_WORDS, 0, 1)]
            self._address = self._keep_words(words)
        return self._address

    def task_count(self, work: float, most: int) -> int:
        """How many tasks to cut `work` into, which is about one unit for each float moved.

        Several for each thread even out their speeds; tiny ones cost more than they save. The
        work also decides how many threads share the next stage.
        """
        wanted = min(task_count(work, self.threads), most)
        self._counted = max(self._counted, (wanted, int(work)))
        return wanted

    def count_work(self, tasks: int, work: int) -> None:
        """For a next stage that has been cut into tasks already."""
        self._counted = tasks, work

    def _part(self, kernel: Kernel, repeats: int, arguments: Mapping[str, Any]) -> Part:
        words = self._keep_words(kernel.packer.pack(arguments, self._upload))
        function = address_of(kernel.name, kernel.trace, self.target)
        return tuple.__new__(Part, (function, words, repeats))

    def _keep_words(self, words: Sequence[int]) -> int:
        table = array.array("q", words)
        self.tables.append(table)
        address, count = table.buffer_info()
        self.nbytes += 8 * count + 128
        return address

    def _upload(self, kind: type, value: Any) -> int:
        table: Any
        if type(value) in (list, tuple) and value and type(value[0]) in (int, float):
            try:
                table = array.array(_TABLE_TYPES[kind], value)
            except OverflowError:
                raise Error(_TOO_LARGE) from None
            address, count = table.buffer_info()
        elif (key := (id(value), kind)) in self._uploaded:
            return self._uploaded[key][1]
        else:
            table = np.ascontiguousarray(value, _TABLE_TYPES[kind])
            if kind is Offsets and table is not value and np.count_nonzero(table != value):
                raise Error(_TOO_LARGE)
            address, count = table.ctypes.data, table.size
            self._uploaded[key] = value, address
        self.tables.append(table)
        self.nbytes += count * table.itemsize + 128
        return address


def task_count(work: float, threads: int) -> int:
    """See `Program.task_count`."""
    wanted = int(work) // WORK_PER_TASK
    if threads == 1 or wanted == 0:
        return 1
    if wanted >= 8 * threads:
        return 8 * threads
    return wanted - wanted % threads if wanted > threads else wanted


def rough_work(work: float) -> int:
    """Near enough for `count_work`, so that many sizes can share a program."""
    return 1 << int(work).bit_length() >> 1


@functools.lru_cache(256)
def _refs(first: int, count: int) -> tuple[Ref, ...]:
    return tuple(map(Ref, range(first, first + count)))


def boundaries(total: int, parts: int, unit: int = 1) -> list[int]:
    """Those of at most `parts` near-equal pieces. The inner ones are multiples of `unit`."""
    units = -(-total // unit)
    if parts > units:
        parts = units
    if parts <= 1:
        return [0, total]
    return [each // parts * unit for each in range(0, parts * units, units)] + [total]


def even_cuts(total: int, parts: int, unit: int = 1) -> np.ndarray:
    """The same as an array."""
    return np.array(boundaries(total, parts, unit))


def even_ranges(total: int, parts: int, unit: int = 1) -> list[tuple[int, int]]:
    """The same pieces, each as its start and end."""
    return list(itertools.pairwise(boundaries(total, parts, unit)))
