"""Layers that train face recognisers: the angular margins, and CenterLoss."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.indices import read_indices, send_zeros
from recaffe.layers.loss import Loss
from recaffe.schedule.values import Array

_HINT = "Classes count from 0, and num_output must be their number."
_TINY = 1e-12


class _PerClass(Layer):
    """Has a vector for each class, and takes features (N, ...) and their labels."""

    bottom_count = Count(2, 2)
    backward_reads = Reads.BOTTOMS

    def add_vectors(self, bottom: Blobs, param: Any, filler: pb.FillerParameter) -> None:
        self.classes, self.axis = param.num_output, param.axis
        self.length = math.prod(bottom[0].dims[bottom[0].axis(self.axis) :])
        if self.classes == 0 or self.length == 0:
            raise Error(f"num_output and the size of a feature of {bottom[0].dims} must not be 0")
        self.add_parameter((self.classes, self.length), filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        dims, axis = bottom[0].dims, bottom[0].axis(self.axis)
        self.leading, self.rows = dims[:axis], math.prod(dims[:axis])
        if math.prod(dims[axis:]) != self.length:
            raise Error(f"it is for features of {self.length} values, but its bottom is {dims}")
        if bottom[1].count != self.rows:
            raise Error(f"{self.rows} features need as many labels, not {bottom[1].dims}")

    def read(self, bottom: Blobs) -> tuple[Array, Array, Array]:
        """The features, their labels, and the classes' vectors."""
        labels = read_indices(self.backend, bottom[1], self.classes, "label", _HINT).values
        vectors = self.blobs[0].values.read().reshape(self.classes, self.length)
        return bottom[0].values.read().reshape(self.rows, self.length), labels, vectors

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index == 0


@register("LargeMarginInnerProduct")
class LargeMarginInnerProduct(_PerClass):
    """L-Softmax: y = x Wᵀ, but with a margin m on the angle θ between x and its own class's w.

        y[label] = |x| |w| (lambda cos θ + psi) / (lambda + 1)
        psi = (-1)^k cos(m θ) - 2 k, with k = floor(m θ / pi)

    In its n-th forward pass, lambda = max(lambda_min, base (1 + gamma n)^-power); snapshots keep n.
    Bottoms: x and its labels. Tops: y, and optionally lambda. W is (num_output, inputs).
    """

    fields = ("largemargin_inner_product_param",)
    top_count = Count(1, 2)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.settings = getattr(self.param, self.fields[0])
        self.add_vectors(bottom, param, param.weight_filler)
        self.margin, self.passes = param.type + 1, param.iteration
        numbers = param.base, param.gamma, param.power, param.lambda_min, param.iteration
        if not all(0 <= number < math.inf for number in numbers):
            raise Error("base, gamma, power, lambda_min and iteration must be finite, and from 0")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        top[0].reshape(*self.leading, self.classes)
        for blob in top[1:]:
            blob.reshape(1)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x, labels, weights = self.read(bottom)
        self.passes += 1
        y = self.backend.matmul(x, weights.T)
        if self.margin > 1:
            x_norm, w_norm, cosine, psi, _ = self._angles(x, weights[labels])
            change = x_norm * w_norm * (psi - cosine) / (1 + self._lambda())
            y[self._items(), labels] += change[:, 0]
        top[0].values.assign(y)
        for blob in top[1:]:
            blob.values.assign_host(np.array(self._lambda()))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        x, labels, weights = self.read(bottom)
        dy, own = top[0].gradient.read().reshape(self.rows, self.classes), weights[labels]
        share = dy[self._items(), labels][:, None] / (1 + self._lambda())
        dx, dw = self._margin_slopes(x, own) if self.margin > 1 else (None, None)
        if (gradient := self.wanted_gradient(0)) is not None:
            gradient.accumulate(self.backend.matmul(dy.T, x))
            if dw is not None:
                gradient.add_rows(labels, share * (dw - x))
        if propagate_down[0]:
            plain = self.backend.matmul(dy, weights)
            bottom[0].gradient.assign(plain if dx is None else plain + share * (dx - own))
        send_zeros(propagate_down, bottom, 1)

    def state(self) -> Any:
        return self.passes

    def restore_state(self, state: Any) -> None:
        if not isinstance(state, int) or not 0 <= state < 2**63:
            raise Error("the saved count of its passes is damaged")
        self.passes = state

    def multiply_adds(self, bottom: Blobs, top: Blobs) -> int:
        return self.rows * self.classes * self.length

    def _margin_slopes(self, x: Array, w: Array) -> tuple[Array, Array | None]:
        """The gradients of |x| |w| psi, for each x and its own w."""
        x_norm, w_norm, cosine, psi, slope = self._angles(x, w)
        radial = psi - cosine * slope
        return slope * w + radial * w_norm / x_norm * x, slope * x + radial * x_norm / w_norm * w

    def _angles(self, x: Array, w: Array) -> tuple[Array, ...]:
        """|x|, |w|, cos θ, psi, and psi's slope in cos θ, each as a column."""
        xp, x_norm, w_norm = self.xp, self._norms(x), self._norms(w)
        cosine = xp.sum(x / x_norm * (w / w_norm), axis=1, keepdims=True)
        # cos(m θ) is Chebyshev's T[m] of cos θ, and its slope is m U[m - 1].
        t, u = [1, cosine], [1, 2 * cosine]
        k = xp.zeros_like(cosine)
        for step in range(1, self.margin):
            t.append(2 * cosine * t[-1] - t[-2])
            u.append(2 * cosine * u[-1] - u[-2])
            k = k + (cosine < math.cos(step * math.pi / self.margin))
        sign = 1 - 2 * (k % 2)
        return x_norm, w_norm, cosine, sign * t[-1] - 2 * k, sign * self.margin * u[-2]

    def _norms(self, rows: Array) -> Array:
        xp = self.xp
        return xp.clip(xp.sqrt(xp.sum(rows * rows, axis=1, keepdims=True)), _TINY, None)

    def _items(self) -> Array:
        return self.xp.arange(self.rows, device=self.backend.device)

    def _lambda(self) -> float:
        param = self.settings
        return max(param.lambda_min, param.base * (1 + param.gamma * self.passes) ** -param.power)


