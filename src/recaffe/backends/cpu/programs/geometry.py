"""The shapes of a convolution, and its transpose as ordinary convolutions."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape


class Geometry(NamedTuple):
    """A convolution from x to y. Shapes are in Caffe's order."""

    x: Shape
    y: Shape
    window: Window
    groups: int

    @property
    def channels(self) -> int:
        """Of one group of x."""
        return self.x[1] // self.groups

    @property
    def outputs(self) -> int:
        """Of one group of y."""
        return self.y[1] // self.groups

    @property
    def taps(self) -> int:
        return math.prod(self.window.kernel)


class Walk(NamedTuple):
    """Along one axis, position q < `length` reads the source at `q * source_step + offsets[t]`,
    multiplies by the filter's tap `taps[t]`, and writes the target at `start + q * target_step`."""

    length: int
    source_step: int
    offsets: np.ndarray
    taps: np.ndarray
    start: int = 0
    target_step: int = 1


def forward_walks(geometry: Geometry) -> list[Walk]:
    return [
        Walk(count, stride, np.arange(kernel) * dilation - pad, np.arange(kernel))
        for count, kernel, stride, pad, dilation in zip(
            geometry.y[2:], *geometry.window, strict=True
        )
    ]


def transposed_phases(geometry: Geometry) -> list[tuple[Walk, ...]]:
    """The walks from y to x. Pixels of x that are a stride apart meet the same taps."""
    axes = zip(geometry.x[2:], *geometry.window, strict=True)
    return list(itertools.product(*(_phases(*axis) for axis in axes)))


def _phases(size: int, kernel: int, stride: int, pad: int, dilation: int) -> list[Walk]:
    walks = []
    taps = np.arange(kernel)[::-1]
    for start in range(min(stride, size)):
        distances = start + pad - taps * dilation
        meets = distances % stride == 0
        count = -(-(size - start) // stride)
        walks.append(Walk(count, 1, distances[meets] // stride, taps[meets], start, stride))
    return walks


class Taps(NamedTuple):
    """Along one axis: the taps that a phase meets, in the order of their pixels in the source, and
    how far the first of those is from the phase's own position."""

    numbers: range
    offset: int


def transposed_taps(kernel: int, stride: int, pad: int, dilation: int) -> list[Taps]:
    """For each of the `stride` phases of a transposed convolution."""
    phases = []
    for start in range(stride):
        meeting = (t for t in reversed(range(kernel)) if (start + pad - t * dilation) % stride == 0)
        first = next(meeting, None)
        if first is None:
            phases.append(Taps(range(0), 0))
        else:
            numbers = range(first, -1, -(stride // math.gcd(stride, dilation)))
            phases.append(Taps(numbers, (start + pad - first * dilation) // stride))
    return phases


def roughly(size: int, exact: int = 32) -> int:
    """Near sizes share a decision, so that a new one seldom needs its own."""
    shift = max(size.bit_length() - 2, 0) if size > exact else 0
    return (size >> shift << shift) + (1 << shift >> 1)
