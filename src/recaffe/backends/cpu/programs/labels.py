"""Labels and boxes."""

import math

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import labels
from recaffe.backends.cpu.programs.common import add_shares, cuts_for


def indices(program: Program, size: int, limit: int, ignored: int | None) -> None:
    names = "x", "y", "count", "status", "code"
    operands = dict(zip(names, program.operands(*names), strict=True))
    skipped = math.nan if ignored is None else ignored
    program.launch(labels.indices(), 1, size=size, limit=limit, ignored=skipped, **operands)


def cross_entropy(
    program: Program,
    rows: int,
    classes: int,
    divisor: float | None,
    smoothing: float,
    backward: bool,
) -> None:
    names = "probabilities", "labels", "class_weights", "counted"
    cuts = cuts_for(program, rows, classes + 8 if backward or smoothing else 16)
    r = dict(zip(names, program.operands(*names), strict=True)) | {
        "cuts": cuts,
        "classes": classes,
        "divisor": -1 if divisor is None else divisor,
        "smoothing": smoothing,
    }
    tasks, (dy, y) = len(cuts) - 1, program.operands("dy", "y")
    if backward:
        program.launch(labels.cross_entropy_gradient(bool(smoothing)), tasks, r=r, dy=dy, y=y)
        return
    shares = program.scratch(tasks)
    program.launch(labels.cross_entropy(bool(smoothing)), tasks, r=r, shares=shares)
    add_shares(program, shares, tasks, 1, y, adds=False)


def look_up(program: Program, count: int, rows: int, length: int, backward: bool) -> None:
    indices, x, y = program.operands("indices", "x", "y")
    tasks = program.task_count(count * length, length // 128 + 1)
    sizes = {"tasks": tasks, "count": count, "rows": rows, "length": length}
    program.launch(labels.look_up(backward), tasks, indices=indices, x=x, y=y, **sizes)
