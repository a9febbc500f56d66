"""Softmax, the largest channel, and L2 normalisation."""

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import classes

#: With fewer rows than this, a softmax is too quick for another kernel to be worth compiling.
_MANY_ROWS = 256


def softmax(program: Program, rows: int, channels: int, pixels: int) -> None:
    """The arrays are (rows, channels, pixels)."""
    x, y = program.operands("x", "y")
    tasks = program.task_count(rows * pixels * (4 * channels + 8), rows * pixels)
    if pixels > 1:
        kernel = classes.softmax_planes()
    elif rows < _MANY_ROWS or channels > classes.FEW:
        kernel = classes.softmax_rows()
    else:
        kernel = classes.softmax_pairs() if channels == 2 else classes.softmax_few()
    sizes = {"tasks": tasks, "rows": rows, "channels": channels, "pixels": pixels}
    program.launch(kernel, tasks, sizes=sizes, x=x, y=y)


def arg_max(program: Program, rows: int, channels: int, pixels: int) -> None:
    x, y = program.operands("x", "y")
    tasks = program.task_count(4 * rows * channels * pixels, rows * pixels)
    sizes = {"tasks": tasks, "rows": rows, "channels": channels, "pixels": pixels}
    program.launch(classes.arg_max(), tasks, sizes=sizes, x=x, y=y)


def normalize(
    program: Program, rows: int, channels: int, eps: float, centred: bool, backward: bool
) -> None:
    x, dy, scale, y = program.operands("x", "dy", "scale", "y")
    tasks = program.task_count(2 * rows * channels, rows)
    sizes = {"tasks": tasks, "rows": rows, "channels": channels, "pixels": 1}
    kernel = (classes.normalize_gradient if backward else classes.normalize)(centred)
    program.launch(kernel, tasks, sizes=sizes, eps=eps, x=x, dy=dy, scale=scale, y=y)
