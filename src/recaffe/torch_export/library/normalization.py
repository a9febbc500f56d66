"""Layers that normalise."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recaffe.torch_export.library.linear import lined_up
from recaffe.torch_export.library.losses import with_gradient_of


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and biased variance, without a gradient."""
    variance, mean = torch.var_mean(x.detach(), [0, *range(2, x.ndim)], correction=0)
    return mean, variance


def standardize(x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """Batch normalisation by the batch's statistics, even of one value for each channel."""
    if x.numel() > x.shape[1] and eps > 0:
        return F.batch_norm(x, None, None, weight, bias, training=True, eps=eps)
    variance, mean = torch.var_mean(x, [0, *range(2, x.ndim)], correction=0, keepdim=True)
    y = (x - mean) * (variance + eps).rsqrt()
    y = y if weight is None else y * lined_up(weight, x, 1)
    return y if bias is None else y + lined_up(bias, x, 1)


class BatchNorm(nn.BatchNorm2d):
    """nn.BatchNorm for any number of axes, which updates its statistics as Caffe does.

    They are averages in which each batch weighs `fraction` times as much as the next, and
    `total_weight` is the sum of those weights. With `items`, each so many items count as a batch.
    """

    def __init__(
        self,
        channels: int,
        eps: float = 1e-5,
        fraction: float = 0.999,
        learned: int = 0,
        items: int = 0,
    ) -> None:
        super().__init__(channels, eps, 1 - fraction, affine=learned > 0)
        self.fraction, self.items = fraction, items
        if learned == 1:
            self.register_parameter("bias", None)
        self.register_buffer("total_weight", torch.zeros(()))

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            stored = self.running_mean, self.running_var
            return F.batch_norm(x, *stored, self.weight, self.bias, eps=self.eps)
        parts = []
        for part in x.split(self.items) if self.items else [x]:
            self.update(*moments(part), part.numel() // self.num_features)
            parts.append(standardize(part, self.weight, self.bias, self.eps))
        return torch.cat(parts) if self.items else parts[0]

    def update(self, mean: Tensor, variance: Tensor, count: int) -> None:
        share = self.share()
        self.running_mean.add_(share * (mean - self.running_mean))
        self.running_var.add_(share * (variance * self.correction(count) - self.running_var))

    def share(self) -> Tensor | float:
        """Count a batch in, and give its share of the new averages."""
        return 1 / self.total_weight.mul_(self.fraction).add_(1)

    def correction(self, count: int) -> float:
        return count / (count - 1) if count > 1 else 1


class MovingBatchNorm(BatchNorm):
    """NVIDIA's: moving averages, which start from the first batch."""

    def share(self) -> Tensor | float:
        return torch.where(self.running_var == 0, 1.0, 1 - self.fraction)


class BiasedBatchNorm(BatchNorm):
    """PSPNet's: moving averages of the mean and of the biased variance."""

    def share(self) -> Tensor | float:
        return 1 - self.fraction

    def correction(self, count: int) -> float:
        return 1


class SegNetNorm(nn.Module):
    """SegNet's BN, which stores no statistics. Further tops get the mean and the variance."""

    def __init__(self, channels: int, uses_batch: bool, tops: int = 1) -> None:
        super().__init__()
        self.uses_batch, self.tops = uses_batch, tops
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor | list[Tensor]:
        if self.uses_batch:
            y = standardize(x, self.weight, self.bias, 1e-9)
        else:
            y = x * lined_up(self.weight, x, 1) + lined_up(self.bias, x, 1)
        if self.tops == 1:
            return y
        measured = moments(x) if self.uses_batch else x.new_zeros(2, x.shape[1])
        return [y, *(each.reshape(1, -1, 1, 1) for each in measured)][: self.tops]


class Normalize(nn.Module):
    """weight * x / sqrt(sum(x * x) + eps), summed over `axes`."""

    def __init__(self, shape: Sequence[int] | None, axes: Sequence[int], eps: float) -> None:
        super().__init__()
        self.axes, self.eps = axes, eps
        self.weight = None if shape is None else nn.Parameter(torch.ones(shape))

    def forward(self, x: Tensor) -> Tensor:
        y = x * (x.square().sum(self.axes, keepdim=True) + self.eps).rsqrt()
        return y if self.weight is None else y * lined_up(self.weight, x, 1)


def lrn_within_channel(x: Tensor, size: int, alpha: float, beta: float) -> Tensor:
    squares = F.pad(x.square(), [size // 2] * 4)
    return x * (1 + alpha * F.avg_pool2d(squares, size, 1)) ** -beta


def mvn(x: Tensor, axis: int, eps: float | None) -> Tensor:
    """x less its mean from `axis` on, and unless `eps` is None, over its deviation plus that."""
    rows = x.reshape(*x.shape[:axis], math.prod(x.shape[axis:]))
    rows = rows - rows.mean(-1, keepdim=True)
    if eps is not None:
        variance = rows.square().mean(-1, keepdim=True)
        divisor = variance.detach().sqrt() + eps
        # Caffe's gradient takes eps to be negligible beside the deviation.
        rows = rows / with_gradient_of(divisor, variance / (2 * divisor))
    return rows.reshape(x.shape)


class DenseBlock(nn.Module):
    """Each transition's result is appended to the channels. A unit is (inputs, outputs, side)."""

    def __init__(self, transitions: Sequence[Sequence[Sequence[int]]], fraction: float) -> None:
        super().__init__()
        self.transitions = nn.ModuleList(nn.Sequential() for _ in transitions)
        for layers, units in zip(self.transitions, transitions, strict=True):
            for inputs, outputs, side in units:
                layers.append(BatchNorm(inputs, 1e-5, fraction, learned=2))
                layers.append(nn.ReLU())
                layers.append(nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        for layers in self.transitions:
            x = torch.cat([x, layers(x)], 1)
        return x
