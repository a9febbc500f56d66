"""Caffe's mode and device: whether nets run on the CPU or on a GPU, and on which.

The mode is the process's. The device is each thread's own, as in Caffe. A thread that has chosen
none has the main thread's, or if that has chosen none either, the one that was chosen last.
"""

import operator
import threading

from recaffe.gpus import gpu_backend, stays_on_cpu
from recaffe.settings import settings


def set_mode_cpu() -> None:
    """Run every net on the CPU from its next pass on."""
    settings.shared_backend = None


def set_mode_gpu() -> None:
    """Run every net on the GPU that `set_device` chose, from its next pass on."""
    if not stays_on_cpu():
        settings.shared_backend = gpu_backend(settings.device_id)


def set_device(device_id: int) -> None:
    """Choose the GPU that GPU mode uses in this thread. It is an error if there is no such GPU."""
    device_id = operator.index(device_id)
    if stays_on_cpu():
        return
    backend = gpu_backend(device_id)
    is_main = threading.current_thread() is threading.main_thread()
    settings.thread.gpu = None if is_main else backend
    if is_main or not settings.main_has_chosen:
        settings.device_id, settings.main_has_chosen = device_id, is_main
        if settings.shared_backend is not None:
            settings.shared_backend = backend
