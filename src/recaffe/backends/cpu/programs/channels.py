"""Normalising a matrix of pixels by channels."""

import numpy as np

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import across
from recaffe.backends.cpu.kernels import channels as kernels
from recaffe.backends.cpu.kernels.epilogue import NO_RECTIFIER, PLAIN_RECTIFIER
from recaffe.backends.cpu.programs.common import LINE, add_shares, cuts_for, round_up
from recaffe.backends.cpu.programs.maps import rows_to_sum
from recaffe.schedule.attributes import Response

#: Where in a batch its mean is sampled: at no simple fraction, which would be an image's corner.
_SAMPLES = np.array([0.1459, 0.5279, 0.8541])


def _norm(program: Program, channels: int, eps: float, ceiling: float | None) -> dict:
    names = "mean", "variance", "scale", "shift"
    return dict(zip(names, program.operands(*names), strict=True)) | {
        "eps": eps,
        "rectifier": NO_RECTIFIER if ceiling is None else PLAIN_RECTIFIER,
        "ceiling": np.inf if ceiling is None else ceiling,
        "gain": program.scratch(channels),
        "offset": program.scratch(channels),
    }


def batch_norm(
    program: Program, count: int, channels: int, eps: float, ceiling: float | None
) -> None:
    """With a `ceiling`, a rectifier follows."""
    x, y = program.operands("x", "y")
    n = _norm(program, channels, eps, ceiling)
    tasks, rows = rows_to_sum(program, count, channels)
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
    program: Program,
    count: int,
    channels: int,
    eps: float,
    ceiling: float | None,
    adds: tuple[bool, bool],
) -> None:
    """`adds` says whether the gradients of the scale and of the shift have totals."""
    x, dy, dx, dscale, dshift = program.operands("x", "dy", "dx", "dscale", "dshift")
    n = _norm(program, channels, eps, ceiling)
    tasks, rows = rows_to_sum(program, count, channels)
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
        adds_to_scale=adds[0],
        adds_to_shift=adds[1],
        n=n,
    )
    program.launch(
        kernels.normalize_backward(), tasks, rows=rows, x=x, dy=dy, dx=dx, means=sums, n=n
    )


def softmax(program: Program, count: int, channels: int) -> None:
    x, y = program.operands("x", "y")
    cuts = cuts_for(program, count // channels, 4 * channels + 64)
    program.launch(across.softmax(), len(cuts) - 1, cuts=cuts, x=x, y=y, channels=channels)


def softmax_gradient(program: Program, count: int, channels: int) -> None:
    p, dy, y = program.operands("probabilities", "dy", "y")
    cuts = cuts_for(program, count // channels, 2 * channels + 32)
    kernel = across.softmax_gradient()
    program.launch(kernel, len(cuts) - 1, cuts=cuts, p=p, dy=dy, y=y, channels=channels)


def lrn(program: Program, count: int, channels: int, response: Response, backward: bool) -> None:
    x, dy, y = program.operands("x", "dy", "y")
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
    program.launch(kernel, len(cuts) - 1, n=n, x=x, dy=dy, dx=y, y=y)
