"""Diffs that an earlier backward pass left behind, which a partial one must not add in again."""

from collections.abc import Sequence
from typing import NamedTuple

from recaffe.blob import Blob
from recaffe.plan import Node


class _Edge(NamedTuple):
    """A blob with layers between its producer and its reader, where a pass could start."""

    producer: int
    blob: Blob
    reader: int
    #: Whether the producer's own backward pass writes the diff too.
    rewritten: bool


class Leftovers:
    """A diff is used up once its blob's producer has run backward, or the net has run forward."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._edges: list[_Edge] = []
        self._waiting: set[_Edge] = set()
        self._used_up: set[_Edge] = set()
        producers: dict[Blob, int] = {}
        for index, node in enumerate(nodes):
            for blob in node.bottoms:
                producer = nodes[producers[blob]]
                if node.needs_backward and index > producers[blob] + 1:
                    rewritten = blob in producer.bottoms or bool(producer.losses)
                    self._edges.append(_Edge(producers[blob], blob, index, rewritten))
            producers.update(dict.fromkeys(node.tops, index))

    def before_forward(self) -> None:
        self._used_up |= self._waiting
        self._waiting.clear()

    def before_backward(self, start: int, end: int) -> None:
        for edge in self._used_up:
            gradient = edge.blob.gradient
            if end <= edge.producer < start < edge.reader and gradient.storage.unchanged():
                gradient.clear()
                gradient.storage.watch()

    def after_backward(self, start: int, end: int) -> None:
        for edge in self._edges:
            if end <= edge.reader <= start:
                edge.blob.gradient.storage.watch()
                self._used_up.discard(edge)
                self._waiting.add(edge)
            if end <= edge.producer <= start and edge in self._waiting:
                if edge.rewritten:
                    edge.blob.gradient.storage.watch()
                self._waiting.remove(edge)
                self._used_up.add(edge)
