"""Blob: an array of data, and the diff that the backward pass computes for it."""

import math
import operator
from typing import Any, SupportsIndex

import numpy as np

from recaffe.backends import Backend
from recaffe.backends.storage import Storage
from recaffe.errors import Error, warn
from recaffe.formats.limits import MAX_AXES, MAX_ELEMENTS
from recaffe.schedule.values import Shape
from recaffe.settings import current_backend
from recaffe.tensor import Tensor


class IntVec(list):
    """pycaffe's type for a shape: a list, which here also equals the tuple of its entries."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Blob:
    """Data and diff of one shape.

    Scripts use `data`, `diff` and `shape`. Built-in layers use the tuple `dims` and, unless they
    are lowered, the tensors `values` and `gradient`, which stay wherever the backend keeps them.
    A shape that is known to pass `checked_shape` may be assigned to `dims`.
    """

    def __init__(
        self, dims: Shape = (0,), backend: Backend | None = None, parameter: bool = False
    ) -> None:
        self.backend = backend or current_backend()
        self.dims = checked_shape(dims)
        self.data_storage = Storage(self.backend.dtype, parameter)
        self.diff_storage = Storage(self.backend.dtype)

    @property
    def data(self) -> np.ndarray:
        """The data, as a live and writable array."""
        dims = self.dims
        return self.data_storage.lend(math.prod(dims)).reshape(dims)

    @data.setter
    def data(self, array: np.ndarray) -> None:
        self._refuse_assignment("data", array)

    @property
    def diff(self) -> np.ndarray:
        """The diff, as a live and writable array."""
        dims = self.dims
        return self.diff_storage.lend(math.prod(dims)).reshape(dims)

    @diff.setter
    def diff(self, array: np.ndarray) -> None:
        self._refuse_assignment("diff", array)

    @property
    def values(self) -> Tensor:
        return Tensor(self.backend, self.dims, self.data_storage)

    @property
    def gradient(self) -> Tensor:
        return Tensor(self.backend, self.dims, self.diff_storage)

    @property
    def shape(self) -> IntVec:
        return IntVec(self.dims)

    @property
    def count(self) -> int:
        return math.prod(self.dims)

    @property
    def num(self) -> int:
        return self._legacy_dim(0)

    @property
    def channels(self) -> int:
        return self._legacy_dim(1)

    @property
    def height(self) -> int:
        return self._legacy_dim(2)

    @property
    def width(self) -> int:
        return self._legacy_dim(3)

    def reshape(self, *dims: Any) -> None:
        """Take a new shape, given as numbers or as one sequence of them.

        While the new shape fits in the memory the contents survive; otherwise data and diff are
        new zeros, and arrays taken earlier no longer follow the blob.
        """
        if len(dims) == 1:
            if type(dims[0]) is tuple:
                dims = dims[0]
            elif np.ndim(dims[0]) == 1:
                dims = tuple(dims[0])
        if dims != self.dims:
            self.dims = checked_shape(dims)  # The storages grow when they are next used.

    def axis(self, axis: int, field: str = "axis") -> int:
        """`axis` counted from the front. `field` names it in the error if there is no such axis."""
        if not -len(self.dims) <= axis < len(self.dims):
            raise Error(f"{field} is {axis}, but the blob has {len(self.dims)} axes: {self.dims}")
        return axis % len(self.dims)

    def _refuse_assignment(self, side: str, array: object) -> None:
        """`blob.data *= 2` ends by assigning the blob's own array, and has done its work."""
        if isinstance(array, np.ndarray):
            own = getattr(self, side)
            if array.__array_interface__ == own.__array_interface__:
                return
        raise AttributeError(
            f"a blob's {side} cannot be replaced. Copy into it: blob.{side}[...] = array. For "
            "another shape, first call blob.reshape(*array.shape)."
        )

    def _legacy_dim(self, axis: int) -> int:
        if len(self.dims) > 4:
            raise Error(
                f"num, channels, height and width need at most 4 axes, but the blob's shape is "
                f"{self.dims}. Use `shape`."
            )
        return self.dims[axis] if axis < len(self.dims) else 1

    def __repr__(self) -> str:
        return f"<Blob of shape {self.dims}>"


class BlobVec(list[Blob]):
    """pycaffe's list of blobs."""

    def add_blob(self, *dims: SupportsIndex) -> None:
        """Append a parameter of this shape, filled with zeros."""
        self.append(Blob(checked_shape(dims), parameter=True))

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(value, np.ndarray) and not isinstance(index, slice):
            advice = f"Copy into the blob: [{index}].data[...] = array."
            if isinstance(old := self[index], Blob) and old.data_storage.parameter:
                raise TypeError(f"a parameter is a blob, not an array. {advice}")
            warn(f"putting an array in a list of blobs does not change the net. {advice}")
        super().__setitem__(index, value)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("data", "diff"):
            warn(
                f"a list of blobs has no {name}, so this does not change the net. Copy into one of "
                f"them: [0].{name}[...] = array."
            )
        super().__setattr__(name, value)


def checked_shape(dims: Any) -> Shape:
    """`dims` as a tuple of Python integers, or an error that says why no blob can have it."""
    if type(dims) is tuple and len(dims) <= MAX_AXES:  # A short cut for what layers give.
        count = 1
        for size in dims:
            count *= size if type(size) is int and size > 0 else 0
        if 0 < count <= MAX_ELEMENTS:
            return dims
    try:
        shape = tuple(map(operator.index, dims))
    except TypeError:
        raise TypeError(f"a shape is made of integers, not {tuple(dims)!r}") from None
    if len(shape) > MAX_AXES:
        raise Error(f"a blob can have at most {MAX_AXES} axes, not {len(shape)}")
    if shape and min(shape) < 0:
        raise Error(f"a blob cannot have the shape {shape}: a size is negative")
    # Empty axes are left out, so that no product of some of the sizes overflows either.
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise Error(f"a blob of shape {shape} would exceed the limit of {MAX_ELEMENTS:,} elements")
    return shape
