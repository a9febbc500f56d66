"""Losses that compare two blobs value by value."""

import math
from collections.abc import Sequence
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Reads, register
from recaffe.layers.indices import send_zeros
from recaffe.layers.loss import Loss, Normalization, check_alike
from recaffe.lowering import Lowering
from recaffe.schedule.formula import SCALAR, equal, maximum, scalar, sigmoid, softplus, trunc, where
from recaffe.schedule.values import Array, Term, Value, late


@register("EuclideanLoss")
class EuclideanLoss(Loss):
    """Half the mean squared distance between items.

        loss = sum((a - b)^2) / (2 * N)

    Bottoms: a and b, each (N, ...) with the same number of values.
    """

    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        check_alike(bottom[0], bottom[1])
        self.divisor = max(1, bottom[0].dims[0])
        top[0].reshape(())

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return True

    def lower(self, g: Lowering) -> Sequence[Value]:
        difference = g.map(g.bottom(0) - g.view_as(g.bottom(1), g.like_bottom(0)))
        g.save("difference", difference)
        total = g.sum(difference * difference, SCALAR, g.like_top())
        return [g.map(total / late(lambda: 2 * self.divisor))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        share = scalar(g.dy()) / late(lambda: self.divisor)
        slopes = g.map(g.saved("difference", g.like_bottom(0)) * share)
        return [slopes, g.view_as(g.map(-slopes), g.like_bottom(1))]


@register("ContrastiveLoss")
class ContrastiveLoss(Loss):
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
        self.difference = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        check_alike(bottom[0], bottom[1])
        dims = bottom[0].dims
        self.difference.resize((dims[0], math.prod(dims[1:])))
        self.divisor = max(1, dims[0])
        top[0].reshape(())
        if bottom[2].count != bottom[0].dims[0]:
            raise Error(
                f"it needs one label for each of the {bottom[0].dims[0]} pairs, but the third "
                f"bottom has the shape {bottom[2].dims}"
            )

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index < 2

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp = self.xp
        first, second = (blob.values.read().reshape(self.difference.shape) for blob in bottom[:2])
        self.difference.assign(first - second)
        alike, squares, shortfalls = self._measure(self.difference.read(), bottom)
        terms = xp.where(alike, squares, shortfalls if self.legacy else shortfalls * shortfalls)
        top[0].values.assign(xp.sum(terms) / (2 * self.divisor))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        xp, difference = self.xp, self.difference.read()
        alike, squares, shortfalls = self._measure(difference, bottom)
        push = xp.sign(shortfalls) if self.legacy else shortfalls / (xp.sqrt(squares) + 1e-4)
        shares = xp.where(alike, 1.0, -push) * (top[0].gradient.read() / self.divisor)
        for blob, wanted, sign in zip(bottom, propagate_down, (1, -1), strict=False):
            if wanted:
                blob.gradient.assign(difference * (sign * shares[:, None]))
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
        self.divisor = self.normalization.fixed_divisor(bottom[0].dims[0], bottom[0].count)
        top[0].reshape(())

    def lower(self, g: Lowering) -> Sequence[Value]:
        scores, targets = g.bottom(0), g.view_as(g.bottom(1), g.like_bottom(0))
        # Split by sign, so that a confident and right prediction keeps its small loss.
        terms = softplus(-abs(scores)) + scores * where(scores < 0, -targets, 1 - targets)
        total = g.sum(self._unless_ignored(terms, targets), SCALAR, g.like_top())
        return [g.map(total / self._divisor(g, targets))]

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        scores, targets = g.bottom(0), g.view_as(g.bottom(1), g.like_bottom(0))
        share = scalar(g.dy()) / self._divisor(g, targets)
        dscores, dtargets = (
            g.map(self._unless_ignored(slopes * share, targets))
            for slopes in (sigmoid(scores) - targets, -scores)
        )
        return [dscores, g.view_as(dtargets, g.like_bottom(1))]

    def _unless_ignored(self, term: Any, targets: Value) -> Term:
        ignored = self.normalization.ignored
        return term if ignored is None else where(equal(trunc(targets), ignored), 0.0, term)

    def _divisor(self, g: Lowering, targets: Value) -> Any:
        if not self.normalization.counts_labels:
            return late(lambda: self.divisor)
        count = g.sum(self._unless_ignored(1.0, targets), SCALAR, Value.of_shape())
        return maximum(scalar(count), 1.0)
