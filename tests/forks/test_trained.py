"""Trained detectors find what is in the pictures, through `caffe.dnn` and through ONNX files."""

import numpy as np
import onnxruntime
import pytest
from support.layers import assert_close
from support.opencv import picture, trained_weights
from support.peers import (
    ZOO,
    needs_opencv4,
    needs_opencv5,
    needs_zoo,
    run_opencv4_python,
    run_opencv5_python,
)

import caffe

pytestmark = needs_zoo

#: The astronaut's face, as fractions of the picture.
FACE = np.array([180, 62, 272, 178]) / 512


def files(folder):
    (model,) = (ZOO / folder).glob("*.prototxt")
    return model, trained_weights(model)


@pytest.fixture(params=["dnn", "onnx"])
def load(request, tmp_path):
    """Turns a folder of the zoo into a function from an input and outputs' names to results."""

    def through_dnn(folder):
        net = caffe.dnn.readNetFromCaffe(*files(folder))

        def run(x, names):
            net.setInput(x)
            return net.forward(names)

        return run

    def through_onnx(folder):
        report = caffe.export_onnx(*files(folder), tmp_path / f"{folder}.onnx")
        session = onnxruntime.InferenceSession(report.path)
        return lambda x, names: session.run(names, dict.fromkeys(report.inputs, np.float32(x)))

    return through_dnn if request.param == "dnn" else through_onnx


def overlap(a, b):
    inner = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return inner / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - inner)


@pytest.mark.parametrize("folder", ["ultraface_slim320", "ultraface_rfb320"])
def test_the_ultra_light_detector_finds_the_face(folder, load):
    x = (picture("astronaut.png", (240, 320)) - 127) / 128
    offsets, scores = (array[0] for array in load(folder)(x, ["boxes", "scores"]))
    sides = {8: [10, 16, 24], 16: [32, 48], 32: [64, 96], 64: [128, 192, 256]}
    priors = [
        [(j + 0.5) * stride, (i + 0.5) * stride, side, side]
        for stride in sides
        for i, j in np.ndindex(-(-240 // stride), 320 // stride)
        for side in sides[stride]
    ]
    best = scores[:, 1].argmax()
    prior = np.divide(priors[best], [320, 240, 320, 240])
    centre = prior[:2] + 0.1 * offsets[best, :2] * prior[2:]
    half = prior[2:] * np.exp(0.2 * offsets[best, 2:]) / 2
    assert scores[best, 1] > 0.99
    assert overlap(np.concatenate([centre - half, centre + half]), FACE) > 0.7


def test_mtcnn_finds_the_face(load):
    def prepared(pixels):  # Its authors trained it in MATLAB, on transposed images.
        return (pixels.transpose(0, 1, 3, 2) - 127.5) / 128

    image = picture("astronaut.png", (512, 512))
    small = prepared(picture("astronaut.png", (56, 56)))
    scores, shifts = load("mtcnn_pnet")(small, ["prob1", "conv4-2"])
    x, y = np.unravel_index(scores[0, 1].argmax(), scores.shape[2:])
    box = (np.array([2 * x, 2 * y, 2 * x + 12, 2 * y + 12]) + 12 * shifts[0, :, x, y]) * 512 / 56
    for folder, side, name in [("mtcnn_rnet", 24, "conv5-2"), ("mtcnn_onet", 48, "conv6-2")]:
        centre, size = (box[:2] + box[2:]) / 2, (box[2:] - box[:2]).max()
        columns, rows = (np.linspace(c - size / 2, c + size / 2, side).astype(int) for c in centre)
        scores, shifts = load(folder)(prepared(image[:, :, rows][..., columns]), ["prob1", name])
        box = np.concatenate([centre - size / 2, centre + size / 2]) + size * shifts[0]
        assert scores[0, 1] > 0.95
    assert overlap(box / 512, FACE) > 0.7


def qr_code(size=(384, 384)):
    return picture("qrcode.png", size, "L", border=50) / 255


def test_the_wechat_detector_finds_the_code_at_any_size(load):
    run = load("wechat_qrcode_detect")
    for size in [(384, 384), (250, 301)]:
        x = qr_code(size)
        rows, columns = np.nonzero(x[0, 0] < 0.5)
        code = np.array([columns.min(), rows.min(), columns.max(), rows.max()]) / (size[::-1] * 2)
        (found,) = (row for row in run(x, ["detection_output"])[0][0, 0] if row[2] > 0.5)
        assert found[1] == 1 and overlap(found[3:], code) > 0.8


def test_the_template_is_refused():
    with pytest.raises(caffe.Error, match=r"template\.prototxt"):
        caffe.dnn.readNetFromCaffe(ZOO / "mobilenet_ssd" / "MobileNetSSD_deploy_template.prototxt")


@pytest.mark.live
@needs_opencv4
def test_a_file_shrunk_by_opencv_loads(tmp_path):
    model, weights = files("wechat_qrcode_detect")
    half = tmp_path / "half.caffemodel"
    run_opencv4_python("import sys, cv2; cv2.dnn.shrinkCaffeModel(*sys.argv[1:])", weights, half)
    assert half.stat().st_size < 0.7 * weights.stat().st_size
    full, shrunk = caffe.read_weights(weights), caffe.read_weights(half)
    assert np.array_equal(shrunk["stage1"][0], full["stage1"][0].astype(np.float16))
    results = []
    for path in (weights, half):
        net = caffe.dnn.readNetFromCaffe(model, path)
        net.setInput(qr_code())
        results.append(net.forward())
    assert results[0][0, 0, 0, 2] > 0.9
    assert_close(*results, 1e-2)


@pytest.mark.live
@needs_opencv5
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("folder", ["wechat_qrcode_detect", "wechat_qrcode_sr"])
def test_the_wechat_pair_runs_in_opencv_5(folder, static, tmp_path):
    report = caffe.export_onnx(*files(folder), tmp_path / "net.onnx", static=static)
    x = qr_code(report.checks[-1][0]["data"][2:])
    np.save(tmp_path / "x.npy", x)
    script = """
        import cv2, numpy as np
        net = cv2.dnn.readNetFromONNX("net.onnx")
        net.setInput(np.load("x.npy"))
        np.save("y.npy", net.forward())
    """
    run_opencv5_python(script, cwd=tmp_path)
    (expected,) = onnxruntime.InferenceSession(report.path).run(None, {"data": x})
    assert_close(np.load(tmp_path / "y.npy"), expected, 1e-3)
