"""Layers that change a map's resolution."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Pooling(nn.Module):
    """Caffe's pooling where PyTorch's differs: wide padding, empty windows, or "stochastic".

    Without a kernel, the window is the whole image.
    """

    def __init__(
        self,
        method: str,
        kernel: Sequence[int] = (),
        stride: Sequence[int] = (),
        pad: Sequence[int] = (),
        ceil_mode: bool = True,
        return_indices: bool = False,
    ) -> None:
        super().__init__()
        self.method, self.window = method, (kernel, stride, pad)
        self.ceil_mode, self.return_indices = ceil_mode, return_indices

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        whole = x.shape[2:], x.shape[2:], [0] * (x.ndim - 2)
        return self.pool(x, *(self.window if self.window[0] else whole))

    def pool(
        self, x: Tensor, kernel: Sequence[int], stride: Sequence[int], pad: Sequence[int]
    ) -> Tensor | tuple[Tensor, Tensor]:
        pads: list[int] = []
        for size, k, s, p in zip(x.shape[2:], kernel, stride, pad, strict=True):
            last = (size + 2 * p - k + (s - 1 if self.ceil_mode else 0)) // s
            if any(pad) and last * s >= size + p:
                last -= 1
            pads = [p, last * s + k - size - p, *pads]
        if self.method == "max" or (self.method == "stochastic" and self.training):
            return self.pick(x, kernel, stride, pads)

        def sums(values: Tensor, pads: Sequence[int]) -> Tensor:
            pool = F.avg_pool2d if x.ndim == 4 else F.avg_pool3d
            return pool(F.pad(values, pads), kernel, stride, divisor_override=1)

        total = sums(x, pads)
        if self.method == "stochastic":
            return torch.where(total > 0, sums(x * x, pads) / total.masked_fill(total <= 0, 1), 0)
        # Padding counts in the average, but the overhang from rounding up does not.
        padded = x.new_ones(1, 1, *(n + 2 * p for n, p in zip(x.shape[2:], pad, strict=True)))
        overhang = [pads[i] - pads[i - i % 2] for i in range(len(pads))]
        return total / sums(padded, overhang).clamp(min=1)

    def pick(
        self, x: Tensor, kernel: Sequence[int], stride: Sequence[int], pads: Sequence[int]
    ) -> Tensor | tuple[Tensor, Tensor]:
        # Of values divided by exponential noise, each is largest in proportion to its size.
        keys = x if self.method == "max" else x / (torch.empty_like(x).exponential_() + 1e-30)
        pool = F.max_pool2d if x.ndim == 4 else F.max_pool3d
        _, at = pool(
            F.pad(keys.detach(), pads, value=-math.inf), kernel, stride, return_indices=True
        )
        empty = torch.finfo(x.dtype).min if self.method == "max" else 0
        y = F.pad(x, pads, value=empty).flatten(2).gather(2, at.flatten(2)).reshape(at.shape)
        if not self.return_indices:
            return y
        places = torch.arange(math.prod(x.shape[2:]), device=x.device).reshape(x.shape[2:])
        return y, F.pad(places, pads, value=-1).flatten()[at]


class PyramidPooling(Pooling):
    """Pools into 1, 4, 16, ... bins, and joins the levels."""

    def __init__(self, method: str, height: int) -> None:
        super().__init__(method)
        self.height = height

    def forward(self, x: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for bins in [2**level for level in range(self.height)]:
            kernel = [(size + bins - 1) // bins for size in x.shape[2:]]
            pad = [(k * bins - size + 1) // 2 for k, size in zip(kernel, x.shape[2:], strict=True)]
            levels.append(self.pool(x, kernel, kernel, pad))
        return torch.cat([y.flatten(1) for y in levels], 1) if self.height > 1 else levels[0]


def float_indices(pooled: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """A pooling's values and indices, the latter as floats that can hold them."""
    values, indices = pooled
    return values, indices.to(torch.promote_types(values.dtype, torch.float32))


def interp(x: Tensor, shrink: int = 1, zoom: int = 1) -> Tensor:
    """Bilinear resizing with aligned corners."""
    size = [(each - 1) // shrink * zoom + 1 for each in x.shape[2:]]
    return F.interpolate(x, size, mode="bilinear", align_corners=True)


def unpool(x: Tensor, indices: Tensor, height: int, width: int) -> Tensor:
    """Puts each value at its index, in planes of zeros. Of several for one place, the last wins."""
    at = indices.detach().flatten(2).long()
    order = torch.arange(at.shape[2], device=x.device).expand_as(at)
    last = at.new_zeros(*x.shape[:2], height * width).scatter_reduce(2, at, order, "amax")
    values = x.flatten(2)
    # As in SegNet, a value that is overwritten gets its place's gradient too.
    values = torch.where(last.gather(2, at) == order, values, values - values.detach())
    return x.new_zeros(last.shape).scatter_add(2, at, values).unflatten(2, (height, width))


def resample(x: Tensor, size: Sequence[int], kind: str, antialias: bool) -> Tensor:
    """FlowNet's resizing, in which each axis is shifted by half of the other's step."""
    old = torch.tensor(x.shape[2:], dtype=torch.float32, device=x.device)
    steps = old / old.new_tensor(size)
    matrices = []
    for axis in (0, 1):
        places = torch.arange(x.shape[2 + axis], device=x.device)
        centres = torch.arange(size[axis], device=x.device) * steps[axis]
        centres = (centres + steps[1 - axis] / 2 - 0.5)[:, None]
        stretch = torch.where(steps.max() > 1, steps[axis], 1) if antialias else 1
        d = (places - centres).abs() / stretch
        if kind == "nearest":
            weights = (places == (centres + 0.5).floor().clamp(0, len(places) - 1)).float()
        elif kind == "cubic":
            far = -0.5 * (d - 1) * (d - 2).clamp(max=0) ** 2
            weights = torch.where(d <= 1, (1.5 * d - 2.5) * d * d + 1, far)
        else:
            weights = (1 - d).clamp(min=0)
        totals = weights.sum(1, keepdim=True)
        matrices.append((weights / totals.masked_fill(totals == 0, math.inf)).to(x.dtype))
    return matrices[0] @ x @ matrices[1].T


def zoomed(x: Tensor, zooms: Sequence[float], size: Sequence[int]) -> list[int]:
    """x's height and width times `zooms`, or `size` where those are 0."""
    wanted = zip(x.shape[2:], zooms, size, strict=True)
    return [int(old * zoom * (1 + 2**-24)) if zoom else given for old, zoom, given in wanted]


def resize(x: Tensor, size: Sequence[int], nearest: bool, aligns: bool, centres: bool) -> Tensor:
    """OpenCV's. `aligns` matches the corner pixels, and `centres` counts from a pixel's middle."""
    if not nearest and (aligns or centres):
        return F.interpolate(x, size, mode="bilinear", align_corners=not centres)
    for axis, new in enumerate(size, 2):
        old = x.shape[axis]
        scale = (old - 1) / (new - 1) if aligns and new > 1 else 1 / (new / old)
        places = [(i + centres / 2) * scale + (aligns and not centres) / 2 for i in range(new)]
        first = torch.tensor([min(int(place), old - 1) for place in places], device=x.device)
        y = x.index_select(axis, first)
        if not nearest:
            shares = x.new_tensor([place % 1 for place in places]).reshape(-1, *[1] * (3 - axis))
            y = y.lerp(x.index_select(axis, (first + 1).clamp(max=old - 1)), shares)
        x = y
    return x
