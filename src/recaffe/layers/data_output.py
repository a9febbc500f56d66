"""HDF5Output, which writes what passes through a net to a file."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.data_files import saved_numbers

_DATASETS = ("data", "label")
_CHUNK_BYTES = 64 << 10
_SPARE_BYTES = 1 << 20


@register("HDF5Output")
class Hdf5Output(Layer):
    """Appends its two bottoms to the datasets `data` and `label`, padded with 1s to four axes.

    The first forward pass replaces the file. It is closed, and can be read, after each pass.
    """

    bottom_count = Count(2, 2)
    top_count = Count(0, 0)
    fields = ("hdf5_output_param",)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        name = self.param.hdf5_output_param.file_name
        if not name or "\0" in name:
            raise Error("set file_name in hdf5_output_param to the path of a file")
        self._path = Path(name).absolute()
        if self.context.rank:
            self._path = self._path.with_name(f"{self._path.name}.{self.context.rank}")
        self._rows = 0

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if _padded(bottom[0].dims)[0] != _padded(bottom[1].dims)[0]:
            raise Error(
                f"its bottoms must agree in axis 0, but are {bottom[0].dims} and {bottom[1].dims}"
            )

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if not self.context.allow_python:
            raise Error(f"it would write {self._path}. Pass allow_python if you trust this net.")
        import h5py

        arrays = [blob.values.read_host().reshape(_padded(blob.dims)) for blob in bottom]
        if not all(array.size for array in arrays):
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # The HDF5 library can crash, and spoil the earlier rows, when a write fails.
            needed = sum(array.nbytes for array in arrays) + _SPARE_BYTES
            if shutil.disk_usage(self._path.parent).free < needed:
                raise Error(f"cannot write {self._path}: the disk is full")
            if not self._path.exists():
                self._rows = 0
            with h5py.File(self._path, "r+" if self._rows else "w") as file:
                self._append(file, arrays)
        except Error:
            raise
        except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
            raise Error(f"cannot write {self._path}: {error}") from None
        self._rows += len(arrays[0])

    def _append(self, file: Any, arrays: list[np.ndarray]) -> None:
        for name, array in zip(_DATASETS, arrays, strict=True):
            item = array.shape[1:]
            if not self._rows:
                chunks = (max(_CHUNK_BYTES // array[0].nbytes, 1), *item)
                file.create_dataset(name, (0, *item), "f4", maxshape=(None, *item), chunks=chunks)
            elif file[name].shape[1:] != item:
                raise Error(
                    f"the rows of {name!r} in {self._path} have shape {file[name].shape[1:]}, "
                    f"so rows of shape {item} cannot be added"
                )
        for name, array in zip(_DATASETS, arrays, strict=True):
            # After a resume this also drops the rows written since the snapshot.
            file[name].resize(self._rows + len(array), axis=0)
            file[name][self._rows :] = array

    def state(self) -> Any:
        return {"rows": self._rows}

    def restore_state(self, state: Any) -> None:
        (self._rows,) = saved_numbers(state, "rows")


def _padded(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape + (1,) * (4 - len(shape))
