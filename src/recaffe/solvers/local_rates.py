"""SGD with a rate for each parameter, from the norms of its values and of its gradient.

Intel's fork has LARS (You et al., 2017) and NVIDIA's its variant LARC. In both, the factor takes
the place of any `lr_mult` above 0, and the gradient's norm is taken before the decay is added.
"""

from collections.abc import Callable

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.schedule.attributes import Settings

#: From a parameter's values and gradient to its rate.
LocalRate = Callable[[np.ndarray, np.ndarray], float]


def local_rate(param: pb.SolverParameter, settings: Settings) -> LocalRate | None:
    """None unless the solver asks for such rates."""

    def rate(weights: np.ndarray, gradient: np.ndarray) -> float:
        size, slope = _norm(weights), _norm(gradient)
        if not (size > 0 and slope > 0):
            factor = 1.0
        elif param.larc:
            factor = (1 - settings.momentum) * param.larc_eta * size / slope
        else:
            factor = param.local_gw_ratio * size / (slope + settings.decay * size)
        clips = param.larc and param.larc_policy == "clip"
        return min(settings.rate, factor) if clips else settings.rate * factor

    return rate if param.larc or param.local_lr_auto else None


def _norm(array: np.ndarray) -> float:
    flat = array.reshape(-1)
    return float(np.sqrt(np.einsum("i,i", flat, flat, dtype=np.float64)))
