"""Batches from a list of HDF5 files, read a few megabytes at a time."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from recaffe.data.feed import Batch
from recaffe.data.turn import Shuffler, Turn
from recaffe.errors import Error, did_you_mean
from recaffe.formats.lists import read_file_list
from recaffe.schedule.values import Shape

_PIECE_BYTES = 4 << 20
# Getting one row out of a compressed chunk means unpacking it all, so take more rows at a visit.
_COMPRESSED_PIECE_BYTES = 64 << 20


class Hdf5Source:
    """Each epoch goes through the files one by one. Shuffling mixes the files, and each one's rows.

    No file stays open between batches, so a script may rewrite one, or fork.
    """

    # h5py keeps the interpreter's lock while it reads, so a thread would hide nothing.
    is_slow = False

    def __init__(
        self, path: Path, names: Sequence[str], shuffle: bool, named_in: str | None
    ) -> None:
        self._path = path
        self._files = read_file_list(path, named_in)
        self._names = list(names)
        self._shuffle = shuffle
        self._file_shuffler, self._row_shuffler = Shuffler(), Shuffler()
        with _datasets(self._files[0], names) as datasets:
            self.item_shapes: list[Shape] = [dataset.shape[1:] for dataset in datasets]
        self._row_counts: np.ndarray | None = None
        # The rows in memory: the seed that ordered them, their first position, an array per top.
        self._piece: tuple[int, int, Batch] = (0, 0, [np.empty(0)])

    def load(self, turn: Turn) -> Batch:
        batch = [np.empty((turn.batch_size, *shape), np.float32) for shape in self.item_shapes]
        filled = 0
        while filled < turn.batch_size:
            position = turn.positions[filled]
            seed, start, arrays = self._piece
            if seed != turn.seed or not start <= position < start + len(arrays[0]):
                seed, start, arrays = turn.seed, position, self._read_from(position, turn.seed)
                self._piece = seed, start, arrays
            for top, array in zip(batch, arrays, strict=True):
                rows = array[position - start :: turn.workers][: turn.batch_size - filled]
                top[filled : filled + len(rows)] = rows
            filled += len(rows)
        return batch

    def _read_from(self, position: int, seed: int) -> Batch:
        """The rows from this position of the stream on, as many as make a piece of one file."""
        counts = self._count_rows()
        epoch, offset = divmod(position, int(counts.sum()))
        files = np.arange(len(counts))
        if self._shuffle:
            files = self._file_shuffler.order(len(counts), seed, epoch)
        ends = counts[files].cumsum()
        place = int(ends.searchsorted(offset, side="right"))
        file, count = int(files[place]), int(counts[files[place]])
        first = offset - int(ends[place]) + count
        with _datasets(self._files[file], self._names) as datasets:
            self._check_shapes(datasets, self._files[file])
            if len(datasets[0]) < count:
                raise Error(f"{self._files[file]} has lost rows since the net first read it")
            end = min(first + _rows_in_a_piece(datasets), count)
            if not self._shuffle:
                return [dataset[first:end] for dataset in datasets]
            rows = self._row_shuffler.order(count, seed, epoch, file)[first:end]
            return [_gather(dataset, rows) for dataset in datasets]

    def _count_rows(self) -> np.ndarray:
        if self._row_counts is None:
            counts = []
            for file in self._files:
                with _datasets(file, self._names) as datasets:
                    self._check_shapes(datasets, file)
                    counts.append(len(datasets[0]))
            if not any(counts):
                raise Error(f"the files that {self._path} lists have no rows")
            self._row_counts = np.array(counts)
        return self._row_counts

    def _check_shapes(self, datasets: list[Any], file: Path) -> None:
        for name, dataset, shape in zip(self._names, datasets, self.item_shapes, strict=True):
            if dataset.shape[1:] != shape:
                raise Error(
                    f"{file}: the rows of {name!r} have shape {dataset.shape[1:]}, "
                    f"but in {self._files[0]} they have {shape}"
                )


@contextlib.contextmanager
def _datasets(path: Path, names: Sequence[str]) -> Iterator[list[Any]]:
    """The named datasets, checked to hold numbers and to have equally many rows."""
    import h5py

    try:
        with h5py.File(path, "r") as file:
            datasets = [file.get(name) for name in names]
            for name, dataset in zip(names, datasets, strict=True):
                if not isinstance(dataset, h5py.Dataset):
                    known = [str(key) for key in file]
                    raise Error(
                        f"{path} has no dataset {name!r}; each top is named after one of "
                        f"{known[:20]}.{did_you_mean(name, known)}"
                    )
                if dataset.dtype.kind not in "biuf" or not dataset.shape:
                    raise Error(
                        f"{path}: {name!r} must be rows of numbers, but has type {dataset.dtype} "
                        f"and shape {dataset.shape}"
                    )
                if len(dataset) != len(datasets[0]):
                    raise Error(
                        f"{path}: {name!r} has {len(dataset)} rows but {names[0]!r} has "
                        f"{len(datasets[0])}. The first axis must count the records."
                    )
            yield datasets
    except Error:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise Error(f"cannot read {path} as HDF5: {error}") from None


def _rows_in_a_piece(datasets: list[Any]) -> int:
    row_bytes = sum(math.prod(dataset.shape[1:]) * dataset.dtype.itemsize for dataset in datasets)
    compressed = any(dataset.compression and dataset.chunks[0] > 1 for dataset in datasets)
    return max((_COMPRESSED_PIECE_BYTES if compressed else _PIECE_BYTES) // max(row_bytes, 1), 1)


def _gather(dataset: Any, rows: np.ndarray) -> np.ndarray:
    """dataset[rows], reading once each stretch of the file that holds some of them."""
    row_bytes = max(math.prod(dataset.shape[1:]) * dataset.dtype.itemsize, 1)
    stretch = max((64 << 10) // row_bytes, dataset.chunks[0] if dataset.chunks else 1)
    gathered = np.empty((len(rows), *dataset.shape[1:]), dataset.dtype)
    order = rows.argsort()
    for places in np.split(order, np.flatnonzero(np.diff(rows[order] // stretch)) + 1):
        wanted = rows[places]
        gathered[places] = dataset[wanted[0] : wanted[-1] + 1][wanted - wanted[0]]
    return gathered
