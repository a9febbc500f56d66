"""The losses that take raw scores and apply a softmax themselves."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.blob import Blob
from recaffe.errors import Error, warn
from recaffe.formats.files import resolve
from recaffe.formats.weights import read_blob
from recaffe.layer import Blobs, Count, built_in_class, register
from recaffe.layers.indices import LABEL_HINT, ClassAxis, Indices, out_of_range, send_zeros
from recaffe.layers.loss import Loss, Normalization, refuse_smoothing
from recaffe.layers.softmax import classes_back, classes_second, with_classes_second
from recaffe.lowering import Lowering
from recaffe.schedule import ops
from recaffe.schedule.values import INDEX, Array, Value, late

SMALLEST_PROBABILITY = 1e-20


class SoftmaxLoss(Loss):
    """A normalised sum of one term for each label."""

    top_count = Count(1, 2)
    axis: int
    can_smooth = False

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.loss_param
        self.normalization = Normalization(param)
        self.smoothing = param.label_smoothing
        if not self.can_smooth:
            refuse_smoothing(param)
        if not 0 <= self.smoothing <= 1:
            raise Error(f"label_smoothing must be from 0 to 1, but is {self.smoothing:g}")
        #: SegNet has its own name for the weights, and a switch for them.
        self.weights_field = "class_weighting" if param.weight_by_label_freqs else "class_weight"
        if param.weight_by_label_freqs and param.class_weight:
            raise Error("weight_by_label_freqs goes with class_weighting, not with class_weight")
        if param.weight_by_label_freqs and not param.class_weighting:
            raise Error("weight_by_label_freqs needs a class_weighting for each class")
        if param.class_weighting and not param.HasField("weight_by_label_freqs"):
            warn(
                f"{self.place}: class_weighting has no effect, as in SegNet, unless you add "
                "weight_by_label_freqs: true"
            )
        self.class_weights = np.array(getattr(param, self.weights_field), np.float64)
        if not np.isfinite(self.class_weights).all():
            raise Error(f"every {self.weights_field} must be a finite number")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.view = ClassAxis.of(bottom[0], bottom[1], self.axis)
        if len(self.class_weights) not in (0, self.view.classes):
            raise Error(
                f"{self.weights_field} has {len(self.class_weights)} entries, but needs one for "
                f"each of the {self.view.classes} classes"
            )
        self.class_axis = bottom[0].axis(self.axis)
        top[0].reshape(())
        if len(top) > 1:
            top[1].reshape(bottom[0].dims)

    # For the types that compute on arrays

    def softmax(self, scores: Blob) -> Array:
        """The probabilities, as (outer, classes, inner)."""
        xp, x = self.xp, scores.values.read().reshape(self.view)
        powers = xp.exp(x - xp.max(x, axis=1, keepdims=True))
        return powers / xp.sum(powers, axis=1, keepdims=True)

    def weighted(self, terms: Array, labels: Indices) -> Array:
        """Terms shaped like the scores, times their labels' weights, and 0 where ignored."""
        if len(self.class_weights):
            terms = terms * self.view.spread(
                self.backend.from_host(self.class_weights)[labels.values]
            )
        return (
            terms
            if labels.kept is None
            else self.xp.where(self.view.spread(labels.kept), terms, 0.0)
        )

    def normalized(self, total: Array, labels: Indices) -> Array:
        outer, _, inner = self.view
        return self.normalization.divide(self.xp, total, outer, outer * inner, labels.kept)


