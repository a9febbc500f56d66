"""Binding a segment's sizes. An op is checked and bound once for each set of its own shapes."""

import math
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu import operations
from recaffe.backends.cpu.binding import Binding, Derived, Sizes
from recaffe.backends.cpu.jit.arguments import picker
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.passes import buffers
from recaffe.backends.cpu.passes.branches import last_conflicts
from recaffe.backends.cpu.passes.buffers import Placement
from recaffe.backends.cpu.stages import StageList
from recaffe.backends.protocol import OpError, bind_ops
from recaffe.backends.storage import Storage
from recaffe.errors import Error
from recaffe.schedule.formula import Formula
from recaffe.schedule.ops import Op
from recaffe.schedule.values import BYTE, Late, Shape, Value

#: The ops' bindings are kept up to this size. Deep layers see the same shapes for many inputs.
_KEPT_BYTES = 16 << 20
#: An op keeps this many, and as many more for each time that it has found one. Keeping what never
#: comes back costs fresh memory and the garbage collector's time.
_KEPT_ON_TRIAL = 16
_NO_INSIDES: dict[Value, tuple[int, int]] = {}

#: What to ask a storage for: which of the executable's buffers that is, the count and the layout.
Request = tuple[int, Storage, int, Any]


class BoundSegment(Sizes):
    """All that depends on sizes."""

    constants: list[Op]
    ops: list[Binding]
    stages: StageList
    derived: dict[int, Derived]
    #: The loads of parameters, and the others.
    loads: list[Request]
    inputs: list[Request]
    modified: list[Request]
    stored: list[Request]
    #: The floats of each shared buffer and of each one in the workspace, by number.
    shared: dict[int, int]
    temporary: dict[int, int]
    nbytes: int
    #: The executable's count of changes to addresses, when the operands were last filled in.
    linked = -1

    def __init__(self, placement: Placement, machine: Machine, shapes: dict[Value, Shape]) -> None:
        self.placement, self.machine, self.shapes = placement, machine, shapes


class _Site:
    """An op, what its binding depends on, and its bindings by that."""

    def __init__(self, op: Op, placement: Placement) -> None:
        self.op = op
        self.values = tuple(dict.fromkeys(op.inputs + op.outputs))
        self.shapes_of = picker(self.values)
        self.parts = [value for value in self.values if value in placement.parts]
        fields = op.fields().items() if op.is_late else ()
        self.late = [name for name, held in fields if type(held) in (Late, Formula)]
        self.known: dict[tuple | None, Binding] = {}
        self.memo: dict[Any, Any] = {}
        self.room, self.nbytes = _KEPT_ON_TRIAL, 0


