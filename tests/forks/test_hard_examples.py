"""R-FCN's hard example mining, and the fields that forks add to Dropout and to the losses."""

import dataclasses

import numpy as np
import pytest
from support.layers import (
    assert_close,
    build,
    check_backends_agree,
    check_gradients,
    check_layer,
    check_lean,
    forward,
    labels,
    layer_case,
    named_blobs,
    net_case,
    run,
)

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.net.pycaffe import Net

FIXED = "normalization: PRE_FIXED pre_fixed_normalizer: 12.5"
SPATIAL = (
    'python_param { module: "spatial_dropout" layer: "SpatialDropoutLayer" '
    "param_str: \"{'phase': '%s', 'p': '%s'}\" }"
)


def weights(*shape):
    return labels(shape, 3, seed=1)


CASES = {
    "softmax": layer_case("SoftmaxWithLossOHEM", "", [(4, 3), labels((4,), 3)]),
    "softmax, all tops": layer_case(
        "SoftmaxWithLossOHEM",
        "loss_param { ignore_label: 1 class_weight: [2, 1, 3] }",
        [(4, 3, 2, 1), labels((4, 1, 2, 1), 3)],
        tops=3,
    ),
    "smooth": layer_case("SmoothL1LossOHEM", "", [(4, 8), (4, 8, 1, 1)]),
    "smooth, all tops": layer_case(
        "SmoothL1LossOHEM",
        f"loss_param {{ {FIXED} }}",
        [(4, 8, 2, 1), (4, 8, 2, 1), weights(4, 8, 2, 1)],
        tops=2,
    ),
    "weighted": layer_case(
        "SoftmaxWithLoss",
        "loss_param { ignore_label: 3 weight_by_label_freqs: true class_weighting: [0.2, 1, 4] }",
        [(2, 3, 4, 5), labels((2, 1, 4, 5), 4)],
    ),
    "unscaled": layer_case(
        "Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }", [(6, 50)]
    ),
    "scaled in TEST": layer_case(
        "Dropout",
        "dropout_param { dropout_ratio: 0.3 scale_train: false }",
        [(6, 50)],
        phase=pb.TEST,
    ),
    "sampled": layer_case(
        "Dropout", "dropout_param { sample_weights_test: true }", [(6, 50)], phase=pb.TEST
    ),
    "spatial": layer_case("Python", SPATIAL % ("TRAIN", 0.25), [(8, 40, 2, 3)]),
    "spatial in TEST": layer_case("Python", SPATIAL % ("TEST", 0.25), [(2, 3, 2, 3)]),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients_backends_and_plans(name):
    if name not in ("unscaled", "sampled", "spatial"):
        return check_layer(CASES[name])
    # The check of in-place use moves the layer, which then has another random stream.
    for check in (check_gradients, check_backends_agree, check_lean):
        check(CASES[name])


def test_the_losses_match_pytorch():
    torch = pytest.importorskip("torch")
    functions = torch.nn.functional

    def tensors(name):
        return [torch.tensor(array) for array in CASES[name].bottoms]

    x, y = tensors("softmax, all tops")
    terms = functions.cross_entropy(
        x, y[:, 0], torch.tensor([2.0, 1, 3]), ignore_index=1, reduction="none"
    )
    expected = terms.sum() / (y != 1).sum(), x.softmax(1), terms[:, None]
    for ours, theirs in zip(forward(CASES["softmax, all tops"]), expected, strict=True):
        assert_close(ours, theirs)

    a, b, w = tensors("smooth, all tops")
    terms = functions.smooth_l1_loss(a * w, b * w, reduction="none").sum(1, keepdim=True)
    expected = terms.sum() / 12.5, terms
    for ours, theirs in zip(forward(CASES["smooth, all tops"]), expected, strict=True):
        assert_close(ours, theirs)

    x, y = tensors("weighted")
    total = functions.cross_entropy(
        x, y[:, 0], torch.tensor([0.2, 1, 4]), ignore_index=3, reduction="sum"
    )
    assert_close(forward(CASES["weighted"])[0], total / (y != 3).sum())


@pytest.mark.parametrize("name", ["softmax, all tops", "smooth, all tops"])
def test_the_matlab_nets_use_the_plain_names(name):
    case = CASES[name]
    ours, expected = (
        run(dataclasses.replace(case, layers=case.layers.replace("OHEM", ""))),
        run(case),
    )
    assert all(np.array_equal(ours[key], expected[key]) for key in expected)


def test_smooth_l1_refuses_a_divisor_that_it_would_not_use():
    with pytest.raises(caffe.Error, match="takes no loss_param"):
        forward(layer_case("SmoothL1Loss", f"loss_param {{ {FIXED} }}", [(2, 4)] * 4))


@pytest.mark.parametrize("type", ["SoftmaxWithLoss", "SigmoidCrossEntropyLoss"])
def test_a_fixed_normalizer_divides_the_sum(type):
    bottoms = [(4, 3), labels((4,) if "Softmax" in type else (4, 3), 2)]
    total, fixed, small = (
        run(layer_case(type, f"loss_param {{ {fields} }}", bottoms))
        for fields in ("normalization: NONE", FIXED, FIXED.replace("12.5", "0.5"))
    )
    for key in ("y0", "x0.diff"):
        assert_close(fixed[key], total[key] / 12.5)
        assert_close(small[key], total[key])


def test_class_weighting_needs_its_switch():
    def loss(fields):
        bottoms = [(4, 2), labels((4,), 2)]
        return forward(layer_case("SoftmaxWithLoss", f"loss_param {{ {fields} }}", bottoms))[0]

    assert loss("class_weighting: [2, 3] weight_by_label_freqs: false") == loss("")
    with pytest.warns(caffe.CaffeWarning, match="add weight_by_label_freqs: true"):
        assert loss("class_weighting: [2, 3]") == loss("")
    with pytest.raises(caffe.Error, match="needs a class_weighting"):
        loss("weight_by_label_freqs: true")
    with pytest.raises(caffe.Error, match="class_weighting has 3 entries"):
        loss("weight_by_label_freqs: true class_weighting: [1, 2, 3]")


def test_the_hardest_regions_of_each_image_are_kept():
    regions = np.zeros((7, 5), int)
    regions[:, 0] = 2, 0, 2, 0, 0, 5, 2
    losses = np.array([1, 7, 3, 2, 2, 0, 4])
    bottoms = [regions, losses, np.arange(7), np.arange(14).reshape(7, 2) + 1]
    case = layer_case("BoxAnnotatorOHEM", "box_annotator_ohem_param { roi_per_img: 2 }", bottoms, 2)
    chosen, kept_weights = forward(case)
    assert chosen.shape == (7, 1, 1, 1) and chosen.ravel().tolist() == [-1, 1, 2, 3, -1, 5, 6]
    assert np.array_equal(kept_weights[:, :, 0, 0], bottoms[3] * (chosen[:, :, 0, 0] >= 0))
    regions[3, 0] = -1
    with pytest.raises(caffe.Error, match="image index -1"):
        forward(case)


def test_r_fcns_head_learns_from_the_hard_regions_only():
    off = "propagate_down: false " * 2
    lines = [
        f"a SoftmaxWithLossOHEM: scores classes -> l1 p cls; loss_weight: [0, 0, 0] {off}",
        f"b SmoothL1LossOHEM: boxes aims inside -> l2 box; loss_weight: [0, 0] {off} {off[:22]}",
        f"c Eltwise: cls box -> both; {off}",
        "d BoxAnnotatorOHEM: rois both classes inside -> hard weights; "
        f"box_annotator_ohem_param {{ roi_per_img: 3 }} {off} {off}",
        "e Silence: l1 l2 p -> ",
        "f SoftmaxWithLoss: scores hard -> loss; loss_param { ignore_label: -1 }",
        f"g SmoothL1LossOHEM: boxes aims weights -> loss_box; loss_param {{ {FIXED} }}",
    ]
    inputs = {
        "scores": (9, 4, 1, 1),
        "boxes": (9, 8, 1, 1),
        "classes": labels((9, 1, 1, 1), 4),
        "aims": labels((9, 8, 1, 1), 2),
        "inside": np.ones((9, 8, 1, 1), int),
        "rois": np.zeros((9, 5, 1, 1), int),
    }
    net = build(net_case(lines, inputs, forced=False, force_backward=True))
    net.forward()
    net.backward()
    blobs = named_blobs(net)
    hardest = sorted(np.argsort(blobs["both"].data.ravel())[-3:])
    for name in ("scores", "boxes"):
        assert np.flatnonzero(blobs[name].diff.any(axis=(1, 2, 3))).tolist() == hardest


def test_without_scale_train_the_scaling_moves_to_test():
    (x,), (y,) = CASES["unscaled"].bottoms, forward(CASES["unscaled"])
    assert np.array_equal(y[y != 0], x[y != 0]) and 0.2 < np.mean(y == 0) < 0.4
    assert_close(forward(CASES["scaled in TEST"])[0], 0.7 * x)


def test_spatial_dropout_drops_whole_channels_of_each_item():
    (x,), (y,) = CASES["spatial"].bottoms, forward(CASES["spatial"])
    kept = y.any(axis=(2, 3), keepdims=True)
    assert_close(y, x * kept / 0.75)
    assert 0.15 < np.mean(~kept) < 0.35 and (kept[0] != kept[1]).any()
    case = CASES["spatial in TEST"]
    assert_close(forward(case)[0], case.bottoms[0] / 0.75)
    with pytest.raises(caffe.Error, match="below 1"):
        forward(layer_case("Python", SPATIAL % ("TRAIN", 1), [(1, 1, 1, 1)]))


@pytest.mark.parametrize("name", ["sampled", "spatial"])
def test_a_test_net_samples_anew_in_each_pass(name, tmp_path):
    after = 'layer { name: "z" type: "Power" bottom: "y0" top: "z" power_param { scale: 3 } }'
    case = dataclasses.replace(CASES[name], forced=False)
    (tmp_path / "net.prototxt").write_text(case.text + after)
    net = caffe.Net(str(tmp_path / "net.prototxt"), caffe.TEST)
    reader = caffe.dnn.readNetFromCaffe(str(tmp_path / "net.prototxt"))
    reader.setInput(case.bottoms[0])
    results = [reader.forward().copy() for _ in range(4)]
    for _ in range(3):
        results.append(net.forward(x0=case.bottoms[0])["z"].copy())
        assert_close(3 * net.blobs["y0"].data, results[-1])
    assert len({result.tobytes() for result in results}) == len(results)


def test_dropout_exports_unless_it_is_random(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")

    def export(name):
        case = dataclasses.replace(CASES[name], phase=pb.TEST, forced=False)
        caffe.export_onnx(Net._wrap(build(case)), None, tmp_path / "x.onnx")
        return onnxruntime.InferenceSession(tmp_path / "x.onnx").run(None, case.inputs)[0]

    for name, factor in (("scaled in TEST", 0.7), ("spatial in TEST", 1 / 0.75)):
        assert_close(export(name), CASES[name].bottoms[0] * factor)
    for name, cause in (("sampled", "sample_weights_test"), ("spatial", "TRAIN in param_str")):
        with pytest.raises(caffe.Error, match=cause):
            export(name)
