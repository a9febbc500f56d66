"""Rules for reading and assigning at constant indices, as PyTorch's `x[...]` is exported."""

import itertools
import math

import numpy as np
from onnx import TensorProto

from recaffe.importer.algebra import expand
from recaffe.importer.draft import Draft
from recaffe.importer.nodes import Node, Operand, Unsupported, rule
from recaffe.importer.rules.indices import unpool
from recaffe.importer.rules.shapes import gathered, joined
from recaffe.importer.tensors import Tensor
from recaffe.schedule.values import Shape


def _counted_from_the_front(indices: np.ndarray, size: int) -> np.ndarray:
    if indices.min() < -size or indices.max() >= size:
        raise ValueError(f"an index lies outside an axis of {size} elements")
    return indices % size


def _coordinates(node: Node, shape: Shape) -> list[np.ndarray]:
    """From input 1, whose last axis has an index for each of the first axes of the shape."""
    columns = np.moveaxis(node.constant(1, "indices"), -1, 0)
    sizes = shape[: len(columns)]
    return [_counted_from_the_front(*each) for each in zip(columns, sizes, strict=True)]


@rule("GatherND")
def gather_nd(draft: Draft, node: Node) -> Tensor:
    if node.get("batch_dims"):
        raise Unsupported("its batch_dims must be 0")
    x = node.tensor()
    columns = _coordinates(node, x.shape)
    grid, rest = columns[0].shape, x.shape[len(columns) :]
    varying = [[i for i in range(len(grid)) if np.diff(each, axis=i).any()] for each in columns]
    order = list(itertools.chain(*varying))
    if order != sorted(set(order)):
        places = np.ravel_multi_index(tuple(columns), x.shape[: len(columns)]).reshape(-1)
        rows = x.reshaped((math.prod(x.shape[: len(columns)]), *rest))
        return gathered(draft, rows, 0, places).reshaped(node.shape)
    # The indices are a grid, so each axis can be gathered by itself.
    for axis, (column, own) in enumerate(zip(columns, varying, strict=True)):
        line = column[tuple(slice(None) if i in own else 0 for i in range(len(grid)))]
        x = gathered(draft, x, axis, np.reshape(line, -1))
    sizes = [size if i in order else 1 for i, size in enumerate(grid)]
    return expand(draft, x.reshaped((*sizes, *rest)), node.shape)


@rule("ScatterND", "ScatterElements", reads_integers=True)
def scatter(draft: Draft, node: Node) -> Operand:
    if node.op == "ScatterElements" and isinstance(node.operand(1), Tensor):
        return unpool(draft, node)
    if node.types[0] != TensorProto.FLOAT:
        raise Unsupported("Caffe's blobs hold only floats")
    x, updates = node.operand(0), node.operand(2)
    if node.op == "ScatterND":
        columns = _coordinates(node, x.shape)
        rest = x.shape[len(columns) :]
        columns = [each.reshape(each.shape + (1,) * len(rest)) for each in columns]
        columns += np.indices(rest, sparse=True)
    else:
        axis, columns = node.axis(0, len(x.shape)), list(np.indices(updates.shape, sparse=True))
        columns[axis] = _counted_from_the_front(node.constant(1, "indices"), x.shape[axis])
    lines = [_distinct(each) for each in columns]
    places = np.ravel_multi_index(tuple(columns), x.shape).reshape(-1)
    shape = tuple(map(len, lines))
    if (
        node.get("reduction", "none") != "none"
        or math.prod(shape) != places.size
        or (places != np.ravel_multi_index(np.ix_(*lines), x.shape).reshape(-1)).any()
    ):
        raise Unsupported("it has a translation only where it replaces a slice")
    part = updates.reshaped(shape) if isinstance(updates, Tensor) else updates.reshape(shape)
    return _assigned(draft, x, lines, part, 0)


def _distinct(indices: np.ndarray) -> np.ndarray:
    """In the order in which they first come."""
    return indices.reshape(-1)[np.sort(np.unique(indices, return_index=True)[1])]


def _assigned(
    draft: Draft, x: Operand, lines: list[np.ndarray], part: Operand, axis: int
) -> Operand:
    """x[np.ix_(*lines)] = part, from an axis on. The new lines are appended, then gathered."""
    if axis == len(lines):
        return part
    line, indices = lines[axis], np.arange(x.shape[axis])
    if np.array_equal(line, indices):
        return _assigned(draft, x, lines, part, axis + 1)
    old = gathered(draft, x, axis, line) if isinstance(x, Tensor) else x.take(line, axis)
    both = joined(draft, [x, _assigned(draft, old, lines, part, axis + 1)], axis)
    indices[line] = x.shape[axis] + np.arange(len(line))
    return gathered(draft, both, axis, indices)
