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
        _check_parts(shapes[self.y], [shapes[part] for part in self.parts], self.axis)


class Slice(Op):
    """The reverse of a `Concat`."""

    output_names = ("pieces",)
    x: Value
    axis: int
    pieces: Values

    def check(self, shapes: Shapes) -> None:
        _check_parts(shapes[self.x], [shapes[piece] for piece in self.pieces], self.axis)


class Shuffle(Op):
    """Join the parts along axis 1, interleave its `groups`, and cut it into the pieces.

    Channel j of group i becomes channel j * groups + i.
    """

    output_names = ("pieces",)
    parts: Values
    groups: int
    pieces: Values

    def check(self, shapes: Shapes) -> None:
        parts, pieces = ([shapes[value] for value in side] for side in (self.parts, self.pieces))
        require(all(len(shape) > 1 for shape in parts), *parts)
        whole = (parts[0][0], sum(shape[1] for shape in parts), *parts[0][2:])
        require(self.groups > 0 and whole[1] % self.groups == 0, whole)
        _check_parts(whole, parts, 1)
        _check_parts(whole, pieces, 1)


def _check_parts(whole: Shape, parts: list[Shape], axis: int) -> None:
    around = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in (whole, *parts)}
    fits = len(around) == 1 and axis < len(whole)
    require(fits and sum([shape[axis] for shape in parts]) == whole[axis], *parts, whole)


class Tile(Op):
    """`tiles` copies of x, joined along an axis. `transposed`, the sum of that many parts of x."""

    x: Value
    axis: int
    tiles: int
    transposed: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        one, whole = (shapes[each] for each in (self.x, self.y)[:: -1 if self.transposed else 1])
        tiled = [size * (self.tiles if axis == self.axis else 1) for axis, size in enumerate(one)]
        require(self.axis < len(one) and tuple(tiled) == whole, one, whole)


class Resize(Op):
    """Images at another size: bilinear with aligned corners, or with each pixel repeated.

    `transposed`, it is the gradient of that resizing from y to x.
    """

    x: Value
    nearest: bool
    transposed: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        old, new = (shapes[each] for each in (self.x, self.y)[:: -1 if self.transposed else 1])
        require(len(old) == len(new) == 4 and old[:2] == new[:2], old, new)
        for a, b in zip(old[2:], new[2:], strict=True):
            require(b == 0 if a == 0 else not (self.nearest and b % a), old, new)


class Crop(Op):
    """The box of x that begins at `starts`. `transposed`, x is the box, and the rest of y is 0."""

    x: Value
    starts: Shape
    transposed: bool = False
    y: Value

    def check(self, shapes: Shapes) -> None:
        whole, box = (shapes[each] for each in (self.x, self.y)[:: -1 if self.transposed else 1])
        check_box(whole, box, self.starts)


def check_box(whole: Shape, box: Shape, starts: Shape) -> None:
    require(len(whole) == len(box) == len(starts), whole, box)
    ends = zip(starts, box, whole, strict=True)
    require(all(0 <= start <= size - length for start, length, size in ends), whole, box)


class Permute(Op):
    """x seen with the shape `view`, if there is one, with those axes put in `order`."""

    x: Value
    order: Shape
    view: Shape | None = None
    y: Value

    def check(self, shapes: Shapes) -> None:
        view = shapes[self.x] if self.view is None else self.view
        require(sorted(self.order) == list(range(len(view))), view)
        require_count(math.prod(view), shapes, self.x, self.y)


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
