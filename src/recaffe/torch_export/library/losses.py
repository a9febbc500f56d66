"""Losses, before their weights, and Accuracy. Labels may be floats or integers."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def with_gradient_of(value: Tensor, other: Tensor) -> Tensor:
    """`value`, where Caffe's gradient is not its own but that of `other`."""
    return value.detach() + (other - other.detach()).nan_to_num(0)


def loss_divisor(normalization: str | float, batch: int, counted: Tensor) -> Tensor | float:
    """`counted` says which labels are not ignored. A number stands for itself."""
    if normalization == "valid":
        return counted.sum().clamp(min=1)
    if isinstance(normalization, str):
        return max(1, batch if normalization == "batch_size" else counted.numel())
    return normalization


def by_class(
    scores: Tensor, labels: Tensor, axis: int, ignored: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Scores as (outer, classes, inner); labels, and which of them count, as (outer, inner)."""
    outer, inner = math.prod(scores.shape[:axis]), math.prod(scores.shape[axis + 1 :])
    labels = labels.reshape(outer, inner).long()
    counted = torch.ones_like(labels, dtype=torch.bool) if ignored is None else labels != ignored
    return scores.reshape(outer, scores.shape[axis], inner), labels * counted, counted


def cross_entropies(
    scores: Tensor,
    labels: Tensor,
    axis: int = 1,
    ignored: int | None = None,
    weights: Sequence[float] = (),
    matrix: Tensor | None = None,
    smoothing: float = 0,
) -> tuple[Tensor, Tensor]:
    """Each label's term, and whether it counts. A `matrix` prices each pair of classes."""
    scores, labels, counted = by_class(scores, labels, axis, ignored)
    terms, classes = -scores.log_softmax(1), scores.shape[1]
    terms = with_gradient_of(
        terms.clamp(max=-math.log(2**-126 if matrix is None else 1e-20)), terms
    )
    shares = scores.new_tensor(weights) if weights else scores.new_ones(classes)
    if matrix is None:
        own = terms.gather(1, labels[:, None])[:, 0] * shares[labels]
    else:
        own = (F.embedding(labels, matrix.reshape(classes, classes)) * terms.mT).sum(2) * shares[
            labels
        ]
    terms = own.lerp((terms * shares[:, None]).mean(1), smoothing) if smoothing else own
    return torch.where(counted, terms, 0), counted


def softmax_loss(
    scores: Tensor,
    labels: Tensor,
    axis: int = 1,
    normalization: str | float = "valid",
    ignored: int | None = None,
    weights: Sequence[float] = (),
    matrix: Tensor | None = None,
    smoothing: float = 0,
) -> Tensor:
    terms, counted = cross_entropies(scores, labels, axis, ignored, weights, matrix, smoothing)
    return terms.sum() / loss_divisor(normalization, terms.shape[0], counted)


def sigmoid_loss(
    scores: Tensor, targets: Tensor, normalization: str | float, ignored: int | None = None
) -> Tensor:
    targets = targets.reshape(scores.shape).to(scores.dtype)
    counted = torch.ones_like(targets, dtype=torch.bool)
    if ignored is not None:
        counted = targets.trunc() != ignored
    terms = F.binary_cross_entropy_with_logits(scores, targets * counted, reduction="none")
    total = torch.where(counted, terms, 0).sum()
    return total / loss_divisor(normalization, scores.shape[0], counted)


def euclidean_loss(a: Tensor, b: Tensor) -> Tensor:
    return (a - b.reshape(a.shape)).square().sum() / (2 * max(a.shape[0], 1))


def contrastive_loss(a: Tensor, b: Tensor, alike: Tensor, margin: float, legacy: bool) -> Tensor:
    squares = (a - b.reshape(a.shape)).reshape(a.shape[0], math.prod(a.shape[1:])).square().sum(1)
    if legacy:
        apart = (margin - squares).relu()
    else:  # Caffe's gradient divides by the distance plus 1e-4.
        distances = squares.detach().sqrt()
        shortfalls = (margin - distances).relu()
        apart = with_gradient_of(shortfalls.square(), -shortfalls / (distances + 1e-4) * squares)
    return torch.where(alike.flatten().long() != 0, squares, apart).sum() / (2 * max(a.shape[0], 1))


def hinge_loss(scores: Tensor, labels: Tensor, power: int) -> Tensor:
    scores = scores.reshape(scores.shape[0], math.prod(scores.shape[1:]))
    signs = 1 - 2 * F.one_hot(labels.flatten().long(), scores.shape[1])
    return ((1 + signs * scores).relu() ** power).sum() / max(scores.shape[0], 1)


def logistic_loss(probabilities: Tensor, labels: Tensor) -> Tensor:
    rows = probabilities.reshape(probabilities.shape[0], math.prod(probabilities.shape[1:]))
    picked = rows.gather(1, labels.reshape(rows.shape[0], 1).long())
    return -with_gradient_of(picked.clamp(min=1e-20), picked).log().sum() / max(rows.shape[0], 1)


def smooth_l1_loss(a: Tensor, b: Tensor, *weights: Tensor, beta: float) -> Tensor:
    """The `weights` are the inner ones, then the outer ones."""
    inner, outer = [*(each.detach().reshape(a.shape) for each in weights), 1, 1][:2]
    errors = inner * (a - b.reshape(a.shape))
    terms = F.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=beta)
    return (outer * terms).sum() / max(math.prod(a.shape[:1]), 1)


