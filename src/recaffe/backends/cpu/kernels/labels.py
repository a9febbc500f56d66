"""Kernels that take labels: checking them, and the cross-entropy both ways."""

from typing import NamedTuple

from recaffe.backends.cpu.jit.approximations import log, trunc
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    loop,
    maximum,
    minimum,
    select,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Offsets,
    Words,
    as_float,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.strided import share

FLT_MIN = 1.1754943508222875e-38


@kernel()
def indices(
    task: Int,
    x: Floats,
    size: Int,
    limit: Int,
    ignored: Float,
    y: Offsets,
    count: Floats,
    status: Words,
    code: Int,
) -> None:
    """At the first that is out of range, `code` and its position go to `status`, to end the run."""
    kept = Variable(as_int(0))
    for position in loop(size):
        whole = trunc(x[position])
        index = select((whole >= 0) & (whole < 2.0**31), whole, as_float(2.0**31)).to_int()
        counts = ~(whole == ignored)
        y[position] = select(counts & (index < limit), index, -1)
        kept.value += select(counts, as_int(1), 0)
        with when(counts & (index >= limit) & (status[0] == 0)):
            status[0], status[1] = code, position
    count[0] = kept.value.to_float()


class Labelled(NamedTuple):
    """Rows of probabilities, each with a label."""

    cuts: Words
    probabilities: Floats
    classes: Int
    labels: Offsets
    class_weights: Floats
    #: If this is negative, the divisor is in `counted`.
    divisor: Float
    counted: Floats
    #: The share of each label that is spread over all classes. Then there are `class_weights`.
    smoothing: Float

    def normalized(self, x: Float) -> Float:
        return x / maximum(select(self.divisor < 0, self.counted[0], self.divisor), 1)

    def has(self, label: Int) -> Condition:
        return (label >= 0) & (label < self.classes)

    def weighted(self, x: Float, label: Int) -> Float:
        result = Variable(x)
        with when(self.class_weights != 0):
            result.value *= self.class_weights[label]
        return result.value


@kernel(smooths=(False, True))
def cross_entropy(task: Int, r: Labelled, shares: Floats, *, smooths: bool) -> None:
    total, end = Variable(zeros()), r.cuts[task + 1]
    for start in loop(r.cuts[task], end, 256):
        partial = Variable(zeros())
        for row in loop(start, minimum(start + 256, end)):
            label = r.labels[row]
            with when(r.has(label)):
                picked = maximum(r.probabilities[row * r.classes + label], FLT_MIN)
                term = r.weighted(log(picked.splat()), label)
                if smooths:
                    every = Variable(zeros())
                    for lanes in vectors(r.classes):
                        chances = maximum((r.probabilities + row * r.classes)[lanes], FLT_MIN)
                        every.value += log(chances) * r.class_weights[lanes]
                    mean = lane_sum(every.value) / r.classes.to_float()
                    term = term * (1 - r.smoothing) + mean * r.smoothing
                partial.value -= term
        total.value += partial.value
    shares[task] = r.normalized(lane_sum(total.value) / width())


@kernel(smooths=(False, True))
def cross_entropy_gradient(task: Int, r: Labelled, dy: Floats, y: Floats, *, smooths: bool) -> None:
    share = r.normalized(dy[0])
    if smooths:
        weights = Variable(zeros())
        for lanes in vectors(r.classes):
            weights.value += r.class_weights[lanes]
        all_weights = lane_sum(weights.value)
        share, spread = share * (1 - r.smoothing), share * r.smoothing / r.classes.to_float()
    for row in loop(r.cuts[task], r.cuts[task + 1]):
        label, source, target = (
            r.labels[row],
            r.probabilities + row * r.classes,
            y + row * r.classes,
        )
        for counts in either(r.has(label)):
            factor = r.weighted(share, label) if counts else None
            for lanes in vectors(r.classes):
                target[lanes] = 0 if factor is None else source[lanes] * factor
            if factor is not None:
                target[label] = (source[label] - 1) * factor
            if counts and smooths:
                for lanes in vectors(r.classes):
                    target[lanes] += (source[lanes] * all_weights - r.class_weights[lanes]) * spread


@kernel(backward=(True, False))
def look_up(
    task: Int,
    tasks: Int,
    count: Int,
    indices: Offsets,
    rows: Int,
    length: Int,
    x: Floats,
    y: Floats,
    *,
    backward: bool,
) -> None:
    """y[i] = x[indices[i]], or `backward` y[indices[i]] += x[i]. A task takes some columns.

    An index beyond the table's `rows` is passed over.
    """
    start, end = (minimum(line * 16, length) for line in share(task, tasks, (length + 15) // 16))
    for position in loop(count):
        index = indices[position]
        with when((index >= 0) & (index < rows)):
            for lanes in vectors(start, end):
                if backward:
                    (y + index * length)[lanes] += (x + position * length)[lanes]
                else:
                    (y + position * length)[lanes] = (x + index * length)[lanes]
