"""Nets for the tests of `caffe.dnn` and of exports, and running code beside OpenCV 5."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import caffe
from support.peers import run_opencv5_python

SSD = """
input: "data" input_shape { dim: [1, 3, 32, 32] }
layer { name: "body" type: "Convolution" bottom: "data" top: "map"
        convolution_param { num_output: 8 kernel_size: 4 stride: 4 } }
layer { name: "relu" type: "ReLU" bottom: "map" top: "map" }
layer { name: "loc" type: "Convolution" bottom: "map" top: "loc"
        convolution_param { num_output: 4 kernel_size: 1 } }
layer { name: "conf" type: "Convolution" bottom: "map" top: "conf"
        convolution_param { num_output: 3 kernel_size: 1 } }
layer { name: "prob" type: "Softmax" bottom: "conf" top: "prob" }
layer { name: "loc_t" type: "Permute" bottom: "loc" top: "loc_t"
        permute_param { order: [0, 2, 3, 1] } }
layer { name: "prob_t" type: "Permute" bottom: "prob" top: "prob_t"
        permute_param { order: [0, 2, 3, 1] } }
layer { name: "offsets" type: "Flatten" bottom: "loc_t" top: "offsets" }
layer { name: "scores" type: "Flatten" bottom: "prob_t" top: "scores" }
layer { name: "priors" type: "PriorBox" bottom: "map" bottom: "data" top: "priors"
        prior_box_param { min_size: 10 clip: false variance: [0.1, 0.1, 0.2, 0.2] } }
layer { name: "detect" type: "DetectionOutput" bottom: ["offsets", "scores", "priors"] top: "found"
        detection_output_param {
          num_classes: 3 share_location: true background_label_id: 0 code_type: CENTER_SIZE
          nms_param { nms_threshold: 0.3 top_k: 40 } keep_top_k: 25 confidence_threshold: 0.8 } }
"""
#: Its default output is its last layer's, but not the first in Caffe's order.
TWO_HEADS = """
input: "data" input_shape { dim: [1, 3, 8, 8] }
layer { name: "body" type: "Convolution" bottom: "data" top: "feat"
        convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "feat" top: "feat" }
layer { name: "cls" type: "Convolution" bottom: "feat" top: "score"
        convolution_param { num_output: 2 kernel_size: 1 } }
layer { name: "reg" type: "Convolution" bottom: "feat" top: "boxes"
        convolution_param { num_output: 4 kernel_size: 1 } }
layer { name: "softmax" type: "Softmax" bottom: "score" top: "prob" }
"""


class CentredCrop:
    """What scripts for HED register."""

    def __init__(self, params, blobs):
        pass

    def getMemoryShapes(self, inputs):
        large, small = inputs
        spans = zip(large[2:], small[2:], strict=True)
        self.box = [slice((old - new) // 2, (old - new) // 2 + new) for old, new in spans]
        return [[*large[:2], *small[2:]]]

    def forward(self, inputs):
        return [inputs[0][:, :, *self.box]]


def write_net(folder: Path, name: str, text: str) -> tuple[Path, Path]:
    """A prototxt, and a caffemodel with seeded weights."""
    model, weights = folder / f"{name}.prototxt", folder / f"{name}.caffemodel"
    model.write_text(text)
    net, rng = caffe.Net(model, caffe.TEST), np.random.default_rng(0)
    for blobs in net.params.values():
        for blob in blobs:
            blob.data[...] = rng.standard_normal(blob.data.shape) * 0.35
    net.save(weights)
    return model, weights


def run_with_opencv5(code: str, *arguments: object, cwd: Path) -> str:
    """Run code in this Python, in which `import cv2` finds OpenCV 5."""
    found = run_opencv5_python("import cv2, os; print(os.path.dirname(cv2.__path__[0]))").stdout
    command = [sys.executable, "-c", f"import sys; sys.path.append({found.strip()!r})\n{code}"]
    paths = os.pathsep.join([str(Path(caffe.__file__).parents[1]), *sys.path])
    result = subprocess.run(
        [*command, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr[-4000:]
    return result.stdout
