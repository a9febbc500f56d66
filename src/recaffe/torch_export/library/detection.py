"""The heads of detectors. A box is a row of x1, y1, x2, y2. No gradient passes through them."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def repeat_while(goes_on: Callable, step: Callable, *state: Tensor) -> Sequence[Tensor]:
    """A loop whose length depends on the data, in a form that torch.export can keep."""
    if torch.compiler.is_compiling():
        return torch.while_loop(goes_on, step, state)
    while not state[0].is_meta and goes_on(*state):
        state = step(*state)
    return state


def cell_corners(x: Tensor) -> Tensor:
    """Column, row, column, row for each cell of a map, as (cells, 1, 4)."""
    places = [torch.arange(size, dtype=torch.float32, device=x.device) for size in x.shape[2:]]
    rows, columns = torch.meshgrid(places, indexing="ij")
    return torch.stack([columns, rows, columns, rows], -1).reshape(-1, 1, 4)


def prior_boxes(
    x: Tensor,
    image: Sequence[int],
    sizes: Sequence[Sequence[float]],
    offsets: Sequence[Sequence[float]],
    variances: Sequence[float],
    steps: Sequence[float] | None = None,
    clip: bool = False,
) -> Tensor:
    """SSD's default boxes for the map x, and their variances. Pairs are (width, height)."""
    cells = cell_corners(x)
    steps = steps or (image[0] / x.shape[3], image[1] / x.shape[2])
    centres = cells + cells.new_tensor([[*offset, *offset] for _ in sizes for offset in offsets])
    centres = centres * cells.new_tensor([*steps, *steps])
    corners = cells.new_tensor([[-w, -h, w, h] for w, h in sizes for _ in offsets]) / 2
    # Rounded as in SSD: the last bit decides between priors that overlap a box equally.
    wide = torch.float32 if x.device.type == "mps" else torch.float64
    boxes = (centres.to(wide) + corners) / cells.new_tensor([*image, *image])
    boxes = (boxes.clamp(0, 1) if clip else boxes).to(x.dtype)
    return torch.stack([boxes, x.new_tensor(variances).expand_as(boxes)]).reshape(1, 2, -1)


def decode_boxes(offsets: Tensor, priors: Tensor, coding: str, extent: float) -> Tensor:
    """`extent` is added to x2 - x1 for a width: 1 where corners are pixels."""
    sizes = priors[..., 2:] - priors[..., :2] + extent
    if coding == "corner":
        return priors + offsets
    if coding == "corner_size":
        return priors + offsets * torch.cat([sizes, sizes], -1)
    centres = priors[..., :2] + sizes * (0.5 + offsets[..., :2])
    halves = 0.5 * sizes * offsets[..., 2:].exp()
    return torch.cat([centres - halves, centres + halves], -1)


def best_first(scores: Tensor, rows: Tensor, count: int | None) -> tuple[Tensor, Tensor]:
    """The `count` best scores along the last axis, and their rows. Of equals, the earlier."""
    scores, order = scores.sort(dim=-1, descending=True, stable=True)
    order = order[..., :count, None].expand(*[-1] * scores.ndim, rows.shape[-1])
    return scores[..., :count], rows.gather(-2, order)


def suppress(
    boxes: Tensor,
    scores: Tensor,
    overlap: float,
    extent: float = 0,
    limit: int | None = None,
    eta: float = 1,
) -> Tensor:
    """A mask of the boxes that survive non-maximum suppression, in each group of the last axis.

    The scores must be falling. One of -inf rules its box out.
    """
    x1, y1, x2, y2 = (boxes[..., index].clone() for index in range(4))
    areas = (x2 - x1 + extent) * (y2 - y1 + extent)
    places = torch.arange(scores.shape[-1], device=scores.device)
    most = places.new_full((), scores.shape[-1] if limit is None else limit)

    def goes_on(free: Tensor, kept: Tensor, worst: Tensor, bar: Tensor, left: Tensor) -> Tensor:
        return free.any() & (left > 0)

    def step(free: Tensor, kept: Tensor, worst: Tensor, bar: Tensor, left: Tensor) -> tuple:
        first = free.int().argmax(-1, keepdim=True)
        width = x2.minimum(x2.gather(-1, first)) - x1.maximum(x1.gather(-1, first)) + extent
        height = y2.minimum(y2.gather(-1, first)) - y1.maximum(y1.gather(-1, first)) + extent
        shared = width.clamp(min=0) * height.clamp(min=0)
        ratios = shared / (areas + areas.gather(-1, first) - shared)
        worst = worst.fmax(torch.where(shared > 0, ratios, 0))
        bar, taken = torch.where(bar > 0.5, bar * eta, bar), free & (places == first)
        return free & ~taken & (worst <= bar), kept | taken, worst, bar, left - 1

    free = (scores > -math.inf).contiguous()
    start = free, torch.zeros_like(free), areas.new_zeros(free.shape), areas.new_full((), overlap)
    return repeat_while(goes_on, step, *start, most)[1]


def with_images(rows: Tensor) -> Tensor:
    """Rows of (images, count, columns), with the image's index as a first column."""
    images = torch.arange(rows.shape[0], dtype=rows.dtype, device=rows.device)
    return torch.cat([images[:, None, None].expand(-1, rows.shape[1], 1), rows], 2)


