"""`caffe explain` and `caffe.explain`."""

import json
import sys
import tracemalloc

import numpy as np
import pytest
from support.peers import needs_zoo, zoo_files, zoo_id

import caffe
from recaffe.cli import main
from recaffe.formats.definitions import load_net
from recaffe.net import Network
from recaffe.report.drawing import Style, draw_net

BODY = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" loss_weight: 0.5 }
layer { name: "left" type: "InnerProduct" bottom: "conv" top: "left" param { name: "w" }
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "right" type: "InnerProduct" bottom: "conv" top: "right" param { name: "w" }
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "left" bottom: "label" top: "accuracy"
        include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "left" bottom: "label" top: "loss" }
"""
INPUT = """layer { name: "in" type: "Input" top: "data" top: "label"
        input_param { shape { dim: 2 dim: 1 dim: 5 dim: 5 } shape { dim: 2 } } }"""
MISSING = """layer { name: "in" type: "Data" top: "data" top: "label"
        data_param { source: "gone_lmdb" batch_size: 2 backend: LMDB } }"""
PYTHON = """layer { name: "in" type: "Python" top: "data" top: "label"
        python_param { module: "explained_source" layer: "Source" } }"""
SOURCE = """
import caffe

class Source(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(7, 1, 5, 5)
        top[1].reshape(7)
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, name="net.prototxt"):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def layers_of(explanation):
    return {layer["name"]: layer for layer in explanation.to_dict()["layers"]}


def wiring(facts):
    return [
        [layer[key] for key in ("name", "type", "bottoms", "tops")] for layer in facts["layers"]
    ]


def wiring_of(net):
    names = [
        [[net._blob_names[blob] for blob in ids(index)] for ids in (net._bottom_ids, net._top_ids)]
        for index in range(len(net.layers))
    ]
    return [
        [name, layer.type, *ends]
        for name, layer, ends in zip(net._layer_names, net.layers, names, strict=True)
    ]


@pytest.mark.parametrize("phase", [caffe.TRAIN, caffe.TEST])
def test_layers_and_shapes_are_the_built_nets(phase):
    path = write(INPUT + BODY)
    facts, net = caffe.explain(path, phase).to_dict(), caffe.Net(path, phase)
    assert wiring(facts) == wiring_of(net) == wiring(caffe.explain(net).to_dict())
    for layer in facts["layers"]:
        assert layer["top_shapes"] == [net.blobs[top].shape for top in layer["tops"]]


def test_a_split_names_its_writer_readers_and_loss():
    explanation = caffe.explain(write(INPUT + BODY), caffe.TRAIN)
    assert explanation.to_dict()["splits"] == [
        {
            "blob": "conv",
            "writer": {"layer": "relu", "index": 2, "top": 0},
            "readers": [
                {"layer": "left", "index": 3, "bottom": 0, "reads": "conv_relu_0_split_1"},
                {"layer": "right", "index": 4, "bottom": 0, "reads": "conv_relu_0_split_2"},
            ],
            "loss_weight": 0.5,
            "uses": 3,
            "split": "conv_relu_0_split",
            "branches": [f"conv_relu_0_split_{branch}" for branch in range(3)],
        }
    ]
    text = " ".join(explanation.to_text(splits=True).split())
    assert "conv, written by (relu, top 0), is used 3 times" in text
    assert "as a loss of weight 0.5 -> conv_relu_0_split_0" in text
    assert "(relu, bottom 0) conv (conv, top 0)" in text
    assert "(relu, top 0) conv 2 0.5 3 conv_relu_0_split" in text
    assert "accuracy (Accuracy, line 10): it has the rule include { phase: TEST }" in text


def test_costs_sharing_backward_and_fusion():
    explanation = caffe.explain(write(INPUT + BODY), caffe.TRAIN)
    layers, totals = layers_of(explanation), explanation.to_dict()["totals"]
    assert layers["conv"]["multiply_adds"] == 2 * 4 * 3 * 3 * 9
    assert totals["multiply_adds"] == 648 + 2 * (2 * 36 * 3)
    assert totals["parameters"] == 36 + 4 + 108 + 3 + 3
    assert [layers[name]["top_bytes"] for name in ("conv", "relu")] == [2 * 36 * 4, 0]
    assert [p["shared_with"] for p in layers["right"]["parameters"]] == ["left", None]
    assert (layers["right"]["needs_backward"], layers["left"]["needs_backward"]) == (False, True)
    assert layers["right"]["backward_reason"] == "it feeds no loss"
    assert layers["relu"]["fused_into"] == 1


