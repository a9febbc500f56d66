"""Every layer's translation has the layer's own outputs and gradients."""

import dataclasses

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from support import fork_cases, ssd_cases, text_and_video_cases, yolo_cases  # noqa: E402
from support.configurations import GENERATORS, configuration  # noqa: E402
from support.layers import assert_close, build, forward, labels, layer_case  # noqa: E402
from support.random_graphs import wild_graph  # noqa: E402
from support.torch_modules import as_dict, check_module, converted  # noqa: E402

import caffe  # noqa: E402
import recaffe.torch_export.rules  # noqa: E402, F401 (registers them)
from recaffe.backends import get_backend  # noqa: E402
from recaffe.formats import caffe_pb2 as pb  # noqa: E402
from recaffe.layer import registry  # noqa: E402
from recaffe.net.pycaffe import Net  # noqa: E402
from recaffe.torch_export.rule import rules  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")

STOCK = [name for name in GENERATORS if name != "Silence"]
_REFUSED = ("HARD", "nms_param", "share_location", "use_prior_for_matching")
_REGIONS = np.array([[0, 1, 1, 2, 2]] * 4 + [[1, 0, 0, 3, 3]] * 3)
FORKS = {
    **fork_cases.DIFFERENTIABLE,
    **fork_cases.DETECTORS,
    **text_and_video_cases.DIFFERENTIABLE,
    **text_and_video_cases.OTHERS,
    **{f"YOLO/{name}": case for name, case in yolo_cases.DETECTIONS.items()},
    **{
        f"MultiBoxLoss/{fields}": ssd_cases.loss_case(fields)
        for fields in ssd_cases.LOSSES
        if not any(word in fields for word in _REFUSED)
    },
    # Its centres' update ignores the gradient that a forced case feeds in.
    "CenterLoss": layer_case(
        "CenterLoss",
        "center_loss_param { num_output: 3 } loss_weight: 0.1",
        [(9, 2), labels((9,), 3)],
        forced=False,
        force_backward=True,
    ),
    "Upsample/large": layer_case("Upsample", "upsample_param { scale: 41 }", [(1, 1, 3, 2)]),
    "GroupNorm": layer_case("GroupNorm", "group_norm_param { num_groups: 2 }", [(2, 6, 3, 2)]),
    "SoftmaxWithLoss/smooth": layer_case(
        "SoftmaxWithLoss",
        "loss_param { label_smoothing: 0.2 class_weight: [1, 2, 3] ignore_label: 0 }",
        [(4, 3, 2), labels((4, 2), 3)],
    ),
    "CTCGreedyDecoder": layer_case("CTCGreedyDecoder", "", [(9, 3, 3)], forced=False),
    "SoftmaxWithLossOHEM": layer_case(
        "SoftmaxWithLossOHEM", "loss_param { ignore_label: 1 }", [(4, 3, 2), labels((4, 2), 3)], 3
    ),
    "SmoothL1LossOHEM": layer_case(
        "SmoothL1LossOHEM", "", [(3, 4, 2), (3, 4, 2), labels((3, 4, 2), 3)], 2
    ),
    "BoxAnnotatorOHEM": layer_case(
        "BoxAnnotatorOHEM",
        "box_annotator_ohem_param { roi_per_img: 2 ignore_label: -1 }",
        [_REGIONS, (7,), labels((7,), 5), (7, 4)],
        2,
        forced=False,
    ),
    **{
        f"BatchNorm/{fields}": layer_case(
            "BatchNorm", f"batch_norm_param {{ {fields} }}", [(4, 3, 2)]
        )
        for fields in (
            "scale_bias: true",
            "use_weight_bias: true bias_term: false",
            "stats_batch_size: 2",
            "eps: 0",
            "eps: 0 use_global_stats: true",
        )
    },
    **{
        f"LayerNorm/{fields}": layer_case(
            "LayerNorm", f"layer_norm_param {{ {fields} }}", [(2, 3, 4, 5)]
        )
        for fields in ("", "axis: -1", "num_axes: 2", "axis: 2 affine: false")
    },
}
# PyTorch cannot export its own CTC loss, and a Parameter layer alone has no input.
_FIRSTS = {name.partition("/")[0]: name for name in reversed([*STOCK, *FORKS])}
ONE_OF_EACH = [
    name for key, name in _FIRSTS.items() if key not in ("WarpCTCLoss", "CtcLoss", "Parameter")
]
SIZED_BY_VALUES = ("DetectionOutput", "Filter", "Proposal", "YOLO")


