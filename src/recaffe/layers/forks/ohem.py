"""R-FCN's online hard example mining: losses for each region, and the choice of the worst."""

import math
from collections.abc import Sequence

import numpy as np

from recaffe.errors import Error
from recaffe.layer import Blobs, Count, Layer, Reads, register
from recaffe.layers.forks.shapes import check_positive
from recaffe.layers.indices import Indices, batch_size, send_zeros
from recaffe.layers.loss import Loss, Normalization, check_alike
from recaffe.layers.softmax_losses import SoftmaxLoss
from recaffe.schedule.values import Array

_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)


@register("BoxAnnotatorOHEM")
class BoxAnnotatorOhem(Layer):
    """Keeps the `roi_per_img` regions of each image that have the highest loss.

    Bottoms: regions (R, 5), whose first number is the image's index; their losses; their labels;
    the weights of their box offsets, (R, C). Tops: the labels, with `ignore_label` for the other
    regions, as (R, 1, 1, 1); the weights, with zeros for those, as (R, C, 1, 1). All may have a
    height and a width as well. Of equal losses the earlier is kept. The gradient is zero.
    """

    fields = ("box_annotator_ohem_param",)
    bottom_count = Count(4, 4)
    top_count = Count(2, 2)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        param = self.param.box_annotator_ohem_param
        check_positive(roi_per_img=param.roi_per_img)
        self.quota, self.ignored = param.roi_per_img, param.ignore_label

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        regions, losses, labels, weights = (_four_axes(blob.dims) for blob in bottom)
        count, numbers, *size = regions
        if numbers != 5 or not losses == labels == (count, 1, *size):
            raise Error(
                "it needs regions of shape (R, 5) with R losses and R labels, but their shapes "
                f"are {bottom[0].dims}, {bottom[1].dims} and {bottom[2].dims}"
            )
        if weights != (count, weights[1], *size):
            raise Error(f"regions of shape {regions} do not fit weights of {bottom[3].dims}")
        top[0].reshape(labels)
        top[1].reshape(weights)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        regions, losses, labels, weights = (
            blob.values.read_host().reshape(_four_axes(blob.dims)) for blob in bottom
        )
        images = np.trunc(regions[:, 0].ravel())
        if not (images >= 0).all():
            raise Error(f"a region has the image index {images[~(images >= 0)][0]:g}")
        order = np.lexsort((-losses.ravel(), images))
        places = np.arange(len(order)) - np.searchsorted(images[order], images[order])
        kept = np.zeros(labels.shape, bool)
        kept.flat[order[places < self.quota]] = True
        top[0].values.assign_host(np.where(kept, labels, self.ignored))
        top[1].values.assign_host(np.where(kept, weights, 0))

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return False


def _four_axes(dims: tuple[int, ...]) -> tuple[int, ...]:
    if len(dims) > 4:
        raise Error(f"a bottom has the shape {dims}, but may have 4 axes at most")
    return (*dims, 1, 1, 1, 1)[:4]


@register("SoftmaxWithLossOHEM")
class SoftmaxWithLossOhem(SoftmaxLoss):
    """SoftmaxWithLoss, with a third top that holds each label's own term, or 0 if it is ignored.

    That top is shaped like the labels, and is not divided.
    """

    fields = ("softmax_param", "loss_param")
    top_count = Count(1, 3)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.axis = self.param.softmax_param.axis

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        if len(top) > 2:
            top[2].reshape(bottom[1].dims)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp, (p, labels) = self.xp, self._operands(bottom)
        picked = p.reshape(-1)[self.view.positions(self.backend, labels.values)]
        logs = xp.log(xp.clip(self.view.spread(picked), min=_SMALLEST_NORMAL))
        terms = self.weighted(-logs, labels)
        results = self.normalized(xp.sum(terms), labels), p, terms
        for blob, result in zip(top, results, strict=False):
            blob.values.assign(result)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        send_zeros(propagate_down, bottom, 1)
        if not propagate_down[0]:
            return
        xp, (p, labels) = self.xp, self._operands(bottom)
        share = self.normalized(top[0].gradient.read(), labels)
        if len(top) > 2:
            share = share + self.view.spread(top[2].gradient.read())
        errors = xp.where(self.view.one_hot(self.backend, labels.values), p - 1, p)
        slopes = self.weighted(errors * share, labels)
        if len(top) > 1 and not top[1].gradient.is_zero:
            dp = top[1].gradient.read().reshape(self.view)
            slopes = slopes + p * (dp - xp.sum(p * dp, axis=1, keepdims=True))
        bottom[0].gradient.assign(slopes)

    def _operands(self, bottom: Blobs) -> tuple[Array, Indices]:
        labels = self.view.read_labels(self.backend, bottom[1], self.normalization.ignored)
        return self.softmax(bottom[0]), labels


@register("SmoothL1LossOHEM")
class SmoothL1LossOhem(Loss):
    """R-FCN's loss for box offsets: sum(f(weights (a - b))) / divisor, with f as in SmoothL1Loss.

    The bottoms are a and b, of (N, C, H, W), and optionally the weights. `loss_param` gives the
    divisor, which is N H W by default. A second top has the undivided sums over C, (N, 1, H, W).
    """

    fields = ("loss_param",)
    bottom_count = Count(2, 3)
    top_count = Count(1, 2)

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        self.normalization = Normalization(self.param.loss_param)
        if self.normalization.ignored is not None:
            raise Error("it has no labels, so ignore_label does not apply. Give weights of 0.")
        if self.param.smooth_l1_loss_param.sigma != 1:
            raise Error("its sigma is always 1. SmoothL1Loss can have another.")

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        for blob in bottom[1:]:
            check_alike(bottom[0], blob)
        batch = batch_size(bottom[0])
        _, channels, *size = _four_axes(bottom[0].dims)
        self.view = (batch, channels, math.prod(size))
        self.divisor = self.normalization.fixed_divisor(batch, batch * math.prod(size))
        top[0].reshape(())
        if len(top) > 1:
            top[1].reshape(batch, 1, *size)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        xp = self.xp
        distance = xp.abs(self._differences(bottom)[0])
        near = xp.clip(distance, max=1.0)
        sums = xp.sum(0.5 * near * near + (distance - near), axis=1)
        for blob, result in zip(top, (xp.sum(sums) / self.divisor, sums), strict=False):
            blob.values.assign(result)

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        differences, weights = self._differences(bottom)
        share = top[0].gradient.read() / self.divisor
        if len(top) > 1:
            share = share + top[1].gradient.read().reshape(self.view[0], 1, self.view[2])
        slopes = self.xp.clip(differences, -1.0, 1.0) * weights * share
        for index, blob in enumerate(bottom[:2]):
            if propagate_down[index]:
                blob.gradient.assign(-slopes if index else slopes)
        if len(bottom) > 2:
            send_zeros(propagate_down, bottom, 2)

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index < 2

    def _differences(self, bottom: Blobs) -> tuple[Array, Array]:
        a, b, *rest = (blob.values.read().reshape(self.view) for blob in bottom)
        weights = rest[0] if rest else 1.0
        return (a - b) * weights, weights
