"""Running a net and the ONNX model that it was made from, and comparing them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from recaffe.blob import Blob
from recaffe.errors import Error, printable, warn
from recaffe.export.comparison import TOLERANCE
from recaffe.export.report import describe
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import parse_net
from recaffe.importer.original import Arrays, Original
from recaffe.importer.rules.logic import COMPARISONS
from recaffe.importer.tensors import Tensor
from recaffe.importer.writing import Definition
from recaffe.net import Network

#: Far beyond any real net. A check of more would take hours.
_MOST_MULTIPLY_ADDS = 10**13


def deciding_tensors(graph: onnx.GraphProto) -> list[str]:
    """The inputs of nodes that could hide an error, or make a large one of a rounding error."""
    outputs = {output.name for output in graph.output}
    return [
        name
        for node in graph.node
        for name in node.input
        if node.op_type in ("ArgMax", "Shrink", "Sign", "Softmax", "ThresholdedRelu", *COMPARISONS)
        or (node.op_type in ("Sigmoid", "Tanh") and not outputs.isdisjoint(node.output))
        or (node.op_type == "MaxPool" and len(node.output) > 1)
    ]


def build(definition: Definition) -> Network:
    """The net as a reader of its prototxt would have it."""
    network = Network(parse_net(definition.text()), pb.TEST, defers=True, initialize=False)
    work = sum(node.layer.multiply_adds(node.bottoms, node.tops) for node in network.nodes)
    if work > _MOST_MULTIPLY_ADDS:
        raise Error(f"one pass would take {work:.0e} multiplications. Give it a smaller -shape.")
    network.initialize(list(map(definition.stored, definition.layers)))
    return network


def run(network: Network, inputs: Arrays) -> Arrays:
    blobs = _fed(network, inputs)
    network.forward()
    names = [network.blob_names[index] for index in network.outputs]
    return {name: blobs[name].values.read_host() for name in names}


def _fed(network: Network, inputs: Arrays) -> dict[str, Blob]:
    """The net's blobs by name, once it has the inputs."""
    blobs = dict(zip(network.blob_names, network.blobs, strict=True))
    for name, values in inputs.items():
        blobs[name].reshape(values.shape)
        blobs[name].values.assign_host(values)
    network.reshape()
    return blobs


def compare(
    network: Network,
    definition: Definition,
    tensors: Mapping[str, Tensor],
    inputs: Arrays,
    theirs: Arrays,
) -> dict[str, float]:
    """The error in each tensor, in the order of the layers, up to the first that is too large.

    After each, the net goes on from the runtime's values.
    """
    blobs = _fed(network, inputs)
    index_of = {node.layer.name: index for index, node in enumerate(network.nodes)}
    ends = {
        top: index_of[name] for layer, name in definition.layer_names.items() for top in layer.tops
    }
    errors: dict[str, float] = {}
    done = 0
    for name in sorted(tensors, key=lambda name: ends[tensors[name].blob]):
        tensor, end = tensors[name], ends[tensors[name].blob]
        if end >= done:
            network.forward(done, end)
            done = end + 1
        values = blobs[definition.blob_names[tensor.blob]].values
        ours = np.array(values.read_host())
        if ours.shape != tensor.blob.shape or theirs[name].shape != tensor.shape:
            return errors | {name: math.inf}
        places: Any = slice(None) if tensor.is_in_order else tensor.offsets().reshape(-1)
        errors[name] = error_between(theirs[name].reshape(-1), ours.reshape(-1)[places])
        if errors[name] > TOLERANCE:
            break
        ours.reshape(-1)[places] = theirs[name].reshape(-1)
        values.assign_host(ours)
    return errors


def error_between(theirs: np.ndarray, ours: np.ndarray) -> float:
    """The largest difference, as a share of the largest value, where theirs are numbers."""
    if theirs.shape != ours.shape:
        return math.inf
    usable = np.abs(theirs) < np.finfo(np.float32).max
    if not usable.any():
        warn("a result of the model has no finite value, so the check proves little.")
    with np.errstate(all="ignore"):
        difference = float(np.abs(theirs[usable] - ours[usable]).max(initial=0))
    scale = max(float(np.abs(theirs[usable]).max(initial=0)), 1e-30)
    return math.inf if math.isnan(difference) else difference / scale


def blame(
    model: onnx.ModelProto, definition: Definition, values: Mapping[str, Any], inputs: Arrays
) -> Error:
    """Compare every tensor that the net has, to name the first node that differs, or the worst."""
    nodes = {name: node for node in model.graph.node for name in node.output}
    tensors = {
        name: x
        for name in nodes
        if isinstance(x := values.get(name), Tensor) and x.blob in definition.blob_names
    }
    original = Original(model, tensors)
    theirs = original.run(inputs)
    errors = compare(build(definition), definition, tensors, inputs, theirs)
    sizes = printable(describe({name: values.shape for name, values in inputs.items()}))
    if not errors:
        return Error(f"with the input {sizes}, the net's results differ. No file was written.")
    name = max(errors, key=errors.__getitem__)
    difference = f"differs by {errors[name]:.1e} of the largest value"
    if theirs[name].shape != tensors[name].shape:
        difference = f"has the shape {tensors[name].shape} instead of {theirs[name].shape}"
    elif errors[name] <= TOLERANCE:
        difference += f", which later nodes magnify beyond the limit of {TOLERANCE:g}"
    node = nodes[name]
    return Error(
        f"node {node.name or name!r} ({printable(node.op_type)}): with the input {sizes}, the "
        f"net's result {difference}, beside that of {original.runtime}. No file was written."
    )
