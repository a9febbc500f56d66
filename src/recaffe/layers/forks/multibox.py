"""SSD's loss."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.fork_defaults import with_fork_defaults
from recaffe.layer import Blobs, Count, Reads, register
from recaffe.layers.forks import ssd_boxes as geometry
from recaffe.layers.forks.shapes import check_positive
from recaffe.layers.forks.ssd_boxes import Truth
from recaffe.layers.forks.ssd_matching import hardest, hardest_apart, match
from recaffe.layers.loss import Loss, Modes, Normalization

Options = pb.MultiBoxLossParameter
# As in SoftmaxWithLoss, no probability counts as less than the smallest float.
_LARGEST_LOSS = -math.log(np.finfo(np.float32).tiny)
_FLOATS_AT_ONCE = 2**16


class _Batch(NamedTuple):
    #: (images, priors, boxes for each prior, 4)
    offsets: np.ndarray
    #: (images, priors, classes)
    scores: np.ndarray
    priors: np.ndarray
    variances: np.ndarray
    truth: Truth


class _Slope(NamedTuple):
    """The gradient of a bottom of `dims`: `values` in some `rows`, and zeros in the others."""

    dims: tuple[int, ...]
    rows: np.ndarray | slice
    values: np.ndarray


@register("MultiBoxLoss")
class MultiBoxLoss(Loss):
    """SSD's loss, from offsets (N, 4 P), scores (N, P classes), priors (1, 2, 4 P) and labels.

    The labels are AnnotatedData's rows. Each box is matched with the prior that overlaps it most,
    and under PER_PREDICTION with all that reach `overlap_threshold`. Matched priors have a loss for
    their offsets and one for their scores. `mining_type` chooses the other priors that count, as
    background. The top is (`loc_weight` * offsets' loss + scores' loss) / Z, where `normalization`
    makes Z the matches (VALID), N P (FULL), N (BATCH_SIZE) or 1, and never less than 1.
    `propagate_down: false` on the offsets or the scores also takes their term out of the top.
    """

    fields = ("multibox_loss_param", "loss_param")
    bottom_count = Count(4, 4)
    backward_reads = Reads.NOTHING

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        param = self.options = with_fork_defaults(self.param.multibox_loss_param)
        check_positive(num_classes=param.num_classes)
        self.classes, self.background = param.num_classes, param.background_label_id
        self.is_softmax = param.conf_loss_type == Options.SOFTMAX
        # Under LOGISTIC, a background beyond the classes has no score of its own.
        has_background = self.background < self.classes
        if self.is_softmax and not has_background:
            raise Error(
                f"background_label_id {self.background} must be below num_classes {self.classes}"
            )
        if param.map_object_to_agnostic and self.classes != 1 + has_background:
            raise Error(
                f"map_object_to_agnostic needs num_classes {1 + has_background}, not {self.classes}"
            )
        for name in ("loc_weight", "overlap_threshold", "neg_pos_ratio", "neg_overlap"):
            if not 0 <= getattr(param, name) < math.inf:
                raise Error(f"{name} must be a number of 0 or more, not {getattr(param, name):g}")
        self.mining = _mining_type(param, self.param.multibox_loss_param)
        self.normalization = Normalization(self.param.loss_param)
        self._slopes: list[_Slope | None] = [None] * 4

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        self.boxes_per_prior = 1 if self.options.share_location else self.classes
        self.priors = geometry.count_priors(bottom, self.boxes_per_prior, self.classes)
        geometry.check_truth_shape(bottom[3], "fourth")
        top[0].reshape(())

    def allows_forced_backward(self, bottom_index: int) -> bool:
        return bottom_index < 2

    @np.errstate(all="ignore")
    def forward(self, bottom: Blobs, top: Blobs) -> None:
        batch = self._read(bottom)
        matched, boxes, negatives = self._choose(batch)
        divisor = self.normalization.fixed_divisor(len(batch.scores), batch.scores[..., 0].size)
        if self.normalization.mode == Modes.VALID:
            divisor = max(len(matched), 1)
        classes = batch.truth.classes[boxes]
        offset_losses, offset_slopes = self._offset_losses(batch, matched, boxes)
        score_losses, score_rows, score_slopes = self._score_losses(
            batch, matched, classes, negatives
        )
        counted = self.param.propagate_down or (True, True)
        shares = counted[0] * self.options.loc_weight / divisor, counted[1] / divisor
        offset_rows = matched * self.boxes_per_prior + self._slots(classes)
        self._slopes[:2] = (
            _Slope(bottom[0].dims, offset_rows, offset_slopes * shares[0]),
            _Slope(bottom[1].dims, score_rows, score_slopes * shares[1]),
        )
        terms = zip(shares, (offset_losses, score_losses), strict=True)
        total = sum(share * losses.sum(dtype=np.float64) for share, losses in terms if share)
        top[0].values.assign_host(np.asarray(total))

    def backward(self, top: Blobs, propagate_down: Sequence[bool], bottom: Blobs) -> None:
        weight = top[0].gradient.read_host().item()
        for blob, wanted, slope in zip(bottom, propagate_down, self._slopes, strict=True):
            if wanted and slope is not None and slope.dims == blob.dims:
                gradient = blob.gradient.write_host().reshape(-1, slope.values.shape[1])
                gradient[...] = 0
                gradient[slope.rows] = slope.values * weight
            elif wanted:
                blob.gradient.clear()

    def _read(self, bottom: Blobs) -> _Batch:
        offsets, scores, priors = (blob.values.read_host() for blob in bottom[:3])
        count, truth = len(scores), geometry.read_truth(bottom[3], self.background)
        if not self.options.use_difficult_gt:
            truth = truth.where(~truth.difficult)
        if self.options.map_object_to_agnostic:
            truth.classes[:] = self.background == 0
        if truth.images.max(initial=-1) >= count:
            raise Error(f"a label is of image {truth.images.max()}, but the batch has {count}")
        if truth.classes.max(initial=0) >= self.classes:
            raise Error(
                f"a box has class {truth.classes.max()}, but num_classes is {self.classes}. It "
                "counts the background too."
            )
        corners, variances = priors[0].reshape(2, self.priors, 4)
        return _Batch(
            offsets.reshape(count, self.priors, self.boxes_per_prior, 4),
            scores.reshape(count, self.priors, self.classes),
            np.asfortranarray(corners),
            variances,
            truth,
        )

    def _choose(self, batch: _Batch) -> list[np.ndarray]:
        """The matched priors, their boxes, and the mined ones. Priors count through the batch."""
        options, found = self.options, [(np.zeros(0, np.intp),) * 3]
        is_generous = options.match_type == Options.PER_PREDICTION
        for boxes in self._contests(batch.truth) if self.priors else ():
            images, rivals = batch.truth.images[boxes[:, 0]], batch.priors
            if not options.use_prior_for_matching:
                slots = self._slots(batch.truth.classes[boxes[:, 0]])
                rivals = self._predicted(batch, batch.offsets[images, :, slots])
            tables = geometry.overlaps(batch.truth.boxes[boxes], rivals)
            tables[boxes < 0] = 0
            allowed: Any = np.ones(self.priors, bool)
            if options.ignore_cross_boundary_bbox:
                allowed = ~geometry.leaves_image(rivals).any(axis=-1)
                tables *= allowed[..., None, :]
            owners, best = match(tables, options.overlap_threshold if is_generous else None)
            is_matched, is_mined = owners >= 0, (owners < 0) & allowed
            if self.mining == Options.MAX_NEGATIVE:
                losses = self._losses_as(batch.scores[images], None)
                losses[~is_mined | (best >= options.neg_overlap)] = -np.inf
                wanted = is_matched.sum(axis=1, dtype=np.float32) * options.neg_pos_ratio
                is_mined = self._mine(batch, images, losses, wanted)
            elif self.mining == Options.HARD_EXAMPLE:
                # As in SSD, a prior that is not allowed can fill a place here, and then not count.
                losses = self._losses_as(batch.scores[images], None)
                rows, at = np.nonzero(is_matched)
                own, matched = boxes[rows, owners[rows, at]], images[rows] * self.priors + at
                scores = batch.scores[images[rows], at]
                losses[rows, at] = self._losses_as(scores, batch.truth.classes[own])
                losses[rows, at] += self._offset_losses(batch, matched, own)[0]
                kept = self._mine(batch, images, losses, np.full(len(images), options.sample_size))
                is_matched, is_mined = is_matched & kept, is_mined & kept
            numbers = images[:, None] * self.priors + np.arange(self.priors)
            own = boxes[np.flatnonzero(is_matched) // self.priors, owners[is_matched]]
            found.append((numbers[is_matched], own, numbers[is_mined]))
        return [np.concatenate(part) for part in zip(*found, strict=True)]

    def _contests(self, truth: Truth) -> Iterator[np.ndarray]:
        """Tables of boxes' indices, padded with -1. The boxes of a row compete for the same priors:
        they are an image's, or one class's if its own predictions are matched.

        A table has as many rows as keep its overlaps in the cache.
        """
        slots = self._slots(truth.classes) * (not self.options.use_prior_for_matching)
        contests: dict[tuple[int, int], list[int]] = {}
        for box, key in enumerate(zip(truth.images.tolist(), slots.tolist(), strict=True)):
            contests.setdefault(key, []).append(box)
        waiting = sorted(contests.values(), key=len, reverse=True)
        while waiting:
            width = len(waiting[0])
            count = max(_FLOATS_AT_ONCE // (self.priors * max(width, self.classes // 4)), 1)
            yield np.array([row + [-1] * (width - len(row)) for row in waiting[:count]])
            del waiting[:count]

    def _mine(
        self, batch: _Batch, images: np.ndarray, losses: np.ndarray, wanted: np.ndarray
    ) -> np.ndarray:
        """A mask of each image's hardest priors, among those whose loss is not -inf."""
        losses[np.isnan(losses)] = np.inf  # A score that has diverged must show in the loss.
        counts, nms = np.fmin(wanted, self.priors).astype(np.intp), self.options.nms_param
        if not (self.options.HasField("nms_param") and nms.nms_threshold > 0):
            return hardest(losses, counts)
        top_k = nms.top_k if nms.HasField("top_k") and nms.top_k >= 0 else None
        taken, boxes = np.zeros(losses.shape, bool), batch.priors
        for row, image in enumerate(images):
            if not self.options.use_prior_for_nms:
                boxes = self._predicted(batch, batch.offsets[image, :, 0])
            taken[row, hardest_apart(losses[row], counts[row], boxes, nms.nms_threshold, top_k)] = (
                True
            )
        return taken

    def _slots(self, classes: np.ndarray) -> np.ndarray:
        """Which of a prior's boxes stands for each class."""
        return classes * (not self.options.share_location)

    def _predicted(
        self, batch: _Batch, offsets: np.ndarray, at: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        if not self.options.encode_variance_in_target:
            offsets = offsets * batch.variances[at]
        return geometry.decode(offsets, batch.priors[at], self.options.code_type)

    def _offset_losses(
        self, batch: _Batch, matched: np.ndarray, boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The loss of each match, and its slope along the four offsets."""
        options, (images, at) = self.options, np.divmod(matched, max(self.priors, 1))
        offsets = batch.offsets[images, at, self._slots(batch.truth.classes[boxes])]
        priors, variances = batch.priors[at], batch.variances[at]
        if not (variances > 0).all():
            raise Error("the variances in its third bottom must be above 0")
        scales = 1 / variances if options.encode_variance_in_target else 1
        targets = geometry.encode(batch.truth.boxes[boxes], priors, options.code_type) / variances
        errors = offsets * scales - targets
        if options.bp_inside:
            seen = priors if options.use_prior_for_matching else self._predicted(batch, offsets, at)
            errors[geometry.leaves_image(seen)] = 0
        slopes = errors if options.loc_loss_type == Options.L2 else np.clip(errors, -1, 1)
        return (slopes * (errors - slopes / 2)).sum(axis=1), slopes * scales

    def _losses_as(self, scores: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
        """Each row's loss if it were of its class, or of the background. It only ranks them."""
        columns = np.moveaxis(
            scores, -1, 0
        ).copy()  # NumPy is slow to reduce along a short last axis.
        own: np.ndarray | int = 0
        if self.is_softmax:
            columns -= columns.max(axis=0)
        if classes is not None:
            own = columns[classes, np.arange(len(classes))]
        elif self.background < self.classes:
            own = columns[self.background]
        if self.is_softmax:
            return np.minimum(np.log(np.exp(columns).sum(axis=0)) - own, _LARGEST_LOSS)
        return _softplus(columns).sum(axis=0) - own

    def _score_losses(
        self, batch: _Batch, matched: np.ndarray, classes: np.ndarray, negatives: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | slice, np.ndarray]:
        """The losses, the rows of the scores that count, and the slope along each of those."""
        rows: np.ndarray | slice = slice(None)
        if self.mining != Options.NONE:
            rows, matched = np.concatenate([matched, negatives]), np.arange(len(matched))
        columns = batch.scores.reshape(-1, self.classes)[rows].T.copy()
        targets = np.zeros_like(columns)
        targets[self.background : self.background + 1] = 1
        targets[:, matched] = 0
        if not self.is_softmax:
            targets[classes, matched] = 1
            losses = _softplus(columns) - columns * targets
            return losses, rows, (np.exp(-_softplus(-columns)) - targets).T
        # A prior whose own boxes match several classes is taught the last of them.
        labels = np.full(columns.shape[1], -1)
        np.maximum.at(labels, matched, classes)
        targets[labels[matched], matched] = 1
        columns -= columns.max(axis=0)
        powers = np.exp(columns)
        sums = powers.sum(axis=0)
        own = columns[np.where(labels < 0, self.background, labels), np.arange(len(labels))]
        return np.minimum(np.log(sums) - own, _LARGEST_LOSS), rows, (powers / sums - targets).T


def _softplus(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def _mining_type(param: Options, written: Options) -> int:
    mining = param.mining_type
    if param.HasField("do_neg_mining") and param.do_neg_mining == (mining == Options.NONE):
        if written.HasField("mining_type"):
            raise Error("do_neg_mining contradicts mining_type. Remove do_neg_mining.")
        mining = Options.NONE
    if mining != Options.NONE and not param.share_location:
        raise Error("share_location: false works only with mining_type: NONE")
    if mining == Options.HARD_EXAMPLE:
        check_positive(sample_size=param.sample_size)
    return mining
