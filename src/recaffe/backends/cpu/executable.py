"""A segment as the `cpu` backend runs it: find the slots' buffers, then one call into the workers.

What is remembered between runs is only where things were. A parameter is kept for as long as its
storage has the same version, and every other slot is asked for again.
"""

import ctypes
import operator
import time
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu import operations
from recaffe.backends.cpu.binding import Binding, Span
from recaffe.backends.cpu.jit.program import STAGE_WORDS
from recaffe.backends.cpu.layouts import Strided
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.operations.fallback import compute
from recaffe.backends.cpu.passes import buffers
from recaffe.backends.cpu.passes.buffers import Placement
from recaffe.backends.protocol import OpError, Timer, Workspace, bind_ops
from recaffe.backends.storage import Buffer, Storage, publish
from recaffe.errors import Error
from recaffe.schedule import ops
from recaffe.schedule.values import FLOAT, Value

_NO_BUFFER = Buffer(None, None)
_VERSION, _EXPOSED = operator.attrgetter("version"), operator.attrgetter("exposed")


class _Request(NamedTuple):
    """What to ask a storage for, and which of the executable's buffers that is."""

    number: int
    storage: Storage
    count_: int
    layout: Any


class _Boundary(NamedTuple):
    #: The loads of parameters, and the others.
    loads: list[_Request]
    inputs: list[_Request]
    modified: list[_Request]
    stored: list[_Request]
    #: The floats of each shared buffer and of each one in the workspace, by number.
    shared: dict[int, int]
    temporary: dict[int, int]


