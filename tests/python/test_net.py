"""What `caffe.Net` offers beyond pycaffe, and how it refuses mistakes."""

import copy

import numpy as np
import pytest
from support.pycaffe_scripts import DEPLOY, fill, noise

import caffe
from caffe import layers as L


@pytest.fixture
def path(tmp_path):
    (tmp_path / "deploy.prototxt").write_text(DEPLOY)
    return tmp_path / "deploy.prototxt"


@pytest.fixture
def net(path):
    return fill(caffe.Net(path, caffe.TEST))


def test_a_net_is_built_from_a_spec_a_top_or_a_message():
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": [1, 2]})
    n.y = L.Power(n.x, scale=3)
    message = n.to_proto()
    for source in (n, n.y, message):
        net = caffe.Net(source, caffe.TEST)
        assert net.forward(**{net.inputs[0]: [[1, 2]]})[net.outputs[0]].tolist() == [[3, 6]]
    assert message == n.to_proto()


def test_paths_serve_for_weights_in_both_constructors(net, path):
    weights = path.with_suffix(".caffemodel")
    net.save(weights)
    for other in (caffe.Net(path, weights, caffe.TEST), caffe.Net(path, 1, weights=weights)):
        np.testing.assert_array_equal(other.params["fc"][0].data, net.params["fc"][0].data)


def test_a_lean_net_returns_the_blobs_it_is_asked_for(net, path):
    lean, data = fill(caffe.Net(path, caffe.TEST, lean=True)), noise(1, 2, 3, 8, 8)
    for asked in ({}, {"blobs": ["conv"]}, {"end": "pool"}, {}):
        expected, got = net.forward(data=data, **asked), lean.forward(data=data, **asked)
        assert list(got) == list(expected)
        for name in expected:
            np.testing.assert_allclose(got[name], expected[name], atol=1e-5)


def test_reprs_say_what_things_are(net):
    assert repr(net) == (
        "<Net 'small', TEST: 6 layers, 297 parameters, inputs [data (2, 3, 8, 8)], outputs [prob]>"
    )
    assert "(2, 5)" in repr(net.blobs["prob"])
    assert "Convolution layer 'conv'" in repr(net.layers[1])


def test_scripts_may_hang_their_own_attributes_on_a_net(net):
    net.name = net.transformer = "mine"
    assert net.forward()["prob"].shape == (2, 5)


def test_two_unnamed_losses_do_not_shift_the_names():
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": [1, 2]})
    n.first, n.second = L.EuclideanLoss(n.x, n.x, ntop=0), L.EuclideanLoss(n.x, n.x, ntop=0)
    n.y = L.Power(n.x, shift=1)
    net = caffe.Net(n, caffe.TEST)
    assert net.top_names["y"] == net.outputs == ["y"]
    assert net.forward(x=[[1, 2]])["y"].tolist() == [[2, 3]]


def test_every_result_of_both_passes_is_joined_and_trimmed(net):
    data, diffs = net.forward_backward_all(["conv", "pool"], data=noise(1, 3, 3, 8, 8))
    assert [len(array) for array in (*data.values(), *diffs.values())] == [3] * 4


def test_forward_all_keeps_every_row_of_each_item():
    n = caffe.NetSpec()
    n.x = L.Input(shape={"dim": [2, 6]})
    n.rows = L.Reshape(n.x, shape={"dim": [-1, 2]})
    net, items = caffe.Net(n, caffe.TEST), noise(1, 3, 6)
    np.testing.assert_array_equal(net.forward_all(x=items)["rows"], items.reshape(9, 2))
    assert net.forward_all(x=items[:0])["rows"].size == 0


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda net: net.forward(start="conf"), ValueError, "no layer 'conf'. Did you mean 'conv'"),
        (lambda net: net.forward(blobs=["score"]), KeyError, "Did you mean 'scores'"),
        (lambda net: net.forward(image=0), caffe.Error, r"has \['data'\].*were \['image'\]"),
        (lambda net: net.forward(data=noise(0, 1, 3, 8, 8)), caffe.Error, "batch sized.*reshape"),
        (lambda net: net.forward(data=noise(0, 2, 8, 8, 3)), ValueError, r"\(2, 3, 8, 8\)"),
        (lambda net: net.backward(prob=noise(0, 1, 5)), caffe.Error, "Diff is not batch sized"),
        (lambda net: net._forward(0, 6), caffe.Error, "no layer 6: the net has 6"),
        (lambda net: net.forward_all(), TypeError, "keywords named after the inputs"),
        (lambda net: net.forward_backward_all(data=[0], prob=[]), caffe.Error, "same number"),
        (lambda net: net.share_with("w.caffemodel"), TypeError, "use copy_from"),
        (lambda net: net.copy_from("missing.caffemodel"), caffe.Error, "missing.caffemodel"),
        (lambda net: net.set_input_arrays([0], [0]), caffe.Error, "MemoryData"),
        (copy.deepcopy, caffe.Error, "cannot be pickled or copied"),
    ],
)
def test_a_mistake_is_explained(net, mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake(net)


def test_the_phase_must_be_one_of_the_two(path):
    with pytest.raises(caffe.Error, match=r"caffe\.TRAIN or caffe\.TEST, not 2"):
        caffe.Net(path, 2)
    with pytest.raises(TypeError, match="weights=weights_file"):
        caffe.Net(path, "weights.caffemodel")
