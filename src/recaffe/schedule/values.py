"""Values, and the terms that elementwise maths makes of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

Shape = tuple[int, ...]
#: An array of a backend's namespace: NumPy's, or PyTorch's on some device.
Array = Any
T = TypeVar("T")

#: Element types. `FLOAT` has the backend's precision, which is float32 outside the tests.
FLOAT, INDEX = "float", "index"
#: Storing to this type rounds to a whole number from 0 to 255.
BYTE = "uint8"


def _operator(function: str, swapped: bool = False) -> Callable[[Term, Any], Term]:
    def apply(self: Term, other: Any) -> Term:
        return Apply(function, *((other, self) if swapped else (self, other)))

    return apply


class Term:
    """An elementwise expression. Arithmetic on terms and numbers builds larger ones."""

    __slots__ = ()
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("less", True), _operator("less_equal", True)
    __and__ = _operator("both")

    def __neg__(self) -> Term:
        return Apply("negative", self)

    def __invert__(self) -> Term:
        return Apply("unless", self)

    def __abs__(self) -> Term:
        return Apply("abs", self)

    def __bool__(self) -> bool:
        raise TypeError("a term has no value until it runs: use `where`")


class Apply(Term):
    """A function of terms and numbers."""

    __slots__ = ("arguments", "function")

    def __init__(self, function: str, *arguments: Any) -> None:
        self.function, self.arguments = function, arguments


class Value(Term):
    """An array that is written once. Its rank is fixed; `size` gives its shape of the moment."""

    __slots__ = ("dtype", "rank", "size")

    def __init__(self, size: Callable[[], Shape], rank: int, dtype: str = FLOAT) -> None:
        self.size, self.rank, self.dtype = size, rank, dtype

    @classmethod
    def of_shape(cls, *shape: int) -> Value:
        return cls(lambda: shape, len(shape))

    def alike(self, dtype: str | None = None) -> Value:
        """A new value of the same shape."""
        return Value(self.size, self.rank, dtype or self.dtype)


class Late(Generic[T]):
    """An attribute or number that depends on sizes, and so is found only when they are bound."""

    __slots__ = ("find",)

    def __init__(self, find: Callable[[], T]) -> None:
        self.find = find


def late(find: Callable[[], T]) -> T:
    """A `Late`, typed as what a bound op holds in its place."""
    return Late(find)  # type: ignore[return-value]


def found(held: T) -> T:
    """An attribute as it is at the present sizes, whether or not it is `Late`."""
    return held.find() if isinstance(held, Late) else held


class Argument:
    """A few numbers that Python sets before each run, such as a seed or the learning rate."""

    __slots__ = ("array", "name")

    def __init__(self, name: str, count: int, dtype: Any) -> None:
        self.name, self.array = name, np.zeros(count, dtype)
