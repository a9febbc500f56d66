"""What `to_torch` gives is an ordinary module, and `export_torch` writes the same one."""

import copy
import os
import pickle
import runpy
import subprocess
import sys

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from google.protobuf import text_format  # noqa: E402
from support.layers import assert_close, build, labels, layer_case, net_case  # noqa: E402
from support.torch_modules import check_module  # noqa: E402

import caffe  # noqa: E402
from recaffe.cli import main  # noqa: E402
from recaffe.formats import caffe_pb2 as pb  # noqa: E402
from recaffe.layer import built_in_class  # noqa: E402
from recaffe.net.pycaffe import Net  # noqa: E402
from recaffe.torch_export.rule import rules  # noqa: E402

nn = torch.nn
IMAGE = {"data": (2, 3, 8, 8)}
BODY = [
    "conv1 Convolution: data -> conv1; convolution_param { num_output: 4 kernel_size: 3 }",
    "conv1/bn BatchNorm: conv1 -> conv1; batch_norm_param { moving_average_fraction: 0.9 }",
    "conv1/scale Scale: conv1 -> conv1; scale_param { bias_term: true }",
    "relu1 ReLU: conv1 -> conv1",
    "pool1 Pooling: conv1 -> pool1; pooling_param { pool: AVE global_pooling: true }",
    "fc InnerProduct: pool1 -> fc; inner_product_param { num_output: 3 } "
    "param {} param { lr_mult: 0 }",
]
DEPLOY = [*BODY, "drop Dropout: fc -> fc", "prob Softmax: fc -> prob"]
_TWIN = 'inner_product_param { num_output: 4 } param { name: "w" } param { name: "b" lr_mult: 0 }'
_STATISTICS = 'param { name: "mean" } param { name: "variance" } param { name: "weight" }'
SIAMESE = [
    f"left InnerProduct: a -> left; {_TWIN}",
    f"right InnerProduct: b -> right; {_TWIN}",
    f"left_bn BatchNorm: left -> left; {_STATISTICS}",
    f"right_bn BatchNorm: right -> right; {_STATISTICS}",
]


@pytest.fixture(autouse=True)
def _reference_backend(monkeypatch, tmp_path):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    monkeypatch.chdir(tmp_path)


def make(lines=DEPLOY, inputs=IMAGE, phase=pb.TEST):
    return Net._wrap(build(net_case(lines, inputs, phase=phase, forced=False)))


def given(net):
    return [torch.tensor(net.blobs[name].data) for name in net.inputs]


def saved(lines=DEPLOY, inputs=IMAGE):
    with open("net.prototxt", "w", encoding="utf-8") as file:
        file.write(net_case(lines, inputs, forced=False).text)
    (net := make(lines, inputs)).save("net.caffemodel")
    return net


def export(*flags):
    files = ["-model", "net.prototxt", "-weights", "net.caffemodel", "-output", "out"]
    return main(["export", "-format", "torch", *files, *flags])


def loaded():
    return runpy.run_path("out.py")["load"]()


def test_it_is_made_of_pytorchs_layers_under_caffes_names():
    module = caffe.to_torch(make())
    assert type(module.conv1) is nn.Conv2d and type(module.fc) is nn.Linear
    assert isinstance(module.conv1_bn, nn.BatchNorm2d) and not module.training
    assert module.layer_names == {"conv1/bn": "conv1_bn", "conv1/scale": "conv1_scale"}
    learned = [name for name, each in module.named_parameters() if each.requires_grad]
    assert learned == [
        "conv1.weight",
        "conv1.bias",
        "conv1_scale.weight",
        "conv1_scale.bias",
        "fc.weight",
    ]


def test_neither_the_net_nor_pytorchs_state_is_touched():
    net, stream = make(), torch.get_rng_state()
    with torch.inference_mode(), torch.device("meta"):
        module = caffe.to_torch(net)
    assert torch.equal(stream, torch.get_rng_state())
    expected, x = net.forward()["prob"].copy(), given(net)
    other = caffe.to_torch(net)
    for tensor in other.state_dict().values():
        tensor.zero_()
    assert_close(net.forward()["prob"], expected)
    for blobs in net.params.values():
        blobs[0].data[...] = 0
    assert_close(module(*x).detach(), expected)
    module(*x)[0, 0].backward()
    assert module.conv1.weight.grad.any()


