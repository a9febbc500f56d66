"""What scripts for OpenCV 4 rely on. `test_as_opencv.py` has OpenCV itself confirm more."""

import warnings

import numpy as np
import pytest
from support.layers import assert_close, layer_text
from support.opencv_nets import SSD, TWO_HEADS, write_net

import caffe
from caffe import dnn

X = np.random.default_rng(1).standard_normal((2, 3, 8, 8)).astype(np.float32)
FRAME = np.random.default_rng(2).integers(0, 256, (40, 60, 3), np.uint8)
ONE_BY_ONE = "convolution_param { num_output: 1 kernel_size: 1 %s }"


@pytest.fixture(autouse=True)
def _reference_backend(monkeypatch):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")


@pytest.fixture
def files(tmp_path):
    return write_net(tmp_path, "net", TWO_HEADS)


def read(*layers, weights=None, head='input: "x"\n'):
    return dnn.readNetFromCaffe((head + "\n".join(layers)).encode(), weights)


def run(net, x, *names):
    net.setInput(x)
    return net.forward(*names)


def test_a_convolution_goes_by_its_top_and_by_its_name():
    conv = layer_text("c", "Convolution", ["x"], ["feat"], ONE_BY_ONE % "")
    net = read(conv, layer_text("relu", "ReLU", ["feat"], ["feat"]))
    assert net.getLayerNames() == ("feat", "relu")
    assert net.getLayerId("feat") == net.getLayerId("c") == 1
    net.getLayer("feat").blobs = [np.ones((1, 1, 1, 1))]
    results = run(net, -np.ones((1, 1, 1, 1)), ["feat", "c", "relu"])
    assert [each.item() for each in results] == [-1, -1, 0]


def test_a_top_that_is_another_layers_name_stays_that_layers():
    conv = layer_text("c", "Convolution", ["x"], ["feat"], ONE_BY_ONE % "")
    assert read(conv, layer_text("feat", "ReLU", ["feat"], ["feat"])).getLayerNames() == (
        "c",
        "feat",
    )


@pytest.mark.parametrize(
    "fields", ["", 'weight_filler { type: "xavier" }', "bias_filler { value: 1 }"]
)
def test_a_layer_that_the_weights_leave_out_does_not_run(fields, files):
    tail = layer_text("new", "Convolution", ["prob"], ["y"], ONE_BY_ONE % fields)
    net = read(TWO_HEADS, tail, weights=files[1], head="")
    with warnings.catch_warnings(action="error"):
        assert run(net, X, "softmax").shape == (2, 2, 6, 6)
    for _ in range(2):
        with pytest.raises(caffe.Error, match=r"'new'.*net\.caffemodel has no weights for it"):
            net.forward()
    assert net.getLayer("new").blobs == ()
    net.getLayer("new").blobs = [np.full((1, 2, 1, 1), 3)]
    assert_close(net.forward(), np.full((2, 1, 6, 6), 3))


def test_a_filler_that_is_not_random_stands_for_weights(files):
    tail = layer_text("new", "Scale", ["prob"], ["y"], "scale_param { filler { value: 2 } }")
    with warnings.catch_warnings(action="error"):
        doubled, prob = run(read(TWO_HEADS, tail, weights=files[1], head=""), X, ["y", "prob"])
    assert_close(doubled, 2 * prob)


@pytest.mark.parametrize("suffix", ["caffemodel", "h5"])
@pytest.mark.parametrize("passes", [0, 3])
def test_set_param_changes_one_of_the_layers_that_share_it(passes, suffix, tmp_path):
    shared = 'param { name: "w" } scale_param { filler { value: 2 } }'
    text = 'input: "x" input_shape { dim: [1, 1] }\n'
    text += "".join(layer_text(name, "Scale", ["x"], [name], shared) for name in "ab")
    (tmp_path / "p").write_text(text)
    trained = caffe.Net(tmp_path / "p", caffe.TEST)
    (trained.save_hdf5 if suffix == "h5" else trained.save)(tmp_path / suffix)
    net = dnn.readNetFromCaffe(tmp_path / "p", tmp_path / suffix)
    for _ in range(passes):
        run(net, np.ones((1, 1)), ["a", "b"])
    net.setParam("a", 0, np.float32([5]))
    assert [each.item() for each in run(net, np.ones((1, 1)), ["a", "b"])] == [5, 2]


