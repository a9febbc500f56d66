"""Joining blobs, cutting them, and combining them element by element."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.roles import ChannelJoining, Summing


def _written_axis(param: Any, old_field: str) -> int:
    if not param.HasField(old_field):
        return param.axis
    if param.HasField("axis"):
        raise Error(f"give either axis or {old_field}, not both")
    return getattr(param, old_field)


def _starts(parts: Blobs, axis: int) -> list[int]:
    return list(itertools.accumulate((part.dims[axis] for part in parts[:-1]), initial=0))


def _resized(blob: Blob, axis: int, size: int) -> tuple[int, ...]:
    return (*blob.dims[:axis], size, *blob.dims[axis + 1 :])


@register("Concat")
class Concat(Layer, ChannelJoining):
    """The bottoms joined along `axis`. They must agree on every other axis."""

    fields = ("concat_param",)
    bottom_count = Count(1, None)
    backward_reads = Reads.NOTHING
    replayable = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.written_axis = _written_axis(self.param.concat_param, "concat_dim")
        self.fusable = self.written_axis == 1

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.axis = axis = bottom[0].axis(self.written_axis)
        for index, blob in enumerate(bottom):
            same_rank = len(blob.dims) == len(bottom[0].dims)
            if not same_rank or _resized(blob, axis, 0) != _resized(bottom[0], axis, 0):
                raise Error(
                    f"its bottoms may differ on axis {axis} only, but {self.param.bottom[0]!r} is "
                    f"{bottom[0].dims} and {self.param.bottom[index]!r} is {blob.dims}"
                )
        top[0].reshape(_resized(bottom[0], axis, sum(blob.dims[axis] for blob in bottom)))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.backend.concatenate([blob.values for blob in bottom], top[0].values, self.axis)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        starts = _starts(bottom, self.axis)
        for blob, start, wanted in zip(bottom, starts, propagate_down, strict=True):
            if wanted:
                self.backend.extract(top[0].gradient, blob.gradient, self.axis, start)


@register("Slice")
class Slice(Layer):
    """The bottom cut along `axis` at each `slice_point`, or without those into equal parts."""

    fields = ("slice_param",)
    top_count = Count(1, None)
    backward_reads = Reads.NOTHING
    replayable = True

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.slice_param
        self.axis = axis = bottom[0].axis(_written_axis(param, "slice_dim"))
        size, points = bottom[0].dims[axis], list(param.slice_point)
        if not points:
            if size % len(top):
                raise Error(f"axis {axis} of {bottom[0].dims} does not divide into {len(top)} tops")
            points = [size // len(top) * index for index in range(1, len(top))]
        elif len(points) != len(top) - 1:
            raise Error(f"{len(top)} tops need {len(top) - 1} slice_points, not {len(points)}")
        elif points != sorted(set(points)) or points[0] == 0 or points[-1] > size:
            raise Error(f"the slice_points {points} must increase, from 1 to at most {size}")
        for blob, (start, end) in zip(top, itertools.pairwise([0, *points, size]), strict=True):
            blob.reshape(_resized(bottom[0], axis, end - start))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        for blob, start in zip(top, _starts(top, self.axis), strict=True):
            self.backend.extract(bottom[0].values, blob.values, self.axis, start)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            self.backend.concatenate([blob.gradient for blob in top], bottom[0].gradient, self.axis)


@register("Eltwise")
class Eltwise(Layer, Summing):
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
        sums = self.in_place = self.replayable = self.operation == param.SUM
        self.backward_reads = Reads.NOTHING if sums else Reads.BOTTOMS
        self.fusable = sums and self.factors == [1, 1]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        for name, blob in zip(self.param.bottom, bottom, strict=True):
            if blob.dims != bottom[0].dims:
                raise Error(
                    f"its bottoms must have one shape, but {self.param.bottom[0]!r} is "
                    f"{bottom[0].dims} and {name!r} is {blob.dims}"
                )
        super().reshape(bottom, top)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.operation == pb.EltwiseParameter.SUM:
            self.backend.weighted_sum([blob.values for blob in bottom], self.factors, top[0].values)
        else:
            combine = self.xp.maximum if self.operation == pb.EltwiseParameter.MAX else operator.mul
            top[0].values.assign(functools.reduce(combine, (blob.values.read() for blob in bottom)))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        # Bottom 0 comes last, because its diff may be the top's.
        wanted = [index for index in reversed(range(len(bottom))) if propagate_down[index]]
        dy = top[0].gradient
        if self.operation == pb.EltwiseParameter.SUM:
            for index in wanted:
                self.backend.weighted_sum([dy], [self.factors[index]], bottom[index].gradient)
            return
        xs = [blob.values.read() for blob in bottom]
        if self.operation == pb.EltwiseParameter.PROD:
            for index in wanted:
                others = xs[:index] + xs[index + 1 :]
                bottom[index].gradient.assign(functools.reduce(operator.mul, others, dy.read()))
            return
        largest = functools.reduce(self.xp.maximum, xs)
        unclaimed = self.xp.ones_like(largest, dtype=self.xp.bool)
        for index in (1, 0, *range(2, len(bottom))):
            wins = unclaimed & (xs[index] == largest)
            unclaimed = unclaimed & ~wins
            if index in wanted:
                bottom[index].gradient.assign(dy.read() * wins)
