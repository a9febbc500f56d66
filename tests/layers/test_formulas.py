"""What Caffe 1.0 cannot vouch for: later layers, our additions, ties, extremes and empty blobs."""

import itertools
import math

import numpy as np
import pytest
from support.kernels import backend_named
from support.layers import (
    assert_close,
    build,
    forward,
    labels,
    layer_case,
    named_blobs,
    net_case,
    put,
    run,
)

from recaffe.errors import CaffeWarning
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.weights import StoredBlob, blob_to_proto


def floats(*values) -> np.ndarray:
    return np.array(values, np.float32)


def softmax(x: np.ndarray) -> np.ndarray:
    return np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)


def test_swish():
    case = layer_case("Swish", "swish_param { beta: 1.5 }", [(3, 7)])
    (x,) = case.bottoms
    assert_close(forward(case)[0], x / (1 + np.exp(-1.5 * x)))


def test_clip_passes_the_gradient_at_both_bounds():
    case = layer_case("Clip", "clip_param { min: -1 max: 2 }", [floats(-3, -1, 0, 2, 5)])
    results = run(case)
    assert results["y0"].tolist() == [-1, -1, 0, 2, 2]
    assert (results["x0.diff"] != 0).tolist() == [False, True, True, True, False]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("Sigmoid", [0, 2.0611537e-9, 1]),
        ("TanH", [-1, -1, 1]),
        ("BNLL", [0, 2.0611537e-9, 1e4]),
        ("ELU", [-1, -1, 1e4]),
        ("Swish", [0, -4.1223074e-8, 1e4]),
    ],
)
def test_activations_stay_finite_and_accurate_far_from_zero(type, expected):
    results = run(layer_case(type, "", [floats(-1e4, -20, 1e4)]))
    np.testing.assert_allclose(results["y0"], expected, rtol=1e-5)
    assert np.isfinite(results["x0.diff"]).all()


def normal_distribution(x: np.ndarray) -> np.ndarray:
    return np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


#: Each function in float64, and the absolute error that float32 may add to the relative one.
ACTIVATIONS = {
    "GELU": (lambda x: x * normal_distribution(x), 1e-6),
    "HardSigmoid": (lambda x: np.clip(x + 3, 0, 6) / 6, 1e-7),
    "HardSwish": (lambda x: x * np.clip(x + 3, 0, 6) / 6, 3e-7),
    "Identity": (lambda x: x, 0),
    "Mish": (lambda x: x * np.tanh(np.logaddexp(x, 0)), 0),
    "Softplus": (lambda x: np.logaddexp(x, 0), 0),
}
on_every_backend = pytest.mark.parametrize("backend", ["cpu", "reference", "torch"])


@on_every_backend
@pytest.mark.parametrize("top", ["a", "b"], ids=["in place", "apart"])
@pytest.mark.parametrize("type", ACTIVATIONS)
def test_later_activations_and_their_slopes_from_tiny_to_huge(type, top, backend):
    sizes = np.concatenate([np.linspace(0.01, 9.01, 91), [1e-30, 1e-8, 20, 60, 1e4, 1e30]])
    x, (function, error) = floats(*sizes, 0, *-sizes), ACTIVATIONS[type]
    lines = ["in Power: x -> a", f"layer {type}: a -> {top}", f"out Power: {top} -> y"]
    case = net_case(lines, {"x": x})
    results = run(case, backend_named(backend))
    x = x.astype(np.float64)
    np.testing.assert_allclose(results["y"], function(x), 1e-5, error + 1e-37)
    step = 1e-6 * np.maximum(abs(x), 1)
    slopes = (function(x + step) - function(x - step)) / (2 * step)
    np.testing.assert_allclose(results["x.diff"] / case.random("y.diff", x.shape), slopes, 0, 5e-6)


@on_every_backend
@pytest.mark.parametrize("type", ACTIVATIONS)
def test_later_activations_take_infinity_and_nan_as_their_formulas_do(type, backend):
    """So x times a gate is NaN at minus infinity."""
    x = floats(np.inf, -np.inf, np.nan)
    with np.errstate(invalid="ignore"):
        expected = ACTIVATIONS[type][0](x.astype(np.float64))
    (y,) = forward(layer_case(type, "", [x]), backend_named(backend))
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize(("type", "slopes"), [("HardSigmoid", [0, 0]), ("HardSwish", [0, 1])])
def test_the_hard_activations_take_the_outer_slope_at_their_corners(type, slopes):
    case = layer_case(type, "", [floats(-3, 3)])
    assert (run(case)["x0.diff"] / case.random("y0.diff", (2,))).tolist() == slopes


