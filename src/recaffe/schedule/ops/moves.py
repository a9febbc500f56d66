"""Ops that only move numbers."""

import math
from typing import Any

from recaffe.schedule.ops.base import Op, Shapes, Values, require, require_alike, require_count
from recaffe.schedule.values import Shape, Value


class View(Op):
    """The same elements in the same order, under another shape."""

    x: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_count(math.prod(shapes[self.x]), shapes, self.y)


class Copy(Op):
    """x in another buffer, and perhaps in another layout."""

    x: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.x, self.y)


class Concat(Op):
    parts: Values
    axis: int
    #: Whether the parts may be left as strided views into y. A backward pass needs them dense.
    holds_parts: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        axis, whole, parts = self.axis, shapes[self.y], [shapes[part] for part in self.parts]
        around = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in (whole, *parts)}
        fits = len(around) == 1 and axis < len(whole)
        require(fits and sum(shape[axis] for shape in parts) == whole[axis], *parts, whole)


class Crop(Op):
    """The box of x that begins at `starts`. `transposed`, x is the box, and the rest of y is 0."""

    x: Value
    starts: Shape
    transposed: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        whole, box = (shapes[each] for each in (self.x, self.y)[:: -1 if self.transposed else 1])
        require(len(whole) == len(box) == len(self.starts), whole, box)
        ends = zip(self.starts, box, whole, strict=True)
        require(all(0 <= start <= size - length for start, length, size in ends), whole, box)


class Permute(Op):
    """x seen with the shape `view`, if there is one, with those axes put in `order`."""

    x: Value
    order: Shape
    view: Shape | None = None
    #: Whether the view only splits the channels in two, and the order only swaps those.
    shuffles_channels: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        view = shapes[self.x] if self.view is None else self.view
        require(sorted(self.order) == list(range(len(view))), view)
        require_count(math.prod(view), shapes, self.x, self.y)
        if self.shuffles_channels:
            require_alike(shapes, self.x, self.y)
            require(view[:1] + view[3:] == shapes[self.x][:1] + shapes[self.x][2:], view)


class Take(Op):
    """The elements of each plane of x at flat `indices`, and 0 where those are -1."""

    x: Value
    indices: Value
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_alike(shapes, self.indices, self.y)
        require(shapes[self.x][:2] == shapes[self.y][:2], shapes[self.x], shapes[self.y])


class Constant(Op):
    """A NumPy array that depends on sizes at most."""

    array: Any
    y: Value

    def check(self, shapes: Shapes) -> None:
        require_count(self.array.size, shapes, self.y)
