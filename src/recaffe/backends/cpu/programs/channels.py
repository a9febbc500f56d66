"""Normalising each pixel across its channels."""

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import across
from recaffe.backends.cpu.programs.common import LINE, cuts_for, round_up
from recaffe.schedule.attributes import Response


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
