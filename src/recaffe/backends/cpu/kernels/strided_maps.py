"""Formulas on arrays that are not dense and channels-last: planes, crops and a Concat's parts."""

from collections.abc import Callable
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.language import loop, maximum, minimum, vectors
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Words
from recaffe.backends.cpu.kernels.functions import FUNCTIONS
from recaffe.backends.cpu.kernels.maps import Code, Leaves
from recaffe.backends.cpu.kernels.strided import overlapping, share
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, SCALAR, evaluate

#: The hardware fetches too little ahead where a pixel is only part of a run of memory.
_PIXELS_AHEAD = 8


def _opened(leaves: Leaves, code: Code) -> tuple[list[tuple[Floats, str]], Callable[..., Float]]:
    """Each operand's array and span, and the formula as a function of the operands."""
    steps, spans = code
    count = sum(step[0] == "number" for step in steps)
    numbers = [leaves.numbers[index].splat() for index in range(count)]

    def formula(operands: list[Float]) -> Float:
        return evaluate(steps, lambda name, *given: FUNCTIONS[name](*given), operands, numbers)

    return [(Floats.at(leaves.addresses[index]), span) for index, span in enumerate(spans)], formula


def map_planes(
    task: Int,
    tasks: Int,
    count: Int,
    channels: Int,
    pixels: Int,
    y: Floats,
    leaves: Leaves,
    *,
    code: Code,
) -> None:
    """y = formula, for `count` floats in Caffe's order."""
    arrays, formula = _opened(leaves, code)
    start, end = (minimum(line * 16, count) for line in share(task, tasks, (count + 15) // 16))
    for plane in loop(start // pixels, (end + pixels - 1) // pixels):
        indices = {CHANNEL: plane % channels, ITEM_AND_CHANNEL: plane}
        shared: list[Any] = [
            None if span == FULL else array[indices.get(span, 0)].splat() for array, span in arrays
        ]
        for lanes in vectors(maximum(start, plane * pixels), minimum(end, (plane + 1) * pixels)):
            pairs = zip(arrays, shared, strict=True)
            y[lanes] = formula([x[lanes] if span == FULL else own for (x, span), own in pairs])


class Image(NamedTuple):
    batch: Int
    rows: Int
    columns: Int
    channels: Int


def map_pixels(
    task: Int, tasks: Int, image: Image, strides: Words, y: Floats, leaves: Leaves, *, code: Code
) -> None:
    """y = formula, channels-last. No operand lies where y does.

    `strides` has the distances between items, rows and pixels, for each operand and then for y.
    """
    arrays, formula = _opened(leaves, code)
    arrays.append((y, FULL))
    steps = [strides.row(index, 3) for index in range(len(arrays))]
    for row in loop(*share(task, tasks, image.batch * image.rows)):
        item, own_row = row // image.rows, row % image.rows
        for column in loop(image.columns):
            *sources, (target, _) = (
                (x + (item * a + own_row * b + column * c), span)
                for (x, span), (a, b, c) in zip(arrays, steps, strict=True)
            )
            for lanes in overlapping(image.channels):
                for (x, span), (*_, step) in zip((*sources, (target, FULL)), steps, strict=True):
                    if span == FULL:
                        x.prefetch(_PIXELS_AHEAD * step + lanes.start)
                operands = [x[0].splat() if span == SCALAR else x[lanes] for x, span in sources]
                target[lanes] = formula(operands)