def region_smooth_l1_loss(
    a: Tensor, b: Tensor, *weights: Tensor, normalization: str | float
) -> tuple[Tensor, Tensor]:
    """R-FCN's: the loss, and its sums over the channels."""
    errors = a - b.reshape(a.shape)
    for each in weights:
        errors = errors * each.detach().reshape(a.shape)
    terms = F.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none")
    sums = terms.reshape([*a.shape, 1, 1, 1][:4]).sum(1, keepdim=True)
    counted = torch.ones_like(sums, dtype=torch.bool)
    return sums.sum() / loss_divisor(normalization, a.shape[0], counted), sums


def hardest_regions(
    regions: Tensor, losses: Tensor, labels: Tensor, weights: Tensor, quota: int, ignored: int
) -> tuple[Tensor, Tensor]:
    """The labels and weights of each image's `quota` worst regions. The others are blanked."""
    labels, weights = (x.detach().reshape([*x.shape, 1, 1, 1][:4]) for x in (labels, weights))
    images = regions[:, 0].flatten().long()
    ranks = losses.flatten().argsort(descending=True, stable=True).argsort()
    ahead = ((images[:, None] == images) & (ranks[:, None] > ranks)).sum(1)
    kept = (ahead < quota).reshape(labels.shape)
    return torch.where(kept, labels, ignored), torch.where(kept, weights, 0)


def ctc_loss(scores: Tensor, labels: Tensor, blank: int, steps: int | None = None) -> Tensor:
    """The mean over the sequences, with the gradient of their sum, as in warp-ctc."""
    logs, labels = scores.flatten(2)[:steps].log_softmax(2), labels.reshape(labels.shape[0], -1)
    fills = (labels < 0) | (labels.long() == blank)
    texts = labels.long().clamp(min=0).gather(1, fills.int().argsort(dim=1, stable=True))
    lengths = texts.new_full(texts.shape[:1], logs.shape[0]), (~fills).sum(1)
    total = F.ctc_loss(logs, texts, *lengths, blank, reduction="sum", zero_infinity=True)
    return with_gradient_of(total / max(logs.shape[1], 1), total)


def top_k_accuracy(
    scores: Tensor, labels: Tensor, top_k: int = 1, axis: int = 1, ignored: int | None = None
) -> tuple[Tensor, Tensor]:
    """The share of labels among the best scores, then that of each class. A tie is a miss."""
    is_image = scores.ndim >= 4
    scores, labels, counted = by_class(scores.detach(), labels, axis, ignored)
    classes = scores.shape[1]
    # A pixel whose label is beyond the last class is a miss.
    known = counted & (labels < classes) if is_image and scores.shape[2] > 1 else counted
    labels = labels * known
    picked = scores.gather(1, labels[:, None])
    hits = ((scores < picked).sum(1) >= classes - top_k) & ~picked[:, 0].isnan() & known
    right, seen = (
        labels.new_zeros(classes).index_add(0, labels.flatten(), each.flatten().long())
        for each in (hits, known)
    )
    shares = hits.sum() / counted.sum().clamp(min=1), right / seen.clamp(min=1)
    return shares[0].to(scores.dtype), shares[1].to(scores.dtype)
