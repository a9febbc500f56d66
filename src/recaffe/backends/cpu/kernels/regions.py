"""Pooling over regions of a channels-last image."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from recaffe.backends.cpu.jit.approximations import trunc
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    loop,
    maximum,
    minimum,
    select,
    vector_groups,
    when,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words, as_float, as_int
from recaffe.backends.cpu.kernels.strided import share

_LARGEST = 2.0**31


@kernel()
def check_regions(
    task: Int, rois: Floats, count: Int, batch: Int, status: Words, code: Int
) -> None:
    """At the first number that is refused, `code` and its position go to `status`."""
    for position in loop(5 * count):
        value = rois[position]
        names_an_image = (value >= 0) & (value < batch.to_float())
        fits = (value > -_LARGEST) & (value < _LARGEST) & (names_an_image | (position % 5 != 0))
        with when(~fits & (status[0] == 0)):
            status[0], status[1] = code, position


class Sizes(NamedTuple):
    tasks: Int
    regions: Int
    batch: Int
    channels: Int
    height: Int
    width: Int
    outputs: Int
    rows: Int
    columns: Int
    scale: Float

    def bins(
        self, first: Float, last: Float, count: Int, size: Int, averages: bool
    ) -> Iterator[tuple[Int, Int, Int]]:
        """Along one axis: each bin's number, and where in the image it begins and ends."""
        if averages:
            origin, start = as_float(0), _round(first) * self.scale
            length = maximum((_round(last) + 1) * self.scale - start, 0.1)
        else:
            origin, end = (
                _round(_clipped(x * self.scale, -_LARGEST, _LARGEST)) for x in (first, last)
            )
            start, length = as_float(0), maximum(end - origin + 1, 1)
        step = length / count.to_float()
        for index in loop(count):
            low, high = ((index + side).to_float() * step + start for side in range(2))
            yield index, _index(_floor(low) + origin, size), _index(origin - _floor(-high), size)


def _clipped(x: Float, low: float, high: float) -> Float:
    """NaN gives `low`."""
    return minimum(select(x > low, x, low), high)


def _index(x: Float, last: Int) -> Int:
    return minimum(_clipped(x, 0, _LARGEST).to_int(), last)


def _floor(x: Float) -> Float:
    return select(trunc(x) > x, trunc(x) - 1, trunc(x))


def _round(x: Float) -> Float:
    """Halves go away from zero."""
    whole = trunc(x)
    return select(x - whole >= 0.5, whole + 1, select(x - whole <= -0.5, whole - 1, whole))


@kernel(averages=(True, False))
def region_pool(task: Int, s: Sizes, rois: Floats, x: Floats, y: Floats, *, averages: bool) -> None:
    """It stays inside the image whatever the regions are."""
    for region in loop(*share(task, s.tasks, s.regions)):
        index, x1, y1, x2, y2 = (rois[5 * region + column] for column in range(5))
        image, height = _index(index, s.batch - 1), select(s.batch > 0, s.height, as_int(0))
        for i, top, bottom in s.bins(y1, y2, s.rows, height, averages):
            for j, left, right in s.bins(x1, x2, s.columns, s.width, averages):
                number, area = i * s.columns + j, (bottom - top) * (right - left)
                source = x + number * s.outputs if averages else x
                target = y + (region * s.rows * s.columns + number) * s.outputs
                for group in vector_groups(0, s.outputs, 4):
                    pooled = [
                        Variable(as_float(0 if averages else -math.inf).splat()) for _ in group
                    ]
                    for row in loop(image * height + top, image * height + bottom):
                        for pixel in loop(row * s.width + left, row * s.width + right):
                            for result, lanes in zip(pooled, group, strict=True):
                                old, new = result.value, (source + pixel * s.channels)[lanes]
                                larger = select(new == new, maximum(old, new), new)
                                result.value = old + new if averages else larger
                    for result, lanes in zip(pooled, group, strict=True):
                        value = result.value / area.to_float() if averages else result.value
                        target[lanes] = select(area > 0, value, 0)