def test_the_prototxt_builds_the_same_net_in_either_phase(capsys):
    path = write(INPUT + BODY)
    assert main(["explain", "-model", path, "-phase", "TEST", "-prototxt"]) == 0
    again = write(capsys.readouterr().out, "again.prototxt")
    for phase in (caffe.TRAIN, caffe.TEST):
        assert wiring_of(caffe.Net(again, phase)) == wiring_of(caffe.Net(path, caffe.TEST))


def test_without_its_database_a_net_has_structure_and_takes_shapes(capsys):
    whole = caffe.explain(write(INPUT + BODY)).to_dict()
    path = write(MISSING + BODY)
    facts = caffe.explain(path).to_dict()
    assert wiring(facts)[1:] == wiring(whole)[1:]
    assert facts["totals"]["parameters"] is None
    conv = facts["layers"][2]
    assert (conv["top_shapes"], conv["needs_backward"]) == ([None], None)
    assert "gone_lmdb" in facts["warnings"][0]
    assert "-shape data=" in facts["warnings"][0]

    assert main(["explain", "-model", path, "-shape", "data=2,1,5,5", "-json"]) == 0
    given = json.loads(capsys.readouterr().out)
    assert (given["layers"][1:], given["totals"]) == (whole["layers"][1:], whole["totals"])
    assert "gone_lmdb" in given["warnings"][0]
    assert "-shape" not in given["warnings"][0]


def test_python_modules_are_imported_only_when_allowed(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    write(SOURCE, "explained_source.py")
    path = write(PYTHON + BODY)
    assert "allow_python" in str(caffe.explain(path))
    shaped = caffe.explain(path, shapes={"data": (3, 1, 5, 5)})
    assert layers_of(shaped)["left"]["top_shapes"] == [[3, 3]]
    with pytest.warns(caffe.CaffeWarning, match="allow_python"):
        draw_net(path, Style())
    assert "explained_source" not in sys.modules
    assert layers_of(caffe.explain(path, allow_python=True))["left"]["top_shapes"] == [[7, 3]]
    del sys.modules["explained_source"]


def test_a_solver_shows_where_each_net_came_from(tmp_path):
    write(INPUT + BODY)
    path = write(
        f"""net: "net.prototxt" solver_type: ADAM base_lr: 0.1 snapshot: 5 snapshot_prefix: "a/b"
        test_net_param {{ name: "inline" {INPUT} }} test_iter: 3 test_iter: 4 test_interval: 9
        test_state {{ }} test_state {{ stage: "late" }}""",
        "solver.prototxt",
    )
    facts = caffe.explain(path, level=2).to_dict()
    assert (facts["solver"]["type"], facts["solver"]["upgrades"]) == ("Adam", ["solver_type"])
    assert "lr_policy is not set" in facts["solver"]["warnings"][0]
    nets = [facts, *facts["test_nets"]]
    assert [(n["source"]["field"], n["phase"], n["level"], n["stages"]) for n in nets] == [
        ("net", "TRAIN", 2, []),
        ("test_net_param", "TEST", 0, []),
        ("net", "TEST", 0, ["late"]),
    ]
    assert not (tmp_path / "a").exists()
    solver = caffe.get_solver(path)
    built = caffe.explain(solver).to_dict()
    for net, *explained in zip(
        [solver.net, *solver.test_nets], nets, [built, *built["test_nets"]], strict=True
    ):
        assert wiring_of(net) == wiring(explained[0]) == wiring(explained[1])


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        (BODY.replace('weight_filler { type: "xavier" }', ""), "zero weights in 'conv'."),
        (BODY.replace('name: "right"', 'name: "left"'), "share the name 'left'"),
        ('layer { name: "r" type: "ReLU" bottom: "data" top: "r" }', "backward does nothing"),
        (
            'layer { name: "bn" type: "BatchNorm" bottom: "data" top: "bn" '
            "batch_norm_param { use_global_stats: true } }",
            "statistics of 'bn' are empty",
        ),
        (
            'layer { name: "p" type: "Pooling" bottom: "data" top: "p" '
            "pooling_param { kernel_size: 1 stride: 3 } }",
            "layer 'p' (Pooling)",
        ),
    ],
)
def test_warnings_are_gathered(body, warning):
    assert warning in str(caffe.explain(write(INPUT + body), caffe.TRAIN))


