"""Acting on the `-gpu` flag."""

from recaffe import log
from recaffe.gpus import gpu_backend, gpu_device, gpu_devices, no_gpu, stays_on_cpu
from recaffe.settings import settings


def gpu_ids(flag: str) -> list[int]:
    """The GPUs that the flag names. It is an error if this machine lacks one of them."""
    if flag and stays_on_cpu():
        return []
    if flag == "all":
        count = len(gpu_devices())
        if not count:
            raise no_gpu("-gpu all")
        return list(range(count))
    ids = [int(entry) for entry in flag.split(",") if entry]
    for device_id in ids:
        gpu_device(device_id)
    return ids


def use_device(device_id: int | None) -> None:
    """Compute on this GPU from now on, or with None on the CPU."""
    if device_id is not None and stays_on_cpu():
        device_id = None
    settings.backend = None if device_id is None else gpu_backend(device_id)
    log.info("Use CPU." if device_id is None else f"Use GPU with device ID {device_id}")


def use_gpu_flag(flag: str) -> None:
    """Compute on the first GPU that the flag names, or on the CPU if it names none."""
    use_device(next(iter(gpu_ids(flag)), None))