@pytest.mark.parametrize("head", ["", "input_shape { dim: [1, 3, 8, 8] }"])
def test_a_wrong_number_of_channels_is_the_inputs_fault(head, files):
    text = TWO_HEADS.replace("input_shape { dim: [1, 3, 8, 8] }", head)
    net = read(text, weights=files[1], head="")
    with pytest.raises(caffe.Error, match=r"input 'data' has the shape \(2, 1, 8, 8\)") as caught:
        run(net, X[:, :1])
    assert "caffemodel" not in str(caught.value) and run(net, X).shape == (2, 2, 6, 6)


def test_the_weights_of_another_net_are_the_files_fault(files):
    net = read(TWO_HEADS.replace("kernel_size: 3", "kernel_size: 2"), weights=files[1], head="")
    with pytest.raises(caffe.Error, match=r"net\.caffemodel do not fit"):
        run(net, X)


def test_unknown_fields_warn_here_and_are_refused_by_caffe(tmp_path):
    fields = "own_param { a: [1, 2] b { c: 'd' } } relu_param { negativ_slope: 2 }"
    text = 'input: "x" input_shape { dim: 1 }\nspeed: 3\n' + layer_text(
        "r", "ReLU", "x", "y", fields
    )
    with pytest.warns(caffe.CaffeWarning) as caught:
        net = read(text, head="")
    said = " ".join(str(each.message) for each in caught)
    assert all(word in said for word in ("'speed'", "line 3", "'own_param'", "'negative_slope'?"))
    assert_close(run(net, X), np.maximum(X, 0))
    (tmp_path / "p").write_text(text)
    with pytest.raises(caffe.Error, match="own_param"):
        caffe.Net(tmp_path / "p", caffe.TEST)


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("ReLU", "own_param { a: 1 ", "ends before"),
        ("ReLU", "own_param { a: 1 } relu_param { negative_slope: no }", "line 2.*takes a number"),
        ("Pooling", "pooling_param { kernel_size: 2 pad_mode: SAME }", "'pad_mode'.*not supported"),
        ("Resize", "own_param { interpolation: nearest }", "needs a second bottom"),
        ("Celu", "own_param { alpha: much }", "'alpha' takes a number"),
    ],
)
def test_what_would_change_the_result_is_not_passed_over(kind, fields, words):
    with pytest.raises(caffe.Error, match=words):
        run(read(layer_text("l", kind, ["x"], ["y"], fields)), X)


def test_a_registered_layer_gets_its_own_block_as_text():
    class Gain:
        def __init__(self, params, blobs):
            seen.update(params)

        def getMemoryShapes(self, inputs):
            return inputs

        def forward(self, inputs):
            return [inputs[0] * float(seen["gain"])]

    seen = {}
    dnn.registerLayer("Gain", Gain)
    try:
        fields = "gain_param { gain: -3 } interp_param { height: 1.5 } crop_param { axis: 1 }"
        with warnings.catch_warnings(action="error"):
            assert_close(run(read(layer_text("g", "Gain", ["x"], ["y"], fields)), X), -3 * X)
    finally:
        dnn.unregisterLayer("Gain")
    assert seen == {"gain": "-3", "height": "1.5", "axis": 1}


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_shapes_that_only_opencv_takes(backend, monkeypatch):
    monkeypatch.setenv("CAFFE_BACKEND", backend)
    net = read(
        layer_text("mean", "Pooling", "x", "m", "pooling_param { pool: AVE global_pooling: true }"),
        layer_text("sum", "Eltwise", "mx", "s", "eltwise_param { coeff: [-1, 2] }"),
        layer_text("row", "Reshape", "s", "r", "reshape_param { shape { dim: [1, 192] } }"),
        head='input: "x" input: "unread" input_shape { dim: 1 } input_shape { dim: 1 }\n',
    )
    for x, shape in ((X[:1], (1, 192)), (X, (2, 1, 192)), (X[1:], (1, 192))):
        assert_close(run(net, x), (2 * x - x.mean((2, 3), keepdims=True)).reshape(shape))