def test_it_is_copied_pickled_and_moved():
    net = make()
    module, x = caffe.to_torch(net), given(net)
    copies = [copy.deepcopy(module), pickle.loads(pickle.dumps(nn.Sequential(module)))]
    module.conv1.weight.data.zero_()
    for each in copies:
        assert_close(each(*x).detach(), net.forward()["prob"])
    assert module.double()(x[0].double()).dtype == torch.float64


@pytest.mark.slow
def test_other_processes_run_the_pickle_and_without_recaffe_the_source():
    net = saved()
    assert not export()
    torch.save((caffe.to_torch(net), given(net)[0]), "pickled")
    script = (
        "import sys, torch\n"
        "sys.modules['recaffe'] = sys.modules['caffe'] = None\n"
        "import out\n"
        "written = out.load()\n"
        "del sys.modules['recaffe']\n"
        "module, x = torch.load('pickled', weights_only=False)\n"
        "torch.save([module(x), written(x)], 'results')\n"
    )
    paths = os.pathsep.join(sys.path)
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": paths}
    )
    for y in torch.load("results"):
        assert_close(y.detach(), net.forward()["prob"])


@pytest.mark.slow
def test_pytorchs_tracers_keep_sizes_dynamic():
    net, auto = make(), torch.export.Dim.AUTO
    sizes = ({0: auto, 2: auto, 3: auto},)
    program = torch.export.export(caffe.to_torch(net), tuple(given(net)), dynamic_shapes=sizes)
    traced = torch.fx.symbolic_trace(caffe.to_torch(net))
    x = torch.randn(3, 3, 11, 9)
    net.blobs["data"].reshape(*x.shape)
    for module in (
        program.module(),
        traced,
        torch.compile(caffe.to_torch(net), backend="eager", fullgraph=True),
    ):
        assert_close(module(x).detach(), net.forward(data=x.numpy())["prob"])


@pytest.mark.slow
def test_it_comes_back_through_from_torch():
    pytest.importorskip("onnxruntime")
    net = make([*DEPLOY, "pool2 Pooling: conv1 -> a/b; pooling_param { kernel_size: 3 stride: 2 }"])
    back = caffe.from_torch(caffe.to_torch(net), given(net)[0], "back.prototxt", "back.caffemodel")
    found, expected = back.forward(data=net.blobs["data"].data), net.forward()
    assert found.keys() == expected.keys() == {"a/b", "prob"}
    for name, y in expected.items():
        assert_close(found[name], y)


@pytest.mark.filterwarnings("ignore:BatchNorm's `scale_bias`")
@pytest.mark.parametrize("fields", ["", "scale_bias: true", "stats_batch_size: 1"])
def test_training_follows_caffes_solver_and_its_statistics(fields):
    lines = [line.replace("0.9 }", f"0.9 {fields} }}") for line in BODY]
    case = net_case(
        [*lines, "loss SoftmaxWithLoss: fc label -> ; loss_weight: 2"],
        IMAGE | {"label": labels((2,), 3)},
        forced=False,
    )
    definition = text_format.Parse(case.text, pb.NetParameter())
    solver = caffe.get_solver(
        pb.SolverParameter(net_param=definition, base_lr=0.1, lr_policy="fixed")
    )
    build(case).save("start.caffemodel")
    solver.net.copy_from("start.caffemodel")
    module = caffe.to_torch(solver.net)
    assert module.training and module.loss_weights == {"loss": 2}
    optimizer, label = torch.optim.SGD(module.parameters(), 0.1), torch.tensor([2, 0])
    for step in range(4):
        x = case.random(f"step {step}", IMAGE["data"])
        solver.net.blobs["data"].data[...], solver.net.blobs["label"].data[...] = x, label
        solver.step(1)
        optimizer.zero_grad()
        (2 * module(torch.tensor(x), label)).backward()
        optimizer.step()
    test_net = caffe.Net(definition, caffe.TEST)
    test_net.share_with(solver.net)
    test_net.forward(data=x, label=label.numpy())
    scores = caffe.to_torch(test_net, outputs="fc")
    scores.load_state_dict(module.state_dict())
    assert_close(scores(torch.tensor(x)).detach(), test_net.blobs["fc"].data)


