"""What only CUDA, MPS and NCCL need, against stand-ins for them."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from support.training import write_run  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import caffe  # noqa: E402
from caffe import layers as L  # noqa: E402
from recaffe import gpus  # noqa: E402
from recaffe.backends import get_backend  # noqa: E402
from recaffe.backends.torch import TorchBackend, tf32  # noqa: E402
from recaffe.backends.torch.devices import Cuda, Device, Mps  # noqa: E402
from recaffe.cli import workers  # noqa: E402
from recaffe.settings import settings  # noqa: E402
from recaffe.solvers.team import Team  # noqa: E402


class Watching(TorchDispatchMode):
    def __init__(self, look):
        super().__init__()
        self.look = look

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.look(operator, args)
        return operator(*args, **(kwargs or {}))


def in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.mark.parametrize(("kernel", "stride", "pad"), [(3, 1, 1), (3, 2, 1), (2, 2, 1), (2, 2, 0)])
def test_cuda_never_gets_padding_in_a_channels_last_pooling_gradient(kernel, stride, pad):
    def gradient(backend):
        settings.backend = backend
        spec = caffe.NetSpec()
        spec.x = L.Input(shape={"dim": [2, 3, 6, 7]})
        spec.y = L.Pooling(spec.x, pool=1, kernel_size=kernel, stride=stride, pad=pad)
        definition = spec.to_proto()
        definition.force_backward = True
        net = caffe.Net(definition, caffe.TRAIN)
        dy = np.random.default_rng(0).random(net.forward()["y"].shape)
        return net.backward(y=dy)["x"].copy()

    def look(operator, args):
        if "avg_pool2d_backward" in str(operator):
            paddings.append(list(args[4]))

    device, paddings = Device("cpu"), []
    device.spreads_over_padding = Cuda("cuda:0", tf32=True).spreads_over_padding
    with Watching(look):
        ours = gradient(TorchBackend(device))
    assert paddings == [[0, 0]]
    np.testing.assert_allclose(ours, gradient(get_backend("reference")), atol=1e-6)


def test_memory_is_pinned_with_the_chosen_gpu_current(monkeypatch):
    current, pinned = [torch.device("cuda:0")], []

    @contextlib.contextmanager
    def device(place):
        current.append(place)
        yield
        current.pop()

    def pin_memory(array):
        pinned.append(current[-1].index)
        return SimpleNamespace(to=lambda *_, **__: array)

    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin_memory)
    TorchBackend("cuda:1").from_host(np.ones(3))
    assert pinned == [1] and len(current) == 1


def test_a_net_is_checked_against_its_gpus_memory(monkeypatch):
    properties = SimpleNamespace(total_memory=2**20)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda place: properties)
    device = Device("cpu")
    device.memory = Cuda("cuda:1", tf32=False).memory
    settings.backend = TorchBackend(device)
    top = L.ReLU(L.Input(shape={"dim": [1024, 1024]}))
    with pytest.raises(caffe.Error, match=r"needs 8\.0 MiB .* GPU 1 can have at most 1\.0 MiB"):
        caffe.Net(top, caffe.TEST)


@pytest.fixture
def three_gpus(monkeypatch):
    monkeypatch.delenv("CAFFE_CPU_ONLY", raising=False)
    monkeypatch.setattr(gpus, "gpu_devices", lambda: ["cuda:0", "cuda:1", "cuda:2"])
    return lambda: settings.backend and settings.backend.device.index


def test_each_thread_keeps_its_own_gpu(three_gpus):
    together = threading.Barrier(2, timeout=60)

    def work(index):
        caffe.set_mode_gpu()
        caffe.set_device(index)
        together.wait()
        caffe.set_mode_gpu()
        together.wait()
        return three_gpus()

    caffe.set_device(1)
    assert three_gpus() is None
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, (0, 2))) == [0, 2]
        assert three_gpus() == in_thread(three_gpus) == 1
        caffe.set_mode_cpu()
        assert pool.submit(three_gpus).result() is None


def test_a_gpu_that_only_another_thread_chose_serves_all(three_gpus):
    in_thread(lambda: caffe.set_device(2))
    caffe.set_mode_gpu()
    assert three_gpus() == 2


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="needs PyTorch 2.9")
@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize("general", ["none", "tf32", "ieee"])
def test_the_programs_own_tf32_switches_are_put_back(monkeypatch, allowed, general):
    switches = torch.backends.cudnn.conv, torch.backends.cuda.matmul
    monkeypatch.setattr(torch.backends, "fp32_precision", general)
    before = [switch.fp32_precision for switch in switches]
    with pytest.raises(KeyboardInterrupt), tf32.borrowed(allowed):
        with tf32.borrowed(allowed):
            pass
        assert [switch.fp32_precision == "tf32" for switch in switches] == [allowed] * 2
        raise KeyboardInterrupt
    assert [switch.fp32_precision for switch in switches] == before
    monkeypatch.undo()
    assert not torch.backends.cuda.matmul.allow_tf32  # This raises if the two kinds disagree.


def test_an_older_pytorch_has_its_older_switches_borrowed(monkeypatch):
    cudnn, precision = SimpleNamespace(allow_tf32=True), ["medium"]
    stand_in = SimpleNamespace(
        backends=SimpleNamespace(cudnn=cudnn, cuda=SimpleNamespace(matmul=None)),
        get_float32_matmul_precision=lambda: precision[-1],
        set_float32_matmul_precision=precision.append,
    )
    monkeypatch.setattr(tf32, "torch", stand_in)
    with tf32.borrowed(False):
        assert (cudnn.allow_tf32, precision[-1]) == (False, "highest")
    assert (cudnn.allow_tf32, precision[-1]) == (True, "medium")


@pytest.mark.filterwarnings("ignore:BatchNorm layers are being used with empty")
def test_an_apple_gpu_is_touched_only_under_its_lock(tmp_path):
    class Apple(Device):
        is_exclusive, _lock, working = Mps.is_exclusive, Mps._lock, Mps.working

    def look(operator, args):
        (inside if Mps._lock.held._is_owned() else outside).add(operator)

    inside, outside = set(), set()
    settings.backend = TorchBackend(Apple("cpu"))
    with Watching(look):
        solver = caffe.get_solver(write_run(tmp_path, display=1, clip_gradients=0.1))
        solver.step(2)
        solver.snapshot()
        scores, label = L.Input(shape=[{"dim": [2, 3]}, {"dim": [2]}], ntop=2)
        net = caffe.Net(L.HingeLoss(L.InnerProduct(scores, num_output=3), label), caffe.TRAIN)
        net.forward()
        net.backward()
        assert all(np.isfinite(blob.diff).all() for blob in net.blobs.values())
    assert inside and not outside


def test_a_pytorch_without_nccl_is_named_as_the_cause(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: False)
    monkeypatch.setattr(workers, "gpu_devices", lambda: ["cuda:0", "cuda:1"])
    with pytest.raises(caffe.Error, match="needs NCCL"):
        workers.launch_workers(2, ["train"])
    with pytest.raises(caffe.Error, match="needs NCCL"):
        Team(0, 2, str(tmp_path / "meeting"), torch.device("cuda:0"))


@pytest.mark.parametrize("has_nccl", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_a_failed_worker_does_not_wait_for_nccls_goodbye(monkeypatch, has_nccl, fails):
    goodbyes, team = [], object.__new__(Team)
    team._has_nccl, team.gather, team.any_of = has_nccl, lambda seed: [seed], lambda _: None
    team._distributed = SimpleNamespace(
        is_initialized=lambda: True, destroy_process_group=lambda: goodbyes.append(1)
    )
    monkeypatch.setattr(workers, "Team", lambda *_: team)
    with contextlib.suppress(caffe.Error), workers.joined(workers.Placement(0, 2, 0), 1):
        if fails:
            raise caffe.Error("a bad label")
    assert len(goodbyes) == (not (fails and has_nccl))
