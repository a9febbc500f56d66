"""BatchNorm on a batch's statistics, and its gradient.

Each direction first needs two sums for each channel. Those are taken by an epilogue, so that the
op which makes the data can take them while it is in the cache. Every task of that op has a *share*
of the sums, and the shares are added up in order.
"""

import math
from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    fma,
    loop,
    maximum,
    minimum,
    select,
    sqrt,
    vectors,
    when,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Words, as_float
from recaffe.backends.cpu.kernels.channels import Patch, Rows
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled

#: The numbers of a share, for each channel: forward, and backward.
MOMENTS, GRADIENT_SUMS = 4, 2


class Shares(NamedTuple):
    data: Floats
    stride: Int
    channels: Int

    def of(self, task: Int, count: int) -> list[Floats]:
        return [self.data + (task * self.stride + i * self.channels) for i in range(count)]


class Norm(NamedTuple):
    """y = rectifier((x - mean) * gain + offset). `scale` and `shift` may be null."""

    mean: Floats
    variance: Floats
    eps: Float
    scale: Floats
    shift: Floats
    rectifies: Int
    ceiling: Float

    def gain_and_offset(self, channels: Lanes) -> tuple[Float, Float]:
        gain, offset = Variable(1 / sqrt(self.variance[channels] + self.eps)), Variable(zeros())
        with when(self.scale != 0):
            gain.value *= self.scale[channels]
        with when(self.shift != 0):
            offset.value = self.shift[channels]
        return gain.value, offset.value

    def passed(self, z: Float, dy: Float) -> Float:
        """What is left of dy below the rectifier, whose input was z."""
        return select((z > 0) & (z < self.ceiling), dy, 0)


@kernel()
def clear_shares(task: Int, shares: Shares) -> None:
    zero_floats(shares.data + task * shares.stride, shares.stride)


def _block_and_task(address: Int, first: Compiled) -> tuple[Block, Int]:
    """What an epilogue is given. The producer may have a formula, which comes `first`."""
    block, task = Block.at(address), Words.at(address)[len(Block._fields)]
    with when(first.function != 0):
        first.apply(block, task)
    return block, task


@kernel()
def sum_moments(address: Int, y: Floats, shares: Shares, first: Compiled) -> None:
    """A share is a count, a guess at the mean, and the sums of d and d², where d is y less that.

    The guess starts as the first row and then follows the mean, so that little cancels.
    """
    block, task = _block_and_task(address, first)
    counts, guesses, of_d, of_squares = shares.of(task, MOMENTS)
    for patch in Patch.covering(block, 4):
        channels = patch.channels()
        pairs = zip(channels, patch.places(patch.first), strict=True)
        centres = [select(counts[lanes] > 0, guesses[lanes], y[place]) for lanes, place in pairs]

        def terms(vector: int, place: Lanes, centres: list[Float] = centres) -> list[Float]:
            d = y[place] - centres[vector]
            return [d, d * d]

        for lanes, centre, sums in zip(channels, centres, patch.sums(2, terms, [y]), strict=True):
            count = counts[lanes] + (patch.last - patch.first).to_float()
            linear, square = of_d[lanes] + sums[0], of_squares[lanes] + sums[1]
            guess = centre + linear / count
            rest = linear - count * (guess - centre)
            counts[lanes], guesses[lanes], of_d[lanes] = count, guess, rest
            of_squares[lanes] = square - (guess - centre) * (linear + rest)


@kernel()
def merge_moments(task: Int, cuts: Words, shares: Shares, count: Int, sums: Floats) -> None:
    """`sums` gets the means, and then the variances."""
    for lanes in vectors(cuts[task], cuts[task + 1]):
        centre, total, linear, square = (Variable(zeros()) for _ in range(4))
        for share in loop(count):
            n, guess = (array[lanes] for array in shares.of(share, 2))
            centre.value, total.value = fma(n, guess, centre.value), total.value + n
        centre.value /= total.value
        for share in loop(count):
            n, guess, of_d, of_squares = (array[lanes] for array in shares.of(share, MOMENTS))
            moved = fma(n, guess - centre.value, of_d)
            linear.value += moved
            square.value += fma(guess - centre.value, moved + of_d, of_squares)
        error = linear.value / total.value
        sums[lanes] = centre.value + error
        (sums + shares.channels)[lanes] = maximum(square.value / total.value - error * error, 0)


