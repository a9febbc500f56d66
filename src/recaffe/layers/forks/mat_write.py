"""MatWrite, with which DeepLab's test nets save their results for MATLAB."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.formats.files import atomic_file, resolve
from recaffe.formats.lists import read_lines
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.data_files import saved_numbers
from recaffe.layers.forks.shapes import check_positive

# Level 5 of the MAT-file format: the types of its elements, and the class of float32 arrays.
_INT8, _INT32, _UINT32, _SINGLE, _MATRIX, _SINGLE_CLASS = 1, 5, 6, 7, 14, 7
_HEADER = b"MATLAB 5.0 MAT-file".ljust(116) + bytes(8) + b"\x00\x01IM"


@register("MatWrite")
class MatWrite(Layer):
    """Saves bottom i as the array `data`, of (W, H, C, N), in `{prefix}{name}_blob_{i}.mat`.

    The name is the next line of `source`, or else `iter_` and the number of the pass.
    """

    fields = ("mat_write_param",)
    bottom_count = Count(1, None)
    top_count = Count(0, 0)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.mat_write_param
        check_positive(period=param.period)
        self._folder, self._passes = Path.cwd(), 0
        self._names: list[str] | None = None
        if param.source:
            path = resolve(param.source, self.place.path)
            names = [line.split()[0] for _, line in read_lines(path)]
            if not 0 <= param.strip < min(map(len, names), default=0):
                raise Error(f"{path} must list names that are longer than strip, {param.strip}")
            self._names = [name[: len(name) - param.strip] for name in names]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom:
            if len(blob.dims) > 4 or blob.count >= 2**29:
                raise Error(f"it saves at most 4 axes and 2 GB, but a bottom is {blob.dims}")

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.mat_write_param
        if not self.context.allow_python:
            raise Error("it would write files. Pass allow_python if you trust this net.")
        if self._passes % param.period == 0 and not self.context.rank:
            if self._names is not None and self._passes >= len(self._names):
                raise Error(f"{param.source} has only {len(self._names)} names, one for each pass")
            name = f"iter_{self._passes}" if self._names is None else self._names[self._passes]
            for index, blob in enumerate(bottom):
                path = self._folder / f"{param.prefix}{name}_blob_{index}.mat"
                with atomic_file(path) as staged:
                    staged.write_bytes(_mat_file(blob.values.read_host()))
        self._passes += 1

    def state(self) -> Any:
        return {"passes": self._passes}

    def restore_state(self, state: Any) -> None:
        (self._passes,) = saved_numbers(state, "passes")


def _mat_file(array: np.ndarray) -> bytes:
    """MATLAB's first axis is the fastest, so the axes are listed in reverse and no value moves."""
    dims = (*array.shape, 1, 1, 1, 1)[:4][::-1]
    parts = (
        _element(_UINT32, struct.pack("<2I", _SINGLE_CLASS, 0)),
        _element(_INT32, struct.pack("<4i", *dims)),
        _element(_INT8, b"data"),
        _element(_SINGLE, array.astype("<f4").tobytes()),
    )
    return _HEADER + _element(_MATRIX, b"".join(parts))


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("<2I", kind, len(content)) + content + bytes(-len(content) % 8)
