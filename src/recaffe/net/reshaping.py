"""Carrying new sizes through the lowered layers of a segment, in a few microseconds for each."""

from collections.abc import Callable, Sequence
from typing import Any

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.net.node import Node
from recaffe.schedule.values import Shape

#: A node, its layer's `reshape` unless that only passes a shape on, its bottoms and its tops, and
#: its `shapes` afterwards.
_Step = tuple[Node, Callable[..., None] | None, list[Blob], list[Blob], list[Shape]]


class Reshaper:
    """`blobs` are all those of the segment.

    Once the nodes have been reshaped with all their checks, later sizes need only the layers' own,
    as long as the parameters' shapes and all ranks stay. A node is then left with `shapes` of the
    right ranks that no blob can have: it reshapes again if anything else asks.
    """

    def __init__(self, nodes: Sequence[Node], blobs: Sequence[Blob]) -> None:
        self._nodes, self._blobs = nodes, blobs
        self._parameters = [blob for node in nodes for blob in node.layer.blobs]
        #: The ranks and the parameters' shapes that passed the checks, and the steps for those.
        self._checked: tuple[Any, Any, list[_Step] | None] = None, None, None

    def run(self, before: Sequence[Shape]) -> tuple[list[Shape], list[int]]:
        """From the blobs' present shapes to their new ones, and those ones' ranks."""
        parameters = [blob.dims for blob in self._parameters]
        ranks, checked, steps = self._checked
        if parameters == checked and list(map(len, before)) == ranks:
            if steps is None:
                steps = self._steps()
                self._checked = ranks, checked, steps
            if _take(steps):
                shapes = [blob.dims for blob in self._blobs]
                if list(map(len, shapes)) == ranks:
                    return shapes, ranks
        for node in self._nodes:
            node.reshape()
        shapes = [blob.dims for blob in self._blobs]
        ranks = list(map(len, shapes))
        self._checked = ranks, parameters, None
        return shapes, ranks

    def _steps(self) -> list[_Step]:
        steps: list[_Step] = []
        for node in self._nodes:
            layer, bottoms, tops = node.layer, node.bottoms, node.tops
            if node.shapes_given or (node.passes_shape_on and tops == bottoms):
                continue
            reshape: Any = None if node.passes_shape_on else layer.reshape
            if node.is_in_place and not (layer.in_place and tops == bottoms):
                reshape = node.reshape_in_place
            unknown = [(-1,) * len(shape) for shape in node.present_shapes()]
            steps.append((node, reshape, bottoms, tops, unknown))
        return steps


def _take(steps: Sequence[_Step]) -> bool:
    """Whether all went well. If not, the nodes will find the same error, and word it."""
    try:
        for node, reshape, bottoms, tops, shapes in steps:
            if reshape is not None:
                node.shapes = []
                reshape(bottoms, tops)
                node.shapes = shapes
            else:
                for top in tops:
                    top.dims = bottoms[0].dims
    except Error:
        return False
    return True
