"""A solver's update, the norm that it clips by and the average: one stage each for all weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Program, even_cuts, float_bits
from recaffe.backends.cpu.kernels import update as kernels
from recaffe.backends.cpu.programs.common import LINE, add_shares, table

STATES = ("weights", "gradient", "first", "second")
#: A part's number, an offset in it, and rows: how many, how far apart and how long.
Piece = tuple[int, int, int, int, int]
_ROW = 4096


def update(program: Program, rule: str, parameters: tuple[tuple[int, float, float], ...]) -> None:
    """Each parameter is a count and its two multipliers. Its operands are "weights0" and so on."""
    settings, squares, loss = program.operands("settings", "squared_norm", "loss")
    states = program.operands(*(f"{name}{n}" for n in range(len(parameters)) for name in STATES))
    every = _tasks(program, parameters)
    arguments = {"states": states[0], "settings": settings, "squares": squares, "loss": loss}
    program.launch(kernels.update(rule), len(every), tasks=every, **arguments)


def average(program: Program, counts: tuple[int, ...]) -> None:
    """Its operands are "weights0", "average0" and so on."""
    share, settings, loss = program.operands("share", "settings", "loss")
    names = (f"{name}{n}" for n in range(len(counts)) for name in ("weights", "average"))
    states, every = program.operands(*names), _tasks(program, [(count,) for count in counts])
    arguments = {"states": states[0], "share": share, "settings": settings, "loss": loss}
    program.launch(kernels.average(), len(every), tasks=every, **arguments)


def _tasks(program: Program, parameters: Sequence[tuple[Any, ...]]) -> np.ndarray:
    """A row for each piece: its parameter's number, its start and size, and any multipliers."""
    total = sum(count for count, *_ in parameters)
    piece = min(max(total // program.task_count(total, 2**30), 1), 1 << 18)
    tasks = []
    for number, (count, *multipliers) in enumerate(parameters):
        cuts = even_cuts(count, -(-count // piece), LINE)
        tasks.append(table(number, cuts[:-1], np.diff(cuts), *map(float_bits, multipliers)))
    return np.concatenate(tasks)


def squared_norm(program: Program, count: int, pieces: tuple[Piece, ...]) -> None:
    """The operands are "part0" and so on."""
    y, *parts = program.operands("y", *(f"part{number}" for number in range(count)))
    tasks = []
    for part, start, rows, stride, length in pieces:
        if rows == 1:  # Short rows lose less to rounding.
            rows, rest = divmod(length, _ROW)
            tasks.append((part, start + rows * _ROW, 1, 0, rest))
            stride = length = _ROW
        step = max(64 * _ROW // max(length, 1), 1)
        firsts = range(0, rows, step)
        tasks += [(part, start + r * stride, min(step, rows - r), stride, length) for r in firsts]
    shares = program.scratch(len(tasks))
    program.launch(
        kernels.squared_norm(), len(tasks), tasks=np.array(tasks), parts=parts[0], shares=shares
    )
    add_shares(program, shares, len(tasks), 1, y, adds=False)
