"""What an export promises besides right answers: names, axes, errors, and the command."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from support.fork_cases import detector
from support.layers import assert_close, build, forward, layer_case, net_case

import caffe
import recaffe.export.rules  # noqa: F401 (registers them)
from recaffe.cli import main
from recaffe.export.rule import rules
from recaffe.layer import registry

CONVOLUTION = "conv Convolution: data -> c; convolution_param { num_output: 2 kernel_size: 3 }"
FULLY_CONVOLUTIONAL = net_case(
    [CONVOLUTION, "act TanH: c -> c", "prob Softmax: c -> prob"], {"data": (1, 3, 8, 8)}
)
CLASSIFIER = net_case(
    [
        CONVOLUTION,
        "pool Pooling: c -> p; pooling_param { kernel_size: 12 stride: 12 }",
        "fc InnerProduct: p -> score; inner_product_param { num_output: 5 }",
    ],
    {"data": (4, 3, 8, 8)},
)


@pytest.fixture
def export(tmp_path):
    def run(case, **options):
        (tmp_path / "net.prototxt").write_text(case.text)
        build(case).save(tmp_path / "net.caffemodel")
        files = (tmp_path / name for name in ("net.prototxt", "net.caffemodel", "net.onnx"))
        return caffe.export_onnx(*files, **options)

    return run


def test_names_are_kept_and_sizes_stay_dynamic(export):
    report = export(FULLY_CONVOLUTIONAL)
    session = onnxruntime.InferenceSession(report.path)
    assert [(x.name, x.shape) for x in session.get_inputs()] == [
        ("data", ["batch", 3, "height", "width"])
    ]
    assert [(y.name, y.shape[:2]) for y in session.get_outputs()] == [("prob", ["batch", 2])]
    first, second = (shapes["data"] for shapes, _ in report.checks)
    assert [a != b for a, b in zip(first, second, strict=True)] == [True, False, True, True]
    assert report.error < 1e-5


def test_an_inner_product_fixes_the_image_size(export):
    report = export(CLASSIFIER)
    assert (report.inputs, report.outputs) == (
        {"data": ("batch", 3, 8, 8)},
        {"score": ("batch", 5)},
    )


def test_static_shapes_and_opset(export):
    report = export(FULLY_CONVOLUTIONAL, static=True, opset=12, shapes={"data": (2, 3, 5, 9)})
    assert (report.inputs, report.outputs) == ({"data": (2, 3, 5, 9)}, {"prob": (2, 2, 3, 7)})
    assert len(report.checks) == 1 and onnx.load(report.path).opset_import[0].version == 12


def test_inputs_that_must_agree_share_their_axes(export):
    report = export(net_case(["join Concat: a b -> y"], {"a": (2, 1, 4, 4), "b": (2, 3, 4, 4)}))
    assert report.inputs == {
        "a": ("batch", 1, "height", "width"),
        "b": ("batch", 3, "height", "width"),
    }


def test_a_net_that_needs_multiples_of_a_size_is_still_dynamic(export):
    lines = [
        "down Pooling: x -> small; pooling_param { kernel_size: 16 stride: 16 }",
        "up Upsample: small -> large; upsample_param { scale: 16 }",
        "sum Eltwise: x large -> y",
    ]
    report = export(net_case(lines, {"x": (1, 1, 32, 32)}))
    assert report.checks[1][0] == {"x": (2, 1, 48, 48)}


def test_an_output_in_place_on_the_input_gets_a_suffix(export):
    assert list(export(net_case(["act TanH: x -> x"], {"x": (2, 2)})).outputs) == ["x_out"]


def test_a_live_net_is_exported_with_its_edits(tmp_path):
    (tmp_path / "net.prototxt").write_text(CLASSIFIER.text)
    net = caffe.Net(tmp_path / "net.prototxt", caffe.TEST)
    net.params["fc"][1].data[...] = range(5)
    session = onnxruntime.InferenceSession(caffe.export_onnx(net, None, tmp_path / "x.onnx").path)
    assert session.run(None, CLASSIFIER.inputs)[0].tolist() == [[0, 1, 2, 3, 4]] * 4


def test_a_sequence_can_be_fed_in_pieces(export):
    cont = np.array([[0, 0], [1, 1], [1, 0], [1, 1]])
    case = layer_case("LSTM", "recurrent_param { num_output: 3 }", [(4, 2, 5), cont, (2, 6)])
    with pytest.warns(caffe.CaffeWarning, match="expose_state"):
        inputs = export(case).inputs
    assert inputs == {"x0": ("time", "batch", 5), "x1": ("time", "batch"), "x2": ("batch", 6)}
    report = export(case, expose_state=True)
    assert report.inputs["layer_c0"] == (1, "batch", 3)
    session = onnxruntime.InferenceSession(report.path)
    h = c = np.zeros((1, 2, 3), np.float32)
    for t, expected in enumerate(forward(case)[0]):
        feed = {"x0": case.bottoms[0][t : t + 1], "x1": np.float32(cont[t : t + 1])}
        feed |= {"x2": case.bottoms[2], "layer_h0": h, "layer_c0": c}
        y, h, c = session.run(["y0", "layer_hT", "layer_cT"], feed)
        assert_close(y[0], expected)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (lambda g, layer, bottom, top: bottom[0].op("Tanh") * 1.01, "differs by 1.0e-02"),
        (lambda g, layer, bottom, top: bottom[0].op("Tanh") + 3, "differs by"),  # Softmax hides it.
        (lambda g, layer, bottom, top: bottom[0].op("Tanh").part(2, 0, 6), "has the shape"),
        (lambda g, layer, bottom, top: bottom[0].op("Tanh").reshape(5, 5), "cannot run"),
    ],
)
def test_a_wrong_translation_names_its_layer_and_spares_the_old_file(
    wrong, words, export, tmp_path, monkeypatch
):
    tanh = registry["TanH"]
    monkeypatch.setitem(rules, tanh, wrong)
    (tmp_path / "net.onnx").write_text("earlier")
    with pytest.raises(caffe.Error, match=f"layer 'act'.*{words}"):
        export(FULLY_CONVOLUTIONAL)
    assert (tmp_path / "net.onnx").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (detector("nms_param { nms_threshold: 0.7 eta: 0.5 }"), "eta is 0.5"),
        (layer_case("Dropout", "phase: TRAIN", [(2, 2)]), "random"),
        (layer_case("EuclideanLoss", "", [(2, 2), (2, 2)]), "deploy prototxt"),
    ],
)
def test_what_cannot_be_translated_is_named(case, words, export, tmp_path):
    with pytest.raises(caffe.Error, match=f"layer 'layer'.*{words}"):
        export(case)
    assert not (tmp_path / "net.onnx").exists()


def test_a_python_layer_is_refused_without_being_imported(tmp_path, monkeypatch):
    (tmp_path / "export_bait.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    case = layer_case("Python", 'python_param { module: "export_bait" layer: "L" }', [(1,)])
    (tmp_path / "net.prototxt").write_text(case.text)
    with pytest.raises(caffe.Error, match=r"layer 'layer'.*Python code"):
        caffe.export_onnx(tmp_path / "net.prototxt", None, tmp_path / "x.onnx")
    assert "export_bait" not in sys.modules


def test_bad_options(export, tmp_path):
    with pytest.raises(caffe.Error, match="from 11 to"):
        export(CLASSIFIER, opset=9)
    with pytest.raises(caffe.Error, match="Did you mean 'data'"):
        export(CLASSIFIER, shapes={"date": (1, 3, 8, 8)})
    with pytest.raises(caffe.Error, match="'data' is empty"):
        export(CLASSIFIER, shapes={"data": (0, 3, 8, 8)})
    weights = tmp_path / "net.caffemodel"
    with pytest.raises(caffe.Error, match="would overwrite"):
        caffe.export_onnx(tmp_path / "net.prototxt", weights, weights)


def test_the_command_prints_the_error_at_both_sizes(export, tmp_path, monkeypatch, capsys):
    export(FULLY_CONVOLUTIONAL)
    monkeypatch.chdir(tmp_path)
    words = "export -model net.prototxt -weights net.caffemodel -output b.onnx -shape data=1,3,6,6"
    assert main(words.split()) == 0
    printed = capsys.readouterr().out
    assert printed.count(": error ") == 2 and "data [1, 3, 6, 6]" in printed
    assert main([*words.split(), "-static", "-opset", "13"]) == 0
    assert capsys.readouterr().out.count(": error ") == 1
    assert onnx.load("b.onnx").opset_import[0].version == 13
