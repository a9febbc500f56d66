"""The part of the protocol that hands out arrays, for backends whose arrays are NumPy's."""

from typing import Any

import numpy as np

from recaffe.backends.tensor import Tensor
from recaffe.errors import Error


class NumpyArrays:
    xp: Any = np
    device: Any = "cpu"

    def __init__(self, dtype: Any = np.float32) -> None:
        self.dtype = dtype

    def read(self, tensor: Tensor) -> np.ndarray:
        return tensor.read_host()

    def write(self, tensor: Tensor) -> np.ndarray:
        return tensor.write_host()

    def assign(self, tensor: Tensor, array: np.ndarray) -> None:
        tensor.write_host()[...] = array

    def from_host(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(array, self.dtype if array.dtype.kind == "f" else None)

    def to_host(self, array: np.ndarray) -> np.ndarray:
        return np.asarray(array)

    def synchronize(self) -> None:
        """Every operation has finished by the time it returns."""

    def add_rows(self, rows: np.ndarray, indices: np.ndarray, total: Tensor) -> None:
        sums = total.read_host()
        np.add.at(sums, indices, rows)
        total.write_host()

    def require(self, condition: np.ndarray, message: Any) -> None:
        if not condition.all():
            raise Error(message())


def per_channel(tensor: Tensor, like: np.ndarray) -> np.ndarray:
    """A tensor with one number for each channel, shaped to broadcast against `like`."""
    return tensor.read().reshape((-1,) + (1,) * (like.ndim - 2))


def sum_by_channel(x: np.ndarray) -> np.ndarray:
    return x.sum(axis=(0, *range(2, x.ndim)), dtype=np.float64).astype(x.dtype)
