"""Formulas: on their own, summed, and as the epilogue of another program."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends import dropout as hashing
from recaffe.backends.cpu.jit.kernel import Kernel
from recaffe.backends.cpu.jit.program import Part, Program, Ref, boundaries
from recaffe.backends.cpu.kernels import elementwise, maps
from recaffe.backends.cpu.kernels.epilogue import NO_RECTIFIER
from recaffe.backends.cpu.programs.common import LINE, add_shares, cuts_for
from recaffe.schedule.formula import FULL


class Form(NamedTuple):
    """All of a formula but its operands, which are called "operand0" and so on."""

    code: maps.Code
    numbers: tuple[float, ...]


class Following(NamedTuple):
    """A kernel that sees each block of results after the epilogue.

    Beside its own arguments it takes `y`, and as `first` the formula that it must call.
    """

    kernel: Kernel
    arguments: dict[str, Any]
    #: An array laid out like the results, which it reads.
    upcoming: Ref | None


class EpilogueForm(NamedTuple):
    """The usual epilogue, with the operands `USUAL_OPERANDS`; or, with a `formula`, any other."""

    rectifier: int = NO_RECTIFIER
    slope: float = 0.0
    ceiling: float = math.inf
    formula: Form | None = None
    following: Following | None = None


USUAL_OPERANDS = ("scale", "shift", "residual", "slopes")
NO_EPILOGUE: dict[str, Any] = {
    **dict.fromkeys((*USUAL_OPERANDS, "upcoming", "function", "arguments", "operands")),
    **EpilogueForm()._asdict(),
}


@functools.cache
def operand_names(count: int) -> tuple[str, ...]:
    return tuple(f"operand{index}" for index in range(count))


@functools.lru_cache(1024)
def _kernel(function: Callable[..., None], code: maps.Code) -> Kernel:
    return Kernel(function, {"code": code})


def _leaves(program: Program, form: Form) -> dict[str, Any]:
    refs = program.operands(*operand_names(len(form.code[1])))
    with np.errstate(over="ignore"):
        numbers = np.array(form.numbers, np.float32)
    return {"addresses": refs[0] if refs else None, "numbers": numbers}


def epilogue_arguments(program: Program, form: EpilogueForm, y: Ref) -> dict[str, Any]:
    """The arguments of a kernel's `Epilogue`, and of its `Compiled`."""
    arguments = NO_EPILOGUE | form._asdict()
    if form.formula is None:
        arguments.update(zip(USUAL_OPERANDS, program.operands(*USUAL_OPERANDS), strict=True))
        arguments["upcoming"] = arguments["residual"]
    else:
        leaves, spans = _leaves(program, form.formula), form.formula.code[1]
        part = program.part(_kernel(maps.map_block, form.formula.code), 1, y=y, leaves=leaves)
        if FULL in spans:
            arguments["upcoming"] = Ref(leaves["addresses"].slot + spans.index(FULL))
        arguments.update(function=part.function, arguments=part.arguments)
    if form.following is not None:
        kernel, own, upcoming = form.following
        part = program.part(kernel, 1, y=y, first=arguments, **own)
        arguments.update(function=part.function, arguments=part.arguments)
        arguments["upcoming"] = upcoming or arguments["upcoming"]
    return arguments


def formula_parts(
    program: Program, kernel: Kernel, epilogue: dict[str, Any], /, **arguments: Any
) -> list[Part]:
    """What follows a producer's part in each task: nothing, if its epilogue is the usual one."""
    return [program.part(kernel, 1, formula=epilogue, **arguments)] if epilogue["function"] else []


def map_rows(program: Program, form: Form, count: int, channels: int, pixels: int) -> None:
    """Without operands for each channel, `channels` is 0."""
    (y,) = program.operands("y")
    cuts = cuts_for(program, count, 1 + len(form.code[0]) // 8, channels or LINE)
    rows, kernel = {"cuts": cuts, "channels": channels}, _kernel(maps.map_rows, form.code)
    program.launch(
        kernel, len(cuts) - 1, rows=rows, pixels=pixels, y=y, leaves=_leaves(program, form)
    )


def rows_to_sum(program: Program, count: int, channels: int) -> tuple[int, dict[str, Any]]:
    """A long float32 sum drifts, so n rows are summed in at least √n / 4 shares."""
    tasks = program.task_count(count, count)
    tasks *= math.isqrt(count // channels) // (4 * tasks) + 1
    cuts = boundaries(count, tasks, channels)
    return len(cuts) - 1, {"cuts": cuts, "channels": channels}


def sum_up(program: Program, form: Form, count: int, channels: int, adds: bool) -> None:
    """For each of the `channels`, or with 0 of those over everything."""
    (y,) = program.operands("y")
    if channels:
        tasks, rows = rows_to_sum(program, count, channels)
    else:
        cuts = cuts_for(program, count, 1, LINE)
        tasks, rows = len(cuts) - 1, {"cuts": cuts, "channels": 0}
    kernel, size = (
        _kernel(maps.sum_channels if channels else maps.sum_all, form.code),
        channels or 1,
    )
    shares = program.scratch(tasks * size)
    program.launch(kernel, tasks, rows=rows, shares=shares, leaves=_leaves(program, form))
    add_shares(program, shares, tasks, size, y, adds)


def dropout(program: Program, batch: int, channels: int, pixels: int, ratio: float) -> None:
    x, y, seed = program.operands("x", "y", "seed")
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