def test_a_net_too_big_to_run_is_explained_without_allocating():
    spec = caffe.NetSpec()
    top = spec.data = caffe.layers.Input(shape={"dim": [2**15, 2**15]})
    for index in range(300):
        top = spec[f"fc{index}"] = caffe.layers.InnerProduct(top, num_output=2**15)
    tracemalloc.start()
    facts = caffe.explain(spec).to_dict()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert facts["totals"]["parameters"] == 300 * (2**30 + 2**15)
    assert "of memory" in facts["warnings"][0]
    assert peak < 2**25


def test_explaining_does_not_change_the_weights_that_a_seed_gives():
    path = write(INPUT + BODY)
    caffe.set_random_seed(3)
    first = caffe.Net(path, caffe.TEST).params["conv"][0].data
    caffe.set_random_seed(3)
    caffe.explain(path)
    np.testing.assert_array_equal(caffe.Net(path, caffe.TEST).params["conv"][0].data, first)


def test_a_faulty_layer_is_an_error_after_the_shapes_that_lead_to_it(capsys):
    bad = 'layer { name: "sum" type: "Eltwise" bottom: "data" bottom: "right" top: "sum" }'
    path = write(INPUT + BODY + bad)
    with pytest.raises(caffe.Error, match="layer 'sum'"):
        caffe.explain(path)
    assert main(["explain", "-model", path]) == 1
    printed = capsys.readouterr()
    assert "2x4x3x3" in printed.out
    assert "net.prototxt:13: layer 'sum'" in printed.err


def test_names_stay_text(capsys):
    path = write((INPUT + BODY).replace('"conv"', r'"a\nWarnings\033[2J"'))
    assert main(["explain", "-model", path, "-splits"]) == 0
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "\nWarnings" not in printed
    assert r"a\nWarnings\x1b[2J" in printed


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "either -model or -solver"),
        ("-model net.prototxt -shape data", 2, "as in data=64,1,28,28"),
        ("-model net.prototxt -shape data=99999,99999", 2, "exceed the limit"),
        ("-model net.prototxt -shape dato=1,1,5,5", 1, "Did you mean 'data'?"),
        ("-solver net.prototxt", 1, "is a net prototxt"),
        ("-solver net.prototxt -phase TEST", 2, "Leave -phase out"),
    ],
)
def test_mistakes_get_one_message(line, status, message, capsys):
    write(INPUT + BODY)
    assert main(["explain", *line.split()]) == status
    assert message in capsys.readouterr().err


@needs_zoo
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")
@pytest.mark.parametrize("phase", [caffe.TRAIN, caffe.TEST])
@pytest.mark.parametrize(
    "path", [path for path in zoo_files("*/*.prototxt*") if "solver" not in path.name], ids=zoo_id
)
def test_published_nets_are_explained_as_they_are_built(path, phase):
    try:
        network = Network(path, phase, 0, initialize=False, allow_python=False)
    except caffe.Error as error:
        absent = ("no such file", "allow_python")
        try:
            facts = caffe.explain(path, phase).to_dict()
        except caffe.Error as refusal:
            assert str(refusal) == str(error) or any(cause in str(error) for cause in absent)
            return
        written = {layer.name for layer in load_net(path).param.layer}
        listed = [*facts["layers"], *facts["filtered"]]
        assert {layer["name"] for layer in listed if not layer.get("inserted")} == written
        assert facts["warnings"]
    else:
        assert wiring(caffe.explain(path, phase).to_dict()) == wiring_of(caffe.Net._wrap(network))
