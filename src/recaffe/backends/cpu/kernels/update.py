"""A solver's whole update in one pass over memory. `Settings` gives the formulas."""

import math
from typing import Any, get_args

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    fma,
    loop,
    select,
    sqrt,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import Floats, Int, Row, Words
from recaffe.schedule.attributes import Rule, Settings


@kernel()
def squared_norm(task: Int, tasks: Words, parts: Row, shares: Floats) -> None:
    """A task is a part's number, an offset in it, and rows: how many, how far apart, how long."""
    part, start, rows, stride, length = tasks.row(task, 5)
    total = Variable(zeros())
    for row in loop(rows):
        x, partial = Floats.at(parts[part]) + (start + row * stride), Variable(zeros())
        for lanes in vectors(length):
            partial.value = fma(x[lanes], x[lanes], partial.value)
        total.value += partial.value
    shares[task] = lane_sum(total.value)


@kernel(rule=get_args(Rule))
def update(
    task: Int,
    tasks: Words,
    states: Row,
    settings: Floats,
    squares: Floats,
    loss: Floats,
    *,
    rule: str,
) -> None:
    """A task is a parameter's number, a range of it, and its two multipliers.

    `states` has four addresses for each parameter. `squares` and `loss` may be null.
    """
    numbers: list[Any] = [settings[index] for index in range(len(Settings._fields))]
    s: Any = Settings(*numbers)
    parameter, start, size, rate_multiplier, decay_multiplier = tasks.row(task, 5)
    weights, gradient, first, second = (Floats.at(at) + start for at in states.row(parameter, 4))
    scale, wanted = Variable(s.gradient_scale), Variable(size)
    with when(squares != 0):
        norm = sqrt(squares[0])
        scale.value *= select((norm > s.clip) & (s.clip >= 0), s.clip / norm, 1)
    with when((loss != 0) & (s.guarded > 0)):
        wanted.value = select((loss[0] > -math.inf) & (loss[0] < math.inf), size, 0)

    r, decay = s.rate * rate_multiplier.as_float(), s.decay * decay_multiplier.as_float()
    gradient_scale, count, delta = scale.value, wanted.value, s.delta
    momentum, rest, momentum2, rest2 = s.momentum, 1 - s.momentum, s.momentum2, 1 - s.momentum2
    for lanes in vectors(count):
        w, old = weights[lanes], first[lanes]
        sign = select(w > 0, 1, select(w < 0, -1, zeros()))
        penalty, g = select(s.l1 > 0, sign, w), gradient[lanes] * gradient_scale
        if rule != "adamw":
            g = fma(penalty, decay, g)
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
            if rule == "adamw":
                step = fma(penalty, r * decay, step)
        first[lanes] = h
        weights[lanes] = w - step
        with when(s.keep_step > 0):
            gradient[lanes] = step


@kernel()
def average(
    task: Int, tasks: Words, states: Row, share: Floats, settings: Floats, loss: Floats
) -> None:
    """A task is a parameter's number and a range of it.

    `states` has the addresses of each one's weights and average. `loss` may be null.
    """
    parameter, start, size = tasks.row(task, 3)
    weights, averages = (Floats.at(at) + start for at in states.row(parameter, 2))
    wanted, step = Variable(size), share[0]
    with when(loss != 0):
        is_finite = (loss[0] > -math.inf) & (loss[0] < math.inf)
        is_guarded = settings[Settings._fields.index("guarded")] > 0
        wanted.value = select(is_guarded, select(is_finite, size, 0), size)
    for lanes in vectors(wanted.value):
        old = averages[lanes]
        averages[lanes] = fma(weights[lanes] - old, step, old)
