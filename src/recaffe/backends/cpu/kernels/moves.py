"""Kernels that only move numbers: padding and transposition."""

from typing import Any

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    copy_floats,
    either,
    first_lanes,
    loop,
    maximum,
    minimum,
    when,
    zero_floats,
)
from recaffe.backends.cpu.jit.shuffles import transposed
from recaffe.backends.cpu.jit.values import Floats, Int, Lanes, Words, as_int, width


@kernel()
def pad_rows(
    task: Int,
    cuts: Words,
    origins: Words,
    x: Floats,
    y: Floats,
    row_length: Int,
    before: Int,
    pieces: Int,
    piece_length: Int,
    piece_stride: Int,
) -> None:
    """Fill each row of y with zeros around the pieces at `origins[row]` of x, if that is not -1."""
    for row in loop(cuts[task], cuts[task + 1]):
        target, origin = y + row * row_length, origins[row]
        for inside in either(origin >= 0):
            if not inside:
                zero_floats(target, row_length)
                continue
            end = before + pieces * piece_stride
            zero_floats(target, before)
            for piece in loop(pieces):
                source = x + (origin + piece * piece_length)
                copy_floats(source, target + (before + piece * piece_stride), piece_length)
            zero_floats(target + end, row_length - end)


@kernel()
def transpose(
    task: Int, cuts: Words, matrices: Words, x: Floats, x_stride: Int, y: Floats, y_stride: Int
) -> None:
    """y[j, i] = x[i, j] for matrices given as: offset in x, offset in y, rows and columns of x."""
    for index in loop(cuts[task], cuts[task + 1]):
        x_offset, y_offset, rows, columns = matrices.row(index, 4)
        transpose_block(x + x_offset, x_stride, y + y_offset, y_stride, rows, columns)


def transpose_block(
    x: Floats, x_stride: Any, y: Floats, y_stride: Any, rows: Int, columns: Int
) -> None:
    """y[j, i] = x[i, j]. The last squares overlap those before, if there are any."""
    size = width()
    for top in loop(0, rows, size):
        for left in loop(0, columns, size):
            i = maximum(minimum(top, rows - size), 0)
            j = maximum(minimum(left, columns - size), 0)
            source, target = x + (i * x_stride + j), y + (j * y_stride + i)
            for whole in either((rows >= size) & (columns >= size)):
                if whole:
                    square = [source[Lanes(row * x_stride)] for row in range(size)]
                    for row, vector in enumerate(transposed(square)):
                        target[Lanes(row * y_stride)] = vector
                    continue
                across, down = first_lanes(columns), first_lanes(rows)
                starts = [minimum(as_int(row), rows - 1) * x_stride for row in range(size)]
                square = [source[Lanes(start, across)] for start in starts]
                for row, vector in enumerate(transposed(square)):
                    with when(row < columns):
                        target[Lanes(row * y_stride, down)] = vector