def test_power_has_a_gradient_at_zero():
    results = run(layer_case("Power", "power_param { power: 3 }", [floats(0, 0)]))
    assert results["x0.diff"].tolist() == [0, 0]


@pytest.mark.parametrize("type", ["ReLU", "PReLU"])
def test_a_rectifier_takes_the_negative_slope_at_zero(type):
    slopes = {"layer/0": floats(0.5, 0.5)} if type == "PReLU" else {}
    fields = "relu_param { negative_slope: 0.5 }"
    case = layer_case(type, fields, [np.zeros((1, 2), np.float32)], parameters=slopes)
    assert_close(run(case)["x0.diff"], 0.5 * case.random("y0.diff", (1, 2)))


def test_dropout_zeroes_its_share_and_scales_the_rest():
    case = layer_case("Dropout", "dropout_param { dropout_ratio: 0.25 }", [np.ones((100, 200))])
    net = build(case)
    masks = []
    for _ in range(2):
        net.forward()
        y = named_blobs(net)["y0"].data
        np.testing.assert_allclose(y[y != 0], 4 / 3, rtol=1e-6)
        assert (y == 0).mean() == pytest.approx(0.25, abs=0.01)
        masks.append(y == 0)
    assert (masks[0] & masks[1]).mean() == pytest.approx(0.25**2, abs=0.01)


def test_eltwise_max_gives_a_tie_to_bottom_one():
    results = run(layer_case("Eltwise", "eltwise_param { operation: MAX }", [floats(1)] * 3))
    assert [bool(results[f"x{index}.diff"][0]) for index in range(3)] == [False, True, False]


@pytest.mark.parametrize(("mode", "size"), [("", 3), ("round_mode: FLOOR", 2)])
def test_round_mode_decides_about_a_partial_last_window(mode, size):
    x = np.arange(25, dtype=np.float32).reshape(1, 1, 5, 5)
    (y,) = forward(
        layer_case("Pooling", f"pooling_param {{ kernel_size: 2 stride: 2 {mode} }}", [x])
    )
    assert y[0, 0].tolist() == floats([6, 8, 9], [16, 18, 19], [21, 23, 24])[:size, :size].tolist()


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
def test_pooling_in_three_dimensions(pool):
    window = "kernel_size: 2 stride: 2 kernel_d: 3 stride_d: 1"
    case = layer_case("Pooling", f"pooling_param {{ pool: {pool} {window} }}", [(2, 3, 4, 4, 6)])
    expected = np.empty((2, 3, 2, 2, 3))
    for d, h, w in itertools.product(range(2), range(2), range(3)):
        part = case.bottoms[0][:, :, d : d + 3, 2 * h : 2 * h + 2, 2 * w : 2 * w + 2]
        expected[..., d, h, w] = (np.max if pool == "MAX" else np.mean)(part, axis=(2, 3, 4))
    assert_close(forward(case)[0], expected)


def test_pooling_warns_of_a_window_outside_the_image():
    case = layer_case("Pooling", "pooling_param { kernel_size: 1 stride: 3 }", [(1, 1, 5, 5)])
    with pytest.warns(CaffeWarning, match="last window"):
        results = run(case)
    assert results["y0"].shape == (1, 1, 3, 3)
    assert np.count_nonzero(results["x0.diff"]) == 4


def test_stochastic_pooling_samples_by_value_and_tests_by_expectation():
    x = np.tile(floats([1, 2], [0, 5]), (4000, 1, 1, 1))
    fields = "pooling_param { pool: STOCHASTIC kernel_size: 2 }"
    (sampled,) = forward(layer_case("Pooling", fields, [x]))
    shares = [(sampled == value).mean() for value in (0, 1, 2, 5)]
    np.testing.assert_allclose(shares, [0, 1 / 8, 2 / 8, 5 / 8], atol=0.025)
    (expected,) = forward(layer_case("Pooling", fields, [x[:1]], phase=pb.TEST))
    assert expected.item() == pytest.approx(30 / 8)


def test_crop_from_the_centre():
    case = layer_case("Crop", "crop_param { center: true }", [(1, 2, 7, 6), (1, 1, 3, 3)])
    assert_close(forward(case)[0], case.bottoms[0][:, :, 2:5, 1:4], tolerance=0)


def test_class_weights_scale_each_term_but_not_the_divisor():
    fields = "loss_param { class_weight: [0.5, 2, 0] ignore_label: 9 }"
    case = layer_case("SoftmaxWithLoss", fields, [(4, 3), np.array([0, 1, 2, 9])])
    p = softmax(case.bottoms[0])
    assert_close(forward(case)[0], -(0.5 * np.log(p[0, 0]) + 2 * np.log(p[1, 1])) / 3)


