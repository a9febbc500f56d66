"""Operations that need no more than a count of elements: copies, sums, dropout, the update."""

import numpy as np

from recaffe.backends import dropout as hashing
from recaffe.backends.cpu.jit.program import Program, even_cuts, float_bits, operands
from recaffe.backends.cpu.kernels import boxes, elementwise
from recaffe.backends.cpu.kernels import update as updating
from recaffe.backends.cpu.programs import common
from recaffe.backends.cpu.programs.common import LINE, cuts_for, table


def transpose(program: Program, batch: int, rows: int, columns: int) -> None:
    """Operands: x and y."""
    x, y = operands(2)
    common.transpose(program, x, columns, y, batch, rows, columns)


def copy_rows(program: Program, rows: int, length: int, x_stride: int, y_stride: int) -> None:
    """Operands: x and y."""
    x, y = operands(2)
    common.copy_rows(program, x, x_stride, y, y_stride, rows, length)


def weighted_sum(program: Program, count: int, factors: tuple[float, ...]) -> None:
    """Operands: y, then each x."""
    y, *xs = operands(1 + len(factors))
    terms = [{"x": x, "factor": factor} for x, factor in zip(xs, factors, strict=True)]
    named = dict(zip("abcd", terms * elementwise.MOST_TERMS, strict=False))
    cuts = cuts_for(program, count, 1, LINE)
    program.launch(elementwise.weighted_sum(len(xs)), len(cuts) - 1, cuts=cuts, y=y, **named)


def dot(program: Program, count: int) -> None:
    """Operands: a, b, and the address of one float."""
    a, b, result = operands(3)
    cuts = cuts_for(program, count, 1, LINE)
    shares = program.scratch(len(cuts) - 1)
    program.launch(elementwise.dot(), len(cuts) - 1, cuts=cuts, a=a, b=b, shares=shares)
    common.add_shares(program, shares, len(cuts) - 1, 1, result, adds=False)


def dropout(program: Program, batch: int, channels: int, pixels: int, ratio: float) -> None:
    """Operands: x, y, and the seed."""
    x, y, seed = operands(3)
    cuts = cuts_for(program, batch * pixels, channels)
    program.launch(
        elementwise.dropout(),
        len(cuts) - 1,
        cuts=cuts,
        x=x,
        y=y,
        channels=channels,
        pixels=pixels,
        seed=seed,
        threshold=hashing.threshold(ratio),
        scale=1 / (1 - ratio),
    )


#: The operands of `update`, in order.
UPDATE_OPERANDS = (
    *("rate", "gradient_scale", "decay", "momentum", "rest", "momentum2", "rest2", "delta"),
    *("l1", "keep_step"),
)


def update(program: Program, rule: str, parameters: tuple[tuple, ...]) -> None:
    """Each parameter is four addresses, a count, and its two multipliers."""
    total = sum(entry[4] for entry in parameters)
    piece = max(total // program.task_count(total, 2**30), 1)
    tasks = []
    for *addresses, count, rate_multiplier, decay_multiplier in parameters:
        cuts = even_cuts(count, -(-count // min(piece, 1 << 18)), LINE)
        starts = (address + 4 * cuts[:-1] for address in addresses)
        multipliers = map(float_bits, (rate_multiplier, decay_multiplier))
        tasks.append(table(*starts, np.diff(cuts), *multipliers))
    every = np.concatenate(tasks)
    arguments = dict(zip(UPDATE_OPERANDS, operands(len(UPDATE_OPERANDS)), strict=True))
    program.launch(updating.update(rule), len(every), tasks=every, **arguments)


def suppress(program: Program) -> None:
    """Operands: the kernel's arguments."""
    kernel = boxes.suppress()
    program.launch(kernel, 1, **dict(zip(kernel.parameters, operands(8), strict=True)))
