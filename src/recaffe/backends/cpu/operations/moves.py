"""Ops that only move numbers. Most are one stage of copies between strided arrays."""

import math
import operator

import numpy as np

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.operations.maps import clear
from recaffe.backends.cpu.programs import labels, moves
from recaffe.backends.cpu.programs import resize as resizing
from recaffe.backends.cpu.programs.common import dense_strides
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value

_STRIDE = operator.itemgetter(1)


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
    _join(op, op.y, op.parts, b)


def slice_(op: ops.Slice, b: Binding) -> None:
    _join(op, op.x, op.pieces, b)


def _join(op: ops.Concat | ops.Slice, whole: Value, parts: ops.Values, b: Binding) -> None:
    if not b.count(whole):
        return
    holders, rows, moved = b.placement.parts, _row_count(whole, op.axis, b), []
    for part in parts:
        length, stride = _rows(part, op.axis, rows, b)
        moved.append((length, 0 if part in holders and holders[part].y is whole else stride))
    if any(map(_STRIDE, moved)):
        key = rows, _rows(whole, op.axis, rows, b), tuple(moved), type(op) is ops.Slice
        b.launch(moves.concat, *key, whole=whole, **_named("part", parts))


def shuffle(op: ops.Shuffle, b: Binding) -> None:
    if any(map(b.count, op.parts)):
        rows = _row_count(op.parts[0], 1, b)
        sides = (tuple([_rows(x, 1, rows, b) for x in side]) for side in (op.parts, op.pieces))
        operands = _named("part", op.parts) | _named("piece", op.pieces)
        b.launch(moves.shuffle, rows, op.groups, *sides, **operands)


def tile(op: ops.Tile, b: Binding) -> None:
    if count := b.count(op.x):
        rows = _row_count(op.x, op.axis, b)
        length = count // rows
        strides = length * op.tiles, length, 1
        _copy(b, (rows, op.tiles, length), op.x, (length, 0, 1), op.y, strides)


def _row_count(x: Value, axis: int, b: Binding) -> int:
    """How often an axis comes round in memory."""
    shape = b.shapes[x]
    if axis and b.is_channels_last(x):
        return shape[0] * math.prod(shape[2:] if axis == 1 else shape[2:axis])
    return math.prod(shape[:axis])


def _rows(x: Value, axis: int, rows: int, b: Binding) -> moves.Rows:
    length = b.count(x) // rows
    return length, b.pixel_stride(x) if axis == 1 and b.is_channels_last(x) else length


def _named(stem: str, values: ops.Values) -> dict[str, Value]:
    return dict(zip(moves.numbered(stem, len(values)), values, strict=True))


def resize(op: ops.Resize, b: Binding) -> None:
    if not b.count(op.x):
        clear(op.y, b)
    elif b.count(op.y):
        old, new = (b.shapes[each] for each in (op.x, op.y)[:: -1 if op.transposed else 1])
        is_last = b.is_channels_last(op.y)
        images = old[:2] if is_last else (old[0] * old[1], 1)
        key = old[2:], new[2:], op.nearest, op.transposed, b.pixel_stride(op.y) if is_last else 1
        b.launch(resizing.resize, *images, *key, x=op.x, y=op.y)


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
    _copy(b, shape, op.x, tuple(x_strides[axis] for axis in op.order), op.y, dense_strides(shape))


def unpool(op: ops.Unpool, b: Binding) -> None:
    if not op.transposed:
        clear(op.y, b)
    if b.count(op.x):
        image = b.shapes[op.values if op.transposed else op.y]
        sizes = math.prod(b.shapes[op.x][2:]), math.prod(image[2:])
        operands = {"indices": op.x, "x": op.values, "y": op.y}
        b.launch(resizing.unpool, *image[:2], *sizes, op.transposed, **operands, **b.status())


def lookup(op: ops.Lookup, b: Binding) -> None:
    if b.count(op.y):
        key = b.count(op.indices), *b.shapes[op.table], False
        b.launch(labels.look_up, *key, indices=op.indices, x=op.table, y=op.y)


def lookup_gradient(op: ops.LookupGradient, b: Binding) -> None:
    if op.total is None:
        clear(op.y, b)
    if b.count(op.dy):
        key = b.count(op.indices), *b.shapes[op.y], True
        b.launch(labels.look_up, *key, indices=op.indices, x=op.dy, y=op.y)
