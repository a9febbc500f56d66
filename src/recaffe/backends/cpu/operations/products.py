"""Products of matrices."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.layouts import TRANSPOSED
from recaffe.backends.cpu.operations.maps import apply, clear, epilogue_of
from recaffe.backends.cpu.programs import matrices
from recaffe.schedule import ops


def matrix_product(op: ops.MatrixProduct, b: Binding) -> None:
    (m, n), k, adds = b.shapes[op.y], b.shapes[op.a][not op.a_transposed], op.total is not None
    b_transposed = op.b_transposed and b.placement.orders[op.b] is not TRANSPOSED
    rest = op.epilogue
    if not m * n * k:
        if not adds:
            clear(op.y, b)
    elif matrices.has_few_rows(m, n) and not (op.a_transposed or b_transposed or adds):
        form, operands, rest = epilogue_of(rest)
        b.launch(matrices.few_rows_product, m, n, k, form, a=op.a, b=op.b, y=op.y, **operands)
    else:
        key = m, n, k, op.a_transposed, b_transposed, adds
        b.launch(matrices.matrix_product, *key, a=op.a, b=op.b, y=op.y)
    apply(rest, op.y, b)
