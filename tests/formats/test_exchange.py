"""Snapshots pass between these readers and writers and Caffe 1.0's, in both formats."""

import numpy as np
import pytest
from support.peers import needs_caffe, run_caffe_tool

from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.solver_state import read_state, write_state
from recaffe.formats.weights import read_weights, write_caffemodel, write_hdf5_weights

SOLVER = """
type: "Adam" base_lr: 0.1 momentum: 0.9 lr_policy: "multistep" stepvalue: 1 gamma: 0.5
max_iter: 4 snapshot: 2 snapshot_prefix: "%s" snapshot_format: %s solver_mode: CPU
net_param {
  layer { name: "data" type: "DummyData" top: "x" top: "y" dummy_data_param {
    shape { dim: 2 dim: 3 } shape { dim: 2 dim: 4 }
    data_filler { value: 1 } data_filler { value: -2 } } }
  layer { name: "fc" type: "InnerProduct" bottom: "x" top: "h"
    inner_product_param { num_output: 4 weight_filler { type: "gaussian" } } }
  layer { name: "act" type: "PReLU" bottom: "h" top: "h" prelu_param { channel_shared: true } }
  layer { name: "loss" type: "EuclideanLoss" bottom: "h" bottom: "y" top: "loss" }
}
"""


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize(("format", "suffix"), [("BINARYPROTO", ""), ("HDF5", ".h5")])
def test_caffe_resumes_from_our_copy_of_its_snapshot(format, suffix, tmp_path):
    (tmp_path / "a.prototxt").write_text(SOLVER % ("a", format))
    run_caffe_tool("caffe", "train", "-solver", "a.prototxt", cwd=tmp_path)

    state = read_state(tmp_path / f"a_iter_2.solverstate{suffix}")
    assert (state.iter, state.current_step) == (2, 1)
    assert [array.shape for array in state.history] == [(4, 3), (4,), ()] * 2
    layers = read_weights(tmp_path / state.learned_net)
    state.learned_net, state.resume_state = f"ours.caffemodel{suffix}", b"skipped by Caffe"
    write_state(tmp_path / f"ours.solverstate{suffix}", state)
    if suffix:
        write_hdf5_weights(tmp_path / state.learned_net, layers)
    else:
        pairs = [(pb.LayerParameter(name=layer.name), layer.blobs) for layer in layers]
        write_caffemodel(tmp_path / state.learned_net, "", pairs)

    (tmp_path / "b.prototxt").write_text(SOLVER % ("b", format))
    resume = ["-solver", "b.prototxt", "-snapshot", f"ours.solverstate{suffix}"]
    run_caffe_tool("caffe", "train", *resume, cwd=tmp_path)
    unbroken, resumed = (read_weights(tmp_path / f"{x}_iter_4.caffemodel{suffix}") for x in "ab")
    for expected, found in zip(unbroken, resumed, strict=True):
        for expected_blob, found_blob in zip(expected.blobs, found.blobs, strict=True):
            np.testing.assert_array_equal(found_blob.data, expected_blob.data, strict=True)
