"""Ops that only move numbers. Each is one or more copies between strided arrays."""

import numpy as np

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.operations.maps import clear
from recaffe.backends.cpu.programs import moves
from recaffe.backends.cpu.programs.common import dense_strides
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value


def _copy(
    b: Binding, shape: Shape, x: Value | At, x_strides: Shape, y: Value | At, y_strides: Shape
) -> None:
    if 0 not in shape:
        b.launch(moves.copy, shape, x_strides, y_strides, x=x, y=y)


def copy(op: ops.Copy, b: Binding) -> None:
    if b.placement.orders[op.x] == b.placement.orders[op.y]:
        _copy(b, (b.size(op.x),), op.x, (1,), op.y, (1,))
    else:
        _copy(b, b.shapes[op.x], op.x, b.strides(op.x), op.y, b.strides(op.y))


def constant(op: ops.Constant, b: Binding) -> None:
    array = np.ascontiguousarray(op.array, np.float32)
    _copy(b, (array.size,), b.array(array), (1,), op.y, (1,))


def concat(op: ops.Concat, b: Binding) -> None:
    strides, start = b.strides(op.y), 0
    for part in op.parts:
        if part not in b.placement.parts:
            inside = b.at(op.y, start * strides[op.axis])
            _copy(b, b.shapes[part], part, b.strides(part), inside, strides)
        start += b.shapes[part][op.axis]


def crop(op: ops.Crop, b: Binding) -> None:
    whole, box = (op.y, op.x) if op.transposed else (op.x, op.y)
    strides = b.strides(whole)
    corner = b.at(whole, sum(start * step for start, step in zip(op.starts, strides, strict=True)))
    if op.transposed:
        clear(whole, b)
        _copy(b, b.shapes[box], box, b.strides(box), corner, strides)
    else:
        _copy(b, b.shapes[box], corner, strides, box, b.strides(box))


def permute(op: ops.Permute, b: Binding) -> None:
    view = b.shapes[op.x] if op.view is None else op.view
    shape = tuple(view[axis] for axis in op.order)
    x_strides = b.strides(op.x) if op.view is None else dense_strides(view)
    y_strides = dense_strides(shape)
    if op.shuffles_channels:
        x_strides, y_strides = _split(b.strides(op.x), view), _split(b.strides(op.y), shape)
    _copy(b, shape, op.x, tuple(x_strides[axis] for axis in op.order), op.y, y_strides)


def _split(strides: Shape, view: Shape) -> Shape:
    return strides[0], strides[1] * view[2], *strides[1:]
