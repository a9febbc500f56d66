"""The forks' layers against OpenCV 4's recorded answers, worked examples and finite differences."""

from pathlib import Path

import numpy as np
import pytest
from support.fork_cases import DETECTORS, DIFFERENTIABLE, IMAGE, IN_OPENCV, REGIONS, detector
from support.layers import (
    assert_close,
    build,
    check_backends_agree,
    check_layer,
    check_lean,
    forward,
    layer_case,
    named_blobs,
)

import caffe
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import parse_net
from recaffe.net import Network

_PROPOSAL = 'python_param { module: "rpn.proposal_layer" layer: "ProposalLayer" param_str: "%s" }'


def array(values, shape=None):
    values = np.array(values, np.float32)
    return values.reshape(shape or values.shape)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_backends_and_plans(name):
    check_layer(DIFFERENTIABLE[name])


@pytest.mark.filterwarnings("ignore:backward does nothing")
@pytest.mark.parametrize("name", DETECTORS)
def test_detectors_agree_across_backends_and_plans(name):
    check_backends_agree(DETECTORS[name])
    check_lean(DETECTORS[name])


@pytest.mark.parametrize("name", IN_OPENCV)
def test_the_answer_is_opencvs(name):
    with np.load(Path(__file__).with_name("opencv4.npz")) as answers:
        expected = answers[name]
    if name.startswith("DetectionOutput"):
        # OpenCV sorts by score alone, and adds rows of zeros.
        rows = sorted(filter(np.any, expected[0, 0]), key=lambda row: (row[0], row[1]))
        expected = np.array([[rows]])
        assert set(expected[0, 0, :, 0]) == {0, 1}
    assert_close(forward(IN_OPENCV[name])[0], expected, 1e-5)


def test_permute_appends_the_axes_left_out():
    case = DIFFERENTIABLE["Permute/partial"]
    assert_close(forward(case)[0], case.bottoms[0].transpose(2, 0, 1, 3), 0)


def test_axpy_gates_its_second_bottom():
    a, x, y = DIFFERENTIABLE["Axpy"].bottoms
    assert_close(forward(DIFFERENTIABLE["Axpy"])[0], a * x + y)


def test_proposals_are_clipped_and_small_ones_dropped():
    # Three cells, with anchors of 32 pixels. The image is so narrow that 6 are left of the last.
    bottoms = [array([0, 0, 0, 0.1, 0.2, 0.9], (1, 2, 1, 3)), array([0] * 12, (1, 4, 1, 3))]
    fields = "proposal_param { ratio: 1 scale: 2 min_size: 4 }"
    regions, scores = forward(layer_case("Proposal", fields, [*bottoms, array([[20, 30, 2]])], 2))
    assert regions.tolist() == [[0, 8, 0, 29, 19], [0, 0, 0, 24, 19]]
    assert_close(scores, [[0.2], [0.1]])


def test_crop_center_cuts_both_ends():
    case = DIFFERENTIABLE["CropCenter"]
    assert_close(forward(case)[0], case.bottoms[0][:, 1:3, 2:3, 1:5], 0)


def test_reverse_reorg_spreads_channels_over_squares():
    case = layer_case(
        "Reorg", "reorg_param { stride: 2 reverse: true }", [array(range(8), (1, 4, 1, 2))]
    )
    assert forward(case)[0].tolist() == [[[[0, 2, 1, 3], [4, 6, 5, 7]]]]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("shrink_factor: 2", [[0, 2, 4], [10, 12, 14]]),
        ("zoom_factor: 2 pad_beg: -1 pad_end: -1", [[6, 6.5, 7, 7.5, 8]]),
        ("zoom_factor: 1 shrink_factor: 4", [[0, 4]]),
        ("zoom_factor: 1 height: 9 width: 9", np.arange(15).reshape(3, 5)),
    ],
)
def test_interp_aligns_the_corners(fields, expected):
    case = layer_case("Interp", f"interp_param {{ {fields} }}", [array(range(15), (1, 1, 3, 5))])
    assert_close(forward(case)[0][0, 0], expected, 1e-6)


def test_upsample_repeats_pixels():
    for fields in ("", "upsample_param { stride: 2 }"):
        (y,) = forward(layer_case("Upsample", fields, [array([1, 2], (1, 1, 1, 2))]))
        assert y.tolist() == [[[[1, 1, 2, 2], [1, 1, 2, 2]]]]


def test_unpooling_puts_each_maximum_back():
    case = DIFFERENTIABLE["Upsample/odd"]
    x = case.bottoms[0]
    padded = np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 0)], constant_values=-np.inf)
    peaks = padded.reshape(2, 3, 3, 2, 3, 2).max(axis=(3, 5)).repeat(2, 2).repeat(2, 3)[:, :, :5]
    assert_close(forward(case)[0], np.where(x == peaks, x, 0), 0)


