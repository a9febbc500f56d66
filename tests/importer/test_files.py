"""What an import writes, what it refuses, and how it says so."""

import contextlib
import os
import re
import shlex

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from support.onnx_models import (
    CASES,
    IMAGE,
    assert_same,
    expected_of,
    forward,
    imported,
    model,
    opened,
    types_in,
)

import caffe
from recaffe.cli import main
from recaffe.importer.nodes import rules

CONVOLUTION = "y = Conv(x, w(16,4,3,3), w(16))"
PATHS = "net.onnx", "net.prototxt", "net.caffemodel"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    monkeypatch.chdir(tmp_path)


def error_of(made, folder, **options):
    with pytest.raises(caffe.Error) as caught:
        imported(made, folder, **options)
    assert os.listdir(folder) == ["net.onnx"]
    return str(caught.value)


def test_the_command_writes_two_files_and_prints_the_error(tmp_path, capsys):
    onnx.save(model("x[N,4,H,W]", CONVOLUTION), "net.onnx")
    assert main(["import", "-model", "net.onnx", "-output", "out"]) == 1
    assert "-shape 'x=1,4,224,224'" in capsys.readouterr().err
    assert not main(["import", "-model", "net.onnx", "-output", "out", "-shape", "x=3,4,5,6"])
    printed = capsys.readouterr().out
    assert "output y [3, 16, 3, 4]" in printed
    assert float(re.search(r"error (\S+)", printed)[1]) < 1e-5
    net = caffe.Net("out.prototxt", caffe.TEST, weights="out.caffemodel")
    assert (net.inputs, net.outputs, list(net.params)) == (["x"], ["y"], ["conv1"])


def test_names_are_kept_whatever_they_are_and_layers_do_not_take_them(tmp_path):
    made = model("a[1,4,6,8], b[1]", "c = Conv(a, w(4,4,1,1)); d = Sigmoid(c); e = Tanh(d)", "e")
    names = {"a": "conv1", "e": 'out:0 "\n} \u5c42', "b": "sigmoid1"}
    for value in (*made.graph.input, *made.graph.output):
        value.name = names[value.name]
    made.graph.node[0].input[0], made.graph.node[2].output[0] = names["a"], names["e"]
    made.graph.node[1].name = 'x\nlayer { type: "Python" }'
    report = imported(made, tmp_path)
    net = opened(report)
    assert (sorted(net.inputs), net.outputs) == (["conv1", "sigmoid1"], [names["e"]])
    inputs, theirs = expected_of(tmp_path / "net.onnx", report.inputs)
    assert_same(forward(net, inputs), theirs)


def test_no_option_changes_the_names_of_layers_with_weights(tmp_path):
    body = "a = Conv(x, w(4,4,1,1)); y = Clip(a, n(0), n(6)); b = Relu(x); z = Conv(b, w(2,4,1,1))"
    made = model(IMAGE, body, "y z")
    options = [{}, {"layers": "all"}, {"outputs": ["z"]}]
    names = [list(opened(imported(made, tmp_path, **each)).params) for each in options]
    assert names == [["conv1", "conv2"], ["conv1", "conv2"], ["conv2"]]


def test_every_refused_node_is_listed_with_flags_that_work(tmp_path):
    body = """a = Conv(x, w(4,4,1,1)); b = Gelu(a); c = Relu(b); d = NonZero(c); e = Cast<to=1>(d);
        y = Sin(e); g = Tanh(x); z = Gelu(g); u = Abs(x)"""
    made = model(IMAGE, body, "y z u", 20)
    text = error_of(made, tmp_path)
    assert re.findall(r"node '(\w)' \((\w+)\): (it needs -layers GELU)?", text) == [
        ("b", "Gelu", "it needs -layers GELU"),
        ("d", "NonZero", ""),
        ("y", "Sin", ""),
        ("z", "Gelu", "it needs -layers GELU"),
    ]
    (cut,) = shlex.split(re.search("-outputs (.*)", text)[1])
    assert list(imported(made, tmp_path, outputs=cut).outputs) == ["a", "g", "u"]
    assert imported(made, tmp_path, outputs="c,z", layers="GELU").extras == ("GELU",)


def test_a_gelu_that_is_spelled_out_is_refused_as_one_node(tmp_path):
    text = error_of(model(IMAGE, f"t = Neg(x); {CASES['gelu'][1].replace('(x', '(t')}"), tmp_path)
    assert "1 node cannot" in text and "-layers GELU" in text and text.endswith("-outputs t")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"layers": "Permut"}, "Did you mean 'Permute'"),
        ({"outputs": "yy"}, "no tensor 'yy'. Did you mean 'y'"),
        ({"shapes": {"xx": (1, 4, 6, 8)}}, "no input 'xx'. Did you mean 'x'"),
        ({"shapes": {"x": (4, 6, 8)}}, "so it cannot be [4, 6, 8]"),
        ({"shapes": {"x": (1, 5, 6, 8)}}, "node 'y' (Conv)"),
        ({"shapes": {"x": (1, 4, 20000, 20000)}}, "beyond the limit"),
    ],
)
def test_bad_options(options, cause, tmp_path):
    assert cause in error_of(model(IMAGE, CONVOLUTION), tmp_path, **options)


