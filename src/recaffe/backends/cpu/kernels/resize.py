"""Resizing channels-last images. An image in Caffe's order is many images of one channel."""

from collections.abc import Iterator
from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    either,
    fma,
    local_array,
    loop,
    maximum,
    minimum,
    select,
    vectors,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words, as_int
from recaffe.backends.cpu.kernels.strided import places, share


class Axis(NamedTuple):
    """Position i of the `new` ones lies at `i * rise / run` among the `old`."""

    old: Int
    new: Int
    rise: Int
    run: Int

    def taps(self, index: Int) -> tuple[Int, Int, Float]:
        """Its two neighbours, and the share of the second."""
        return self._taps(index * self.rise // self.run, index * self.rise % self.run)

    def all_taps(self) -> Iterator[tuple[Int, Int, Int, Float]]:
        """Each position with its taps, found without dividing."""
        low, rest = Variable(as_int(0)), Variable(as_int(0))
        whole, part = self.rise // self.run, self.rise % self.run
        for index in loop(self.new):
            yield index, *self._taps(low.value, rest.value)
            carries = rest.value + part >= self.run
            low.value += whole + select(carries, as_int(1), 0)
            rest.value += part - select(carries, self.run, 0)

    def _taps(self, low: Int, rest: Int) -> tuple[Int, Int, Float]:
        return low, minimum(low + 1, self.old - 1), rest.to_float() * (1 / self.run.to_float())


class Images(NamedTuple):
    tasks: Int
    batch: Int
    channels: Int
    #: Room for two rows at the new width.
    scratch: Floats


@kernel(nearest=(True, False))
def resize(
    task: Int,
    images: Images,
    down: Axis,
    across: Axis,
    x: Floats,
    y: Floats,
    stride: Int,
    *,
    nearest: bool,
) -> None:
    """Each row of x is brought to the new width once. Pixels of y are `stride` apart."""
    channels, held = images.channels, local_array(Words, 2)
    length, is_dense = across.new * channels, stride == channels
    held[0] = held[1] = -1
    for row in loop(*share(task, images.tasks, images.batch * down.new)):
        above, below, downward = down.taps(row % down.new)
        first, last = (row // down.new * down.old + each for each in (above, below))
        for source in loop(first, (first if nearest else last) + 1):
            with when(held[source & 1] != source):
                held[source & 1] = source
                old, wide = (
                    x + source * across.old * channels,
                    images.scratch + (source & 1) * length,
                )
                for column, low, high, weight in across.all_taps():
                    a, b = old + low * channels, old + high * channels
                    _blend(a, None if nearest else b, weight, wide + column * channels, channels)
        for piece in loop(select(is_dense, as_int(1), across.new)):
            a, b = (images.scratch + ((i & 1) * length + piece * channels) for i in (first, last))
            target = y + (row * across.new + piece) * stride
            _blend(a, None if nearest else b, downward, target, select(is_dense, length, channels))


def _blend(a: Floats, b: Floats | None, weight: Float, y: Floats, length: Int) -> None:
    for place in places(length):
        y[place] = a[place] if b is None else fma(b[place] - a[place], weight, a[place])


@kernel(nearest=(True, False))
def resize_gradient(
    task: Int, images: Images, down: Axis, across: Axis, x: Floats, y: Floats, *, nearest: bool
) -> None:
    """The transpose, from x at the new size to y at the old."""
    channels, wide = images.channels, images.scratch
    length = across.new * channels
    for row in loop(*share(task, images.tasks, images.batch * down.old)):
        zero_floats(wide, length)
        for index, low, high, weight in down.all_taps():
            for tap, factor in _weighted(low, high, weight, nearest):
                with when(tap == row % down.old):
                    _add(x + (row // down.old * down.new + index) * length, factor, wide, length)
        target = y + row * across.old * channels
        zero_floats(target, across.old * channels)
        for index, low, high, weight in across.all_taps():
            for tap, factor in _weighted(low, high, weight, nearest):
                _add(wide + index * channels, factor, target + tap * channels, channels)


def _weighted(low: Int, high: Int, weight: Float, nearest: bool) -> list[tuple[Int, Float | int]]:
    return [(low, 1)] if nearest else [(low, 1 - weight), (high, weight)]


def _add(x: Floats, factor: Float | int, y: Floats, length: Int) -> None:
    for lanes in vectors(length):
        y[lanes] = fma(x[lanes], factor, y[lanes])


@kernel(transposed=(True, False))
def unpool(
    task: Int,
    tasks: Int,
    batch: Int,
    channels: Int,
    pooled: Int,
    pixels: Int,
    indices: Floats,
    x: Floats,
    y: Floats,
    status: Words,
    code: Int,
    *,
    transposed: bool,
) -> None:
    """Any pixel may be written, so a task takes all of some channels, by the cache line.

    At an index that is out of range, `code` and its position go to `status`, to end the run.
    """
    lines = (channels + 15) // 16
    start, end = share(task, tasks, batch * lines)
    for item in loop(start // lines, (end + lines - 1) // lines):
        first, last = maximum(start - item * lines, 0) * 16, (end - item * lines) * 16
        for pixel in loop(item * pooled, (item + 1) * pooled):
            for channel in loop(first, minimum(last, channels)):
                position = pixel * channels + channel
                index = indices[position]
                whole = select((index >= 0) & (index < 2.0**31), index, 2.0**31).to_int()
                for is_inside in either(whole < pixels):
                    place = (item * pixels + whole) * channels + channel
                    if not is_inside:
                        status[1], status[0] = position, code
                    elif transposed:
                        y[position] = x[place]
                    else:
                        y[place] = x[position]