def test_layers_that_fix_their_mode_keep_it():
    lines = [
        "free BatchNorm: data -> a",
        "frozen BatchNorm: a -> b; batch_norm_param { use_global_stats: true }",
        "batch BatchNorm: b -> c; batch_norm_param { use_global_stats: false }",
        "never Dropout: c -> d; phase: TEST",
        "noise DummyData: -> n; dummy_data_param { shape { dim: 2 } "
        "data_filler { type: 'gaussian' } }",
        "rectify AbsVal: n -> r",
        "always Dropout: d -> e; dropout_param { sample_weights_test: true }",
    ]
    module = caffe.to_torch(make(lines))
    for mode in (True, False):
        nn.Sequential(module).train(mode)
        assert [each.training for each in module.children()] == [mode, False, True, False, True]
    assert caffe.export_torch(make(lines), None, "out").error < 1e-5


@pytest.mark.parametrize("way", ["module", "copy", "file"])
def test_shared_blobs_stay_shared(way):
    net = saved(SIAMESE, {"a": (3, 2), "b": (3, 2)})
    module = caffe.to_torch(net)
    if way != "module":
        module = copy.deepcopy(module) if way == "copy" else export() or loaded()
    module.double()
    assert module.left.weight is module.right.weight and not module.right.bias.requires_grad
    assert module.left_bn.running_var is module.right_bn.running_var


def test_a_parameter_is_shared_between_shapes():
    lines = [
        "conv Convolution: x -> y; convolution_param { num_output: 2 kernel_size: 2 } "
        'param { name: "w" }',
        "fc InnerProduct: x -> z; inner_product_param { num_output: 2 } "
        'param { name: "w" share_mode: PERMISSIVE }',
    ]
    _, module, _ = check_module(net_case(lines, {"x": (2, 3, 2, 2)}))
    assert module.fc.weight is module.conv.weight


def test_a_recurrent_layer_carries_its_state_as_the_net_does():
    net = make(
        ["lstm LSTM: x cont -> y; recurrent_param { num_output: 2 }"],
        {"x": (2, 2, 3), "cont": np.ones((2, 2))},
    )
    module = caffe.to_torch(net)
    first, second = (module(*given(net)).detach() for _ in range(2))
    assert_close(first, net.forward()["y"])
    assert_close(second, net.forward()["y"])
    module.lstm.state = None
    assert_close(module(*given(net)).detach(), first)


def test_data_layers_become_arguments_and_constants_optional_ones():
    lines = [
        "feed MemoryData: -> x label; "
        "memory_data_param { batch_size: 2 channels: 1 height: 1 width: 1 }",
        "fixed DummyData: -> c; dummy_data_param { shape { dim: [2, 1, 1, 1] } }",
        "sum Eltwise: x c -> y",
        "quiet Silence: label ->",
    ]
    net, x = make(lines, {}), torch.ones(2, 1, 1, 1)
    net.blobs["c"].data.flat = [3, 4]
    module = caffe.to_torch(net)
    assert module(x, None).flatten().tolist() == [4, 5]
    assert module(x=x, label=None, c=x).flatten().tolist() == [2, 2]


NAMES = [
    *("a/b", "a_b", "a.b", "a b", "1x1", "", "_", "__class__", "__x", "__debug__", "class", "None"),
    *(
        "training",
        "forward",
        "_modules",
        "source",
        "self",
        "torch",
        "F",
        "crop",
        "Net",
        "Path",
        "load",
    ),
    *("ﬁ", "fi", "层", "x²", "'", '"""', "\\", "a\nraise SystemExit", "\r\0\u2028", "{x}", "a, (b"),
]


def test_names_stay_text():
    definition = text_format.Parse(
        net_case([], {"x": (1, 2)}, forced=False).text, pb.NetParameter()
    )
    definition.name, definition.layer[0].top[0] = '"""\nraise SystemExit', "in\nput"
    for name in NAMES:
        layer = definition.layer.add(name=name, type="Bias", bottom=["in\nput"], top=[name or "y"])
        layer.loss_weight.append(2)
    net = caffe.Net(definition, caffe.TEST)
    for index, name in enumerate(NAMES):
        net.params[name][0].data[...] = index
    caffe.export_torch(net, None, "out.py")
    for module in (caffe.to_torch(net), loaded()):
        results = module(torch.zeros(1, 2))
        for index, name in enumerate(NAMES):
            assert results[name or "y"][0, 0] == index and module.loss_weights[name or "y"] == 2
            assert getattr(module, module.layer_names.get(name, name)).bias[0] == index
        assert "a_b" not in module.layer_names


