"""Pooling over regions, which are rows of image, x1, y1, x2, y2. Bins are found in float32."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from recaffe.torch_export.library.detection import repeat_while


def round_half_away(x: Tensor) -> Tensor:
    return x.trunc() + (x.frac() * 2).trunc()


def bin_cuts(lengths: Tensor, count: int) -> Tensor:
    """Where each length is cut into `count` bins, as (regions, count + 1)."""
    # A GPU multiplies by the inverse of a plain number, which rounds otherwise.
    steps = lengths / torch.full_like(lengths, count)
    return torch.arange(count + 1, device=lengths.device) * steps[:, None]


def roi_pool(x: Tensor, regions: Tensor, grid: Sequence[int], scale: float) -> Tensor:
    """The maximum in each bin of each region, or 0 if the bin is empty."""
    regions = regions.detach().reshape(-1, 5).float()
    corners, edges = round_half_away(regions[:, 1:] * scale), []
    for column, count, size in ((1, grid[0], x.shape[2]), (0, grid[1], x.shape[3])):
        first = corners[:, column]
        cuts = bin_cuts((corners[:, column + 2] - first + 1).clamp(min=1), count)
        for edge in (cuts[:, :-1].floor(), cuts[:, 1:].ceil()):
            edge = (edge + first[:, None]).clamp(0, size).long()
            edges.append(edge[:, :, None] if column else edge[:, None, :])
    top, bottom, left, right = edges
    heights, widths = (bottom - top).clamp(min=0), (right - left).clamp(min=0)
    images = regions[:, 0].long()[:, None, None]
    starts = (images * x.shape[2] + top.clamp(max=x.shape[2] - 1)) * x.shape[3]
    starts = (starts + left.clamp(max=x.shape[3] - 1)).flatten()
    counts, widths = (heights * widths).flatten(), widths.expand(-1, grid[0], -1).flatten()
    pixels = x.permute(0, 2, 3, 1).reshape(-1, x.shape[1])
    table, pitch = pixels.detach().contiguous(), starts.new_full((), x.shape[3])
    spans, ends = widths.clamp(min=1), (counts - 1).clamp(min=0)

    # All bins go through their pixels together. A small one waits at its last.
    def goes_on(index: Tensor, best: Tensor, winners: Tensor) -> Tensor:
        return (index <= ends).any()

    def step(index: Tensor, best: Tensor, winners: Tensor) -> tuple:
        offsets = ends.minimum(index)
        places = starts + offsets // spans * pitch + offsets % spans
        values = table.index_select(0, places)
        winners = torch.where(values > best, places.int()[:, None], winners)
        return index + 1, best.maximum(values), winners

    best = table.index_select(0, starts)
    winners = starts.int()[:, None].repeat(1, x.shape[1])
    winners = repeat_while(goes_on, step, starts.new_ones(()), best, winners)[2]
    y = torch.where(counts[:, None] > 0, pixels.gather(0, winners.long()), 0)
    return y.reshape(regions.shape[0], *grid, x.shape[1]).permute(0, 3, 1, 2).contiguous()


def psroi_pool(x: Tensor, regions: Tensor, grid: int, scale: float) -> Tensor:
    """R-FCN's: the average in each bin of each region, from that bin's own channels."""
    regions = regions.detach().reshape(-1, 5).float()
    corners, masks = round_half_away(regions[:, 1:]), []
    for column, size in ((1, x.shape[2]), (0, x.shape[3])):
        first = corners[:, column] * scale
        lengths = ((corners[:, column + 2] + 1) * scale - first).clamp(min=0.1)
        cuts = (bin_cuts(lengths, grid) + first[:, None])[..., None]
        places = torch.arange(size, device=x.device)
        inside = ((places >= cuts[:, :-1].floor()) & (places < cuts[:, 1:].ceil())).to(x.dtype)
        masks.append(inside / inside.sum(-1, keepdim=True).clamp(min=1))
    images = F.one_hot(regions[:, 0].long(), x.shape[0]).to(x.dtype)
    rows = (images[:, None, :, None] * masks[0][:, :, None]).flatten(2)
    # (row of the bin, image and y, column of the bin, output, x)
    planes = x.unflatten(1, (-1, grid, grid)).permute(2, 0, 4, 3, 1, 5).flatten(1, 2)
    averages = [
        ((rows[:, i] @ plane.flatten(1)).unflatten(1, plane.shape[1:]) * masks[1][:, :, None]).sum(
            3
        )
        for i, plane in enumerate(planes.unbind())
    ]
    return torch.stack(averages, 1).permute(0, 3, 1, 2).contiguous()
