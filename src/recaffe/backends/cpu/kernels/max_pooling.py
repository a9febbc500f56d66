"""Max pooling that notes its winners, over two axes, and the gradient over any number."""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    lane_numbers,
    local_array,
    loop,
    maximum,
    minimum,
    select,
    vectors,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.values import (
    Floats,
    Int,
    Lanes,
    Offsets,
    Words,
    as_float,
    as_int,
    width,
)
from recaffe.backends.cpu.kernels.depthwise_gradient import Axis
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled
from recaffe.backends.cpu.kernels.stencil import LOWEST

#: The most vectors of channels that are pooled together.
VECTORS = 4
_LINE = 16


@kernel(count=range(VECTORS + 1))
def max_pool_rows(
    task: Int,
    cuts: Words,
    x: Floats,
    y: Floats,
    winners: Offsets,
    channels: Int,
    down: Axis,
    across: Axis,
    formula: Compiled,
    *,
    count: int,
) -> None:
    """The cuts count rows of y. There are at least `count` vectors of channels; 0 is for fewer than
    one. The last of them are moved back to end with the channels, so none needs a mask."""
    mask = None if count else lane_numbers() < channels
    size, x_row = max(count, 1) * width(), across.size * channels
    for row in loop(cuts[task], cuts[task + 1]):
        image = x + row // down.positions * down.size * x_row
        top, bottom = down.reach(row % down.positions)
        # The rows that the next windows add are asked for in order.
        asked = Variable(image + bottom * x_row)
        for column in loop(across.positions):
            left, right = across.reach(column)
            target = (row * across.positions + column) * channels
            for _ in loop(0, down.stride * across.stride * channels, _LINE):
                asked.value.prefetch(nearest=False)
                asked.value += _LINE
            for next_channel in loop(0, channels, size):
                first = maximum(minimum(next_channel, channels - size), 0)
                group = [Lanes(first + start, mask) for start in range(0, size, width())]
                largest = [Variable(as_float(LOWEST).splat()) for _ in group]
                chosen = [Variable(as_int(-1).splat()) for _ in group]
                for line in loop(top, bottom):
                    for pixel in loop(line * across.size + left, line * across.size + right):
                        for lanes, best, winner in zip(group, largest, chosen, strict=True):
                            value = (image + pixel * channels)[lanes]
                            winner.value = select(value > best.value, pixel, winner.value)
                            best.value = select(value > best.value, value, best.value)
                for lanes, best, winner in zip(group, largest, chosen, strict=True):
                    (y + target)[lanes], (winners + target)[lanes] = best.value, winner.value
        with when(formula.function != 0):
            length = across.positions * channels
            formula.apply(Block.dense(row * length, (row + 1) * length, channels), task)


@kernel()
def max_pool_gradient(
    task: Int,
    cuts: Words,
    dy: Floats,
    winners: Offsets,
    dx: Floats,
    channels: Int,
    down: Axis,
    pixels: Int,
    pooled: Int,
    formula: Compiled,
) -> None:
    """A *slab* is one index of the first spatial axis: `pixels` in dx, and `pooled` in dy.

    The cuts count slabs of dx. They are cleared just before the first window reaches them, and get
    their epilogue after the last. A winner outside those that are open is another task's.
    """
    slab = pixels * channels
    for item in loop(cuts[task] // down.size, (cuts[task + 1] + down.size - 1) // down.size):
        origin = item * down.size
        start, end = maximum(cuts[task] - origin, 0), minimum(cuts[task + 1] - origin, down.size)
        done, cleared = Variable(start), Variable(start)
        first = maximum(start + down.pad - down.kernel + down.stride, 0) // down.stride
        last = minimum((end + down.pad + down.stride - 1) // down.stride, down.positions)
        # One more turn finishes the slabs that no window reaches.
        for position in loop(minimum(first, last), last + 1):
            top = position * down.stride - down.pad
            finished = select(position < last, maximum(minimum(top, end), done.value), end)
            reached = maximum(maximum(minimum(top + down.kernel, end), finished), cleared.value)
            zero_floats(dx + (origin + cleared.value) * slab, (reached - cleared.value) * slab)
            with when((formula.function != 0) & (finished > done.value)):
                ends = (origin + done.value) * slab, (origin + finished) * slab
                formula.apply(Block.dense(*ends, channels), task)
            done.value, cleared.value = finished, reached
            with when((position < last) & (reached > finished)):
                source = (item * down.positions + position) * pooled * channels
                ahead = dx + (origin + reached) * slab
                open_pixels = finished * pixels, reached * pixels
                target = dx + origin * slab
                pace = (down.stride * slab + pooled - 1) // pooled
                for pixel in loop(pooled):
                    for line in loop(pixel * pace, (pixel + 1) * pace, _LINE):
                        ahead.prefetch(line, nearest=False)
                    at = source + pixel * channels
                    _scatter(dy + at, winners + at, target, channels, *open_pixels)


def _scatter(dy: Floats, winners: Offsets, dx: Floats, channels: Int, low: Int, high: Int) -> None:
    """One pixel of dy. What is not for the pixels from `low` to `high` becomes an addition of 0."""
    places, terms = local_array(Offsets, width()), local_array(Floats, width())
    for lanes in vectors(channels):
        pixel = winners.vector(lanes)
        is_open = (pixel >= low) & (pixel < high)
        places[Lanes(0)] = select(is_open, pixel, low) * channels + lane_numbers()
        terms[Lanes(0)] = select(is_open, dy[lanes], 0)
        target = dx + lanes.start
        if lanes.mask is not None:
            for lane in loop(channels - lanes.start):
                target[places[lane]] += terms[lane]
            continue
        # No two lanes have one place, so their loads need not wait for each other's stores.
        for group in range(0, width(), 4):
            offsets = [places[group + lane] for lane in range(4)]
            sums = [target[offset] + terms[group + lane] for lane, offset in enumerate(offsets)]
            for offset, total in zip(offsets, sums, strict=True):
                target[offset] = total
