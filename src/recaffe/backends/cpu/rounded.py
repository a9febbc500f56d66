"""Copies of arrays that are rounded to bfloat16, and still held as float32."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs import maps
from recaffe.backends.storage import Buffer, Storage
from recaffe.precision import BFLOAT16
from recaffe.schedule.formula import Formula, bfloat16
from recaffe.schedule.values import Value

_ROUNDING = Formula.of(bfloat16(Value.of_shape()))


def round_floats(program: Program, count: int) -> None:
    """y = operand0, rounded."""
    maps.map_rows(program, maps.Form((_ROUNDING.steps, _ROUNDING.spans), ()), count, 0, 0)


class RoundedParameter:
    """A slot that can only be loaded, and then holds a parameter's numbers rounded.

    It has no state: the parameter's storage keeps the copies, until its contents change.
    """

    parameter = True

    def __init__(self, source: Storage, machine: Machine) -> None:
        self.source, self._machine = source, machine
        self.reserve, self.notice_writes = source.reserve, source.notice_writes

    version = property(lambda self: self.source.version)
    exposed = property(lambda self: self.source.exposed)
    capacity = property(lambda self: self.source.capacity)
    layout = property(lambda self: self.source.layout)

    def read(self, count: int, layout: Any = None) -> Buffer:
        derive = functools.partial(self._round, getattr(layout, "size", count))
        whole = self.source.read(count, layout)
        return self.source.derived((BFLOAT16, "copy", count, layout), derive, whole)

    def derived(self, key: Hashable, derive: Callable[[Buffer], Buffer], source: Buffer) -> Buffer:
        return self.source.derived((BFLOAT16, key), derive, source)

    def _round(self, size: int, whole: Buffer) -> Buffer:
        rounded, machine = Buffer.allocated(None, size), self._machine
        if size:
            program = machine.program(round_floats, size)
            machine.run(program, y=rounded.address, operand0=whole.address)
        return rounded
