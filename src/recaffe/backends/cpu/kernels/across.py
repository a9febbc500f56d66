"""Kernels that mix the channels of a pixel: softmax's gradient and local response normalisation."""

from collections.abc import Iterator
from typing import NamedTuple

from recaffe.backends.cpu.jit.approximations import exp, log
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    fma,
    loop,
    minimum,
    sqrt,
    vector_groups,
    vectors,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Words

#: LRN works on this many pixels at a time, so that a pass does not wait for its own stores.
LRN_PIXELS = 8


@kernel()
def softmax_gradient(
    task: Int, cuts: Words, p: Floats, dy: Floats, y: Floats, channels: Int
) -> None:
    for row in loop(cuts[task], cuts[task + 1]):
        chances, slopes, total = p + row * channels, dy + row * channels, Variable(zeros())
        for lanes in vectors(channels):
            total.value = fma(chances[lanes], slopes[lanes], total.value)
        mean = lane_sum(total.value)
        for lanes in vectors(channels):
            (y + row * channels)[lanes] = chances[lanes] * (slopes[lanes] - mean)


class Neighbours(NamedTuple):
    """LRN's constants, and rows of scratch with `reach` zeros on both sides of the channels."""

    cuts: Words
    channels: Int
    reach: Int
    k: Float
    alpha_over_size: Float
    beta: Float
    scratch: Floats
    stride: Int

    def pixel_blocks(self, task: Int, planes: int) -> Iterator[tuple[Int, Int]]:
        zero_floats(self.scratch, self.stride * (LRN_PIXELS * planes))
        for first in loop(self.cuts[task], self.cuts[task + 1], LRN_PIXELS):
            yield first, minimum(self.cuts[task + 1] - first, LRN_PIXELS)

    def groups(self, first: Int, count: Int) -> Iterator[tuple[Int, Int, list[Lanes]]]:
        """A pixel's number in its block, its offset, and a few vectors of its channels."""
        for pixel in loop(count):
            for group in vector_groups(0, self.channels, 4):
                yield pixel, (first + pixel) * self.channels, group

    def row(self, plane: int, pixel: Int) -> Floats:
        return self.scratch + ((pixel + plane * LRN_PIXELS) * self.stride + self.reach)

    def sums_around(self, plane: int, pixel: Int, group: list[Lanes]) -> list[Float]:
        sums = [Variable(zeros()) for _ in group]
        for distance in loop(0 - self.reach, self.reach + 1):
            for total, lanes in zip(sums, group, strict=True):
                total.value += (self.row(plane, pixel) + distance)[lanes]
        return [total.value for total in sums]

    def bases(self, x: Floats, first: Int, count: Int) -> Iterator[tuple[Int, Int, Lanes, Float]]:
        """Yields k + alpha / size * Σx² for a block, with where each vector of it belongs."""
        for pixel, offset, group in self.groups(first, count):
            for lanes in group:
                self.row(0, pixel)[lanes] = (x + offset)[lanes] * (x + offset)[lanes]
        for pixel, offset, group in self.groups(first, count):
            for lanes, total in zip(group, self.sums_around(0, pixel, group), strict=True):
                yield pixel, offset, lanes, fma(total, self.alpha_over_size, self.k)

    def power(self, base: Float, usual: bool) -> Float:
        """base^-beta. Nearly every net has the `usual` beta of 3/4."""
        if not usual:
            return exp(log(base) * -self.beta)
        root = sqrt(base)
        return 1 / (root * sqrt(root))


@kernel(usual=(True, False))
def lrn(task: Int, n: Neighbours, x: Floats, y: Floats, *, usual: bool) -> None:
    for first, count in n.pixel_blocks(task, 1):
        for _, offset, lanes, base in n.bases(x, first, count):
            (y + offset)[lanes] = (x + offset)[lanes] * n.power(base, usual)


@kernel(usual=(True, False))
def lrn_backward(
    task: Int, n: Neighbours, x: Floats, dy: Floats, dx: Floats, *, usual: bool
) -> None:
    """dx = d - 2 alpha beta / size * x * Σ(d * x / base), where d = dy * base^-beta."""
    factor = n.alpha_over_size * n.beta * -2
    for first, count in n.pixel_blocks(task, 2):
        for pixel, offset, lanes, base in n.bases(x, first, count):
            direct = (dy + offset)[lanes] * n.power(base, usual)
            (dx + offset)[lanes] = direct
            n.row(1, pixel)[lanes] = direct * (x + offset)[lanes] / base
        for pixel, offset, group in n.groups(first, count):
            for lanes, total in zip(group, n.sums_around(1, pixel, group), strict=True):
                (dx + offset)[lanes] += (x + offset)[lanes] * total * factor
