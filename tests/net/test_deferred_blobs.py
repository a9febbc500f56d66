"""A default TEST net computes its inner blobs only when they are read, and no script can tell.

The oracle is the same net with a hook, which makes it run layer by layer.
"""

import gc
import threading
import weakref
from dataclasses import replace

import numpy as np
import pytest
from support import layers
from support.configurations import GENERATORS, configuration
from support.stateful.interrupts import interrupted

import caffe
from caffe import layers as L
from recaffe.backends import get_backend
from recaffe.layer import registry
from recaffe.net.replay import Replay
from recaffe.settings import current_backend, settings

pytestmark = pytest.mark.skipif(current_backend().name != "cpu", reason="only `cpu` defers")
FILLED = {"weight_filler": {"type": "msra"}, "bias_filler": {"type": "gaussian"}}


def definition(middle=lambda x: L.TanH(x)):
    n = caffe.NetSpec()
    n.data = L.Input(shape={"dim": [2, 3, 8, 8]})
    n.a = L.Convolution(n.data, num_output=8, kernel_size=3, pad=1, **FILLED)
    n.relu = L.ReLU(n.a, in_place=True)
    n.b = L.Convolution(n.relu, num_output=8, kernel_size=1, **FILLED)
    n.middle = middle(n.b)
    n.sum = L.Eltwise(n.relu, n.middle)
    n.pool = L.Pooling(n.sum, pool=caffe.params.Pooling.AVE, global_pooling=True)
    n.score = L.InnerProduct(n.pool, num_output=5, **FILLED)
    return n


def picture(seed, shape=(2, 3, 8, 8)):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def nets(spec=None):
    """A net and its oracle, after one pass."""
    pair = []
    for _ in range(2):
        caffe.set_random_seed(1)
        pair.append(caffe.Net(spec or definition(), caffe.TEST))
    pair[1].after_forward(lambda index: None)
    for net in pair:
        net.forward(data=picture(0))
    return pair


def assert_same_blobs(net, oracle, names=None):
    for name in names or oracle.blobs:
        np.testing.assert_allclose(net.blobs[name].data, oracle.blobs[name].data, atol=1e-5)


@pytest.fixture
def replays(monkeypatch):
    calls, compute = [], Replay._compute
    monkeypatch.setattr(Replay, "_compute", lambda *given: calls.append(compute(*given)))
    return calls


def test_a_script_that_reads_a_blob_after_each_pass_pays_once(replays):
    net, oracle = nets()
    assert not replays
    for seed in range(1, 9):
        for each in (net, oracle):
            each.forward(data=picture(seed))
        assert_same_blobs(net, oracle, ["b"])
    assert len(replays) == 1
    assert_same_blobs(net, oracle)
    assert len(replays) == 2


def test_blobs_that_forward_is_asked_for_are_stored(replays):
    net, oracle = nets()
    found, wanted = (each.forward(["b"], data=picture(1))["b"] for each in (net, oracle))
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert not replays


def test_a_script_that_keeps_changing_weights_soon_gets_ordinary_passes(replays):
    net, oracle = nets()
    for _ in range(12):
        for each in (net, oracle):
            each.params["a"][0].data[...] *= 0.9
            each.forward()
    assert_same_blobs(net, oracle)
    assert len(replays) == 4


def other_net():
    caffe.set_random_seed(2)
    return caffe.Net(definition(), caffe.TEST)


def feed(net, folder):
    net.blobs["data"].data[...] = 7


def reshape(net, folder):
    net.blobs["data"].reshape(2, 3, 5, 6)
    net.reshape()


def write_weights(net, folder):
    net.params["a"][0].data[...] = 0


def enlarge_weights(net, folder):
    net.params["a"][0].reshape(9, 9, 9, 9)
    assert not net.params["a"][0].data.any()


def load_weights(net, folder):
    other_net().save(folder / "other.caffemodel")
    net.copy_from(folder / "other.caffemodel")


def share(net, folder):
    net.share_with(other_net())


def replace_weights(net, folder):
    net.params["a"][0] = other_net().params["a"][0]


def train_the_same_weights(net, folder):
    n = definition()
    n.loss = L.Reduction(n.score, operation=caffe.params.Reduction.SUMSQ, loss_weight=1)
    solver = caffe.SGDSolver(n, base_lr=0.01)
    solver.net.share_with(net)
    solver.net.blobs["data"].data[...] = 1
    solver.step(2)


def run_the_start(net, folder):
    net.forward(data=picture(1), end="relu")


def run_the_end(net, folder):
    net.forward(start="pool")


def write_a_blob(net, folder):
    net.blobs["b"].data[0] = 3


def look_from_a_hook(net, folder):
    seen = []
    net.before_forward(lambda index: seen.append(net.blobs["pool"].data.copy()))
    net.forward(data=picture(1))
    net.blobs["pool"].data[...] = seen[0]


def change_the_mode(net, folder):
    settings.backend = get_backend("reference")
    try:
        net.forward(data=picture(1), end="relu")
    finally:
        settings.backend = None


@pytest.mark.parametrize(
    "disturb",
    [
        *(feed, reshape, write_weights, enlarge_weights, load_weights, share, replace_weights),
        *(train_the_same_weights, run_the_start, run_the_end, write_a_blob, look_from_a_hook),
        change_the_mode,
    ],
)
def test_blobs_are_those_of_their_pass_whatever_comes_after(disturb, replays, tmp_path):
    net, oracle = nets()
    for each in (net, oracle):
        disturb(each, tmp_path)
    assert_same_blobs(net, oracle)
    assert len(replays) == 1


