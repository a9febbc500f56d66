"""What only looks at a model runs none of its code and writes none of its files."""

import contextlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import caffe
from recaffe.cli import main

INPUT = """
layer { name: "in" type: "Input" top: "x" input_param { shape { dim: [2, 3] } } }
layer { name: "fc" type: "InnerProduct" bottom: "x" top: "y" inner_product_param { num_output: 2 } }
"""
ACTIVE_LAYERS = {
    "python": 'type: "Python" bottom: "y" top: "z" python_param { module: "visitor" layer: "L" }',
    "writer": 'type: "HDF5Output" bottom: "x" bottom: "y" hdf5_output_param { file_name: "trace" }',
}
MODULE = """
import caffe
open("trace", "w").close()
class L(caffe.Layer):
    def reshape(self, bottom, top): top[0].reshape(1)
    def forward(self, bottom, top): pass
"""


def through_dnn():
    net = caffe.dnn.readNetFromCaffe("net.prototxt", "weights")
    net.setInput(np.ones((2, 3), np.float32))
    net.forward()


def command(line):
    return lambda: main(line.split())


VIEWS = {
    "dnn": through_dnn,
    "read_weights": lambda: caffe.read_weights("full_weights"),
    "explain": lambda: caffe.explain("net.prototxt"),
    "draw": lambda: caffe.draw.draw_net_to_file("net.prototxt", "out.dot"),
    "export": command("export -model net.prototxt -weights weights -output out.onnx"),
    "explain command": command("explain -model net.prototxt"),
    "explain a solver": command("explain -solver solver.prototxt"),
    "draw command": command("draw -model net.prototxt -output out.dot"),
    "upgrade": command("upgrade_net_proto_text net.prototxt out.prototxt"),
}


@pytest.fixture(params=ACTIVE_LAYERS)
def model(request, tmp_path, monkeypatch):
    """A net that leaves the file `trace` if its last layer gets its way."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("visitor.py").write_text(MODULE)
    Path("solver.prototxt").write_text('net: "net.prototxt" snapshot: 1 snapshot_prefix: "new/run"')
    Path("net.prototxt").write_text(INPUT)
    caffe.Net("net.prototxt", caffe.TEST).save("weights")
    Path("net.prototxt").write_text(INPUT + f"layer {{ {ACTIVE_LAYERS[request.param]} }}")

    net = caffe.Net("net.prototxt", caffe.TEST)
    net.forward()
    net.save("full_weights")
    del net
    Path("trace").unlink()  # Net does what the model says, as documented.
    sys.modules.pop("visitor", None)


@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
@pytest.mark.parametrize("view", VIEWS)
def test_nothing_is_imported_or_written(view, model):
    before = set(os.listdir())
    with contextlib.suppress(caffe.Error):
        VIEWS[view]()
    assert "visitor" not in sys.modules
    assert {name for name in os.listdir() if not name.startswith("out.")} == before
