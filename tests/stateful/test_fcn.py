"""FCN-8s with few channels learns as in Caffe 1.0, from pictures that all differ in size."""

import subprocess
import sys

import numpy as np
import pytest
from google.protobuf import text_format
from support.peers import ZOO, needs_caffe, run_caffe_python
from support.stateful.runner import environment

import caffe
from caffe.proto import caffe_pb2

FOLDER = ZOO / "fcn8s"
pytestmark = [
    pytest.mark.live,
    needs_caffe,
    pytest.mark.skipif(not FOLDER.is_dir(), reason="no FCN-8s; set CAFFE_ZOO"),
]

CLASSES = 5
SIZES = [(40, 52), (75, 60), (33, 33), (96, 70), (48, 101), (64, 64), (20, 90), (120, 110)]
SIZES += [(57, 31), (85, 128)]

DATA_LAYER = f"""
import numpy as np
import caffe

class Pictures(caffe.Layer):
    def setup(self, bottom, top):
        self.index = 0

    def reshape(self, bottom, top):
        size = {SIZES}[self.index % {len(SIZES)}]
        top[0].reshape(1, 3, *size)
        top[1].reshape(1, 1, *size)

    def forward(self, bottom, top):
        rng = np.random.RandomState(self.index)
        top[0].data[...] = rng.standard_normal(top[0].data.shape)
        top[1].data[...] = rng.choice([0, 0, 0, 255, *range({CLASSES})], top[1].data.shape)
        self.index += 1

    def backward(self, top, propagate_down, bottom):
        pass
"""

TRAINING = f"""
import sys
import numpy as np
import caffe

options = {{"lean": True}} if sys.argv[1] == "lean" else {{}}
solver = caffe.get_solver("solver.prototxt", **options)
solver.net.copy_from("first.caffemodel")
results = {{}}
for step in range({len(SIZES)}):
    solver.step(1)
    for name in ["loss"] if options else ["loss", "score"]:
        results["%s at step %d" % (name, step)] = solver.net.blobs[name].data.copy()
for name, blobs in solver.net.params.items():
    for index, blob in enumerate(blobs):
        results["%s %d" % (name, index)] = blob.data
np.savez(sys.argv[1], **results)
"""


def narrowed_net():
    net = text_format.Parse((FOLDER / "train.prototxt").read_text(), caffe_pb2.NetParameter())
    for layer in net.layer:
        if layer.type == "Python":
            layer.python_param.module, layer.python_param.layer = "pictures", "Pictures"
        elif layer.type == "Dropout":
            layer.dropout_param.dropout_ratio = 0  # We do not draw Caffe's random numbers.
        elif layer.type.endswith("onvolution"):
            param = layer.convolution_param
            param.num_output = CLASSES if param.num_output == 21 else min(param.num_output // 8, 16)
    return net


def first_weights(net):
    """By layer name: filters that keep the signal's size, and biases."""
    rng, weights = np.random.default_rng(0), {}
    for name, blobs in net.params.items():
        shape = blobs[0].data.shape
        fan_in = 4 * CLASSES if name.startswith("upscore") else np.prod(shape[1:])
        gain = 0.5 if "score" in name else 2
        weights[name] = [rng.normal(0, np.sqrt(gain / fan_in), shape)]
        weights[name] += [rng.normal(0, 0.1, blob.data.shape) for blob in blobs[1:]]
    return weights


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with the files, and with Caffe's results in `bvlc.npz`; and the first weights."""
    folder = tmp_path_factory.mktemp("fcn")
    (folder / "pictures.py").write_text(DATA_LAYER)
    (folder / "training.py").write_text(TRAINING)
    (folder / "train.prototxt").write_text(str(narrowed_net()))
    solver = text_format.Parse(
        (FOLDER / "solver.prototxt").read_text(), caffe_pb2.SolverParameter()
    )
    for field in ("test_net", "test_iter", "snapshot", "snapshot_prefix"):
        solver.ClearField(field)
    # The published rate would not move these weights. A much larger one would show rounding: in
    # the flat border of 100 pixels, it decides which of two near-equal values wins a max pooling.
    solver.base_lr = 1e-7
    (folder / "solver.prototxt").write_text(str(solver))

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        net = caffe.Net(folder / "train.prototxt", caffe.TRAIN)
        del sys.modules["pictures"]
    weights = first_weights(net)
    for name, arrays in weights.items():
        for blob, array in zip(net.params[name], arrays, strict=True):
            blob.data[...] = array
    net.save(folder / "first.caffemodel")
    run_caffe_python(folder / "training.py", "bvlc", cwd=folder)
    return folder, weights


@pytest.mark.parametrize("kind", ["default", "lean"])
def test_ten_steps_on_ten_sizes(trained, kind):
    folder, weights = trained
    # In a process of its own, since a kernel that runs past a buffer would end this one.
    command = [sys.executable, folder / "training.py", kind]
    subprocess.run(command, cwd=folder, env=environment(), check=True)
    results, expected = (np.load(folder / f"{name}.npz") for name in (kind, "bvlc"))
    assert len(results) >= len(SIZES) + len(weights)
    for name, result in results.items():
        bound = 1e-4 * np.abs(expected[name]).max()
        np.testing.assert_allclose(result, expected[name], 0, bound, equal_nan=False, err_msg=name)
    # The steps must be far larger than the bound, or any gradient would pass.
    for name, arrays in weights.items():
        if not name.startswith("upscore"):
            moved = np.abs(expected[f"{name} 1"] - arrays[1]).max()
            assert moved > 1e-3 * np.abs(expected[f"{name} 1"]).max(), name
