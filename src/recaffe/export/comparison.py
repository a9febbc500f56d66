"""Comparing a net with its translation, whatever runs that, on seeded inputs."""

import math
from collections.abc import Callable, Collection

import numpy as np

from recaffe.errors import Error, printable, warn
from recaffe.export.facts import facts_for
from recaffe.export.report import describe
from recaffe.graph import Port
from recaffe.layers.recurrent import Recurrent
from recaffe.net import Network
from recaffe.schedule.values import Shape

#: The largest error that passes, as a share of the largest value in the same blob.
TOLERANCE = 1e-3
Arrays = dict[str, np.ndarray]
#: Runs the translation on some inputs. Gives the outputs and the watched tops, or if its second
#: argument is true all the tops that it has.
Run = Callable[[Arrays, bool], dict[Port, np.ndarray]]


def watched_ports(network: Network) -> set[Port]:
    """The bottoms of the layers that could hide an error."""
    watched = set()
    for node, sources in zip(network.nodes, network.wiring.sources, strict=True):
        decides = facts_for(node.layer).decides
        if decides(node.layer) if callable(decides) else decides:
            watched.update(sources)
    return watched


def compare_at_sizes(
    network: Network,
    sizes: list[dict[str, Shape]],
    run: Run,
    runtime: str,
    drawn: Collection[Port] = (),
) -> list[float]:
    """The largest error for each set of input shapes. Raises at a mismatch.

    Of the tops that are `drawn` at random, only the shapes are compared.
    """
    largest = []
    for shapes in sizes:
        for blob in network.inputs:
            network.blobs[blob].reshape(shapes[network.blob_names[blob]])
        network.reshape()
        inputs = sample_inputs(network)
        errors = _compare(network, inputs, run(inputs, False), drawn)
        largest.append(max(errors.values()))
        if largest[-1] > TOLERANCE:
            raise _blame(network, inputs, run(inputs, True), runtime, drawn)
    return largest


def sample_inputs(network: Network) -> Arrays:
    """Seeded inputs: normal values, or what the `Facts` of a layer that reads them ask for."""
    rng = np.random.default_rng(0)
    shapes = {network.blob_names[blob]: network.blobs[blob].dims for blob in network.inputs}
    inputs = {name: rng.standard_normal(shape) for name, shape in shapes.items()}
    origins: dict[Port, str] = {}
    for index, (node, sources) in enumerate(
        zip(network.nodes, network.wiring.sources, strict=True)
    ):
        layer = node.layer
        if layer.type == "Input":
            origins.update((Port(index, slot), name) for slot, name in enumerate(layer.param.top))
            continue
        samples = facts_for(layer).samples
        for slot, port in enumerate(sources):
            sample = samples.get(slot) or samples.get(slot - len(sources))
            if sample and port in origins:
                inputs[origins[port]] = sample(rng, shapes[origins[port]], layer, node.bottoms)
        moves_values = layer.passes_values_on or layer.type in ("Slice", "Permute", "Tile")
        if moves_values and sources[0] in origins:
            origins.update(
                (Port(index, slot), origins[sources[0]]) for slot in range(len(node.tops))
            )
    return {name: np.array(values, np.float32, order="C") for name, values in inputs.items()}


def _compare(
    network: Network, inputs: Arrays, theirs: dict[Port, np.ndarray], drawn: Collection[Port]
) -> dict[Port, float]:
    """The error at each port. After each comparison the net goes on from the runtime's values."""
    for blob in network.inputs:
        network.blobs[blob].values.assign_host(inputs[network.blob_names[blob]])
    for layer in network.layers:
        for state in layer.carried if isinstance(layer, Recurrent) else ():
            state.clear()
    errors, done = {}, 0
    for port in sorted(theirs):
        if port.layer >= done:
            network.forward(done, port.layer)
            done = port.layer + 1
        node = network.nodes[port.layer]
        ours = node.tops[port.slot].values
        is_excused = port in drawn and theirs[port].shape == node.tops[port.slot].dims
        errors[port] = 0.0 if is_excused else _error(theirs[port], ours.read_host())
        if errors[port] > TOLERANCE:
            break
        if ours.count and not np.isfinite(ours.read_host()).any():
            warn(f"{node.layer.place}: it gives no finite value, so the check proves little.")
        ours.assign_host(theirs[port])
    return errors


def _error(theirs: np.ndarray, ours: np.ndarray) -> float:
    if theirs.shape != ours.shape:
        return math.inf
    # An empty pooling window gives the lowest float, beside which any error would look small.
    usable = np.abs(ours) < np.finfo(np.float32).max
    with np.errstate(all="ignore"):
        difference = float(np.abs(theirs[usable] - ours[usable]).max(initial=0))
    scale = max(float(np.abs(ours[usable]).max(initial=0)), 1e-30)
    return math.inf if math.isnan(difference) else difference / scale


def _blame(
    network: Network,
    inputs: Arrays,
    theirs: dict[Port, np.ndarray],
    runtime: str,
    drawn: Collection[Port],
) -> Error:
    """Compare every layer's tops, to name the first that differs, or else the worst."""
    errors = _compare(network, inputs, theirs, drawn)
    port = max(errors, key=errors.__getitem__)
    node = network.nodes[port.layer]
    shape = node.tops[port.slot].dims
    difference = f"differs by {errors[port]:.1e} of the largest value"
    if theirs[port].shape != shape:
        difference = f"has the shape {theirs[port].shape} instead of {shape}"
    elif errors[port] <= TOLERANCE:
        difference += f", which later layers magnify beyond the limit of {TOLERANCE:g}"
    sizes = describe({name: values.shape for name, values in inputs.items()})
    return node.layer.place.error(
        f"in {runtime}, with the input {printable(sizes)}, its result {difference}. No file was "
        "written."
    )
