"""Replay: computing afterwards the blobs that a forward pass did not store.

It has copies of that pass's inputs, and builds layers of its own, so nothing that happens to the
net in between concerns it. Only the parameters are not copied: their storages call `settle` before
they are changed or lent. That may be in any thread, so it never takes a net's lock.
"""

import dataclasses
import math
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.protocol import Workspace
from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.errors import Place
from recaffe.layer import Layer
from recaffe.locks import Lock
from recaffe.net.memory import Budget, collector_paused, out_of_memory
from recaffe.net.node import Node
from recaffe.net.scheduling import Request, Scheduler
from recaffe.schedule.passes import optimize
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Shape


class _Recipe(NamedTuple):
    """What it takes to build a node again. Blobs are given by number."""

    kind: type[Layer]
    param: Any
    place: Place
    bottoms: list[int]
    tops: list[int]
    shares_values: bool
    parameters: list[Storage]


class Replay:
    """For the first `nodes` of a net, which read `inputs` and leave out the `skipped` storages.

    Those storages keep it alive, as a script may keep a blob longer than its net. It refers to them
    weakly, so that all goes when the last of them does.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        inputs: Sequence[Blob],
        skipped: Collection[Storage],
        subject: str,
    ) -> None:
        blobs = {blob: None for node in nodes for blob in node.tops}
        numbers = {blob: number for number, blob in enumerate(blobs)}
        self._recipes = [
            _Recipe(
                type(node.layer),
                node.layer.param,
                node.layer.place,
                [numbers[blob] for blob in node.bottoms],
                [numbers[blob] for blob in node.tops],
                node.shares_values,
                [blob.data_storage for blob in node.layer.blobs],
            )
            for node in nodes
        ]
        self._parameters = [blob for node in nodes for blob in node.layer.blobs]
        self._inputs = [(numbers[blob], blob) for blob in inputs]
        self._skipped = {
            numbers[blob]: weakref.ref(blob.data_storage)
            for blob in blobs
            if blob.data_storage in skipped
        }
        self._blob_count, self._subject, self._lock = len(blobs), subject, Lock()
        self._context = dataclasses.replace(nodes[0].layer.context)
        self._copies = [np.empty(0) for _ in inputs]
        #: The shapes of the inputs in the last pass, as long as its blobs are owed.
        self._owed: list[Shape] | None = None
        #: Whether the storages are all set to call `settle`, and none has.
        self.is_ready = False

    def record(self, run: Callable[[], None]) -> None:
        """Run the pass, and owe its blobs in place of the last one's."""
        with self._lock.held:
            self._owed = None
            if not self.is_ready:
                self._get_ready()
            shapes, copies = [], self._copies
            for position, (_, blob) in enumerate(self._inputs):
                shapes.append(blob.dims)
                count = math.prod(blob.dims)
                values = blob.data_storage.read(count).array[:count]
                if copies[position].size == count:
                    copies[position][...] = values
                else:
                    copies[position] = values.copy()
            run()
            self._owed = shapes
            if not self.is_ready:
                self.settle()

    def settle(self) -> None:
        """Compute the blobs, if they are owed. If that is cut short, they still are."""
        with self._lock.held:
            self.is_ready = False
            if self._owed is not None:
                try:
                    self._compute(self._owed)
                except MemoryError as error:
                    raise out_of_memory(error, self._subject, "a forward pass") from error.__cause__
            self.cancel()

    def cancel(self) -> None:
        """Owe nothing any more."""
        with self._lock.held:
            self.is_ready = False
            self._owed = None
            self._copies = [np.empty(0) for _ in self._copies]
            for storage in self._storages().values():
                if storage.pending is self:
                    storage.pending = None

    def _storages(self) -> dict[int, Storage]:
        return {number: found for number, ref in self._skipped.items() if (found := ref())}

    def _get_ready(self) -> None:
        """It stays unready if a script holds an array, through which it can act unnoticed."""
        skipped = self._storages().values()
        parameters = {blob.data_storage: blob.count for blob in self._parameters}
        for storage, count in parameters.items():
            storage.reserve(count)
            storage.notice_writes()
            storage.add_dependent(self)
        for storage in skipped:
            storage.pending = self
            if not storage.observed:
                storage.discard()
        is_held = any(storage.held or not storage.parameter for storage in parameters)
        self.is_ready = not (is_held or any(storage.observed for storage in skipped))

    @np.errstate(all="ignore")
    @collector_paused()
    def _compute(self, shapes: Sequence[Shape]) -> None:
        backend = self._context.backend
        blobs = [Blob((0,), backend) for _ in range(self._blob_count)]
        wanted = self._storages()
        for number, storage in wanted.items():
            blobs[number].data_storage = storage
        nodes = [self._node(index, blobs) for index in range(len(self._recipes))]
        for (number, _), shape, values in zip(self._inputs, shapes, self._copies, strict=True):
            blobs[number].reshape(shape)
            blobs[number].values.assign_host(values)
        for node in nodes:
            node.reshape()
        lowered = Scheduler(nodes, None, backend.dtype).lower(Request(range(len(nodes))))
        others = {blob.data_storage for blob in blobs}.difference(wanted.values())
        schedule = (segment,) = optimize(lowered, others)
        assert isinstance(segment, Segment)
        Budget(nodes, blobs, self._subject).check_before([b.dims for b in blobs], schedule, backend)
        executable = backend.compile(segment, Workspace())
        executable.run(executable.bind())

    def _node(self, index: int, blobs: Sequence[Blob]) -> Node:
        """As the net built it, and at the shapes that it had then."""
        kind, param, place, bottoms, tops, shares_values, parameters = self._recipes[index]
        layer = kind(param, self._context, place, index)
        node = Node(layer, [blobs[number] for number in bottoms], [blobs[n] for n in tops])
        node.shares_values, layer.needs_backward = shares_values, False
        for top in node.tops if shares_values else ():
            top.data_storage = node.bottoms[0].data_storage
        layer.setup(node.bottoms, node.tops)
        for blob, storage in zip(layer.blobs, parameters, strict=True):
            blob.data_storage = storage
        node.reshape()
        return node
