"""Caffe's mode and device: whether nets run on the CPU or on a GPU, and on which."""

import operator

from recaffe.gpus import gpu_backend
from recaffe.settings import settings

_device_id = 0


def set_mode_cpu() -> None:
    """Run every net on the CPU from its next pass on."""
    settings.backend = None


def set_mode_gpu() -> None:
    """Run every net on the GPU that `set_device` chose, from its next pass on."""
    settings.backend = gpu_backend(_device_id)


def set_device(device_id: int) -> None:
    """Choose the GPU that GPU mode uses. It is an error if there is no such GPU."""
    global _device_id
    backend = gpu_backend(operator.index(device_id))
    _device_id = operator.index(device_id)
    if settings.backend is not None:
        settings.backend = backend