@pytest.mark.filterwarnings("ignore::recaffe.errors.CaffeWarning")
def test_softmax_loss_is_clamped_but_its_gradient_is_not():
    case = layer_case("SoftmaxWithLoss", "", [floats([0, 200]), np.array([0])])
    results = run(case)
    assert results["y0"] == pytest.approx(87.3365, abs=1e-4)
    assert_close(results["x0.diff"], floats([-1, 1]) * case.random("y0.diff", ()))


@pytest.mark.parametrize("type", ["SoftmaxWithLoss", "SigmoidCrossEntropyLoss", "Accuracy"])
def test_ignored_items_count_for_nothing_even_if_not_finite(type):
    fields = (
        "loss_param { ignore_label: 7 normalization: VALID } accuracy_param { ignore_label: 7 }"
    )
    shape = (2, 3) if type == "SigmoidCrossEntropyLoss" else (2,)
    scores = np.full((2, 3), np.nan, np.float32)
    results = run(layer_case(type, fields, [scores, np.full(shape, 7)]))
    assert results["y0"] == 0
    assert not results["x0.diff"].any()


@pytest.mark.parametrize(("top_k", "expected"), [(1, 0), (2, 1)])
def test_accuracy_counts_a_tie_against_the_label(top_k, expected):
    bottoms = [floats([3, 3, 1], [3, 3, 1]), np.array([0, 1])]
    assert forward(layer_case("Accuracy", f"accuracy_param {{ top_k: {top_k} }}", bottoms)) == [
        expected
    ]


def test_infogain_reads_its_matrix_from_a_file(tmp_path):
    matrix = floats([1, 0.5, 0], [0, 2, 0], [0.1, 0.2, 0.3])
    path = tmp_path / "matrix.binaryproto"
    path.write_bytes(blob_to_proto(StoredBlob(matrix[None, None])).SerializeToString())
    fields = f'infogain_loss_param {{ source: "{path.as_posix()}" }}'
    case = layer_case("InfogainLoss", fields, [(5, 3), labels((5,), 3)])
    scores, truth = case.bottoms
    assert_close(forward(case)[0], -np.sum(matrix[truth] * np.log(softmax(scores))) / 5)


def test_filter_follows_its_selector_from_pass_to_pass():
    case = layer_case("Filter", "", [(3, 2), np.array([1, 0, 1])])
    net = build(case)
    blobs = named_blobs(net)
    assert blobs["y0"].dims == (3, 2)
    for selector in ([1, 0, 1], [0, 0, 0], [1, 1, 1], [0, 0.5, 0]):
        put(net, {"x1": np.array(selector)})
        net.forward()
        chosen = np.array(selector) != 0
        assert_close(blobs["y0"].data, case.bottoms[0][chosen], tolerance=0)
        blobs["y0"].diff[...] = 1
        net.backward()
        assert (blobs["x0"].diff == chosen[:, None]).all()


@pytest.mark.parametrize(
    ("type", "fields", "others"),
    [
        ("BatchNorm", "", []),
        ("Concat", "", [(0, 3, 4, 4)]),
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 3 }", []),
        ("Deconvolution", "convolution_param { num_output: 2 kernel_size: 3 }", []),
        ("EuclideanLoss", "", [(0, 48)]),
        ("Flatten", "", []),
        ("HingeLoss", "", [np.zeros(0, int)]),
        ("InnerProduct", "inner_product_param { num_output: 2 }", []),
        ("LRN", "", []),
        ("MVN", "", []),
        ("Pooling", "pooling_param { kernel_size: 2 }", []),
        ("Reduction", "reduction_param { operation: MEAN }", []),
        ("Reshape", "reshape_param { shape { dim: [0, -1, 2] } }", []),
        ("SPP", "spp_param { pyramid_height: 2 }", []),
        ("Scale", "", []),
        ("Softmax", "", []),
        ("SoftmaxWithLoss", "", [np.zeros((0, 4, 4), int)]),
        ("Accuracy", "", [np.zeros((0, 4, 4), int)]),
        ("ArgMax", "argmax_param { out_max_val: true }", []),
    ],
)
def test_an_empty_batch_gives_empty_tops_and_no_gradient(type, fields, others):
    results = run(layer_case(type, fields, [(0, 3, 4, 4), *others]))
    assert results["y0"].shape[:1] in ((), (0,))
    assert not any(values.any() for key, values in results.items() if key.endswith((".diff", "y0")))
    assert all(np.isfinite(values).all() for values in results.values())