def bn_results(name):
    case = DIFFERENTIABLE[name]
    net = build(case)
    before = [blob.data.copy() for blob in net.layers[-1].blobs]
    net.forward()
    return case.bottoms[0], before, named_blobs(net)["y0"].data, net.layers[-1].blobs


def test_segnets_bn_uses_the_batch_even_in_test():
    x, (scale, shift), y, _ = bn_results("BN/SegNet")
    mean, std = (f(x, axis=(0, 2, 3), keepdims=True) for f in (np.mean, np.std))
    assert_close(y, (x - mean) / std * scale + shift)
    x, (scale, shift), y, _ = bn_results("BN/SegNet inference")
    assert_close(y, x * scale + shift)


def test_segnets_bn_reports_its_statistics():
    case = layer_case("BN", "bn_param { scale_filler { value: 1 } }", [IMAGE], tops=3)
    _, mean, variance = forward(case)
    assert_close(mean, case.bottoms[0].mean(axis=(0, 2, 3), keepdims=True))
    assert_close(variance, case.bottoms[0].var(axis=(0, 2, 3), keepdims=True))


def test_pspnets_bn_moves_its_statistics_in_training():
    x, (scale, shift, *stored), y, blobs = bn_results("BN/PSPNet")
    mean, variance = (f(x, axis=(0, 2, 3), keepdims=True) for f in (np.mean, np.var))
    assert_close(y, (x - mean) / np.sqrt(variance + 0.01) * scale + shift)
    assert_close(blobs[2].data, 0.9 * stored[0] + 0.1 * mean)
    assert_close(blobs[3].data, 0.9 * stored[1] + 0.1 * variance)


@pytest.mark.parametrize("name", ["BN/PSPNet test", "BN/PSPNet frozen"])
def test_pspnets_bn_uses_stored_statistics(name):
    x, (scale, shift, mean, variance), y, blobs = bn_results(name)
    assert_close(y, (x - mean) / np.sqrt(variance + 1e-5) * scale + shift)
    assert_close(blobs[2].data, mean, 0)
    rates = [parameter.lr_mult for parameter in build(DIFFERENTIABLE[name]).parameters]
    assert rates == ([0, 0, 0, 0] if "frozen" in name else [1, 1, 0, 0])


def test_smooth_l1_loss_by_hand():
    a, b = array([[0.1, 3], [0, -1]]), array([[0, 1], [0, 0]])
    assert_close(forward(layer_case("SmoothL1Loss", "", [a, b]))[0], (0.005 + 1.5 + 0.5) / 2)
    inner, outer = array([[2, 1], [1, 0]]), array([[10, 1], [1, 1]])
    case = layer_case("SmoothL1Loss", "smooth_l1_loss_param { sigma: 2 }", [a, b, inner, outer])
    assert_close(forward(case)[0], (10 * 0.5 * 0.4**2 + 2 - 0.125) / 2)


def test_prior_box_cuts_sizes_to_whole_pixels_as_ssd_does():
    fields = "prior_box_param { min_size: 4.9 max_size: 9.9 img_size: 10 }"
    (y,) = forward(layer_case("PriorBox", fields, [(1, 1, 1, 1)]))
    assert_close(y[0], [[0.3, 0.3, 0.7, 0.7, 0.2, 0.2, 0.8, 0.8], [0.1] * 8], 1e-6)


def test_priors_follow_the_sizes_and_outlast_a_write():
    net = build(DETECTORS["PriorBox"], lean=True)
    blobs = named_blobs(net)
    net.forward()
    first = blobs["y0"].values.read_host().copy()
    blobs["x1"].reshape(1, 3, 60, 50)
    net.forward()
    assert not np.array_equal(blobs["y0"].data, first)
    blobs["x1"].reshape(1, 3, 30, 50)
    net.forward()
    blobs["y0"].data[...] = 0
    net.forward()
    assert_close(blobs["y0"].data, first, 0)


def test_no_detection_gives_one_row_of_minus_ones_for_each_image():
    assert forward(DETECTORS["DetectionOutput/nothing"])[0].tolist() == [
        [[[0] + [-1] * 6, [1] + [-1] * 6]]
    ]


@pytest.mark.parametrize(("eta", "scores"), [(1, [0.9, 0.8, 0.7]), (0.5, [0.9, 0.7])])
def test_eta_tightens_the_suppression(eta, scores):
    boxes = [0, 0, 0.4, 0.4, 0.1, 0, 0.5, 0.4, 0.6, 0.6, 0.9, 0.9]  # The first two overlap by 0.6.
    bottoms = [array([[0] * 12]), array([[0, 0.9, 0, 0.8, 0, 0.7]]), array([[boxes, [1] * 12]])]
    fields = (
        f"detection_output_param {{ num_classes: 2 nms_param {{ nms_threshold: 0.7 eta: {eta} }} }}"
    )
    assert_close(forward(layer_case("DetectionOutput", fields, bottoms))[0][0, 0, :, 2], scores)


