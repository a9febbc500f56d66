"""The gradient of 2-D depthwise filters, with the sums of several rows of taps in registers."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    fma,
    local_array,
    loop,
    maximum,
    minimum,
    repeat_while,
    select,
    vectors,
    when,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Lanes,
    Trace,
    Words,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.pairs import rounded

#: The widths of filter, and the strides along a row, that have a kernel.
TAPS, STRIDES = (3, 5, 7), (1, 2)


class Axis(NamedTuple):
    """The sizes of x and of dy, and the window between them."""

    size: Int
    positions: Int
    kernel: Int
    stride: Int
    pad: Int
    dilation: Int

    def reach(self, position: Int) -> tuple[Int, Int]:
        """The range of x under a window that is not dilated."""
        first = position * self.stride - self.pad
        return maximum(first, 0), minimum(first + self.kernel, self.size)


@kernel(taps=TAPS, stride=STRIDES, rounding=(None,))
def depthwise_filter_gradient(
    task: Int,
    cuts: Words,
    x: Floats,
    dy: Floats,
    shares: Floats,
    channels: Int,
    band: Int,
    down: Axis,
    across: Axis,
    *,
    taps: int,
    stride: int,
    rounding: Dot | None,
) -> None:
    """This task's share of dw[t, c] = Σ_p x[source of p and t, c] * dy[p, c].

    The cuts count rows of dy. A band of those is summed at a time, one vector of channels after
    another, and meanwhile the next band is asked for, in the order of its addresses.
    """
    height = min((Trace.target.registers - math.ceil(taps / stride) - 3) // taps or 1, 3)
    x_row, dy_row = across.size * channels, across.positions * channels
    size = down.kernel * taps * channels
    share, nothing = shares + task * size, local_array(Floats, width())
    zero_floats(share, size)
    nothing[Lanes(0)] = 0
    done = Variable(cuts[task])
    with repeat_while(lambda: done.value < cuts[task + 1]):
        start, position = done.value, done.value % down.positions
        rows = minimum(minimum(band, down.positions - position), cuts[task + 1] - start)
        done.value += rows
        image, top = (
            x + start // down.positions * down.size * x_row,
            position * down.stride - down.pad,
        )
        bottom = top + (rows - 1) * down.stride + (down.kernel - 1) * down.dilation
        x_ahead, dy_ahead = image + (bottom + 1) * x_row, dy + done.value * dy_row
        asked = Variable(as_int(0))

        def ask(x: Floats = x_ahead, dy: Floats = dy_ahead, asked: Any = asked) -> None:
            dy.prefetch(asked.value, nearest=False)
            for line in range(0, stride**2 * width(), 16):
                x.prefetch(asked.value * stride**2 + line, nearest=False)
            asked.value = minimum(asked.value + width(), band * dy_row)

        for first in loop(0, down.kernel, height):
            for lanes in vectors(channels):
                sums = [[Variable(zeros()) for _ in range(taps)] for _ in range(height)]
                for row in loop(rows):
                    sources = []
                    for i in range(height):
                        line = top + row * down.stride + (first + i) * down.dilation
                        inside = (line >= 0) & (line < down.size)
                        source = select(inside, image + (line * x_row + lanes.start), nothing)
                        sources.append(_Row(source, select(inside, channels, 0), rounding))
                    place = dy + ((start + row) * dy_row + lanes.start)
                    gradient = _Row(place, channels, rounding)
                    _add_row(sums, sources, gradient, nothing, lanes.mask, across, stride, ask)
                for i, totals in enumerate(sums):
                    with when(first + i < down.kernel):
                        for tap, total in enumerate(totals):
                            (share + ((first + i) * taps + tap) * channels)[lanes] += total.value


class _Row(NamedTuple):
    first: Floats
    step: Int
    rounding: Dot | None


def _add_row(
    sums: list[list[Variable[Float]]],
    sources: list[_Row],
    dy: _Row,
    nothing: Floats,
    mask: Condition | None,
    across: Axis,
    stride: int,
    ask: Callable[[], None],
) -> None:
    """Each column of x is loaded once, and meets the last few pixels of dy, held in registers."""
    recent = [Variable(zeros()) for _ in sums[0][::stride]]
    for q in loop(across.positions + (len(recent) - 1)):
        for older, newer in itertools.pairwise(reversed(recent)):
            older.value = newer.value
        pixel = select(q < across.positions, dy.first + q * dy.step, nothing)
        recent[0].value = rounded(dy.rounding, pixel[Lanes(0, mask)])
        ask()
        for phase in range(stride):
            column = q * stride + phase - across.pad
            with when((column >= 0) & (column < across.size)):
                for source, totals in zip(sources, sums, strict=True):
                    value = source.first[Lanes(column * source.step, mask)]
                    value = rounded(source.rounding, value)
                    for total, gradient in zip(totals[phase::stride], recent, strict=False):
                        total.value = fma(value, gradient.value, total.value)
