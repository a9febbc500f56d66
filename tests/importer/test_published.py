"""Nets that were exported come back, and PyTorch's published models run in Caffe 1.0."""

import numpy as np
import pytest
from support import onnx_models as models
from support.layers import build, net_case
from support.onnx_models import assert_same, forward, opened
from support.peers import needs_caffe

import caffe
from recaffe.net.pycaffe import Net

pytestmark = pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")


SMALL_NETS = {
    "words": (
        "e Embed: x -> e; embed_param { input_dim: 5 num_output: 4 }",
        "l LSTM: e cont -> l; recurrent_param { num_output: 3 }",
        "r RNN: l cont -> y; recurrent_param { num_output: 2 }",
    ),
    "unpooling": (
        "p Pooling: image -> p mask; pooling_param { kernel_size: 2 stride: 2 }",
        "t TanH: p -> t",
        "u Upsample: t mask -> y",
    ),
    "normalizing": (
        "p Pooling: image -> p; pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }",
        "n Normalize: p -> n; norm_param { across_spatial: false }",
        "m MVN: n -> m",
        "l LayerNorm: m -> y",
    ),
}


@pytest.mark.parametrize("name", SMALL_NETS)
def test_what_the_export_writes_comes_back(name, tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    words = {"x": np.array([[1, 4], [0, 2], [3, 3]]), "cont": np.array([[0, 0], [1, 1], [0, 1]])}
    case = net_case(
        SMALL_NETS[name],
        words if name == "words" else {"image": (2, 3, 6, 8)},
        phase=caffe.TEST,
        forced=False,
    )
    layers = "Upsample" if name == "unpooling" else None
    net = Net._wrap(build(case))
    paths = [tmp_path / f"net.{suffix}" for suffix in ("onnx", "prototxt", "caffemodel")]
    caffe.export_onnx(net, None, paths[0], static=True)
    report = caffe.import_onnx(*paths, layers=layers)
    assert_same(forward(opened(report), case.inputs), forward(net, case.inputs), 1e-3)


def published(name):
    """With their trained weights if timm has those at hand, or else with lively random ones."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    if name.startswith("resnet"):
        timm, hub = pytest.importorskip("timm"), pytest.importorskip("huggingface_hub")
        if not hub.try_to_load_from_cache(f"timm/{name}", "model.safetensors"):
            pytest.skip(f"download the weights first: hf download timm/{name}")
        weights = hub.hf_hub_download(f"timm/{name}", "model.safetensors", local_files_only=True)
        return timm.create_model(name, checkpoint_path=weights).eval()
    if name in ("UNet", "Yolo"):
        from support import torch_models

        module = getattr(torch_models, name)()
    else:
        module = pytest.importorskip("torchvision").models.get_model(name)
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
            part.bias.data.normal_(0, 0.3)
        elif hasattr(part, "layer_scale"):
            part.layer_scale.data.uniform_(0.2, 1)
    with torch.no_grad():
        module(torch.randn(4, 3, 96, 96))
    return module.eval()


def through_onnx(name, folder, dynamo=False, **options):
    """An input, PyTorch's outputs, and the import's report."""
    module, torch = published(name), pytest.importorskip("torch")
    x = torch.randn(1, 3, 96, 96)
    with torch.no_grad():
        ys = module(x)
    expected = {f"y{i}": y.numpy() for i, y in enumerate(ys if isinstance(ys, list) else [ys])}
    names = {"input_names": ["x"], "output_names": list(expected)}
    if dynamo:
        pytest.importorskip("onnxscript")
    torch.onnx.export(module, (x,), folder / "net.onnx", dynamo=dynamo, **names)
    paths = [folder / f"net.{suffix}" for suffix in ("onnx", "prototxt", "caffemodel")]
    return {"x": x.numpy()}, expected, caffe.import_onnx(*paths, **options)


@pytest.mark.live
@needs_caffe
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name",
    """resnet18.a1_in1k resnet50.a1_in1k mobilenet_v2 mobilenet_v3_large efficientnet_b0
    shufflenet_v2_x1_0 densenet121 UNet Yolo""".split(),  # noqa: SIM905
)
@pytest.mark.parametrize("dynamo", [False, True], ids=["older", "newer"])
def test_caffe_1_0_gives_pytorchs_results(name, dynamo, tmp_path):
    inputs, expected, _ = through_onnx(name, tmp_path, dynamo)
    ours = models.in_caffe_1_0(tmp_path, {"net": inputs})["net"]
    print(name, max(abs(ours[key] - y).max() / abs(y).max() for key, y in expected.items()))
    assert_same(ours, expected, 1e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_convnext_needs_no_permute(tmp_path):
    inputs, expected, report = through_onnx("convnext_tiny", tmp_path, layers="all")
    assert report.extras == ("GELU", "LayerNorm")
    assert_same(forward(opened(report), inputs), expected, 1e-3)
