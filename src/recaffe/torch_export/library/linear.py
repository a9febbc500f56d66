"""Layers with weights."""

import functools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def lined_up(operand: Tensor, x: Tensor, axis: int) -> Tensor:
    """`operand`, shaped to broadcast over x from `axis` on."""
    return operand.reshape([*operand.shape, *[1] * (x.ndim - axis - operand.ndim)])


class Scale(nn.Module):
    """x * weight + bias, repeated over x's last `trailing` axes. The weight may be an input."""

    def __init__(
        self, shape: Sequence[int], trailing: int = 2, weight: bool = True, bias: bool = False
    ) -> None:
        super().__init__()
        self.spread = (..., *[None] * trailing)
        self.weight = nn.Parameter(torch.ones(shape)) if weight else None
        self.bias = nn.Parameter(torch.zeros(shape)) if bias else None

    def forward(self, x: Tensor, weight: Tensor | None = None) -> Tensor:
        weight = self.weight if weight is None else weight
        y = x if weight is None else x * weight[self.spread]
        return y if self.bias is None else y + self.bias[self.spread]


class TransposedLinear(nn.Module):
    """nn.Linear with a weight of (inputs, outputs)."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(inputs, outputs) * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.T, self.bias)


class BiasedEmbedding(nn.Embedding):
    def __init__(self, rows: int, outputs: int) -> None:
        super().__init__(rows, outputs)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, indices: Tensor) -> Tensor:
        return super().forward(indices) + self.bias


class Learned(nn.Module):
    """Gives its weight."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))

    def forward(self) -> Tensor:
        return self.weight.clone()


class Constants(nn.Module):
    """Gives its buffers, except where it is given other tensors."""

    def __init__(self, *shapes: Sequence[int]) -> None:
        super().__init__()
        for index, shape in enumerate(shapes):
            self.register_buffer(f"values{index}", torch.zeros(shape))

    def forward(self, *given: Tensor | None) -> Tensor | list[Tensor]:
        tops = [
            getattr(self, f"values{i}").clone() if x is None else x for i, x in enumerate(given)
        ]
        return tops if len(tops) > 1 else tops[0]


def batched(layer: Callable, x: Tensor, axis: int) -> Tensor:
    """`layer`, with all the axes before `axis` as its batch."""
    y = layer(x.reshape(math.prod(x.shape[:axis]), *x.shape[axis:]))
    return y.reshape(*x.shape[:axis], *y.shape[1:])


def reshaped(layer: nn.Module, shapes: dict[str, Sequence[int]]) -> Callable[..., Tensor]:
    """`layer`, reading some parameters in other shapes than the layer that it shares them with."""
    views = {
        name: functools.reduce(getattr, name.split("."), layer).reshape(shape)
        for name, shape in shapes.items()
    }
    return lambda *inputs: torch.func.functional_call(layer, views, inputs, tie_weights=False)


def at_least(x: Tensor, sizes: Sequence[int]) -> Tensor:
    """x with zeros after its last axes. Caffe lets a kernel larger than the image fit once."""
    ends = [max(least - size, 0) for least, size in zip(sizes, x.shape[-len(sizes) :], strict=True)]
    return F.pad(x, [pad for end in reversed(ends) for pad in (0, end)])


def im2col(
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
) -> Tensor:
    """The taps of each window as channels, for any number of spatial axes."""
    first, count = x.ndim - len(kernel), len(kernel)
    if not count:
        return x
    reach = [step * (size - 1) + 1 for size, step in zip(kernel, dilation, strict=True)]
    x = at_least(F.pad(x, [each for each in reversed(pad) for _ in range(2)]), reach)
    for axis in range(count):
        x = x.unfold(first + axis, reach[axis], stride[axis])[..., :: dilation[axis]]
    x = x.movedim(tuple(range(-count, 0)), tuple(range(first, first + count)))
    return x.flatten(first - 1, first + count - 1)
