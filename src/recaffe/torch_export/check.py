"""Running generated source with its state dict, and comparing it with the net."""

from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from recaffe.errors import printable
from recaffe.export.comparison import Arrays, compare_at_sizes, watched_ports
from recaffe.graph import Port
from recaffe.net import Network
from recaffe.schedule.values import Shape
from recaffe.torch_export.building import plain_torch
from recaffe.torch_export.ends import name_of, origin
from recaffe.torch_export.translate import Translation


def check(
    network: Network,
    translation: Translation,
    written: ModuleType,
    weights: Path,
    sizes: list[dict[str, Shape]],
) -> list[float]:
    """The largest error for each set of input shapes. Raises at a mismatch."""
    drawn = [port for step in translation.steps if step.is_random for port in step.tops]
    # The tops of layers that draw their data, which the module takes as inputs.
    supplied = [port for port in translation.inputs if network.layers[port.layer].type != "Input"]
    drawn += supplied
    watched = {*translation.ends.outputs.values(), *watched_ports(network), *drawn}
    watched.update(source for port in drawn for source in network.wiring.sources[port.layer])
    states = network.state_of_layers()

    def run(inputs: Arrays, everything: bool) -> dict[Port, np.ndarray]:
        network.restore_layers(states)  # Each run loads the module afresh.
        for port in supplied:
            network.forward(port.layer, port.layer)
            values = network.nodes[port.layer].tops[port.slot].values.read_host()
            inputs = inputs | {name_of(network, port): values.copy()}
        with plain_torch(), torch.no_grad():
            found = _run(network, translation, written, weights, inputs)
        ports = found if everything else {origin(network, port) for port in watched}
        return {port: found[port].numpy() for port in ports if port in found}

    return compare_at_sizes(network, sizes, run, "PyTorch", drawn)


def _run(
    network: Network, translation: Translation, written: ModuleType, weights: Path, inputs: Arrays
) -> dict[Port, Any]:
    """The inner blobs come from `forward`'s statements one by one, and the outputs from a call."""
    given = {
        str(name): torch.from_numpy(inputs[name_of(network, port)])
        for port, name in translation.inputs.items()
    }
    scope = {**vars(written), **given, **dict.fromkeys(translation.optional)}
    scope["self"] = written.load(weights)
    found = {port: given[name] for port, name in translation.inputs.items()}
    torch.default_generator.manual_seed(0)
    for step in translation.steps:
        try:
            exec(step.statement, scope)
        except (ArithmeticError, LookupError, RuntimeError, ValueError) as failure:
            layer = network.layers[next(iter(step.tops)).layer]
            raise layer.place.error(f"PyTorch cannot run it: {printable(str(failure))}") from None
        found |= {port: scope[name] for port, name in step.tops.items()}
    module, ends = written.load(weights), translation.ends.outputs
    torch.default_generator.manual_seed(0)
    results = module(*given.values())
    found.update(zip(ends.values(), results.values() if len(ends) > 1 else [results], strict=True))
    return found
