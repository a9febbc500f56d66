"""The diffs that a backward pass starts from, and what is said when they are zeros or lost."""

from collections.abc import Collection, Iterator, Sequence

from recaffe.backends.storage import Storage
from recaffe.errors import warn
from recaffe.graph import Wiring
from recaffe.net.node import Node


def _entering(nodes: Sequence[Node], wiring: Wiring, layers: range) -> Iterator[tuple[Node, int]]:
    """The tops that no layer of the pass reads."""
    read = {source for index in layers for source in wiring.sources[index]}
    for index in layers:
        node = nodes[index]
        for top in range(len(node.tops)) if node.needs_backward else ():
            if (index, top) not in read:
                yield node, top


def refuse_lost_diffs(
    nodes: Sequence[Node], wiring: Wiring, layers: range, lost: Collection[Storage]
) -> None:
    for node, top in _entering(nodes, wiring, layers):
        if (diff := node.tops[top].diff_storage) in lost:
            raise node.layer.place.error(f"a backward pass cannot start here: {diff.hidden}")


def warn_of_zero_diffs(nodes: Sequence[Node], wiring: Wiring, layers: range) -> None:
    """A loss, or a user's layer, may make a gradient without reading a diff."""
    for node in (nodes[index] for index in layers):
        is_source = node.losses or node.layer.is_loss or node.layer.keeps_blobs or not node.tops
        if node.needs_backward and is_source and node.layer.type != "Silence":
            return
    tops = list(_entering(nodes, wiring, layers))
    if tops and not any(node.tops[top].gradient.read_host().any() for node, top in tops):
        node, top = tops[-1]
        name = wiring.blob_names[wiring.tops[node.layer.index][top]]
        warn(
            "backward starts from diffs that are all zero, so every gradient will be zero. Write "
            f"one first, as in net.blobs[{name!r}].diff[...] = 1, or pass it as a keyword."
        )
