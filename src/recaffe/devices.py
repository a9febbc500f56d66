"""Caffe's mode and device: whether nets run on the CPU or on a GPU, and on which."""

import importlib.util
import operator

from recaffe.backends import get_backend
from recaffe.errors import Error
from recaffe.settings import settings

_device_id = 0


def describe_devices() -> list[str]:
    """The name of each usable GPU, in the order of their numbers."""
    if importlib.util.find_spec("torch") is None:
        return []
    import torch

    return [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]


def set_mode_cpu() -> None:
    """Run every net on the CPU from its next pass on."""
    settings.backend = None


def set_mode_gpu() -> None:
    """Run every net on the GPU that `set_device` chose, from its next pass on."""
    _require_device(_device_id)
    settings.backend = get_backend("torch", device=f"cuda:{_device_id}")


def set_device(device_id: int) -> None:
    """Choose the GPU that GPU mode uses."""
    global _device_id
    _require_device(operator.index(device_id))
    _device_id = operator.index(device_id)
    if settings.backend is not None:
        set_mode_gpu()


def _require_device(device_id: int) -> None:
    if importlib.util.find_spec("torch") is None:
        raise Error(
            "GPU mode needs PyTorch: pip install 'recaffe[torch]'. To run on the CPU, call "
            "set_mode_cpu() in place of set_mode_gpu() and set_device()."
        )
    count = len(describe_devices())
    if count == 0:
        raise Error(
            "there is no GPU that PyTorch can use on this machine. To run on the CPU, call "
            "set_mode_cpu() in place of set_mode_gpu() and set_device()."
        )
    if not 0 <= device_id < count:
        raise Error(f"there is no GPU {device_id}: this machine has 0 to {count - 1}")
