"""Copies of arrays that are rounded to bfloat16, and still held as float32."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs import maps
from recaffe.backends.storage import Buffer, Storage
from recaffe.schedule.formula import Formula, bfloat16
from recaffe.schedule.program import Segment, Slot
from recaffe.schedule.values import Value

_ROUNDING = Formula.of(bfloat16(Value.of_shape()))


def round_floats(program: Program, count: int) -> None:
    """y = operand0, rounded."""
    maps.map_rows(program, maps.Form((_ROUNDING.steps, _ROUNDING.spans), ()), count, 0, 0)


def rounded_copy(machine: Machine, count: int, floats: Buffer) -> Buffer:
    rounded = Buffer.allocated(None, count)
    if count:
        program = machine.program(round_floats, count)
        machine.run(program, y=rounded.address, operand0=floats.address)
    return rounded


def is_steady(slot: Slot | None, segment: Segment) -> bool:
    """Whether it is a parameter that changes so seldom that what is made of it is worth keeping."""
    changes = slot in segment.stores or slot in segment.learning
    return slot is not None and slot.parameter and not changes


class DerivedParameter:
    """A slot that can only be loaded, and then holds what is made from a parameter.

    It has no state: the parameter's storage keeps the copies, until its contents change.
    """

    parameter = True
    version = property(lambda self: self.source.version)
    exposed = property(lambda self: self.source.exposed)
    capacity = property(lambda self: self.source.capacity)
    layout = property(lambda self: self.source.layout)

    def __init__(self, source: Storage, machine: Machine, kind: Hashable) -> None:
        self.source, self.machine, self._kind = source, machine, kind
        self.reserve, self.notice_writes = source.reserve, source.notice_writes

    def derived(self, key: Hashable, derive: Callable[[Buffer], Buffer], source: Buffer) -> Buffer:
        return self.source.derived((self._kind, key), derive, source)


class RoundedParameter(DerivedParameter):
    def __init__(self, source: Storage, machine: Machine) -> None:
        super().__init__(source, machine, "rounded")

    def read(self, count: int, layout: Any = None) -> Buffer:
        derive = functools.partial(rounded_copy, self.machine, getattr(layout, "size", count))
        return self.derived((count, layout), derive, self.source.read(count, layout))
