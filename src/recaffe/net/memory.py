"""Refusing a net that cannot fit, before it allocates and the system kills the process."""

import contextlib
import functools
import gc
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from recaffe.backends.tensor import Tensor
from recaffe.errors import Error
from recaffe.plan import Step

_BYTES_PER_NUMBER = 4
_ADVICE = "Use a smaller batch (iter_size makes up for it) or smaller images."


def check_memory(steps: Sequence[Step], subject: str) -> None:
    sizes = {tensor.storage.memory: (tensor, label) for tensor, label in _tensors(steps)}
    needed = sum(memory.capacity for memory in sizes) * _BYTES_PER_NUMBER
    available = min(_machine_limit(), _address_space_limit())
    if needed > available:
        largest = sorted(sizes.values(), key=lambda entry: -entry[0].count)[:3]
        raise Error(
            f"{subject} needs {_size(needed)} of memory, but this process can have at most "
            f"{_size(available)}. Its largest blobs are:\n"
            + "".join(
                f"  {label}, {tensor.shape}: {_size(tensor.count * _BYTES_PER_NUMBER)}\n"
                for tensor, label in largest
            )
            + _ADVICE
        )


def out_of_memory(error: MemoryError, subject: object, activity: str) -> Exception:
    """What to raise when temporary arrays do not fit; `check_memory` cannot count those."""
    if getattr(error, "located", False):  # It came from a user's layer, and stays as it is.
        return error
    detail = f" ({error})" if str(error) else ""
    worded = Error(f"{subject} ran out of memory in {activity}{detail}. {_ADVICE}")
    worded.located = True
    return worded


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Building makes many objects and no garbage. With Python's cyclic collector walking them again
    and again, ten times as many layers took nineteen times as long."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _tensors(steps: Sequence[Step]) -> Iterator[tuple[Tensor, str]]:
    for step in reversed(steps):
        name = step.first.layer.name
        for tensor in step.backward_tensors():
            yield tensor, f"a diff of layer {name!r}"
    for step in reversed(steps):
        tops = ", ".join(map(repr, step.last.layer.param.top))
        for tensor in step.forward_tensors():
            yield tensor, f"{tops} of layer {step.first.layer.name!r}"
        for node in step.nodes:
            for buffer in node.layer.buffers:
                yield buffer, f"a buffer of layer {node.layer.name!r}"
            for index, blob in enumerate(node.layer.blobs):
                yield blob.values, f"parameter {index} of layer {node.layer.name!r}"
                if node.needs_backward:
                    yield blob.gradient, f"the diff of parameter {index} of {node.layer.name!r}"


def _size(count: float) -> str:
    return f"{count / 2**30:,.1f} GiB" if count >= 2**30 else f"{count / 2**20:,.1f} MiB"


@functools.cache
def _machine_limit() -> float:
    """Physical memory and swap, or a container's share if that is less."""
    limit = math.inf
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        for line in Path("/proc/meminfo").read_text().splitlines():
            if line.startswith("SwapTotal:"):
                limit += int(line.split()[1]) * 1024
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(ValueError, OSError):
            limit = min(limit, int(Path("/sys/fs/cgroup", name).read_text()))
    return limit


def _address_space_limit() -> float:
    try:
        import resource
    except ImportError:
        return math.inf
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit
