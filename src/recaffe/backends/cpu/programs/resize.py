"""Resizing images."""

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import resize as kernels
from recaffe.backends.cpu.programs.common import LINE
from recaffe.schedule.values import Shape


def resize(
    program: Program,
    count: int,
    channels: int,
    old: Shape,
    new: Shape,
    nearest: bool,
    transposed: bool,
    stride: int,
) -> None:
    """`count` channels-last images. `transposed`, x has the `new` size and y the `old`."""
    x, y = program.operands("x", "y")
    down, across = (
        {
            "old": a,
            "new": b,
            "rise": a if nearest else a - 1,
            "run": b if nearest else max(b - 1, 1),
        }
        for a, b in zip(old, new, strict=True)
    )
    length = new[1] * channels
    tasks = program.task_count(count * new[0] * length, count * (old if transposed else new)[0])
    scratch = program.worker_scratch(2 * length)
    images = {"tasks": tasks, "batch": count, "channels": channels, "scratch": scratch}
    kernel = (kernels.resize_gradient if transposed else kernels.resize)(nearest)
    program.launch(kernel, tasks, images=images, down=down, across=across, x=x, y=y, stride=stride)


def unpool(
    program: Program, batch: int, channels: int, pooled: int, pixels: int, transposed: bool
) -> None:
    """The images have `pixels` pixels, and `pooled` once they are pooled."""
    names = "indices", "x", "y", "status", "code"
    operands = dict(zip(names, program.operands(*names), strict=True))
    lines = -(-channels // LINE)
    tasks = program.task_count(4 * batch * channels * pooled, batch * lines)
    sizes = {"batch": batch, "channels": channels, "pooled": pooled, "pixels": pixels}
    program.launch(kernels.unpool(transposed), tasks, tasks=tasks, **sizes, **operands)
