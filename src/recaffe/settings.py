"""The choices that hold for the whole process: backend, random seed and place among workers."""

import os
from dataclasses import dataclass

import numpy as np

from recaffe.backends import Backend, default_backend, get_backend


@dataclass
class Settings:
    #: The backend that `set_mode_gpu` chose. Nets move to it at their next pass.
    backend: Backend | None = None
    #: This process's index among the data-parallel workers, and their number.
    rank: int = 0
    workers: int = 1
    #: The root of every random stream, once a seed has been set.
    seeds: "np.random.SeedSequence | None" = None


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
