"""Imported nets give ONNX Runtime's results, here and in Caffe 1.0, with the layers promised."""

from random import Random

import numpy as np
import pytest
from support import onnx_models as models
from support.onnx_models import CASES, assert_same, expected_of, forward, imported, model, opened
from support.peers import needs_caffe

import caffe

pytestmark = pytest.mark.filterwarnings("error::caffe.CaffeWarning")
GENERATORS = [models.random_window, models.random_resize, models.random_moves]


@pytest.fixture(autouse=True)
def _reference_backend(monkeypatch):
    """These many small shapes would each need kernels compiled."""
    monkeypatch.setenv("CAFFE_BACKEND", "reference")


def check_import(made, folder, layers):
    report = imported(made, folder, layers=layers)
    inputs, theirs = expected_of(folder / "net.onnx", report.inputs)
    assert_same(forward(opened(report), inputs), theirs)
    assert layers or not report.extras
    return report


@pytest.mark.parametrize("name", CASES)
def test_each_case_gives_the_runtimes_results_at_any_batch_size(name, tmp_path):
    for layers in ["all"] if name == "gelu" else [None, "all"]:
        report = check_import(model(*CASES[name]), tmp_path, layers)
        assert len(report.checks) == (1 if name in ("box_assignment", "split", "subscripts") else 2)


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.slow)])
def test_random_models(generator, seeds, tmp_path):
    for seed in seeds:
        print(seed)
        check_import(generator(Random(seed)), tmp_path, [None, "all"][seed % 2])


@pytest.mark.live
@needs_caffe
def test_caffe_1_0_gives_the_same_results(tmp_path):
    made = {name: model(*case) for name, case in CASES.items() if name != "gelu"}
    made |= {f"{g.__name__}{seed}": g(Random(seed)) for g in GENERATORS for seed in range(100)}
    inputs, theirs = {}, {}
    for name, each in made.items():
        report = imported(each, tmp_path, name)
        inputs[name], theirs[name] = expected_of(tmp_path / f"{name}.onnx", report.inputs)
    for name, ours in models.in_caffe_1_0(tmp_path, inputs).items():
        assert_same(ours, theirs[name], what=name)


@pytest.mark.parametrize(
    ("name", "layers", "types"),
    [
        ("conv_after_pad", None, "Convolution"),
        ("conv_same", None, "Convolution Pooling Crop"),
        ("classifier", None, "InnerProduct Softmax"),
        ("batch_norm", "all", "BatchNorm Scale ReLU"),
        ("relu6", None, "Power ReLU ReLU Eltwise"),
        ("relu6", "Clip", "Clip"),
        ("relu6", "all", "ReLU6"),
        ("hard_swish", "all", "HardSwish"),
        ("silu", "ReLU6", "Sigmoid Eltwise"),
        ("silu", "ReLU6,Swish", "Swish"),
        ("mish", "all", "Mish"),
        ("softplus_with_a_limit", "all", "Mish"),
        ("softplus_with_a_limit", None, "BNLL TanH Eltwise"),
        ("torch_group_norm", "all", "GroupNorm"),
        ("instance_norm", "GroupNorm", "GroupNorm"),
        ("einsum", None, "Convolution"),
        ("gelu", ["GELU"], "GELU"),
        ("layer_norm", "all", "LayerNorm Convolution"),
        ("max_pool", None, "Pooling Pooling Crop"),
        ("max_pool", "all", "Pooling"),
        ("average_without_padding", None, "Pooling Scale"),
        ("squeeze_excite", None, "Pooling Convolution Sigmoid Flatten Scale"),
        ("shuffle", None, "Convolution"),
        ("shuffle", "all", "ShuffleChannel"),
        ("depth_to_space", None, "Deconvolution Deconvolution"),
        ("nearest", None, "Deconvolution"),
        ("nearest", "all", "Upsample"),
        ("bilinear", None, "Slice Concat Slice Concat Deconvolution"),
        ("corners", "all", "Interp"),
        ("shape_arithmetic", None, "Flatten"),
        (
            "nhwc",
            "all",
            "Bias Permute Convolution Scale Convolution Pooling Crop Concat InnerProduct",
        ),
    ],
)
def test_the_layers_that_are_written(name, layers, types, tmp_path):
    assert models.types_in(imported(model(*CASES[name]), tmp_path, layers=layers)) == types.split()


