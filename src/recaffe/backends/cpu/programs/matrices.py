"""Products of plain matrices: InnerProduct in all three directions, and `matmul`.

The weights of these layers are large and used by few rows, so they are never put in panels whole.
"""

import numpy as np

from recaffe.backends.cpu.jit.program import Program, Ref, boundaries
from recaffe.backends.cpu.kernels.few_rows import DOT_ROWS, multiply_few, multiply_present
from recaffe.backends.cpu.programs.common import (
    LINE,
    cuts_for,
    round_up,
    table,
    transpose,
    transpose_matrices,
)
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments
from recaffe.backends.cpu.programs.product import Product, launch_product

#: The sums of a task of few rows stay in the first-level cache.
_MOST_SUMS = 4096


def has_few_rows(m: int, n: int) -> bool:
    return m <= 3 and n >= 128


def few_rows_product(
    program: Program, m: int, n: int, k: int, paired: bool, form: EpilogueForm
) -> None:
    """A task reads part of each row of B, and the longer that is, the quicker."""
    a, b, c, weight_sum = program.operands("a", "b", "y", "weight_sum")
    epilogue = epilogue_arguments(program, form, c)
    tasks = program.task_count(n * k / 8, program.threads)
    cuts = boundaries(n, round_up(-(-m * n // _MOST_SUMS), tasks), 2 * LINE)
    widest = round_up(n // (len(cuts) - 1), LINE) + 4 * LINE
    program.launch(
        multiply_present(m, paired),
        len(cuts) - 1,
        cuts=cuts,
        x=a,
        w=b,
        y=c,
        depth=k,
        outputs=n,
        weight_sum=weight_sum,
        present=program.worker_scratch(k + 1),
        sums=program.worker_scratch(m * widest),
        widest=widest,
        epilogue=epilogue,
        formula=epilogue,
    )


def matrix_product(
    program: Program,
    m: int,
    n: int,
    k: int,
    a_transposed: bool,
    b_transposed: bool,
    accumulates: bool,
) -> None:
    """C = A B. One that is `transposed` is stored that way."""
    a, b, c = program.operands("a", "b", "y")
    panel = program.target.panel
    if b_transposed and not (a_transposed or accumulates) and m <= 3:
        cuts = cuts_for(program, n, k, DOT_ROWS)
        kernel = multiply_few(m)
        program.launch(kernel, len(cuts) - 1, cuts=cuts, x=a, w=b, y=c, depth=k, outputs=n)
    elif b_transposed and not (a_transposed or accumulates) and m < n:
        # Cᵀ = Bᵀ Aᵀ, so that the smaller operand is the one to be packed.
        stride = round_up(m, program.target.width)
        flipped = program.scratch(n * stride)
        panels = _transposed_into_panels(program, a, m, k)
        rows = np.arange(n)
        launch_product(
            program,
            Product(
                b,
                rows * k,
                np.arange(k),
                panels,
                k * panel,
                flipped,
                rows * stride,
                panel,
                stride,
                a_is_dense=True,
            ),
        )
        transpose(program, flipped, stride, c, 1, n, m)
    else:
        rows, columns = np.arange(m), np.arange(k)
        product = Product(
            a,
            rows if a_transposed else rows * k,
            columns * m if a_transposed else columns,
            _transposed_into_panels(program, b, n, k) if b_transposed else b,
            k * panel if b_transposed else n,
            c,
            rows * n,
            panel,
            n,
            b_is_plain=not b_transposed,
            a_is_transposed=a_transposed and m > 64,
            a_is_dense=not a_transposed,
            accumulates=accumulates,
            c_size=m * n,
        )
        launch_product(program, product)


def _transposed_into_panels(program: Program, matrix: Ref, rows: int, k: int) -> Ref:
    panel = program.target.panel
    panels = program.scratch(round_up(rows, panel) * k)
    row, column = np.ix_(np.arange(0, rows, panel), np.arange(0, k, 512))
    pieces = table(
        row * k + column,
        row * k + column * panel,
        np.minimum(rows - row, panel),
        np.minimum(k - column, 512),
    )
    transpose_matrices(program, matrix, k, panels, panel, pieces)
    return panels
