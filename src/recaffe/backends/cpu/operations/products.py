"""Products of matrices."""

import functools

import numpy as np

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.layouts import TRANSPOSED
from recaffe.backends.cpu.operations.maps import apply, clear, epilogue_of
from recaffe.backends.cpu.paired import paired_copy
from recaffe.backends.cpu.programs import matrices
from recaffe.backends.cpu.rounded import rounded_copy
from recaffe.backends.storage import Buffer
from recaffe.schedule import ops
from recaffe.schedule.values import Value


def matrix_product(op: ops.MatrixProduct, b: Binding) -> None:
    """If it still `rounds`, that is for its b, which is a steady parameter."""
    (m, n), k, adds = b.shapes[op.y], b.shapes[op.a][not op.a_transposed], op.total is not None
    is_turned = b.placement.orders[op.b] is TRANSPOSED
    b_transposed = op.b_transposed and not is_turned
    rest = op.epilogue
    if not m * n * k:
        if not adds:
            clear(op.y, b)
    elif matrices.has_few_rows(m, n) and not (op.a_transposed or b_transposed or adds):
        form, operands, rest = epilogue_of(rest)
        derive = functools.partial(_sum_of, n * k)
        operands = operands | {
            "weight_sum": b.derive(op.b, (_sum_of, n * k), derive) if is_turned else None
        }
        paired = op.rounds and n * k % 2 == 0
        operands |= {"a": op.a, "b": _weights(op, paired, b), "y": op.y}
        b.launch(matrices.few_rows_product, m, n, k, paired, form, **operands)
    else:
        key = m, n, k, op.a_transposed, b_transposed, adds
        b.launch(matrices.matrix_product, *key, a=op.a, b=_weights(op, False, b), y=op.y)
    apply(rest, op.y, b)


def _weights(op: ops.MatrixProduct, paired: bool, b: Binding) -> Value | At:
    if not op.rounds:
        return op.b
    make, count = paired_copy if paired else rounded_copy, b.count(op.b)
    return b.derive(op.b, (make, count, b.layout(op.b)), functools.partial(make, b.machine, count))


def _sum_of(count: int, weights: Buffer) -> Buffer:
    result = Buffer.allocated(None, 1)
    with np.errstate(all="ignore"):
        result.array[0] = np.einsum("i->", weights.array[:count])
    return result
