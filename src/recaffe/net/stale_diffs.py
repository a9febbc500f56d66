"""Keeping what an earlier backward pass left in a diff out of a later one that starts midway.

Such a pass takes in the diffs of all blobs whose readers lie above its start. One of those counts
if it has been computed and not yet passed down, or if a script has changed it. Otherwise it is
left over from another call, and is cleared. The start layer's own tops count as they are.
"""

from collections.abc import Sequence

from recaffe.backends.storage import Storage
from recaffe.net.dataflow import Edge


class StaleDiffs:
    def __init__(self, edges: Sequence[Edge]) -> None:
        found = [
            (
                edge.blob.diff_storage,
                edge.writer.layer.index,
                edge.reader.layer.index,
                bool(edge.writer.loss_weights[edge.top]),
            )
            for edge in reversed(edges)
            if edge.writer.needs_backward
        ]
        can_enter = {
            diff for diff, writer, reader, is_loss in found if is_loss or reader > writer + 1
        }
        for diff in can_enter:
            diff.watched = True
        #: Each diff, the layers that take it and compute it, and whether a loss weight is added.
        self._edges = [edge for edge in found if edge[0] in can_enter]
        #: The version that a backward pass left, and the layer that has yet to take it, if any.
        self._left: dict[Storage, tuple[int, int | None]] = {}

    def after_forward(self, layers: range) -> None:
        for diff, writer, _, _ in self._edges if self._left else ():
            if writer in layers and diff in self._left:
                self._left[diff] = self._left[diff][0], None

    def before_backward(self, layers: range) -> None:
        for diff, writer, reader, is_loss in self._edges:
            enters = writer in layers and reader not in layers and (is_loss or writer + 1 in layers)
            if enters and diff in self._left:
                diff.notice_writes()
                version, taker = self._left[diff]
                if version == diff.version and taker != writer:
                    diff.clear()

    def after_backward(self, layers: range, finished: bool = True) -> None:
        for diff, writer, reader, is_loss in self._edges if layers else ():
            if reader in layers or (is_loss and writer in layers):
                if diff.exposed:
                    diff.notice_writes()
                self._left[diff] = (
                    diff.version,
                    writer if finished and writer not in layers else None,
                )
            elif writer in layers and diff in self._left:
                self._left[diff] = self._left[diff][0], None
