"""Exports that are cut, that come from `caffe.dnn`, or that are meant for OpenCV 5."""

import numpy as np
import onnx
import onnxruntime
import pytest
from support.layers import assert_close, layer_text
from support.opencv_nets import SSD, TWO_HEADS, CentredCrop, write_net

import caffe
from recaffe.cli import main

X = np.random.default_rng(1).standard_normal((2, 3, 8, 8)).astype(np.float32)
HEAD = 'input: "x" input_shape { dim: [1, 3, 8, 8] }\n'


@pytest.fixture(autouse=True)
def _here(monkeypatch, tmp_path):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files(tmp_path):
    return write_net(tmp_path, "net", TWO_HEADS)


def run(report, **inputs):
    onnx.checker.check_model(report.path, full_check=True)
    session = onnxruntime.InferenceSession(report.path)
    assert [each.name for each in session.get_inputs()] == list(inputs)
    names = [each.name for each in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def blobs_of(files):
    net = caffe.Net(*files, caffe.TEST)
    net.blobs["data"].reshape(*X.shape)
    net.forward(data=X)
    return {name: blob.data for name, blob in net.blobs.items()}


def assert_blobs(results, names, files):
    assert list(results) == names
    for name, expected in blobs_of(files).items():
        if name in names:
            assert_close(results[name], expected)


def read(*layers, weights=None):
    return caffe.dnn.readNetFromCaffe((HEAD + "".join(layers)).encode(), weights)


def test_outputs_come_in_the_order_given(files, capsys):
    words = "export -model net.prototxt -weights net.caffemodel -output a.onnx"
    assert main([*words.split(), "-outputs", "score,feat,boxes"]) == 0
    assert "forward() in OpenCV 5 gives score" in capsys.readouterr().out
    report = caffe.export_onnx(*files, "a.onnx", outputs=["score", "feat", "boxes"])
    assert_blobs(run(report, data=X), ["score", "feat", "boxes"], files)


def test_inputs_stand_for_a_blobs_last_value(files):
    blobs = blobs_of(files)
    report = caffe.export_onnx(*files, "a.onnx", inputs=["feat"])
    assert report.inputs == {"feat": ("batch", 4, "height", "width")}
    assert_blobs(run(report, feat=blobs["feat"]), ["boxes", "prob"], files)
    report = caffe.export_onnx(*files, "a.onnx", inputs=["score"])
    assert_blobs(run(report, score=blobs["score"]), ["prob"], files)
    report = caffe.export_onnx(*files, "a.onnx", inputs=["score"], outputs=["prob", "boxes"])
    assert_blobs(run(report, score=blobs["score"], data=X), ["prob", "boxes"], files)


def test_an_input_whose_earlier_value_is_still_needed(tmp_path):
    layers = [
        layer_text("cut", "Slice", ["x"], ["a", "b"], "slice_param { slice_point: 1 }"),
        layer_text("relu", "ReLU", ["a"], ["a"]),
        layer_text("join", "Concat", ["a", "b"], ["y"]),
    ]
    (tmp_path / "p").write_text(HEAD + "".join(layers))
    report = caffe.export_onnx("p", None, "a.onnx", inputs=["a"])
    assert_close(run(report, a=-X[:, :1], x=X)["y"], np.hstack([-X[:, :1], X[:, 1:]]))


def test_what_lies_beyond_a_cut_does_not_matter(files, tmp_path):
    tail = layer_text("own", "Unheard", ["prob"], ["own"], "unheard_param { gain: 2 }")
    tail += layer_text("new", "InnerProduct", ["own"], ["z"], "inner_product_param {num_output: 1}")
    (tmp_path / "p").write_text(TWO_HEADS + tail)
    report = caffe.export_onnx("p", files[1], "a.onnx", outputs=["prob"])
    assert_blobs(run(report, data=X), ["prob"], files)
    with pytest.raises(caffe.Error, match="unknown layer type 'Unheard'"):
        caffe.export_onnx("p", files[1], "a.onnx", outputs=["own"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outputs": ["porb"]}, "no blob 'porb'. Did you mean 'prob'"),
        ({"outputs": ["prob", "prob"]}, "must differ"),
        ({"inputs": ["score"], "outputs": ["boxes"]}, "is computed from the input 'score'"),
        ({"inputs": ["boxes"], "shapes": {"box": (1,)}}, "no input 'box'"),
        ({"target": "ncnn"}, "one of"),
    ],
)
def test_bad_cuts_are_explained(options, words, files, tmp_path):
    with pytest.raises(caffe.Error, match=words):
        caffe.export_onnx(*files, "a.onnx", **options)
    assert not (tmp_path / "a.onnx").exists()


def test_the_report_names_the_default_output_and_for_opencv_moves_it(files):
    report = caffe.export_onnx(*files, "a.onnx")
    assert list(report.outputs) == ["boxes", "prob"]
    assert "OpenCV 5 gives boxes, where OpenCV 4 gave prob" in str(report)
    results = run(caffe.export_onnx(*files, "a.onnx", target="opencv"), data=X)
    assert list(results) == ["softmax", "boxes"]
    assert_close(results["softmax"], blobs_of(files)["prob"])


@pytest.mark.parametrize("change", [("", ""), ("keep_top_k: 25", ""), ("0.8 }", "2 }")])
def test_for_opencv_pads_detections(change, tmp_path):
    files = write_net(tmp_path, "ssd", SSD.replace(*change))
    net, report = caffe.dnn.readNet(*files), caffe.export_onnx(*files, "a.onnx", target="opencv")
    net.setInput(X)
    assert_close(run(report, data=X)["detect"], net.forward())


def test_a_reader_is_exported_with_its_blobs_and_its_silence(files):
    tail = layer_text("gain", "Scale", ["prob"], ["y"]) + layer_text("end", "Silence", ["y"], [])
    net = caffe.dnn.readNetFromCaffe((TWO_HEADS + tail).encode(), files[1])
    with pytest.raises(caffe.Error, match=r"'gain'.*net\.caffemodel has no weights"):
        caffe.export_onnx(net, None, "a.onnx")
    net.getLayer("gain").blobs = [np.full((1, 2), 3)]
    net.setInput(X)
    for factor in (3, 5):  # before the first pass, and after it
        results = run(caffe.export_onnx(net, None, "a.onnx"), data=X)
        assert list(results) == ["boxes", "y"]
        assert_close(results["y"], factor * blobs_of(files)["prob"])
        assert_close(net.forward(), results["y"])
        net.setParam("gain", 0, np.full(2, 5))


def test_a_prototxt_that_ends_in_silence(tmp_path):
    text = HEAD + layer_text("t", "TanH", ["x"], ["y"]) + layer_text("end", "Silence", ["y"], [])
    (tmp_path / "p").write_text(text)
    assert_close(run(caffe.export_onnx("p", None, "a.onnx"), x=X)["y"], np.tanh(X))


@pytest.mark.filterwarnings("ignore:.*fine-tuning")
def test_layers_without_weights_are_refused_unless_their_filler_is_fixed(files, tmp_path):
    fields = 'convolution_param { num_output: 1 kernel_size: 1 weight_filler { type: "%s" } }'
    for filler in ("constant", "xavier"):
        tail = layer_text("new", "Convolution", ["prob"], ["y"], fields % filler)
        (tmp_path / filler).write_text(TWO_HEADS + tail)
    caffe.export_onnx("constant", files[1], "a.onnx")
    net = caffe.Net("xavier", files[1], caffe.TEST)
    for arguments in (("xavier", files[1]), (net, None)):
        with pytest.raises(caffe.Error, match=r"layer 'new'.*no weights"):
            caffe.export_onnx(*arguments, "b.onnx")
    net.params["new"][0].data[...] = 2
    assert_close(run(caffe.export_onnx(net, None, "b.onnx"), data=X)["y"], np.full((2, 1, 6, 6), 2))


def test_a_registered_crop_is_followed_and_other_classes_are_refused(tmp_path):
    class Clipped(CentredCrop):
        def forward(self, inputs):
            return [super().forward(inputs)[0].clip(max=100)]

    up = layer_text("up", "Upsample", ["x"], ["up"], "upsample_param { scale: 4 }")
    (tmp_path / "p").write_text(HEAD + up + layer_text("crop", "Crop", ["up", "x"], ["y"]))
    with pytest.warns(caffe.CaffeWarning, match="center: true"):
        caffe.export_onnx("p", None, "a.onnx")
    try:
        caffe.dnn.registerLayer("Crop", CentredCrop)
        result = run(caffe.export_onnx("p", None, "a.onnx"), x=X)["y"]
        assert_close(result, X.repeat(4, 2).repeat(4, 3)[:, :, 12:20, 12:20])
        caffe.dnn.registerLayer("Crop", Clipped)
        with pytest.raises(caffe.Error, match=r"'crop'.*registerLayer"):
            caffe.export_onnx("p", None, "a.onnx")
    finally:
        caffe.dnn.unregisterLayer("Crop")
        caffe.dnn.unregisterLayer("Crop")


def test_what_only_opencv_reads_is_exported():
    kinds = ["SoftMax", "Not", "Celu", "GeluApproximation", "Sin", "Selu", "Shrink", "Softsign"]
    layers = [layer_text(kind, kind, ["x"], [kind]) for kind in kinds]
    gate = "pooling_param { pool: AVE global_pooling: true }"
    net = read(
        *layers,
        layer_text("log", "Softmax", ["x"], ["log"], "softmax_param { log_softmax: true }"),
        layer_text("gate", "Pooling", ["x"], ["gate"], gate),
        layer_text(
            "gated", "Eltwise", ["gate", "x"], ["gated"], "eltwise_param { operation: MAX }"
        ),
        layer_text("scaled", "Scale", ["x", "gate"], ["scaled"], "scale_param { axis: 0 }"),
        layer_text("row", "Reshape", ["x"], ["row"], "reshape_param { shape { dim: [1, 192] } }"),
        layer_text("big", "Resize", ["x"], ["big"], "p { interpolation: bilinear zoom_factor: 2 }"),
    )
    net.setInput(X)
    results = run(caffe.export_onnx(net, None, "a.onnx", static=True), x=X)
    assert len(results) == 13
    for name, values in results.items():
        assert_close(values, net.forward(name), what=name)


@pytest.mark.parametrize("opset", [22, 23])
def test_roi_pooling_where_onnx_runtime_has_no_kernel(opset, tmp_path):
    fields = "roi_pooling_param { pooled_h: 3 pooled_w: 2 spatial_scale: 0.5 }"
    text = HEAD + 'input: "rois" input_shape { dim: [2, 5] }'
    (tmp_path / "p").write_text(
        text + layer_text("pool", "ROIPooling", ["x", "rois"], ["y"], fields)
    )
    corners = np.random.default_rng(0).integers(-6, 24, (60, 4))
    rois = np.column_stack([np.arange(60) % 2, corners]).astype(np.float32)
    old, new = (
        run(caffe.export_onnx("p", None, "a.onnx", opset=each), x=X, rois=rois)["y"]
        for each in (21, opset)
    )
    assert np.array_equal(old, new) and 0 < np.mean(old == 0) < 0.9


def test_eta_exports_where_it_has_no_effect(tmp_path):
    for overlap in (0.5, 0.6):
        write_net(tmp_path, str(overlap), SSD.replace("0.3 top_k", f"{overlap} eta: 0.9 top_k"))
    caffe.export_onnx("0.5.prototxt", "0.5.caffemodel", "a.onnx")
    with pytest.raises(caffe.Error, match=r"'detect'.*Remove eta.*-outputs"):
        caffe.export_onnx("0.6.prototxt", "0.6.caffemodel", "a.onnx")
