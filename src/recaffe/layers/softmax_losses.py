"""The losses that take raw scores and apply a softmax themselves."""

from collections.abc import Sequence

import numpy as np

from recaffe.backends.tensor import Array
from recaffe.errors import Error
from recaffe.formats.files import resolve
from recaffe.formats.weights import read_blob
from recaffe.layer import Blobs, Count, register
from recaffe.layers.indices import ClassAxis, Indices, send_zeros
from recaffe.layers.loss import Loss, Normalization

FLT_MIN = float(np.finfo(np.float32).tiny)
SMALLEST_PROBABILITY = 1e-20


class SoftmaxLoss(Loss):
    """A normalised sum of one term for each label. A subclass gives the terms and their slopes."""

    top_count = Count(1, 2)
    axis: int

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.normalization = Normalization(self.param.loss_param)
        self.class_weights = np.array(self.param.loss_param.class_weight, np.float64)
        if not np.isfinite(self.class_weights).all():
            raise Error("every class_weight must be a finite number")
        self.probabilities = self.add_buffer()

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.view = ClassAxis.of(bottom[0], bottom[1], self.axis)
        if len(self.class_weights) not in (0, self.view.classes):
            raise Error(
                f"class_weight has {len(self.class_weights)} entries, but needs one for each of "
                f"the {self.view.classes} classes"
            )
        self.probabilities.resize(bottom[0].dims)
        top[0].reshape(())
        if len(top) > 1:
            top[1].reshape(bottom[0].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp, backend = self.xp, self.backend
        backend.softmax(bottom[0].values, self.probabilities, bottom[0].axis(self.axis))
        labels = self.view.read_labels(backend, bottom[1], self.normalization.ignored)
        terms = self.terms(bottom, labels.values)
        if len(self.class_weights):
            terms = terms * self._weights(labels)
        if labels.kept is not None:
            terms = xp.where(labels.kept, terms, 0.0)
        top[0].values.assign(self._normalized(xp.sum(terms), labels))
        if len(top) > 1:
            backend.copy(self.probabilities, top[1].values)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        if not propagate_down[0]:
            return
        backend, gradient = self.backend, bottom[0].gradient
        labels = self.view.read_labels(backend, bottom[1], self.normalization.ignored)
        slopes = self.slopes(bottom, labels.values)
        slopes *= self.shares(top, labels)
        if labels.kept is not None:
            slopes = self.xp.where(self.view.spread(labels.kept), slopes, 0.0)
        if len(top) > 1 and not top[1].gradient.storage.is_zero:
            axis = bottom[0].axis(self.axis)
            backend.softmax_backward(self.probabilities, top[1].gradient, gradient, axis)
            gradient.accumulate(slopes)
        else:
            gradient.assign(slopes)

    def terms(self, bottom: Blobs, labels: Array) -> Array:
        """The loss at each label, flat."""
        raise NotImplementedError

    def slopes(self, bottom: Blobs, labels: Array) -> Array:
        """A new array (outer, classes, inner): each term's derivative by its scores."""
        raise NotImplementedError

    def shares(self, top: Blobs, labels: Indices) -> Array:
        """What multiplies each term's slopes: the top's gradient, normalised and weighted."""
        share = self._normalized(top[0].gradient.read(), labels)
        return share * self.view.spread(self._weights(labels)) if len(self.class_weights) else share

    def _weights(self, labels: Indices) -> Array:
        return self.backend.from_host(self.class_weights)[labels.values]

    def _normalized(self, total: Array, labels: Indices) -> Array:
        outer, _, inner = self.view
        return self.normalization.divide(self.xp, total, outer, outer * inner, labels.kept)


@register("SoftmaxWithLoss")
class SoftmaxWithLoss(SoftmaxLoss):
    """The cross-entropy of a classifier.

        p = softmax(scores)    loss = -sum(class_weight[label] * log p[label]) / divisor

    Bottoms: scores, with the classes along `axis`; one label for each position of the other axes.
    Tops: the loss, and optionally p. A term is at most 87.3365, since p is taken as at least the
    smallest normal float32; the gradient has no such limit. Class weights leave the divisor as it
    is.
    """

    fields = ("softmax_param", "loss_param")

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.axis = self.param.softmax_param.axis

    def terms(self, bottom: Blobs, labels: Array) -> Array:
        xp = self.xp
        picked = self.probabilities.read().reshape(-1)[self.view.positions(self.backend, labels)]
        return -xp.log(xp.where(picked < FLT_MIN, FLT_MIN, picked))

    def slopes(self, bottom: Blobs, labels: Array) -> Array:
        slopes = self.xp.asarray(self.probabilities.read().reshape(-1), copy=True)
        slopes[self.view.positions(self.backend, labels)] -= 1
        return slopes.reshape(self.view)


@register("InfogainLoss")
class InfogainLoss(SoftmaxLoss):
    """Cross-entropy with a matrix H that prices each pair of true and predicted class.

        p = softmax(scores)    loss = -sum(H[label, k] * log max(p[k], 1e-20)) / divisor

    Bottoms: scores, with the classes along `axis`; one label for each position of the other axes;
    H, of classes by classes values, unless `source` names a file with it. Tops: the loss, and
    optionally p.
    """

    fields = ("infogain_loss_param", "loss_param")
    bottom_count = Count(2, 3)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.param.infogain_loss_param
        self.axis = param.axis
        self.matrix = self.add_buffer()
        if len(bottom) == 2:
            if not param.source:
                raise Error("it needs its matrix: a third bottom, or infogain_loss_param.source")
            self.stored = read_blob(resolve(param.source, self.place.path)).data
            self.matrix.resize((self.stored.size,))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        count, classes = (bottom[2] if len(bottom) == 3 else self.matrix).count, self.view.classes
        if count != classes**2:
            raise Error(
                f"{classes} classes need a matrix of {classes} by {classes} values, but this one "
                f"has {count}"
            )

    def initialize(self, bottom: Blobs, top: Blobs) -> None:
        if len(bottom) == 2:
            self.matrix.assign_host(self.stored)

    def terms(self, bottom: Blobs, labels: Array) -> Array:
        return -self.xp.sum(self._prices(bottom, labels) * self._logs(), axis=1).reshape(-1)

    def slopes(self, bottom: Blobs, labels: Array) -> Array:
        prices = self._prices(bottom, labels)
        totals = self.xp.sum(prices, axis=1, keepdims=True)
        return self.probabilities.read().reshape(self.view) * totals - prices

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        super().backward(top, propagate_down, bottom)
        if len(bottom) < 3 or not propagate_down[2]:
            return
        xp, classes = self.xp, self.view.classes
        labels = self.view.read_labels(self.backend, bottom[1], self.normalization.ignored)
        slopes = -self._logs() * self.shares(top, labels)
        if labels.kept is not None:
            slopes = xp.where(self.view.spread(labels.kept), slopes, 0.0)
        rows = xp.permute_dims(slopes, (0, 2, 1)).reshape(-1, classes)
        bottom[2].gradient.clear()
        self.backend.add_rows(rows, labels.values, bottom[2].gradient.viewed((classes, classes)))

    def _prices(self, bottom: Blobs, labels: Array) -> Array:
        """Each label's row of H, laid out like the scores."""
        outer, classes, inner = self.view
        matrix = bottom[2].values if len(bottom) == 3 else self.matrix
        rows = matrix.read().reshape(classes, classes)[labels]
        return self.xp.permute_dims(rows.reshape(outer, inner, classes), (0, 2, 1))

    def _logs(self) -> Array:
        probabilities = self.probabilities.read().reshape(self.view)
        return self.xp.log(self.xp.clip(probabilities, min=SMALLEST_PROBABILITY))
