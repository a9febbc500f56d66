"""What scripts and Python layers change between passes: it acts, is saved, or is refused."""

import collections
import copy
import random

import numpy as np
import pytest

import caffe
from recaffe.formats import plain_data

pytestmark = pytest.mark.filterwarnings("error::recaffe.errors.CaffeWarning")

INPUT = """force_backward: true
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [1, 1] } } }
"""
SCALED = (
    'layer { name: "y" type: "Power" bottom: "x" top: "y" power_param { scale: 2 } loss_weight: 1 }'
)
IN_PLACE = """layer { name: "a" type: "Power" bottom: "x" top: "y" power_param { scale: 2 } }
layer { name: "b" type: "ReLU" bottom: "y" top: "y" loss_weight: 1 }"""
CHAIN = """
layer { name: "a" type: "InnerProduct" bottom: "x" top: "a"
        inner_product_param { num_output: 2 weight_filler { value: 0.5 } } }
layer { name: "b" type: "TanH" bottom: "a" top: "b" }
layer { name: "loss" type: "Reduction" bottom: "b" top: "loss" loss_weight: 1 }
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loss_and_gradient(net):
    net.blobs["x"].data[...] = 5
    return net._forward(0, len(net.layers) - 1), net.backward()["x"].item()


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("layers", [SCALED, IN_PLACE], ids=["in its diff", "private"])
def test_a_written_loss_weight_acts(layers, lean):
    net = caffe.Net(INPUT + layers, caffe.TRAIN, lean=lean)
    assert loss_and_gradient(net) == (10, 2)
    net._blob_loss_weights[-1] = 3
    assert (net.blob_loss_weights["y"], *loss_and_gradient(net)) == (3, 30, 6)
    net.blob_loss_weights["y"] = 0
    assert loss_and_gradient(net) == (0, 0)
    net._blob_loss_weights[:] = [0, 0.5]
    copy.deepcopy(net.blob_loss_weights)["y"] = net.blob_loss_weights.copy()["y"] = 7
    assert loss_and_gradient(net) == (5, 1)
    with pytest.raises(caffe.Error, match="'x' does not count in the loss"):
        net._blob_loss_weights[:] = [1, 1]
    with pytest.raises(caffe.Error, match="finite"):
        net._blob_loss_weights[1] = np.nan
    assert net._blob_loss_weights == [0, 0.5]


def test_the_weight_of_a_loss_that_is_also_read_is_on_its_split():
    net = caffe.Net(INPUT + CHAIN.replace('top: "b"', 'top: "b" loss_weight: 2'), caffe.TEST)
    with pytest.raises(caffe.Error, match="is on 'b_b_0_split_0'"):
        net.blob_loss_weights["b"] = 3
    with pytest.raises(TypeError, match="one loss weight for each blob"):
        net._blob_loss_weights.reverse()


@pytest.mark.parametrize("in_diff", [False, True])
def test_a_changed_loss_weight_is_resumed_unless_the_net_was_edited(in_diff):
    def make(layers=CHAIN):
        return caffe.get_solver('base_lr: 0.5 lr_policy: "fixed"', net=INPUT + layers)

    first, second, edited = make(), make(), make(CHAIN.replace("weight: 1", "weight: 2"))
    if in_diff:
        first.net.blobs["loss"].diff[...] = 0.25
    else:
        first.net.blob_loss_weights["loss"] = 0.25
    first.snapshot()
    for solver, weight in (second, 0.25), (edited, 2):
        solver.restore("solver_iter_0.solverstate")
        solver.step(1)
        assert solver.net.params["a"][1].data[0] == -0.5 * weight


@pytest.mark.parametrize("asked", [{"end": "a"}, {"blobs": ["a"]}])
def test_a_forward_pass_does_not_bring_back_a_lean_diff(asked):
    solver = caffe.get_solver('base_lr: 0 lr_policy: "fixed"', net=INPUT + CHAIN, lean=True)
    solver.step(1)
    assert not solver.net.forward(**asked)["a"].any()
    with pytest.raises(caffe.Error, match="lean"):
        solver.net.blobs["a"].diff  # noqa: B018
    with pytest.raises(caffe.Error, match="lean"):
        solver.net.backward(start="a")
    solver.net.forward(blobs=["a"])
    solver.step(1)
    assert solver.net.blobs["a"].diff.tolist() == [[1, 1]]


def test_a_blobs_array_cannot_be_replaced():
    blob = caffe.Net(INPUT, caffe.TEST).blobs["x"]
    blob.data += 2
    for side in ("data", "diff"):
        with pytest.raises(AttributeError, match=rf"blob\.{side}\[\.\.\.\] = array"):
            setattr(blob, side, np.ones((1, 1), np.float32))
    assert blob.data == 2


def test_other_writes_that_miss_the_blob_are_told():
    net, array = caffe.Net(INPUT + CHAIN, caffe.TEST), np.ones((2, 1), np.float32)
    copied = net.blobs.copy()
    copied["x"] = array
    assert type(copied) is collections.OrderedDict and repr(net.blobs).startswith("OrderedDict(")
    with pytest.raises(TypeError, match=r"\[0\]\.data\[\.\.\.\] = array"):
        net.params["a"][0] = array
    for write in (
        lambda: setattr(net.params["a"], "data", array),
        lambda: net.params.update(a=[array]),
        lambda: net.blobs.update(x=array),
        lambda: type(net.layers[1].blobs)([net.blobs["b"]]).__setitem__(0, array),
    ):
        with pytest.warns(caffe.CaffeWarning, match=r"not change the net.*data\[\.\.\.\] = "):
            write()


class Noise(caffe.Layer):
    def setup(self, bottom, top):
        self.streams = random.Random(), np.random.RandomState()

    def reshape(self, bottom, top):
        top[0].reshape(1, 1)

    def forward(self, bottom, top):
        top[0].data[...] = self.streams[0].random() + self.streams[1].rand()

    def snapshot_state(self):
        return self.streams[0].getstate(), self.streams[1].get_state()

    def restore_state(self, state):
        self.streams[0].setstate(state[0])
        self.streams[1].set_state(state[1])


def noisy_solver(**fields):
    source = f"""layer {{ name: "noise" type: "Python" top: "x"
        python_param {{ module: "{__name__}" layer: "Noise" }} }}"""
    return caffe.get_solver('base_lr: 0.1 lr_policy: "fixed"', net=source + CHAIN, **fields)


@pytest.mark.parametrize(("kind", "suffix"), [("BINARYPROTO", ""), ("HDF5", ".h5")])
def test_a_python_layer_resumes_from_its_state(kind, suffix):
    unbroken, resumed = noisy_solver(snapshot_format=kind), noisy_solver()
    unbroken.step(2)
    unbroken.snapshot()
    resumed.restore(f"solver_iter_2.solverstate{suffix}")
    for solver in (unbroken, resumed):
        solver.step(3)
    np.testing.assert_array_equal(resumed.net.params["a"][0].data, unbroken.net.params["a"][0].data)


def test_a_state_that_cannot_be_saved_does_not_cost_the_snapshot(monkeypatch):
    monkeypatch.setattr(Noise, "snapshot_state", lambda self: [self.streams[0]])
    with pytest.warns(caffe.CaffeWarning, match="'noise'.*a Random cannot be saved"):
        noisy_solver().snapshot()
    noisy_solver().restore("solver_iter_0.solverstate")


def test_plain_data_keeps_its_types():
    value = {1: (b"\0", {2**80}), "a": [np.float32(0.1), np.arange(6, dtype=">i2").reshape(2, 3).T]}
    value["recent"] = collections.deque([float("inf"), None], maxlen=3)
    assert repr(plain_data.decode(plain_data.encode(value))) == repr(value)


@pytest.mark.parametrize(
    "value", [{}, {"eval": "1"}, {"array": ["O", [1], {"bytes": "AAAAAAAAAAA="}]}, {"set": [[]]}]
)
def test_damaged_plain_data_is_refused(value):
    with pytest.raises(caffe.Error, match="damaged"):
        plain_data.decode(value)