@pytest.fixture(autouse=True)
def _reference_backend(monkeypatch):
    """These many small shapes would each need kernels compiled."""
    monkeypatch.setenv("CAFFE_BACKEND", "reference")


def stock_case(name, seed):
    case = configuration(name, seed)
    return dataclasses.replace(case, phase=pb.TEST) if GENERATORS[name].draws else case


def test_every_layer_has_a_rule_or_is_known_to_have_none():
    left = {name for name, cls in registry.items() if cls not in rules}
    left = {name for name in left if registry[name].__module__.startswith("recaffe.layers")}
    sources = {name for name in left if registry[name].bottom_count == (0, 0)}
    sinks = {"HDF5Output", "MatWrite", "Silence"}
    scores = {"DetectionEvaluate", "EvalDetection", "LabelsequenceAccuracy", "SegAccuracy"}
    assert left - sources == sinks | scores | {"Python", "RegionLoss", "Yolov3"}


@pytest.mark.parametrize("name", STOCK)
def test_stock_layers(name):
    check_module(stock_case(name, 0))


@pytest.mark.slow
@pytest.mark.parametrize("name", STOCK)
def test_stock_layers_in_many_configurations(name):
    for seed in range(1, 4):
        check_module(stock_case(name, seed), passes=2)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in _FIRSTS.values() else pytest.mark.slow)
        for name in FORKS
    ],
)
def test_the_forks_layers(name):
    # Rounding decides between priors that overlap a box equally.
    backend = get_backend("reference") if name.startswith("MultiBox") else None
    check_module(FORKS[name], 2, backend)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:an exported recurrent")
@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_each_layer_passes_torch_export_moves_and_runs_from_a_file(name, tmp_path):
    case = FORKS[name] if name in FORKS else stock_case(name, 0)
    (module, inputs), (other, _) = converted(case), converted(case)
    arguments = tuple(x.detach() for x in inputs.values())
    program = torch.export.export(other, arguments).module()
    expected = as_dict(module(*arguments), ["y"])
    for key, y in as_dict(program(*arguments), ["y"]).items():
        assert_close(y.detach(), expected[key].detach(), what=key)
    # Without contents, this device fails on any tensor that has been left on another.
    if name.partition("/")[0] not in SIZED_BY_VALUES:
        module.to("meta")(*(x.to("meta") for x in arguments))
    net = Net._wrap(build(dataclasses.replace(case, phase=pb.TEST)))
    assert caffe.export_torch(net, None, tmp_path / "net.py").error < 1e-4


@pytest.mark.parametrize("seeds", [range(8), pytest.param(range(8, 60), marks=pytest.mark.slow)])
def test_graphs_with_sharing_layers_in_place_and_blocked_gradients(seeds):
    for seed in seeds:
        check_module(wild_graph(seed, draws=False))


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize(
    "window",
    [
        "kernel_size: 3 stride: 2",
        "kernel_size: 3 stride: 2 pad: 1",
        "kernel_size: 2 stride: 2 pad: 1",
        "kernel_size: 3 stride: 3 pad: 2",
        "kernel_size: 1 stride: 3",
        "kernel_size: 2 stride: 4 pad_h: 1 pad_w: 0",
        "kernel_size: 3 stride: 3 pad: 1 round_mode: FLOOR",
    ],
)
def test_one_module_rounds_up_and_divides_as_caffe_at_every_size(pool, window):
    fields = f"pooling_param {{ pool: {pool} {window} }}"
    module, _ = converted(layer_case("Pooling", fields, [(1, 2, 8, 8)]))
    for side in range(2, 9):
        case = layer_case("Pooling", fields, [(2, 2, side, side + 1)])
        found, (expected,) = module(torch.tensor(case.bottoms[0])), forward(case)
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("type", "fields"),
    [
        ("ReLU6", "relu6_param { negative_slope: 0.5 }"),
        ("ReLU6", ""),
        ("ReLU", "relu_param { negative_slope: 0.5 }"),
        ("PReLU", ""),
        ("Clip", "clip_param { min: 0 max: 6 }"),
        ("ELU", "elu_param { alpha: 0.5 }"),
        ("AbsVal", ""),
        ("HardSwish", ""),
        ("HardSigmoid", ""),
        ("Pooling", "pooling_param { kernel_size: 2 }"),
        ("Pooling", "pooling_param { global_pooling: true }"),
    ],
)
def test_gradients_at_kinks_and_ties_go_where_caffes_do(type, fields):
    x = np.float32([[-3, 0, 3, 6, 6], [0, 0, 3, 6, 0]]).reshape(1, 1, 2, 5)
    check_module(layer_case(type, fields, [x]))
