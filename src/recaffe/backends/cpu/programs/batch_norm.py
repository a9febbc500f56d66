"""BatchNorm and its gradient, and taking their sums in the epilogue of another program."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.program import Program, Ref
from recaffe.backends.cpu.kernels import batch_norm as kernels
from recaffe.backends.cpu.kernels.channels import visit_rows
from recaffe.backends.cpu.programs.common import LINE, add_shares, cuts_for
from recaffe.backends.cpu.programs.maps import (
    EpilogueForm,
    Following,
    epilogue_arguments,
    rows_to_sum,
)

#: What the gradient's sums read beside dy, as operands of the program that takes them.
NORM_OPERANDS = ("norm_x", "norm_mean", "norm_variance", "norm_scale", "norm_shift")


class Settings(NamedTuple):
    """With a `ceiling`, a rectifier follows the normalising."""

    eps: float
    ceiling: float | None

    def arguments(self, *arrays: Ref) -> dict[str, Any]:
        """Those of a `Norm`."""
        return dict(zip(("mean", "variance", "scale", "shift"), arrays, strict=True)) | {
            "eps": self.eps,
            "rectifies": self.ceiling is not None,
            "ceiling": math.inf if self.ceiling is None else self.ceiling,
        }


def with_sums(
    program: Program,
    channels: int,
    gradient: Settings | None,
    build: Callable[..., None],
    *key: Any,
) -> None:
    """The program `build(program, *key)`, whose key ends with its `EpilogueForm`, and "sums" of
    its results: those that a BatchNorm needs of x, or its `gradient` of dy."""
    (sums,) = program.operands("sums")

    def build_in(program: Program, shares: dict[str, Any]) -> None:
        if gradient is None:
            following = Following(kernels.sum_moments(), {"shares": shares}, None)
        else:
            x, *arrays = program.operands(*NORM_OPERANDS)
            arguments = {"shares": shares, "x": x, "n": gradient.arguments(*arrays)}
            kernel = kernels.sum_norm_gradients(gradient.ceiling is not None)
            following = Following(kernel, arguments, x)
        build(program, *key[:-1], key[-1]._replace(following=following))

    size = channels * (kernels.MOMENTS if gradient is None else kernels.GRADIENT_SUMS)
    shares: dict[str, Any] = {"data": None, "stride": size, "channels": channels}
    # Only the finished program tells how many tasks it has, and so how many shares it needs.
    build_in(trial := Program(program.target, program.threads), shares)
    count = max(stage[0] for stage in trial.stages)
    shares["data"] = program.scratch(count * shares["stride"])
    program.task_count(count * size, count)
    program.launch(kernels.clear_shares(), count, shares=shares)
    build_in(program, shares)
    if gradient is None:
        cuts = cuts_for(program, channels, 8 * count, LINE)
        merge = kernels.merge_moments()
        program.launch(merge, len(cuts) - 1, cuts=cuts, shares=shares, count=count, sums=sums)
    else:
        add_shares(program, shares["data"], count, size, sums, adds=False)


def visit(program: Program, count: int, channels: int, form: EpilogueForm) -> None:
    """A producer that computes nothing, so that only the epilogue's formula is applied."""
    (y,) = program.operands("y")
    tasks, rows = rows_to_sum(program, count, channels)
    program.launch(visit_rows(), tasks, rows=rows, formula=epilogue_arguments(program, form, y))


def batch_norm(
    program: Program, count: int, channels: int, settings: Settings, form: EpilogueForm
) -> None:
    """The operand "sums" has the means and then the variances."""
    x, y, sums, mean, variance = program.operands("x", "y", "sums", "mean", "variance")
    cuts = cuts_for(program, count, 1, channels)
    program.launch(
        kernels.normalize(),
        len(cuts) - 1,
        rows={"cuts": cuts, "channels": channels},
        x=x,
        y=y,
        n=settings.arguments(sums, sums.at(channels), *program.operands(*NORM_OPERANDS[3:])),
        mean=mean,
        variance=variance,
        terms=program.worker_scratch(2 * channels),
        formula=epilogue_arguments(program, form, y),
    )


def batch_norm_backward(
    program: Program, count: int, channels: int, settings: Settings, adds: tuple[bool, bool]
) -> None:
    """`adds` says whether the gradients of the scale and of the shift have totals."""
    dy, dx, dscale, dshift, sums = program.operands("dy", "dx", "dscale", "dshift", "sums")
    x, *arrays = program.operands(*NORM_OPERANDS)
    cuts = cuts_for(program, count, 1, channels)
    program.launch(
        kernels.normalize_backward(),
        len(cuts) - 1,
        rows={"cuts": cuts, "channels": channels},
        x=x,
        dy=dy,
        dx=dx,
        n=settings.arguments(*arrays),
        sums=sums,
        count=count // channels,
        dscale={"data": dscale, "accumulates": adds[0]},
        dshift={"data": dshift, "accumulates": adds[1]},
        terms=program.worker_scratch(4 * channels),
    )