@pytest.mark.parametrize("last", ["y = Neg(b)", "c = Mul(b, n(1e4)); y = Softmax(c)"])
def test_a_mismatch_names_the_first_node_and_leaves_earlier_files(last, tmp_path, monkeypatch):
    made = model(IMAGE, f"a = Conv(x, w(4,4,1,1)); b = LeakyRelu<alpha=0.3>(a); {last}")
    imported(made, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setitem(rules, "LeakyRelu", rules["Identity"])
    with pytest.raises(caffe.Error, match=r"node 'b' \(LeakyRelu\).* differs by"):
        imported(made, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "targets", [("net.onnx", "b"), ("a", "a"), ("a", "missing/b"), ("a", "."), ("a", "weights")]
)
def test_nothing_is_overwritten_or_half_written(targets):
    onnx.save(model(IMAGE, CONVOLUTION), "net.onnx", save_as_external_data=True, location="weights")
    with pytest.raises(caffe.Error, match="cannot write"):
        caffe.import_onnx("net.onnx", *targets)
    assert sorted(os.listdir()) == ["net.onnx", "weights"]


def test_weights_beside_the_file_are_read_only_from_inside_its_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    path = folder / "net.onnx"
    onnx.save(model(IMAGE, CONVOLUTION), path, save_as_external_data=True, location="weights")
    report = caffe.import_onnx(path, *PATHS[1:])
    inputs, theirs = expected_of(path, report.inputs)
    assert_same(forward(opened(report), inputs), theirs)

    (folder / "weights").rename(tmp_path / "weights")
    with contextlib.suppress(OSError):  # On Windows a link takes a privilege.
        (folder / "link").symlink_to(tmp_path / "weights")
    links = ["link"] * (folder / "link").is_symlink()
    (folder / "short").write_bytes(b"1234")
    made = onnx.load(path, load_external_data=False)
    causes = dict.fromkeys(["../weights", str(tmp_path / "weights"), *links], "outside")
    for location, cause in (causes | {"weights": "missing", "short": "only 4 bytes"}).items():
        made.graph.initializer[0].external_data[0].value = location
        path.write_bytes(made.SerializeToString())
        with pytest.raises(caffe.Error, match=cause):
            caffe.import_onnx(path, *PATHS[1:])


def test_damaged_files(tmp_path):
    whole = model(IMAGE, CONVOLUTION).SerializeToString()
    for content in (b"", b"name: 'net'", whole[: len(whole) // 2], bytes(100)):
        (tmp_path / "net.onnx").write_bytes(content)
        with pytest.raises(caffe.Error, match=r"net\.onnx.* not an ONNX model"):
            caffe.import_onnx(*PATHS)
    nodes = b"\n\0" * 2**20  # Empty ones, in a graph of 2 ** 21 bytes.
    (tmp_path / "net.onnx").write_bytes(b":\x80\x80\x80\x01" + nodes)
    with pytest.raises(caffe.Error, match="more than 100,000 nodes"):
        caffe.import_onnx(*PATHS)
    os.truncate("net.onnx", 2**31)
    with pytest.raises(caffe.Error, match="over 2 GiB"):
        caffe.import_onnx(*PATHS)
    made = model(IMAGE, CONVOLUTION)
    made.graph.initializer[0].dims[0] = 2**40
    assert "the tensor 'c0' does not hold" in error_of(made, tmp_path)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a = ConstantOfShape(i(100000,100000)); b = ReduceSum(a); y = Add(x, b)", "the limit"),
        ("y = Tile(x, i(1,1,100000,100000))", "the limit"),
        ("y = Resize(x, , f(1,1,1e6,1e6))", "the limit"),
        ("y = MaxPool<kernel_shape=[2,2], strides=[0,0]>(x)", "strides is [0, 0]"),
        ("a = Div(i(1), i(0)); y = Reshape(x, a)", "by zero"),
        ("a = Relu(y); y = Relu(a)", "before it is computed"),
    ],
)
def test_models_that_ask_for_the_impossible(body, cause, tmp_path):
    assert cause in error_of(model(IMAGE, body), tmp_path)


def test_functions_are_inlined_unless_they_never_end(tmp_path):
    made = model(IMAGE, "y = own.Block(x)")
    made.opset_import.append(helper.make_opsetid("own", 1))
    body = [helper.make_node("Relu", ["a"], ["b"])]
    made.functions.append(
        helper.make_function("own", "Block", ["a"], ["b"], body, made.opset_import)
    )
    endless = onnx.ModelProto.FromString(made.SerializeToString())
    endless.functions[0].node[0].op_type, endless.functions[0].node[0].domain = "Block", "own"
    assert "call themselves" in error_of(endless, tmp_path)
    assert types_in(imported(made, tmp_path)) == ["ReLU"]


def test_a_constant_condition_picks_its_branch(tmp_path):
    branches = "then_branch = t () => (float[] a) { a = Abs(x) }, else_branch = e () => (float[] b)"
    body = f"s = Size(x); c = Less(s, i(5)); y = If<{branches} {{ b = Tanh(x) }}>(c)"
    assert types_in(imported(model(IMAGE, body), tmp_path)) == ["TanH"]


def test_half_precision_and_inputs_of_bytes_become_floats(tmp_path):
    made = model(IMAGE, "a = Cast<to=10>(x); y = Mul(a, w(4,1,1))")
    made.graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    factors = numpy_helper.to_array(made.graph.initializer[0]).astype(np.float16)
    made.graph.initializer[0].CopyFrom(numpy_helper.from_array(factors, "c0"))
    y = forward(opened(imported(made, tmp_path)), {"x": 255})["y"]
    assert np.array_equal(y[0, :, :1, :1], factors.astype("f") * 255)


def test_a_net_that_takes_one_batch_size_says_so(tmp_path):
    report = imported(model("x[2,3]", "y = Softmax<axis=0>(x)"), tmp_path)
    assert "this batch size only" in str(report)
    assert "No size may change" in (tmp_path / "net.prototxt").read_text()
