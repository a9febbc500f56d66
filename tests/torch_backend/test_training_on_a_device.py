"""What a solver step costs on a simulated GPU, and moving between it and the CPU."""

from contextlib import nullcontext

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from support import layers  # noqa: E402
from support.simulated_gpu import simulated_gpu  # noqa: E402
from support.training import weights_of, write_run  # noqa: E402

import caffe  # noqa: E402
from recaffe.backends import get_backend  # noqa: E402
from recaffe.backends.torch import TorchBackend, devices  # noqa: E402
from recaffe.settings import settings  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:BatchNorm layers are being used with empty")
UNTESTED = {"test_iter": None, "test_interval": None}
RULES = ["SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"]


def reference_weights(path, steps: int) -> np.ndarray:
    settings.backend = get_backend("reference")
    solver = caffe.get_solver(path)
    solver.step(steps)
    return weights_of(solver.net)


def classifier() -> caffe.Net:
    spec = caffe.NetSpec()
    spec.scores, spec.label = caffe.layers.Input(shape=[{"dim": [2, 3]}, {"dim": [2]}], ntop=2)
    spec.loss = caffe.layers.SoftmaxWithLoss(spec.scores, spec.label)
    return caffe.Net(spec, caffe.TRAIN)


def test_the_simulation_is_strict():
    with simulated_gpu() as gpu:
        array = gpu.backend.from_host(np.ones(3))
        with pytest.raises((TypeError, RuntimeError)):
            array * np.ones(3)
        with pytest.raises(AssertionError, match="mixes host and device"):
            array * torch.ones(3)
        assert (gpu.uploads, gpu.waits) == ([3], 0)
        assert float(array.sum()) == 3
        assert gpu.waits == 1


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("like_mps", [False, True])
def test_a_steady_step_sends_the_batch_and_never_waits(tmp_path, like_mps, lean):
    with simulated_gpu(like_mps) as gpu:
        solver = caffe.get_solver(write_run(tmp_path, iter_size=2, **UNTESTED), lean=lean)
        solver.step(2)
        gpu.reset_counts()
        solver.step(5)
        assert gpu.uploads == [4 * 3 * 6 * 6, 4] * 10
        assert gpu.waits == 0


def test_only_the_steps_that_display_wait(tmp_path):
    with simulated_gpu() as gpu:
        solver = caffe.get_solver(write_run(tmp_path, display=4, **UNTESTED))
        solver.step(1)
        waited = []
        for _ in range(8):
            gpu.reset_counts()
            solver.step(1)
            waited.append(gpu.waits > 0)
    assert waited == [False, False, False, True] * 2


def test_held_weights_are_followed_and_cost_nothing_once_released(tmp_path):
    with simulated_gpu() as gpu:
        solver = caffe.get_solver(write_run(tmp_path, **UNTESTED))
        held = solver.net.params["fc"][0].data
        held[...] = 1
        solver.step(1)
        assert 0 < abs(held - 1).max() < 0.1
        del held
        solver.step(1)
        gpu.reset_counts()
        solver.step(1)
        assert (len(gpu.uploads), gpu.waits) == (2, 0)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_trains_as_on_the_reference(tmp_path, rule):
    momentum = None if rule in ("AdaGrad", "RMSProp") else 0.9
    options = {"type": f'"{rule}"', "momentum": momentum, "clip_gradients": 0.5, "delta": 1e-4}
    path = write_run(tmp_path, regularization_type='"L1"' if rule == "Adam" else '"L2"', **options)
    with simulated_gpu():
        solver = caffe.get_solver(path)
        solver.step(6)
        weights = weights_of(solver.net)
    layers.assert_close(weights, reference_weights(path, 6))


@pytest.mark.parametrize("lean", [False, True])
def test_a_solver_follows_the_mode_both_ways(tmp_path, lean):
    path = write_run(tmp_path)
    solver = caffe.get_solver(path, lean=lean)
    solver.step(3)
    with simulated_gpu() as gpu:
        solver.step(3)
        assert torch.ops.aten._foreach_mul_.Scalar in gpu.operators
        caffe.set_mode_cpu()
        solver.step(1)
        gpu.reset_counts()
        solver.step(1)
        assert gpu.launches == 0
        settings.backend = gpu.backend
        solver.step(2)
        weights = weights_of(solver.net)
    layers.assert_close(weights, reference_weights(path, 10))


@pytest.mark.parametrize("to_device", [False, True])
def test_the_mode_may_change_between_forward_and_backward(to_device):
    lines = [
        "conv Convolution: x -> a; convolution_param { num_output: 3 kernel_size: 2 }",
        "norm BatchNorm: a -> a",
        "scale Scale: a -> a; scale_param { bias_term: true }",
        "relu ReLU: a -> a",
        "pool Pooling: a -> y; pooling_param { kernel_size: 3 stride: 2 }",
    ]
    case = layers.net_case(lines, {"x": (2, 2, 7, 8)})
    with simulated_gpu() as gpu:
        first, second = (None, gpu.backend) if to_device else (gpu.backend, None)
        settings.backend = first
        net = layers.build(case)
        net.forward()
        settings.backend = second
        blobs = layers.named_blobs(net)
        blobs["y"].diff[...] = layers.output_gradients(case, net)["y"]
        net.backward()
        gradient = blobs["x"].diff.copy()
    layers.assert_close(gradient, layers.run(case, layers.exact_backend())["x.diff"])


def test_a_bad_label_is_reported_before_any_result_is_seen():
    with simulated_gpu():
        net = classifier()
        with pytest.raises(caffe.Error, match=r"^In a recent pass, the label 7 at position 1 is"):
            net.forward(scores=np.zeros((2, 3)), label=np.array([0, 7]))
        loss = net.forward(scores=np.zeros((2, 3)), label=np.array([0, 1]))["loss"]
        assert loss == pytest.approx(np.log(3))


def test_a_bad_label_is_reported_even_if_nothing_is_ever_read():
    with simulated_gpu() as gpu:
        net = classifier()
        net.blobs["label"].data[...] = 7
        net._network.forward()
        assert gpu.waits == 0
        gpu.catch_up()
        with pytest.raises(caffe.Error, match="the label 7"):
            net._network.forward()


def test_a_full_device_is_an_error_that_names_the_layer(monkeypatch):
    def refuse(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    settings.backend = get_backend("torch")
    monkeypatch.setattr(torch, "softmax", refuse)
    with pytest.raises(caffe.Error, match=r"layer 'loss'.*out of memory.*batch_size.*2\.00 GiB"):
        classifier().forward()


@pytest.mark.parametrize("tf32", [True, False])
def test_cuda_computes_in_float32_unless_asked(monkeypatch, tf32):
    borrowed = []
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(devices, "borrowed", lambda allowed: nullcontext(borrowed.append(allowed)))
    monkeypatch.setattr("recaffe.gpus.gpu_devices", lambda: ["cuda:0"])
    monkeypatch.setattr("recaffe.gpus.get_backend", get_backend.__wrapped__)
    monkeypatch.setenv("CAFFE_TF32", str(int(tf32)))
    caffe.set_mode_gpu()
    with settings.backend.working():
        assert borrowed == [tf32]


def test_an_unknown_device_is_refused():
    with pytest.raises(caffe.Error, match="cpu, cuda or mps, not on 'xpu'"):
        TorchBackend("xpu")
