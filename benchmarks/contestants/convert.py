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


if __name__ == "__main__":
    {"mnn": mnn, "ncnn": ncnn}[sys.argv[1]](json.loads(sys.argv[2]))
