"""Sequences of calls in bfloat16, against products worked out here."""

import re

import numpy as np
import pytest
from support.bfloat16 import coarse, no_notice, rounded
from support.layers import assert_close

import caffe
from caffe import layers as L
from recaffe.cli import main

pytestmark = no_notice
TOLERANCE = 2e-5


def definition(batch=1, loss=False):
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": [batch, 16, 3, 3]})
    n.a = L.Convolution(n.x, num_output=16, kernel_size=1, bias_term=False)
    n.y = L.InnerProduct(n.a, num_output=130, bias_term=False)
    if loss:
        n.loss = L.Reduction(n.y, loss_weight=1)
    return n


def fill(net, key):
    for name, (weights,) in net.params.items():
        weights.data[...] = coarse(name + key, weights.data.shape)


def expected(net, x, take=rounded):
    filters, matrix = (take(net.params[name][0].data).astype(float) for name in "ay")
    a = np.einsum("oc,nchw->nohw", filters[:, :, 0, 0], take(x))
    return take(a).reshape(len(x), -1) @ matrix.T


def check(net, batch=1, take=rounded):
    x = coarse("x", (batch, 16, 3, 3))
    net.blobs["x"].reshape(*x.shape)
    assert_close(net.forward(x=x)["y"], expected(net, x, take), TOLERANCE)


@pytest.mark.parametrize("lean", [False, True])
def test_new_weights_are_seen_and_stay_whole(lean, tmp_path):
    net = caffe.Net(definition(), caffe.TEST, lean=lean, precision="bfloat16")
    fill(net, "first")
    check(net)
    net.save(tmp_path / "first.caffemodel")
    fill(net, "second")
    for batch in (1, 5, 1):
        check(net, batch)
    held = net.params["a"][0].data
    for factor in (2, -1):
        held *= factor
        check(net)
    net.copy_from(tmp_path / "first.caffemodel")
    check(net)
    for name, (weights,) in net.params.items():
        np.testing.assert_array_equal(weights.data, coarse(name + "first", weights.data.shape))


@pytest.mark.parametrize("batches", [(1, 5), (5, 1)])
def test_nets_of_both_precisions_share_weights_in_any_layout(batches):
    narrow = caffe.Net(definition(batches[0]), caffe.TEST, lean=True, precision="bfloat16")
    whole = caffe.Net(definition(batches[1]), caffe.TEST, lean=True)
    whole.share_with(narrow)
    for key in "ab":
        fill(whole, key)
        outputs = []
        for net, batch in zip((narrow, whole), batches, strict=True):
            x = coarse("x", (batch, 16, 3, 3))
            outputs.append((x, net.forward(x=x)["y"]))
        for (x, y), take in zip(outputs, (rounded, np.float64), strict=True):
            assert_close(y, expected(whole, x, take), TOLERANCE)


def test_a_partial_pass_rounds_what_a_script_put_in_a_blob():
    net = caffe.Net(definition(), caffe.TEST, precision="bfloat16")
    fill(net, "")
    check(net)
    net.blobs["a"].data[...] = a = coarse("a", (1, 16, 3, 3))
    y = net.forward(start="y")["y"]
    assert_close(y, rounded(a).reshape(1, -1) @ rounded(net.params["y"][0].data).T, TOLERANCE)
    np.testing.assert_array_equal(net.blobs["a"].data, a)


@pytest.mark.parametrize("lean", [False, True])
def test_steps_too_small_for_bfloat16_add_up_and_are_snapshotted(lean, tmp_path):
    fields = {"base_lr": 2.0**-16, "momentum": 0, "snapshot_prefix": str(tmp_path / "state")}
    solver = caffe.get_solver(definition(2, loss=True), lean=lean, precision="bfloat16", **fields)
    assert solver.net.precision == "bfloat16"
    fill(solver.net, "")
    solver.net.blobs["x"].data[...] = x = coarse("x", (2, 16, 3, 3))
    filters, matrix = (solver.net.params[name][0].data.copy() for name in "ay")
    solver.step(1)
    a = np.einsum("oc,nchw->nohw", rounded(filters)[:, :, 0, 0], rounded(x))
    stepped = matrix - 2.0**-16 * rounded(a).reshape(2, -1).sum(0)
    assert (rounded(stepped) == rounded(matrix)).mean() > 0.8
    assert_close(solver.net.params["y"][0].data, stepped, 1e-7)

    solver.snapshot()
    whole = caffe.get_solver(definition(2, loss=True), **fields)
    whole.restore(str(tmp_path / "state_iter_1.solverstate"))
    for name in "ay":
        np.testing.assert_array_equal(
            whole.net.params[name][0].data, solver.net.params[name][0].data
        )


def test_a_solver_cannot_be_int8():
    for make in (caffe.get_solver, caffe.SGDSolver):
        with pytest.raises(caffe.Error, match="Train in float32 or bfloat16"):
            make(definition(loss=True), precision="int8")


NET = """
layer { name: "x" type: "DummyData" top: "x"
        dummy_data_param { shape { dim: [1, 1] } data_filler { value: 1.00390625 } } }
layer { name: "y" type: "InnerProduct" bottom: "x" top: "y" loss_weight: 1
        inner_product_param { num_output: 1 weight_filler { value: 1024 } } }
"""


@pytest.mark.parametrize(("precision", "loss"), [("float32", 1028), ("bfloat16", 1024)])
def test_the_commands_take_it(precision, loss, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.prototxt").write_text(NET)
    fields = 'net: "net.prototxt" base_lr: 0 lr_policy: "fixed" max_iter: 1 display: 1'
    (tmp_path / "solver.prototxt").write_text(fields + ' snapshot_prefix: "state"')

    def output(words):
        assert not main([*words.split(), "-precision", precision])
        return "".join(capfd.readouterr())

    assert f"loss = {loss}\n" in output("train -solver solver.prototxt")
    assert f"Loss: {loss}\n" in output("test -model net.prototxt -weights state_iter_1.caffemodel")
    assert f"Initial loss: {loss}\n" in output("time -model net.prototxt -iterations 1")
    schedule = output("explain -model net.prototxt -schedule")
    assert bool(re.search(r"MatrixProduct\(.*rounds=True", schedule)) == (precision == "bfloat16")
