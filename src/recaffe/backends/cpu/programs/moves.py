"""Copies between any two arrangements of an array."""

import math

import numpy as np

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.programs import common
from recaffe.backends.cpu.programs.common import LINE, outer_sum, table
from recaffe.schedule.values import Shape

#: An axis: its size, and its strides in x and in y.
_Axis = tuple[int, int, int]
_MOST_PICKS = 4096


def copy(program: Program, shape: Shape, x_strides: Shape, y_strides: Shape) -> None:
    """y = x, for arrays of one shape with these strides in elements."""
    x, y = program.operands("x", "y")
    axes = _merged(shape, x_strides, y_strides)
    if not axes or axes[-1][2] != 1:
        axes.append((1, 1, 1))
    *outer, (length, step, _) = axes
    if step == 1 and len(outer) <= 1:
        rows, x_stride, y_stride = outer[0] if outer else (1, 0, 0)
        common.copy_rows(program, x, x_stride, y, y_stride, rows, length)
    elif _is_transposition(outer, length):
        batch, columns = outer[0][0] if len(outer) == 2 else 1, outer[-1][0]
        common.transpose(program, x, step, y, batch, length, columns)
    else:
        picks = None if step == 1 else np.arange(length) * step
        # Short rows are joined, as a table can follow any pattern.
        while picks is not None and outer and outer[-1][2] == len(picks) < 4 * LINE:
            if len(picks) * outer[-1][0] > _MOST_PICKS:
                break
            size, step, _ = outer.pop()
            picks = outer_sum([np.arange(size) * step, picks])
        rows, x_stride, y_stride = outer.pop() if outer else (1, 0, 0)
        sides = (outer_sum(np.arange(axis[0]) * axis[side] for axis in outer) for side in (1, 2))
        length = length if picks is None else len(picks)
        common.copy_blocks(program, x, x_stride, y, y_stride, table(*sides), rows, length, picks)


def _merged(shape: Shape, x_strides: Shape, y_strides: Shape) -> list[_Axis]:
    """The axes in y's order, with neighbours joined wherever both arrays allow it."""
    axes: list[_Axis] = []
    given = [axis for axis in zip(shape, x_strides, y_strides, strict=True) if axis[0] != 1]
    for size, x_stride, y_stride in sorted(given, key=lambda axis: -axis[2]):
        if axes and axes[-1][1:] == (size * x_stride, size * y_stride):
            size *= axes.pop()[0]
        axes.append((size, x_stride, y_stride))
    return axes


def _is_transposition(outer: list[_Axis], rows: int) -> bool:
    """Whether it is a batch of dense matrices, each of which is transposed."""
    if not 1 <= len(outer) <= 2 or outer[-1][1:] != (1, rows):
        return False
    size = rows * outer[-1][0]
    return size >= 4 * LINE * LINE and all(axis[1:] == (size, size) for axis in outer[:-1])


def strides_of(shape: Shape, channels_last: bool, pixel_stride: int = 0) -> Shape:
    """Of an array in Caffe's order, or with the channels last and perhaps among others."""
    if not channels_last:
        return common.dense_strides(shape)
    pixel = pixel_stride or shape[1]
    return (math.prod(shape[2:]) * pixel, 1, *common.dense_strides(shape[2:], pixel))
