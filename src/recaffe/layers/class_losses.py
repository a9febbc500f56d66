"""Losses and scores that judge class scores as they are, without a softmax."""

import functools
from collections.abc import Sequence

from recaffe.backends.portable import checked_indices
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.indices import LABEL_HINT, ClassAxis, Indices, out_of_range, send_zeros
from recaffe.layers.loss import Loss
from recaffe.layers.softmax_losses import SMALLEST_PROBABILITY
from recaffe.schedule.values import Array


class ItemLoss(Loss):
    """A loss with one label for each item, all of whose values are scores."""

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.view = ClassAxis.of_items(bottom[0], bottom[1])
        self.divisor = max(1, self.view.outer)
        top[0].reshape(())

    def labels(self, bottom: Blobs) -> Array:
        return self.view.read_labels(self.backend, bottom[1], None, can_ignore=False).values


@register("HingeLoss")
class HingeLoss(ItemLoss):
    """The loss of one-against-all support vector machines.

        loss = sum(max(0, 1 - t * score) ^ p) / N

    t is 1 for the label's class and -1 for the others; p is 1 for L1 and 2 for L2. Bottoms: scores
    (N, ...), and N labels.
    """

    fields = ("hinge_loss_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.squared = self.param.hinge_loss_param.norm == pb.HingeLossParameter.L2

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        _, margins = self._margins(bottom)
        total = self.xp.sum(margins * margins if self.squared else margins)
        top[0].values.assign(total / self.divisor)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        if propagate_down[0]:
            is_label, margins = self._margins(bottom)
            slopes = 2 * margins if self.squared else self.xp.sign(margins)
            slopes *= top[0].gradient.read() / self.divisor
            bottom[0].gradient.assign(self.xp.where(is_label, -slopes, slopes))

    def _margins(self, bottom: Blobs) -> tuple[Array, Array]:
        scores = bottom[0].values.read().reshape(self.view)
        is_label = self.view.one_hot(self.backend, self.labels(bottom))
        return is_label, self.xp.clip(1 + self.xp.where(is_label, -scores, scores), min=0.0)


@register("MultinomialLogisticLoss")
class MultinomialLogisticLoss(ItemLoss):
    """The cross-entropy of given probabilities. SoftmaxWithLoss is more accurate.

        loss = -sum(log max(p[label], 1e-20)) / N

    Bottoms: probabilities (N, ...), and N labels.
    """

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        _, picked = self._picked(bottom)
        top[0].values.assign(-self.xp.sum(self.xp.log(picked)) / self.divisor)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        if propagate_down[0]:
            positions, picked = self._picked(bottom)
            slopes = bottom[0].gradient.write().reshape(-1)
            slopes[...] = 0
            slopes[positions] = -top[0].gradient.read() / self.divisor / picked

    def _picked(self, bottom: Blobs) -> tuple[Array, Array]:
        positions = self.view.positions(self.backend, self.labels(bottom))
        picked = bottom[0].values.read().reshape(-1)[positions]
        return positions, self.xp.clip(picked, min=SMALLEST_PROBABILITY)


@register("Accuracy")
class Accuracy(Layer):
    """The share of labels whose score is among the `top_k` highest.

    Bottoms: scores, with the classes along `axis`; one label for each position of the other axes.
    Tops: the share, and optionally one share for each class. A tie or a NaN counts against the
    label, and a share of no labels is 0. The gradient is zero.

    Where the scores are images, a label beyond the last class is a miss, with a warning. SegNet's
    and ENet's nets mark void pixels so, and name that label only in their loss.
    """

    fields = ("accuracy_param",)
    bottom_count = Count(2, 2)
    top_count = Count(1, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.accuracy_param
        self.top_k = param.top_k
        self.ignored = param.ignore_label if param.HasField("ignore_label") else None
        self._has_warned = False

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.view = ClassAxis.of(bottom[0], bottom[1], self.param.accuracy_param.axis)
        if not 1 <= self.top_k <= self.view.classes:
            raise Error(
                f"top_k is {self.top_k}, but must be between 1 and the number of classes, "
                f"{self.view.classes}"
            )
        top[0].reshape(())
        if len(top) > 1:
            top[1].reshape(self.view.classes)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp, view = self.xp, self.view
        labels, void = self._labels(bottom)
        scores = bottom[0].values.read().reshape(-1)
        picked = view.spread(scores[view.positions(self.backend, labels.values)])
        beaten = xp.sum(scores.reshape(view) < picked, axis=1, keepdims=True)
        counted = xp.ones_like(picked, dtype=xp.bool)
        if labels.kept is not None:
            counted = view.spread(labels.kept)
        hits = (beaten >= view.classes - self.top_k) & ~xp.isnan(picked) & counted
        hits = hits if void is None else hits & ~void

        def share(hits: Array, counted: Array, axis: tuple[int, ...]) -> Array:
            total = xp.sum(counted, axis=axis)
            return xp.astype(xp.sum(hits, axis=axis), scores.dtype) / (total + (total == 0))

        top[0].values.assign(share(hits, counted, (0, 1, 2)))
        if len(top) > 1:
            is_label = view.one_hot(self.backend, labels.values)
            counted = counted if void is None else counted & ~void
            top[1].values.assign(share(hits & is_label, counted & is_label, (0, 2)))

    def _labels(self, bottom: Blobs) -> tuple[Indices, Array | None]:
        """The labels, and for images, which pixels have one beyond the last class."""
        xp, view = self.xp, self.view
        if len(bottom[0].dims) < 4 or view.inner == 1:
            return view.read_labels(self.backend, bottom[1], self.ignored), None
        values = xp.trunc(bottom[1].values.read().reshape(-1))
        void = (values >= view.classes) & xp.isfinite(values)
        if self.ignored is not None:
            void = void & (values != self.ignored)
        if not self._has_warned and bool(self.backend.to_host(xp.any(void))):
            self._has_warned = True
            label = self.backend.to_host(values)[self.backend.to_host(void)][0]
            warn(
                f"{self.place}: pixels with the label {label:.10g} count as wrong, since there are "
                f"{view.classes} classes. To leave them out, set ignore_label in accuracy_param."
            )
        values = xp.where(void, 0.0, values)
        complaint = functools.partial(out_of_range, "label", LABEL_HINT, view.classes)
        indices, kept = checked_indices(self.backend, values, view.classes, self.ignored, complaint)
        return Indices(indices, None if kept is None else kept | void), view.spread(void)
