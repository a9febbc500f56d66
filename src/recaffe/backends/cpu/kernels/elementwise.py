"""Kernels over flat ranges of elements. Task t does those from `cuts[t]` to `cuts[t + 1]`."""

from recaffe.backends import dropout as hashing
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    lane_numbers,
    loop,
    select,
    vector_groups,
    vectors,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Offsets, Words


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
def dropout(
    task: Int,
    cuts: Words,
    x: Floats,
    y: Floats,
    channels: Int,
    pixels: Int,
    seed: Offsets,
    threshold: Int,
    scale: Float,
) -> None:
    """The cuts count pixels of a channels-last batch; the hash counts in Caffe's order."""
    for row in loop(cuts[task], cuts[task + 1]):
        first = row // pixels * (channels * pixels) + row % pixels
        for lanes in vectors(channels):
            bits = ((lane_numbers() + lanes.start) * pixels + first) * hashing.STEP + seed[0]
            for shift, factor in hashing.ROUNDS:
                bits = (bits ^ (bits >> shift)) * factor
            kept = bits >> 8 >= threshold
            (y + row * channels)[lanes] = select(kept, (x + row * channels)[lanes] * scale, 0)
