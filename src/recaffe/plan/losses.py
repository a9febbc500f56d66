"""Where gradients enter the backward pass, and where none may leak into it."""

from collections.abc import Sequence

from recaffe.blob import Blob
from recaffe.plan.node import Loss, Node


def route_gradients(nodes: Sequence[Node]) -> None:
    writers: dict[Blob, Node] = {}
    readers: dict[tuple[Node, Blob], int] = {}
    for index, node in enumerate(nodes):
        for blob, propagates in zip(node.bottoms, node.propagate_down, strict=True):
            writer = writers[blob]
            readers[writer, blob] = index
            if writer.needs_backward and not (node.needs_backward and propagates):
                node.silenced.append(blob)
            if writer.needs_backward and writer.layer.passes_values_on and len(writer.tops) > 1:
                writer.branches.append(blob)
        writers.update(dict.fromkeys(node.tops, node))
    for node in nodes:
        for blob, weight in zip(node.tops, node.loss_weights, strict=True):
            if weight:
                reader = readers.get((node, blob))
                private = reader is not None or blob in node.bottoms
                node.losses.append(Loss(blob, weight, private, reader))
