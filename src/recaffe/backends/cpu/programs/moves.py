"""Copies between any two arrangements of an array."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from recaffe.backends.cpu.jit.program import Part, Program, Ref
from recaffe.backends.cpu.kernels import strided
from recaffe.backends.cpu.programs.common import LINE, dense_strides, round_up
from recaffe.schedule.values import Shape

#: An axis: its size, and its strides in x and in y.
_Axis = tuple[int, int, int]
#: An array of rows: how long they are, and how far apart.
Rows = tuple[int, int]
_NO_AXIS = (1, 0, 0)
#: About this many floats make a tile, and this many one that is transposed.
_TILE, _SQUARE_TILE = 1024, 4096
#: A matrix with a shorter side than this is not worth transposing in vectors.
_NARROW = 5


@functools.cache
def numbered(stem: str, count: int) -> tuple[str, ...]:
    """Names for the operands of a program that takes any number of them."""
    return tuple(f"{stem}{index}" for index in range(count))


def copy(program: Program, shape: Shape, x_strides: Shape, y_strides: Shape) -> None:
    """y = x, for arrays of one shape with these strides in elements."""
    x, y = program.operands("x", "y")
    _launch(program, x, y, shape, x_strides, y_strides)


def concat(program: Program, rows: int, whole: Rows, parts: tuple[Rows, ...], splits: bool) -> None:
    """Copy the parts side by side into the whole, or if it `splits` out of it, in one stage.

    A part with the stride 0 lies there already.
    """
    (joined,), refs = program.operands("whole"), program.operands(*numbered("part", len(parts)))
    _side_by_side(program, rows, joined, whole[1], refs, parts, splits)


def shuffle(
    program: Program, rows: int, groups: int, parts: tuple[Rows, ...], pieces: tuple[Rows, ...]
) -> None:
    """Join the parts' rows, interleave their `groups`, and cut them into the pieces."""
    xs = program.operands(*numbered("part", len(parts)))
    ys = program.operands(*numbered("piece", len(pieces)))
    channels = sum(length for length, _ in parts)
    if groups in strided.INTERLEAVED and _interleave(program, rows, groups, xs, parts, ys, pieces):
        return
    x, x_stride, y, y_stride, size = xs[0], parts[0][1], ys[0], pieces[0][1], channels // groups
    if len(parts) > 1:
        x, x_stride = program.scratch(rows * channels), channels
        _side_by_side(program, rows, x, channels, xs, parts, False)
    if len(pieces) > 1:
        y, y_stride = program.scratch(rows * channels), channels
    _launch(program, x, y, (rows, size, groups), (x_stride, 1, size), (y_stride, groups, 1))
    if len(pieces) > 1:
        _side_by_side(program, rows, y, channels, ys, pieces, True)


def _interleave(
    program: Program,
    rows: int,
    groups: int,
    xs: Sequence[Ref],
    parts: Sequence[Rows],
    ys: Sequence[Ref],
    pieces: Sequence[Rows],
) -> bool:
    """One stage does it all, if each piece takes the same run of each group, from one part."""
    starts = list(itertools.accumulate((length for length, _ in parts), initial=0))
    size, done, launched = starts[-1] // groups, 0, []
    tasks = program.task_count(rows * starts[-1], rows)
    for y, (channels, step) in zip(ys, pieces, strict=True):
        length, rest = divmod(channels, groups)
        if rest:
            return False
        sources: dict[str, Any] = dict.fromkeys(strided.Sources._fields)
        for group in range(groups if length else 0):
            first = group * size + done
            index = next(index for index, end in enumerate(starts[1:]) if first < end)
            if first + length > starts[index + 1]:
                return False
            sources[f"x{group}"] = xs[index].at(first - starts[index])
            sources[f"stride{group}"] = parts[index][1]
        arguments = {"tasks": tasks, "rows": rows, "length": length, "y": y, "step": step}
        launched.append(program.part(strided.interleave(groups), 1, xs=sources, **arguments))
        done += length
    program.launch_together(tasks, launched)
    return True