def test_all_that_cannot_be_translated_is_named_at_once(monkeypatch):
    class Doubling(caffe.Layer):
        def reshape(self, bottom, top):
            top[0].reshape(*bottom[0].shape)

    monkeypatch.setitem(sys.modules, "own_layers", type("Module", (), {"Doubling": Doubling}))
    lines = [
        "first ReLU: x -> a",
        'own Python: a -> b; python_param { module: "own_layers" layer: "Doubling" }',
        "score SegAccuracy: b y -> c",
    ]
    net = make(lines, {"x": (1, 2, 2, 2), "y": (1, 1, 2, 2)})
    with pytest.raises(caffe.Error, match=r"(?s)2 layers.*'own' \(Python\).*'score' \(SegAcc"):
        caffe.to_torch(net)
    assert caffe.to_torch(net, outputs=["a"])(-torch.ones(2)).tolist() == [0, 0]
    saved(
        [
            lines[1].replace("a ->", "x ->"),
            lines[1].replace("own Python: a -> b", "next Python: b -> c"),
        ],
        {"x": (1,)},
    )
    with pytest.raises(caffe.Error, match=r"'own' \(Python\).*'next'"):
        caffe.export_torch("net.prototxt", None, "out")
    with pytest.raises(caffe.Error, match=r"expected a caffe\.Net, but got str"):
        caffe.to_torch("net.prototxt")


def test_cuts_take_a_blobs_last_value(capsys):
    net = saved()
    net.forward()
    assert not export("-inputs", "conv1", "-outputs", "prob,pool1", "-shape", "conv1=1,4,5,5")
    assert "input conv1 [1, 4, 5, 5]" in capsys.readouterr().out
    for module in (loaded(), caffe.to_torch(net, inputs=["conv1"], outputs=["prob", "pool1"])):
        results = module(torch.tensor(net.blobs["conv1"].data))
        assert list(results) == ["prob", "pool1"] and not hasattr(module, "conv1")
        for name, y in results.items():
            assert_close(y.detach(), net.blobs[name].data)
    with pytest.raises(caffe.Error, match=r"no blob 'porb'\. Did you mean 'prob'"):
        caffe.to_torch(net, outputs=["porb"])


def test_a_mismatch_names_the_layer_and_leaves_earlier_files(monkeypatch, tmp_path):
    saved()
    report = caffe.export_torch("net.prototxt", "net.caffemodel", "out.py")
    assert len(report.checks) == 2 and report.outputs == {"prob": (2, 3)}
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setitem(rules, built_in_class("ReLU"), lambda scope, layer, bottom: bottom[0])
    with pytest.raises(caffe.Error, match=r"'relu1' \(ReLU\): in PyTorch.* differs"):
        caffe.export_torch("net.prototxt", "net.caffemodel", "out.py")
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_an_export_refuses_onnxs_flags_and_its_own_inputs(capsys):
    saved()
    assert export("-opset", "13") == 2 and "-opset goes with ONNX" in capsys.readouterr().err
    os.rename("net.caffemodel", "net.pt")
    with pytest.raises(caffe.Error, match=r"would overwrite net\.pt"):
        caffe.export_torch("net.prototxt", "net.pt", "net")


@pytest.mark.parametrize(
    ("type", "fields", "bottoms"),
    [
        *(
            (name, "", [(2, 3)])
            for name in (
                "Celu",
                "Erf",
                "GeluApproximation",
                "Not",
                "Selu",
                "Shrink",
                "ThresholdedRelu",
            )
        ),
        ("Softmax", "softmax_param { log_softmax: true }", [(2, 3)]),
        ("Eltwise", "", [(2, 3, 1, 1), (2, 3, 4, 4)]),
        ("Scale", "scale_param { axis: 0 }", [(2, 3, 4, 4), (2, 3, 1, 1)]),
        ("Reshape", "reshape_param { shape { dim: [1, 8] } }", [(2, 8, 1, 1)]),
        *(
            (
                "Resize",
                f'resize_param {{ interpolation: "{mode}" zoom_factor: 1.7 {more} }}',
                [(1, 2, 10, 4)],
            )
            for mode in ("nearest", "bilinear")
            for more in ("", "align_corners: true", "half_pixel_centers: true")
        ),
    ],
)
def test_nets_of_caffe_dnn(type, fields, bottoms, tmp_path):
    case = layer_case(type, fields, bottoms, forced=False)
    (tmp_path / "net.prototxt").write_text(case.text, encoding="utf-8")
    net = caffe.dnn.readNetFromCaffe("net.prototxt")
    for name, x in case.inputs.items():
        net.setInput(x, name)
    expected = net.forward()
    assert_close(caffe.to_torch(net)(*map(torch.tensor, case.bottoms)), expected)
