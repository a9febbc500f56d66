"""Rounding images and filters to pairs of bfloat16. See `kernels.pairs`."""

import itertools
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import pairs as kernels
from recaffe.backends.cpu.programs.common import LINE, cuts_for, grid, table
from recaffe.backends.cpu.programs.narrow_maps import kernel_of


def pair_channels(program: Program, count: int, dot: Dot) -> None:
    """Of a channels-last image, into `count` pairs."""
    ranges = itertools.pairwise(cuts_for(program, count, 2, LINE))
    pieces = [(2 * start, start, 1, end - start) for start, end in ranges]
    _pair_neighbours(program, pieces, list(range(len(pieces) + 1)), dot)


def pair_filter_channels(program: Program, size: int, dot: Dot) -> None:
    """Of packed filters, into some of this `size`."""
    x, y = program.operands("x", "y")
    cuts = cuts_for(program, size, 2, program.target.panel)
    program.launch(kernel_of(kernels.pair_rows, dot=dot), len(cuts) - 1, cuts=cuts, x=x, y=y)


def pair_filter_outputs(program: Program, groups: int, outputs: int, rows: int, dot: Dot) -> None:
    """Of packed filters with so many `outputs` in a group. Two of their panels become one."""
    panel = program.target.panel
    panels, half = -(-outputs // panel), panel // 2
    group, number = grid(groups, panels)
    x_starts = (group * panels + number) * rows * panel
    y_starts = (group * -(-panels // 2) + number // 2) * rows * panel + number % 2 * half
    pieces = table(x_starts, y_starts, rows, half)
    _pair_neighbours(program, pieces, cuts_for(program, len(pieces), rows * panel), dot)


def _pair_neighbours(program: Program, pieces: Any, cuts: list[int], dot: Dot) -> None:
    x, y = program.operands("x", "y")
    arguments = {"cuts": cuts, "pieces": np.array(pieces), "stride": program.target.panel}
    kernel = kernel_of(kernels.pair_neighbours, dot=dot)
    program.launch(kernel, len(cuts) - 1, x=x, y=y, **arguments)
