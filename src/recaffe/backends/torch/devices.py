"""All that differs between PyTorch's devices: how data gets there and back, and what they lack."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from recaffe.backends.torch.tf32 import borrowed
from recaffe.errors import Error
from recaffe.locks import Lock
from recaffe.schedule.values import Array
from recaffe.system import memory_limit

Message = Callable[[], str]
# PyTorch keeps pinned memory for reuse, so the largest weights should not pass through it.
_LARGEST_PINNED = 256 * 2**20

# A forked child would wait for ever on its parent's OpenMP threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class Device:
    """PyTorch's CPU device, on which nothing runs behind the caller."""

    #: Whether images are kept with the channels innermost.
    channels_last = True
    #: Whether convolution and pooling work over three spatial axes.
    has_volumes = True
    #: Whether pooling rounds up as Caffe does, and its backward goes by the indices, skipping -1.
    pools_like_caffe = True
    #: Whether BatchNorm's backward operator is known to take 1 / sqrt(variance + eps).
    saves_inverse_deviation = True
    #: Whether it multiplies bfloat16 matrices into a float32 one.
    multiplies_bfloat16 = False
    #: Whether the gradient of average pooling is right with padding.
    spreads_over_padding = True
    #: Whether only one thread at a time may touch its arrays.
    is_exclusive = False

    def __init__(self, name: str) -> None:
        self.place = torch.device(name)

    def working(self) -> contextlib.AbstractContextManager[object]:
        """All work on the device is asked for inside this, which may be nested."""
        return contextlib.nullcontext()

    def memory(self) -> tuple[float, str]:
        return memory_limit(), "this process"

    def upload(self, host: np.ndarray) -> Array:
        """A copy on the device. The caller may overwrite `host` at once."""
        return torch.from_numpy(np.array(host, order="C"))

    def download(self, array: Array) -> np.ndarray:
        return array.numpy()

    def require(self, condition: Array, message: Message) -> None:
        if not condition.all():
            raise Error(message())

    def synchronize(self) -> None:
        """Wait for the work asked for so far."""


class _Checks(threading.local):
    def __init__(self) -> None:
        #: Each has an event, a host flag that is valid once the event has passed, and a message.
        self.pending: deque[tuple[Any, Array, Message]] = deque()


class Gpu(Device):
    """A device with a queue of work. Only `download` and `synchronize` wait for it."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._checks = _Checks()

    def record_event(self) -> Any:
        """An object whose `query()` says whether the work asked for until now is done."""
        raise NotImplementedError

    def wait(self) -> None:
        raise NotImplementedError

    def download(self, array: Array) -> np.ndarray:
        self.synchronize()
        return array.cpu().numpy()

    def require(self, condition: Array, message: Message) -> None:
        self._review_checks()
        holds = condition.all().to("cpu", non_blocking=True)
        self._checks.pending.append((self.record_event(), holds, message))

    def synchronize(self) -> None:
        self.wait()
        self._review_checks()

    def _review_checks(self) -> None:
        pending = self._checks.pending
        while pending and pending[0][0].query():
            _, holds, message = pending.popleft()
            if not holds:
                self.wait()  # the other flags must arrive before their memory is freed
                pending.clear()
                error = Error(
                    f"In a recent pass, {message()} A GPU reports this late; run on the CPU to "
                    "have the layer named."
                )
                error.located = True  # the layer that is running now is not to blame
                raise error


class Cuda(Gpu):
    def __init__(self, name: str, tf32: bool) -> None:
        super().__init__(name)
        # Channels-last pays only on the tensor cores, which float32 does not use.
        self.channels_last = self._tf32 = tf32
        # pytorch/pytorch#188344: its channels-last kernel forgets the padding.
        self.spreads_over_padding = not self.channels_last

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        # Pinning memory opens a context on the thread's current GPU, which is 0 unless it is set.
        with torch.cuda.device(self.place), borrowed(self._tf32):
            yield

    def memory(self) -> tuple[float, str]:
        return torch.cuda.get_device_properties(self.place).total_memory, f"GPU {self.place.index}"

    @functools.cached_property
    def multiplies_bfloat16(self) -> bool:  # type: ignore[override]
        has_operator = "dtype" in torch.ops.aten.mm.overloads() and torch.version.hip is None
        return has_operator and torch.cuda.get_device_capability(self.place) >= (8, 0)

    def upload(self, host: np.ndarray) -> Array:
        source = torch.from_numpy(np.require(host, requirements=["C", "W"]))
        if not 0 < host.nbytes <= _LARGEST_PINNED:
            return source.to(self.place)
        # The allocator of pinned memory does not reuse a block until its transfer is over.
        return source.pin_memory().to(self.place, non_blocking=True)

    def record_event(self) -> Any:
        return torch.cuda.current_stream(self.place).record_event()

    def wait(self) -> None:
        torch.cuda.synchronize(self.place)


class Mps(Gpu):
    """Apple's GPUs, restricted to what every supported version of PyTorch does right on them."""

    channels_last = has_volumes = pools_like_caffe = saves_inverse_deviation = False
    # PyTorch encodes all threads' work into one command buffer, and not all of it under a lock.
    is_exclusive = True
    _lock = Lock()

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._staged: deque[tuple[Any, Array]] = deque()

    def working(self) -> contextlib.AbstractContextManager[object]:
        return self._lock.held

    def upload(self, host: np.ndarray) -> Array:
        # The transfer reads its source in place, later. So it gets a copy, which we keep alive.
        staged = super().upload(host)
        array = staged.to(self.place, non_blocking=True)
        while self._staged and self._staged[0][0].query():
            self._staged.popleft()
        self._staged.append((self.record_event(), staged))
        return array

    def record_event(self) -> Any:
        event = torch.mps.Event()
        event.record()
        return event

    def wait(self) -> None:
        torch.mps.synchronize()


def open_device(name: str, tf32: bool) -> Device:
    match name.partition(":")[0]:
        case "cuda":
            return Cuda(name, tf32)
        case "mps":
            return Mps(name)
        case "cpu":
            threads = os.environ.get("CAFFE_NUM_THREADS", "")
            if threads.isdecimal() and int(threads) > 0:
                torch.set_num_threads(min(int(threads), 1024))
            return Device(name)
    raise Error(f"The torch backend runs on cpu, cuda or mps, not on {name!r}.")
