"""The loops over pixels. Each runs on the thread that calls it, without the interpreter's lock.

Pixels are float32, and hold whole numbers if they stand for bytes. OpenCV's fixed-point sums all
fit in 24 bits, so floats give them exactly. Nothing here is a fused multiply-add, and so every
instruction set gives the same bits.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from recaffe.backends.compiling import why_no_kernels
from recaffe.backends.cpu.jit.compiler import Body, address_of
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    either,
    loop,
    maximum,
    minimum,
    select,
    vectors,
    when,
    zeros,
)
from recaffe.backends.cpu.jit.target import host_target
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Offsets, Words, as_float
from recaffe.data.augment import plain
from recaffe.data.augment.plain import AS_BILINEAR, AS_BYTES

_ROUNDER = 1.5 * 2**23  # a sum with this has no fraction


def run(kernel: Body, *arguments: int | np.ndarray) -> None:
    """Call a kernel with numbers and contiguous arrays, which it trusts."""
    if why_no_kernels():
        getattr(plain, kernel.__name__)(*arguments)
        return
    words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
    _compiled(kernel)((ctypes.c_int64 * len(words))(*words), 0, 0, 0)


@functools.cache
def _compiled(kernel: Body) -> Callable[..., None]:
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, *[ctypes.c_int64] * 3)
    return prototype(address_of(kernel.__name__, kernel, host_target()))


def _rounded(x: Float) -> Float:
    return (x + _ROUNDER) - _ROUNDER


def _byte(x: Float) -> Float:
    return _rounded(minimum(maximum(x, 0.0), 255.0))


def adjust_values(arguments: Int, *_: Int) -> None:
    """x = byte(x * factor + term). Arguments: x, its length, [factor, term]."""
    address, count, change = Words.at(arguments).row(0, 3)
    x, factor, term = Floats.at(address), Floats.at(change)[0], Floats.at(change)[1]
    for lanes in vectors(count):
        x[lanes] = _byte(x[lanes] * factor + term)


def adjust_hsv(arguments: Int, *_: Int) -> None:
    """To 8-bit HSV and back, with saturation * factor and hue + turn.

    Arguments: three planes in BGR order, the length of one, [factor, turn].
    """
    address, count, change = Words.at(arguments).row(0, 3)
    factor, turn = Floats.at(change)[0], Floats.at(change)[1]
    planes = [Floats.at(address) + count * channel for channel in range(3)]
    for lanes in vectors(count):
        hue, saturation, value = _to_hsv(*(plane[lanes] for plane in planes))
        sixths = _byte(hue + turn) * (1 / 30)
        sixths = select(sixths < 6.0, sixths, sixths - 6.0)
        chroma = value * _byte(saturation * factor) * (1 / 255)
        for plane, start in zip(planes, (1.0, 3.0, 5.0), strict=True):
            place = sixths + start
            place = select(place < 6.0, place, place - 6.0)
            missing = minimum(maximum(minimum(place, 4.0 - place), 0.0), 1.0)
            plane[lanes] = _rounded(value - chroma * missing)


def _to_hsv(blue: Float, green: Float, red: Float) -> tuple[Float, Float, Float]:
    def quotient(numerator: Float, unit: float, denominator: Float) -> Float:
        """numerator * unit / denominator, through a reciprocal of 12 bits. Halves go up."""
        reciprocal = _rounded(unit * 4096 / maximum(denominator, 1.0))
        return _rounded((numerator * reciprocal + 0.5) * (1 / 4096))

    value = maximum(maximum(blue, green), red)
    spread = value - minimum(minimum(blue, green), red)
    from_others = select(value == green, blue - red + 2.0 * spread, red - green + 4.0 * spread)
    hue = quotient(select(value == red, green - blue, from_others), 30.0, spread)
    return select(hue < 0.0, hue + 180.0, hue), quotient(spread, 255.0, value), value


def resample_columns(arguments: Int, *_: Int) -> None:
    """y[row, column] = sum over taps of x[row, index[column, tap]] * weight[column, tap].

    Arguments: x, y, index, weight, rows, the width of x, the width of y, taps.
    """
    *addresses, rows, length, columns, taps = Words.at(arguments).row(0, 8)
    x, y, index, weight = _pointers(addresses)
    for first, count in blocks(0, rows, 4):
        sources = [x + (first + row) * length for row in range(count)]
        for column in loop(columns):
            totals = [Variable(as_float(0)) for _ in sources]
            for tap in loop(column * taps, (column + 1) * taps):
                place, share = index[tap], weight[tap]
                for total, source in zip(totals, sources, strict=True):
                    total.value += source[place] * share
            for row, total in enumerate(totals):
                y[(first + row) * columns + column] = total.value


def resample_rows(arguments: Int, *_: Int) -> None:
    """y[plane, row] = sum over taps of x[plane, index[row, tap]] * weight[row, tap].

    Arguments: x, y, index, weight, planes, the height of x, the height of y, width, taps, ending.
    """
    *addresses, planes, length, rows, columns, taps, ending = Words.at(arguments).row(0, 10)
    x, y, index, weight = _pointers(addresses)
    for plane in loop(planes):
        source = x + plane * length * columns
        for row in loop(rows):
            target = y + (plane * rows + row) * columns
            for is_bilinear in either(ending == AS_BILINEAR):
                if is_bilinear:
                    _blend_two(source, target, index + row * 2, weight + row * 2, columns)
                    continue
                for lanes in vectors(columns):
                    total = Variable(zeros())
                    for tap in loop(row * taps, (row + 1) * taps):
                        total.value += (source + index[tap] * columns)[lanes] * weight[tap]
                    with when(ending == AS_BYTES):
                        total.value = _byte(total.value)
                    target[lanes] = total.value


def _blend_two(source: Floats, target: Floats, index: Offsets, weight: Floats, count: Int) -> None:
    """Each row keeps 7 bits of fraction and each product 2, before the sum is rounded."""
    rows = [(source + index[tap] * count, (weight[tap] * 2048.0).to_int()) for tap in range(2)]
    for lanes in vectors(count):
        upper, lower = (((row[lanes] * 128.0).to_int() * share) >> 16 for row, share in rows)
        target[lanes] = ((upper + lower + 2) >> 2).to_float()


def _pointers(addresses: list[Int]) -> tuple[Any, ...]:
    kinds = (Floats, Floats, Offsets, Floats)
    return tuple(kind.at(address) for kind, address in zip(kinds, addresses, strict=True))
