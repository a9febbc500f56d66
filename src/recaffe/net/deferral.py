"""Deferral: when a default net's forward pass may leave its inner blobs to a `Replay`.

The pass then runs as a lean net's does. That is tried for the layers before the first that is not
lowered, in a net that has no backward pass. Whatever is decided here, scripts see the same numbers.
"""

import itertools
import math
from collections.abc import Callable, Collection, Sequence

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.net.node import Node
from recaffe.net.replay import Replay
from recaffe.schedule.program import Schedule, Segment

#: Each try may cost a replay and a new schedule. A script that uses them up gets ordinary passes.
_TRIES = 4
NOTHING: frozenset[Storage] = frozenset()


class Deferral:
    def __init__(self, nodes: Sequence[Node], readable: Collection[Blob], subject: str) -> None:
        self._nodes = list(itertools.takewhile(lambda node: node.layer.is_lowered, nodes))
        later = [blob for node in nodes[len(self._nodes) :] for blob in node.bottoms]
        #: The storages that only these layers use, each with one of its blobs.
        self._inner = {blob.data_storage: blob for node in self._nodes for blob in node.tops}
        for blob in (*readable, *later):
            self._inner.pop(blob.data_storage, None)
        self._shapes: object = None
        self._subject, self._tries = subject, _TRIES
        self._skipped = NOTHING
        #: The only one that may owe anything.
        self._replay: Replay | None = None
        self._is_refused = False

    def choose(self, is_plain: bool) -> frozenset[Storage]:
        """The storages that the next pass may skip. A plain one is whole, forward and unwatched.

        Before any other, the blobs of the last pass are put in place.
        """
        replay = self._replay
        if is_plain and (self._is_refused if replay is None else replay.is_ready):
            return self._skipped
        if is_plain and self._tries and self._inner and not self._has_held_parameters():
            self._tries -= 1
            self._skipped = frozenset(storage for storage in self._inner if not storage.observed)
            if self._skipped:
                return self._skipped
        if replay is not None:
            if not is_plain:  # A plain one is about to overwrite them all.
                replay.settle()
            self._drop()
        return NOTHING

    def keep(self, storage: Storage) -> None:
        """Have the next passes store it."""
        storage.observed = True
        if self._replay is not None and storage.pending is self._replay:
            self._replay.is_ready = False

    def plan(self, lowered: Schedule, skipped: Collection[Storage]) -> Replay | None:
        """`None` if the first segment draws random numbers, or has state: it cannot run twice."""
        segment = lowered[0]
        assert isinstance(segment, Segment)
        inputs = [blob for node in self._nodes if not node.bottoms for blob in node.tops]
        known = {blob.data_storage for blob in inputs}
        known.update(blob.data_storage for node in self._nodes for blob in node.layer.blobs)
        learns = any(slot.parameter for slot in segment.stores)
        if segment.preludes or learns or not known.issuperset(segment.loads.values()):
            self._is_refused = True
            return None
        return Replay(self._nodes, inputs, skipped, self._subject)

    def run(self, replay: Replay, shapes: object, run: Callable[[], None]) -> None:
        """Run the first segment. `shapes` is one object for as long as its blobs keep theirs."""
        if replay is not self._replay:
            self._drop()
            self._replay = replay
        if shapes is not self._shapes:
            # A storage's capacity decides how long the arrays that scripts take will follow it.
            for storage, blob in self._inner.items():
                storage.reserve(math.prod(blob.dims))
            self._shapes = shapes
        replay.record(run)

    def _drop(self) -> None:
        if self._replay is not None:
            self._replay.cancel()
        self._replay = None

    def _has_held_parameters(self) -> bool:
        return any(blob.data_storage.held for node in self._nodes for blob in node.layer.blobs)
