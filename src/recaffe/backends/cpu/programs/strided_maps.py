"""Formulas on planes, and on the parts of a Concat."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import strided_maps
from recaffe.backends.cpu.programs.maps import Form, operand_names
from recaffe.schedule.values import Shape


def map_planes(program: Program, form: Form, count: int, channels: int, pixels: int) -> None:
    sizes = {"count": count, "channels": channels, "pixels": pixels}
    _launch(program, strided_maps.map_planes, form, count, sizes)


def map_pixels(program: Program, form: Form, pixels: int, channels: int, strides: Shape) -> None:
    sizes = {"pixels": pixels, "channels": channels, "strides": strides}
    _launch(program, strided_maps.map_pixels, form, pixels * channels, sizes)


def _launch(
    program: Program, function: Callable[..., None], form: Form, count: int, sizes: dict[str, Any]
) -> None:
    y, *refs = program.operands("y", *operand_names(len(form.code[1])))
    with np.errstate(over="ignore"):
        leaves = {"addresses": refs[0], "numbers": np.array(form.numbers, np.float32)}
    tasks = program.task_count(count * (1 + len(form.code[0]) // 8), count)
    program.launch(_kernel(function, form.code), tasks, tasks=tasks, y=y, leaves=leaves, **sizes)


@functools.lru_cache(256)
def _kernel(function: Callable[..., None], code: Any) -> Kernel:
    return Kernel(function, {"code": code})
