"""Joining blobs, cutting them, and combining them element by element."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.lowering import Lowering, like
from recaffe.schedule import ops
from recaffe.schedule.formula import affine, equal, maximum, where
from recaffe.schedule.values import Value, late

_MOST_TERMS = 8


def _written_axis(param: Any, old_field: str) -> int:
    if not param.HasField(old_field):
        return param.axis
    if param.HasField("axis"):
        raise Error(f"give either axis or {old_field}, not both")
    return getattr(param, old_field)


def _pieces(g: Lowering, whole: Value, parts: Blobs, axis: int) -> list[Value]:
    """As a `Slice` gives them, but each by an op that can be dropped if nobody wants it."""

    def piece(index: int) -> Value:
        def starts() -> tuple[int, ...]:
            before = sum(part.dims[axis] for part in parts[:index])
            return tuple(before * (each == axis) for each in range(whole.rank))

        return g.op(ops.Crop, like(parts[index]), x=whole, starts=late(starts))

    return [piece(index) for index in range(len(parts))]


@register("Concat")
class Concat(Layer):
    """The bottoms joined along `axis`. They must agree on every other axis."""

    fields = ("concat_param",)
    bottom_count = Count(1, None)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.written_axis = _written_axis(self.param.concat_param, "concat_dim")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = axis = bottom[0].axis(self.written_axis)
        first, size = bottom[0].dims, 0
        rank, before, after = len(first), first[:axis], first[axis + 1 :]
        for index, blob in enumerate(bottom):
            dims = blob.dims
            if len(dims) != rank or dims[:axis] != before or dims[axis + 1 :] != after:
                raise Error(
                    f"its bottoms may differ on axis {axis} only, but {self.param.bottom[0]!r} is "
                    f"{first} and {self.param.bottom[index]!r} is {dims}"
                )
            size += dims[axis]
        top[0].reshape((*before, size, *after))

    def lower(self, g: Lowering) -> Sequence[Value]:
        parts, holds = tuple(g.bottoms()), not self.needs_backward
        return [g.op(ops.Concat, g.like_top(), parts=parts, axis=self.axis, holds_parts=holds)]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return _pieces(g, g.dy(), g.bottom_blobs, self.axis)


@register("Slice")
class Slice(Layer):
    """The bottom cut along `axis` at each `slice_point`, or without those into equal parts."""

    fields = ("slice_param",)
    top_count = Count(1, None)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.written_axis = _written_axis(self.param.slice_param, "slice_dim")
        self.points = points = list(self.param.slice_param.slice_point)
        if points and len(points) != len(top) - 1:
            raise Error(f"{len(top)} tops need {len(top) - 1} slice_points, not {len(points)}")
        self._increase = points == sorted(set(points) - {0})

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = axis = bottom[0].axis(self.written_axis)
        dims, points, start = bottom[0].dims, self.points, 0
        size = dims[axis]
        if not points and size % len(top):
            raise Error(f"axis {axis} of {dims} does not divide into {len(top)} tops")
        if points and (not self._increase or points[-1] > size):
            raise Error(f"the slice_points {points} must increase, from 1 to at most {size}")
        for index, blob in enumerate(top):
            end = points[index] if index < len(points) else size * (index + 1) // len(top)
            blob.dims, start = (*dims[:axis], end - start, *dims[axis + 1 :]), end

    def lower(self, g: Lowering) -> Sequence[Value]:
        pieces = tuple(map(like, g.top_blobs))
        return g.emit(ops.Slice, x=g.bottom(), axis=self.axis, pieces=pieces).pieces

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        parts = tuple(g.dy(index) for index in range(len(g.top_blobs)))
        return [g.op(ops.Concat, g.like_bottom(), parts=parts, axis=self.axis)]


@register("Eltwise")
class Eltwise(Layer):
    """The sum (each bottom times its `coeff`), product or maximum of bottoms of one shape.

    Of equal maxima, bottom 1 takes the gradient before bottom 0, and either before a later one.
    """

    fields = ("eltwise_param",)
    bottom_count = Count(2, None)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.eltwise_param
        self.operation = param.operation
        if param.coeff and len(param.coeff) != len(bottom):
            raise Error(f"it has {len(bottom)} bottoms but {len(param.coeff)} coeff values")
        if param.coeff and self.operation == param.PROD:
            raise Error("coeff goes with SUM, not with PROD")
        self.factors = list(param.coeff) or [1.0] * len(bottom)
        sums = self.in_place = self.operation == param.SUM
        self.backward_reads = Reads.NOTHING if sums else Reads.BOTTOMS

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims = bottom[0].dims
        for index, blob in enumerate(bottom):
            if blob.dims != dims:
                raise Error(
                    f"its bottoms must have one shape, but {self.param.bottom[0]!r} is {dims} and "
                    f"{self.param.bottom[index]!r} is {blob.dims}"
                )
        top[0].dims = dims

    def lower(self, g: Lowering) -> Sequence[Value]:
        xs: list[Any] = g.bottoms()
        if self.operation == pb.EltwiseParameter.SUM:
            return [folded(g, operator.add, list(map(affine, xs, self.factors)))]
        return [
            folded(g, maximum if self.operation == pb.EltwiseParameter.MAX else operator.mul, xs)
        ]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = g.dy()
        if self.operation == pb.EltwiseParameter.SUM:
            return [g.map(affine(dy, factor)) for factor in self.factors]
        xs = g.bottoms()
        if self.operation == pb.EltwiseParameter.PROD:
            return [folded(g, operator.mul, [dy, *xs[:i], *xs[i + 1 :]]) for i in range(len(xs))]
        largest, gradients = folded(g, maximum, xs), {}
        for index in (1, 0, *range(2, len(xs))):
            wins = equal(xs[index], largest)
            gradients[index], dy = g.map(where(wins, dy, 0.0)), g.map(where(wins, 0.0, dy))
        return [gradients[index] for index in range(len(xs))]


def folded(g: Lowering, combine: Any, terms: list[Any]) -> Value:
    """A few terms at a time, so that no formula grows with the number of bottoms."""
    while len(terms) > _MOST_TERMS:
        terms = [g.map(functools.reduce(combine, terms[:_MOST_TERMS])), *terms[_MOST_TERMS:]]
    return g.map(functools.reduce(combine, terms))
