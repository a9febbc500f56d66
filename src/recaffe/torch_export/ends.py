"""The part of a net that becomes a module: its inputs, its outputs and the layers between."""

from collections.abc import Sequence
from dataclasses import dataclass

from recaffe.errors import Error, did_you_mean
from recaffe.graph import Port
from recaffe.graph.wiring import AUTOMATIC_TOP
from recaffe.layers.data_memory import DummyData
from recaffe.net import Network
from recaffe.torch_export.rule import rules

_WRITE_FILES = ("HDF5Output", "MatWrite")


@dataclass
class Ends:
    """The ports are never those of inserted Split layers."""

    inputs: list[Port]
    outputs: dict[str, Port]
    #: The indices of the layers that are translated.
    layers: list[int]
    #: The weight in the net's loss of each output that has one.
    loss_weights: dict[str, float]


def origin(network: Network, port: Port) -> Port:
    """The top itself, or the one that an inserted Split has it from."""
    is_branch = network.splits.layers[port.layer].inserted
    return network.wiring.sources[port.layer][0] if is_branch else port


def sources(network: Network, index: int) -> list[Port]:
    return [origin(network, port) for port in network.wiring.sources[index]]


def name_of(network: Network, port: Port) -> str:
    name = network.blob_names[network.wiring.tops[port.layer][port.slot]]
    return (network.layers[port.layer].name or "loss") if name == AUTOMATIC_TOP else name


def find_ends(
    network: Network, inputs: Sequence[str] = (), outputs: Sequence[tuple[str, Port]] = ()
) -> Ends:
    """Without `inputs` and `outputs` it is the whole net. Other inputs follow the given ones."""
    supplied = {name_of(network, port): port for port in _tops(network) if _is_fed(network, port)}
    starts = [supplied.get(name) or port for name, port in named_ports(network, inputs)]
    ends = [(name, origin(network, port)) for name, port in outputs] or _outputs(network)
    if starts and not outputs:
        ends = [(name, port) for name, port in ends if _needed(network, [port], []) & {*starts}]
    if not ends:
        raise Error("the net has no output. Name one with the outputs option.")
    needed = _needed(network, [port for _, port in ends], starts)
    for name in (name for name, port in zip(inputs, starts, strict=True) if port not in needed):
        raise Error(f"none of the outputs {list(dict(ends))} is computed from the input {name!r}.")
    if not inputs and not outputs:
        needed = set(_tops(network))
    fed = starts + [port for port in supplied.values() if port in needed and port not in starts]
    named: dict[str, Port] = {}
    for name, port in ends:
        while name in named:
            name += "_"
        named[name] = port
    weights = _loss_weights(network)
    return Ends(
        fed,
        named,
        sorted({port.layer for port in needed - set(fed)}),
        {name: weights[port] for name, port in named.items() if port in weights},
    )


def named_ports(network: Network, names: Sequence[str]) -> list[tuple[str, Port]]:
    """Each blob's last value, or else the first top of the layer of that name."""
    if len(set(names)) < len(names):
        raise Error(f"the names in {list(names)} must differ.")
    ports = {network.layers[port.layer].name: port for port in _tops(network) if not port.slot}
    ports |= {name_of(network, port): port for port in _tops(network)}
    for name in (name for name in names if name not in ports):
        raise Error(f"the net has no blob {name!r}.{did_you_mean(str(name), ports)}")
    return [(name, ports[name]) for name in names]


def _tops(network: Network) -> list[Port]:
    return [
        Port(index, slot)
        for index, spec in enumerate(network.splits.layers)
        for slot in range(0 if spec.inserted else len(network.wiring.tops[index]))
    ]


def _is_fed(network: Network, port: Port) -> bool:
    """Whether it is of an Input layer, or of one that reads or draws data."""
    node = network.nodes[port.layer]
    if type(node.layer) is DummyData:
        return any(
            each.type != "constant" for each in node.layer.param.dummy_data_param.data_filler
        )
    return not (node.bottoms or node.layer.blobs or type(node.layer) in rules)


def _outputs(network: Network) -> list[tuple[str, Port]]:
    """Caffe's own; then what else counts in the loss, and what the net would write to files."""
    last: dict[int, Port] = {}
    for index, blobs in enumerate(network.wiring.tops):
        last.update((blob, Port(index, slot)) for slot, blob in enumerate(blobs))
    ends = [(network.blob_names[blob], origin(network, last[blob])) for blob in network.outputs]
    others = list(_loss_weights(network))
    for layer in (layer for layer in network.layers if layer.type in _WRITE_FILES):
        others += sources(network, layer.index)
    if not ends and not others:
        others = sources(network, len(network.layers) - 1)[:1] if network.layers else []
    known = {port for _, port in ends}
    return ends + [
        (name_of(network, port), port) for port in dict.fromkeys(others) if port not in known
    ]


def _loss_weights(network: Network) -> dict[Port, float]:
    return {
        origin(network, Port(index, slot)): weight
        for index, node in enumerate(network.nodes)
        for slot, weight in enumerate(node.loss_weights)
        if weight
    }


def _needed(network: Network, ends: Sequence[Port], starts: Sequence[Port]) -> set[Port]:
    """These tops, and those that they are computed from, back to `starts` at most."""
    found, waiting = set(), list(ends)
    while waiting:
        if (port := waiting.pop()) not in found:
            found.add(port)
            waiting += () if port in starts else sources(network, port.layer)
    return found
