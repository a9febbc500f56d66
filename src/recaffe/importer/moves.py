"""Turning a view into a blob, with the layers that move its values.

Without Permute, those are convolutions whose fixed weights are zeros and ones.
"""

import itertools
import math
import operator

import numpy as np

from recaffe.importer.draft import Draft, identity, unless, zeros
from recaffe.importer.nodes import Operand
from recaffe.importer.tensors import Axes, Blob, Run, Tensor, runs_of
from recaffe.importer.windows import convolution
from recaffe.schedule.values import Shape

#: The most multiplications for each element that a convolution may spend on moving it.
_MOST_TAPS = 2048


def as_blob(draft: Draft, x: Operand) -> Blob:
    """A blob with the shape and order of x."""
    if not isinstance(x, Tensor):
        return draft.add("Parameter", [], x.shape, "constant", [x], True, shape_={"dim": x.shape})
    if x not in draft.moved:
        moved = x.blob if x.is_in_order else _moved(draft, x)
        draft.moved[x] = reshape(draft, moved, x.shape)
    return draft.moved[x]


def aligned(draft: Draft, x: Tensor, *needed: int) -> tuple[Blob, Axes]:
    """A blob that has the axes of x in some order, and certainly the `needed` ones."""
    axes = x.axes()
    if axes is None or any(axes[axis] is None for axis in needed):
        return as_blob(draft, x), list(range(x.rank))
    return x.blob, axes


def along(draft: Draft, x: Tensor, axis: int) -> tuple[Blob, int, Axes]:
    """As `aligned`, with the blob's own number for one axis of x."""
    blob, axes = aligned(draft, x, axis)
    own = axes[axis]
    assert own is not None
    return blob, own, axes


def transpose(draft: Draft, x: Tensor, order: list[int]) -> Tensor:
    result = x.transposed(order) or Tensor.of(as_blob(draft, x)).transposed(order)
    assert result is not None
    return result


def in_blob_order(draft: Draft, x: Operand, axes: Axes, rank: int) -> Operand:
    """x, which has one axis for each of `axes`, with the axes of that blob."""
    order = sorted(range(len(axes)), key=lambda axis: axes[axis] or 0)
    shape = [x.shape[axes.index(own)] if own in axes else 1 for own in range(rank)]
    if isinstance(x, Tensor):
        return transpose(draft, x, order).reshaped(shape)
    return x.transpose(order).reshape(shape)


def reshape(draft: Draft, x: Blob, shape: Shape) -> Blob:
    """It is written so that the batch may change."""
    if x.shape == shape:
        return x
    kept = sum(itertools.takewhile(bool, map(operator.eq, x.shape, shape)))
    if len(shape) == 2 and kept and len(x.shape) > 2:
        return draft.add("Flatten", [x], shape, "flat")
    rest = list(shape[kept:])
    if rest:
        rest[rest.index(max(rest)) if kept else 0] = -1
    return draft.add("Reshape", [x], shape, "reshape", shape_={"dim": [0] * kept + rest})


def _moved(draft: Draft, x: Tensor) -> Blob:
    if moved := _shuffled(draft, x):
        return moved
    if "Permute" not in draft.allowed and (moved := _reblocked(draft, x) or _swapped(draft, x)):
        return moved
    return _permuted(draft, x)


def _shuffled(draft: Draft, x: Tensor) -> Blob | None:
    """If only the channels of an image change places."""
    shape = x.blob.shape
    if len(shape) != 4 or x.shape != shape:
        return None
    offsets, plane = x.offsets(), shape[2] * shape[3]
    sources = offsets[0, :, 0, 0] // plane
    if sources.max() >= shape[1] or (offsets != Tensor.of(x.blob).offsets()[:, sources]).any():
        return None
    groups = shape[1] // sources[1]
    interleaved = np.arange(groups * sources[1]).reshape(groups, -1).T.reshape(-1)
    if "ShuffleChannel" in draft.allowed and np.array_equal(sources, interleaved):
        return draft.add("ShuffleChannel", [x.blob], role="shuffle", group=groups)
    return convolution(draft, x.blob, [identity(shape[1])[sources, :, None, None]], "shuffle")


