"""The solvers' rules. The letters are those of `Settings`."""

import math

import numpy as np

from recaffe.backends.interpreter import Frame
from recaffe.backends.portable import is_held_back
from recaffe.schedule import ops
from recaffe.schedule.attributes import Settings


def update(op: ops.Update, frame: Frame) -> tuple[np.ndarray, ...]:
    s = Settings(*op.settings.array.tolist())
    states = [[frame[value] for value in state] for state in op.states()]
    if not is_held_back(op, frame):
        norm = 0.0 if op.squared_norm is None else math.sqrt(frame[op.squared_norm])
        scale = s.gradient_scale * (s.clip / norm if norm > s.clip >= 0 else 1)
        for state, (rate, decay) in zip(states, op.multipliers, strict=True):
            w, g, *history = state
            g = g * scale
            penalty = s.decay * decay * (np.sign(w) if s.l1 else w) if s.decay * decay else 0
            is_apart = op.rule == "adamw"
            step, *history = _step(
                op.rule, g if is_apart else g + penalty, s.rate * rate, history, s
            )
            step = step + s.rate * rate * penalty if is_apart else step
            state[:] = w - step, step, *history
    return tuple(array for column in zip(*states, strict=True) for array in column)


def _step(rule: str, g: np.ndarray, r: float, history: list, s: Settings) -> list[np.ndarray]:
    """What is to be subtracted from the weights, and the new history."""
    old, k = history[0], history[-1]
    if rule in ("sgd", "nesterov"):
        h = s.momentum * old + r * g
        return [h if rule == "sgd" else (1 + s.momentum) * h - s.momentum * old, h]
    if rule in ("adagrad", "rmsprop"):
        h = old + g * g if rule == "adagrad" else s.momentum2 * old + (1 - s.momentum2) * g * g
        return [r * g / (np.sqrt(h) + s.delta), h]
    if rule == "adadelta":
        h = s.momentum * old + (1 - s.momentum) * g * g
        u = g * np.sqrt((k + s.delta) / (h + s.delta))
        return [r * u, h, s.momentum * k + (1 - s.momentum) * u * u]
    h = s.momentum * old + (1 - s.momentum) * g
    k = s.momentum2 * k + (1 - s.momentum2) * g * g
    return [r * h / (np.sqrt(k) + s.delta), h, k]
