"""A storage seen with a shape: what layers pass to a backend, and compute on themselves."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from recaffe.backends.storage import Storage

if TYPE_CHECKING:
    from recaffe.backends.protocol import Backend

#: An array of the backend's namespace, `Backend.xp`: NumPy's, or PyTorch's on some device.
Array = Any
Shape = tuple[int, ...]
#: Room for this many numbers or more is given back once no more than a sixteenth of it is in use.
_LARGE = 1 << 20


class Tensor:
    """A blob's data, or its diff, or a layer's private buffer.

    Light maths reads arrays, computes with `backend.xp`, and assigns the result:

        top.assign(xp.abs(bottom.read()))

    The `*_host` methods give NumPy arrays on every backend. On a GPU they wait for the device, so
    they are for what cannot be done there: reading files, sorting boxes.
    """

    __slots__ = ("backend", "count", "in_training", "part_of", "shape", "storage")

    def __init__(self, backend: Backend, shape: Shape = (0,), parameter: bool = False) -> None:
        self.backend = backend
        self.shape = shape
        self.count = math.prod(shape)
        self.storage = Storage(self.count, backend.dtype, parameter)
        #: A plan's hint: these weights change at every step, so nothing is worth keeping for them.
        self.in_training = False
        #: A plan's hint: these values will be copied to that tensor, from that channel on.
        self.part_of: tuple[Tensor, int] | None = None

    def resize(self, shape: Shape) -> None:
        """Take a new shape. Within the capacity the contents survive; beyond it they are zeros.

        A large capacity shrinks to fit a far smaller shape, unless user code holds an array.
        """
        self.shape = shape
        self.count = math.prod(shape)
        old = self.storage
        if self.count > old.capacity:
            self.storage = Storage(self.count, old.dtype, old.parameter)
        elif old.capacity >= max(_LARGE, 16 * self.count) and not (old.held or old.parameter):
            smaller = Storage(self.count, old.dtype)
            if not (old.is_zero or old.dropped):
                smaller.write_host()[:] = old.read_host()[: self.count]
            self.storage = smaller

    def viewed(self, shape: Shape) -> Tensor:
        """The same numbers under another shape of the same count, until either is resized."""
        if shape == self.shape:
            return self
        assert math.prod(shape) == self.count
        view = Tensor.__new__(Tensor)
        view.backend, view.storage, view.count = self.backend, self.storage, self.count
        view.shape, view.in_training, view.part_of = shape, self.in_training, None
        return view

    @property
    def version(self) -> int:
        """A number that changes whenever the contents may have, for caching what they yield."""
        self.storage.notice_user_writes()
        return self.storage.version

    def read(self) -> Array:
        """The contents, in whatever memory order they have. Do not write to the array, or keep it
        beyond the call to the layer: the tensor's next contents will appear in it."""
        return self.backend.read(self)

    def write(self) -> Array:
        """A C-contiguous array with undefined contents, which the caller must fill completely."""
        return self.backend.write(self)

    def assign(self, array: Array) -> None:
        """Copy `array` in, reshaped if it has this many elements and broadcast if not."""
        if tuple(array.shape) != self.shape and math.prod(array.shape) == self.count:
            array = array.reshape(self.shape)
        self.backend.assign(self, array)

    def accumulate(self, array: Array) -> None:
        """Add `array`, which has this many elements."""
        array = array.reshape(self.shape)
        self.assign(array if self.storage.is_zero else self.read() + array)

    def clear(self) -> None:
        """Become zeros. This costs nothing until they are read."""
        self.storage.clear()

    def read_host(self) -> np.ndarray:
        """The contents as a C-contiguous NumPy array, under the same terms as `read`."""
        return self.storage.read_host()[: self.count].reshape(self.shape)

    def write_host(self) -> np.ndarray:
        """As `write`, but always NumPy."""
        return self.storage.write_host()[: self.count].reshape(self.shape)

    def assign_host(self, array: np.ndarray) -> None:
        """Copy in a NumPy array of any numeric type that has this many elements."""
        np.copyto(self.write_host(), np.reshape(array, self.shape), casting="unsafe")

    def lend(self) -> np.ndarray:
        """A live, writable NumPy view for user code."""
        return self.storage.lend()[: self.count].reshape(self.shape)
