"""Passes that `caffe.dnn` repeats without its runner, against the same sums in NumPy."""

import numpy as np
import pytest

import caffe
from recaffe.backends import get_backend
from recaffe.net.runner import Runner
from recaffe.settings import current_backend, settings

pytestmark = pytest.mark.filterwarnings("ignore:the net was read without weights")
NET = """
    layer { type: "Input" name: "in" top: "x" top: "z" input_param { shape { dim: [1, 3, 4, 4] } } }
    layer { type: "Eltwise" name: "sum" bottom: "x" bottom: "z" top: "sum" }
    layer {
        type: "Convolution" name: "conv" bottom: "sum" top: "conv"
        convolution_param {
            num_output: 5 kernel_size: 1 bias_term: false weight_filler { value: 1 }
        }
    }
    layer { type: "Concat" name: "cat" bottom: "conv" bottom: "conv" top: "cat" }
    layer { type: "Flatten" name: "flat" bottom: "cat" top: "flat" }
"""


class Script:
    def __init__(self, folder, text=NET):
        (folder / "net.prototxt").write_text(text)
        self.net = caffe.dnn.readNetFromCaffe(str(folder / "net.prototxt"))
        self.rng, self.weight, self.side = np.random.default_rng(0), 1.0, 4

    def check(self, names=("conv", "cat"), passes=4):
        earlier = []
        for _ in range(passes):
            x, z = self.rng.standard_normal((2, 1, 3, self.side, self.side))
            self.net.setInput(x.astype(np.float32))
            self.net.setInput(z, "z")
            conv = self.weight * (x + z).sum(axis=1, keepdims=True).repeat(5, axis=1)
            cat = np.concatenate([conv, conv], axis=1)
            wanted = {"sum": x + z, "conv": conv, "cat": cat, "flat": cat.reshape(1, -1)}
            earlier += zip(self.net.forward(names), map(wanted.get, names), strict=True)
        for found, expected in earlier:
            assert found.dtype == np.float32
            assert found.flags.c_contiguous
            np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.skipif(current_backend().name != "cpu", reason="only `cpu` repeats")
def test_passes_at_one_size_leave_the_runner_out(tmp_path, monkeypatch):
    script = Script(tmp_path)
    script.check()
    monkeypatch.delattr(Runner, "run")
    script.check()


def test_sizes_outputs_and_weights_may_change_between_repeated_passes(tmp_path):
    script = Script(tmp_path)
    for side in (4, 9, 1, 130, 4):
        script.side = side
        for names in (["conv"], ["cat", "sum"], ["flat", "conv"]):
            script.check(names)
            script.weight = -script.weight
            script.net.setParam("conv", 0, np.full((5, 3, 1, 1), script.weight))
            script.check(names)
            assert script.net.getParam("conv").mean() == script.weight
            script.net.forwardAndRetrieve(["sum"])
            script.check(names)


def test_a_new_mode_ends_the_repeats(tmp_path, monkeypatch):
    script = Script(tmp_path)
    script.check()
    backend = get_backend("reference")
    monkeypatch.setattr(settings, "backend", backend)
    script.check()
    assert script.net._model.network.backend is backend


def test_passes_are_timed_once_that_is_asked_for(tmp_path):
    script = Script(tmp_path)
    script.check()
    first = script.net.getPerfProfile()[1]
    script.check()
    assert (script.net.getPerfProfile()[1] != first).any()


def test_an_input_that_a_layer_overwrites_is_given_again_in_every_pass(tmp_path):
    doubling = 'layer { type: "Power" name: "p" bottom: "x" top: "x" power_param { scale: 2 } }'
    net = Script(tmp_path, NET.split("\n")[1] + doubling).net
    for name in "xz":
        net.setInput(np.ones((1, 3, 4, 4), np.float32), name)
    assert [net.forward().mean() for _ in range(5)] == [2] * 5