@kernel()
def normalize(
    task: Int,
    rows: Rows,
    x: Floats,
    y: Floats,
    n: Norm,
    mean: Floats,
    variance: Floats,
    terms: Floats,
    formula: Compiled,
) -> None:
    """`mean` and `variance` get copies of the statistics. `terms` is scratch."""
    gain, offset = terms, terms + rows.channels
    for lanes in vectors(rows.channels):
        gain[lanes], offset[lanes] = n.gain_and_offset(lanes)
        with when(task == 0):
            mean[lanes], variance[lanes] = n.mean[lanes], n.variance[lanes]
    floor = select(n.rectifies != 0, as_float(0), -math.inf)
    for block in rows.blocks(task):
        for channels, places in block.dense_groups(2):
            for lanes, place in zip(channels, places, strict=True):
                z = fma(x[place] - n.mean[lanes], gain[lanes], offset[lanes])
                y[place] = minimum(maximum(z, floor), n.ceiling)
        with when(formula.function != 0):
            formula.apply(block, task)


@kernel(rectifies=(False, True))
def sum_norm_gradients(
    address: Int, y: Floats, x: Floats, n: Norm, shares: Shares, first: Compiled, *, rectifies: bool
) -> None:
    """The sums of g and of g * (x - mean), where g is the gradient y below the rectifier."""
    block, task = _block_and_task(address, first)
    arrays = shares.of(task, GRADIENT_SUMS)
    for patch in Patch.covering(block, 2):
        channels = patch.channels()
        known = [(n.mean[c], *(n.gain_and_offset(c) if rectifies else ())) for c in channels]

        def terms(vector: int, place: Lanes, known: list[tuple] = known) -> list[Float]:
            mean, *affine = known[vector]
            centred = x[place] - mean
            g = n.passed(fma(centred, affine[0], affine[1]), y[place]) if affine else y[place]
            return [g, g * centred]

        for lanes, sums in zip(channels, patch.sums(2, terms, [x, y]), strict=True):
            for array, total in zip(arrays, sums, strict=True):
                array[lanes] += total


class Total(NamedTuple):
    """A parameter's gradient, or null; and whether to add to what is there."""

    data: Floats
    accumulates: Int

    def add(self, lanes: Lanes, term: Float) -> None:
        with when(self.data != 0):
            self.data[lanes] = select(self.accumulates != 0, self.data[lanes], 0) + term


@kernel()
def normalize_backward(
    task: Int,
    rows: Rows,
    x: Floats,
    dy: Floats,
    dx: Floats,
    n: Norm,
    sums: Floats,
    count: Float,
    dscale: Total,
    dshift: Total,
    terms: Floats,
) -> None:
    """dx = gain * (g - mean(g) - (x - mean) * mean(g * (x - mean)) / (variance + eps))."""
    gain, offset, level, slope = (terms + index * rows.channels for index in range(4))
    for lanes in vectors(rows.channels):
        of_g, of_product = sums[lanes], (sums + rows.channels)[lanes]
        variance = n.variance[lanes] + n.eps
        gain[lanes], offset[lanes] = n.gain_and_offset(lanes)
        level[lanes], slope[lanes] = of_g / count, of_product / count / variance
        with when(task == 0):
            dscale.add(lanes, of_product / sqrt(variance))
            dshift.add(lanes, of_g)
    for rectifies in either(n.rectifies != 0):
        for channels, places in rows.block(task).dense_groups(2):
            for lanes, place in zip(channels, places, strict=True):
                centred, g = x[place] - n.mean[lanes], dy[place]
                if rectifies:
                    g = n.passed(fma(centred, gain[lanes], offset[lanes]), g)
                dx[place] = (g - level[lanes] - centred * slope[lanes]) * gain[lanes]
