"""Learning-rate policies: the rate of a step, from the solver's fields and the step's number."""

import math
from collections.abc import Callable

from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb


def _poly(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    if iteration > param.max_iter:
        return 0.0
    return param.base_lr * (1 - iteration / param.max_iter) ** param.power


def _sigmoid(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    # 1 / (1 + e^-x), in a form that cannot overflow.
    x = param.gamma * (iteration - param.stepsize)
    return param.base_lr * math.exp(min(x, 0.0)) / (1 + math.exp(-abs(x)))


def _cosine(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    """Half a cosine from `base_lr` to `min_lr` (Loshchilov and Hutter, 2017, without restarts)."""
    progress = min(iteration / param.max_iter, 1.0)
    return param.min_lr + (param.base_lr - param.min_lr) * (1 + math.cos(math.pi * progress)) / 2


def _stairs(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    return param.base_lr * param.gamma**drops


_POLICIES: dict[str, Callable[[pb.SolverParameter, int, int], float]] = {
    "fixed": lambda param, iteration, _: param.base_lr,
    "step": _stairs,
    "multistep": _stairs,
    "exp": lambda param, iteration, _: param.base_lr * param.gamma**iteration,
    "inv": lambda param, iteration, _: (
        param.base_lr * (1 + param.gamma * iteration) ** -param.power
    ),
    "poly": _poly,
    "sigmoid": _sigmoid,
    "cosine": _cosine,
}


def check_policy(param: pb.SolverParameter) -> None:
    """Raise unless the fields that the policy reads make a rate."""
    policy = param.lr_policy
    if policy not in _POLICIES:
        known = f"The policies are {', '.join(_POLICIES)}."
        if not policy:
            raise Error(f'lr_policy is not set. For a constant rate: lr_policy: "fixed". {known}')
        raise Error(f"Unknown lr_policy {policy!r}.{did_you_mean(policy, _POLICIES)} {known}")
    for name in ("base_lr", "gamma", "power", "min_lr"):
        if not math.isfinite(getattr(param, name)):
            raise Error(f"{name} must be a finite number, not {getattr(param, name)}.")
    if policy in ("step", "sigmoid") and param.stepsize <= 0:
        raise Error(f"lr_policy {policy!r} needs a stepsize above 0, not {param.stepsize}.")
    if policy in ("poly", "cosine") and param.max_iter <= 0:
        raise Error(f"lr_policy {policy!r} needs a max_iter above 0, not {param.max_iter}.")
    # A sigmoid only falls if its gamma is negative, and recipes written for Caffe 1.0 rely on it.
    if policy in ("step", "multistep", "exp", "inv") and param.gamma < 0:
        raise Error(f"lr_policy {policy!r} needs a gamma of 0 or more, not {param.gamma:g}.")
    if param.warmup_iter < 0:
        raise Error(f"warmup_iter must be 0 or more, not {param.warmup_iter}.")
    if not 0 <= param.warmup_start_factor <= 1:
        raise Error(f"warmup_start_factor must be from 0 to 1, not {param.warmup_start_factor:g}.")


def count_drops(param: pb.SolverParameter, iteration: int, before: int) -> int:
    """How often the rate has been multiplied by gamma: the solverstate's `current_step`.

    As in Caffe, multistep drops at most once a step, so a repeated `stepvalue` acts a step later.
    """
    if param.lr_policy == "step":
        return iteration // param.stepsize
    if param.lr_policy == "multistep" and before < len(param.stepvalue):
        return before + (iteration >= param.stepvalue[before])
    return before


def learning_rate(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    """The policy's rate, times the warm-up's factor. `check_policy` must have passed."""
    try:
        rate = _POLICIES[param.lr_policy](param, iteration, drops)
    except (OverflowError, ZeroDivisionError):
        raise Error(
            f"lr_policy {param.lr_policy!r} gives an infinite rate at iteration {iteration}. "
            "Check gamma and power."
        ) from None
    if iteration < param.warmup_iter:
        start = param.warmup_start_factor
        rate *= start + (1 - start) * iteration / param.warmup_iter
    return rate
