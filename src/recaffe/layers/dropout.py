"""Dropout."""

from collections.abc import Sequence

from recaffe.backends.tensor import Tensor
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Layer, Reads, register


@register("Dropout")
class Dropout(Layer):
    """In TRAIN, y = x / (1 - `dropout_ratio`), or 0 with that probability. In TEST, y = x."""

    fields = ("dropout_param",)
    in_place = True
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.ratio = self.param.dropout_param.dropout_ratio
        self.active = self.phase == pb.TRAIN
        self.replayable = not self.active
        if self.active and not 0 <= self.ratio < 1:
            raise Error(f"dropout_ratio must be at least 0 and below 1, but is {self.ratio:g}")
        self.seed = 0

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.active:
            self.seed = int(self.rng.integers(2**32))
        self._mask(bottom[0].values, top[0].values)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        if propagate_down[0]:
            self._mask(top[0].gradient, bottom[0].gradient)

    def _mask(self, x: Tensor, y: Tensor) -> None:
        if self.active:
            self.backend.dropout(x, y, self.ratio, self.seed)
        else:
            self.backend.copy(x, y)
