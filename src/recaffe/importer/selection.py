"""Picking, repeating and padding the elements of an axis."""

import itertools
from collections.abc import Sequence

import numpy as np

from recaffe.importer.algebra import power
from recaffe.importer.draft import Draft, checked, zeros
from recaffe.importer.moves import multiply_along
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.windows import concat, cut, depthwise, with_size

#: Beyond this many parts, one layer with fixed weights does better than a Slice and a Concat.
_MOST_PARTS = 32


def gather(draft: Draft, x: Blob, axis: int, indices: np.ndarray, role: str = "") -> Blob:
    size, steps = x.shape[axis], np.diff(indices)
    checked(with_size(x.shape, axis, len(indices)))
    if indices.min() < 0 or indices.max() >= size:
        raise ValueError(f"an index lies outside axis {axis} of {x.shape}")
    breaks = [0, *np.flatnonzero(steps != 1) + 1, len(indices)]
    is_strided = len(steps) > 0 and 1 < steps.min() == steps.max()
    if is_strided and len(x.shape) == 4 and axis >= 2:
        return _subsampled(draft, x, axis, int(indices[0]), int(steps[0]), len(indices), role)
    if len(breaks) <= (4 if is_strided else _MOST_PARTS):
        spans = [(int(indices[a]), int(indices[b - 1]) + 1) for a, b in itertools.pairwise(breaks)]
        parts = cut(draft, x, axis, spans, "parts" if len(spans) > 1 else role)
        return concat(draft, parts, axis, role)
    matrix = zeros(len(indices), size)
    matrix[np.arange(len(indices)), indices] = 1
    return multiply_along(draft, x, axis, matrix, role or "pick")


def _subsampled(
    draft: Draft, x: Blob, axis: int, start: int, step: int, count: int, role: str
) -> Blob:
    kernel = zeros(*with_size((1, 1), axis - 2, start % step + 1))
    kernel[-1, -1] = 1
    y = depthwise(draft, x, kernel, "pick", stride=with_size((1, 1), axis - 2, step))
    return cut(draft, y, axis, [(start // step, start // step + count)], role)[0]


def pad(
    draft: Draft,
    x: Blob,
    before: Sequence[int],
    after: Sequence[int],
    mode: str = "constant",
    value: float = 0,
) -> Blob:
    """The widths, one for each axis, are not negative. `mode` is one of NumPy's."""
    checked([size + a + b for size, a, b in zip(x.shape, before, after, strict=True)])
    if mode == "constant" and value == 0 and len(x.shape) == 4:
        even = tuple(map(min, before[2:], after[2:]))
        if any(even):
            x = depthwise(draft, x, np.ones((1, 1)), "pad", pad=even)
            before, after = (np.subtract(side, (0, 0, *even)).tolist() for side in (before, after))
    for axis, widths in enumerate(zip(before, after, strict=True)):
        if not any(widths):
            continue
        if mode != "constant":
            indices = np.pad(np.arange(x.shape[axis]), widths, mode)  # type: ignore[call-overload]
            x = gather(draft, x, axis, indices, "pad")
        else:
            first, last = (_border(draft, x, axis, width, value) for width in widths)
            x = concat(draft, [*first, x, *last], axis, "pad")
    return x


def _border(draft: Draft, x: Blob, axis: int, width: int, value: float) -> list[Blob]:
    """It is made from a slice of x, so that it follows the other sizes of x."""
    if not width:
        return []
    (edge,) = cut(draft, x, axis, [(0, 1)], "edge")
    line = power(draft, Tensor.of(edge), "border", 0, value).blob
    if width > 1:
        shape = with_size(line.shape, axis, width)
        line = draft.add("Tile", [line], shape, "border", axis=axis, tiles=width)
    return [line]
