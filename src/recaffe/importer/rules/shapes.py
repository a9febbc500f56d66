"""Rules for the operators that only move values about."""

import itertools
import math

import numpy as np
from onnx import TensorProto

from recaffe.importer import algebra, moves, selection, windows
from recaffe.importer.draft import Draft
from recaffe.importer.moves import aligned, along, as_blob, in_blob_order
from recaffe.importer.nodes import Node, Operand, Unsupported, axes_from, rule
from recaffe.importer.rules.indices import embed
from recaffe.importer.tensors import Tensor


@rule("Reshape", "Flatten", "Squeeze", "Unsqueeze", reads_integers=True)
def reshape(draft: Draft, node: Node) -> Tensor:
    node.constant(1, "shape" if node.op == "Reshape" else "axes")
    return node.tensor().reshaped(node.shape)


@rule("Transpose", reads_integers=True)
def transpose(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    return moves.transpose(draft, x, node.get("perm", list(range(x.rank))[::-1]))


@rule("DepthToSpace")
def depth_to_space(draft: Draft, node: Node) -> Tensor:
    (n, c, h, w), b = node.tensor().shape, node.get("blocksize")
    if node.get("mode") == "CRD":
        view, order = (n, c // b**2, b, b, h, w), [0, 1, 4, 2, 5, 3]
    else:
        view, order = (n, b, b, c // b**2, h, w), [0, 3, 4, 1, 5, 2]
    return moves.transpose(draft, node.tensor().reshaped(view), order).reshaped(node.shape)


@rule("SpaceToDepth")
def space_to_depth(draft: Draft, node: Node) -> Tensor:
    (n, c, h, w), b = node.tensor().shape, node.get("blocksize")
    view = node.tensor().reshaped((n, c, h // b, b, w // b, b))
    order = [0, 1, 3, 5, 2, 4] if node.get("mode") == "CRD" else [0, 3, 5, 1, 2, 4]
    return moves.transpose(draft, view, order).reshaped(node.shape)


@rule("Concat")
def concat(draft: Draft, node: Node) -> Tensor:
    parts = [x for x in node.inputs if x is not None and 0 not in x.shape]
    return joined(draft, parts, node.axis(1, len(node.shape)))


def joined(draft: Draft, parts: list[Operand], axis: int) -> Tensor:
    tensors = [x for x in parts if isinstance(x, Tensor)]
    # The largest part decides the order of the axes, so that the fewest values move.
    leader = max(tensors, key=lambda x: math.prod(x.shape))
    blob, axis, axes = along(draft, leader, axis)
    blobs = [as_blob(draft, in_blob_order(draft, x, axes, len(blob.shape))) for x in parts]
    return Tensor.of(windows.concat(draft, blobs, axis), axes)


@rule("Split")
def split(draft: Draft, node: Node) -> list[Tensor]:
    x, count = node.tensor(), len(node.output_names)
    blob, axis, axes = along(draft, x, node.axis(0, x.rank))
    size, sizes = blob.shape[axis], node.constant(1, "split")
    if sizes is None:
        sizes = np.diff(np.minimum(np.arange(count + 1) * -(-size // count), size))
    if sizes.min() < 1:
        raise Unsupported("one of its parts is empty")
    spans = list(itertools.pairwise([0, *np.cumsum(sizes).tolist()]))
    return [Tensor.of(part, axes) for part in windows.cut(draft, blob, axis, spans)]


def sequence_item(draft: Draft, node: Node, splitting: Node) -> Operand:
    """A SequenceAt after a SplitToSequence, as PyTorch's newer exporter has before it optimises."""
    x, position = splitting.operand(0), node.constant(1, "position").item()
    axis, sizes = splitting.axis(0, len(x.shape)), splitting.constant(1, "split")
    if sizes is not None and sizes.min() < 1:
        raise Unsupported("one of its parts is empty")
    if sizes is None or sizes.ndim == 0:
        points = [*range(0, x.shape[axis], int(sizes or 1)), x.shape[axis]]
    else:
        points = [0, *np.cumsum(sizes).tolist()]
    spans = list(itertools.pairwise(points))
    keeps_axis = sizes is not None or splitting.get("keepdims", 1)
    if isinstance(x, np.ndarray):
        return np.asarray(x.take(np.arange(*spans[position]) if keeps_axis else position, axis))
    if splitting.types[0] != TensorProto.FLOAT:
        raise Unsupported("Caffe's blobs hold only floats")
    blob, own, axes = along(draft, x, axis)
    y = Tensor.of(windows.cut(draft, blob, own, spans)[position], axes)
    return y if keeps_axis else y.reshaped(y.shape[:axis] + y.shape[axis + 1 :])


@rule("Slice")
def slice_(draft: Draft, node: Node) -> Tensor:
    x, starts, ends = node.tensor(), node.constant(1, "starts"), node.constant(2, "ends")
    axes = axes_from(node.constant(3, "axes", range(len(starts))), x.rank)
    steps = node.constant(4, "steps", [1] * len(starts))
    cuts = zip(axes, starts.tolist(), ends.tolist(), steps.tolist(), strict=True)
    for axis, start, end, step in cuts:
        # ONNX, unlike Python, takes a start before the first element to be that element.
        kept = range(x.shape[axis])[max(start, -x.shape[axis]) : end : step]
        x = gathered(draft, x, axis, np.arange(kept.start, kept.stop, kept.step))
    return x


@rule("Gather", reads_integers=True)
def gather(draft: Draft, node: Node) -> Tensor:
    if isinstance(table := node.operand(0), np.ndarray):
        return embed(draft, node, table)
    if node.types[0] != TensorProto.FLOAT:
        raise Unsupported("Caffe's blobs hold only floats")
    indices, x = node.constant(1, "indices").reshape(-1), node.tensor()
    axis = node.axis(0, x.rank)
    return gathered(draft, x, axis, indices + x.shape[axis] * (indices < 0)).reshaped(node.shape)


def gathered(draft: Draft, x: Tensor, axis: int, indices: np.ndarray) -> Tensor:
    if np.array_equal(indices, np.arange(x.shape[axis])):
        return x
    blob, own, axes = along(draft, x, axis)
    return Tensor.of(selection.gather(draft, blob, own, indices), axes)


@rule("Pad")
def pad(draft: Draft, node: Node) -> Tensor:
    x, pads = node.tensor(), node.constant(1, "pads").reshape(2, -1).T.tolist()
    padded = axes_from(node.constant(3, "axes", range(x.rank)), x.rank)
    widths = {axis: pair for axis, pair in zip(padded, pads, strict=True) if any(pair)}
    mode, value = node.get("mode", "constant"), node.constant(2, "value", 0).item()
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise ValueError(f"its mode is {mode!r}")
    if not widths:
        return x
    blob, axes = aligned(draft, x, *widths)
    before, after = [0] * len(blob.shape), [0] * len(blob.shape)
    for axis, (first, last) in widths.items():
        own = axes[axis] or 0
        kept = np.arange(max(0, -first), blob.shape[own] - max(0, -last))
        blob = selection.gather(draft, blob, own, kept, "crop")
        before[own], after[own] = max(0, first), max(0, last)
    y = selection.pad(draft, blob, before, after, mode, value)
    if mode == "constant" and y is not blob:
        draft.borders[y] = blob, tuple(before), tuple(after), value
    return Tensor.of(y, axes)


@rule("Tile")
def tile(draft: Draft, node: Node) -> Tensor:
    return algebra.tile(draft, node.tensor(), node.constant(1, "repeats").tolist())


@rule("Expand", reads_integers=True)
def expand(draft: Draft, node: Node) -> Tensor:
    node.constant(1, "shape")
    y = algebra.expand(draft, node.tensor(), node.shape)
    draft.unexpanded[y] = node.tensor()
    return y
