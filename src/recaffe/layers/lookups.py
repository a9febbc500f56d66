"""Layers that take rows out of a bottom or a parameter."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.indices import batch_size, out_of_range, read_indices, send_zeros
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, per_channel
from recaffe.schedule.values import INDEX, Array, Value


@register("Embed")
class Embed(Layer):
    """Looks up a learned vector for each index.

        y = weights[index] + bias

    The top has the bottom's axes and one more, of `num_output`. Parameters: weights (input_dim,
    num_output), and the bias (num_output).
    """

    fields = ("embed_param",)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.embed_param
        if param.num_output == 0 or param.input_dim == 0:
            raise Error("embed_param needs num_output and input_dim, both at least 1")
        self.rows, self.width = param.input_dim, param.num_output
        self.add_parameter((self.rows, self.width), param.weight_filler)
        if param.bias_term:
            self.add_parameter((self.width,), param.bias_filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape((*bottom[0].dims, self.width))

    def lower(self, g: Lowering) -> Sequence[Value]:
        y = g.op(ops.Lookup, self._like_rows(g), table=g.parameter(0), indices=self._indices(g))
        if len(self.blobs) > 1:
            y = g.map(y + per_channel(g.parameter(1)))
        return [g.view_as(y, g.like_top())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        dy = g.view_as(g.dy(), self._like_rows(g))

        def add(like: Value, total: Value | None) -> Value:
            return g.op(ops.LookupGradient, like, dy=dy, indices=self._indices(g), total=total)

        g.learn(0, add)
        g.learn_sum(1, lambda: dy, CHANNEL)
        return []

    def _like_rows(self, g: Lowering) -> Value:
        size = g.like_bottom().size
        return Value(lambda: (math.prod(size()), self.width), 2)

    def _indices(self, g: Lowering) -> Value:
        x, hint = g.bottom(), "input_dim must be above the largest index."
        size, complaint = x.size, functools.partial(out_of_range, "index", hint, self.rows)
        y, count = Value(lambda: (math.prod(size()),), 1, INDEX), Value.of_shape()
        return g.emit(
            ops.Indices, x=x, limit=self.rows, ignored=None, complaint=complaint, y=y, count=count
        ).y


@register("Parameter")
class Parameter(Layer):
    """Makes a learned blob of the given `shape` a top. It starts as zeros."""

    fields = ("parameter_param",)
    bottom_count = Count(0, 0)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.add_parameter(tuple(self.param.parameter_param.shape.dim))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        top[0].reshape(self.blobs[0].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].values.assign(self.blobs[0].values.read())

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if (gradient := self.wanted_gradient(0)) is not None:
            gradient.accumulate(top[0].gradient.read())


@register("BatchReindex")
class BatchReindex(Layer):
    """Selects, reorders or repeats the items of a batch.

        y[i] = x[index[i]]

    Bottoms: x (N, ...), and the indices (M). The top is (M, ...).
    """

    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if len(bottom[1].dims) != 1:
            raise Error(f"the indices need one axis, but have the shape {bottom[1].dims}")
        if batch_size(bottom[0]) == 0 and bottom[1].count:
            raise Error("there are indices, but the first bottom has no items")
        top[0].reshape((bottom[1].count, *bottom[0].dims[1:]))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].values.assign(bottom[0].values.read()[self._indices(bottom)])

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        if propagate_down[0]:
            bottom[0].gradient.clear()
            bottom[0].gradient.add_rows(self._indices(bottom), top[0].gradient.read())

    def _indices(self, bottom: Blobs) -> Array:
        hint = "An index names an item of the first bottom."
        return read_indices(self.backend, bottom[1], bottom[0].dims[0], "index", hint).values


@register("Filter")
class Filter(Layer):
    """Keeps the items for which the last bottom, the selector, is not 0.

    Bottoms: any number of blobs (N, ...), then the selector of N values. There is a top for each
    bottom but the selector. Until the first pass the tops have all N items.
    """

    bottom_count = Count(2, None)
    top_count = Count(1, None)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        if len(top) != len(bottom) - 1:
            raise Error(
                f"it needs a top for each bottom but the last, so {len(bottom) - 1}, not {len(top)}"
            )
        if any(blob in bottom for blob in top):
            raise Error("it cannot work in place. Give each top a name of its own.")
        #: The last pass's selector as booleans, or `None` if there was none for this batch size.
        self.selected: np.ndarray | None = None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        items = bottom[-1].count
        if any(batch_size(blob) != items for blob in bottom):
            raise Error(
                f"the last bottom needs one value for each item of the others, but the shapes are "
                f"{', '.join(str(blob.dims) for blob in bottom)}"
            )
        if self.selected is not None and len(self.selected) != items:
            self.selected = None
        kept = items if self.selected is None else int(self.selected.sum())
        for source, target in zip(bottom, top, strict=False):
            target.reshape((kept, *source.dims[1:]))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        # The tops' shapes depend on the selector, so this cannot help waiting for a device.
        self.selected = bottom[-1].values.read_host().reshape(-1) != 0
        self.reshape(bottom, top)
        rows = self._rows(bottom)
        for source, target in zip(bottom, top, strict=False):
            target.values.assign(source.values.read()[rows])

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, -1)
        rows = self._rows(bottom)
        for source, target, wanted in zip(bottom, top, propagate_down, strict=False):
            if wanted:
                gradient = source.gradient.write()
                gradient[...] = 0
                gradient[rows] = target.gradient.read()

    def _rows(self, bottom: Blobs) -> Array:
        selected = np.ones(bottom[-1].count) if self.selected is None else self.selected
        return self.backend.from_host(np.flatnonzero(selected))