def detection_table(rows: Tensor, kept: Tensor, least: int | None = None) -> Tensor:
    """The kept rows of (images, count, 6) as (1, 1, detections, 7), or a row of -1s for each image.

    With `least`, zeros fill it up to so many rows for each image instead, as in OpenCV.
    """
    if least is None:
        blanks = with_images(rows.new_full((rows.shape[0], 1, 6), -1))[:, 0]
        wanted = (~kept.any()).expand(rows.shape[0])
    else:
        blanks = rows.new_zeros(rows.shape[0] * least, 7)
        wanted = torch.arange(blanks.shape[0], device=rows.device) >= kept.sum()
    table = torch.cat([with_images(rows).flatten(0, 1), blanks])
    return table[torch.cat([kept.flatten(), wanted])][None, None]


def detection_output(
    offsets: Tensor,
    scores: Tensor,
    priors: Tensor,
    classes: int,
    background: int,
    coding: str,
    overlap: float,
    threshold: float = -math.inf,
    top_k: int | None = None,
    keep_top_k: int | None = None,
    eta: float = 1,
    extent: float = 0,
    has_variances: bool = True,
    bounds: Sequence[float] | None = None,
    padded: bool = False,
) -> Tensor:
    """SSD's rows of image, class, score and box. `padded` gives them as OpenCV does."""
    batch, priors = offsets.shape[0], priors.detach()[0].reshape(priors.shape[1], -1, 4)
    count = priors.shape[1]
    offsets = offsets.detach().reshape(batch, count, -1, 4).transpose(1, 2)
    boxes = decode_boxes(
        offsets * priors[1] if has_variances else offsets, priors[0], coding, extent
    )
    if bounds is not None:
        boxes = boxes.minimum(boxes.new_tensor([*bounds, *bounds])).clamp(min=0)
    scores = scores.detach().reshape(batch, count, classes).transpose(1, 2)
    labels = torch.arange(classes, device=scores.device)[:, None]
    scores = torch.where((scores > threshold) & (labels != background), scores, -math.inf)
    scores, boxes = best_first(scores, boxes.expand(-1, classes, -1, -1), top_k)
    kept = suppress(boxes, scores, overlap, extent, keep_top_k, eta)

    columns = torch.stack([labels.to(scores.dtype).expand_as(scores), scores], -1)
    rows = torch.cat([columns, boxes], -1).flatten(1, 2)
    scores = torch.where(kept, scores, -math.inf).flatten(1)
    if padded:
        scores, rows = best_first(scores, rows, keep_top_k)
        least = min(keep_top_k or 1, max(count * classes, 10_000))
        return detection_table(rows, scores > -math.inf, least)
    kept = scores > -math.inf
    if keep_top_k is not None:
        kept = kept & (scores.argsort(dim=1, descending=True, stable=True).argsort(1) < keep_top_k)
    return detection_table(rows, kept)


def proposals(
    scores: Tensor,
    offsets: Tensor,
    images: Tensor,
    anchors: Sequence[Sequence[float]],
    stride: int,
    min_size: float,
    before: int | None,
    after: int | None,
    overlap: float,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's rows of image and box, and their scores."""
    batch, cells = scores.shape[0], cell_corners(scores)
    priors = (cells * stride + cells.new_tensor(anchors)).reshape(-1, 4).to(scores.dtype)
    offsets = offsets.detach().permute(0, 2, 3, 1).reshape(batch, -1, 4)
    height, width, scale = images.detach().reshape(batch, 1, -1)[..., :3].unbind(-1)
    boxes = decode_boxes(offsets, priors, "center_size", 1)
    boxes = boxes.minimum(torch.stack([width, height, width, height], -1) - 1).clamp(min=0)
    scores = scores.detach()[:, len(anchors) :].permute(0, 2, 3, 1).reshape(batch, -1)
    is_large = (boxes[..., 2:] - boxes[..., :2] + 1).amin(-1) >= min_size * scale
    scores = torch.where(is_large & ~scores.isnan(), scores, -math.inf)
    scores, boxes = best_first(scores, boxes, before)
    kept = suppress(boxes, scores, overlap, 1, after)
    rows = with_images(torch.cat([boxes, scores[..., None]], -1))[kept]
    return rows[:, :5], rows[:, 5:]


def yolo_detections(
    heads: Sequence[Tensor],
    anchors: Sequence[Sequence[Sequence[float]]],
    threshold: float,
    overlap: float,
    coordinates: int = 4,
    softmax: bool = False,
) -> Tensor:
    """YOLO's rows of image, class, score and box. The anchors of each head are in its cells."""
    found = []
    for head, sizes in zip(heads, anchors, strict=True):
        raw = head.detach().flatten(2).transpose(1, 2).unflatten(2, (len(sizes), -1))
        box, grid = raw[..., : coordinates : coordinates // 4], raw.new_tensor(head.shape[:1:-1])
        centres = (box[..., :2].sigmoid() + cell_corners(head)[..., :2].to(raw.dtype)) / grid
        halves = box[..., 2:].exp() * raw.new_tensor(sizes) / grid / 2
        scores, logits = raw[..., coordinates].sigmoid(), raw[..., coordinates + 1 :]
        if coordinates == 8:
            scores = scores * (1 - raw[..., 1:8:2].sigmoid().mean(-1))
        scores = scores * (logits.softmax(-1).amax(-1) if softmax else logits.amax(-1).sigmoid())
        columns = torch.stack([logits.argmax(-1).to(raw.dtype) + 1, scores], -1)
        found.append(torch.cat([columns, centres - halves, centres + halves], -1).flatten(1, 2))
    rows = torch.cat(found, 1)
    scores = torch.where(rows[..., 1] > threshold, rows[..., 1], -math.inf)
    scores, rows = best_first(scores, rows, None)
    return detection_table(rows, suppress(rows[..., 2:], scores, overlap))
