"""SSD's loss."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from recaffe.torch_export.library.detection import repeat_while
from recaffe.torch_export.library.losses import loss_divisor, with_gradient_of


def box_overlaps(few: Tensor, many: Tensor) -> Tensor:
    """Intersection over union, as (few, many)."""
    sides = few[:, None, 2:].minimum(many[:, 2:]) - few[:, None, :2].maximum(many[:, :2])
    shared = sides.clamp(min=0).prod(-1)
    first, second = ((each[:, 2:] - each[:, :2]).clamp(min=0).prod(-1) for each in (few, many))
    return (shared / (first[:, None] + second - shared)).nan_to_num(0)


def match_priors(
    table: Tensor, images: Tensor, batch: int, threshold: float | None
) -> tuple[Tensor, Tensor]:
    """For each prior of each image its box or -1, and its best overlap.

    Each box first gets a prior of its own, the best free pair first. With a `threshold`, any other
    prior that reaches it gets its best box.
    """
    boxes = torch.arange(table.shape[0], device=table.device)
    priors = torch.arange(table.shape[1], device=table.device)
    at, shape = images[:, None].expand_as(table), (batch, table.shape[1])
    best = table.new_zeros(shape).scatter_reduce(0, at, table, "amax")
    owners = boxes.new_full(shape, -1)
    if threshold is not None:
        claims = torch.where(table == best[images], boxes[:, None], table.shape[0])
        firsts = owners.scatter_reduce(0, at, claims, "amin", include_self=False)
        owners = torch.where((best >= threshold) & (best > 1e-6), firsts, -1)
    belongs = images == torch.arange(batch, device=table.device)[:, None]

    def goes_on(table: Tensor, owners: Tensor) -> Tensor:
        return (table > 1e-6).any()

    def step(table: Tensor, owners: Tensor) -> tuple:
        offers, favourites = table.max(1)
        offers = offers * belongs
        highest = offers.amax(1, keepdim=True)
        prior, box = torch.where(offers == highest, favourites, 2**31).min(1, keepdim=True)
        taken = (priors == prior) & (highest > 1e-6)
        is_done = ((boxes == box) & (highest > 1e-6)).any(0)
        return table * ~(taken[images] | is_done[:, None]), torch.where(taken, box, owners)

    return repeat_while(goes_on, step, table, owners)[1], best


def encode_boxes(boxes: Tensor, priors: Tensor, coding: str) -> Tensor:
    sizes = priors[:, 2:] - priors[:, :2]
    if coding != "center_size":
        return (boxes - priors) / (1 if coding == "corner" else sizes.repeat(1, 2))
    shifts = ((boxes[..., :2] + boxes[..., 2:]) - (priors[:, :2] + priors[:, 2:])) / 2
    return torch.cat([shifts / sizes, ((boxes[..., 2:] - boxes[..., :2]) / sizes).log()], -1)


def multibox_loss(
    offsets: Tensor,
    scores: Tensor,
    priors: Tensor,
    truth: Tensor,
    classes: int,
    background: int,
    coding: str,
    threshold: float | None,
    mining: Sequence[float] | None,
    weights: Sequence[float] = (1, 1),
    normalization: str | float = "valid",
    softmax: bool = True,
    smooth: bool = True,
    uses_difficult: bool = True,
    agnostic: bool = False,
    scales_offsets: bool = False,
    ignores_crossing: bool = False,
    only_inside: bool = False,
) -> Tensor:
    """`truth` has rows of image, class, instance, box and difficult. Image -1 marks no box.

    `mining` is the background priors for each match, and the overlap that they must stay below.
    `weights` are those of the offsets' and the scores' terms.
    """
    batch, (priors, variances) = scores.shape[0], priors.detach()[0].reshape(2, -1, 4)
    offsets, scores = offsets.reshape(batch, -1, 4), scores.reshape(batch, -1, classes)
    truth = F.pad(truth.detach().reshape(-1, 8), (0, 0, 0, 1), value=-1)
    is_used = (truth[:, 0] != -1) & ((truth[:, 7] == 0) | uses_difficult)
    outside = (priors < 0) | (priors > 1)
    allowed = ~(outside.any(1) & ignores_crossing)
    table = box_overlaps(truth[:, 3:7], priors) * (is_used[:, None] & allowed)
    owners, best = match_priors(table, truth[:, 0].long() * is_used, batch, threshold)
    matched, own = owners >= 0, truth[owners]

    targets = encode_boxes(own[..., 3:7], priors, coding) / variances
    errors = (offsets / variances if scales_offsets else offsets) - targets
    errors = torch.where(matched[..., None] & ~(outside & only_inside), errors, 0)
    zeros = torch.zeros_like(errors)
    located = (
        F.smooth_l1_loss(errors, zeros, reduction="sum") if smooth else errors.square().sum() / 2
    )

    labels = torch.where(
        matched, int(background == 0) if agnostic else own[..., 1].long(), background
    )
    if softmax:
        terms = -scores.log_softmax(2).gather(2, labels[..., None])[..., 0]
        terms = with_gradient_of(terms.clamp(max=-math.log(2**-126)), terms)
    else:
        wanted = F.one_hot(labels, max(classes, background + 1))[..., :classes].to(scores.dtype)
        terms = F.binary_cross_entropy_with_logits(scores, wanted, reduction="none").sum(2)
    if mining is not None:
        is_free = ~matched & allowed & (best < mining[1])
        hardness = torch.where(is_free, terms.detach(), -math.inf)
        ranks = hardness.argsort(dim=1, descending=True, stable=True).argsort(1)
        counts = (matched.sum(1, keepdim=True).float() * mining[0]).long()
        terms = torch.where(matched | (is_free & (ranks < counts)), terms, 0)
    total = weights[0] * located + weights[1] * terms.sum()
    return total / loss_divisor(normalization, batch, matched)
