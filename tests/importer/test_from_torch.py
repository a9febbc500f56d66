"""`caffe.from_torch`."""

import os

import pytest
from support.onnx_models import assert_same, forward

import caffe

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Hardswish(), nn.Dropout()
        )
        self.body[1].running_mean.normal_()

    def forward(self, image, gate):
        y = self.body(image) * gate[:, :, None, None]
        return {"map": y, "mean": y.mean((2, 3))}


def test_the_net_has_the_modules_names_results_and_batch_norm():
    module, shapes = Gated(), {"image": (2, 3, 6, 5), "gate": (2, 4)}
    module.body[0].eval()
    net = caffe.from_torch(module, tuple(map(torch.randn, shapes.values())))
    assert module.training and module.body[1].training and not module.body[0].training
    assert {"BatchNorm", "HardSwish"} <= {layer.type for layer in net.layers}
    inputs = {name: torch.randn(shape) for name, shape in shapes.items()}
    expected = {name: y.detach().numpy() for name, y in module.eval()(**inputs).items()}
    assert_same(forward(net, {name: x.numpy() for name, x in inputs.items()}), expected)


def test_files_are_for_caffe_1_0_unless_more_is_allowed():
    module, x = nn.Sequential(nn.Linear(3, 4), nn.GELU()), torch.randn(2, 3)
    with pytest.raises(caffe.Error, match="-layers GELU"):
        caffe.from_torch(module, x, "net.prototxt", "net.caffemodel")
    assert not os.listdir()
    caffe.from_torch(module, x.numpy(), "net.prototxt", "net.caffemodel", layers="GELU")
    net = caffe.Net("net.prototxt", caffe.TEST, weights="net.caffemodel")
    assert_same(forward(net, {"input": x.numpy()}), {"output": module(x).detach().numpy()})


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


@pytest.mark.parametrize(
    ("module", "example", "cause"),
    [
        (len, torch.ones(2), "expected a torch.nn.Module"),
        (nn.ReLU(), "image.png", "must be a tensor"),
        (nn.Linear(3, 4), torch.ones(2, 5), "fails on the example"),
        (Counting(), torch.ones(2), "differs from the module's"),
    ],
)
def test_errors(module, example, cause):
    with pytest.raises(caffe.Error, match=cause):
        caffe.from_torch(module, example)
