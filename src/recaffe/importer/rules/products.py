"""Rules for matrix products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.importer.algebra import combine, power, reshaped
from recaffe.importer.draft import Draft, unless
from recaffe.importer.moves import along, as_blob, multiply_along, transpose
from recaffe.importer.nodes import Node, Operand, Unsupported, rule
from recaffe.importer.rules.reductions import total
from recaffe.importer.tensors import Run, Tensor, merged, offsets_of
from recaffe.importer.windows import convolution
from recaffe.schedule.values import Shape

#: Multiplications in a product that is spelled out. The net holds each one's result.
_MOST_TERMS = 2**25


@rule("Gemm")
def gemm(draft: Draft, node: Node) -> Tensor:
    a, b = (
        _flipped(draft, node.operand(index)) if node.get(flag) else node.operand(index)
        for index, flag in enumerate(("transA", "transB"))
    )
    y = _product(draft, a, b, node.get("alpha", 1)).reshaped(node.shape)
    if len(node.inputs) < 3 or (bias := node.inputs[2]) is None:
        return y
    beta = node.get("beta", 1)
    bias = power(draft, bias, "beta", beta) if isinstance(bias, Tensor) else bias * beta
    return combine(draft, "SUM", y, bias, "bias")


def _flipped(draft: Draft, x: Operand) -> Operand:
    order = list(range(len(x.shape)))
    order[-2:] = reversed(order[-2:])
    return _transposed(draft, x, order)


def _transposed(draft: Draft, x: Operand, order: list[int]) -> Operand:
    return transpose(draft, x, order) if isinstance(x, Tensor) else x.transpose(order)


@rule("MatMul")
def matmul(draft: Draft, node: Node) -> Tensor:
    return _product(draft, node.operand(0), node.operand(1), 1).reshaped(node.shape)


@rule("Einsum")
def einsum(draft: Draft, node: Node) -> Tensor:
    """Of two operands, it is a matrix product once their axes are sorted."""
    left, arrow, result = node.get("equation").replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) > 2 or "." in left or any(len(set(term)) < len(term) for term in terms):
        raise Unsupported("it may have two operands, with no ellipsis and no diagonal")
    if not arrow:
        result = "".join(sorted(name for name in left if name != "," and left.count(name) == 1))
    operands = [node.operand(index) for index in range(len(terms))]
    sizes: dict[str, int] = {}
    for term, x in zip(terms, operands, strict=True):
        if any(sizes.setdefault(name, n) != n for name, n in zip(term, x.shape, strict=True)):
            raise Unsupported("axes of one name must have one size")
    if len(terms) == 2:
        i, j = (0, 1) if isinstance(operands[0], Tensor) else (1, 0)
        y, names = _contracted(draft, terms[i], operands[i], terms[j], operands[j], result, sizes)
    else:
        y, names = node.tensor(), list(left)
    summed = [axis for axis, name in enumerate(names) if name not in result]
    y = total(draft, y, summed) if summed else y
    y = transpose(draft, y, [*map(names.index, result), *summed])
    return y.reshaped(sizes[name] for name in result)


def _contracted(
    draft: Draft, first: str, a: Operand, second: str, b: Operand, kept: str, sizes: dict[str, int]
) -> tuple[Tensor, list[str]]:
    """The sum over the shared axes that are not kept, and the names of its axes."""

    def arranged(term: str, x: Operand, *groups: Sequence[str]) -> Operand:
        x = _transposed(draft, x, [term.index(name) for group in groups for name in group])
        return reshaped(x, [math.prod(sizes[name] for name in group) for group in groups])

    batch = [name for name in first if name in second and name in kept]
    inner = [name for name in first if name in second and name not in kept]
    rows, columns = ([n for n in term if n not in batch + inner] for term in (first, second))
    a = arranged(first, a, *([*batch, rows] if batch else rows), inner)
    y = _product(draft, a, arranged(second, b, *batch, inner, columns), 1)
    names = batch + rows + columns
    return y.reshaped(sizes[name] for name in names), names


def _product(draft: Draft, a: Operand, b: Operand, factor: float) -> Tensor:
    x, matrix = (a, b) if isinstance(a, Tensor) else (b, a)
    if isinstance(matrix, Tensor) or math.prod(matrix.shape[:-2]) != 1:
        return power(draft, _spelled_out(draft, a, b), "alpha", factor)
    x = x if isinstance(x, Tensor) else Tensor.of(as_blob(draft, x))
    matrix = matrix.reshape(matrix.shape[-2:])
    matrix = matrix if factor == 1 else matrix * factor
    if x is a:
        return _dense(draft, x, np.atleast_2d(matrix.T))
    blob, axis, axes = along(draft, x, max(x.rank - 2, 0))
    return Tensor.of(multiply_along(draft, blob, axis, np.atleast_2d(matrix), "product"), axes)


def _spelled_out(draft: Draft, a: Operand, b: Operand) -> Tensor:
    """Caffe multiplies only by weights, so every term is computed, and then they are summed."""
    columns: Shape = b.shape if len(b.shape) > 1 else (*b.shape, 1)
    a, b = reshaped(a, (*a.shape, 1)), reshaped(b, (*columns[:-2], 1, *columns[-2:]))
    shape = np.broadcast_shapes(a.shape, b.shape)
    if math.prod(shape) > _MOST_TERMS:
        raise Unsupported(
            f"without one constant matrix it may take {_MOST_TERMS:,} multiplications, "
            f"not {math.prod(shape):,}"
        )
    return total(draft, combine(draft, "PROD", a, b, "terms"), [len(shape) - 2])


def _dense(draft: Draft, x: Tensor, weights: np.ndarray) -> Tensor:
    """The last axis of x times weights of the shape (outputs, inputs)."""
    shape, axes = (*x.shape[:-1], len(weights)), x.axes()
    if x.rank > 2 and axes and axes[-1] == 1 and len(x.blob.shape) == 4:
        return Tensor.of(convolution(draft, x.blob, [weights[:, :, None, None]]), axes)
    rows, inputs = math.prod(x.shape[:-1]), x.shape[-1]
    groups = x.reshaped((rows, inputs)).runs_by_axis()
    fitting = [i for i in range(1, len(x.blob.shape)) if math.prod(x.blob.shape[:i]) == rows]
    if fitting and groups and tuple(groups[0]) == merged([Run(rows, inputs)]):
        # Only the order within a row differs from the blob's, and the weights can follow that.
        blob, axis = x.blob, fitting[0]
        weights = weights if x.is_in_order else weights[:, np.argsort(offsets_of(groups[1]))]
    else:
        blob, axis = as_blob(draft, x), x.rank - 1
    fields: Any = {"num_output": len(weights), "bias_term": False, "axis": unless(axis, 1)}
    y = draft.add(
        "InnerProduct", [blob], (*blob.shape[:axis], len(weights)), "", [weights], **fields
    )
    return Tensor.of(y).reshaped(shape)
