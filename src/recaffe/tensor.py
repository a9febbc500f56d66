"""A storage seen with a shape: what a layer that is not lowered computes on."""

import math

import numpy as np

from recaffe.backends import Backend
from recaffe.backends.storage import Storage
from recaffe.schedule.values import Array, Shape


class Tensor:
    """A blob's data, or its diff, or a layer's private buffer.

    A layer reads arrays, computes with `backend.xp`, and assigns the result:

        top.assign(xp.abs(bottom.read()))

    The `*_host` methods give NumPy arrays on every backend. On a GPU they wait for the device, so
    they are for what cannot be done there: reading files, sorting boxes.
    """

    __slots__ = ("backend", "shape", "storage")

    def __init__(self, backend: Backend, shape: Shape = (0,), storage: Storage | None = None):
        self.backend = backend
        self.shape = shape
        self.storage = storage or Storage(backend.dtype)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def is_zero(self) -> bool:
        """Whether the contents are known to be zeros, without looking at them."""
        return not self.storage.current

    def resize(self, shape: Shape) -> None:
        """For a private buffer. Within the capacity the contents survive; beyond it they are 0."""
        self.shape = shape

    def viewed(self, shape: Shape) -> "Tensor":
        """The same numbers under another shape of the same count."""
        assert math.prod(shape) == self.count
        return Tensor(self.backend, shape, self.storage)

    def read(self) -> Array:
        """The contents, in whatever memory order they have. Do not write to the array, or keep it
        beyond the call to the layer: the tensor's next contents will appear in it."""
        return self.backend.read(self.storage, self.shape)

    def write(self) -> Array:
        """A C-contiguous array with undefined contents, which the caller must fill completely."""
        return self.backend.write(self.storage, self.shape)

    def assign(self, array: Array) -> None:
        """Copy `array` in, reshaped if it has this many elements and broadcast if not."""
        if tuple(array.shape) != self.shape and math.prod(array.shape) == self.count:
            array = array.reshape(self.shape)
        self.backend.assign(self.storage, self.shape, array)
        self.storage.publish()

    def accumulate(self, array: Array) -> None:
        """Add `array`, which has this many elements."""
        array = array.reshape(self.shape)
        self.assign(array if self.is_zero else self.read() + array)

    def add_rows(self, indices: Array, rows: Array) -> None:
        """self[indices[i]] += rows[i] along axis 0, repeats included. The indices are checked."""
        self.backend.add_rows(self.storage, self.shape, indices, rows)

    def clear(self) -> None:
        """Become zeros. This costs nothing until they are read."""
        self.storage.clear()

    def read_host(self) -> np.ndarray:
        """The contents as a C-contiguous NumPy array, under the same terms as `read`."""
        count = math.prod(self.shape)
        return self.storage.read(count).array[:count].reshape(self.shape)

    def write_host(self) -> np.ndarray:
        """As `write`, but always NumPy."""
        count = math.prod(self.shape)
        return self.storage.overwrite(count).array[:count].reshape(self.shape)

    def assign_host(self, array: np.ndarray) -> None:
        """Copy in a NumPy array of any numeric type that has this many elements."""
        array = np.asarray(array).reshape(self.shape)
        self.write_host()[...] = array
