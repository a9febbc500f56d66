"""Dropout."""

from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import Argument, Value


@register("Dropout")
class Dropout(Layer):
    """In TRAIN, y = x / (1 - `dropout_ratio`), or 0 with that probability. In TEST, y = x."""

    fields = ("dropout_param",)
    in_place = True
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.ratio = self.param.dropout_param.dropout_ratio
        self.active = self.phase == pb.TRAIN
        if self.active and not 0 <= self.ratio < 1:
            raise Error(f"dropout_ratio must be at least 0 and below 1, but is {self.ratio:g}")
        self.seed = Argument("seed", 1, np.uint32)

    def lower(self, g: Lowering) -> Sequence[Value]:
        if self.active:
            g.builder.prelude(lambda: self.seed.array.fill(self.rng.integers(2**32)))
        return [self._masked(g, g.bottom())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [self._masked(g, g.dy())]

    def _masked(self, g: Lowering, x: Value) -> Value:
        return g.op(ops.Dropout, x, x=x, ratio=self.ratio, seed=self.seed) if self.active else x
