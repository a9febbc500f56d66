"""Every layer's translation gives the layer's own answer in ONNX Runtime."""

import dataclasses
import math

import numpy as np
import onnx
import onnxruntime
import pytest
from support.configurations import GENERATORS, configuration
from support.fork_cases import DETECTORS, DIFFERENTIABLE
from support.layers import assert_close, build, forward, layer_case, net_case

import caffe
import recaffe.export.rules  # noqa: F401 (registers them)
from recaffe.export.rule import rules
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import registry
from recaffe.net.pycaffe import Net

pytestmark = pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")


@pytest.fixture(autouse=True)
def _reference_backend(monkeypatch):
    """These many small shapes would each need kernels compiled."""
    monkeypatch.setenv("CAFFE_BACKEND", "reference")


def exports(name):
    layer = registry[name.partition("/")[0]]
    return not layer.is_loss and name not in ("Accuracy", "Silence", "Parameter")


STOCK = [name for name in GENERATORS if exports(name)]
FORKS = {name: case for name, case in (DIFFERENTIABLE | DETECTORS).items() if exports(name)}


def check_export(case, path, others=(), **options):
    """Export the case, then compare the file on the case's own inputs and on `others` shapes."""
    case = dataclasses.replace(
        case, phase=pb.TEST, layers=case.layers.replace("loss_weight: 1", "")
    )
    report = caffe.export_onnx(Net._wrap(build(case)), None, path, **options)
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)
    resized = [dataclasses.replace(case, inputs={"x0": case.random("x", s)}) for s in others]
    for sized in [case, *resized]:
        inputs = {name: np.array(values, np.float32) for name, values in sized.inputs.items()}
        for theirs, ours in zip(session.run(None, inputs), forward(sized), strict=True):
            assert_close(theirs, ours, what=sized.text, floor=1e-2)
    return report


def test_every_layer_for_inference_has_a_rule():
    left = {name for name, cls in registry.items() if cls not in rules and not cls.is_loss}
    data = {"Data", "HDF5Data", "HDF5Output", "ImageData", "MemoryData", "WindowData"}
    data |= {"AnnotatedData", "DenseImageData", "ImageSegData", "MatWrite", "VideoData"}
    training = {"BoxAnnotatorOHEM", "LargeMarginInnerProduct", "MarginInnerProduct"}
    scores = {
        "Accuracy",
        "DetectionEvaluate",
        "EvalDetection",
        "LabelsequenceAccuracy",
        "SegAccuracy",
    }
    built_in = {name for name in left if registry[name].__module__.startswith("recaffe.layers")}
    assert built_in == data | training | scores | {"Input", "Python"}


@pytest.mark.parametrize("name", STOCK)
def test_stock_layers(name, tmp_path):
    for seed, opset in enumerate((11, 17, 21)):
        check_export(configuration(name, seed), tmp_path / "x.onnx", opset=opset, static=seed == 2)


@pytest.mark.slow
@pytest.mark.parametrize("name", STOCK)
def test_stock_layers_in_many_configurations(name, tmp_path):
    for seed in range(3, 29):
        case = configuration(name, seed)
        check_export(case, tmp_path / "x.onnx", opset=11 + seed % 13, static=seed % 4 == 0)


@pytest.mark.parametrize("name", FORKS)
def test_the_forks_layers(name, tmp_path):
    check_export(FORKS[name], tmp_path / "x.onnx", opset=11)
    check_export(FORKS[name], tmp_path / "x.onnx", opset=18, static=True)


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize(
    "window",
    [
        "kernel_size: 3 stride: 2",
        "kernel_size: 3 stride: 2 pad: 1",
        "kernel_size: 2 stride: 2 pad: 1",
        "kernel_size: 1 stride: 3",
        "kernel_size: 2 stride: 4 pad_h: 1 pad_w: 0",
        "kernel_size: 5 stride: 3 pad: 2 round_mode: FLOOR",
    ],
)
def test_one_file_rounds_up_and_divides_as_caffe_at_every_size(pool, window, tmp_path):
    case = layer_case("Pooling", f"pooling_param {{ pool: {pool} {window} }}", [(1, 2, 8, 8)])
    sizes = [(2, 2, side, side + 1) for side in range(2, 9)]
    check_export(case, tmp_path / "x.onnx", sizes)
    check_export(case, tmp_path / "x.onnx", static=True)


@pytest.mark.parametrize("factor", [0, 0.5, 999.98])
def test_batch_norm_divides_by_its_factor(factor, tmp_path):
    case = layer_case("BatchNorm", "", [(2, 3, 4, 4)], parameters={"layer/2": np.float32([factor])})
    check_export(case, tmp_path / "x.onnx", [(1, 3, 2, 5)])


@pytest.mark.parametrize(
    ("type", "fields"),
    [
        ("PReLU", ""),
        ("LRN", "lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 k: 7 }"),
        ("LRN", "lrn_param { alpha: -0.01 k: 2 }"),
        ("Scale", "scale_param { axis: 0 bias_term: true }"),
        ("Scale", "scale_param { axis: 0 num_axes: 2 }"),
        ("Bias", "bias_param { axis: 2 }"),
        ("ReLU6", "relu6_param { negative_slope: -9 }"),
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 4 stride: 2 }"),
    ],
)
def test_axes_are_not_confused_when_all_are_equally_long(type, fields, tmp_path):
    check_export(layer_case(type, fields, [(3, 3, 3, 3)]), tmp_path / "x.onnx")


def test_a_gate_on_axis_0_follows_the_batch(tmp_path):
    lines = [
        "pool Pooling: x0 -> pooled; pooling_param { pool: AVE global_pooling: true }",
        "gate Flatten: pooled -> gate",
        "scale Scale: x0 gate -> y; scale_param { axis: 0 }",
    ]
    check_export(net_case(lines, {"x0": (3, 3, 3, 3)}), tmp_path / "x.onnx", [(2, 3, 5, 4)])


@pytest.mark.parametrize("fields", ["offset: 1 offset: 0", "center: true"])
def test_crop_follows_the_size_of_its_second_bottom(fields, tmp_path):
    lines = [
        "up Upsample: x0 -> up",
        f"crop Crop: up x0 -> y; crop_param {{ {fields} }}",
    ]
    case = net_case(lines, {"x0": (1, 2, 4, 4)})
    check_export(case, tmp_path / "x.onnx", [(2, 2, 3, 7), (1, 2, 6, 1)])


def test_constants(tmp_path):
    lines = [
        "learned Parameter: -> a; parameter_param { shape { dim: 3 } }",
        "fixed DummyData: -> b; dummy_data_param { shape { dim: 3 } data_filler { value: 2 } }",
        "sum Eltwise: x0 a b -> y",
        "quiet Silence: x0 ->",
    ]
    report = check_export(net_case(lines, {"x0": (3,)}), tmp_path / "x.onnx")
    assert report.inputs == {"x0": (3,)} and math.isfinite(report.error)


@pytest.mark.parametrize("opset", [11, 21])
@pytest.mark.parametrize(
    ("type", "fields"),
    [
        ("GroupNorm", "group_norm_param { num_groups: 3 }"),
        ("GroupNorm", "group_norm_param { num_groups: 1 affine: false eps: 0.5 }"),
        ("LayerNorm", ""),
    ],
)
def test_the_norms_of_an_item(type, fields, opset, tmp_path):
    for shape, other in [((2, 6, 3, 4), (3, 6, 3, 4)), ((2, 6), (1, 6))]:
        check_export(layer_case(type, fields, [shape]), tmp_path / "x.onnx", [other], opset=opset)
