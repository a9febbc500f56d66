"""Finding this machine's GPUs, and choosing one. PyTorch is imported only if it is installed."""

import os
import sys
from importlib.util import find_spec

from recaffe.backends import Backend, get_backend
from recaffe.errors import Error, warn

# On Linux a GPU is reached through one of these: NVIDIA's, Jetson's, WSL's or AMD's.
_DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg", "/dev/kfd")


def stays_on_cpu() -> bool:
    """For callers that have been asked for a GPU: whether to ignore that, with a notice."""
    if is_cpu_only := _is_cpu_only():
        warn("A GPU was asked for, but CAFFE_CPU_ONLY is set. Running on the CPU.")
    return is_cpu_only


def _is_cpu_only() -> bool:
    return os.environ.get("CAFFE_CPU_ONLY", "").strip().lower() not in ("", "0", "false", "no")


def gpu_devices() -> list[str]:
    """PyTorch's name for each GPU, in the order of Caffe's device ids."""
    if _is_cpu_only() or find_spec("torch") is None:
        return []
    # Most published solvers ask for a GPU, and importing PyTorch to find none takes seconds.
    has_driver = sys.platform != "linux" or any(map(os.path.exists, _DRIVERS))
    if not has_driver and "torch" not in sys.modules:
        return []
    import torch

    if torch.cuda.is_available():
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["mps"] if torch.backends.mps.is_available() else []


def why_no_gpu() -> str:
    if _is_cpu_only():
        return "CAFFE_CPU_ONLY is set"
    if find_spec("torch") is None:
        return 'GPUs need PyTorch, which is not installed (pip install "recaffe[torch]")'
    return "PyTorch finds no CUDA or Apple GPU on this machine"


def no_gpu(wanted: str) -> Error:
    return Error(
        f"Cannot use {wanted}: {why_no_gpu()}. To run on the CPU without editing anything, set the "
        "environment variable CAFFE_CPU_ONLY=1."
    )


def gpu_device(device_id: int) -> str:
    """PyTorch's name for one GPU, or an error that says why there is no such GPU."""
    devices = gpu_devices()
    if not devices:
        raise no_gpu(f"GPU {device_id}")
    if not 0 <= device_id < len(devices):
        ids = ", ".join(str(index) for index in range(len(devices)))
        raise Error(f"There is no GPU {device_id}. This machine has: {ids}.")
    return devices[device_id]


def gpu_backend(device_id: int) -> Backend:
    """The backend that computes on this GPU, for `settings.backend`."""
    return get_backend("torch", device=gpu_device(device_id), tf32=allows_tf32())


def allows_tf32() -> bool:
    return os.environ.get("CAFFE_TF32") == "1"


def describe_gpu(device_id: int) -> dict[str, object]:
    """What `caffe device_query` shows."""
    device = gpu_device(device_id)
    import torch

    if device == "mps":
        memory = torch.mps.recommended_max_memory()
        return {"Device id": device_id, "Name": "Apple GPU (MPS)", "Total global memory": memory}
    properties = torch.cuda.get_device_properties(device_id)
    return {
        "Device id": device_id,
        "Major revision number": properties.major,
        "Minor revision number": properties.minor,
        "Name": properties.name,
        "Total global memory": properties.total_memory,
        "Number of multiprocessors": properties.multi_processor_count,
    }
