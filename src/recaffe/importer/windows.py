"""Convolution and Pooling layers for given windows, and cutting their results to size."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.importer.draft import Draft, unless, zeros
from recaffe.importer.tensors import Blob
from recaffe.schedule.values import Shape

#: Up to this many rows or columns are cut off by a Crop, whose model costs a window of that size.
_MOST_CROPPED = 7


def convolution(
    draft: Draft,
    x: Blob,
    weights: Sequence[np.ndarray],
    role: str = "",
    *,
    stride: Sequence[int] = (),
    pad: Sequence[int] = (),
    dilation: Sequence[int] = (),
    group: int = 1,
    transposed: bool = False,
) -> Blob:
    """The weights of one that has a role are fixed."""
    kernel = weights[0].shape[2:]
    ones = (1,) * len(kernel)
    stride, pad, dilation = stride or ones, pad or (0,) * len(kernel), dilation or ones
    sizes = []
    for size, k, s, p, d in zip(x.shape[2:], kernel, stride, pad, dilation, strict=True):
        reach = d * (k - 1) + 1 - 2 * p
        sizes.append(s * (size - 1) + reach if transposed else (size - reach) // s + 1)
    outputs = weights[0].shape[1] * group if transposed else weights[0].shape[0]
    fields = _window_fields(kernel, stride, pad, repeated=True)
    if max(dilation) > 1:
        fields["dilation"] = dilation[:1] if len(set(dilation)) == 1 else dilation
    return draft.add(
        "Deconvolution" if transposed else "Convolution",
        [x],
        (x.shape[0], outputs, *sizes),
        role,
        weights,
        is_fixed=bool(role),
        num_output=outputs,
        bias_term=unless(len(weights) > 1, True),
        group=unless(group, 1),
        **fields,
    )


def depthwise(draft: Draft, x: Blob, kernel: np.ndarray, role: str, **window: Any) -> Blob:
    """Each channel convolved with the same fixed kernel."""
    weights = zeros(x.shape[1], 1, *kernel.shape) + kernel
    return convolution(draft, x, [weights], role, group=x.shape[1], **window)


def pooled_sizes(sizes: Shape, kernel: Shape, stride: Shape, pad: Shape) -> Shape:
    """As Caffe 1.0 has them: rounded up, and with padding less a window that misses the image."""
    counts = []
    for size, k, s, p in zip(sizes, kernel, stride, pad, strict=True):
        count = -((k - size - 2 * p) // s) + 1
        counts.append(count - (any(pad) and (count - 1) * s >= size + p))
    return tuple(counts)


def pooling(
    draft: Draft,
    x: Blob,
    method: str,
    kernel: Shape,
    stride: Shape = (1, 1),
    pad: Shape = (0, 0),
    role: str = "",
    rounds_down: bool = False,
) -> Blob:
    sizes = pooled_sizes(x.shape[2:], kernel, stride, pad)
    fields = _window_fields(kernel, stride, pad, repeated=False)
    if rounds_down:
        window = zip(x.shape[2:], kernel, stride, pad, strict=True)
        sizes = tuple((size + 2 * p - k) // s + 1 for size, k, s, p in window)
        fields["round_mode"] = "FLOOR"
    return draft.add("Pooling", [x], x.shape[:2] + sizes, role, pool=method, **fields)


def _window_fields(
    kernel: Sequence[int], stride: Sequence[int], pad: Sequence[int], repeated: bool
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, sizes, default in (
        ("kernel_size", kernel, 0),
        ("stride", stride, 1),
        ("pad", pad, 0),
    ):
        if len(set(sizes)) == 1:
            fields[name] = None if sizes[0] == default else sizes[:1] if repeated else sizes[0]
        elif len(sizes) == 2:
            stem = name.removesuffix("_size")
            fields[f"{stem}_h"], fields[f"{stem}_w"] = sizes
        else:
            fields[name] = sizes
    return fields


def size_model(draft: Draft, x: Blob, reach: Shape, stride: Shape, sizes: Shape) -> Blob | None:
    """A blob with the `sizes` (n - reach) // stride + 1 for each size n of x, for a Crop to copy.

    Pooling rounds up, so its window is longer by stride - 1.
    """
    if x.shape[2:] == sizes:
        return x
    kernel = tuple(length + s - 1 for length, s in zip(reach, stride, strict=True))
    if len(kernel) != 2 or not all(1 <= k <= n for k, n in zip(kernel, x.shape[2:], strict=True)):
        return None
    misses = any((m - 1) * s >= n for m, s, n in zip(sizes, stride, x.shape[2:], strict=True))
    if misses or pooled_sizes(x.shape[2:], kernel, stride, (0, 0)) != sizes:
        return None
    return pooling(draft, x, "MAX", kernel, stride, role="size")


def crop(draft: Draft, x: Blob, starts: Shape, sizes: Shape, model: Blob | None = None) -> Blob:
    """A box of the spatial axes. `model` is a blob that has its sizes, if there is one."""
    spare = tuple(old - new for old, new in zip(x.shape[2:], sizes, strict=True))
    if not any(spare):
        return x
    if model is None and max(spare) <= _MOST_CROPPED:
        model = size_model(draft, x, tuple(n + 1 for n in spare), (1,) * len(spare), sizes)
    if model is not None:
        offsets = starts[:1] if len(set(starts)) == 1 else starts
        return draft.add("Crop", [x, model], x.shape[:2] + sizes, "crop", offset=offsets)
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True), 2):
        (x,) = cut(draft, x, axis, [(start, start + size)], "crop")
    return x


def cut(
    draft: Draft, x: Blob, axis: int, spans: Sequence[tuple[int, int]], role: str = ""
) -> list[Blob]:
    """The parts of an axis that lie within each span in turn, from one Slice layer."""
    points = sorted({0, x.shape[axis], *itertools.chain(*spans)})
    if points[0] < 0 or points[-1] > x.shape[axis]:
        raise ValueError(f"axis {axis} of {x.shape} has no part from {points[0]} to {points[-1]}")
    parts = [x]
    if len(points) > 2:
        shapes = [with_size(x.shape, axis, b - a) for a, b in itertools.pairwise(points)]
        parts = draft.add_many("Slice", [x], shapes, role, axis=axis, slice_point=points[1:-1])
    return [part for a, b in spans for part in parts[points.index(a) : points.index(b)]]


def concat(draft: Draft, parts: Sequence[Blob], axis: int, role: str = "") -> Blob:
    if len(parts) == 1:
        return parts[0]
    shape = with_size(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    return draft.add("Concat", parts, shape, role, axis=unless(axis, 1))


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])