def test_held_arrays_of_inputs_and_weights_may_be_written_after_a_pass():
    pair = nets()
    for net in pair:
        held = net.blobs["data"].data, net.params["b"][0].data
        net.forward()
        held[0][...], held[1][...] = 1, 2
    assert_same_blobs(*pair)


def test_weights_that_are_held_when_they_are_shared_may_be_written_after_a_pass():
    pair = nets()
    for net in pair:
        other = other_net()
        held = other.params["b"][0].data
        net.share_with(other)
        net.forward()
        held[...] = 2
    assert_same_blobs(*pair)


def test_an_array_follows_a_blob_that_grows_back_to_the_size_of_an_unread_pass():
    net, oracle = nets()
    held = []
    for each in (net, oracle):
        for side in (12, 8, 12):
            each.blobs["data"].reshape(2, 3, side, side)
            each.forward(data=picture(side, (2, 3, side, side)))
            if side == 8:
                held.append(each.blobs["b"].data)
    np.testing.assert_allclose(*held, atol=1e-5)


@pytest.mark.parametrize(
    "middle",
    [
        lambda x: L.Dropout(x, phase=caffe.TRAIN),
        lambda x: L.BatchNorm(x, use_global_stats=False),
    ],
    ids=["random", "learning"],
)
def test_layers_with_side_effects_run_once(middle, replays):
    net, oracle = nets(definition(middle))
    assert_same_blobs(net, oracle)
    for each in (net, oracle):
        each.forward()
    assert_same_blobs(net, oracle)
    for found, wanted in zip(
        *(each.params.get("middle", []) for each in (net, oracle)), strict=True
    ):
        np.testing.assert_allclose(found.data, wanted.data, atol=1e-5)
    assert not replays


def test_a_python_layer_sees_any_earlier_blob_in_the_middle_of_a_pass(replays):
    class Spy(caffe.Layer):
        net = None

        def reshape(self, bottom, top):
            top[0].reshape(*bottom[0].shape)

        def forward(self, bottom, top):
            top[0].data[...] = 0 if self.net is None else self.net().blobs["middle"].data.sum()

    caffe.register_layer("Spy", Spy)
    try:
        n = definition()
        n.spy = L.Spy(n.score)
        pair = nets(n)
    finally:
        del registry["Spy"]
    for net in pair:
        net.layer_dict["spy"].net = weakref.ref(net)
    found, wanted = (net.forward(data=picture(1))["spy"] for net in pair)
    np.testing.assert_allclose(found, wanted, rtol=1e-4)
    assert len(replays) == 1


def test_a_blob_outlives_its_net_and_then_frees_all():
    net, oracle = nets()
    gc.disable()
    try:
        blob, weights = net.blobs["b"], weakref.ref(net.params["a"][0].data_storage)
        del net
        np.testing.assert_allclose(blob.data, oracle.blobs["b"].data, atol=1e-5)
        assert weights() is None
        net = nets()[0]
        weights = weakref.ref(net.params["a"][0].data_storage)
        del net
        assert weights() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("call", ["look", "write"])
def test_an_interrupted_replay_is_made_again(call):
    oracle, line = nets()[1], 1
    while True:
        caffe.set_random_seed(1)
        net = caffe.Net(definition(), caffe.TEST)
        net.forward(data=picture(0))
        blob = net.blobs["b"] if call == "look" else net.params["a"][0]
        where = interrupted(lambda blob=blob: blob.data, line)
        net.params["a"][0].data[...] = 0
        assert_same_blobs(net, oracle)
        if where is None:
            break
        line += 1 + line // 2
    assert line > 1000


def test_threads_may_read_weights_and_blobs_while_nets_that_share_them_run():
    owner, oracle = nets()
    wanted, faults = oracle.blobs["middle"].data, []

    def work():
        try:
            for _ in range(5):
                net = caffe.Net(definition(), caffe.TEST)
                net.share_with(owner)
                for _ in range(3):
                    net.forward(data=picture(0))
                    assert owner.params["b"][0].data.any()
                np.testing.assert_allclose(net.blobs["middle"].data, wanted, atol=1e-5)
        except Exception as error:
            faults.append(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert not faults
    assert not any(thread.is_alive() for thread in threads)


@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
def test_every_stock_layer_can_be_built_and_run_again(replays):
    for name in GENERATORS:
        case = replace(configuration(name, 0), phase=caffe.TEST, forced=False, force_backward=False)
        plain = layers.build(case)
        tops = [plain.blob_names[index] for index in plain.outputs]
        ends = [
            layers.layer_text(f"after {top}", "Power", [top], [f"{top} end"], "") for top in tops
        ]
        case = replace(case, layers="\n".join([case.layers, *ends]))
        pair = [layers.build(case, defers=defers) for defers in (True, False)]
        for net in pair:
            net.forward()
            for index in net.inputs:
                net.blobs[index].data[...] = 0
        for found, wanted in zip(*(net.blobs for net in pair), strict=True):
            np.testing.assert_allclose(found.data, wanted.data, 1e-5, 1e-5, err_msg=name)
    assert len(replays) > len(GENERATORS) / 2
