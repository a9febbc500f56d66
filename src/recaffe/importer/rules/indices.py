"""Rules for nodes that give or read integers, which blobs can hold only as floats.

A Cast from floats to integers is refused. The rules that read one look past it, so that nothing
needs it.
"""

import math

import numpy as np
from onnx import TensorProto

from recaffe.importer.algebra import power
from recaffe.importer.draft import Draft
from recaffe.importer.moves import along, as_blob
from recaffe.importer.nodes import Node, Unsupported, rule
from recaffe.importer.rules.logic import nonzero
from recaffe.importer.selection import gather
from recaffe.importer.tensors import Blob, Tensor
from recaffe.importer.windows import with_size


def _indices(node: Node) -> Tensor:
    """Input 1, or the floats that it was cast from. Layers drop fractions as Cast does."""
    source = node.source(1, "Cast")
    return source.tensor() if source else node.tensor(1)


def embed(draft: Draft, node: Node, table: np.ndarray) -> Tensor:
    """A Gather of rows from a constant."""
    if node.axis(0, table.ndim) != 0 or table.dtype != np.float32:
        raise Unsupported("its indices must be constant, unless they pick rows of floats")
    indices, rows = _indices(node), table.reshape(len(table), -1)
    draft.index_limits[indices.blob] = min(len(rows), draft.index_limits.get(indices.blob, 2**24))
    fields = {"input_dim": len(rows), "num_output": rows.shape[1], "bias_term": False}
    shape = (*indices.shape, rows.shape[1])
    y = draft.add("Embed", [as_blob(draft, indices)], shape, "", [rows], False, **fields)
    return Tensor.of(y).reshaped(node.shape)


@rule("ArgMax")
def arg_max(draft: Draft, node: Node) -> Tensor:
    """Of equal values Caffe picks the last, so to find the first the axis is reversed."""
    blob, axis, axes = along(draft, node.tensor(), node.axis(0, node.tensor().rank))
    last, is_reversed = blob.shape[axis] - 1, not node.get("select_last_index")
    if is_reversed:
        blob = gather(draft, blob, axis, np.arange(last, -1, -1), "reverse")
    y = Tensor.of(draft.add("ArgMax", [blob], with_size(blob.shape, axis, 1), axis=axis), axes)
    return (power(draft, y, "index", -1, last) if is_reversed else y).reshaped(node.shape)


@rule("Cast", "CastLike", reads_integers=True)
def cast(draft: Draft, node: Node) -> Tensor:
    old, new = node.types[0], node.get("to") if node.op == "Cast" else node.types[1]
    if new == TensorProto.FLOAT:
        return _winners(draft, node) or node.tensor()
    if new == TensorProto.BOOL and old != new:
        return nonzero(draft, node.tensor())
    is_whole = old != TensorProto.FLOAT and new in (TensorProto.INT32, TensorProto.INT64)
    if not (is_whole or (old == TensorProto.BOOL and new in (old, TensorProto.UINT8))):
        raise Unsupported("Caffe's blobs hold only floats")
    return node.tensor()


def _winners(draft: Draft, node: Node) -> Tensor | None:
    """A MaxPool's indices, taken modulo its plane, are the second top of a Pooling layer."""
    remainder = node.source(0, "Mod")
    pool = remainder.source(0, "MaxPool") if remainder else None
    if not (remainder and pool) or pool.get("storage_order"):
        return None
    x, layers = (
        pool.tensor(),
        [layer for layer in draft.layers if layer.node is pool and layer.type],
    )
    divisor = remainder.operand(1)
    is_plane = isinstance(divisor, np.ndarray) and (divisor == math.prod(x.shape[2:])).all()
    if not (
        is_plane
        and layers
        and layers[-1].type == "Pooling"
        and layers[-1].bottoms[0].shape == x.shape
    ):
        return None
    tops = layers[-1].tops
    tops += [Blob(tops[0].shape)] * (2 - len(tops))
    draft.pooled_planes[tops[1]] = x.shape[2:]
    return Tensor.of(tops[1]).reshaped(node.shape)


def unpool(draft: Draft, node: Node) -> Tensor:
    """SegNet's unpooling, as our export writes it."""
    planes, indices = node.operand(0), _indices(node)
    size = draft.pooled_planes.get(indices.blob, ())
    if (
        isinstance(planes, Tensor)
        or planes.any()
        or len(size) != 2
        or planes.shape != (*indices.blob.shape[:2], math.prod(size))
        or indices.shape[:2] != planes.shape[:2]
        or not indices.is_in_order
        or node.axis(0, 3) != 2
        or node.get("reduction", "none") != "none"
    ):
        raise Unsupported("it has a translation only where it undoes a MaxPool")
    bottoms = [as_blob(draft, node.tensor(2).reshaped(indices.blob.shape)), indices.blob]
    shape = (*planes.shape[:2], *size)
    y = draft.add("Upsample", bottoms, shape, upsample_h=size[0], upsample_w=size[1])
    return Tensor.of(y).reshaped(planes.shape)
