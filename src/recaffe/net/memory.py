"""A net's memory: refusing what cannot fit before the system kills the process, and giving back
what a large input once took."""

import contextlib
import gc
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from recaffe.backends import Backend
from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.layer import Reads
from recaffe.net.node import Node
from recaffe.schedule.program import Call, Schedule
from recaffe.schedule.values import Shape

_BYTES_PER_NUMBER = 4
#: No schedule needs more numbers than this for each one in a blob: data, diff and saved values.
_MOST_COPIES = 6
#: Less than this is not worth counting, or giving back.
_SMALL_BYTES = 32 << 20
_ADVICE = "Use a smaller batch (iter_size makes up for it) or smaller images."


class Budget:
    def __init__(self, nodes: Sequence[Node], blobs: Sequence[Blob], subject: str) -> None:
        self.nodes, self.blobs, self.subject = nodes, blobs, subject
        #: The most that the blobs have held since memory was last given back.
        self._most = 0
        #: Large storages that could not be cut down then, because a script held them.
        self.pinned: list[Storage] = []

    def surely_fits(self, backend: Backend) -> bool:
        parameters = [blob for node in self.nodes for blob in node.layer.blobs]
        return (_bytes(self.blobs) + _bytes(parameters)) * _MOST_COPIES < backend.memory()[0]

    def check_before(self, shapes: Iterable[Shape], schedule: Schedule, backend: Backend) -> None:
        """The last part of a schedule is about to run on blobs of these new shapes."""
        is_large = sum(map(math.prod, shapes)) * _BYTES_PER_NUMBER > _SMALL_BYTES
        if is_large and not self.surely_fits(backend):
            self.check(schedule, backend)

    def check(self, schedule: Schedule, backend: Backend) -> None:
        uses = self.uses(schedule, backend)
        needed = sum(math.prod(shape) for shape, _ in uses) * _BYTES_PER_NUMBER
        available, owner = backend.memory()
        if needed > available:
            largest = sorted(uses, key=lambda use: -math.prod(use[0]))[:3]
            raise Error(
                f"{self.subject} needs {_size(needed)} of memory, but {owner} can have at "
                f"most {_size(available)}. Its largest blobs are:\n"
                + "".join(
                    f"  {label}, {shape}: {_size(math.prod(shape) * _BYTES_PER_NUMBER)}\n"
                    for shape, label in largest
                )
                + _ADVICE
            )

    def uses(
        self, schedule: Schedule, backend: Backend, left_out: Collection[Storage] = ()
    ) -> list[tuple[Shape, str]]:
        """The arrays that a schedule needs at once, each with words for it."""
        names, slots = slot_names(self.nodes), dict[Any, Shape]()
        workspace: list[tuple[Shape, str]] = []
        for part in schedule:
            if isinstance(part, Call):
                slots.update(() if part.layer is None else _used_by(self.nodes[part.layer], part))
                continue
            slots.update((slot, value.size()) for value, slot in part.loads.items())
            slots.update((slot, v.size()) for slot, v in part.stores.items() if v is not None)
            writers = {y: op.layers for op in part.ops for y in op.outputs}
            temporary = [
                (v.size(), self._label(writers.get(v, ()))) for v in backend.footprint(part)
            ]
            workspace = max(
                workspace, temporary, key=lambda uses: sum(math.prod(s) for s, _ in uses)
            )
        return [
            (shape, names.get(slot, "a saved value"))
            for slot, shape in slots.items()
            if slot not in left_out
        ] + workspace

    def has_shrunk(self) -> bool:
        present = _bytes(self.blobs)
        self._most = max(self._most, present)
        is_let_go = not all(storage.held for storage in self.pinned)
        return is_let_go or self._most > max(4 * present, present + _SMALL_BYTES)

    def trim(self) -> None:
        """Cut every storage down to what it holds now."""
        pinned = []
        for node in self.nodes:
            for storage, count in _counts(node):
                storage.trim(count)
                if storage.capacity > 4 * count:
                    pinned.append(storage)
        self._most, self.pinned = _bytes(self.blobs), pinned

    def _label(self, layers: Sequence[int]) -> str:
        return f"a result of layer {self.nodes[layers[-1]].layer.name!r}" if layers else "a copy"


def slot_names(nodes: Sequence[Node]) -> dict[Storage, str]:
    """Words for each of a net's storages. Of several layers that have one, the first names it."""
    names = {}
    for node in reversed(nodes):
        layer, name = node.layer, node.layer.name
        for top, blob in zip([*layer.param.top, "(automatic)"], node.tops, strict=False):
            names[blob.data_storage] = f"{top!r} of layer {name!r}"
            names[blob.diff_storage] = f"the diff of {top!r} of layer {name!r}"
        for index, blob in enumerate(layer.blobs):
            names[blob.data_storage] = f"parameter {index} of layer {name!r}"
            names[blob.diff_storage] = f"the diff of parameter {index} of {name!r}"
        tops = node.saved_tops if node.reads_in_backward(Reads.TOPS) else {}
        for side, saved in (("top", tops), ("bottom", node.saved_bottoms)):
            names.update((slot, f"saved {side} {i} of layer {name!r}") for i, slot in saved.items())
        names.update(
            (slot, f"saved {what} of layer {name!r}") for what, slot in layer.saved.items()
        )
        names.update((buffer.storage, f"a buffer of layer {name!r}") for buffer in layer.buffers)
    return names


def _used_by(node: Node, call: Call) -> Iterator[tuple[Storage, Shape]]:
    for blob in node.blobs():
        yield blob.data_storage if call.direction == "forward" else blob.diff_storage, blob.dims
    yield from ((buffer.storage, buffer.shape) for buffer in node.layer.buffers)


def _counts(node: Node) -> Iterator[tuple[Storage, int]]:
    for blob in node.tops:
        yield from ((blob.data_storage, blob.count), (blob.diff_storage, blob.count))
    for blobs, saved in ((node.bottoms, node.saved_bottoms), (node.tops, node.saved_tops)):
        yield from ((storage, blobs[index].count) for index, storage in saved.items())
    yield from ((buffer.storage, buffer.count) for buffer in node.layer.buffers)
    # None of the values that layers save is larger than their largest blob.
    largest = max((blob.count for blob in node.blobs()), default=0)
    yield from ((storage, largest) for storage in node.layer.saved.values())


def _bytes(blobs: Iterable[Blob]) -> int:
    return sum(map(math.prod, [blob.dims for blob in blobs])) * _BYTES_PER_NUMBER


def out_of_memory(error: MemoryError, subject: object, activity: str) -> Exception:
    """What to raise when temporary arrays do not fit; `Budget` cannot count those."""
    if getattr(error, "located", False):  # It came from a user's layer, and stays as it is.
        return error
    detail = f" ({error})" if str(error) else ""
    worded = Error(f"{subject} ran out of memory in {activity}{detail}. {_ADVICE}")
    worded.located = True
    return worded


class _Resumer:
    """Turns the collector on when it dies, which Ctrl-C can put off but not prevent."""

    __del__ = staticmethod(gc.enable)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Building makes many objects and no garbage. With Python's cyclic collector walking them again
    and again, ten times as many layers took nineteen times as long."""
    resumer = _Resumer() if gc.isenabled() else None
    try:
        gc.disable()
        yield
    finally:
        del resumer


def _size(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.1f} MiB"
