"""Dropout."""

from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.formula import equal, where
from recaffe.schedule.values import Argument, Value


@register("Dropout")
class Dropout(Layer):
    """In TRAIN, y = x / (1 - `dropout_ratio`), or 0 with that probability. In TEST, y = x.

    With Faster R-CNN's `scale_train: false`, TRAIN gives x or 0, and TEST x (1 - `dropout_ratio`).
    With Bayesian SegNet's `sample_weights_test`, TEST does as TRAIN does.
    """

    fields = ("dropout_param",)
    in_place = True
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.dropout_param
        self.ratio, self.scale_train = param.dropout_ratio, param.scale_train
        self.active = self.phase == pb.TRAIN or param.sample_weights_test
        #: What multiplies x while nothing is dropped.
        self.factor = 1.0 if self.scale_train else 1 - self.ratio
        if (self.active or not self.scale_train) and not 0 <= self.ratio < 1:
            raise Error(f"dropout_ratio must be at least 0 and below 1, but is {self.ratio:g}")
        self.seed = Argument("seed", 1, np.uint32)

    def lower(self, g: Lowering) -> Sequence[Value]:
        if self.active:
            g.builder.prelude(lambda: self.seed.array.fill(self.rng.integers(2**32)))
        return [self._masked(g, g.bottom())]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        return [self._masked(g, g.dy())]

    def _masked(self, g: Lowering, x: Value) -> Value:
        if not self.active:
            return x if self.factor == 1 else g.map(x * self.factor)
        y = g.op(ops.Dropout, x, x=x, ratio=self.ratio, seed=self.seed)
        # Scaling back would round, so the values that are kept are taken from x.
        return y if self.scale_train else g.map(where(equal(y, 0.0), 0.0, x))
