"""Running an exported model in ONNX Runtime, and comparing it with the net."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from recaffe.errors import Error, printable, warn
from recaffe.export.int8 import round_as_onnx
from recaffe.export.report import describe
from recaffe.export.rule import Sample, rule_for
from recaffe.export.translate import Translation
from recaffe.graph import Port
from recaffe.layers.recurrent import Recurrent
from recaffe.net import Network
from recaffe.precision import INT8
from recaffe.schedule.values import Shape

#: The largest error that passes, as a share of the largest value in the same blob.
TOLERANCE = 1e-3
Arrays = dict[str, np.ndarray]


def check(network: Network, translation: Translation, sizes: list[dict[str, Shape]]) -> list[float]:
    """The largest error for each set of input shapes. Raises at a mismatch."""
    watched = round_as_onnx(network)
    for node, sources in zip(network.nodes, network.wiring.sources, strict=True):
        decides = bool(sources) and rule_for(node.layer).decides
        if decides(node.layer) if callable(decides) else decides:
            watched.update(sources)
    runner = _Runner(network, translation, watched)
    largest = []
    for shapes in sizes:
        for blob in network.inputs:
            network.blobs[blob].reshape(shapes[network.blob_names[blob]])
        network.reshape()
        inputs = sample_inputs(network)
        errors = _compare(network, inputs, runner.run(inputs))
        largest.append(max(errors.values()))
        if largest[-1] > TOLERANCE:
            raise _blame(network, translation, inputs)
    return largest


def sample_inputs(network: Network) -> Arrays:
    """Seeded inputs: normal values, or whatever the rule of a layer that reads them asks for."""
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
        samples: Mapping[int, Sample] = rule_for(layer).samples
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


class _Runner:
    """The model in ONNX Runtime, with some inner values as further outputs."""

    def __init__(self, network: Network, translation: Translation, inner: Iterable[Port]) -> None:
        self.network, self.translation = network, translation
        self.names = {port: translation.names[port] for port in inner if port in translation.names}
        self.names |= {port: name for name, port in translation.output_ports.items()}
        outputs = translation.model.graph.output
        declared = len(outputs)
        for name in sorted(set(self.names.values()) - translation.outputs.keys()):
            outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        content = translation.model.SerializeToString()
        del outputs[declared:]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        if network.precision == INT8:  # Its integer kernels would round the biases too.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = self._guarded(
            onnxruntime.InferenceSession, content, options, ["CPUExecutionProvider"]
        )

    def run(self, inputs: Arrays) -> dict[Port, np.ndarray]:
        names = sorted(set(self.names.values()))
        results = dict(zip(names, self._guarded(self.session.run, names, inputs), strict=True))
        return {port: results[name] for port, name in self.names.items()}

    def _guarded(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return call(*arguments)
        except Exception as failure:  # Its exceptions have no common base.
            text = str(failure)
            opset = self.translation.model.opset_import[0].version
            cause = f"ONNX Runtime cannot run the translation at opset {opset}: {printable(text)}"
            named = [name for name in self.translation.origins if name in text]
            if not named:
                raise Error(cause) from None
            layer = self.network.nodes[self.translation.origins[max(named, key=len)]].layer
            raise layer.place.error(cause) from None


def _compare(network: Network, inputs: Arrays, theirs: dict[Port, np.ndarray]) -> dict[Port, float]:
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
        errors[port] = _error(theirs[port], ours.read_host())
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


def _blame(network: Network, translation: Translation, inputs: Arrays) -> Error:
    """Compare every layer's tops, to name the first that differs, or else the worst."""
    theirs = _Runner(network, translation, translation.names).run(inputs)
    errors = _compare(network, inputs, theirs)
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
        f"in ONNX Runtime, with the input {printable(sizes)}, its result {difference}. No file was "
        "written."
    )
