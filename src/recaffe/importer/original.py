"""Running the ONNX model that a net is checked against."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper
from onnx.reference import ReferenceEvaluator

from recaffe.errors import Error, printable
from recaffe.schedule.values import Shape

Arrays = dict[str, np.ndarray]
_SIGNS_OF_LAG = ("NOT_IMPLEMENTED", "No Op registered", "official support")


class Original:
    """The model, with some inner tensors as further outputs.

    ONNX Runtime lags behind the newest opset. Where it does, ONNX's own slow evaluator stands in.
    """

    def __init__(self, model: onnx.ModelProto, inner: Iterable[str]) -> None:
        graph = model.graph
        self.types = {
            x.name: helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type or 1)
            for x in graph.input
        }
        declared = len(graph.output)
        further = set(inner) - {output.name for output in graph.output}
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(further))
        self.names = [output.name for output in graph.output]
        # Before version 4, weights had to be inputs too. Runtimes refuse the newest versions.
        model.ir_version = min(max(model.ir_version, 4), 10)
        self.runtime = "ONNX Runtime"
        try:
            self._session = self._load(model)
        except Exception as failure:  # Their exceptions have no common base.
            raise self._error(failure) from None
        finally:
            del graph.output[declared:]

    def _load(self, model: onnx.ModelProto) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        # Its optimisations cost more than they gain in two runs, and some change results.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        content = model.SerializeToString()
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as failure:
            if not any(sign in str(failure) for sign in _SIGNS_OF_LAG):
                raise
        self.runtime = "ONNX's reference evaluator"
        return ReferenceEvaluator(onnx.ModelProto.FromString(content))

    def run(self, inputs: Arrays) -> Arrays:
        feeds = {name: values.astype(self.types[name]) for name, values in inputs.items()}
        try:
            with warnings.catch_warnings(action="ignore"):
                results = self._session.run(self.names, feeds)
        except Exception as failure:  # Their exceptions have no common base.
            raise self._error(failure) from None
        return dict(zip(self.names, map(np.asarray, results), strict=True))

    def sample(
        self, shapes: Mapping[str, Shape], limits: Mapping[str, int], seed: int
    ) -> tuple[Arrays, Arrays]:
        """Seeded inputs and their results: normal values, or positive ones for roots and logs.

        An input that has a limit holds indices below that.
        """
        rng, inputs = np.random.default_rng(seed), {}
        for name, shape in shapes.items():
            limit = limits.get(name) or {"f": 0, "b": 2}.get(self.types[name].kind, 128)
            values = rng.integers(limit, size=shape) if limit else rng.standard_normal(shape)
            inputs[name] = np.array(values, np.float32)
        results = self.run(inputs)
        if not all(np.isfinite(values).all() for values in results.values()):
            inputs = {name: np.array(np.abs(values)) for name, values in inputs.items()}
            results = self.run(inputs)
        return inputs, results

    def _error(self, failure: Exception) -> Error:
        cause = printable(str(failure)[:600])
        return Error(f"{self.runtime} cannot run it, so the net cannot be checked: {cause}")