@register("MarginInnerProduct")
class MarginInnerProduct(LargeMarginInnerProduct):
    """SphereFace's A-Softmax: a LargeMarginInnerProduct whose forward pass first scales each row
    of W, in place, to length 1.

    Backward is SphereFace's, and not the true gradient. W gets a plain InnerProduct's. The margin's
    gradient in x, a w + b x, is divided by sqrt(a² + b²).
    """

    fields = ("margin_inner_product_param",)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        weights = self.read(bottom)[2]
        self.blobs[0].values.assign(weights / self._norms(weights))
        super().forward(bottom, top)

    def _margin_slopes(self, x: Array, w: Array) -> tuple[Array, Array | None]:
        x_norm, _, cosine, psi, a = self._angles(x, w)
        b = (psi - cosine * a) / x_norm
        return (a * w + b * x) / self.xp.sqrt(a * a + b * b), None


@register("CenterLoss")
class CenterLoss(_PerClass, Loss):
    """loss = Σ |x - centres[label]|² / 2N, for features x (N, ...) and their labels.

    The parameter is the centres, (num_output, inputs). As in the paper, a centre's diff is not the
    gradient but Σ (centre - x) / (1 + n) over its n features, whatever the loss weight.
    """

    fields = ("center_loss_param",)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.param.center_loss_param
        self.add_vectors(bottom, param, param.center_filler)

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        top[0].reshape(())

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        x, labels, centres = self.read(bottom)
        offsets = x - centres[labels]
        top[0].values.assign(self.xp.sum(offsets * offsets) / (2 * max(self.rows, 1)))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        x, labels, centres = self.read(bottom)
        xp, offsets = self.xp, x - centres[labels]
        if (gradient := self.wanted_gradient(0)) is not None:
            alike = xp.sum(labels[:, None] == labels[None, :], axis=1, keepdims=True)
            gradient.add_rows(labels, -offsets / xp.astype(1 + alike, offsets.dtype))
        if propagate_down[0]:
            bottom[0].gradient.assign(offsets * top[0].gradient.read() / max(self.rows, 1))
        send_zeros(propagate_down, bottom, 1)
