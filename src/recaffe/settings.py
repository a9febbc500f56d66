"""The choices that hold for the whole process: backend, random seed and place among workers."""

import os
import threading
from dataclasses import dataclass, field

import numpy as np

from recaffe.backends import Backend, default_backend, get_backend


class _PerThread(threading.local):
    #: What `set_device` chose, in a thread other than the main one.
    gpu: Backend | None = None


@dataclass
class Settings:
    #: In GPU mode, the backend of the threads that have no GPU of their own.
    shared_backend: Backend | None = None
    #: The GPU of those threads, and whether it is the main thread that chose it.
    device_id: int = 0
    main_has_chosen: bool = False
    thread: _PerThread = field(default_factory=_PerThread)
    #: This process's index among the data-parallel workers, and their number.
    rank: int = 0
    workers: int = 1
    #: The root of every random stream, once a seed has been set.
    seeds: "np.random.SeedSequence | None" = None

    @property
    def backend(self) -> Backend | None:
        """This thread's in GPU mode, and else None. Nets move to it at their next pass."""
        shared = self.shared_backend
        return shared and (self.thread.gpu or shared)

    @backend.setter
    def backend(self, backend: Backend | None) -> None:
        self.shared_backend, self.thread.gpu = backend, None


settings = Settings()


def current_backend() -> Backend:
    """The backend of the current mode; in CPU mode, the one that `CAFFE_BACKEND` names."""
    if (backend := settings.backend) is not None:
        return backend
    name = os.environ.get("CAFFE_BACKEND")
    return get_backend(name) if name else default_backend()


def set_random_seed(seed: int) -> None:
    """Make the weights, masks and crops of every net built from now on repeatable."""
    settings.seeds = np.random.SeedSequence(int(seed) % 2**64)


def next_seed() -> int:
    """A seed for one net: the next from `set_random_seed`'s stream, or else from the system."""
    if settings.seeds is None:  # A trained net then never has to import NumPy's generators.
        return int.from_bytes(os.urandom(8), "little")
    return int(settings.seeds.spawn(1)[0].generate_state(1, np.uint64)[0])
