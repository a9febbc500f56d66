"""Rules for sums, means, norms and extremes along axes."""

import math
from collections.abc import Sequence

import numpy as np

from recaffe.importer.algebra import apply, combine, fold, power, reduce
from recaffe.importer.draft import Draft, zeros
from recaffe.importer.moves import along, multiply_along
from recaffe.importer.nodes import Node, Operand, Unsupported, axes_from, rule
from recaffe.importer.tensors import Tensor
from recaffe.importer.windows import cut

#: Each factor of a product takes a layer.
_MOST_FACTORS = 32


def reduced_axes(node: Node) -> list[int]:
    rank, written = node.tensor().rank, node.constant(1, "axes", [])
    if not written.size:
        return [] if node.get("noop_with_empty_axes") else list(range(rank))
    return sorted(axes_from(written.reshape(-1), rank))


def total(draft: Draft, x: Tensor, axes: Sequence[int], role: str = "") -> Tensor:
    """The sum over some axes, which are kept with the size 1."""
    count = math.prod(x.shape[axis] for axis in axes)
    return power(draft, reduce(draft, "AVE", x, axes, role), "sum", count)


def norm(draft: Draft, x: Tensor, axes: Sequence[int], p: float) -> Tensor:
    return power(draft, total(draft, magnitudes(draft, x, p), axes), "root", exponent=1 / p)


def magnitudes(draft: Draft, x: Tensor, p: float) -> Tensor:
    """|x| ^ p."""
    return power(draft, apply(draft, "AbsVal", x, "abs") if p % 2 else x, "power", exponent=p)


def log_sum_exp(draft: Draft, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The largest value, x less that, and the logarithm of the sum of the latter's exponentials."""
    largest = reduce(draft, "MAX", x, axes, "max")
    lowered = combine(draft, "DIFFERENCE", x, largest, "lower")
    summed = total(draft, apply(draft, "Exp", lowered, "exp"), axes, "mean")
    return largest, lowered, apply(draft, "Log", summed, "log")


_KINDS = ("Mean", "Max", "Min", "Sum", "SumSquare", "L1", "L2", "LogSum", "LogSumExp", "Prod")


@rule(*(f"Reduce{kind}" for kind in _KINDS))
def reduction(draft: Draft, node: Node) -> Tensor:
    axes = reduced_axes(node)
    y = _reduced(draft, node.op.removeprefix("Reduce"), node.tensor(), axes)
    kept = [size for axis, size in enumerate(y.shape) if axis not in axes]
    return y if node.get("keepdims", 1) else y.reshaped(kept)


def _reduced(draft: Draft, kind: str, x: Tensor, axes: list[int]) -> Tensor:
    if kind in ("Mean", "Max"):
        return reduce(draft, "MAX" if kind == "Max" else "AVE", x, axes)
    if kind == "Min":
        return power(draft, reduce(draft, "MAX", power(draft, x, "negate", -1), axes), "scale", -1)
    if kind in ("L1", "L2"):
        return norm(draft, x, axes, int(kind[1]))
    if kind == "LogSumExp":
        largest, _, logarithm = log_sum_exp(draft, x, axes)
        return combine(draft, "SUM", largest, logarithm)
    if kind == "Prod":
        return _product(draft, x, axes)
    y = total(draft, magnitudes(draft, x, 2) if kind == "SumSquare" else x, axes)
    return apply(draft, "Log", y, "log") if kind == "LogSum" else y


def _product(draft: Draft, x: Tensor, axes: list[int]) -> Tensor:
    for axis in axes:
        if (size := x.shape[axis]) > _MOST_FACTORS:
            raise Unsupported(f"an axis may have at most {_MOST_FACTORS} factors")
        blob, own, order = along(draft, x, axis)
        parts = cut(draft, blob, own, [(i, i + 1) for i in range(size)], "factors")
        y: Operand = fold(draft, "PROD", [Tensor.of(part, order) for part in parts])
        assert isinstance(y, Tensor)
        x = y
    return x


@rule("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    if node.op == "GlobalLpPool":
        return norm(draft, x, range(2, x.rank), node.get("p", 2))
    return reduce(draft, "MAX" if node.op == "GlobalMaxPool" else "AVE", x, range(2, x.rank))


@rule("CumSum")
def running_sum(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    (axis,) = axes_from(node.constant(1, "axis").reshape(-1), x.rank)
    blob, own, axes = along(draft, x, axis)
    matrix = np.tril(zeros(x.shape[axis], x.shape[axis]) + 1, -node.get("exclusive", 0))
    matrix = matrix.T if node.get("reverse") else matrix
    return Tensor.of(multiply_along(draft, blob, own, matrix, "sums"), axes)
