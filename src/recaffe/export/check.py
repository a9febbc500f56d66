"""Running an exported model in ONNX Runtime, and comparing it with the net."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from recaffe.errors import Error, printable
from recaffe.export.comparison import Arrays, compare_at_sizes, watched_ports
from recaffe.export.int8 import round_as_onnx
from recaffe.export.translate import Translation
from recaffe.graph import Port
from recaffe.net import Network
from recaffe.precision import INT8
from recaffe.schedule.values import Shape


def check(network: Network, translation: Translation, sizes: list[dict[str, Shape]]) -> list[float]:
    """The largest error for each set of input shapes. Raises at a mismatch."""
    runner = _Runner(network, translation, round_as_onnx(network) | watched_ports(network))

    def run(inputs: Arrays, everything: bool) -> dict[Port, np.ndarray]:
        return (_Runner(network, translation, translation.names) if everything else runner).run(
            inputs
        )

    return compare_at_sizes(network, sizes, run, "ONNX Runtime")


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
