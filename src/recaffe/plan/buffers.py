"""A lean plan's memory: blobs whose lives do not overlap take turns in the same buffers."""

import bisect
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from recaffe.backends.storage import Memory, Storage
from recaffe.backends.tensor import Tensor
from recaffe.blob import Blob
from recaffe.plan.steps import Step

_DROPPED = (
    "this blob's memory has been reused, because the net is lean. Only inputs, outputs and losses "
    "can be read; build the net without lean=True to read every blob."
)


@dataclass
class _Life:
    """The first and the last step that touch a storage."""

    first: int
    last: int


def share_buffers(steps: Sequence[Step], droppable: Collection[Blob], backward: bool) -> None:
    """Give every blob that the steps write either a turn in a shared buffer, or its own."""
    nodes = [node for step in steps for node in step.nodes]
    written = [blob for node in nodes for blob in node.tops]
    touched = written + [blob for node in nodes for blob in node.bottoms]
    kept = [blob for blob in touched if blob not in droppable]
    stand_ins = [stand_in for node in nodes for _, stand_in in node.saves]

    timeline = [step.forward_tensors() for step in steps]
    if backward:
        timeline += [step.backward_tensors() for step in reversed(steps)]
    lives: dict[Storage, _Life] = {}
    for time, tensors in enumerate(timeline):
        for tensor in tensors:
            lives.setdefault(tensor.storage, _Life(time, time)).last = time
    parts = set()
    for blob in written:
        if blob.values.part_of is not None:
            parts.add(blob.values.storage)
            whole = lives[blob.values.part_of[0].storage]
            whole.first = min(whole.first, lives[blob.values.storage].first)

    # Data and diffs never share, so that a second backward pass finds the data as it was.
    values = _storages(blob.values for blob in written + stand_ins)
    _assign(values, _storages(blob.values for blob in kept), lives, parts)
    gradients = _storages(blob.gradient for blob in written)
    _assign(gradients, _storages(blob.gradient for blob in kept), lives, ())


def intact_storages(steps: Sequence[Step]) -> set[Storage]:
    """The storages of data that no later step of the forward pass has written over."""
    tenants = {}
    for step in steps:
        for tensor in step.forward_tensors():
            if tensor.part_of is None:
                tenants[tensor.storage.memory] = tensor.storage
    return set(tenants.values())


def _storages(tensors: Iterable[Tensor]) -> dict[Storage, None]:
    """A set that keeps its order, so that every run assigns the same buffers."""
    return dict.fromkeys(tensor.storage for tensor in tensors)


def _assign(
    storages: Collection[Storage],
    kept: Collection[Storage],
    lives: dict[Storage, _Life],
    unshared: Collection[Storage],
) -> None:
    sharing = []
    for storage in storages:
        if storage in kept:
            if storage.dropped is not None:
                storage.dropped = None
                storage.move_to(Memory(storage.capacity))
            continue
        storage.dropped = _DROPPED
        if storage in lives and storage not in unshared:
            sharing.append(storage)
        else:
            storage.move_to(Memory(storage.capacity))

    # Largest first, each into the first buffer that is free for its whole life. Trying only the
    # newest buffers keeps this linear for very long nets.
    buffers: list[tuple[Memory, list[tuple[int, int]]]] = []
    for storage in sorted(sharing, key=lambda storage: -storage.capacity):
        span = (lives[storage].first, lives[storage].last)
        for memory, spans in buffers[-64:]:  # noqa: B007 (the last one tried is the one taken)
            index = bisect.bisect(spans, span)
            after_previous = index == 0 or spans[index - 1][1] < span[0]
            if after_previous and (index == len(spans) or span[1] < spans[index][0]):
                spans.insert(index, span)
                break
        else:
            memory = Memory(storage.capacity)
            buffers.append((memory, [span]))
        storage.move_to(memory)
