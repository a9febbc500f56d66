"""What a layer's neighbours decide for it: what it shares and saves, and where gradients enter."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.graph import Wiring
from recaffe.layer import Reads
from recaffe.net.node import Loss, Node


class Edge(NamedTuple):
    """A top and its reader. After split insertion it has only one."""

    blob: Blob
    writer: Node
    top: int
    reader: Node
    bottom: int


def edges_of(nodes: Sequence[Node], wiring: Wiring) -> Iterator[Edge]:
    for node, sources in zip(nodes, wiring.sources, strict=True):
        for index, source in enumerate(sources):
            yield Edge(node.bottoms[index], nodes[source.layer], source.slot, node, index)


def last_overwrites(wiring: Wiring) -> dict[int, int]:
    """For each blob that some layer works on in place, the last such layer."""
    layers = enumerate(zip(wiring.bottoms, wiring.tops, strict=True))
    return {blob: index for index, (bottoms, tops) in layers for blob in tops if blob in bottoms}


def share_values(node: Node, blobs: Sequence[int], overwrites: dict[int, int]) -> None:
    """A layer that only passes values on shares its bottom's storage, as in Caffe, unless a layer
    from there on overwrites any of its `blobs`."""
    layer = node.layer
    if layer.passes_values_on and layer.is_lowered and node.bottoms:
        node.shares_values = all(overwrites.get(blob, -1) < layer.index for blob in blobs)
        for top in node.tops if node.shares_values else ():
            top.data_storage = node.bottoms[0].data_storage


def route_gradients(nodes: Sequence[Node], edges: Sequence[Edge]) -> None:
    for blob, writer, _, reader, bottom in edges:
        if writer.needs_backward and not (reader.needs_backward and reader.propagate_down[bottom]):
            reader.silenced.append(blob)
    read = {(edge.writer, edge.top) for edge in edges}
    for node in nodes:
        for top, (blob, weight) in enumerate(zip(node.tops, node.loss_weights, strict=True)):
            if weight:
                is_read = (node, top) in read
                node.losses.append(Loss(blob, weight, is_read or blob in node.bottoms, is_read))


def save_for_backward(edges: Sequence[Edge], readable: Collection[Blob] | None) -> None:
    """A value that backward reads stays in its blob, unless a later layer overwrites it there."""
    for blob, writer, top, reader, bottom in edges:
        layer, is_overwritten = reader.layer, blob in reader.tops
        is_unseen = is_overwritten or not (readable is None or blob in readable)
        if not (is_overwritten or (is_unseen and writer.layer.recomputes)):
            continue
        storage, reads = Storage(layer.backend.dtype), reader.reads_in_backward(Reads.BOTTOMS)
        needs_copy = not (layer.is_lowered or layer.in_place)
        is_needed = reads or needs_copy or writer.reads_in_backward(Reads.TOPS)
        can_recompute = (
            writer.layer.recomputes and writer.layer.is_lowered and writer.needs_backward
        )
        if reads and can_recompute and layer.in_place and layer.is_lowered and bottom == 0:
            reader.recomputer = writer
        elif not (is_overwritten and is_needed):
            continue
        reader.saved_bottoms[bottom] = storage
        if is_overwritten:  # Both save it, since a pass may end or start between them.
            writer.saved_tops[top] = storage


def read_by_backward(nodes: Sequence[Node]) -> set[Storage]:
    """The blobs' own storages that a backward pass reads data from."""
    storages: set[Storage] = set()
    for node in nodes:
        reads = node.layer.backward_reads if node.needs_backward else Reads.NOTHING
        for what, blobs, saved in (
            (Reads.BOTTOMS, node.bottoms, node.saved_bottoms),
            (Reads.TOPS, node.tops, node.saved_tops),
        ):
            if reads & what:
                storages.update(b.data_storage for i, b in enumerate(blobs) if i not in saved)
    return storages
