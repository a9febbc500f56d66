"""Kernels in which each channel keeps to itself: depthwise convolution and pooling.

They take any number of axes and any window, and serve where no more special kernel does.

The vectors run along the channels. The pixels to compute come as *runs*: pixels of one row whose
windows have the same taps inside the image. So there is no padding and no test of bounds.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    fma,
    loop,
    select,
    vector_groups,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.values import (
    Floats,
    Int,
    Lanes,
    Offsets,
    Words,
    as_float,
    as_int,
)
from recaffe.backends.cpu.kernels.band_stencils import LOWEST
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled, Epilogue


class Run(NamedTuple):
    """Pixels are counted from the start of the batch; `*_base` is where this image starts."""

    source_base: Int
    source: Int
    target_base: Int
    target: Int
    length: Int
    first_tap: Int
    last_tap: Int


class Stencil(NamedTuple):
    #: For each task, a range of runs (counted through the batch) and a range of channels.
    tasks: Words
    #: For each run of one image: its first source and target pixel, length, and range of taps.
    runs: Words
    runs_per_image: Int
    #: For each tap: the distance to its source pixel, and its number within the kernel.
    taps: Offsets
    source_pixels: Int
    target_pixels: Int
    #: How many pixels apart the neighbours in a run are.
    source_step: Int
    target_step: Int
    channels: Int

    def runs_of(self, task: Int) -> Iterator[tuple[Run, Int, Int]]:
        first, last, c0, c1 = self.tasks.row(task, 4)
        for index in loop(first, last):
            image = index // self.runs_per_image
            source, target, *rest = self.runs.row(index % self.runs_per_image, 5)
            bases = image * self.source_pixels, image * self.target_pixels
            yield Run(bases[0], bases[0] + source, bases[1], bases[1] + target, *rest), c0, c1

    def blocks_of(
        self, task: Int, pixels: int, vectors: int
    ) -> Iterator[tuple[Run, list[Int], list[Int], list[Lanes]]]:
        """A run, a few of its source and target pixels, and a few vectors of their channels."""
        for run, c0, c1 in self.runs_of(task):
            for first, count in blocks(0, run.length, pixels):
                sources = [run.source + (first + i) * self.source_step for i in range(count)]
                targets = [run.target + (first + i) * self.target_step for i in range(count)]
                for group in vector_groups(c0, c1, vectors):
                    yield run, sources, targets, group

    def taps_of(self, run: Run) -> Iterator[tuple[Int, Int]]:
        for tap in loop(run.first_tap, run.last_tap):
            yield self.taps[tap * 2], self.taps[tap * 2 + 1]


def _places(pixels: list[Int], stride: Int, group: list[Lanes]) -> list[list[Lanes]]:
    return [
        [Lanes(pixel * stride + lanes.start, lanes.mask) for lanes in group] for pixel in pixels
    ]


def _variables(first: Any, pixels: list[Int], group: list[Lanes]) -> list[list[Variable[Any]]]:
    return [[Variable(first) for _ in group] for _ in pixels]


def _cells(*grids: list[list]) -> Iterator[tuple]:
    for rows in zip(*grids, strict=True):
        yield from zip(*rows, strict=True)


@kernel()
def depthwise(
    task: Int, s: Stencil, x: Floats, w: Floats, y: Floats, y_stride: Int, epilogue: Epilogue
) -> None:
    """y[p, c] = epilogue(Σ_t x[source of p and t, c] * w[t, c])."""
    for run, sources, targets, group in s.blocks_of(task, 2, 4):
        sums, inputs = _variables(zeros(), sources, group), _places(sources, s.channels, group)
        for distance, tap in s.taps_of(run):
            weights = [(w + tap * s.channels)[lanes] for lanes in group]
            for total, place, weight in _cells(sums, inputs, [weights] * len(sources)):
                total.value = fma((x + distance * s.channels)[place], weight, total.value)
        places = _places(targets, y_stride, group)
        epilogue.apply(sums, group, places)
        for total, place in _cells(sums, places):
            y[place] = total.value


@kernel()
def after_depthwise(task: Int, s: Stencil, y_stride: Int, formula: Compiled) -> None:
    for run, c0, c1 in s.runs_of(task):
        start, stride = run.target * y_stride + c0, s.target_step * y_stride
        formula.apply(Block(start, 0, stride, run.length, c0, c1 - c0), task)


@kernel()
def depthwise_filters(
    task: Int, s: Stencil, x: Floats, dy: Floats, shares: Floats, size: Int
) -> None:
    """This task's share of dw[t, c] = Σ_p x[source of p and t, c] * dy[p, c]."""
    share = shares + task * size
    zero_floats(share, size)
    for run, c0, c1 in s.runs_of(task):
        for distance, tap in s.taps_of(run):
            for group in vector_groups(c0, c1, 4):
                sums = [Variable(zeros()) for _ in group]
                for pixel in loop(run.length):
                    source = x + (run.source + distance + pixel * s.source_step) * s.channels
                    gradient = dy + (run.target + pixel * s.target_step) * s.channels
                    for total, lanes in zip(sums, group, strict=True):
                        total.value = fma(source[lanes], gradient[lanes], total.value)
                for total, lanes in zip(sums, group, strict=True):
                    (share + tap * s.channels)[lanes] += total.value


@kernel(tracks=(False, True))
def max_pool(
    task: Int, s: Stencil, x: Floats, y: Floats, winners: Offsets, *, tracks: bool
) -> None:
    for run, sources, targets, group in s.blocks_of(task, 1, 4):
        largest = _variables(as_float(LOWEST).splat(), sources, group)
        chosen = _variables(as_int(-1).splat(), sources, group)
        inputs = _places(sources, s.channels, group)
        for distance, _ in s.taps_of(run):
            index = sources[0] + distance - run.source_base
            for best, winner, place in _cells(largest, chosen, inputs):
                value = (x + distance * s.channels)[place]
                if tracks:
                    winner.value = select(value > best.value, index, winner.value)
                best.value = select(value > best.value, value, best.value)
        for best, winner, place in _cells(largest, chosen, _places(targets, s.channels, group)):
            y[place] = best.value
            if tracks:
                winners[place] = winner.value


@kernel(backward=(False, True))
def average_pool(
    task: Int, s: Stencil, x: Floats, y: Floats, weights: Floats, *, backward: bool
) -> None:
    """`weights` has 1 over the divisor of each pooled pixel: a target, or backward a source."""
    for run, sources, targets, group in s.blocks_of(task, 1, 4):
        sums, inputs = _variables(zeros(), sources, group), _places(sources, s.channels, group)
        for distance, _ in s.taps_of(run):
            pooled = sources[0] + distance - run.source_base
            weight = weights[pooled if backward else targets[0] - run.target_base]
            for total, place in _cells(sums, inputs):
                total.value = fma((x + distance * s.channels)[place], weight, total.value)
        for total, place in _cells(sums, _places(targets, s.channels, group)):
            y[place] = total.value
