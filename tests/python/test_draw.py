"""pycaffe's drawing functions, and a Net's picture of itself."""

import shutil

import pytest

import caffe
import caffe.draw
from caffe import layers as L

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


@pytest.fixture
def spec():
    n = caffe.NetSpec()
    n.data = L.Input(shape={"dim": [1, 3, 8, 8]})
    n.conv = L.Convolution(n.data, num_output=4, kernel_size=3, param={"lr_mult": 2.5})
    n.pool = L.Pooling(n.conv, kernel_size=2, pool="AVE", include={"phase": caffe.TEST})
    return n


def test_the_options_reach_the_picture(spec):
    whole = caffe.draw.draw_net(spec.to_proto(), "BT", "raw").decode()
    training = caffe.draw.draw_net(spec, "LR", "raw", caffe.TRAIN, display_lrm=True).decode()
    assert "rankdir=BT" in whole and "Pooling" in whole and "lr_mult" not in whole
    assert "rankdir=LR" in training and "Pooling" not in training and "lr_mult 2.5" in training


@needs_graphviz
def test_the_suffix_chooses_the_format_and_a_failure_leaves_no_file(spec, tmp_path):
    caffe.draw.draw_net_to_file(spec.to_proto(), str(tmp_path / "net.PNG"))
    with pytest.raises(caffe.Error, match="nonsense"):
        caffe.draw.draw_net_to_file(spec, tmp_path / "net.nonsense")
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [b"\x89PNG"]


def test_scripts_can_go_on_with_pydot(spec):
    pydot = pytest.importorskip("pydot")
    graph = caffe.draw.get_pydot_graph(spec.to_proto(), "TB")
    assert isinstance(graph, pydot.Dot) and len(graph.get_edges()) == 3


@needs_graphviz
def test_a_net_draws_itself(spec):
    picture = caffe.Net(spec, caffe.TEST)._repr_svg_()
    assert "<svg" in picture and "Convolution" in picture


def test_labels_have_pycaffes_form(spec):
    data, conv, pool = spec.to_proto().layer
    label = caffe.draw.get_layer_label
    assert label(data, "LR") == r'"data\n(Input)"'
    assert label(pool, "TB") == '"pool (Pooling AVE) kernel size: 2 stride: 1 pad: 0"'
    assert label(conv, "TB", True).endswith('size: 3 stride: 1 pad: 0 lr mult: 2.5, 1.0"')
    assert [caffe.draw.get_edge_label(layer) for layer in (conv, pool)] == ["4", '""']
    assert caffe.draw.choose_color_by_layertype("Pooling") == "#FF9900"
    with pytest.raises(ValueError, match="weights and biases"):
        caffe.draw.get_layer_lr_mult(pool)