def _side_by_side(
    program: Program,
    rows: int,
    whole: Ref,
    whole_stride: int,
    refs: Sequence[Ref],
    parts: Sequence[Rows],
    splits: bool,
) -> None:
    floats = rows * sum([length for length, stride in parts if stride])
    tasks, launched, start = program.task_count(floats, floats // _TILE + 1), [], 0
    for ref, (length, stride) in zip(refs, parts, strict=True):
        if length and stride:
            x, y = (whole.at(start), ref) if splits else (ref, whole.at(start))
            down = (rows, whole_stride, stride) if splits else (rows, stride, whole_stride)
            launched.append(_part(program, tasks, x, y, [down, (length, 1, 1)]))
        start += length
    if launched:
        program.launch_together(tasks, launched)


def _launch(
    program: Program, x: Ref, y: Ref, shape: Shape, x_strides: Shape, y_strides: Shape
) -> None:
    floats = math.prod(shape)
    tasks = program.task_count(floats, floats // _TILE + 1)
    axes = _merged(shape, x_strides, y_strides)
    program.launch_together(tasks, [_part(program, tasks, x, y, axes)])


def _part(program: Program, tasks: int, x: Ref, y: Ref, axes: list[_Axis]) -> Part:
    """The last axis, and the one that x runs along or else the one before, make the matrices."""
    across = axes.pop() if axes else (1, 1, 1)
    if across[1:] == (1, 1):
        kernel, down = strided.copy_runs(), axes.pop() if axes else _NO_AXIS
        wide = min(across[0], _TILE)
        tall = _TILE // wide
    else:
        along_x = next((index for index, axis in enumerate(axes) if axis[1] == 1), -1)
        down = axes.pop(along_x) if axes else _NO_AXIS
        if down[1] == across[2] == 1 and min(down[0], across[0]) >= _NARROW:
            kernel, down, across = strided.copy_squares(), across, down
            tall = min(down[0], max(64, round_up(_SQUARE_TILE // across[0], LINE)))
            wide = max(64, round_up(_SQUARE_TILE // tall, LINE))
        else:
            kernel, (down, across) = strided.copy_elements(), sorted((down, across))
            wide = min(across[0], _TILE // 4)
            tall = _TILE // wide
    (rows, x_stride, y_stride), (columns, x_step, y_step) = down, across
    count = -(-rows // tall) * -(-columns // wide)
    for axis in axes:
        count *= axis[0]
    tiles = {
        "tasks": tasks,
        "total": count,
        "outer": sum(axes[::-1], ()) or None,
        "rank": len(axes),
        "rows": rows,
        "tall": tall,
        "x_stride": x_stride,
        "y_stride": y_stride,
        "columns": columns,
        "wide": wide,
        "x_step": x_step,
        "y_step": y_step,
    }
    return program.part(kernel, 1, tiles=tiles, x=x, y=y)


def _merged(shape: Shape, x_strides: Shape, y_strides: Shape) -> list[_Axis]:
    """The axes in y's order, with neighbours joined wherever both arrays allow it."""
    axes: list[_Axis] = []
    for y_stride, size, x_stride in sorted(zip(y_strides, shape, x_strides, strict=True))[::-1]:
        if size != 1:
            if axes and axes[-1][1:] == (size * x_stride, size * y_stride):
                size *= axes.pop()[0]
            axes.append((size, x_stride, y_stride))
    return axes


def strides_of(shape: Shape, channels_last: bool, pixel_stride: int = 0) -> Shape:
    """Of an array in Caffe's order, or with the channels last and perhaps among others."""
    if not channels_last:
        return dense_strides(shape)
    pixel = pixel_stride or shape[1]
    return (math.prod(shape[2:]) * pixel, 1, *dense_strides(shape[2:], pixel))
