"""A segment as the `cpu` backend runs it: find the slots' buffers, then one call into the workers.

What is remembered between runs is only where things were. A parameter is kept for as long as its
storage has the same version, and every other slot is asked for again.
"""

import ctypes
import functools
import operator
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from recaffe.backends.cpu import operations
from recaffe.backends.cpu.binder import Binder, BoundSegment, Request
from recaffe.backends.cpu.layouts import Strided
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.operations.fallback import compute
from recaffe.backends.cpu.passes.buffers import Placement
from recaffe.backends.cpu.stages import Call
from recaffe.backends.protocol import OpError, Timer, Workspace
from recaffe.backends.storage import Buffer, Storage, parameter_clock, publish
from recaffe.errors import Error
from recaffe.schedule import ops
from recaffe.schedule.values import FLOAT, Value

_NO_BUFFER = Buffer(None, None)
_VERSION, _EXPOSED = operator.attrgetter("version"), operator.attrgetter("exposed")


class CpuExecutable:
    def __init__(self, placement: Placement, machine: Machine, workspace: Workspace) -> None:
        self.placement, self.machine, self.workspace = placement, machine, workspace
        self._binder = Binder(placement, machine)
        stores: Any = placement.segment.stores
        self._stores = list(stores)
        self._cleared = [slot for slot, value in stores.items() if value is None]
        #: Counts the changes to addresses, the workspace's included.
        self._moves = 0
        self._generation = -1
        self._addresses: list[int] = []
        self.release()

    def release(self) -> None:
        self._binder.trim(1 << 20)
        #: The clock of all parameters when ours were last found as they were loaded.
        self._checked_at = -1
        #: The binding that the rest is for, and the parameters with their versions.
        self._binding: BoundSegment | None = None
        self._versions: list[int] = []
        self._loads: list[Request] = []
        self._parameters: list[Storage] = []
        self._buffers = [_NO_BUFFER] * len(self.placement.homes)
        self._has_constants = False
        self._derived: dict[int, Buffer] = {}
        #: The slots that point into shared buffers, each with its count and what it points at.
        self._views: list[tuple[Storage, int, Buffer]] = []

    def is_compiled(self, op: ops.Op) -> bool:
        return operations.is_compiled(op, self.placement.orders)

    def bind(self) -> BoundSegment:
        return self._binder.bind()

    def run(self, binding: BoundSegment, timer: Timer | None = None) -> None:
        try:
            self._prepare(binding)
            if timer is None:
                for call in binding.stages.calls:
                    self._call(binding, call)
            else:
                for each, call in zip(binding.ops, binding.stages.calls_by_op(), strict=True):
                    began = time.perf_counter()
                    self._call(binding, call)
                    timer(each.op, time.perf_counter() - began)
            for slot in self._cleared:
                slot.clear()
            publish(self._stores)
        except BaseException:
            publish(self._stores)
            raise

    def repeater(self, binding: BoundSegment) -> Callable[[], None] | None:
        segment, calls = self.placement.segment, binding.stages.calls
        has_state = segment.preludes or not set(segment.loads.values()).isdisjoint(self._stores)
        if binding is not self._binding or has_state or any(op.has_status for op in binding.ops):
            return None
        if len(calls) != 1 or calls[0].function is not None:
            return None
        address, count, work, _ = calls[0]
        table, run_stages = binding.stages.table_address, self.machine.run_stages

        def repeat() -> None:
            is_linked = binding is self._binding and binding.linked == self._moves
            if is_linked and self._generation == self.workspace.generation:
                run_stages(address, count, table, work)
            else:  # The memory that the table points to may be gone.
                self.run(binding)

        return repeat

    def _prepare(self, binding: BoundSegment) -> None:
        """The stores are marked as written before the run, so that it may be cut off anywhere."""
        found, is_new = self._buffers, binding is not self._binding
        if is_new:
            self._switch_to(binding)
        if is_new or self._has_new_parameters():
            self._load(binding, is_new)
        for number, storage, count, layout in binding.inputs:
            if (buffer := storage.read(count, layout)) is not found[number]:
                self._move(number, buffer)
        for number, storage, count, layout in binding.modified:
            if (buffer := storage.modify(count, layout)) is not found[number]:
                self._move(number, buffer)
        for number, storage, count, layout in binding.stored:
            if (buffer := storage.overwrite(count, layout)) is not found[number]:
                self._move(number, buffer)
        for storage, count, view in self._views:
            storage.reserve(count)
            storage.adopt(view)
        if binding.linked != self._moves or self._generation != self.workspace.generation:
            self._link(binding)
        binding.stages.table[0] = 0

    def _switch_to(self, binding: BoundSegment) -> None:
        self._binding = None
        if binding.loads is not self._loads or len(self._versions) != len(self._loads):
            self._switch_loads(binding.loads)
        self._moves += 1
        views = []
        for number, size in binding.shared.items():
            buffer = self._buffers[number]
            if buffer is _NO_BUFFER or buffer.array.size < size:
                self._move(number, buffer := Buffer.allocated(None, size))
            for slot, value in self.placement.homes[number].slots:
                layout = None if value in self.placement.parts else binding.layout(value)
                layout = layout or Strided(
                    binding.shapes[value], binding.strides(value), self.machine
                )
                view = Buffer(layout, buffer.array, buffer.address + binding.at(value).offset)
                views.append((slot, binding.count(value), view))
        self._views = views

    def _switch_loads(self, loads: list[Request]) -> None:
        self._checked_at = -1
        versions, self._versions = self._versions, []
        if len(versions) == len(self._loads) == len(loads):
            same = zip(versions, self._loads, loads, strict=True)
            versions = [version if old == new else 0 for version, old, new in same]
        else:
            versions = [0] * len(loads)
        self._parameters = [storage for _, storage, _, _ in loads]
        self._loads = loads
        self._versions = versions

    def _has_new_parameters(self) -> bool:
        now, storages = parameter_clock[0], self._parameters
        if now == self._checked_at:
            return False
        if list(map(_VERSION, storages)) != self._versions or any(map(_EXPOSED, storages)):
            return True
        self._checked_at = now
        return False

    def _load(self, binding: BoundSegment, is_new: bool) -> None:
        """Read the parameters that have changed, and renew what is made from them."""
        versions, changed = list(self._versions), set()
        loads = () if is_new and not self._has_new_parameters() else binding.loads
        for position, (number, storage, count, layout) in enumerate(loads):
            if storage.exposed:
                storage.notice_writes()
            if count > storage.capacity:
                storage.reserve(count)
            if storage.version != versions[position]:
                versions[position] = storage.version
                changed.add(number)
                if (buffer := storage.read(count, layout)) is not self._buffers[number]:
                    self._move(number, buffer)
        homes, index = self.placement.homes, self.placement.home_of
        for op in binding.constants if changed or not self._has_constants else ():
            if not (self._has_constants and changed.isdisjoint(index[x] for x in op.inputs)):
                inputs = {value: self._buffers[index[value]].array for value in op.inputs}
                array = np.array(compute(op, binding.shapes, inputs), np.float32).reshape(-1)
                self._move(index[op.outputs[0]], Buffer(None, array, array.ctypes.data))
                changed.add(index[op.outputs[0]])
        self._has_constants = True
        if is_new or not changed.isdisjoint(each.source for each in binding.derived.values()):
            self._moves += 1
            self._derived = {}  # so that the old and the new never exist together
            self._derived = {
                number: homes[source].slots[0][0].derived(key, derive, self._buffers[source])
                for number, (source, key, derive) in binding.derived.items()
            }
        self._versions = versions
        self._binding = binding

    def _move(self, number: int, buffer: Buffer) -> None:
        self._moves += 1
        self._buffers[number] = buffer

    def _link(self, binding: BoundSegment) -> None:
        self._moves += 1
        temporary, stages = binding.temporary, binding.stages
        stride, own = self.machine.worker_scratch(stages.worker_floats)
        counts = [*temporary.values(), stages.scratch_floats, own]
        *carved, scratch, workers = self.workspace.carve(counts)
        addresses = [buffer.address for buffer in self._buffers]
        addresses += [0] * len(self._binder.derived_numbers)
        for number, buffer in self._derived.items():
            addresses[number] = buffer.address
        for number, address in zip(temporary, carved, strict=True):
            addresses[number] = address
        stages.link(addresses, scratch, workers, stride)
        self._addresses, self._generation = addresses, self.workspace.generation
        binding.linked = self._moves

    def _call(self, binding: BoundSegment, call: Call) -> None:
        address, count, work, function = call
        if function is not None:
            function(functools.partial(self._find, binding))
        elif count:
            stages = binding.stages
            self.machine.run_stages(address, count, stages.table_address, work)
            if code := stages.table[0]:
                op, position = binding.ops[code - 1].op, stages.table[1]
                assert isinstance(op, ops.Checking)
                label = float(np.trunc(self._find(binding, op.x).array[position]))
                raise OpError(op, Error(op.complaint(position, label)))

    def _find(self, binding: BoundSegment, value: Value) -> Buffer:
        address = self._addresses[self.placement.home_of[value]]
        memory = (ctypes.c_char * (4 * binding.size(value))).from_address(address)
        array = np.frombuffer(memoryview(memory), np.float32 if value.dtype == FLOAT else np.int32)
        return Buffer(binding.layout(value), array, address)
