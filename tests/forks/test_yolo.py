"""MobileNet-YOLO's layers against that fork's recorded results, and against finite differences."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
from support.layers import assert_close, build, exact_backend, forward, named_blobs, run
from support.yolo_cases import (
    DETECTIONS,
    LOSSES,
    region_loss,
    true_boxes,
    yolov2_detections,
    yolov3,
    yolov3_detections,
)

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.net.pycaffe import Net

RECORDED = dict(np.load(Path(__file__).with_name("mobilenet_yolo.npz")))


def loss_and_gradient(net):
    loss = net.forward()
    net.backward()
    return loss, named_blobs(net)["x0"].diff.copy()


def with_inputs(case, **inputs):
    return dataclasses.replace(case, inputs=case.inputs | inputs)


def one_box(*row):
    return np.array([[row, [0] * 5]], np.float32)


@pytest.mark.parametrize("name", LOSSES)
def test_losses_match_the_fork(name):
    net = build(LOSSES[name])
    for _ in range(2):
        loss, gradient = loss_and_gradient(net)
        assert_close(loss, RECORDED[f"{name}/loss"], 1e-5)
        np.testing.assert_allclose(gradient, RECORDED[f"{name}/diff"], rtol=1e-4, atol=1e-6)
    net.backward()
    assert np.array_equal(named_blobs(net)["x0"].diff, gradient)


@pytest.mark.parametrize("name", DETECTIONS)
def test_detections_match_the_fork(name):
    for backend in (None, exact_backend()):
        assert_close(forward(DETECTIONS[name], backend)[0], RECORDED[name], 1e-5)


@pytest.mark.parametrize("make", [yolov3, region_loss])
def test_a_loss_follows_new_sizes_and_boxes(make):
    net = build(make())
    loss_and_gradient(net)
    for seed, size in enumerate([(7, 5), (2, 9), (7, 5)]):
        case = make(labels=true_boxes((3, seed), seed), size=size)
        for name, values in case.inputs.items():
            named_blobs(net)[name].reshape(values.shape)
            named_blobs(net)[name].data[...] = values
        net.reshape()
        for ours, fresh in zip(loss_and_gradient(net), loss_and_gradient(build(case)), strict=True):
            assert np.array_equal(ours, fresh)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def entropy(x, target):
    return np.sum(np.logaddexp(0, x) - x * target)


def squares(x, target):
    return np.sum((sigmoid(x) - target) ** 2) / 2


def assert_is_slope(case, objective):
    """The top is not what these layers minimise, so that is given: a function of (A, 8, H, W)."""
    _, gradient = loss_and_gradient(build(case, exact_backend()))
    x = case.inputs["x0"].astype(np.float64).reshape(-1, 8, *gradient.shape[2:])
    for attempt in range(3):
        step = 1e-6 * case.random(f"direction{attempt}", x.shape).astype(np.float64)
        found = (objective(x + step) - objective(x - step)) / 2
        assert np.sum(gradient.reshape(x.shape) * step) == pytest.approx(found, rel=1e-5)


@pytest.mark.parametrize("logistic", [False, True])
def test_yolov3_gives_the_gradient_of_its_objective(logistic):
    # On 5 by 4 cells of 32 pixels, this box is 80 by 80: anchor 4, in column 1 and row 2.
    fields = f"thresh: 1 iou_thresh: 1 class_scale: 2 use_logic_gradient: {logistic}"
    case = yolov3(fields, labels=one_box(2, 0.25, 0.625, 0.5, 0.625))
    term = squares if logistic else entropy
    present = np.zeros((3, 4, 5))
    present[1, 2, 1] = 1

    def objective(x):
        own = x[1, :, 2, 1]
        box = term(own[:2], [0.25, 0.5]) + np.sum((own[2:4] - np.log([80 / 81, 80 / 82])) ** 2) / 2
        classes = term(own[5:], [0.05, 0.05, 0.95])
        return term(x[:, 4], present) + 2 * classes + 5 * (2 - 0.5 * 0.625) * box

    assert_is_slope(case, objective)


def test_region_loss_gives_the_gradient_of_its_objective():
    # On 5 by 4 cells, which the fork cannot take, this box is 1.25 by 1: anchor 1.
    fields = "thresh: 1 rescore: 0 object_scale: 3"
    case = region_loss(fields, one_box(2, 0.25, 0.625, 0.25, 0.25), (4, 5))

    def objective(x):
        own = x[1, :, 2, 1]
        sizes = np.sum((own[2:4] - np.log([1.25 / 1.3, 1 / 1.1])) ** 2) / 2
        box = 5 * (2 - 0.25**2) * (squares(own[:2], [0.25, 0.5]) + sizes)
        objects = 0.5 * (squares(x[:, 4], 0) - squares(own[4], 0)) + 3 * squares(own[4], 1)
        return box + objects + np.log(np.exp(own[5:]).sum()) - own[7]

    assert_is_slope(case, objective)


@pytest.mark.parametrize("make", [yolov3, region_loss])
def test_a_centre_on_the_far_edge_belongs_to_the_last_cell(make):
    _, gradient = loss_and_gradient(build(make(labels=one_box(0, 1, 1, 0.5, 0.6))))
    widths = gradient[0, 2::8]
    assert widths[:, -1, -1].any() and not widths[:, :-1].any() and not widths[:, :, :-1].any()


def test_a_loss_runs_on_the_torch_backend():
    pytest.importorskip("torch")
    from recaffe.backends import get_backend

    case = LOSSES["v3 published"]
    assert_close(run(case, get_backend("torch"))["x0.diff"], run(case)["x0.diff"])


@pytest.mark.parametrize("make", [yolov3_detections, yolov2_detections])
def test_each_image_of_a_batch_is_on_its_own(make):
    case = make("confidence_threshold: 0.2", batch=3)
    case.inputs["x0"][1] = case.inputs["x0"][0]
    rows = forward(case)[0][0, 0]
    for image in range(3):
        own = {name: values[image : image + 1] for name, values in case.inputs.items()}
        alone = forward(with_inputs(case, **own))[0][0, 0]
        assert len(alone) > 5 and np.array_equal(rows[rows[:, 0] == image, 1:], alone[:, 1:])


def test_uncertainty_lowers_the_score_of_a_gaussian_box():
    case = yolov3_detections("gaussian_box: true", coordinates=8)
    coarse, fine = (np.full_like(values, -30) for values in case.bottoms)
    coarse[0, 12:24, 1, 2] = 0, 0, 0, -30, np.log(2), 0, 0, 30, 30, -1, 0, -2
    (rows,) = forward(with_inputs(case, x0=coarse, x1=fine))
    x, y, w, h = 2.5 / 4, 1.5 / 3, 2 * 81 / 128, 82 / 96
    assert_close(rows[0, 0], [[0, 2, 0.25, x - w / 2, y - h / 2, x + w / 2, y + h / 2]])


EXPORTED = {
    **DETECTIONS,
    "batch": yolov3_detections("confidence_threshold: 0.3", batch=3),
    "gaussian": yolov3_detections("gaussian_box: true", batch=2, coordinates=8),
}


@pytest.mark.parametrize("name", EXPORTED)
def test_detections_export(name, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    case = dataclasses.replace(EXPORTED[name], phase=pb.TEST, forced=False)
    opset = (11, 17, 21)[list(EXPORTED).index(name) % 3]
    caffe.export_onnx(Net._wrap(build(case)), None, tmp_path / "x.onnx", opset=opset)
    (theirs,) = onnxruntime.InferenceSession(tmp_path / "x.onnx").run(None, case.inputs)
    assert_close(theirs, forward(case)[0])


def edited(case, old, new):
    assert old in case.layers
    return dataclasses.replace(case, layers=case.layers.replace(old, new))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (edited(yolov3(), "num_class: 3", "num_class: 4"), r"3 \* \(5 \+ 4\) = 27 channels"),
        (yolov3(mask=(4, 5, 6)), "up to number 6.* 12 biases"),
        (yolov3(mask=(4, 5)), "mask names 2 anchors"),
        (with_inputs(yolov3(), x1=np.zeros((1, 1, 5, 8), np.float32)), "yolo_data_type: 1"),
        (yolov3(labels=np.zeros((1, 1, 5, 8), np.float32)), "yolo_data_type: 1"),
        (yolov3(labels=one_box(3, 0.5, 0.5, 0.1, 0.1)), "class 3, but num_class is 3"),
        (yolov3(labels=one_box(-1, 0.5, 0.5, 0.1, 0.1)), "class -1"),
        (yolov3(labels=one_box(0, 40, 30, 10, 10)), "fractions of the image"),
        (region_loss(labels=one_box(0, 0.5, np.nan, 0.1, 0.1)), "fractions of the image"),
        (region_loss("num: 6"), "10 biases"),
        (region_loss('softmax_tree: "9k.tree"'), "YOLO9000"),
        (yolov3_detections("mask_group_num: 3"), "2 bottoms need mask_group_num 2"),
        (yolov3_detections("num_box: 4"), "mask must name num_box 4"),
        (yolov3_detections("nms_threshold: 0"), "nms_threshold"),
        (edited(yolov2_detections(), "num_classes: 3", ""), "set num_classes"),
    ],
)
def test_refusals(case, message):
    with pytest.raises(caffe.Error, match=message):
        forward(case)
