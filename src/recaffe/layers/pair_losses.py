"""Losses that compare two blobs value by value."""

import math
from collections.abc import Sequence

from recaffe.backends.tensor import Array
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Reads, register
from recaffe.layers.activations import sigmoid, softplus
from recaffe.layers.indices import send_zeros
from recaffe.layers.loss import Loss, Normalization, check_alike


class DifferenceLoss(Loss):
    """A function of bottom 0 minus bottom 1, which it keeps with one row for each item."""

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.difference = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        check_alike(bottom[0], bottom[1])
        dims = bottom[0].dims
        self.difference.resize((dims[0], math.prod(dims[1:])))
        self.divisor = max(1, dims[0])
        top[0].reshape(())

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index < 2

    def subtract(self, bottom: Blobs) -> Array:
        first, second = (blob.values.read().reshape(self.difference.shape) for blob in bottom[:2])
        difference = first - second
        self.difference.assign(difference)
        return difference

    def send(self, slopes: Array, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        """Give both bottoms their gradient, from that of the difference."""
        if propagate_down[0]:
            bottom[0].gradient.assign(slopes)
        if propagate_down[1]:
            bottom[1].gradient.assign(-slopes)


@register("EuclideanLoss")
class EuclideanLoss(DifferenceLoss):
    """Half the mean squared distance between items.

        loss = sum((a - b)^2) / (2 * N)

    Bottoms: a and b, each (N, ...) with the same number of values.
    """

    backward_reads = Reads.NOTHING

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        difference = self.subtract(bottom)
        top[0].values.assign(self.xp.sum(difference * difference) / (2 * self.divisor))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        share = top[0].gradient.read() / self.divisor
        self.send(self.difference.read() * share, propagate_down, bottom)


@register("ContrastiveLoss")
class ContrastiveLoss(DifferenceLoss):
    """Pulls alike pairs together, and pushes unlike ones at least `margin` apart.

        d = |a - b|    loss = sum(d^2 if alike else max(margin - d, 0)^2) / (2 * N)

    Bottoms: a and b, each (N, ...) with the same number of values; N labels, 0 for an unlike pair.
    The gradient of an unlike pair divides by d + 1e-4 in place of d.
    """

    fields = ("contrastive_loss_param",)
    bottom_count = Count(3, 3)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.margin = self.param.contrastive_loss_param.margin
        self.legacy = self.param.contrastive_loss_param.legacy_version

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        if bottom[2].count != bottom[0].dims[0]:
            raise Error(
                f"it needs one label for each of the {bottom[0].dims[0]} pairs, but the third "
                f"bottom has the shape {bottom[2].dims}"
            )

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp = self.xp
        alike, squares, shortfalls = self._measure(self.subtract(bottom), bottom)
        terms = xp.where(alike, squares, shortfalls if self.legacy else shortfalls * shortfalls)
        top[0].values.assign(xp.sum(terms) / (2 * self.divisor))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        xp, difference = self.xp, self.difference.read()
        alike, squares, shortfalls = self._measure(difference, bottom)
        push = xp.sign(shortfalls) if self.legacy else shortfalls / (xp.sqrt(squares) + 1e-4)
        shares = xp.where(alike, 1.0, -push) * (top[0].gradient.read() / self.divisor)
        self.send(difference * shares[:, None], propagate_down, bottom)
        send_zeros(propagate_down, bottom, 2)

    def _measure(self, difference: Array, bottom: Blobs) -> tuple[Array, Array, Array]:
        """For each pair: whether it is alike, d^2, and by how much it misses the margin."""
        xp = self.xp
        alike = xp.trunc(bottom[2].values.read().reshape(-1)) != 0
        squares = xp.sum(difference * difference, axis=1)
        apart = squares if self.legacy else xp.sqrt(squares)
        return alike, squares, xp.clip(self.margin - apart, min=0.0)


@register("SigmoidCrossEntropyLoss")
class SigmoidCrossEntropyLoss(Loss):
    """The cross-entropy of independent yes-or-no predictions.

        p = sigmoid(score)    loss = -sum(t * log p + (1 - t) * log(1 - p)) / divisor

    Bottoms: scores, and targets t between 0 and 1, each (N, ...) with the same number of values.
    Here `normalization` is BATCH_SIZE unless it is written.
    """

    fields = ("loss_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.normalization = Normalization(self.param.loss_param, pb.LossParameter.BATCH_SIZE)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        check_alike(bottom[0], bottom[1])
        top[0].reshape(())

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp = self.xp
        scores, targets, kept = self._read(bottom)
        # Split by sign, so that a confident and right prediction keeps its small loss.
        terms = softplus(xp, -xp.abs(scores)) + scores * xp.where(scores < 0, -targets, 1 - targets)
        total = xp.sum(terms if kept is None else xp.where(kept, terms, 0.0))
        top[0].values.assign(self._normalized(total, bottom, kept))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        xp = self.xp
        scores, targets, kept = self._read(bottom)
        share = self._normalized(top[0].gradient.read(), bottom, kept)
        for index in (0, 1):
            if propagate_down[index]:
                slopes = share * (sigmoid(xp, scores) - targets if index == 0 else -scores)
                bottom[index].gradient.assign(
                    slopes if kept is None else xp.where(kept, slopes, 0.0)
                )

    def _read(self, bottom: Blobs) -> tuple[Array, Array, Array | None]:
        targets = bottom[1].values.read().reshape(bottom[0].dims)
        ignored = self.normalization.ignored
        kept = None if ignored is None else self.xp.trunc(targets) != ignored
        return bottom[0].values.read(), targets, kept

    def _normalized(self, total: Array, bottom: Blobs, kept: Array | None) -> Array:
        return self.normalization.divide(self.xp, total, bottom[0].dims[0], bottom[0].count, kept)
