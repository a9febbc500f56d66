"""AdamW and the moving average of the weights, step for step beside PyTorch's."""

import numpy as np
import pytest

import caffe
from recaffe.backends import get_backend
from recaffe.formats.weights import read_weights
from recaffe.settings import settings

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("error::recaffe.errors.CaffeWarning")

NET = """
layer { name: "in" type: "Input" top: "x" top: "y"
  input_param { shape { dim: [6, 5, 4, 4] } shape { dim: 6 } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "conv"
  convolution_param { num_output: 19 kernel_size: 3 bias_term: false
                      weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv"
  batch_norm_param { moving_average_fraction: 0.75 } }
layer { name: "tanh" type: "TanH" bottom: "conv" top: "conv" }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
  param { decay_mult: 0.5 } param { lr_mult: 2 decay_mult: 0 }
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "y" top: "loss" }
"""


@pytest.fixture(params=["cpu", "reference", "torch"])
def backend(request, monkeypatch):
    monkeypatch.setattr(settings, "backend", get_backend(request.param))


def learned(model):
    return [model[0].weight, model[4].weight, model[4].bias]


def assert_same(params, model):
    conv, fc, (mean, variance, count) = params["conv"], params["fc"], params["norm"]
    ours = [*conv, *fc, mean / count, variance / count]
    theirs = [*learned(model), model[1].running_mean, model[1].running_var]
    for array, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(array, expected.detach().numpy(), rtol=0, atol=1e-5)


def params_of(net):
    return {name: [blob.data.copy() for blob in blobs] for name, blobs in net.params.items()}


def twin_of(net):
    """The same net in float64. Both start with a mean of 0 and a variance of 1."""
    nn = torch.nn
    norm = nn.BatchNorm2d(19, momentum=0.25, affine=False)
    layers = nn.Conv2d(5, 19, 3, bias=False), norm, nn.Tanh(), nn.Flatten(), nn.Linear(76, 3)
    model = nn.Sequential(*layers).double()
    net.params["norm"][1].data[...] = net.params["norm"][2].data[...] = 1 / 0.25
    for tensor, blob in zip(learned(model), [*net.params["conv"], *net.params["fc"]], strict=True):
        tensor.data.copy_(torch.tensor(blob.data))
    return model


@pytest.mark.parametrize("way", ["joined", "apart"])
def test_adamw_and_the_average_follow_pytorch(backend, way, tmp_path):
    fields = {"lr_policy": "exp", "gamma": 0.9, "base_lr": 0.02, "weight_decay": 0.3, "delta": 1e-3}
    fields |= {"clip_gradients": 1.5, "ema_decay": 0.8, "test_iter": [1], "test_interval": 100}
    fields |= {"test_initialization": False, "random_seed": 3}
    solver = caffe.get_solver(
        f"net_param {{ {NET} }}", type="AdamW", lean=way == "joined", **fields
    )
    if way == "apart":
        solver.add_callback(lambda: None, lambda: None)
    model = twin_of(solver.net)
    conv, weights, bias = ({"params": [each]} for each in learned(model))
    groups = [conv, weights | {"weight_decay": 0.15}, bias | {"lr": 0.04, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=0.02, weight_decay=0.3, eps=1e-3)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    swa = torch.optim.swa_utils
    average = swa.AveragedModel(model, multi_avg_fn=swa.get_ema_multi_avg_fn(0.8), use_buffers=True)
    rng, losses = np.random.default_rng(0), []
    for step in range(12):
        x, y = rng.normal(size=(6, 5, 4, 4)).astype(np.float32), rng.integers(0, 3, 6)
        for net in (solver.net, solver.test_nets[0]):
            net.blobs["x"].data[...], net.blobs["y"].data[...] = x, y
        x, y = torch.tensor(x).double(), torch.tensor(y)
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.5)
        optimizer.step()
        schedule.step()
        average.update_parameters(model)
        solver.step(1)
        if step % 4 != 1:  # Some steps follow each other unobserved.
            assert_same(params_of(solver.net), model)
            assert_same(params_of(solver.test_nets[0]), average.module)
            expected = torch.nn.functional.cross_entropy(average.eval()(x), y).item()
            assert solver.test() == [{"loss": pytest.approx(expected, abs=1e-5)}]
    np.testing.assert_allclose(solver.history.loss, losses, atol=1e-5)
    solver.save_average(tmp_path / "average.caffemodel")
    layers = read_weights(tmp_path / "average.caffemodel")
    assert_same({each.name: [blob.data for blob in each.blobs] for each in layers}, average.module)
