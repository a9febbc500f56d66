"""Layers that train face recognisers. Each takes rows of features, and their labels."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recaffe.torch_export.library.losses import with_gradient_of


class MarginLinear(nn.Module):
    """L-Softmax's product, with a margin on the angle to the label's own row. It also gives lambda.

    `annealing` is the base, gamma, power and least value of lambda, which falls with each call.
    With `normalizes` it is SphereFace's, which scales its rows to length 1 in each call.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        margin: int,
        annealing: Sequence[float],
        normalizes: bool = False,
    ) -> None:
        super().__init__()
        self.margin, self.annealing, self.normalizes = margin, annealing, normalizes
        self.weight = nn.Parameter(torch.randn(outputs, inputs) * inputs**-0.5)
        self.register_buffer("passes", torch.zeros((), dtype=torch.long))

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        base, gamma, power, least = self.annealing
        ratio = (base * (1 + gamma * self.passes.add_(1)) ** -power).clamp(min=least).to(x.dtype)
        if self.normalizes:
            with torch.no_grad():
                self.weight.copy_(F.normalize(self.weight))
        weight = self.weight.clone()
        y, labels = F.linear(x, weight), labels.long().reshape(x.shape[:-1])
        if self.margin > 1:
            change = self.change(x, F.embedding(labels, weight)) / (1 + ratio)
            y = y.scatter_add(-1, labels[..., None], change)
        return y, ratio.reshape(1)

    def change(self, x: Tensor, w: Tensor) -> Tensor:
        """What the margin adds to the product of each x and its own w."""
        x_norm, w_norm = (each.norm(dim=-1, keepdim=True).clamp(min=1e-12) for each in (x, w))
        cosine = (x / x_norm * (w / w_norm)).sum(-1, keepdim=True)
        # cos(m angle) is Chebyshev's t[m] of the cosine, and its slope is m u[m - 1].
        t, u, k = [1, cosine], [1, 2 * cosine], torch.zeros_like(cosine)
        for step in range(1, self.margin):
            t.append(2 * cosine * t[-1] - t[-2])
            u.append(2 * cosine * u[-1] - u[-2])
            k = k + (cosine < math.cos(step * math.pi / self.margin))
        sign = 1 - 2 * (k % 2)
        psi = sign * t[-1] - 2 * k
        change = x_norm * w_norm * (psi - cosine)
        if not self.normalizes:
            return change
        # SphereFace scales the gradient in x, and has none in w.
        a = sign * self.margin * u[-2]
        b = (psi - cosine * a) / x_norm
        slope = (a * w + b * x) / (a * a + b * b).sqrt() - w
        return with_gradient_of(change, (slope.detach() * x).sum(-1, keepdim=True))


class CenterLoss(nn.Module):
    """Half the mean squared distance to each label's centre.

    Once the loss is multiplied by `loss_weight`, the centres' gradient is the paper's update.
    """

    def __init__(self, inputs: int, classes: int, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.weight = nn.Parameter(torch.zeros(classes, inputs))

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x, labels = x.reshape(-1, x.shape[-1]), labels.flatten().long()
        centres, alike = F.embedding(labels, self.weight), (labels[:, None] == labels).sum(1)
        loss = (x - centres.detach()).square().sum() / (2 * max(x.shape[0], 1))
        pull = ((x.detach() - centres).square().sum(1) / (2 + 2 * alike)).sum()
        return with_gradient_of(loss, loss + pull / self.loss_weight)
