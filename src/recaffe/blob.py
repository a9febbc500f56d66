"""Blob: an array of data, and the diff that the backward pass computes for it."""

import math
import operator
from typing import Any, SupportsIndex

import numpy as np

from recaffe.backends import Backend
from recaffe.backends.tensor import Shape, Tensor
from recaffe.errors import Error
from recaffe.formats.limits import MAX_AXES, MAX_ELEMENTS
from recaffe.settings import current_backend


class ShapeClock:
    """Ticks whenever one of a net's blobs changes shape, so that steady passes skip reshaping."""

    __slots__ = ("growths", "ticks")

    def __init__(self) -> None:
        self.ticks = 0
        #: How many of those changes needed new memory.
        self.growths = 0


class IntVec(list):
    """pycaffe's type for a shape: a list, which here also equals the tuple of its entries."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple) and list(self) == list(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Blob:
    """Data and diff of one shape.

    Scripts use `data`, `diff` and `shape`. Built-in layers use the tensors behind them, `values`
    and `gradient`, which stay wherever the backend keeps them, and the tuple `dims`.
    """

    def __init__(
        self,
        dims: Shape = (0,),
        backend: Backend | None = None,
        clock: ShapeClock | None = None,
        parameter: bool = False,
    ) -> None:
        backend = backend or current_backend()
        self.dims = checked_shape(dims)
        self.values = Tensor(backend, self.dims, parameter)
        self.gradient = Tensor(backend, self.dims)
        self.clock = clock or ShapeClock()

    @property
    def data(self) -> np.ndarray:
        """The data, as a live and writable array."""
        return self.values.lend()

    @property
    def diff(self) -> np.ndarray:
        """The diff, as a live and writable array."""
        return self.gradient.lend()

    @property
    def shape(self) -> IntVec:
        return IntVec(self.dims)

    @property
    def count(self) -> int:
        return self.values.count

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

        While the new shape fits in the blob's memory the contents survive; otherwise data and diff
        are new zeros, and arrays taken earlier no longer follow the blob. A blob of a million
        numbers or more that shrinks to a sixteenth gives the rest back, unless an array is held.
        """
        if len(dims) == 1 and np.ndim(dims[0]) == 1:
            dims = tuple(dims[0])
        if dims == self.dims:
            return
        shape = checked_shape(dims)
        try:
            self._take_shape(shape)
        except BaseException:  # Ctrl-C must not leave the blob with two shapes.
            self.clock.growths += 1
            self._take_shape(shape)
            raise

    def _take_shape(self, shape: Shape) -> None:
        self.dims = shape
        self.clock.ticks += 1
        for tensor in (self.values, self.gradient):
            storage = tensor.storage
            tensor.resize(shape)
            self.clock.growths += tensor.storage is not storage

    def axis(self, axis: int, field: str = "axis") -> int:
        """`axis` counted from the front. `field` names it in the error if there is no such axis."""
        if not -len(self.dims) <= axis < len(self.dims):
            raise Error(f"{field} is {axis}, but the blob has {len(self.dims)} axes: {self.dims}")
        return axis % len(self.dims)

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


def checked_shape(dims: Any) -> Shape:
    """`dims` as a tuple of Python integers, or an error that says why no blob can have it."""
    try:
        shape = tuple(operator.index(dim) for dim in dims)
    except TypeError:
        raise TypeError(f"a shape is made of integers, not {tuple(dims)!r}") from None
    if len(shape) > MAX_AXES:
        raise Error(f"a blob can have at most {MAX_AXES} axes, not {len(shape)}")
    if any(dim < 0 for dim in shape):
        raise Error(f"a blob cannot have the shape {shape}: a size is negative")
    # Empty axes are left out, so that no product of some of the sizes overflows either.
    if math.prod(dim for dim in shape if dim) > MAX_ELEMENTS:
        raise Error(f"a blob of shape {shape} would exceed the limit of {MAX_ELEMENTS:,} elements")
    return shape
