"""Which records make up a batch, and the random numbers that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

_DRAWS_PER_RECORD = 3


@dataclass(frozen=True)
class Turn:
    """One worker's share of the records from `position` on. Workers take them in rotation."""

    seed: int
    position: int
    batch_size: int
    rank: int = 0
    workers: int = 1

    @property
    def positions(self) -> range:
        return range(self.position + self.rank, self._end, self.workers)

    @property
    def _end(self) -> int:
        return self.position + self.batch_size * self.workers

    def following(self) -> "Turn":
        return Turn(self.seed, self._end, self.batch_size, self.rank, self.workers)

    def draws(self) -> np.ndarray:
        """Three non-negative random integers for each record, which depend on its position only."""
        stream = np.random.PCG64(_seed_sequence(self.seed))
        stream.advance(self.position * _DRAWS_PER_RECORD)
        raw = stream.random_raw((self.batch_size * self.workers, _DRAWS_PER_RECORD))
        return (raw[self.rank :: self.workers] >> 1).view(np.int64)

    def record_stream(self, index: int) -> "np.random.Generator":
        """Any number of draws for one of the turn's records, which depend on its position only."""
        return _stream(self.seed, self.positions[index], 1)

    def period_stream(self, batches: int) -> "np.random.Generator":
        """Draws that all workers share, and that stay the same for this many batches."""
        return _stream(self.seed, self.position // (self.batch_size * self.workers * batches), 2)


def _stream(seed: int, *key: int) -> "np.random.Generator":
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


@lru_cache(maxsize=64)
def _seed_sequence(seed: int) -> "np.random.SeedSequence":
    return np.random.SeedSequence(seed)


class Shuffler:
    """Random orders, each fixed by a seed and a key such as the epoch. The last one is kept."""

    def __init__(self) -> None:
        self._last: tuple[tuple[int, ...], np.ndarray] | None = None

    def order(self, count: int, seed: int, *key: int) -> np.ndarray:
        if self._last is None or self._last[0] != (count, seed, *key):
            self._last = (count, seed, *key), _stream(seed, *key).permutation(count)
        return self._last[1]

    def indices(self, positions: Sequence[int], count: int, seed: int) -> np.ndarray:
        """The record at each position, when every epoch visits `count` records in a new order."""
        epochs, offsets = np.divmod(np.asarray(positions), count)
        met = dict.fromkeys(epochs.tolist())
        return np.concatenate([self.order(count, seed, e)[offsets[epochs == e]] for e in met])
