"""The backends that this machine has, and the facts about it that a bug report needs."""

import contextlib
import functools
import os
import platform
import sys
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from recaffe import gpus
from recaffe.backends import Backend, get_backend
from recaffe.backends.compiling import why_no_kernels
from recaffe.system import memory_limit, usable_cores

_PACKAGES = ("recaffe", "numpy", "llvmlite", "protobuf", "torch", "array-api-compat")


class Contestant(NamedTuple):
    name: str
    backend: Callable[[], Backend]
    has_tf32: bool = False


def contestants() -> tuple[list[Contestant], list[str]]:
    """Those that are present, and words for those that are not."""
    present, absent = [], []
    if (cause := why_no_kernels()) is None:
        present.append(Contestant("cpu", functools.partial(get_backend, "cpu")))
    else:
        absent.append(f"compiled kernels, as {cause}")
        # What is left to doubt is NumPy's float32 arithmetic.
        exact = functools.partial(get_backend, "reference", dtype=np.float64)
        present.append(Contestant("float64", exact))
    if find_spec("torch") and find_spec("array_api_compat"):
        present.append(Contestant("torch cpu", functools.partial(get_backend, "torch")))
    for index, name in enumerate(devices := gpus.gpu_devices()):
        backend = functools.partial(gpus.gpu_backend, index)
        present.append(Contestant(f"torch {name}", backend, gpus.allows_tf32() and name != "mps"))
    if not devices:
        absent.append(f"GPUs ({gpus.why_no_gpu()})")
    return present, absent


def facts() -> dict[str, str]:
    """Nothing here names the user or a folder."""
    versions = []
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{name} {metadata.version(name)}")
    frozen = ", frozen" if getattr(sys, "frozen", False) else ""
    found = {
        "System": platform.platform(),
        "Python": f"{platform.python_implementation()} {platform.python_version()}{frozen}",
        "Packages": ", ".join(versions),
        "Machine": f"{usable_cores()} cores to use, {memory_limit() / 2**30:.1f} GiB",
    }
    if why_no_kernels() is None:
        found |= _kernels()
    for index in range(len(gpus.gpu_devices())):
        found[f"GPU {index}"] = ", ".join(map(str, list(gpus.describe_gpu(index).values())[1:]))
    variables = [
        name if "/" in value or "\\" in value else f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith("CAFFE_")
    ]
    return found | {"Variables": " ".join(variables) or "none"}


def _kernels() -> dict[str, str]:
    import llvmlite.binding as llvm

    from recaffe.backends.cpu.jit import cache
    from recaffe.backends.cpu.jit.dots import dots_for
    from recaffe.backends.cpu.jit.target import host_target
    from recaffe.backends.cpu.threads import thread_count

    target = host_target()
    extensions = sorted({dot.feature for dot in dots_for(target) if dot.feature})
    level = " + ".join([target.cpu, *extensions])
    processor = f"{llvm.get_host_cpu_name()} ({target.triple})"
    states = {cache.cache_root(): "can be written", None: "cannot be written"}
    return {
        "Kernels": f"{level} on {processor}, {thread_count()} threads",
        "Cache": states.get(cache.writable_root(target), "in a temporary folder"),
    }
