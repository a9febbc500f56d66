"""GroupNorm, LayerNorm and label smoothing train as PyTorch's do, step for step."""

import numpy as np
import pytest
from support.layers import assert_close, build, check_layer, labels, layer_case

import caffe
from recaffe.backends import get_backend
from recaffe.formats.definitions import load_net
from recaffe.settings import settings

WEIGHTS = [0.5, 2.0, 1.0, 0.0, 3.0]
NET = """
layer { name: "in" type: "Input" top: "x" top: "label"
        input_param { shape { dim: [4, 3, 6, 5] } shape { dim: [4, 6, 5] } } }
layer { name: "conv" type: "Convolution" bottom: "x" top: "conv"
        convolution_param { num_output: 12 kernel_size: 1 weight_filler { type: "xavier" } } }
layer { name: "group" type: "GroupNorm" bottom: "conv" top: "conv"
        group_norm_param { num_groups: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pixel" type: "LayerNorm" bottom: "conv" top: "conv" }
layer { name: "tanh" type: "TanH" bottom: "conv" top: "conv" }
layer { name: "plane" type: "LayerNorm" bottom: "conv" top: "plane"
        layer_norm_param { axis: 2 num_axes: -1 } }
layer { name: "scores" type: "Convolution" bottom: "plane" top: "scores"
        convolution_param { num_output: 5 kernel_size: 1 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "scores" bottom: "label" top: "loss"
        loss_param { label_smoothing: 0.2 ignore_label: 2 %s } }
"""


@pytest.mark.slow
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("backend", ["cpu", "reference", "torch"])
def test_each_step_has_pytorchs_loss_and_weights(backend, weighted):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    settings.backend = get_backend(backend)
    text = NET % (f"class_weight: {WEIGHTS}" * weighted)
    solver = caffe.SGDSolver(load_net(text).param, base_lr=0.2, momentum=0.9, random_seed=1)
    ours = solver.net.params
    theirs = {
        name: [torch.tensor(blob.data, dtype=torch.float64, requires_grad=True) for blob in blobs]
        for name, blobs in ours.items()
    }
    optimizer = torch.optim.SGD([p for each in theirs.values() for p in each], 0.2, 0.9)
    weights = torch.tensor(WEIGHTS, dtype=torch.float64) if weighted else None
    rng = np.random.default_rng(0)
    for _ in range(10):
        x, label = rng.normal(size=(4, 3, 6, 5)), rng.integers(5, size=(4, 6, 5))
        solver.net.blobs["x"].data[...], solver.net.blobs["label"].data[...] = x, label
        solver.step(1)

        y = functional.conv2d(torch.tensor(x), *theirs["conv"])
        y = functional.group_norm(y, 3, *theirs["group"]).relu()
        y = functional.layer_norm(y.movedim(1, -1), (12,), *theirs["pixel"]).movedim(-1, 1).tanh()
        y = functional.conv2d(functional.layer_norm(y, (6, 5), *theirs["plane"]), *theirs["scores"])
        options = {"ignore_index": 2, "label_smoothing": 0.2, "reduction": "sum"}
        loss = functional.cross_entropy(y, torch.tensor(label), weights, **options)
        loss = loss / int((label != 2).sum())  # Caffe's divisor takes no account of the weights.
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        assert solver.net.blobs["loss"].data == pytest.approx(loss.item(), rel=1e-5)
        for name, blobs in ours.items():
            for blob, tensor in zip(blobs, theirs[name], strict=True):
                assert_close(blob.data, tensor.detach().numpy(), 1e-4, name)


@pytest.mark.parametrize("fields", ["", f"ignore_label: 1 class_weight: {WEIGHTS * 4}"])
def test_smoothing_has_true_gradients(fields):
    text = f"loss_param {{ label_smoothing: 0.3 {fields} }}"
    check_layer(layer_case("SoftmaxWithLoss", text, [(3, 20, 2), labels((3, 2), 3)]))


@pytest.mark.parametrize(
    ("type", "share", "cause"),
    [
        ("SoftmaxWithLoss", 1.5, "from 0 to 1"),
        ("SoftmaxWithLoss", "nan", "from 0 to 1"),
        ("SoftmaxWithLossOHEM", 0.1, "works only in"),
        ("SigmoidCrossEntropyLoss", 0.1, "works only in"),
    ],
)
def test_smoothing_is_refused_where_it_has_no_meaning(type, share, cause):
    with pytest.raises(caffe.Error, match=cause):
        build(layer_case(type, f"loss_param {{ label_smoothing: {share} }}", [(3, 1), (3, 1)]))
