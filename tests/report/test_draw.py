"""`caffe draw`, and the picture of a Net in a notebook."""

import html
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import caffe
from recaffe.cli import main
from recaffe.report.drawing import Style, draw_definition

NET = """
name: "Small"
layer { name: "train" type: "Input" top: "data" include { phase: TRAIN }
        input_param { shape { dim: 2 dim: 1 dim: 5 dim: 5 } } }
layer { name: "test" type: "Input" top: "data" include { phase: TEST }
        input_param { shape { dim: 9 dim: 1 dim: 5 dim: 5 } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 } }
layer { name: "scale" type: "Scale" bottom: "conv" top: "conv" }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" loss_weight: 0.5 }
layer { name: "tanh" type: "TanH" bottom: "conv" top: "out" }
"""
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
pytestmark = pytest.mark.filterwarnings("default::recaffe.errors.CaffeWarning")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    Path("net.prototxt").write_text(NET)


def draw(output, *flags):
    assert main(["draw", "-model", "net.prototxt", "-output", output, *flags]) == 0
    return Path(output).read_bytes()


def arrows(*flags):
    """Each arrow as (the first word of its tail, that of its head): its label."""
    source = draw("net.dot", *flags).decode()

    def words(attributes):
        label = re.search(r"label=<(.*)>", attributes)
        text = html.unescape(re.sub(r"<[^>]*>", " ", label[1])) if label else ""
        return text.replace("\N{MULTIPLICATION SIGN}", "x").split()

    nodes = {name: words(rest) for name, rest in re.findall(r"^  (\w+) \[(.*)", source, re.M)}
    return {
        (nodes[tail][0], nodes[head][0]): " ".join(words(rest))
        for tail, head, rest in re.findall(r"^  (\w+) -> (\w+) \[(.*)", source, re.M)
    }


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_in_place_chains_are_folded_and_arrows_carry_shapes():
    assert arrows("-phase", "TRAIN") == {
        ("train", "conv"): "data 2x1x5x5",
        ("conv", "tanh"): "2x4x3x3",
        ("conv", "conv"): "2x4x3x3",
        ("tanh", "out"): "2x4x3x3",
    }
    assert b"relu: ReLU" in draw("net.dot")


def test_splits_show_the_inserted_layer_and_its_branch_to_the_loss():
    assert set(arrows("-splits")) == {
        ("test", "conv"),
        ("conv", "conv_relu_0_split"),
        ("conv_relu_0_split", "conv_relu_0_split_0"),
        ("conv_relu_0_split", "tanh"),
        ("tanh", "out"),
    }
    assert b"loss weight 0.5" in draw("net.dot", "-splits")


def test_all_phases_show_both_writers_of_a_blob():
    peek = 'layer { name: "peek" type: "Silence" bottom: "data" include { phase: TEST } }'
    Path("net.prototxt").write_text(NET + peek)
    drawn = {pair for pair in arrows("-phase", "ALL") if pair[0] in ("train", "test")}
    assert drawn == {("train", "conv"), ("test", "conv"), ("test", "peek")}


def test_an_in_place_layer_is_not_folded_past_an_earlier_reader():
    late = 'layer { name: "late" type: "ReLU" bottom: "data" top: "data" }'
    Path("net.prototxt").write_text(NET + late)
    assert {("test", "conv"), ("test", "late")} < set(arrows())


def test_a_layer_of_an_unknown_type_is_drawn_with_a_warning(capsys):
    Path("net.prototxt").write_text(NET.replace('"TanH"', '"Maxout"'))
    drawn = arrows()
    assert (drawn["conv", "tanh"], drawn["tanh", "out"]) == ("9x4x3x3", "")
    assert "no layer type 'Maxout'" in capsys.readouterr().err


@needs_graphviz
@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_extension_chooses_the_format(name, start):
    assert draw(name).startswith(start)


@needs_graphviz
@pytest.mark.parametrize(
    "name",
    ['"]; evil [href="x', '</b><img src="a"/><script>&amp;', "\\N\\G\\l end\\", "]]>", "卷积 é"],
)
def test_names_stay_text(name):
    spec = caffe.NetSpec()
    spec[name] = caffe.layers.Input(shape={"dim": [1]})
    spec.last = caffe.layers.ReLU(spec[name], name="line\nbreak\0\uffff")
    net = spec.to_proto()
    net.name = name
    svg = draw_definition(net, Style()).render("svg")
    assert texts(svg)[:2] == [f"{name} (TEST)", name]
    assert r"line\nbreak\x00\uffff" in texts(svg)
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
    assert tags <= {"svg", "g", "title", "text", "polygon", "path"}


def test_without_graphviz_only_dot_files_work(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert draw("net.dot").startswith(b"digraph")
    assert main(["draw", "-model", "net.prototxt", "-output", "net.svg"]) == 1
    assert "apt install graphviz" in capsys.readouterr().err
    assert not Path("net.svg").exists()
    with pytest.warns(caffe.CaffeWarning, match="Graphviz"):
        assert caffe.Net("net.prototxt", caffe.TEST)._repr_svg_() is None


@needs_graphviz
def test_a_net_draws_itself_with_its_present_shapes():
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.blobs["data"].reshape(3, 1, 8, 8)
    net.reshape()
    shown = [text.strip() for text in texts(net._repr_svg_())]
    assert "3x4x6x6".replace("x", "\N{MULTIPLICATION SIGN}") in shown