def _reblocked(draft: Draft, x: Tensor) -> Blob | None:
    """If channels become blocks of pixels, or blocks of pixels become channels."""
    if not len(x.blob.shape) == x.rank == 4 or x.shape[0] != x.blob.shape[0]:
        return None
    spreads = x.shape[1] < x.blob.shape[1]
    deep, wide = (x.blob.shape, x.shape) if spreads else (x.shape, x.blob.shape)
    if wide[2] % deep[2] or wide[3] % deep[3] or deep[1] > _MOST_TAPS:
        return None
    block = wide[2] // deep[2], wide[3] // deep[3]
    # For each element of the wide image, its place in the deep one, by pixel and then by tap.
    places = x.offsets() if spreads else np.argsort(x.offsets(), axis=None)
    places = places.reshape(*wide[:2], deep[2], block[0], deep[3], block[1])
    places = places.transpose(0, 1, 3, 5, 2, 4).reshape(deep)
    channels = places[0, :, 0, 0] // (deep[2] * deep[3])
    if channels.max() >= deep[1] or (places != Tensor.of(Blob(deep)).offsets()[:, channels]).any():
        return None
    weights = zeros(deep[1], deep[1])
    weights[channels, np.arange(deep[1])] = 1
    filters = [weights.reshape(deep[1], wide[1], *block)]
    return convolution(draft, x.blob, filters, "blocks", stride=block, transposed=spreads)


def _swapped(draft: Draft, x: Tensor) -> Blob | None:
    """Any order, reached by exchanging neighbouring axes."""
    blob, present = x.blob, sorted(x.runs, key=lambda run: -run.stride)
    for position, run in enumerate(x.runs):
        found = present.index(run)
        if found == position:
            continue
        sizes = [each.size for each in present]
        outer, inner = math.prod(sizes[:position]), math.prod(sizes[found + 1 :])
        passed = math.prod(sizes[position:found])
        if min(passed, run.size) > _MOST_TAPS:
            return None
        blob = _exchanged(draft, blob, outer, passed, run.size, inner)
        present.insert(position, present.pop(found))
    return blob


def _exchanged(draft: Draft, x: Blob, a: int, b: int, c: int, d: int) -> Blob:
    """(a, b, c, d) to (a, c, b, d). The shorter of b and c is the window of a convolution."""
    gathers, taps = c <= b, min(b, c)
    if d == 1:
        shape, kernel = (a, 1, b, c) if gathers else (a, b, c, 1), (1, taps)
    else:
        shape, kernel = (a, 1, b * c, d) if gathers else (a, b, c, d), (taps, 1)
    x, filters = reshape(draft, x, shape), [identity(taps).reshape(taps, 1, *kernel)]
    stride = (1, 1) if d == 1 else kernel
    return convolution(draft, x, filters, "transpose", stride=stride, transposed=not gathers)


def _permuted(draft: Draft, x: Tensor) -> Blob:
    """The blob keeps its own axes if each run is made of whole ones."""
    shape = x.blob.shape
    if not {run.stride for run in x.runs} <= {run.stride for run in runs_of(shape)}:
        shape = tuple(run.size for run in sorted(x.runs, key=lambda run: -run.stride))
        shape = (1, *shape) if x.blob.shape[0] == 1 else shape
    own = runs_of(shape)
    order = [0] if shape[0] == 1 else []
    order += itertools.chain(*(_axes_within(run, own) for run in x.runs))
    order += [axis for axis in range(len(shape)) if axis not in order]
    blob, permuted = reshape(draft, x.blob, shape), [shape[axis] for axis in order]
    return draft.add("Permute", [blob], permuted, "permute", order=order)


def _axes_within(run: Run, own: list[Run]) -> list[int]:
    strides = range(run.stride, run.stride * run.size)
    return [axis for axis, each in enumerate(own) if each.size > 1 and each.stride in strides]


def multiply_along(draft: Draft, x: Blob, axis: int, matrix: np.ndarray, role: str) -> Blob:
    """Each line of x along an axis, multiplied by a fixed matrix of the shape (new, old)."""
    before, after, outputs = x.shape[:axis], x.shape[axis + 1 :], len(matrix)
    if not after:
        fields = {"num_output": outputs, "bias_term": False, "axis": unless(axis, 1)}
        return draft.add("InnerProduct", [x], (*before, outputs), role, [matrix], True, **fields)
    if axis != 1 or len(after) != 2:
        x = reshape(draft, x, (math.prod(before), x.shape[axis], math.prod(after), 1))
    y = convolution(draft, x, [matrix[:, :, None, None]], role)
    return reshape(draft, y, (*before, outputs, *after))