class Binder:
    def __init__(self, placement: Placement, machine: Machine) -> None:
        self.placement, self.machine = placement, machine
        #: The buffers made from parameters, which are numbered on from the placement's own.
        self.derived_numbers: dict[tuple[int, Any], int] = {}
        self._sites = [_Site(op, placement) for op in placement.segment.ops]
        self._kept_bytes, self._has_bound = 0, False
        self._conflicts = last_conflicts(placement)
        joining = set(placement.parts.values())
        #: Those with parts inside them. An outer one runs later, and so comes first here.
        self._concats: list[Any] = [op for op in placement.segment.ops[::-1] if op in joining]
        self._homes: dict[str, list[int]] = {}
        #: What picks the shapes of a buffer's values, unless one of those is packed or narrow.
        self._tenants: dict[int, Callable[[Any], tuple]] = {}
        for number, (kind, values, slots) in enumerate(placement.homes):
            if not any(placement.orders[x].groups or x.dtype == BYTE for x in values):
                self._tenants[number] = picker(values)
            is_steady = kind == buffers.LOADED and slots[0][0].parameter
            self._homes.setdefault("parameter" if is_steady else kind, []).append(number)
        constants = placement.segment.constants
        steady = [
            placement.homes[number].slots[0][1] for number in self._homes.get("parameter", ())
        ]
        steady += [value for op in constants for value in op.inputs + op.outputs]
        self._steady_shapes_of = picker(list(dict.fromkeys(steady)))
        self._has_late_constants = any(op.is_late for op in constants)
        #: Those shapes when last seen, with the constants and the loads of parameters for them.
        self._steady: tuple[tuple | None, list[Op], list[Request]] = None, [], []

    def bind(self) -> BoundSegment:
        shapes = {value: value.size() for value in self.placement.home_of}
        bound = BoundSegment(self.placement, self.machine, shapes)
        bound.insides = self._insides(shapes)
        key = self._steady_shapes_of(shapes)
        if key != self._steady[0] or self._has_late_constants:
            constants = bind_ops(self.placement.segment.constants, shapes)
            self._steady = key, constants, self._requests("parameter", bound)
        _, bound.constants, bound.loads = self._steady
        bound.ops = self._bind_ops(bound)
        bound.stages = StageList(bound.ops, self._conflicts, self.machine.threads)
        bound.derived = {
            n: each for op in bound.ops if op.derived for n, each in op.derived.items()
        }
        bound.inputs = self._requests(buffers.LOADED, bound)
        bound.modified = self._requests(buffers.MODIFIED, bound)
        bound.stored = self._requests(buffers.STORED, bound)
        bound.shared = self._floats(buffers.SHARED, bound)
        bound.temporary = self._floats(buffers.TEMPORARY, bound)
        bound.nbytes = sum([op.nbytes for op in bound.ops])
        return bound

    def trim(self, nbytes: int) -> None:
        """Keep at most so much of the ops' bindings. Those with the most shapes lose theirs."""
        if self._kept_bytes > nbytes:
            kept = 0
            for site in sorted(self._sites, key=lambda site: len(site.known)):
                if kept + site.nbytes > nbytes:
                    site.known, site.room, site.nbytes = {}, _KEPT_ON_TRIAL, 0
                kept += site.nbytes
            self._kept_bytes = kept

    def _bind_ops(self, bound: BoundSegment) -> list[Binding]:
        self.trim(_KEPT_BYTES)
        # The first sizes are the net's own, which other nets and schedules are likely to share.
        machine, numbers = self.machine, self.derived_numbers
        make_program = _for_a_while(machine.build) if self._has_bound else machine.program
        result: list[Binding] = []
        try:
            for site in self._sites:
                op, insides = site.op, _NO_INSIDES
                key: Any = site.shapes_of(bound.shapes)
                shapes = key
                if site.parts:
                    insides = {part: bound.insides[part] for part in site.parts}
                    key = key, *insides.values()
                if site.late:
                    op = op.bound_unchecked()
                    key = _if_hashable((key, *[getattr(op, name) for name in site.late]))
                binding = site.known.get(key)
                if binding is not None:
                    site.room += _KEPT_ON_TRIAL
                else:
                    own = dict(zip(site.values, shapes, strict=True))
                    op.check(own)
                    binding = Binding(
                        bound, own, insides, len(result), numbers, make_program, site.memo
                    )
                    operations.add_op(op, binding)
                    if key is not None and len(site.known) < site.room:
                        self._kept_bytes += binding.nbytes
                        site.nbytes += binding.nbytes
                        site.known[key] = binding
                result.append(binding)
        except Error as error:
            raise OpError(op, error) from None
        self._has_bound = True
        return result

    def _insides(self, shapes: dict[Value, Shape]) -> dict[Value, tuple[int, int]]:
        insides: dict[Value, tuple[int, int]] = {}
        for concat in self._concats:
            start, stride = insides.get(concat.y) or (0, shapes[concat.y][1])
            for part in concat.parts:
                if self.placement.parts.get(part) is concat:
                    insides[part] = start, stride
                start += shapes[part][1]
        return insides

    def _requests(self, kind: str, bound: BoundSegment) -> list[Request]:
        requests = []
        for number in self._homes.get(kind, ()):
            ((slot, value),) = self.placement.homes[number].slots
            requests.append((number, slot, math.prod(bound.shapes[value]), bound.layout(value)))
        return requests

    def _floats(self, kind: str, bound: BoundSegment) -> dict[int, int]:
        floats = {}
        for number in self._homes.get(kind, ()):
            if shapes_of := self._tenants.get(number):
                floats[number] = max(map(math.prod, shapes_of(bound.shapes)))
            else:
                floats[number] = max(map(bound.size, self.placement.homes[number].values))
        return floats


def _for_a_while(build: Callable[..., Program]) -> Callable[..., Program]:
    """Blocks that are alike share their programs. `functools.cache` is too slow to set up."""
    programs: dict[tuple, Program] = {}
    return lambda *key: programs.get(key) or programs.setdefault(key, build(*key))


def _if_hashable(key: tuple) -> tuple | None:
    try:
        hash(key)
    except TypeError:
        return None
    return key
