"""Running a stretch of steps again without Python.

Between two kernels, Python takes some microseconds to find the next one, while every core but one
waits. That is a tenth of a small net's time. So once a stretch of steps has settled, a backend that
can do so records it, and later passes replay the recording for as long as all that it relied on
still holds: the shapes, the parameters, and the buffers with their layouts.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from recaffe.backends.storage import Storage
from recaffe.blob import ShapeClock
from recaffe.plan.steps import Step


@runtime_checkable
class Recorder(Protocol):
    def record(self, work: Callable[[], None]) -> Callable[[], None] | None:
        """Do the work, and return a way to do the same to the same addresses, if there is one."""


class _Copies(NamedTuple):
    """Where a storage's copies are, and which of them are current."""

    storage: Storage
    host: Any
    native: Any
    host_current: bool
    native_current: bool

    @classmethod
    def of(cls, storage: Storage) -> "_Copies":
        storage.notice_user_writes()
        current = storage.host_current, storage.native_current
        return cls(storage, storage.host, storage.native, *current)


class Stretch:
    """Consecutive replayable steps. `run_step` runs one of them in the ordinary way."""

    def __init__(
        self, steps: Sequence[Step], clock: ShapeClock, run_step: Callable[[Step], Any]
    ) -> None:
        self.steps = steps
        self.clock = clock
        self.run_step = run_step
        self.layers = [node.layer for step in steps for node in step.nodes if node.layer.blobs]
        nodes = [node for step in steps for node in step.nodes]
        self.blobs = list({blob for node in nodes for blob in (*node.bottoms, *node.tops)})
        self.blobs += [blob for layer in self.layers for blob in layer.blobs]
        self._ticks = -1
        self._shapes: list[Any] = []
        self.forget()

    def forget(self) -> None:
        self._replay: Callable[[], None] | None = None
        self._recordable = True
        self._circumstances: list[Any] = []
        self._inputs: list[_Copies] = []
        self._results: list[_Copies] = []
        self._buffers: list[Any] = []

    def forward(self) -> None:
        circumstances = self._current_circumstances()
        if circumstances != self._circumstances:
            self.forget()
            self._run()
            self._circumstances = self._current_circumstances()
        elif self._replay is not None and self._buffers_are_as_recorded():
            self._replay()
            for storage, _, _, host_current, native_current in self._results:
                storage.wrote(host_current, native_current)
        elif self._recordable:
            self._record()
        else:
            self._run()

    def _run(self) -> None:
        for step in self.steps:
            self.run_step(step)

    def _current_circumstances(self) -> list[Any]:
        # A detector's last layer changes shape in every pass, which is nothing to the others.
        if self._ticks != self.clock.ticks:
            self._ticks = self.clock.ticks
            self._shapes = [(blob.dims, blob.values.storage) for blob in self.blobs]
        circumstances: list[Any] = [self._shapes]
        for layer in self.layers:
            for blob in layer.blobs:
                storage = blob.values.storage
                if storage.exposed:
                    storage.notice_user_writes()
                circumstances += storage.version, storage.layout
        return circumstances

    def _buffers_are_as_recorded(self) -> bool:
        for storage, host, native, host_current, native_current in self._inputs:
            storage.notice_user_writes()
            if (host_current, native_current) != (storage.host_current, storage.native_current):
                return False
            if (host_current and host is not storage.host) or native is not storage.native:
                return False
        for storage, host, native, host_current, _ in self._results:
            if (host_current and host is not storage.host) or native is not storage.native:
                return False
        return True

    def _record(self) -> None:
        inputs: dict[Storage, None] = {}
        written: dict[Storage, None] = {}
        for step in self.steps:
            if step.first.bottoms and not step.first.shares_values:
                read = (tensor.storage for tensor in step.read_tensors())
                inputs.update((storage, None) for storage in read if storage not in written)
                written.update((tensor.storage, None) for tensor in step.written_tensors())
        self._inputs = [_Copies.of(storage) for storage in inputs]
        self._replay = None
        if any(storage.is_zero for storage in inputs):
            self._run()
            return
        parameters = [blob.values.storage for layer in self.layers for blob in layer.blobs]
        packed = [(storage, storage.native) for storage in parameters]
        replay = self.steps[0].first.layer.backend.record(self._run)  # type: ignore[attr-defined]
        # Tied weights that two layers pack differently are packed again in every pass.
        if all(storage.native is native for storage, native in packed):
            self._replay = replay
        self._recordable = self._replay is not None
        self._results = [_Copies.of(storage) for storage in written]
        # The recording has bare addresses, so whatever they point to must stay allocated.
        self._buffers = [_Copies.of(storage) for storage in (*inputs, *parameters)]
