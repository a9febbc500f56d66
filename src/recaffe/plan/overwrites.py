"""What in-place layers would destroy, and how it is kept.

An in-place layer overwrites a blob that its own backward pass, or that of the layer before it, may
still need. Such a blob gets a stand-in: a private blob with the same diff, which holds the values
as they were. And a layer that only passes values on may share storage with its bottom, unless
either side is overwritten later.
"""

import copy
from collections.abc import Sequence

from recaffe.backends.tensor import Tensor
from recaffe.blob import Blob
from recaffe.layer import Reads
from recaffe.plan.node import Node


def protect_overwritten_values(nodes: Sequence[Node]) -> None:
    writers: dict[Blob, tuple[Node, int]] = {}
    last_overwrite: dict[Blob, int] = {}
    for index, node in enumerate(nodes):
        for slot, blob in enumerate(node.tops):
            if blob in writers:
                last_overwrite[blob] = index
                _keep_if_needed(blob, *writers[blob], node, slot)
            writers[blob] = node, slot
    for index, node in enumerate(nodes):
        if node.layer.passes_values_on:
            blobs = (node.bottoms[0], *node.tops)
            node.shares_values = all(last_overwrite.get(blob, -1) < index for blob in blobs)
        if node.needs_backward and not node.layer.in_place:
            _separate_diffs(node)
        node.follow_shapes()


def _keep_if_needed(blob: Blob, writer: Node, top_slot: int, node: Node, slot: int) -> None:
    # After split insertion the layer that overwrites a value is its only reader.
    if node.layer.in_place and not (
        writer.reads_in_backward(Reads.TOPS) or node.reads_in_backward(Reads.BOTTOMS)
    ):
        return
    stand_in = copy.copy(blob)
    stand_in.values = Tensor(blob.values.backend, blob.dims)
    node.saves.append((blob, stand_in))
    node.kept_bottoms[slot] = writer.kept_tops[top_slot] = stand_in


def _separate_diffs(node: Node) -> None:
    for slot, blob in enumerate(node.tops):
        if blob in node.bottoms:
            top = node.kept_tops[slot] = copy.copy(node.kept_tops[slot])
            top.gradient = Tensor(blob.gradient.backend)
            node.diff_saves.append((blob.gradient, top.gradient))
