"""One net in each precision, as a function from a batch to its outputs."""

import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import numpy as np

import caffe
from benchmarks.deployed import convert
from caffe.proto import caffe_pb2 as pb

Outputs = dict[str, np.ndarray]
Runner = Callable[[np.ndarray], Outputs]
ONNX_RUNTIME = "int8, ONNX Runtime"


def runners(
    net: pb.NetParameter, weights: Path, samples: Sequence[np.ndarray], precisions: Collection[str]
) -> dict[str, Runner]:
    """Both quantisers get the same samples. Ours keeps a fifth of them for its report."""
    found = {"float32": ours(net, weights, "float32")}
    if "bfloat16" in precisions:
        found["bfloat16"] = ours(net, weights, "bfloat16")
    if "int8" in precisions:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "int8.prototxt")
            for name, calibration in ("int8", "mse"), ("int8, minmax", "minmax"):
                caffe.quantize(net, weights, output, samples, calibration=calibration)
                found[name] = ours(output, weights, "int8")
            found[ONNX_RUNTIME] = _onnx_runtime(net, weights, samples, Path(folder))
    return found


def ours(source: pb.NetParameter | Path, weights: Path, precision: str) -> Runner:
    net = caffe.Net(source, caffe.TEST, weights=weights, lean=True, precision=precision)

    def run(batch: np.ndarray) -> Outputs:
        net.blobs[net.inputs[0]].reshape(*batch.shape)
        return {name: array.copy() for name, array in net.forward(**{net.inputs[0]: batch}).items()}

    return run


def relative_error(found: Sequence[Outputs], wanted: Sequence[Outputs]) -> float:
    """As `caffe quantize` reports it, for the worst output."""

    def joined(results: Sequence[Outputs], name: str) -> np.ndarray:
        return np.concatenate([result[name].ravel() for result in results], dtype=np.float64)

    pairs = ((joined(found, name), joined(wanted, name)) for name in wanted[0])
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs)


def _onnx_runtime(
    net: pb.NetParameter, weights: Path, samples: Sequence[np.ndarray], folder: Path
) -> Runner:
    """Run as written, without the integer kernels, which saturate on a CPU without VNNI."""
    import onnxruntime

    report = caffe.export_onnx(net, weights, folder / "float.onnx")
    (name,) = report.inputs
    np.savez(folder / "samples.npz", **{name: np.stack(samples)})
    job = {"onnx": "float.onnx", "samples": "samples.npz", "seven_bits": False}
    convert("onnxruntime_int8", job, folder)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    names = list(report.outputs)
    return lambda batch: dict(zip(names, session.run(names, {name: batch}), strict=True))