@register("SoftmaxWithLoss")
class SoftmaxWithLoss(SoftmaxLoss):
    """The cross-entropy of a classifier.

        p = softmax(scores)    loss = -sum(class_weight[label] * log p[label]) / divisor

    Bottoms: scores, with the classes along `axis`; one label for each position of the other axes.
    Tops: the loss, and optionally p. A term is at most 87.3365, since p is taken as at least the
    smallest normal float32; the gradient has no such limit. Class weights leave the divisor as it
    is. SegNet's files give them as `class_weighting`, with `weight_by_label_freqs`. With a third
    top, as in R-FCN's MATLAB nets, it is SoftmaxWithLossOHEM.

    With `label_smoothing` s, each term is 1 - s times the label's own, plus s times the mean of the
    terms for all classes, as in PyTorch.
    """

    fields = ("softmax_param", "loss_param")
    can_smooth = True

    def __new__(cls, *arguments: Any) -> Any:
        if cls is SoftmaxWithLoss and arguments and len(arguments[0].top) == 3:
            return built_in_class("SoftmaxWithLossOHEM")(*arguments)
        return super().__new__(cls)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.axis = self.param.softmax_param.axis

    def lower(self, g: Lowering) -> Sequence[Value]:
        scores = classes_second(g, g.bottom(), self.class_axis)
        p = g.op(ops.Softmax, scores, x=scores)
        g.save("probabilities", p)
        tops = [self._cross_entropy(g, p, g.like_top(), None)]
        if len(g.top_blobs) > 1:
            tops.append(classes_back(g, p, self.class_axis, g.like_top(1)))
        return tops

    def lower_backward(self, g: Lowering) -> Sequence[Value | None]:
        p = g.saved("probabilities", with_classes_second(g.like_bottom(), self.class_axis))
        dx = self._cross_entropy(g, p, p, g.dy())
        if len(g.top_blobs) > 1 and (dp := g.dy_unless_zero(1)) is not None:
            dp = classes_second(g, dp, self.class_axis)
            dx = g.map(dx + g.op(ops.SoftmaxGradient, p, probabilities=p, dy=dp))
        return [classes_back(g, dx, self.class_axis, g.like_bottom())]

    def _cross_entropy(self, g: Lowering, p: Value, like: Value, dy: Value | None) -> Value:
        labels = g.emit(
            ops.Indices,
            x=g.bottom(1),
            limit=late(lambda: self.view.classes),
            ignored=self.normalization.ignored,
            complaint=late(
                lambda: functools.partial(out_of_range, "label", LABEL_HINT, self.view.classes)
            ),
            y=Value(lambda: (self.view.outer * self.view.inner,), 1, INDEX),
            count=Value.of_shape(),
        )
        weights = None
        if len(self.class_weights):
            weights = g.op(
                ops.Constant, Value.of_shape(len(self.class_weights)), array=self.class_weights
            )
        elif self.smoothing:
            ones = late(lambda: np.ones(self.view.classes))
            weights = g.op(ops.Constant, Value(lambda: (self.view.classes,), 1), array=ones)
        divisor: Any = None if self.normalization.counts_labels else late(self._fixed_divisor)
        fields = {"labels": labels.y, "count": labels.count, "class_weights": weights}
        numbers = {"divisor": divisor, "smoothing": self.smoothing}
        return g.op(ops.CrossEntropy, like, probabilities=p, dy=dy, **numbers, **fields)

    def _fixed_divisor(self) -> float:
        return self.normalization.fixed_divisor(self.view.outer, self.view.outer * self.view.inner)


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
        self.matrix, self.probabilities = self.add_buffer(), self.add_buffer()
        if len(bottom) == 2:
            if not param.source:
                raise Error("it needs its matrix: a third bottom, or infogain_loss_param.source")
            self.stored = read_blob(resolve(param.source, self.place.path)).data
            self.matrix.resize((self.stored.size,))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        self.probabilities.resize(tuple(self.view))
        count, classes = (bottom[2] if len(bottom) == 3 else self.matrix).count, self.view.classes
        if count != classes**2:
            raise Error(
                f"{classes} classes need a matrix of {classes} by {classes} values, but this one "
                f"has {count}"
            )

    def initialize(self, bottom: Blobs, top: Blobs) -> None:
        if len(bottom) == 2:
            self.matrix.assign_host(self.stored)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp = self.xp
        self.probabilities.assign(self.softmax(bottom[0]))
        labels = self.view.read_labels(self.backend, bottom[1], self.normalization.ignored)
        terms = -xp.sum(self._prices(bottom, labels.values) * self._logs(), axis=1, keepdims=True)
        top[0].values.assign(self.normalized(xp.sum(self.weighted(terms, labels)), labels))
        if len(top) > 1:
            top[1].values.assign(self.probabilities.read())

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        xp, classes, p = self.xp, self.view.classes, self.probabilities.read()
        labels = self.view.read_labels(self.backend, bottom[1], self.normalization.ignored)
        share = self.normalized(top[0].gradient.read(), labels)
        if propagate_down[0]:
            prices = self._prices(bottom, labels.values)
            slopes = self.weighted(
                (p * xp.sum(prices, axis=1, keepdims=True) - prices) * share, labels
            )
            if len(top) > 1 and not top[1].gradient.is_zero:
                dp = top[1].gradient.read().reshape(self.view)
                slopes = slopes + p * (dp - xp.sum(p * dp, axis=1, keepdims=True))
            bottom[0].gradient.assign(slopes)
        if len(bottom) == 3 and propagate_down[2]:
            slopes = self.weighted(-self._logs() * share, labels)
            rows = xp.permute_dims(slopes, (0, 2, 1)).reshape(-1, classes)
            bottom[2].gradient.clear()
            bottom[2].gradient.viewed((classes, classes)).add_rows(labels.values, rows)

    def _prices(self, bottom: Blobs, labels: Array) -> Array:
        """Each label's row of H, laid out like the scores."""
        outer, classes, inner = self.view
        matrix = bottom[2].values if len(bottom) == 3 else self.matrix
        rows = matrix.read().reshape(classes, classes)[labels]
        return self.xp.permute_dims(rows.reshape(outer, inner, classes), (0, 2, 1))

    def _logs(self) -> Array:
        probabilities = self.probabilities.read().reshape(self.view)
        return self.xp.log(self.xp.clip(probabilities, min=SMALLEST_PROBABILITY))