class CpuExecutable:
    def __init__(self, placement: Placement, machine: Machine, workspace: Workspace) -> None:
        self.placement, self.machine, self.workspace = placement, machine, workspace
        stores: Any = placement.segment.stores
        self._stores = list(stores)
        self._cleared = [slot for slot, value in stores.items() if value is None]
        #: Counts the changes to addresses, the workspace's included.
        self._moves = 0
        self._generation = -1
        self._addresses: list[int] = []
        self.release()

    def release(self) -> None:
        #: The binding that the rest is for, and the parameters with their versions.
        self._binding: Binding | None = None
        self._versions: list[int] = []
        self._loads: list[_Request] = []
        self._parameters: list[Storage] = []
        self._buffers = [_NO_BUFFER] * len(self.placement.homes)
        self._derived: list[Buffer] = []
        #: The slots that point into shared buffers, each with its count and what it points at.
        self._views: list[tuple[Storage, int, Buffer]] = []

    def is_compiled(self, op: ops.Op) -> bool:
        return operations.is_compiled(op, self.placement.orders)

    def bind(self) -> Binding:
        binding, segment = Binding(self.placement, self.machine), self.placement.segment
        binding.constants = bind_ops(segment.constants, binding.shapes)
        for op in bind_ops(segment.ops, binding.shapes):
            try:
                operations.add_op(op, binding)
            except Error as error:
                raise OpError(op, error) from None
        binding.seal()
        binding.boundary = self._boundary(binding)
        return binding

    def run(self, binding: Binding, timer: Timer | None = None) -> None:
        try:
            self._prepare(binding)
            for span in binding.spans if timer else binding.calls:
                began = time.perf_counter() if timer else 0
                self._run_span(binding, span)
                if timer:
                    timer(span.op, time.perf_counter() - began)
            for slot in self._cleared:
                slot.clear()
            publish(self._stores)
        except BaseException:
            publish(self._stores)
            raise

    def _boundary(self, binding: Binding) -> _Boundary:
        boundary = _Boundary([], [], [], [], {}, {})
        requests = {
            buffers.LOADED: boundary.inputs,
            buffers.MODIFIED: boundary.modified,
            buffers.STORED: boundary.stored,
        }
        for number, (kind, values, slots) in enumerate(self.placement.homes):
            if kind in requests:
                ((slot, value),) = slots
                request = _Request(number, slot, binding.count(value), binding.layout(value))
                is_steady = kind == buffers.LOADED and slot.parameter
                (boundary.loads if is_steady else requests[kind]).append(request)
            elif kind != buffers.CONSTANT:
                sizes = boundary.shared if kind == buffers.SHARED else boundary.temporary
                sizes[number] = max(map(binding.size, values))
        return boundary

    def _prepare(self, binding: Binding) -> None:
        """The stores are marked as written before the run, so that it may be cut off anywhere."""
        boundary, found = binding.boundary, self._buffers
        is_new = binding is not self._binding
        if is_new:
            self._switch_to(binding)
        if is_new or self._has_new_parameters():
            self._load(binding, is_new)
        for requests, claim in (
            (boundary.inputs, Storage.read),
            (boundary.modified, Storage.modify),
            (boundary.stored, Storage.overwrite),
        ):
            for number, storage, count, layout in requests:
                buffer = claim(storage, count, layout)
                if buffer is not found[number]:
                    self._move(number, buffer)
        for storage, count, view in self._views:
            storage.reserve(count)
            storage.adopt(view)
        if binding.linked != self._moves or self._generation != self.workspace.generation:
            self._link(binding)
        binding.status_words[0] = 0

    def _switch_to(self, binding: Binding) -> None:
        self._binding = None
        loads = binding.boundary.loads
        versions, self._versions = self._versions, []
        if len(versions) == len(self._loads) == len(loads):
            same = zip(versions, self._loads, loads, strict=True)
            versions = [version if old == new else 0 for version, old, new in same]
        else:
            versions = [0] * len(loads)
        self._loads, self._parameters = loads, [load.storage for load in loads]
        self._versions = versions
        self._moves += 1
        views = []
        for number, size in binding.boundary.shared.items():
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

    def _has_new_parameters(self) -> bool:
        storages = self._parameters
        return list(map(_VERSION, storages)) != self._versions or any(map(_EXPOSED, storages))

    def _load(self, binding: Binding, is_new: bool) -> None:
        """Read the parameters that have changed, and renew what is made from them."""
        versions, changed = list(self._versions), set()
        for position, (number, storage, count, layout) in enumerate(binding.boundary.loads):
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
        if changed:
            for op in binding.constants:
                if not changed.isdisjoint(index[value] for value in op.inputs):
                    inputs = {value: self._buffers[index[value]].array for value in op.inputs}
                    array = np.array(compute(op, binding.shapes, inputs), np.float32).reshape(-1)
                    self._move(index[op.outputs[0]], Buffer(None, array, array.ctypes.data))
                    changed.add(index[op.outputs[0]])
        if is_new or not changed.isdisjoint(each.source for each in binding.derived):
            self._moves += 1
            self._derived = []  # so that the old and the new never exist together
            self._derived = [
                homes[source].slots[0][0].derived(key, derive, self._buffers[source])
                for source, key, derive in binding.derived
            ]
        self._versions = versions
        self._binding = binding

    def _move(self, number: int, buffer: Buffer) -> None:
        self._moves += 1
        self._buffers[number] = buffer

    def _link(self, binding: Binding) -> None:
        self._moves += 1
        temporary = binding.boundary.temporary
        *carved, scratch = self.workspace.carve([*temporary.values(), binding.scratch_floats])
        addresses = [buffer.address for buffer in self._buffers + self._derived]
        for number, address in zip(temporary, carved, strict=True):
            addresses[number] = address
        binding.link(addresses, scratch)
        self._addresses, self._generation = addresses, self.workspace.generation
        binding.linked = self._moves

    def _run_span(self, binding: Binding, span: Span) -> None:
        if span.function is not None:
            span.function(lambda value: self._find(binding, value))
        elif span.stages:
            stages = binding.stages_address + 8 * STAGE_WORDS * span.first
            self.machine.run_stages(stages, span.stages, binding.table_address)
            if code := binding.status_words[0]:
                op, position = binding.spans[code - 1].op, binding.status_words[1]
                assert isinstance(op, ops.Indices)
                label = float(np.trunc(self._find(binding, op.x).array[position]))
                raise OpError(op, Error(op.complaint(position, label)))

    def _find(self, binding: Binding, value: Value) -> Buffer:
        address = self._addresses[self.placement.home_of[value]]
        memory = (ctypes.c_char * (4 * binding.size(value))).from_address(address)
        array = np.frombuffer(memoryview(memory), np.float32 if value.dtype == FLOAT else np.int32)
        return Buffer(binding.layout(value), array, address)
