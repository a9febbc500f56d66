"""Mistakes in nets and weights get a message about their cause, and Caffe's quirks are kept."""

import warnings

import numpy as np
import pytest
from support.training import saved_weights, write_run

import caffe
from recaffe.cli import main

pytestmark = pytest.mark.filterwarnings("error::recaffe.errors.CaffeWarning", "default:skipping")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def layer(name, kind, *bottoms, top=None, more=""):
    ends = "".join(f'bottom: "{bottom}" ' for bottom in bottoms)
    return f'layer {{ name: "{name}" type: "{kind}" {ends} top: "{top or name}" {more} }}\n'


def given(*shape):
    return layer("x", "Input", more=f"input_param {{ shape {{ dim: {list(shape)} }} }}")


def product(name, bottom, outputs, more=""):
    fields = f"num_output: {outputs} bias_term: false weight_filler {{ value: 0.5 }}"
    return layer(name, "InnerProduct", bottom, more=f"inner_product_param {{ {fields} }} {more}")


def heard(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return [str(each.message) for each in caught]


class Forgetful(caffe.Layer):
    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data


FORGETFUL = layer(
    "mine", "Python", "x", more=f'python_param {{ module: "{__name__}" layer: "Forgetful" }}'
)


@pytest.mark.parametrize(
    "rest",
    [
        product("next", "mine", 2),
        layer("relu", "ReLU", "mine") + product("next", "relu", 2),
        layer("relu", "ReLU", "mine") + layer("next", "Eltwise", "x", "mine"),
    ],
    ids=["at once", "later", "through a split"],
)
def test_a_python_layer_that_leaves_a_top_empty(rest):
    with pytest.raises(caffe.Error, match=r"^line 2: layer 'mine'.*top\[0\]\.reshape") as caught:
        caffe.Net(given(2, 3) + FORGETFUL + rest, caffe.TEST)
    assert "'next'" not in str(caught.value)


def test_an_empty_top_that_only_forward_trips_over():
    with pytest.raises(ValueError, match=r"layer 'mine'.*leaves the top 'mine' empty"):
        caffe.Net(given(2, 3) + FORGETFUL, caffe.TEST).forward()


@pytest.mark.parametrize("kind", ["Eltwise", "Concat", "EuclideanLoss"])
@pytest.mark.parametrize("size", [5, 4], ids=["when built", "when reshaped"])
def test_bottoms_that_do_not_fit_name_their_makers(kind, size):
    text = given(1, 1, size, size) + layer("wide", "TanH", "x", top="a")
    text += layer("relu", "ReLU", "a", top="a") + layer("other", "TanH", "a")
    text += layer("fixed", "DummyData", more="dummy_data_param { shape { dim: [1, 1, 4, 4] } }")
    with pytest.raises(caffe.Error) as caught:
        net = caffe.Net(text + layer("sum", kind, "a", "fixed"), caffe.TEST)
        net.blobs["x"].reshape(1, 1, 5, 5)
        net.forward()
    message = str(caught.value)
    assert "'a' comes from layer 'wide' on line 2, and 'fixed' comes from layer 'fixed'" in message
    assert "split" not in message


def test_a_crop_that_does_not_fit_names_both_makers():
    large = layer("large", "DummyData", more="dummy_data_param { shape { dim: [1, 1, 5, 5] } }")
    with pytest.raises(caffe.Error, match=r"'x' comes from layer 'x'.*from layer 'large'"):
        caffe.Net(given(1, 1, 4, 4) + large + layer("cut", "Crop", "x", "large"), caffe.TEST)


def test_weights_of_equal_count_and_skipping_them():
    old = caffe.Net(given(1, 3) + product("a", "x", 2) + product("b", "a", 1), caffe.TEST)
    old.params["a"][0].data[...] = old.params["b"][0].data[...] = 7
    old.save("old.caffemodel")
    text = given(1, 2) + product("a", "x", 3)
    net = caffe.Net(text + product("b", "x", 1), caffe.TEST)
    with pytest.raises(caffe.Error, match=r"(?s)\(3, 2\).*\(2, 3\).*counts are equal.*skip_mism"):
        net.copy_from("old.caffemodel")
    (message,) = heard(lambda: net.copy_from("old.caffemodel", skip_mismatch=True))
    assert "skipping" in message and "'a'" in message
    assert [net.params[name][0].data.mean() for name in "ab"] == [0.5, 7]
    with pytest.raises(caffe.Error, match="none were loaded"):
        caffe.Net(text, caffe.TEST).copy_from("old.caffemodel", skip_mismatch=True)


def test_the_command_skips_misfits(tmp_path):
    path = write_run(tmp_path, noisy=False, max_iter=1, base_lr=0)
    old = caffe.get_solver(path).net
    old.params["conv"][0].data[...] = 0.25
    old.save("old.caffemodel")
    net = tmp_path / "net.prototxt"
    net.write_text(net.read_text().replace("num_output: 3", "num_output: 5"))
    words = ["train", "-solver", str(path), "-weights", "old.caffemodel"]
    assert (main(words), main([*words, "-skip_mismatch"])) == (1, 0)
    conv, fc = np.split(saved_weights(tmp_path, 1), [4 * 27 + 4])
    assert (conv[:-4] == 0.25).all() and fc[:-5].all() and fc.size == 5 * 101


NORMS = layer("a", "BatchNorm", "x") + layer("b", "BatchNorm", "a")


def test_statistics_whose_factor_is_zero():
    net = caffe.Net(given(2, 3) + NORMS, caffe.TEST)
    net.params["a"][1].data[...] = net.params["b"][1].data[...] = 1
    net.save("nvidia.caffemodel")
    loading = heard(lambda: caffe.Net(given(2, 3) + NORMS, "nvidia.caffemodel", 1).forward())
    fields = {"net": given(2, 3) + NORMS, "weights": "nvidia.caffemodel", "test_iter": [1]}
    solver = 'base_lr: 0 lr_policy: "fixed" test_interval: 1'
    tuning = heard(lambda: caffe.get_solver(solver, **fields).test_nets[0].forward())
    for (message,) in loading, tuning, heard(net.forward):
        assert "'a'" in message and "factor of 0" in message and "NVIDIA" in message


def test_batch_norm_on_one_value():
    net = caffe.Net(given(1, 3) + NORMS, caffe.TRAIN)
    net.blobs["x"].reshape(2, 3)
    net.forward()
    net.blobs["x"].reshape(1, 3)
    (message,) = heard(lambda: [net.forward(), net.forward()])
    assert "'a'" in message and "one value for each channel" in message


@pytest.mark.parametrize("start", [None, "a"])
def test_backward_from_zeros(start):
    text = "force_backward: true " + given(1, 3) + product("a", "x", 2) + product("b", "a", 1)
    forgotten, seeded = caffe.Net(text, caffe.TEST), caffe.Net(text, caffe.TEST)
    forgotten.forward()
    (message,) = heard(lambda: [forgotten.backward(start=start) for _ in range(2)])
    assert f"net.blobs['{start or 'b'}'].diff" in message
    seeded.forward()
    seeded.blobs[start or "b"].diff[0, 0] = 1
    assert seeded.backward(start=start)["x"].all()
    seeded.blobs[start or "b"].diff[...] = 0
    assert len(heard(lambda: [seeded.backward(start=start) for _ in range(2)])) == 1


def test_backward_from_a_loss_or_a_hook_is_not_from_zeros():
    text = "force_backward: true " + given(1, 3)
    hooked = caffe.Net(text + product("a", "x", 1), caffe.TEST)
    hooked.before_backward(lambda _: hooked.blobs["a"].diff.fill(1))
    weighted = caffe.Net(text + product("a", "x", 1, "loss_weight: 1"), caffe.TEST)
    for net in (hooked, weighted):
        net.forward()
        assert net.backward()["x"].all()
    weighted.blobs["a"].diff[...] = 0
    (message,) = heard(weighted.backward)
    assert "diff holds its weight" in message


@pytest.mark.parametrize(("first", "second"), [("lr_mult: 0", ""), ("", "lr_mult: 0")])
def test_one_frozen_user_of_a_shared_parameter(first, second):
    def build(*rates, phase=caffe.TRAIN):
        specs = [f'param {{ name: "w" {rate} }}' for rate in rates]
        return caffe.Net(given(1, 2) + "".join(map(product, "abc", "xab", [2] * 3, specs)), phase)

    (message,) = heard(lambda: build(first, second, ""))
    assert "'w' will not learn" in message
    build(first, second, phase=caffe.TEST)
    build("lr_mult: 0", "lr_mult: 0")


def test_quirk_a_data_layer_overwrites_what_is_assigned():
    source = "dummy_data_param { shape { dim: 1 } data_filler { type: 'uniform' } }"
    net = caffe.Net(layer("x", "DummyData", more=source) + layer("y", "ReLU", "x"), caffe.TEST)
    net.blobs["x"].data[...] = 5
    assert net.forward(start="y")["y"] == 5
    assert net.forward()["y"] <= 1


def test_quirk_a_layer_in_place_changes_the_input():
    double = layer("double", "Power", "x", top="x", more="power_param { scale: 2 }")
    net = caffe.Net(given(1) + double, caffe.TEST)
    net.blobs["x"].data[...] = 1
    assert [net.forward()["x"].item() for _ in range(2)] == [2, 4]


def test_quirk_frozen_layers_count_in_the_clipping_norm():
    text = given(1, 1) + product("a", "x", 1, "param { lr_mult: 0 }")
    text += product("b", "a", 1, "loss_weight: 1")
    fields = 'base_lr: 1 lr_policy: "fixed" clip_gradients: 0.25'
    solver = caffe.get_solver(fields, net="force_backward: true " + text)
    solver.net.blobs["x"].data[...] = 1
    solver.step(1)
    assert solver.net.params["b"][0].data.item() == pytest.approx(0.5 - 0.25 / 2**0.5)


def test_quirk_lr_mult_does_not_freeze_statistics():
    net = caffe.Net(given(2, 1) + layer("a", "BatchNorm", "x", more="param { lr_mult: 0 } " * 3), 0)
    net.forward(x=[[1], [3]])
    assert net.params["a"][0].data == 2
