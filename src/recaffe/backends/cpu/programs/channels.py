"""Operations on a matrix of pixels by channels: finishes, sums, and normalisation."""

import math
from typing import Any

import numpy as np

from recaffe.backends.arguments import Response
from recaffe.backends.cpu.jit.program import Program, Ref, even_cuts, operands
from recaffe.backends.cpu.kernels import across
from recaffe.backends.cpu.kernels import channels as kernels
from recaffe.backends.cpu.programs.common import (
    FINISH_OPERANDS,
    LINE,
    Ending,
    add_shares,
    cuts_for,
    finishing,
    round_up,
)

#: The length of a row, for an operation that treats all channels alike.
ANY_CHANNELS = 1024
#: Where in a batch its mean is sampled: at no simple fraction, which would be an image's corner.
_SAMPLES = np.array([0.1459, 0.5279, 0.8541])


def _rows(program: Program, count: int, channels: int) -> tuple[int, dict[str, Any]]:
    cuts = cuts_for(program, count, 1, channels)
    return len(cuts) - 1, {"cuts": cuts, "channels": channels}


def _rows_to_sum(program: Program, count: int, channels: int) -> tuple[int, dict[str, Any]]:
    """A long float32 sum drifts, so n rows are summed in at least √n / 4 shares."""
    tasks = program.task_count(count, count)
    tasks *= math.isqrt(count // channels) // (4 * tasks) + 1
    cuts = even_cuts(count, tasks, channels)
    return len(cuts) - 1, {"cuts": cuts, "channels": channels}


def apply(program: Program, count: int, channels: int, ending: Ending) -> None:
    """Operands: x, y, and those of the finish."""
    x, y, *finish = operands(2 + FINISH_OPERANDS)
    tasks, rows = _rows(program, count, channels)
    program.launch(kernels.apply(), tasks, rows=rows, x=x, y=y, finish=finishing(ending, finish))


def rectify_backward(program: Program, count: int, channels: int, ending: Ending) -> None:
    """Operands: x, dy, dx, and the slopes."""
    x, dy, dx, slopes = operands(4)
    tasks, rows = _rows(program, count, channels)
    finish = finishing(ending, (None, None, None, slopes))
    program.launch(kernels.rectify_backward(), tasks, rows=rows, x=x, dy=dy, dx=dx, finish=finish)


def sum_channels(program: Program, count: int, channels: int, term: str, adds: bool) -> None:
    """Operands: x, the factor, and the sums."""
    x, factor, sums = operands(3)
    tasks, rows = _rows_to_sum(program, count, channels)
    shares = program.scratch(tasks * channels)
    program.launch(kernels.sum_channels(term), tasks, rows=rows, x=x, factor=factor, shares=shares)
    add_shares(program, shares, tasks, channels, sums, adds)


def _norm(program: Program, channels: int, eps: float, ending: Ending, refs: list[Ref]) -> dict:
    return dict(zip(("mean", "variance", "scale", "shift"), refs, strict=True)) | {
        "eps": eps,
        "rectifier": ending.rectifier,
        "ceiling": ending.ceiling,
        "gain": program.scratch(channels),
        "offset": program.scratch(channels),
    }


def batch_norm(program: Program, count: int, channels: int, eps: float, ending: Ending) -> None:
    """Operands: x, y, mean, variance, scale and shift."""
    x, y, *statistics = operands(6)
    n = _norm(program, channels, eps, ending, statistics)
    tasks, rows = _rows_to_sum(program, count, channels)
    shares, sums = program.scratch(tasks * 2 * channels), program.scratch(2 * channels)
    pixels, guess = count // channels, program.scratch(channels)
    samples = (_SAMPLES * pixels).astype(np.int64) * channels
    program.launch(kernels.guess_mean(), 1, channels=channels, x=x, samples=samples, guess=guess)
    program.launch(kernels.sum_moments(), tasks, rows=rows, x=x, guess=guess, shares=shares)
    add_shares(program, shares, tasks, 2 * channels, sums, adds=False)
    program.launch(
        kernels.finish_moments(), 1, channels=channels, guess=guess, sums=sums, count=pixels, n=n
    )
    program.launch(kernels.normalize(), tasks, rows=rows, x=x, y=y, n=n)


def batch_norm_backward(
    program: Program, count: int, channels: int, eps: float, ending: Ending
) -> None:
    """Operands: x, dy, dx, the gradients of scale and shift, then mean, variance, scale, shift."""
    x, dy, dx, dscale, dshift, *statistics = operands(9)
    n = _norm(program, channels, eps, ending, statistics)
    tasks, rows = _rows_to_sum(program, count, channels)
    shares, sums = program.scratch(tasks * 2 * channels), program.scratch(2 * channels)
    program.launch(kernels.prepare_norm(), 1, channels=channels, n=n)
    program.launch(kernels.sum_norm_gradients(), tasks, rows=rows, x=x, dy=dy, shares=shares, n=n)
    add_shares(program, shares, tasks, 2 * channels, sums, adds=False)
    program.launch(
        kernels.finish_norm_gradients(),
        1,
        channels=channels,
        sums=sums,
        count=count // channels,
        dscale=dscale,
        dshift=dshift,
        n=n,
    )
    program.launch(
        kernels.normalize_backward(), tasks, rows=rows, x=x, dy=dy, dx=dx, means=sums, n=n
    )


def softmax(program: Program, count: int, channels: int) -> None:
    """Operands: x and y."""
    x, y = operands(2)
    cuts = cuts_for(program, count // channels, 4 * channels + 64)
    program.launch(across.softmax(), len(cuts) - 1, cuts=cuts, x=x, y=y, channels=channels)


def lrn(program: Program, count: int, channels: int, response: Response, backward: bool) -> None:
    """Operands: x and y; or `backward`, x, dy and dx."""
    cuts = cuts_for(program, count // channels, 4 * channels, across.LRN_PIXELS)
    reach = min(response.size // 2, channels)
    stride = round_up(channels + 2 * reach, LINE)
    n = {
        "cuts": cuts,
        "channels": channels,
        "reach": reach,
        "k": response.k,
        "alpha_over_size": response.alpha / response.size,
        "beta": response.beta,
        "scratch": program.worker_scratch(2 * across.LRN_PIXELS * stride),
        "stride": stride,
    }
    kernel = (across.lrn_backward if backward else across.lrn)(response.beta == 0.75)
    tensors = dict(zip(("x", "dy", "dx") if backward else ("x", "y"), operands(3), strict=False))
    program.launch(kernel, len(cuts) - 1, n=n, **tensors)
