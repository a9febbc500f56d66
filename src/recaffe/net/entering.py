"""The diffs that a backward pass starts from, and what is said when they are zeros or lost."""

from collections.abc import Collection, Iterator, Sequence

from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.errors import warn
from recaffe.graph import Wiring
from recaffe.net.node import Node


class EnteringDiffs:
    def __init__(self, nodes: Sequence[Node], wiring: Wiring) -> None:
        self._nodes, self._wiring = nodes, wiring
        #: For each pass, the blobs whose diffs are all that its gradients come from, with names.
        self._sources: dict[range, dict[Blob, str]] = {}
        self._has_warned = False

    def refuse_lost(self, layers: range, lost: Collection[Storage]) -> None:
        for node, top in self._entering(layers):
            if (diff := node.tops[top].diff_storage) in lost:
                raise node.layer.place.error(f"a backward pass cannot start here: {diff.hidden}")

    def warn_if_zeros(self, layers: range, every_time: bool) -> None:
        """Once for the net. On a GPU looking means waiting, so not `every_time`."""
        if self._has_warned or (layers in self._sources and not every_time):
            return
        if layers not in self._sources:
            self._sources[layers] = self._find_sources(layers)
        sources = self._sources[layers]
        if sources and not any(map(_has_diff, reversed(sources))):
            self._warn([*sources.values()][-1], layers)

    def _warn(self, name: str, layers: range) -> None:
        weights = [loss.weight for index in layers for loss in self._nodes[index].losses]
        if weights and not any(weights):  # The script has turned its losses off.
            return
        self._has_warned = True
        if weights:
            advice = "A loss's diff holds its weight, so leave that one out when you clear diffs."
        else:
            advice = (
                f"Write one first, as in net.blobs[{name!r}].diff[...] = 1, or pass it as a "
                "keyword. To start from an inner blob's, name its layer as `start`."
            )
        warn(
            "backward starts from diffs that are all zero, so every gradient will be zero. "
            + advice
        )

    def _entering(self, layers: range) -> Iterator[tuple[Node, int]]:
        """The tops that no layer of the pass reads."""
        read = {source for index in layers for source in self._wiring.sources[index]}
        for index in layers:
            node = self._nodes[index]
            for top in range(len(node.tops)) if node.needs_backward else ():
                if (index, top) not in read:
                    yield node, top

    def _find_sources(self, layers: range) -> dict[Blob, str]:
        """Empty if a layer may make a gradient without reading a diff, as a user's can."""
        for node in (self._nodes[index] for index in layers):
            is_users = node.layer.keeps_blobs and (node.bottoms or node.layer.blobs)
            if node.needs_backward and (is_users or any(loss.private for loss in node.losses)):
                return {}
        names, tops = self._wiring.blob_names, self._wiring.tops
        return {
            node.tops[top]: names[tops[node.layer.index][top]]
            for node, top in self._entering(layers)
        }


def _has_diff(blob: Blob) -> bool:
    diff = blob.gradient.read_host().reshape(-1)
    return bool(diff[:256].any() or diff.any())
