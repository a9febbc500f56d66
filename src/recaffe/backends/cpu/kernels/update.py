"""A solver's whole update in one pass over memory. `Update` gives the formulas."""

from typing import get_args

from recaffe.backends.arguments import Rule
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import fma, select, sqrt, vectors, when, zeros
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words


@kernel(rule=get_args(Rule))
def update(
    task: Int,
    tasks: Words,
    rate: Float,
    gradient_scale: Float,
    decay: Float,
    l1: Int,
    momentum: Float,
    rest: Float,
    momentum2: Float,
    rest2: Float,
    delta: Float,
    keep_step: Int,
    *,
    rule: str,
) -> None:
    """A task is four addresses, a count, and the two multipliers. `rest` is 1 - `momentum`."""
    *addresses, count, rate_multiplier, decay_multiplier = tasks.row(task, 7)
    weights, gradient, first, second = map(Floats.at, addresses)
    r, decay = rate * rate_multiplier.as_float(), decay * decay_multiplier.as_float()
    for lanes in vectors(count):
        w, old = weights[lanes], first[lanes]
        sign = select(w > 0, 1, select(w < 0, -1, zeros()))
        g = fma(select(l1 != 0, sign, w), decay, gradient[lanes] * gradient_scale)
        if rule in ("sgd", "nesterov"):
            h = fma(old, momentum, r * g)
            step = h if rule == "sgd" else (1 + momentum) * h - momentum * old
        elif rule in ("adagrad", "rmsprop"):
            h = fma(g, g, old) if rule == "adagrad" else fma(old, momentum2, rest2 * g * g)
            step = r * g / (sqrt(h) + delta)
        elif rule == "adadelta":
            h = fma(old, momentum, rest * g * g)
            u = g * sqrt((second[lanes] + delta) / (h + delta))
            second[lanes] = fma(second[lanes], momentum, rest * u * u)
            step = r * u
        else:
            h = fma(old, momentum, rest * g)
            k = second[lanes] = fma(second[lanes], momentum2, rest2 * g * g)
            step = r * h / (sqrt(k) + delta)
        first[lanes] = h
        weights[lanes] = w - step
        with when(keep_step != 0):
            gradient[lanes] = step
