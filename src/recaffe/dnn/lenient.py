"""Caffe's layers where OpenCV's take shapes that Caffe's refuse. On all others they agree."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs
from recaffe.layers.combine import Eltwise
from recaffe.layers.scale import Scale
from recaffe.layers.shapes import Reshape
from recaffe.lowering import Lowering
from recaffe.schedule.formula import ITEM_AND_CHANNEL, Broadcast, affine, maximum
from recaffe.schedule.values import Shape, Value


class BroadcastingEltwise(Eltwise):
    """A bottom of shape (N, C, 1, 1) stands for its values at every position of the others."""

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.full = max(range(len(bottom)), key=lambda index: bottom[index].count)
        dims = bottom[self.full].dims
        #: The bottoms that are broadcast.
        self.gates = [i for i, blob in enumerate(bottom) if dims != blob.dims == _gate(dims)]
        if self.gates:
            self.in_place = False

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if not self.gates:
            return super().reshape(bottom, top)
        dims = bottom[self.full].dims
        for index, blob in enumerate(bottom):
            if blob.dims != (wanted := _gate(dims) if index in self.gates else dims):
                raise Error(f"{self.param.bottom[index]!r} must be {wanted}, but is {blob.dims}")
        top[0].dims = dims

    def lower(self, g: Lowering) -> Sequence[Value]:
        if not self.gates:
            return super().lower(g)
        terms: list[Any] = [
            Broadcast(x, ITEM_AND_CHANNEL) if index in self.gates else x
            for index, x in enumerate(g.bottoms())
        ]
        combine: Any = maximum if self.operation == pb.EltwiseParameter.MAX else operator.mul
        if self.operation == pb.EltwiseParameter.SUM:
            combine, terms = operator.add, list(map(affine, terms, self.factors))
        result = terms.pop(self.full)
        for term in terms:
            result = g.map(combine(result, term), g.like_top())
        return [result]


class TrailingReshape(Reshape):
    """A shape without 0 or -1 that is too small for the bottom replaces only its last axes.

    So (1, 8), written for one image, turns (2, 8, 1, 1) into (2, 1, 8).
    """

    def _replaced_axes(self, dims: Shape) -> tuple[int, int]:
        start, end = super()._replaced_axes(dims)
        if min(self.sizes, default=0) > 0:
            starts = (*range(start, end), *reversed(range(start)))
            fitting = (i for i in starts if math.prod(dims[i:end]) == math.prod(self.sizes))
            start = next(fitting, start)
        self.start = start
        return start, end


class CountingScale(Scale):
    """A second bottom of any shape covers those axes, from `axis` on, that have as many values."""

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, operand = bottom[0].dims, Blob(bottom[1].dims, self.backend)
        axis = bottom[0].axis(self.axis) if operand.dims else 0
        if dims[axis : axis + len(operand.dims)] != operand.dims and not self.blobs:
            spans = (dims[axis:end] for end in range(axis, len(dims) + 1))
            operand.reshape(next((s for s in spans if math.prod(s) == operand.count), operand.dims))
        self.covered = len(operand.dims)
        super().reshape([bottom[0], operand], top)
        if operand.dims != bottom[1].dims:
            self.span = None  # Other sizes may cover other axes, in the same schedule.


def _gate(dims: Shape) -> Shape:
    return (*dims[:2], *[1] * len(dims[2:]))


TYPES = {"Eltwise": BroadcastingEltwise, "Reshape": TrailingReshape, "Scale": CountingScale}