def test_a_function_that_is_nearly_a_known_one_is_not_taken_for_it(tmp_path):
    body = CASES["hard_swish"][1].replace("Div(c, n(6))", "Div(c, n(6.001))")
    assert "HardSwish" not in models.types_in(check_import(model("x[9,9]", body), tmp_path, "all"))


@pytest.mark.parametrize(("low", "high"), [(0, 6), (-0.3, 0.7)])
def test_a_composed_clip_is_exact_for_tiny_and_large_values(low, high, tmp_path):
    report = imported(model("x[1,6]", f"y = Clip(x, n({low}), n({high}))"), tmp_path)
    x = np.array([[1e-20, -1e-20, 0.1, 5.9, 1234567.8, -1e7]], "f")
    assert np.array_equal(forward(opened(report), {"x": x})["y"], x.clip(low, high))


@pytest.mark.parametrize(
    "branch", ["b = Log(x)", "e = Exp(x); b = Neg(e)", "b = Div(n(1), x)", "b = Add(x, n(-inf))"]
)
def test_a_where_that_would_spread_nan_is_refused(branch, tmp_path):
    made = model("x[1,6]", f"a = Greater(x, n(0)); {branch}; y = Where(a, b, x)")
    with pytest.raises(caffe.Error, match=r"\(Where\): a value that it passes over"):
        imported(made, tmp_path)


@pytest.mark.parametrize("op", ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"])
def test_comparisons_are_exact_for_equal_and_neighbouring_values(op, tmp_path):
    made = model("a[1,3], b[1,3]", f"y = {op}(a, b); z = {op}(a, n(0.1))", "y z")
    a = np.nextafter(np.float32(0.1), np.array([[0, 0.1, 1]], "f"))
    results = forward(opened(imported(made, tmp_path)), {"a": a, "b": 0.1})
    expected = ["Less" in op, "Equal" in op, "Greater" in op]
    assert results["y"].tolist() == results["z"].tolist() == [expected]


@pytest.mark.parametrize(
    ("opset", "start"),
    [
        (13, "a, m, v, s, t = BatchNormalization"),
        (17, "a, m, v = BatchNormalization<training_mode=1>"),
    ],
)
def test_standardised_weights_are_folded(opset, start, tmp_path):
    body = f"""{start}(w(1,5,36), w(5), w(5), w(5), p(5));
        k = Reshape(a, i(5,4,3,3)); y = Conv(x, k)"""
    report = check_import(model(models.IMAGE, body, opset=opset), tmp_path, None)
    assert models.types_in(report) == ["Convolution"]


def test_training_moves_the_models_weights_and_statistics_but_no_fixed_ones(tmp_path):
    body = """a = Conv(x, w(4,4,1,1)); b = BatchNormalization(a, w(4), w(4), w(4), p(4));
        y = Resize<mode="linear">(b, , f(1,1,2,2))"""
    imported(model(models.IMAGE, body), tmp_path)
    loss = 'layer { name: "loss" type: "Reduction" bottom: "y" top: "loss" loss_weight: 1 '
    with open(tmp_path / "net.prototxt", "a") as file:
        file.write(loss + "reduction_param { operation: SUMSQ } }")
    settings = 'net: "net.prototxt" base_lr: 1e-3 lr_policy: "fixed" weight_decay: 0.1'
    (tmp_path / "solver.prototxt").write_text(settings)
    solver = caffe.SGDSolver(str(tmp_path / "solver.prototxt"))
    solver.net.copy_from(str(tmp_path / "net.caffemodel"))
    solver.net.blobs["x"].data[...] = np.random.default_rng(0).standard_normal((1, 4, 6, 8))
    before = {name: blobs[0].data.copy() for name, blobs in solver.net.params.items()}
    solver.step(1)
    moved = {name: (solver.net.params[name][0].data != old).any() for name, old in before.items()}
    assert moved == {"conv1": True, "bn1": True, "bn1_scale": True, "resize1_spread": False}
