"""Policies: a step's rate, momentum and weight decay, from the solver's fields and its number."""

import math
from collections.abc import Callable

from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.schedule.attributes import Settings
from recaffe.solvers.state import TrainingState


def _poly(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    if iteration > param.max_iter:
        return param.min_lr
    left = (1 - iteration / param.max_iter) ** param.power
    return param.min_lr + (param.base_lr - param.min_lr) * left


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


def _stages(param: pb.SolverParameter, iteration: int, drops: int) -> float:
    """A stage includes its `stageiter`, and the last one has no end."""
    ongoing = (
        rate for rate, end in zip(param.stagelr, param.stageiter, strict=True) if iteration <= end
    )
    return next(ongoing, param.stagelr[-1])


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
    "plateau": _stairs,
    "multifixed": _stages,
}


def check_written_policy(param: pb.SolverParameter) -> None:
    """`check_policy` for a new solver. One that is only to test may lack a policy or an end."""
    if param.lr_policy and (param.max_iter or param.lr_policy not in ("poly", "cosine")):
        check_policy(param)


def check_policy(param: pb.SolverParameter) -> None:
    """Raise unless the fields that the policy reads make a rate."""
    policy = param.lr_policy
    if policy not in _POLICIES:
        known = f"The policies are {', '.join(_POLICIES)}."
        if not policy:
            raise Error(f'lr_policy is not set. For a constant rate: lr_policy: "fixed". {known}')
        raise Error(f"Unknown lr_policy {policy!r}.{did_you_mean(policy, _POLICIES)} {known}")
    for name in ("base_lr", "gamma", "power", "min_lr", "rampup_lr", "warmup_start_lr"):
        if not math.isfinite(getattr(param, name)):
            raise Error(f"{name} must be a finite number, not {getattr(param, name)}.")
    if policy in ("step", "sigmoid") and param.stepsize <= 0:
        raise Error(f"lr_policy {policy!r} needs a stepsize above 0, not {param.stepsize}.")
    if policy in ("poly", "cosine") and param.max_iter <= 0:
        raise Error(f"lr_policy {policy!r} needs a max_iter above 0, not {param.max_iter}.")
    # A sigmoid only falls if its gamma is negative, and recipes written for Caffe 1.0 rely on it.
    if policy in ("step", "multistep", "plateau", "exp", "inv") and param.gamma < 0:
        raise Error(f"lr_policy {policy!r} needs a gamma of 0 or more, not {param.gamma:g}.")
    if policy != "cosine" and param.min_lr < 0:
        raise Error(f"min_lr must be 0 or more, not {param.min_lr:g}.")
    if policy == "plateau" and min(param.plateau_winsize, default=-1) < 0:
        raise Error(
            "lr_policy 'plateau' needs a plateau_winsize of 0 or more for each drop of the rate: "
            "the steps to wait for a new lowest loss."
        )
    if policy == "multifixed":
        if not param.stagelr or len(param.stagelr) != len(param.stageiter):
            raise Error(
                "lr_policy 'multifixed' needs a stagelr and a stageiter for each stage, but there "
                f"are {len(param.stagelr)} and {len(param.stageiter)}."
            )
        if not all(map(math.isfinite, param.stagelr)):
            raise Error("Each stagelr must be a finite number.")
    _check_warm_up(param)


def _check_warm_up(param: pb.SolverParameter) -> None:
    for name in ("warmup_iter", "rampup_interval", "warmup_start_lr", "rampup_lr"):
        if getattr(param, name) < 0:
            raise Error(f"{name} must be 0 or more, not {getattr(param, name):g}.")
    if not 0 <= param.warmup_start_factor <= 1:
        raise Error(f"warmup_start_factor must be from 0 to 1, not {param.warmup_start_factor:g}.")
    if param.warmup_iter and param.rampup_interval:
        raise Error("warmup_iter and rampup_interval are two kinds of warm-up. Keep one.")
    if param.warmup_start_factor and param.HasField("warmup_start_lr"):
        raise Error("warmup_start_factor and warmup_start_lr both say where to start. Keep one.")


def count_drops(state: TrainingState) -> int:
    """How often the next update's rate is multiplied by gamma: the solverstate's `current_step`.

    As in Caffe, multistep drops at most once a step, so a repeated `stepvalue` acts a step later.
    """
    param, iteration, before = state.definition.param, state.iteration, state.drops
    if param.lr_policy == "step":
        return iteration // param.stepsize
    if param.lr_policy == "multistep" and before < len(param.stepvalue):
        return before + (iteration >= param.stepvalue[before])
    if param.lr_policy == "plateau" and before < len(param.plateau_winsize):
        return before + (iteration >= state.plateau.last_event + param.plateau_winsize[before])
    return before


def learning_rate(state: TrainingState) -> float:
    """The rate of the next update. `check_policy` must have passed.

    The forks' warm-ups rise to `base_lr` in the policy's place. Ours scales the policy's rate.
    """
    param, iteration = state.definition.param, state.iteration
    if iteration < param.rampup_interval:
        share = (iteration / param.rampup_interval) ** 2
        return max(param.rampup_lr + (param.base_lr - param.rampup_lr) * share, param.min_lr)
    is_warming = iteration < param.warmup_iter
    if is_warming and param.HasField("warmup_start_lr"):
        start = param.warmup_start_lr
        return start + (param.base_lr - start) * iteration / param.warmup_iter
    try:
        rate = _POLICIES[param.lr_policy](param, iteration, count_drops(state))
    except (OverflowError, ZeroDivisionError):
        raise Error(
            f"lr_policy {param.lr_policy!r} gives an infinite rate at iteration {iteration}. "
            "Check gamma and power."
        ) from None
    if param.min_lr and param.lr_policy != "cosine":
        rate = max(rate, param.min_lr)
    if is_warming:
        start = param.warmup_start_factor
        rate *= start + (1 - start) * iteration / param.warmup_iter
    return rate


def update_settings(state: TrainingState, lean: bool) -> Settings:
    """The numbers of the next update, as SGD takes them."""
    param, rate = state.definition.param, learning_rate(state)
    return Settings(
        rate,
        gradient_scale=1 / param.iter_size,
        decay=weight_decay(param, state.iteration),
        l1=param.regularization_type == "L1",
        momentum=momentum(param, state.iteration, rate),
        delta=param.delta,
        clip=param.clip_gradients,
        keep_step=not lean or param.snapshot_diff,
    )


def momentum(param: pb.SolverParameter, iteration: int, rate: float) -> float:
    if param.momentum_policy == "poly":
        share = min(iteration / param.max_iter, 1) ** param.momentum_power
        return param.momentum + (param.max_momentum - param.momentum) * share
    if param.momentum_policy == "opt":
        best = (1 - math.sqrt(max(rate, 0)) / 2) ** 2
        return min(best, param.max_momentum) if param.HasField("max_momentum") else best
    return param.momentum


def weight_decay(param: pb.SolverParameter, iteration: int) -> float:
    if param.weight_decay_policy == "poly":
        share = min(iteration / param.max_iter, 1) ** param.weight_decay_power
        return param.weight_decay + (param.max_weight_decay - param.weight_decay) * share
    return param.weight_decay
