"""Formulas on planes, crops and the parts of a Concat."""

import functools
import math
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import strided_maps
from recaffe.backends.cpu.programs.maps import Form, operand_names
from recaffe.schedule.values import Shape


def map_planes(program: Program, form: Form, count: int, channels: int, pixels: int) -> None:
    sizes = {"count": count, "channels": channels, "pixels": pixels}
    _launch(program, strided_maps.map_planes, form, count, count, sizes)


def map_pixels(program: Program, form: Form, shape: Shape, strides: Shape) -> None:
    """The shape is batch, rows, columns and channels."""
    sizes = {"image": dict(zip(strided_maps.Image._fields, shape, strict=True)), "strides": strides}
    _launch(program, strided_maps.map_pixels, form, math.prod(shape), shape[0] * shape[1], sizes)


def _launch(
    program: Program,
    function: Callable[..., None],
    form: Form,
    count: int,
    most: int,
    sizes: dict[str, Any],
) -> None:
    y, *refs = program.operands("y", *operand_names(len(form.code[1])))
    leaves = {"addresses": refs[0], "numbers": form.numbers}
    tasks = program.task_count(count * (1 + len(form.code[0]) // 8), most)
    program.launch(_kernel(function, form.code), tasks, tasks=tasks, y=y, leaves=leaves, **sizes)


@functools.lru_cache(256)
def _kernel(function: Callable[..., None], code: Any) -> Kernel:
    return Kernel(function, {"code": code})
