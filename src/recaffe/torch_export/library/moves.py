"""Layers that move values about, or choose among them."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def crop(x: Tensor, like: Tensor, axis: int, offsets: Sequence[int] | None) -> Tensor:
    """x with the sizes of `like` from `axis` on. Without offsets, its centre."""
    for index in range(axis, x.ndim):
        size = like.shape[index]
        start = max(x.shape[index] - size, 0) // 2 if offsets is None else offsets[index - axis]
        x = x.narrow(index, start, size)
    return x


def shuffle_channels(x: Tensor, groups: int) -> Tensor:
    return x.unflatten(1, (groups, x.shape[1] // groups)).transpose(1, 2).flatten(1, 2)


def reorg(x: Tensor, stride: int, reverse: bool) -> Tensor:
    """Darknet's exchange of pixels for channels, which is not nn.PixelUnshuffle's."""
    (n, c, h, w), s = x.shape, stride
    if reverse:
        cells = x.reshape(n, s, s, c // (s * s), h, w).permute(0, 3, 4, 1, 5, 2)
        return cells.reshape(n, c // (s * s), h * s, w * s)
    cells = x.reshape(n, c // (s * s), h, s, w, s).permute(0, 3, 5, 1, 2, 4)
    return cells.reshape(n, c * s * s, h // s, w // s)


def largest(first: Tensor, second: Tensor, *others: Tensor) -> Tensor:
    """The maximum. Of equals, only the one that Caffe chooses gets the gradient."""
    y = torch.where(first > second, first, second)
    for other in others:
        y = torch.where(other > y, other, y)
    return y


def arg_max(x: Tensor, top_k: int, axis: int | None, with_values: bool) -> Tensor:
    """The indices of the largest values along `axis`, or in each item. Of equals, the later."""
    rows, along = (
        (x.reshape(x.shape[0], 1, math.prod(x.shape[1:])), 2) if axis is None else (x, axis)
    )
    from_end = rows.flip(along).argsort(dim=along, descending=True, stable=True)
    places = rows.shape[along] - 1 - from_end.narrow(along, 0, top_k)
    values, indices = (
        rows.gather(along, places),
        places.to(torch.promote_types(x.dtype, torch.float32)),
    )
    if axis is not None:
        return values if with_values else indices
    y = torch.cat([indices, values], 1) if with_values else indices
    return y.reshape(*y.shape, *[1] * (x.ndim - 3))


def ctc_greedy_decode(scores: Tensor, blank: int, merges: bool) -> Tensor:
    """From scores (T, N, classes), each stream's symbols and then -1s, as (N, T, 1, 1)."""
    path = scores.flatten(2).argmax(2).T
    dropped = path == blank
    if merges:
        dropped = dropped | (path == F.pad(path, (1, 0), value=-1)[:, :-1])
    order = dropped.int().argsort(dim=1, stable=True)
    return path.masked_fill(dropped, -1).gather(1, order).to(scores.dtype)[..., None, None]
