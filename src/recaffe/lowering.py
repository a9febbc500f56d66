"""Lowering: what a layer is given to state its passes as ops."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from recaffe.backends.protocol import OpError, Workspace
from recaffe.backends.storage import Storage
from recaffe.blob import Blob
from recaffe.schedule import ops
from recaffe.schedule.builder import Builder
from recaffe.schedule.formula import Formula
from recaffe.schedule.passes.bfloat16 import round_products
from recaffe.schedule.passes.pruning import drop_dead_work
from recaffe.schedule.program import Segment
from recaffe.schedule.values import FLOAT, Shape, Value
from recaffe.tensor import Tensor


def like(blob: Blob) -> Value:
    """A value that has a blob's shape, whatever that becomes."""
    return Value(lambda: blob.dims, len(blob.dims))


def _like_tensor(tensor: Tensor) -> Value:
    return Value(lambda: tensor.shape, len(tensor.shape))


class Lowering:
    """One layer in one pass. Nothing here is computed: each call adds an op or names a value.

    Shapes are not known yet, only ranks. What depends on sizes is given as `late(function)`, and
    that function may use whatever the layer's `reshape` has worked out.
    """

    def __init__(
        self,
        builder: Builder,
        layer: Any,
        bottoms: Sequence[Blob],
        tops: Sequence[Blob],
        propagate_down: Sequence[bool] = (),
        same_shape: Mapping[Blob, Blob] | None = None,
    ) -> None:
        self.builder, self._layer = builder, layer
        self.bottom_blobs, self.top_blobs = bottoms, tops
        #: In a backward pass, whether each bottom's gradient is wanted.
        self.propagate_down = propagate_down
        self.needs_backward: bool = layer.needs_backward
        self._same_shape = same_shape or {}
        self.op, self.emit, self.map = builder.op, builder.emit, builder.map

    # What there is to read

    def bottom(self, index: int = 0) -> Value:
        return self.data(self.bottom_blobs[index])

    def bottoms(self) -> list[Value]:
        return [self.bottom(index) for index in range(len(self.bottom_blobs))]

    def top(self, index: int = 0) -> Value:
        """For a backward pass. As with its bottoms, `backward_reads` must say that it is read."""
        return self.data(self.top_blobs[index])

    def dy(self, index: int = 0) -> Value:
        """A top's gradient."""
        blob = self.top_blobs[index]
        return self.builder.read(blob.diff_storage, like(blob))

    def dy_unless_zero(self, index: int) -> Value | None:
        blob = self.top_blobs[index]
        return self.builder.find(blob.diff_storage, like(blob))

    def parameter(self, index: int) -> Value:
        blob = self._layer.blobs[index]
        return self.builder.read(blob.data_storage, like(blob), blob.dims)

    def data(self, blob: Blob) -> Value:
        return self.builder.read(blob.data_storage, like(blob), self._same_shape.get(blob, blob))

    # Shapes to give results

    def like_bottom(self, index: int = 0) -> Value:
        return like(self.bottom_blobs[index])

    def like_top(self, index: int = 0) -> Value:
        return like(self.top_blobs[index])

    def view(self, x: Value, size: Callable[[], Shape], rank: int) -> Value:
        return self.view_as(x, Value(size, rank))

    def view_as(self, x: Value, other: Value) -> Value:
        return self.op(ops.View, other, x=x)

    def sum(self, term: Any, span: str, like: Value, total: Value | None = None) -> Value:
        return self.op(ops.Sum, like, formula=Formula.of(term), span=span, total=total)

    # What outlasts the pass

    def learn(self, index: int, add: Callable[[Value, Value | None], Value]) -> None:
        """If there is such a parameter and it learns, its gradient becomes `add(like, total)`."""
        if index < len(self._layer.blobs) and self._layer.learns[index]:
            blob = self._layer.blobs[index]
            total = self.builder.find(blob.diff_storage, like(blob), blob.dims)
            self.builder.write(blob.diff_storage, add(like(blob), total), blob.dims)

    def learn_sum(self, index: int, term: Callable[[], Any], span: str) -> None:
        self.learn(index, lambda like, total: self.sum(term(), span, like, total))

    def set_parameter(self, index: int, term: Any) -> None:
        blob = self._layer.blobs[index]
        self.builder.write(blob.data_storage, self.map(term, like(blob)), blob.dims)

    def save(self, name: str, value: Value) -> None:
        """Keep a value for the backward pass, if there is one."""
        if self.needs_backward:
            self.builder.write(self._slot(name, value), value)

    def saved(self, name: str, like: Value) -> Value:
        return self.builder.read(self._slot(name, like), like)

    def tensor(self, tensor: Tensor) -> Value:
        """What one of the layer's buffers holds."""
        return self.builder.read(tensor.storage, _like_tensor(tensor), tensor)

    def set_tensor(self, tensor: Tensor, value: Value) -> None:
        self.builder.write(tensor.storage, self.view_as(value, _like_tensor(tensor)), tensor)

    def draw(self, name: str, like: Value, draw: Callable[[Shape], np.ndarray]) -> Value:
        """A value that Python makes anew before each run, from its shape."""
        slot, backend, size = self._slot(name, like), self._layer.backend, like.size
        self.builder.prelude(lambda: Tensor(backend, size(), slot).assign_host(draw(size())))
        return self.builder.read(slot, like)

    def write_tops(self, values: Sequence[Value]) -> None:
        for blob, value in zip(self.top_blobs, values, strict=False):
            self.builder.write(blob.data_storage, value, self._same_shape.get(blob, blob))

    def write_gradients(self, values: Sequence[Value | None]) -> None:
        for index, blob in enumerate(self.bottom_blobs):
            if self.propagate_down[index]:
                self.builder.write(
                    blob.diff_storage, values[index] if index < len(values) else None
                )

    def _slot(self, name: str, like: Value) -> Storage:
        saved = self._layer.saved
        if name not in saved:
            saved[name] = Storage(self._layer.backend.dtype if like.dtype == FLOAT else np.int32)
        return saved[name]


def run_alone(
    layer: Any, bottoms: Sequence[Blob], tops: Sequence[Blob], propagate_down: Sequence[bool] | None
) -> None:
    """One pass of a lowered layer, for a subclass that computes on arrays and calls its base."""
    builder = Builder()
    builder.enter(layer.index, "forward" if propagate_down is None else "backward")
    g = Lowering(builder, layer, bottoms, tops, propagate_down or ())
    if propagate_down is None:
        g.write_tops(layer.lower(g))
    else:
        g.write_gradients(layer.lower_backward(g))
    (segment,) = round_products(builder.finish(), layer.context.precision)
    assert isinstance(segment, Segment)
    executable = layer.backend.compile(drop_dead_work(segment), Workspace())
    for prepare in segment.preludes:
        prepare()
    try:
        executable.run(executable.bind())
    except OpError as failure:
        raise failure.error from None