def test_estimates_and_drawings(files, tmp_path):
    net, shape = dnn.readNet(*files), (1, 3, 4, 4)
    ids, inputs, outputs = net.getLayersShapes(shape)
    assert (ids.tolist(), inputs[1][0].tolist()) == ([0, 1, 2, 3, 4, 5], [1, 3, 4, 4])
    assert [each[0][1] for each in outputs] == [3, 4, 4, 2, 4, 2]
    assert net.getFLOPS(1, [shape]) == 16 * (2 * 27 + 1)
    assert net.getFLOPS(shape) == 880 + 16 + 8 * 9 + 16 * 9 + 4 * 8
    assert net.getMemoryConsumption(shape) == (4 * (112 + 10 + 20), 4 * (48 + 4 * 16))
    net.dumpToFile(tmp_path / "dot")
    assert '"relu" -> "boxes"' in net.dump() == (tmp_path / "dot").read_text()
    net.dumpToPbtxt(tmp_path / "text")
    assert dnn.readNetFromCaffe(tmp_path / "text").getLayerNames() == net.getLayerNames()


def test_layers_added_later_keep_the_weights_and_the_input(files):
    net = dnn.readNet(*files)
    net.setParam("feat", 1, np.full(4, -1))
    for _ in range(3):
        feat, prob = run(net, X, ["feat", "prob"])
    net.addLayerToPrev("twice", "Power", 5, {"scale": 2.0})
    net.addLayer("early", "AbsVal", 5, {})
    net.connect("feat", "early")
    for ours, expected in zip(net.forward(["twice", "early"]), (2 * prob, abs(feat)), strict=True):
        assert_close(ours, expected)
    net.setInputsNames(["image"])
    net.setInput(X[:1], "image")
    result = net.forwardAsync("twice")
    assert result.wait_for(0) and result.get().shape == (1, 2, 6, 6) and not result.valid()
    for refused in (net.getInputDetails, lambda: net.quantize([X], 5, 5)):
        with pytest.raises(caffe.Error, match="caffe quantize"):
            refused()


def test_half_precision(files, tmp_path):
    dnn.shrinkCaffeModel(files[1], tmp_path / "half")
    for name, arrays in caffe.read_weights(files[1]).items():
        halved = [array.astype(np.float16) for array in arrays]
        assert all(map(np.array_equal, caffe.read_weights(tmp_path / "half")[name], halved))


def test_blobs_from_images_and_suppression():
    blob = dnn.blobFromImages([FRAME, FRAME[::-1]], 0.5, (30, 20), (1, 2, 3), swapRB=True)
    halved = (FRAME.reshape(20, 2, 30, 2, 3).sum((1, 3)) + 2) // 4
    assert_close(blob[0], ((halved[..., ::-1] - [1, 2, 3]) / 2).transpose(2, 0, 1))
    assert np.array_equal(
        dnn.blobFromImage(FRAME[..., 0], size=(40, 40), crop=True)[0, 0], FRAME[:, 10:50, 0]
    )
    with pytest.raises(caffe.Error, match="was the file read"):
        dnn.blobFromImage(None)
    boxes = [(0, 0, 10, 10), (1, 0, 10, 10), (20, 0, 5, 5), (40, 0, 5, 5)]
    assert dnn.NMSBoxes(boxes, [0.8, 0.9, 0.7, 0.1], 0.2, 0.5).tolist() == [1, 2]
    assert dnn.NMSBoxes([], [], 0.2, 0.5) == ()


def test_the_model_classes_need_no_opencv(files, tmp_path):
    ssd = write_net(tmp_path, "ssd", SSD)
    detector = dnn.DetectionModel(*ssd).setInputScale(1 / 16).setInputMean((128,) * 3)
    classes, scores, boxes = detector.detect(FRAME)
    rows = run(dnn.readNet(*ssd), dnn.blobFromImage(FRAME, 1 / 16, (32, 32), (128,) * 3))[0, 0]
    rows = rows[rows[:, 2] > 0]
    assert len(rows) and classes.tolist() == rows[:, 1].tolist() and (scores == rows[:, 2]).all()
    assert abs(boxes[:, :2] - (rows[:, 3:5] * [60, 40]).clip(0)).max() < 1
    with pytest.raises(caffe.Error, match="ends in DetectionOutput"):
        dnn.DetectionModel(*files).detect(FRAME)

    prob = run(dnn.readNet(*files), dnn.blobFromImage(FRAME, 1 / 256, (8, 8)))
    models = [cls(*files) for cls in (dnn.ClassificationModel, dnn.SegmentationModel)]
    with pytest.raises(caffe.Error, match="setOutputNames"):
        models[0].classify(FRAME)
    for model in models:
        model.setInputScale(1 / 256).setOutputNames(["softmax"])
    assert models[0].classify(FRAME) == (prob.argmax(), prob.max())
    assert np.array_equal(models[1].segment(FRAME), prob[0].argmax(0))
