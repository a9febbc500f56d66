"""The shapes of a convolution, and its transpose as ordinary convolutions."""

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

    @property
    def is_mostly_padding(self) -> bool:
        """Whether x with its border is far larger than x and a copy of every window together."""
        padded = math.prod(self.window.padded(self.x[2:], self.y[2:]))
        return padded > 4 * (math.prod(self.x[2:]) + math.prod(self.y[2:]) * self.taps) + 4096

    @property
    def transposes_mostly_zeros(self) -> bool:
        """Whether a large window covers so much of x that its transpose slides mostly outside y."""
        strides = math.prod(self.window.stride)
        covered = strides * math.prod(self.y[2:])
        return self.taps > 256 * strides and math.prod(self.x[2:]) > 8 * covered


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


def transposed_walks(geometry: Geometry) -> list[list[Walk]]:
    """For each axis, the walks from y to x. Pixels of x a stride apart meet the same taps."""
    return [_phases(*axis) for axis in zip(geometry.x[2:], *geometry.window, strict=True)]


def _phases(size: int, kernel: int, stride: int, pad: int, dilation: int) -> list[Walk]:
    walks = []
    phases = transposed_taps(kernel, stride, pad, dilation, min(stride, size))
    for start, (numbers, _) in enumerate(phases):
        taps = np.arange(numbers.start, numbers.stop, numbers.step)
        offsets, count = (start + pad - taps * dilation) // stride, -(-(size - start) // stride)
        walks.append(Walk(count, 1, offsets, taps, start, stride))
    return walks


class Taps(NamedTuple):
    """Along one axis: the taps that a phase meets, in the order of their pixels in the source, and
    how far the first of those is from the phase's own position."""

    numbers: range
    offset: int


def transposed_taps(
    kernel: int, stride: int, pad: int, dilation: int, count: int | None = None
) -> list[Taps]:
    """For each of the `stride` phases of a transposed convolution, or for the first `count`."""
    period = stride // math.gcd(stride, dilation)
    phases = [Taps(range(0), 0)] * (count or stride)
    for first in range(max(kernel - period, 0), kernel):
        distance, start = divmod(first * dilation - pad, stride)
        if start < len(phases):
            phases[start] = Taps(range(first, -1, -period), -distance)
    return phases


def roughly(size: int, exact: int = 32) -> int:
    """Near sizes share a decision, so that a new one seldom needs its own."""
    shift = max(size.bit_length() - 2, 0) if size > exact else 0
    return (size >> shift << shift) + (1 << shift >> 1)
