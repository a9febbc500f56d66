"""The sections on int8 and bfloat16. Our float32 runs first, and its answer is the one to match."""

import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import caffe
from benchmarks import inference
from benchmarks.bench import Bench, Field
from benchmarks.deployed import DeployFiles
from benchmarks.peers import cpu_flags
from benchmarks.race import Entry
from benchmarks.ratios import Figures
from recaffe import quantize
from recaffe.backends.cpu.jit.dots import dots_for
from recaffe.backends.cpu.jit.target import host_target
from recaffe.formats.files import atomic_file

_SAMPLES = 5
_WITHOUT_INT8 = {
    "ncnn": "its wheel has no quantiser",
    "mnn": "in 3.6.1 its quantiser aborts, and what it converts from ONNX Runtime's does not run",
}


def int8(bench: Bench, files: DeployFiles) -> Figures:
    if inference.too_heavy(bench, files, 1):
        return {}
    for name in _WITHOUT_INT8.keys() & bench.peers.keys():
        bench.note(f"{name} is left out in int8: {_WITHOUT_INT8[name]}")
    peers: Field = {
        name: partial(_int8_peer, bench, files, name)
        for name in ("onnxruntime", "openvino", "opencv")
    }
    return _race(bench, files, {"precision": "int8", "deploy": calibrated(files)}, peers)


def bfloat16(bench: Bench, files: DeployFiles) -> Figures:
    if not has_bfloat16(bench) or inference.too_heavy(bench, files, 1):
        return {}
    peers: Field = {
        name: partial(inference.engine, bench, files, name, precision="bfloat16")
        for name in ("openvino", "ncnn", "mnn")
    }
    return _race(bench, files, {"precision": "bfloat16"}, peers)


def has_bfloat16(bench: Bench) -> bool:
    """Whether the CPU has the instructions, even if we do not use them. If not, a note says so."""
    if bench.avx2:
        bench.note("The sections on bfloat16 are left out under AVX2, which has no such products.")
    elif not (cpu_flags() & {"avx512_bf16", "bf16"} or dots_for(host_target()).bfloats.feature):
        bench.note("The sections on bfloat16 are left out: this CPU has no instructions for it.")
    else:
        return True
    return False


def calibrated(files: DeployFiles) -> str:
    """Our prototxt with ranges. It is made again when the calibrator changes."""
    sources = sorted(Path(quantize.__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:8]
    path = files.folder / f"int8-{digest}.prototxt"
    if not path.exists():
        with np.load(_samples(files)) as stored:
            samples = [{name: stored[name][i] for name in stored} for i in range(_SAMPLES)]
        caffe.quantize(files.deploy, files.weights, path, samples)
    return str(path)


def int8_model(bench: Bench, files: DeployFiles, name: str) -> dict[str, Any]:
    """What the peer's own quantiser makes of the same samples."""
    if name == "opencv":
        return {"samples": _samples(files)}
    body, decoder = (name == "openvino" and files.ssd) or (files, None)
    # Without VNNI their products saturate unless weights have seven bits, which is as fast.
    seven_bits = bench.avx2 or not dots_for(host_target()).bytes.feature
    tool = bench.tool("nncf" if name == "openvino" else name)

    def job() -> dict[str, Any]:
        return {"onnx": body.onnx, "samples": _samples(files), "seven_bits": seven_bits}

    label = f"{name}-{tool.version}-int{8 - seven_bits}"
    folder = Path(body.converted(label, tool, f"{name}_int8", job))
    model = folder / ("model.xml" if name == "openvino" else "model.onnx")
    return {"onnx": str(model), "decoder": decoder}


def _int8_peer(bench: Bench, files: DeployFiles, name: str, **options: Any) -> Entry:
    def job() -> dict[str, Any]:
        model = int8_model(bench, files, name)
        return files.infer_job() | {"engine": name, "precision": "int8"} | model | options

    return bench.peer(name, "with_engines", "together", job)


def _race(bench: Bench, files: DeployFiles, options: dict[str, Any], peers: Field) -> Figures:
    job = files.infer_job() | {"program": "with_engines", "engine": "recaffe"}
    contestants: Field = {
        "float32": partial(bench.ours, "together", **job),
        "recaffe": partial(bench.ours, "together", **job | options),
        **inference.on_one_thread_too(bench, files, peers),
    }
    return bench.race(files, contestants, bench.pace(7, 0.1, budget=1.5)).seconds


def _samples(files: DeployFiles) -> str:
    """The input that is timed, and the same shifted sideways. Only speed is measured on them."""
    path = files.folder / "samples.npz"
    if not path.exists():
        arrays = {
            name: np.stack([np.roll(x, 3 * i * (x.ndim == 4), -1) for i in range(_SAMPLES)])
            for name, x in files.input_arrays().items()
        }
        with atomic_file(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **arrays)
    return str(path)
