"""Kernels over flat ranges of elements. Task t does those from `cuts[t]` to `cuts[t + 1]`."""

from typing import NamedTuple

from recaffe.backends import dropout as hashing
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    fma,
    lane_numbers,
    lane_sum,
    loop,
    minimum,
    select,
    vector_groups,
    vectors,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words

MOST_TERMS = 4


class Term(NamedTuple):
    x: Floats
    factor: Float


@kernel(count=range(1, MOST_TERMS + 1))
def weighted_sum(
    task: Int, cuts: Words, y: Floats, a: Term, b: Term, c: Term, d: Term, *, count: int
) -> None:
    for lanes in vectors(cuts[task], cuts[task + 1]):
        total = a.x[lanes] * a.factor
        for term in (b, c, d)[: count - 1]:
            total = fma(term.x[lanes], term.factor, total)
        y[lanes] = total


@kernel()
def add_shares(
    task: Int, cuts: Words, shares: Floats, count: Int, stride: Int, y: Floats, accumulates: Int
) -> None:
    """Add up what `count` tasks computed apart, always in the same order."""
    for group in vector_groups(cuts[task], cuts[task + 1], 4):
        sums = [Variable(select(accumulates != 0, y[lanes], 0)) for lanes in group]
        for share in loop(count):
            for total, lanes in zip(sums, group, strict=True):
                total.value += (shares + share * stride)[lanes]
        for total, lanes in zip(sums, group, strict=True):
            y[lanes] = total.value


@kernel()
def dot(task: Int, cuts: Words, a: Floats, b: Floats, shares: Floats) -> None:
    """Sums in blocks, to lose less to rounding."""
    total = Variable(zeros())
    for start in loop(cuts[task], cuts[task + 1], 4096):
        partial = Variable(zeros())
        for lanes in vectors(start, minimum(start + 4096, cuts[task + 1])):
            partial.value = fma(a[lanes], b[lanes], partial.value)
        total.value += partial.value
    shares[task] = lane_sum(total.value)


@kernel()
def dropout(
    task: Int,
    cuts: Words,
    x: Floats,
    y: Floats,
    channels: Int,
    pixels: Int,
    seed: Int,
    threshold: Int,
    scale: Float,
) -> None:
    """The cuts count pixels of a channels-last batch; the hash counts in Caffe's order."""
    for row in loop(cuts[task], cuts[task + 1]):
        first = row // pixels * (channels * pixels) + row % pixels
        for lanes in vectors(channels):
            bits = ((lane_numbers() + lanes.start) * pixels + first) * hashing.STEP + seed
            for shift, factor in hashing.ROUNDS:
                bits = (bits ^ (bits >> shift)) * factor
            kept = bits >> 8 >= threshold
            (y + row * channels)[lanes] = select(kept, (x + row * channels)[lanes] * scale, 0)
