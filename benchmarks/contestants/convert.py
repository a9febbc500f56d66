"""The peers' converters: `python convert.py TASK JOB` writes a model into the current folder."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path


def mnn(job):
    import _tools  # MNN.tools.mnnconvert calls this too, and then reports to its makers

    if "onnx" in job:
        source = ["-f", "ONNX", "--modelFile", job["onnx"]]
    else:
        source = ["-f", "CAFFE", "--prototxt", job["deploy"], "--modelFile", job["weights"]]
    _tools.mnnconvert(["mnnconvert", *source, "--MNNModel", "model.mnn"])
    if not os.path.exists("model.mnn"):
        sys.exit(1)


def ncnn(job):
    """pnnx numbers the inputs and outputs, so their names are kept beside the model."""
    program = Path(importlib.util.find_spec("pnnx").origin).with_name("pnnx")
    os.mkdir("scratch")
    os.symlink(job["onnx"], "scratch/model.onnx")
    flags = ["fp16=0", "ncnnparam=../model.param", "ncnnbin=../model.bin"]
    status = subprocess.call([program, "model.onnx", *flags], cwd="scratch")
    shutil.rmtree("scratch")
    Path("names.json").write_text(json.dumps({key: job[key] for key in ("inputs", "outputs")}))
    sys.exit(status)


def _samples(job):
    """The file has an array of batches for each input."""
    import numpy as np

    with np.load(job["samples"]) as stored:
        batches = zip(*stored.values(), strict=True)
        return [dict(zip(stored, arrays, strict=True)) for arrays in batches]


def onnxruntime_int8(job):
    """As its manual advises: fold first, then unsigned activations and weights by channel."""
    import onnxruntime
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        batches = iter(_samples(job))

        def get_next(self):
            return next(self.batches, None)

    onnxruntime.disable_telemetry_events()
    quantization.quant_pre_process(job["onnx"], "folded.onnx", skip_symbolic_shape=True)
    quantization.quantize_static(
        "folded.onnx",
        "model.onnx",
        Reader(),
        quant_format=quantization.QuantFormat.QDQ,
        nodes_to_exclude=_after_the_products("folded.onnx"),
        per_channel=True,
        reduce_range=job["seven_bits"],
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )
    os.remove("folded.onnx")


def _after_the_products(path):
    """Softmax and the decoding of boxes, which a careful user leaves in float32."""
    import onnx

    feeding, others = set(), []
    for node in reversed(onnx.load(path).graph.node):
        if node.op_type in ("Conv", "Gemm") or feeding.intersection(node.output):
            feeding.update(node.input)
        elif node.op_type != "Relu":
            others.append(node.name)
    return others


def openvino_int8(job):
    """NNCF, OpenVINO's quantiser, at its defaults."""
    os.environ["NNCF_CI"] = "1"  # or it reports to its makers
    sys.modules["openvino_telemetry"] = None
    import nncf
    import openvino

    samples = _samples(job)
    model = openvino.Core().read_model(job["onnx"])
    options = nncf.AdvancedQuantizationParameters()
    if job["seven_bits"]:
        options.overflow_fix = nncf.OverflowFix.ENABLE
    model = nncf.quantize(
        model, nncf.Dataset(samples), subset_size=len(samples), advanced_parameters=options
    )
    openvino.save_model(model, "model.xml", compress_to_fp16=False)


if __name__ == "__main__":
    tasks = (mnn, ncnn, onnxruntime_int8, openvino_int8)
    {task.__name__: task for task in tasks}[sys.argv[1]](json.loads(sys.argv[2]))
