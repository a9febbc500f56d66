"""Copying an image into a border of zeros."""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import Variable, copy_floats, loop, select, zero_floats
from recaffe.backends.cpu.jit.values import Floats, Int, Words, as_int


@kernel()
def pad_image(
    task: Int, cuts: Words, axes: Words, rank: Int, x: Floats, y: Floats, pixel: Int, step: Int
) -> None:
    """The cuts count rows of y. Each axis, the last first, is: x's size, zeros before, y's size.

    A pixel has `pixel` floats, and in y the next is `step` further on.
    """
    length, before, padded = axes.row(0, 3)
    for row in loop(cuts[task], cuts[task + 1]):
        rest, origin, stride = Variable(row), Variable(as_int(0)), Variable(length * pixel)
        count = Variable(length)
        for axis in loop(1, rank):
            size, low, whole = axes.row(axis, 3)
            index = rest.value % whole - low
            count.value = select((index >= 0) & (index < size), count.value, 0)
            origin.value += index * stride.value
            rest.value, stride.value = rest.value // whole, stride.value * size
        target, end = y + row * padded * step, before + count.value
        zero_floats(target, before * step)
        run = select(step == pixel, length, 1)
        for first in loop(0, count.value, run):
            source = x + (origin.value + first * pixel)
            copy_floats(source, target + (before + first) * step, run * pixel)
        zero_floats(target + end * step, (padded - end) * step)
