"""Running a net's schedules: keeping the last few, and binding each segment's sizes as it comes."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from recaffe.backends import Backend
from recaffe.backends.protocol import Executable, OpError, Workspace
from recaffe.backends.storage import Storage
from recaffe.net.deferral import Deferral
from recaffe.net.memory import Budget, collector_paused
from recaffe.net.node import Node
from recaffe.net.normalized import Normalized, drop_normalized
from recaffe.net.replay import Replay
from recaffe.net.reshaping import Reshaper
from recaffe.net.scheduling import Request, Scheduler
from recaffe.schedule.ops import Op
from recaffe.schedule.passes import optimize
from recaffe.schedule.program import Call, Schedule, Segment
from recaffe.schedule.values import Shape

_SCHEDULES_KEPT = 64
#: Only this many of them hold on to memory between runs.
_SCHEDULES_READY = 4
#: A segment keeps its bindings for this many sizes, as long as their tables are not too large.
_BINDINGS_KEPT, _BINDING_BYTES = 32, 8 << 20
_HIDDEN = (
    "this blob's memory has been reused, because the net is lean. Only inputs, outputs and losses "
    "can be read; build the net without lean=True to read every blob."
)


class Timing(NamedTuple):
    """One op or call of a run."""

    layers: tuple[int, ...]
    direction: str
    seconds: float
    is_compiled: bool


class _Stage:
    """A segment with its executable, and its bindings by the shapes of its blobs."""

    def __init__(self, segment: Segment, nodes: Sequence[Node], updates: bool) -> None:
        self.segment = segment
        own = [nodes[index] for index in segment.layers]
        lowered = [node for node in own if node.layer.is_lowered]
        others = [blob for node in nodes for blob in node.layer.blobs] if updates else []
        self.blobs = list(dict.fromkeys([blob for node in own for blob in node.blobs()] + others))
        #: The ranks that lowering saw; `None` if some layer had last been reshaped for others.
        self.ranks: list[int] | None = [len(blob.dims) for blob in self.blobs]
        for node in lowered:
            if list(map(len, node.shapes)) != list(map(len, node.present_shapes())):
                self.ranks = None
        self.reshaper = Reshaper(lowered, self.blobs)
        self.executable: Executable | None = None
        self.bindings: dict[tuple[Shape, ...], Any] = {}
        self.last: tuple[list[Shape] | None, Any] = None, None

    def release(self, binding_bytes: int) -> None:
        self.last = None, None
        while sum(binding.nbytes for binding in self.bindings.values()) > binding_bytes:
            del self.bindings[max(self.bindings, key=lambda key: self.bindings[key].nbytes)]
        if self.executable is not None:
            self.executable.release()


class _Prepared(NamedTuple):
    schedule: Schedule
    parts: list[_Stage | Call]
    #: For a lean net, the storages that scripts may not see afterwards, and those that they may.
    hidden: Sequence[Storage]
    shown: Sequence[Storage]
    #: What can compute the blobs that the first segment does not store, in a net that is not lean.
    replay: Replay | None
    #: The blobs that a step leaves pointing at saved values.
    normalized: Sequence[Normalized]


class Runner:
    def __init__(
        self, scheduler: Scheduler, backend: Backend, budget: Budget, deferral: Deferral
    ) -> None:
        self.scheduler, self.backend, self.budget = scheduler, backend, budget
        self.nodes, self.deferral = scheduler.nodes, deferral
        self.workspace = Workspace()
        self._prepared: dict[Request, _Prepared] = {}
        self._latest: tuple[Request | None, Any] = None, None
        self._with_parameters = [node.layer for node in self.nodes if node.layer.blobs]
        self._parameters: list[Storage] = []
        self._has_reshaped = False
        #: The `hidden` of the schedule whose storages were last hidden and shown.
        self._hidden: Sequence[Storage] | None = None

    def schedule(self, request: Request) -> Schedule:
        return optimize(self.scheduler.lower(request), self.scheduler.unobserved(request))

    def forget(self) -> None:
        """Invalidate every schedule."""
        self._latest = None, None
        self._prepared = {}

    def hide(self, request: Request) -> None:
        self._hidden = None
        for storage in self.scheduler.visibility(request)[0]:
            storage.hide(_HIDDEN)

    def run(self, request: Request, timings: list[Timing] | None = None) -> None:
        prepared = self._find(request)
        if prepared.hidden or prepared.shown:
            if request.forward and request.forward[0] > 0:
                self._check_inputs_are_there(request)
            if prepared.hidden is not self._hidden:
                self._show_only(prepared, bool(request.backward))
        for position in range(len(prepared.parts)):
            part = prepared.parts[position]
            if not isinstance(part, _Stage):
                self._call(part, prepared.schedule, position, timings)
                continue
            shapes, binding = part.last
            if (present := [blob.dims for blob in part.blobs]) != shapes:
                shapes, ranks = part.reshaper.run(present)
                if ranks != part.ranks:
                    prepared = self._prepare(request)
                    part = prepared.parts[position]
                    assert isinstance(part, _Stage)
                    shapes = [blob.dims for blob in part.blobs]
                binding = self._bind(part, shapes, prepared.schedule[: position + 1])
            if position or prepared.replay is None:
                self._run_stage(part, binding, timings)
            else:
                run = functools.partial(self._run_stage, part, binding, timings)
                self.deferral.run(prepared.replay, shapes, run)
        for each in prepared.normalized:
            each.point()
        if self._has_reshaped or self.budget.pinned:
            self._has_reshaped = False
            self._give_back_memory()

    def repeater(self) -> Callable[[], None] | None:
        """What does the last run again, if that was one call of compiled code. See `Executable`."""
        parts = [] if self._latest[0] is None else self._latest[1].parts
        if len(parts) != 1 or not isinstance(stage := parts[0], _Stage) or stage.segment.preludes:
            return None
        shapes, binding = stage.last
        return stage.executable.repeater(binding) if shapes and stage.executable else None

    def _show_only(self, prepared: _Prepared, computes_diffs: bool) -> None:
        """A forward pass does not bring back a diff, though it may keep that blob."""
        self._hidden, lost = None, self.scheduler.lost_diffs
        for storage in prepared.hidden:
            if storage.hidden is None:
                storage.hide(_HIDDEN)
        if computes_diffs:
            diffs = {top.diff_storage for node in self.nodes for top in node.tops}
            lost.update(diffs.intersection(prepared.hidden))
            lost.difference_update(prepared.shown)
        for storage in prepared.shown:
            if storage not in lost:
                storage.hidden = None
        self._hidden = prepared.hidden

    def _find(self, request: Request) -> _Prepared:
        # A script may put any blob in a layer's list, or share another net's.
        parameters = [blob.data_storage for layer in self._with_parameters for blob in layer.blobs]
        if parameters != self._parameters:
            self.forget()
            self._parameters = parameters
        elif request is self._latest[0] or request == self._latest[0]:
            return self._latest[1]
        prepared = self._prepared.get(request)
        if prepared is None:
            for index in request.forward:
                self.nodes[index].layer.inspect()
            prepared = self._prepare(request)
        self._prepared[request] = self._prepared.pop(request)
        for idle in list(self._prepared.values())[-_SCHEDULES_READY - 1 : -_SCHEDULES_READY]:
            _release(idle, _BINDING_BYTES)
        while len(self._prepared) > _SCHEDULES_KEPT:
            del self._prepared[next(iter(self._prepared))]
        self._latest = request, prepared
        return prepared

    def _prepare(self, request: Request) -> _Prepared:
        self._latest = None, None
        with collector_paused():
            lowered, skipped = self.scheduler.lower(request), request.skipped
            replay = self.deferral.plan(lowered, skipped) if skipped else None
            lowered, normalized = self._drop_normalized(request, lowered)
            schedule = optimize(lowered, skipped if replay else self.scheduler.unobserved(request))
            updates = request.update is not None
            parts: list[_Stage | Call] = [
                part
                if isinstance(part, Call)
                else _Stage(part, self.nodes, updates and part is schedule[-1])
                for part in schedule
            ]
        hidden, shown = (
            (set(), set()) if self.scheduler.kept is None else self.scheduler.visibility(request)
        )
        prepared = _Prepared(schedule, parts, list(hidden), list(shown), replay, normalized)
        self._prepared[request] = prepared
        return prepared

    def _drop_normalized(
        self, request: Request, lowered: Schedule
    ) -> tuple[Schedule, list[Normalized]]:
        is_step = lowered and request.forward and request.backward and self.scheduler.kept is None
        # In the last segment, since nothing may look at the blobs before the run is over.
        if is_step and self.backend.name == "cpu" and isinstance(lowered[-1], Segment):
            last, normalized = drop_normalized(lowered[-1], self.nodes)
            return (*lowered[:-1], last), normalized
        return lowered, []

    def _bind(self, stage: _Stage, shapes: list[Shape], so_far: Schedule) -> Any:
        key, self._has_reshaped = tuple(shapes), True
        binding = stage.bindings.pop(key, None)
        if binding is None:
            self.budget.check_before(shapes, so_far, self.backend)
            with collector_paused():
                if stage.executable is None:
                    stage.executable = self.backend.compile(stage.segment, self.workspace)
                try:
                    binding = stage.executable.bind()
                except OpError as failure:
                    raise self._located(failure) from None
            sizes = [each.nbytes for each in stage.bindings.values()]
            while len(sizes) >= _BINDINGS_KEPT or sum(sizes) > _BINDING_BYTES:
                del stage.bindings[next(iter(stage.bindings))], sizes[0]
        stage.bindings[key] = binding
        stage.last = shapes, binding
        return binding

    def _run_stage(self, stage: _Stage, binding: Any, timings: list[Timing] | None) -> None:
        executable = stage.executable
        assert executable is not None
        for prepare in stage.segment.preludes:
            prepare()
        timer = None if timings is None else functools.partial(_record, timings, executable)
        try:
            executable.run(binding, timer)
        except OpError as failure:
            raise self._located(failure) from None

    def _call(
        self, call: Call, schedule: Schedule, position: int, timings: list[Timing] | None
    ) -> None:
        if call.layer is None:
            call.run()
            return
        node, began = self.nodes[call.layer], time.perf_counter()
        before = node.shapes
        if node.layer.always_reshapes and call.direction == "forward":
            node.reshape()
        else:
            node.reshape_if_changed()
        if node.shapes != before:
            self._has_reshaped = True
            self.budget.check_before(node.shapes, schedule[: position + 1], self.backend)
        call.run()
        if timings is not None:
            self.backend.synchronize()
            timings.append(
                Timing((call.layer,), call.direction, time.perf_counter() - began, False)
            )

    def _located(self, failure: OpError) -> Exception:
        layers, error = failure.op.layers, failure.error
        return self.nodes[layers[0]].located(error) if layers else error

    def _check_inputs_are_there(self, request: Request) -> None:
        written: set[Storage] = set()
        for node in (self.nodes[index] for index in request.forward):
            for storage in (blob.data_storage for blob in node.bottoms):
                if storage not in written and storage.hidden is not None:
                    raise node.layer.place.error(f"a pass cannot start here: {storage.hidden}")
            written.update(blob.data_storage for blob in node.tops)

    def _give_back_memory(self) -> None:
        if self.budget.has_shrunk():
            for prepared in self._prepared.values():
                _release(prepared, 1 << 20)
            self.workspace.release()
            self.budget.trim()


def _record(timings: list[Timing], executable: Executable, op: Op, seconds: float) -> None:
    timings.append(Timing(op.layers, op.direction, seconds, executable.is_compiled(op)))


def _release(prepared: _Prepared, binding_bytes: int) -> None:
    for part in prepared.parts:
        if isinstance(part, _Stage):
            part.release(binding_bytes)
