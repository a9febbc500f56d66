"""Cutting arrays of any length into a net's batches, and joining the results again."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike


def padded_batches(arrays: Mapping[str, ArrayLike], size: int) -> Iterator[dict[str, np.ndarray]]:
    """`size` items of each array at a time. Zeros fill up the last batch."""
    whole = {name: np.asarray(array) for name, array in arrays.items()}
    for first in range(0, len(next(iter(whole.values()))), size):
        yield {name: _padded(array[first : first + size], size) for name, array in whole.items()}


def _padded(items: np.ndarray, size: int) -> np.ndarray:
    if len(items) == size:
        return items
    return np.concatenate([items, np.zeros((size - len(items), *items.shape[1:]), items.dtype)])


class Gatherer:
    """Copies of some blobs, batch after batch."""

    def __init__(self, names: Iterable[str], batch_size: int) -> None:
        self.parts: dict[str, list[np.ndarray]] = {name: [] for name in names}
        self.batch_size = batch_size

    def add(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, parts in self.parts.items():
            if arrays[name].ndim == 0:
                raise TypeError(
                    f"{name!r} is one number for a whole batch, so there is nothing to join. "
                    "Call `forward` on each batch, or use a net without that output."
                )
            parts.append(arrays[name].copy())

    def joined(self, count: int) -> dict[str, np.ndarray]:
        """Each blob's rows for the first `count` items, without those that padding gave."""
        return {name: self._join(parts, count) for name, parts in self.parts.items()}

    def _join(self, parts: list[np.ndarray], count: int) -> np.ndarray:
        if not parts:
            return np.zeros(0, np.float32)
        rows = np.concatenate(parts)
        rows_per_item, rest = divmod(len(parts[0]), self.batch_size)
        # Rows that do not go with items, such as detections, cannot be told from the padding's.
        regular = rest == 0 and all(len(part) == len(parts[0]) for part in parts)
        return rows[: count * rows_per_item] if regular else rows
