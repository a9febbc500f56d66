"""A deploy net in the form that each engine reads. Files are made at first use, and kept."""

import json
import math
import subprocess
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import caffe
from benchmarks.peers import Peer, Unavailable, clean_environment, last_words
from benchmarks.seeding import seeded_inputs
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.files import atomic_directory, atomic_file
from recaffe.net import Network

_CONVERT = Path(__file__).parent / "contestants" / "convert.py"
_CAPTURE: dict[str, Any] = {
    "stdout": subprocess.PIPE,
    "stderr": subprocess.STDOUT,
    "errors": "replace",
}
_SELECTORS = ("DetectionOutput", "Proposal", "Python")
_PRODUCTS = ("Convolution", "ConvolutionDepthwise", "DepthwiseConvolution", "InnerProduct")


def convert(task: str, job: dict[str, Any], folder: Path, python: str = sys.executable) -> None:
    """Run one of the peers' converters in a folder."""
    command = [python, _CONVERT, task, json.dumps(job)]
    done = subprocess.run(command, cwd=folder, env=clean_environment(), check=False, **_CAPTURE)
    if done.returncode:
        raise Unavailable(f"status {done.returncode}: {last_words(done.stdout)}")


class DeployFiles:
    """Each property whose name is a noun for a file gives its path."""

    def __init__(self, name: str, deploy_net: pb.NetParameter, folder: Path) -> None:
        self.name, self.deploy_net, self.folder = name, deploy_net, folder
        folder.mkdir(parents=True, exist_ok=True)

    def input_arrays(self) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def save_weights(self, path: Path) -> None:
        raise NotImplementedError

    def infer_job(self) -> dict[str, Any]:
        """What every contestant is told. A net that `selects` has a row of output for each box."""
        job = {name: getattr(self, name) for name in ("deploy", "weights", "inputs", "outputs")}
        return job | {"selects": any(layer.type in _SELECTORS for layer in self.deploy_net.layer)}

    @cached_property
    def outputs(self) -> list[str]:
        """The first top of each layer whose tops are not read, in the order of the layers."""
        unread: list[pb.LayerParameter] = []
        for layer in self.deploy_net.layer:
            unread = [other for other in unread if not set(other.top) & set(layer.bottom)]
            unread += [layer] if layer.top and layer.bottom else []
        return [layer.top[0] for layer in unread]

    @cached_property
    def products(self) -> list[int]:
        """The operations of each convolution and inner product, computed directly."""
        return [
            2 * node.tops[0].count * math.prod(node.layer.blobs[0].dims[1:])
            for node in Network(self.deploy_net, pb.TEST, initialize=False).nodes
            if node.layer.param.type in _PRODUCTS
        ]

    @cached_property
    def deploy(self) -> str:
        return self._text("deploy.prototxt", self.deploy_net)

    @cached_property
    def inputs(self) -> str:
        path = self.folder / "input.npz"
        with atomic_file(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **self.input_arrays())
        return str(path)

    @cached_property
    def weights(self) -> str:
        path = self.folder / "weights.caffemodel"
        if not path.exists():
            self.save_weights(path)
        return str(path)

    @cached_property
    def onnx(self) -> str:
        return self._exported("model.onnx")

    def for_mnn(self, peer: Peer, source: str) -> str:
        """The result of MNN's converter on the files of "caffe" or of "onnx"."""

        def job() -> dict[str, Any]:
            if source == "onnx":
                return {"onnx": self.onnx}
            return {"deploy": self.deploy, "weights": self.weights}

        return self.converted(f"mnn-{peer.version}-{source}", peer, "mnn", job)

    def for_ncnn(self, peer: Peer) -> str:
        """The result of pnnx, which does not fold Scale layers: ONNX Runtime does that first."""
        folded = self.folder / "folded.onnx"

        def job() -> dict[str, Any]:
            import onnxruntime

            onnxruntime.disable_telemetry_events()
            options = onnxruntime.SessionOptions()
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
            options.optimized_model_filepath = str(folded)
            # From opset 13 on, pnnx loses the axes of Normalize's sum.
            sums = any(layer.type == "Normalize" for layer in self.deploy_net.layer)
            model = self._exported("opset12.onnx", "-opset", "12") if sums else self.onnx
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            ports = {"inputs": session.get_inputs(), "outputs": session.get_outputs()}
            return {"onnx": str(folded)} | {k: [port.name for port in ports[k]] for k in ports}

        try:
            return self.converted(f"ncnn-{peer.version}", peer, "ncnn", job)
        finally:
            folded.unlink(missing_ok=True)

    def in_batches(self, size: int) -> "DeployFiles":
        """The same net, for this many different images."""
        net = pb.NetParameter()
        net.CopyFrom(self.deploy_net)
        net.layer[0].input_param.shape[0].dim[0] = size
        return _Variant(self, net, f"batch_{size}")

    @cached_property
    def ssd(self) -> "tuple[DeployFiles, dict[str, Any]] | None":
        """An SSD up to its offsets and scores, and what an engine's own decoder needs after that.

        ONNX has no such operator, and the export spells it out in many.
        """
        *layers, last = self.deploy_net.layer
        param = last.detection_output_param
        usual = param.code_type == pb.PriorBoxParameter.CENTER_SIZE and param.share_location
        if last.type != "DetectionOutput" or self.outputs != last.top or not usual:
            return None
        needed, kept = set(last.bottom[:2]), []
        for layer in reversed(layers):
            if needed & set(layer.top):
                needed |= set(layer.bottom)
                kept.insert(0, layer)
        priors = self.folder / "priors.npy"
        if not priors.exists():
            net = caffe.Net(self.deploy_net, caffe.TEST, weights=self.weights)
            with atomic_file(priors) as temporary, temporary.open("wb") as file:
                np.save(file, net.forward([last.bottom[2]])[last.bottom[2]])
        decoder = {
            "offsets": last.bottom[0],
            "scores": last.bottom[1],
            "priors": str(priors),
            "classes": param.num_classes,
            "threshold": param.confidence_threshold,
            "overlap": param.nms_param.nms_threshold,
            "top_k": param.nms_param.top_k,
            "keep_top_k": param.keep_top_k,
        }
        return _Variant(self, pb.NetParameter(layer=kept), "undecoded"), decoder

    def _exported(self, name: str, *options: str) -> str:
        path = self.folder / name
        if not path.exists():
            flags = ["-model", self.deploy, "-weights", self.weights, "-output", path, "-static"]
            command = [sys.executable, "-m", "caffe", "export", *flags, *options]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                raise Unavailable(f"the export failed: {last_words(done.stderr)}")
        return str(path)

    def converted(self, name: str, peer: Peer, task: str, job: Callable[[], dict]) -> str:
        """The folder that a peer's converter has filled. Its refusals are remembered too."""
        folder = self.folder / name
        if not folder.exists():
            details = job()
            with atomic_directory(folder) as temporary:
                try:
                    convert(task, details, temporary, peer.python)
                except Unavailable as reason:
                    (temporary / "refusal").write_text(str(reason))
        if (folder / "refusal").exists():
            raise Unavailable(f"its converter ended with {(folder / 'refusal').read_text()}")
        return str(folder)

    def _text(self, name: str, message: object) -> str:
        with atomic_file(self.folder / name) as temporary:
            temporary.write_text(str(message))
        return str(self.folder / name)


class _Variant(DeployFiles):
    """Another definition for the same weights."""

    def __init__(self, whole: DeployFiles, net: pb.NetParameter, name: str) -> None:
        super().__init__(whole.name, net, whole.folder / name)
        self._whole = whole

    def input_arrays(self) -> dict[str, np.ndarray]:
        return seeded_inputs(self.deploy_net)

    def infer_job(self) -> dict[str, Any]:
        return self._whole.infer_job() | super().infer_job()

    @cached_property
    def weights(self) -> str:
        return self._whole.weights
