"""FlowNet's layers."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def flow_warp(x: Tensor, flow: Tensor, fill: float = 0) -> Tensor:
    """Each pixel from where the flow points, or `fill` if that is outside x."""
    height, width = x.shape[2:]
    columns = flow[:, :1] + torch.arange(width, device=x.device)
    rows = flow[:, 1:] + torch.arange(height, device=x.device)[:, None]
    inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    columns, rows = torch.where(inside, columns, 0), torch.where(inside, rows, 0)

    def pixels(down: int, across: int) -> Tensor:
        row = (rows.long() + down).clamp(max=height - 1)
        places = row * width + (columns.long() + across).clamp(max=width - 1)
        return x.flatten(2).gather(2, places.flatten(2).expand(-1, x.shape[1], -1)).reshape_as(x)

    upper, lower = (pixels(down, 0).lerp(pixels(down, 1), columns.frac()) for down in (0, 1))
    return torch.where(inside, upper.lerp(lower, rows.frac()), fill)


def correlation(
    a: Tensor,
    b: Tensor,
    patch: int,
    reach: int,
    pad: int,
    strides: Sequence[int],
    multiplies: bool = True,
) -> Tensor:
    """The mean product, or distance, of a's patches and b's at each displacement up to `reach`.

    The `strides` are those of the patches and of the displacements.
    """
    a, b = F.pad(a, [pad - reach] * 4), F.pad(b, [pad] * 4)
    starts, maps = range(reach % strides[1], 2 * reach + 1, strides[1]), []
    for row in starts:
        for column in starts:
            other = b.narrow(2, row, a.shape[2]).narrow(3, column, a.shape[3])
            terms = a * other if multiplies else torch.where(a >= other, a - other, other - a)
            maps.append(terms.mean(1))
    return F.avg_pool2d(torch.stack(maps, 1), patch, strides[0])
