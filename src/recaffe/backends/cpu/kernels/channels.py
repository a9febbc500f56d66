"""Kernels over a matrix of pixels by channels, with numbers of their own for each channel."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    blocks,
    either,
    fma,
    loop,
    maximum,
    minimum,
    select,
    sqrt,
    vector_groups,
    vectors,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Words, as_float
from recaffe.backends.cpu.kernels.epilogue import NO_RECTIFIER, Block


class Rows(NamedTuple):
    """Task t has the elements from `cuts[t]` to `cuts[t + 1]`. Only the last row may be short."""

    cuts: Words
    channels: Int

    def block(self, task: Int) -> Block:
        return Block.dense(self.cuts[task], self.cuts[task + 1], self.channels)

    def groups(self, task: Int, size: int) -> Iterator[tuple[list[Lanes], list[Lanes]]]:
        """A few vectors of channels, and their places in one row."""
        for start in loop(self.cuts[task], self.cuts[task + 1], self.channels):
            length = minimum(self.cuts[task + 1] - start, self.channels)
            for group in vector_groups(0, length, size):
                yield group, [Lanes(start + lanes.start, lanes.mask) for lanes in group]

    def sum_up(
        self,
        task: Int,
        shares: Floats,
        count: int,
        terms: Callable[[Lanes, Lanes], Sequence[Float]],
    ) -> None:
        """Sum the `count` vectors of `terms(channels, place)` over this task's whole rows."""
        share = shares + task * count * self.channels
        zero_floats(share, count * self.channels)
        rows = (self.cuts[task + 1] - self.cuts[task]) // self.channels
        for first, height in blocks(0, rows, 4):
            for lanes in vectors(self.channels):
                starts = [self.cuts[task] + (first + row) * self.channels for row in range(height)]
                values = [terms(lanes, Lanes(start + lanes.start, lanes.mask)) for start in starts]
                for index, column in enumerate(zip(*values, strict=True)):
                    (share + index * self.channels)[lanes] += sum(column[1:], column[0])


@kernel()
def guess_mean(task: Int, channels: Int, x: Floats, samples: Words, guess: Floats) -> None:
    """The median of the three pixels at `samples`, which no single outlier can move far."""
    for lanes in vectors(channels):
        a, b, c = ((x + samples[index])[lanes] for index in range(3))
        guess[lanes] = maximum(minimum(a, b), minimum(maximum(a, b), c))


@kernel()
def sum_moments(task: Int, rows: Rows, x: Floats, guess: Floats, shares: Floats) -> None:
    """The sums of d and d², where d is x less a guess at its mean, so that little cancels."""

    def terms(channels: Lanes, place: Lanes) -> list[Float]:
        d = x[place] - guess[channels]
        return [d, d * d]

    rows.sum_up(task, shares, 2, terms)


class Norm(NamedTuple):
    """y = rectifier((x - mean) * gain + offset). The last two are scratch that `prepare` fills."""

    mean: Floats
    variance: Floats
    eps: Float
    scale: Floats
    shift: Floats
    rectifier: Int
    ceiling: Float
    gain: Floats
    offset: Floats

    def prepare(self, channels: Lanes) -> None:
        self.gain[channels] = 1 / sqrt(self.variance[channels] + self.eps)
        self.offset[channels] = 0
        with when(self.scale != 0):
            self.gain[channels] *= self.scale[channels]
        with when(self.shift != 0):
            self.offset[channels] = self.shift[channels]

    def before_rectifier(self, centred: Float, channels: Lanes) -> Float:
        return fma(centred, self.gain[channels], self.offset[channels])

    def passed(self, centred: Float, dy: Float, channels: Lanes, rectifies: bool) -> Float:
        """What is left of dy below the rectifier."""
        if not rectifies:
            return dy
        z = self.before_rectifier(centred, channels)
        return select((z > 0) & (z < self.ceiling), dy, 0)


@kernel()
def finish_moments(
    task: Int, channels: Int, guess: Floats, sums: Floats, count: Float, n: Norm
) -> None:
    for lanes in vectors(channels):
        mean = sums[lanes] / count
        n.mean[lanes] = guess[lanes] + mean
        n.variance[lanes] = maximum((sums + channels)[lanes] / count - mean * mean, 0)
        n.prepare(lanes)


@kernel()
def prepare_norm(task: Int, channels: Int, n: Norm) -> None:
    for lanes in vectors(channels):
        n.prepare(lanes)


@kernel()
def normalize(task: Int, rows: Rows, x: Floats, y: Floats, n: Norm) -> None:
    floor = select(n.rectifier == NO_RECTIFIER, as_float(float("-inf")), 0)
    for channels, places in rows.groups(task, 2):
        for lanes, place in zip(channels, places, strict=True):
            z = n.before_rectifier(x[place] - n.mean[lanes], lanes)
            y[place] = minimum(maximum(z, floor), n.ceiling)


@kernel()
def sum_norm_gradients(
    task: Int, rows: Rows, x: Floats, dy: Floats, shares: Floats, n: Norm
) -> None:
    """The sums of g and of g * (x - mean), where g is the gradient below the rectifier."""
    for rectifies in either(n.rectifier != NO_RECTIFIER):

        def terms(channels: Lanes, place: Lanes, rectifies: bool = rectifies) -> list[Float]:
            centred = x[place] - n.mean[channels]
            g = n.passed(centred, dy[place], channels, rectifies)
            return [g, g * centred]

        rows.sum_up(task, shares, 2, terms)


@kernel()
def finish_norm_gradients(
    task: Int,
    channels: Int,
    sums: Floats,
    count: Float,
    dscale: Floats,
    dshift: Floats,
    adds_to_scale: Int,
    adds_to_shift: Int,
    n: Norm,
) -> None:
    """Store the parameters' gradients, and turn the sums into what `normalize_backward` needs."""
    for lanes in vectors(channels):
        of_g, of_product = sums[lanes], (sums + channels)[lanes]
        variance = n.variance[lanes] + n.eps
        with when(dscale != 0):
            old = select(adds_to_scale != 0, dscale[lanes], 0)
            dscale[lanes] = old + of_product / sqrt(variance)
        with when(dshift != 0):
            dshift[lanes] = select(adds_to_shift != 0, dshift[lanes], 0) + of_g
        sums[lanes] = of_g / count
        (sums + channels)[lanes] = of_product / count / variance


@kernel()
def normalize_backward(
    task: Int, rows: Rows, x: Floats, dy: Floats, dx: Floats, means: Floats, n: Norm
) -> None:
    """dx = gain * (g - mean(g) - (x - mean) * mean(g * (x - mean)) / (variance + eps))."""
    for rectifies in either(n.rectifier != NO_RECTIFIER):
        for channels, places in rows.groups(task, 2):
            for lanes, place in zip(channels, places, strict=True):
                centred = x[place] - n.mean[lanes]
                g = n.passed(centred, dy[place], lanes, rectifies) - means[lanes]
                dx[place] = (g - centred * (means + rows.channels)[lanes]) * n.gain[lanes]
