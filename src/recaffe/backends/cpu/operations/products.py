"""Products of matrices."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.operations.maps import apply, clear
from recaffe.backends.cpu.programs import matrices
from recaffe.schedule import ops


def matrix_product(op: ops.MatrixProduct, b: Binding) -> None:
    (m, n), k, adds = b.shapes[op.y], b.shapes[op.a][not op.a_transposed], op.total is not None
    if m * n * k:
        key = m, n, k, op.a_transposed, op.b_transposed, adds
        b.launch(matrices.matrix_product, *key, a=op.a, b=op.b, y=op.y)
    elif not adds:
        clear(op.y, b)
    apply(op.epilogue, op.y, b)
