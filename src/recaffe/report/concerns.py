"""Warnings that a run would give later, as far as the definition already shows them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from recaffe.formats import caffe_pb2 as pb
from recaffe.layers.normalization import BatchNorm
from recaffe.net import Network
from recaffe.net.node import Node
from recaffe.report.survey import Gap, Placeholder, Survey
from recaffe.solvers.monitor import has_weights, hidden_layers


def concerns(network: Network, gets_weights: bool) -> Iterator[str]:
    """`gets_weights`: the parameters come from a file or another net, not from the fillers."""
    if isinstance(network, Survey):
        yield from map(about_gap, network.gaps)
        if network.too_big is not None:
            yield str(network.too_big)

    names = Counter(layer.name for layer in network.layers if layer.blobs)
    if repeated := [name for name, count in names.items() if count > 1]:
        yield f"Several layers share the name {_listed(repeated)}. They get weights in order."

    trains = network.state.phase == pb.TRAIN
    is_whole = not any(
        isinstance(node.layer, Placeholder) and node.bottoms for node in network.nodes
    )
    if trains and is_whole and not any(network.marks.layers):
        yield (
            "backward does nothing in this net: no layer that learns feeds a loss. To get "
            "gradients all the same, put `force_backward: true` in its definition."
        )

    unfilled = [] if gets_weights else [n for n in network.nodes if not n.layer.param.blobs]
    zero = [node.layer.name for node in unfilled if trains and _learns_from_zeros(node)]
    if zero and len(zero) < sum(map(has_weights, network.nodes)):  # A last classifier may.
        hidden = {network.layers[index].name for index in hidden_layers(network)}
        zero = [name for name in zero if name in hidden]
    if zero:
        yield (
            f"Unless weights are loaded, training starts from all-zero weights in {_listed(zero)}. "
            'Add weight_filler { type: "xavier" }.'
        )
    if empty := [node.layer.name for node in unfilled if _uses_stored_statistics(node)]:
        yield (
            f"Until weights are loaded, the stored statistics of {_listed(empty)} are empty, and "
            "BatchNorm multiplies its input by 1/sqrt(eps)."
        )


def about_gap(gap: Gap) -> str:
    """Why a layer was not set up, and how to go on."""
    if gap.is_fault:
        return str(gap.error)
    if not gap.tops:
        return f"{gap.error}\nThe other layers have their shapes all the same."
    return (
        f"{gap.error}\nSo the shapes of {_listed(gap.tops)} and all that follows are unknown. "
        f"Supply them as in -shape {gap.tops[0]}=N,C,H,W (in Python, with `shapes`)."
    )


def _learns_from_zeros(node: Node) -> bool:
    """A constant filler that is written out is taken at its word."""
    layer = node.layer
    if not (has_weights(node) and layer.learns[0] and node.needs_backward):
        return False
    filler = layer.fillers.get(0)
    return filler is None or not filler.ListFields()


def _uses_stored_statistics(node: Node) -> bool:
    return isinstance(node.layer, BatchNorm) and not node.layer.uses_batch


def _listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return ", ".join(map(repr, names[:4])) + rest