@pytest.mark.parametrize(
    ("encoded", "box"), [("false", [0.3, 0.4, 0.3, 1.0]), ("true", [0.4, 0.6, 0.2, 1.4])]
)
def test_corner_size_offsets_scale_with_the_prior(encoded, box):
    bottoms = [array([[1, 1, -1, 2]]), array([[0, 1]]), array([[[0.2, 0.2, 0.4, 0.6], [0.5] * 4]])]
    fields = "detection_output_param { num_classes: 2 code_type: CORNER_SIZE "
    fields += f"variance_encoded_in_target: {encoded} }}"
    (y,) = forward(layer_case("DetectionOutput", fields, bottoms))
    assert_close(y[0, 0], [[0, 1, 1, *box]])


@pytest.mark.parametrize(
    "text",
    [
        "{'min_size': 0, 'scales': [1, 2, 4], 'ratios': [1, 2], 'post_nms_topN': 20}",
        "'feat_stride': 16 \\n'scales': !!python/tuple [1, 2, 4]\\nratios: [1, 2]\\n"
        "post_nms_topn: 20\\nmin_size: 0",
    ],
)
def test_the_proposal_layer_stands_in_for_the_python_one(text):
    native = DETECTORS["Proposal/anchors"]
    fields = _PROPOSAL % text
    case = layer_case("Python", fields, native.bottoms, 2, phase=pb.TEST)
    for ours, expected in zip(forward(case), forward(native), strict=True):
        assert_close(ours, expected, 0)


_RPN = [(1, 18, 2, 2), (1, 36, 2, 2), (1, 3)]
_POOLED = "roi_pooling_param { pooled_h: 1 pooled_w: 1 }"


@pytest.mark.parametrize(
    ("type", "fields", "bottoms", "words"),
    [
        ("Permute", "permute_param { order: [1, 1] }", [IMAGE], "different axes"),
        ("Permute", "permute_param { order: 4 }", [IMAGE], "different axes"),
        ("ShuffleChannel", "shuffle_channel_param { group: 3 }", [IMAGE], "must divide"),
        ("Reorg", "", [IMAGE], "stride must be positive"),
        ("Reorg", "reorg_param { stride: 2 }", [IMAGE], "height and width, 5 and 6"),
        ("CropCenter", "crop_center_param { crop_size: 1 }", [IMAGE], "for each axis"),
        ("CropCenter", "crop_center_param { crop_size: [0, 0, 0, 3] }", [IMAGE], "cannot be cut"),
        ("Interp", "", [IMAGE], "zoom_factor"),
        ("Interp", "interp_param { zoom_factor: 2 pad_end: -5 }", [IMAGE], "no pixel"),
        ("Upsample", "upsample_param { scale: 1.5 }", [IMAGE], "whole number"),
        ("Upsample", "", [IMAGE, np.full(IMAGE, 120)], "index 120 lies outside the 10 x 12"),
        ("Normalize", "", [(3,)], "at least 2 axes"),
        ("Axpy", "", [(2, 3), IMAGE, IMAGE], "one factor for each item and channel"),
        ("PriorBox", "", [IMAGE, IMAGE], "min_size"),
        ("PriorBox", "prior_box_param { min_size: 3 max_size: 3 }", [IMAGE, IMAGE], "must exceed"),
        ("PriorBox", "prior_box_param { min_size: 3 step_h: 3 }", [IMAGE, IMAGE], "step_w must"),
        ("ROIPooling", _POOLED, [IMAGE, (3, 4)], "rows of image index"),
        ("ROIPooling", _POOLED, [IMAGE, REGIONS + 1], "region 1 .* one of the 2 images"),
        ("ROIPooling", _POOLED, [IMAGE, array([[0, np.nan, 0, 1, 1]])], "region 0"),
        ("Python", _PROPOSAL % "'scales': [8]", _RPN, "3 ratios at 1 scales need"),
        ("Python", _PROPOSAL % "'stride': 8", _RPN, "'stride' is none of"),
        ("Python", _PROPOSAL % "'scales': open('x')", _RPN, "cannot use param_str"),
        ("SmoothL1Loss", "", [IMAGE, (2, 3)], "agree in size"),
    ],
)
def test_faults_name_the_layer_and_the_cause(type, fields, bottoms, words):
    with pytest.raises(caffe.Error, match=f"layer 'layer'.*{words}"):
        forward(layer_case(type, fields, bottoms))


def test_a_wrong_class_count_is_explained():
    text = detector("").text.replace("num_classes: 3", "num_classes: 21")
    with pytest.raises(caffe.Error, match="120 priors and num_classes 21 need 2520 scores"):
        Network(parse_net(text))
