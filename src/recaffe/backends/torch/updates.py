"""The solvers' rules on lists of arrays. On CUDA each operator is one launch for a whole list.

The letters are those of `Settings`.
"""

from collections import defaultdict

import torch

from recaffe.backends.interpreter import Frame
from recaffe.backends.portable import is_held_back
from recaffe.backends.torch.arrays import representable, with_strides
from recaffe.schedule import ops
from recaffe.schedule.attributes import Settings
from recaffe.schedule.values import Array

Arrays = list[Array]


def update(op: ops.Update, frame: Frame) -> tuple[Array, ...]:
    """The weights and the history change in place, with the gradient as scratch space."""
    s = Settings(*op.settings.array.tolist())
    # CUDA takes a list in one launch only if corresponding arrays have equal strides.
    states = [
        [with_strides(frame[value], frame[state[0]].stride()) for value in state]
        for state in op.states()
    ]
    groups: dict[tuple[float, float], list[Arrays]] = defaultdict(list)
    if not is_held_back(op, frame):
        for state, multipliers in zip(states, op.multipliers, strict=True):
            if state[0].numel():
                groups[multipliers].append(state)
    clipping = None
    if op.squared_norm is not None and s.clip >= 0:
        norm = frame[op.squared_norm].sqrt()
        clipping = torch.where(norm > s.clip, s.clip / norm, 1.0)
    for (rate, decay), rows in groups.items():
        w, g, *history = map(list, zip(*rows, strict=True))
        if clipping is not None:
            torch._foreach_mul_(g, clipping)
        if s.gradient_scale != 1:
            torch._foreach_mul_(g, s.gradient_scale)
        if s.decay * decay and op.rule != "adamw":
            _add_penalty(g, w, s.decay * decay, s)
        step = _step(op.rule, g, history, representable(s.rate * rate), s)
        if s.decay * decay and op.rule == "adamw":
            _add_penalty(step, w, s.rate * rate * s.decay * decay, s)
        torch._foreach_sub_(w, step)
        if s.keep_step and step is not g:
            torch._foreach_copy_(g, step)
    return tuple(array for column in zip(*states, strict=True) for array in column)


def average(op: ops.Average, frame: Frame) -> tuple[Array, ...]:
    weights = [frame[value] for value in op.weights]
    averages = [with_strides(frame[a], frame[w].stride()) for w, a in op.states()]
    if not is_held_back(op, frame):
        torch._foreach_lerp_(averages, weights, op.share.array.item())
    return tuple(averages)


def _add_penalty(values: Arrays, w: Arrays, strength: float, s: Settings) -> None:
    penalty = torch._foreach_sign(w) if s.l1 else w
    torch._foreach_add_(values, penalty, alpha=representable(strength))


def _step(rule: str, g: Arrays, history: list[Arrays], r: float, s: Settings) -> Arrays:
    h, k = history[0], history[-1]
    momentum, momentum2, delta = s.momentum, s.momentum2, s.delta
    match rule:
        case "sgd":
            _blend(h, momentum, g, r)
            return h
        case "nesterov":
            # (1 + momentum) * h - momentum * old = momentum * h + r * g
            _blend(h, momentum, g, r)
            _blend(g, r, h, momentum)
            return g
        case "adagrad":
            torch._foreach_addcmul_(h, g, g)
            _divide_by_root(g, h, delta)
        case "rmsprop":
            _blend_squares(h, momentum2, g)
            _divide_by_root(g, h, delta)
        case "adadelta":
            _blend_squares(h, momentum, g)
            ratios = torch._foreach_add(k, delta)
            torch._foreach_div_(ratios, torch._foreach_add(h, delta))
            torch._foreach_sqrt_(ratios)
            torch._foreach_mul_(g, ratios)
            _blend_squares(k, momentum, g)
        case "adam" | "adamw":
            _blend(h, momentum, g, 1 - momentum)
            _blend_squares(k, momentum2, g)
            torch._foreach_copy_(g, h)
            _divide_by_root(g, k, delta)
    torch._foreach_mul_(g, r)
    return g


def _blend(old: Arrays, keep: float, new: Arrays, share: float) -> None:
    torch._foreach_mul_(old, keep)
    torch._foreach_add_(old, new, alpha=share)


def _blend_squares(old: Arrays, keep: float, new: Arrays) -> None:
    torch._foreach_mul_(old, keep)
    torch._foreach_addcmul_(old, new, new, value=1 - keep)


def _divide_by_root(values: Arrays, squares: Arrays, delta: float) -> None:
    roots = torch._foreach_sqrt(squares)
    torch._foreach_add_(roots, delta)
    torch._foreach_div_(values, roots)
