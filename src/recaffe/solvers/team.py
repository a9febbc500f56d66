"""The workers of a data-parallel run, and the messages between them, on `torch.distributed`.

Host tensors travel by Gloo and CUDA tensors by NCCL. Every call here is collective: all workers
must make it, in the same order.
"""

import contextlib
import json
import os
import socket
import time
import uuid
from collections.abc import Iterator
from datetime import timedelta
from importlib.util import find_spec
from typing import Any

import numpy as np

from recaffe.backends import Backend
from recaffe.errors import Error

#: How long a worker waits for one that has gone silent. One that exits is noticed at once.
DEFAULT_TIMEOUT_SECONDS = 300


def require_torch() -> None:
    if find_spec("torch") is None:
        raise Error('Training with several workers needs PyTorch: pip install "recaffe[torch]"')


def require_transport(on_cuda: bool) -> None:
    """Some builds of PyTorch cannot join processes, and none for Windows has NCCL."""
    require_torch()
    import torch.distributed as distributed

    if not (distributed.is_available() and distributed.is_gloo_available()):
        raise Error(
            "Training with several workers needs torch.distributed with Gloo, and this build of "
            "PyTorch lacks it."
        )
    if on_cuda and not distributed.is_nccl_available():
        raise Error(
            "Training on several GPUs needs NCCL, and this build of PyTorch lacks it, as all for "
            "Windows do. Use one GPU, with iter_size for a larger batch, or a CUDA build for Linux."
        )


def cuda_device_of(backend: Backend) -> Any:
    return backend.device if str(backend.device).startswith("cuda") else None


class Team:
    """This process's membership in a group of workers."""

    def __init__(
        self,
        rank: int,
        size: int,
        meeting_file: str | None = None,
        cuda_device: Any = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> None:
        """Meet the others: through a file on this machine, or else where `torchrun` says."""
        require_transport(cuda_device is not None)
        import torch
        import torch.distributed as distributed

        self.rank, self.size, self._has_nccl = rank, size, cuda_device is not None
        self._torch, self._distributed, self._timeout = torch, distributed, timeout
        if distributed.is_initialized():
            raise Error("This process already belongs to a group of workers.")
        limit = timedelta(seconds=timeout)
        if cuda_device is not None:
            torch.cuda.set_device(cuda_device)
        with self._watching("Could not reach the other workers"), _starting_patient_threads():
            if meeting_file is None:
                store = next(distributed.rendezvous("env://", rank, size, timeout=limit))[0]
            else:
                _prefer_loopback()
                store = distributed.FileStore(meeting_file, size)
            store.set_timeout(limit)
            distributed.init_process_group(
                "gloo" if cuda_device is None else "cpu:gloo,cuda:nccl",
                store=distributed.PrefixStore(self._agree_on_attempt(store), store),
                rank=rank,
                world_size=size,
                timeout=limit,
            )

    def start_sum(self, array: Any) -> Any:
        """Begin adding up a NumPy or PyTorch array in place. Pass the result to `wait`."""
        with self._watching():
            return self._distributed.all_reduce(self._torch.as_tensor(array), async_op=True)

    def wait(self, work: Any) -> None:
        with self._watching():
            work.wait()

    def any_of(self, *flags: bool) -> list[bool]:
        """For each flag, whether some worker has it set."""
        counts = np.array(flags, np.int32)
        self.wait(self.start_sum(counts))
        return [count > 0 for count in counts.tolist()]

    def mean_of(self, number: float) -> float:
        total = np.array([number], np.float64)
        self.wait(self.start_sum(total))
        return total.item() / self.size

    def broadcast(self, array: np.ndarray) -> None:
        """Overwrite a writable host array with rank 0's."""
        with self._watching():
            self._distributed.broadcast(self._torch.from_numpy(array), src=0)

    def gather(self, value: Any) -> list[Any]:
        """Every worker's JSON-compatible value, by rank. Nothing that arrives is unpickled."""
        text = json.dumps(value).encode()
        lengths = np.zeros(self.size, np.int64)
        lengths[self.rank] = len(text)
        self.wait(self.start_sum(lengths))
        # Each worker fills its own stretch of a buffer of zeros, so the sum holds all of them.
        texts = np.zeros(lengths.sum(), np.uint8)
        stretches = np.split(texts, np.cumsum(lengths)[:-1])
        stretches[self.rank][:] = np.frombuffer(text, np.uint8)
        self.wait(self.start_sum(texts))
        return [json.loads(stretch.tobytes()) for stretch in stretches]

    def close(self, failed: bool = False) -> None:
        """NCCL's goodbye waits for the other workers, and after a failure those may never answer.
        Its connections are then left to end with the process."""
        if self._distributed.is_initialized() and not (failed and self._has_nccl):
            self._distributed.destroy_process_group()

    def _agree_on_attempt(self, store: Any) -> str:
        """A name that only the workers now alive know.

        After a restart, torchrun's store can still hold the addresses of the workers that died,
        and its count of restarts may differ between machines. So each worker posts a fresh
        greeting, and rank 0 answers whatever greeting it finds until that worker has replied.
        """
        name = uuid.uuid4().hex
        if self.rank != 0:
            store.set(f"recaffe/greeting/{self.rank}", name)
            name = store.get(f"recaffe/answer/{name}").decode()
            store.set(f"{name}/reply/{self.rank}", "here")
            return name
        deadline = time.monotonic() + self._timeout
        for rank in range(1, self.size):
            while not store.check([f"{name}/reply/{rank}"]):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"worker {rank} never answered")
                greeting = store.get(f"recaffe/greeting/{rank}").decode()
                store.set(f"recaffe/answer/{greeting}", name)
                time.sleep(0.02)
        return name

    @contextlib.contextmanager
    def _watching(self, what: str = "Lost contact with another worker") -> Iterator[None]:
        try:
            yield
        except (RuntimeError, TimeoutError) as error:
            detail = str(error).strip().partition("\n")[0].rpartition("] ")[2].partition(". ")[0]
            raise Error(
                f"{what} (this is worker {self.rank} of {self.size}): one has died, or was silent "
                f"for {self._timeout:g} s. Its own output says why. `caffe train -resume` goes on "
                f"from the last snapshot. PyTorch reports: {detail}"
            ) from None


@contextlib.contextmanager
def _starting_patient_threads() -> Iterator[None]:
    """Threads started in this block do not preempt others when they wake (Linux's SCHED_BATCH).

    Gloo's socket thread otherwise interrupts the thread that holds its lock, and spins for a whole
    time slice. With one core for each worker, adding up 100 kB took 2.1 ms instead of 0.3 ms.
    """
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(AttributeError, OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                restore.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def _prefer_loopback() -> None:
    """Workers on one machine have no need to listen on its network."""
    with contextlib.suppress(OSError):
        for _, name in socket.if_nameindex():
            if name in ("lo", "lo0"):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
                os.environ.setdefault("NCCL_SOCKET_IFNAME", name)
