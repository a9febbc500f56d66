"""Rounding weights and pictures to pairs of bfloat16."""

import math

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import pairs as kernels
from recaffe.backends.cpu.programs.common import LINE, cuts_for, grid, table
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.schedule.values import Shape


def pair_floats(program: Program, count: int, dot: Dot) -> None:
    """An even `count`, in the order that they have."""
    (x, y), cuts = program.operands("x", "y"), cuts_for(program, count, 1, 2 * LINE)
    program.launch(kernel_of(kernels.pair_floats, dot=dot), len(cuts) - 1, cuts=cuts, x=x, y=y)


def pair_planes(program: Program, sets: int, channels: int, size: int, dot: Dot) -> None:
    """x has so many `sets` of `channels` planes of this `size`."""
    x, y = program.operands("x", "y")
    cuts = cuts_for(program, sets * -(-channels // 2) * size, 2, 4 * LINE)
    kernel = kernel_of(kernels.pair_planes, dot=dot)
    program.launch(kernel, len(cuts) - 1, cuts=cuts, x=x, y=y, channels=channels, size=size)


def pair_filters(program: Program, shape: Shape, groups: int, axis: int, dot: Dot) -> None:
    """`shape` is x's. Pairs of channels halve each panel, and pairs of outputs their number."""
    panel = program.target.panel
    panels, rows = -(-shape[0] // groups // panel), math.prod(shape[1:])
    if axis == 1:
        pair_planes(program, groups * panels * math.prod(shape[2:]), shape[1], panel, dot)
        return
    (x, y), (group, number) = program.operands("x", "y"), grid(groups, panels)
    starts = table(
        (group * panels + number) * rows * panel,
        (group * -(-panels // 2) + number // 2) * rows * panel + number % 2 * (panel // 2),
    )
    cuts, kernel = (
        cuts_for(program, len(starts), rows * panel),
        kernel_of(kernels.pair_columns, dot=dot),
    )
    program.launch(kernel, len(cuts) - 1, cuts=cuts, starts=starts, rows=rows, x=x, y=y)
