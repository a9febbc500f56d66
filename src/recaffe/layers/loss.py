"""What loss layers share: a single number as their top, and Caffe's ways to normalise it."""

import math
from typing import Any

from recaffe.blob import Blob
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads
from recaffe.layers.indices import batch_size
from recaffe.schedule.values import Array

Modes = pb.LossParameter


class Loss(Layer):
    """Compares a prediction, bottom 0, with a target, bottom 1."""

    is_loss = True
    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.loss_param
        if param.class_weight or param.weight_by_label_freqs:
            field = "class_weight" if param.class_weight else "weight_by_label_freqs"
            raise Error(f"{field} works only in SoftmaxWithLoss and InfogainLoss layers")
        refuse_smoothing(param)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0


def refuse_smoothing(param: pb.LossParameter) -> None:
    if param.label_smoothing:
        raise Error("label_smoothing works only in SoftmaxWithLoss layers of one or two tops")


class Normalization:
    """A layer's `loss_param`: which label it ignores, and what divides its sum."""

    def __init__(self, param: pb.LossParameter, default: int = Modes.VALID) -> None:
        self.ignored = param.ignore_label if param.HasField("ignore_label") else None
        self.mode = default
        if param.HasField("normalization"):
            self.mode = param.normalization
        elif param.HasField("normalize"):
            self.mode = Modes.VALID if param.normalize else Modes.BATCH_SIZE
        self.fixed = param.pre_fixed_normalizer
        if self.mode == Modes.PRE_FIXED and not 0 < self.fixed < math.inf:
            raise Error(f"pre_fixed_normalizer must be positive, but is {self.fixed:g}")

    @property
    def counts_labels(self) -> bool:
        """Whether the divisor is the number of labels that are not ignored."""
        return self.mode == Modes.VALID and self.ignored is not None

    def fixed_divisor(self, batch: int, labels: int) -> float:
        """The divisor, at least 1, if it does not depend on the labels' values."""
        if self.mode == Modes.NONE:
            return 1
        if self.mode == Modes.PRE_FIXED:
            return max(1.0, self.fixed)
        return max(1, batch if self.mode == Modes.BATCH_SIZE else labels)

    def divide(self, xp: Any, total: Array, batch: int, labels: int, kept: Array | None) -> Array:
        """`total` over the divisor. `kept` says which labels are not ignored."""
        if not self.counts_labels:
            return total / self.fixed_divisor(batch, labels)
        count = xp.sum(kept)
        return total / xp.astype(count + (count == 0), total.dtype)


def check_alike(first: Blob, second: Blob) -> None:
    """Raise `Error` unless two bottoms have as many items, of as many values each."""
    if batch_size(first) != batch_size(second) or first.count != second.count:
        raise Error(
            f"its bottoms need the same batch size and as many values in each item, but their "
            f"shapes are {first.dims} and {second.dims}"
        )
