"""The choice of a kernel for a `Map`, by how its values lie."""

import math
import operator
from collections.abc import Sequence

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.operations import maps
from recaffe.backends.cpu.passes.crops import CroppingMap
from recaffe.backends.cpu.programs import strided_maps
from recaffe.backends.cpu.programs.maps import Form, operand_names
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL
from recaffe.schedule.values import FLOAT, Shape, Value


def map_(op: ops.Map, b: Binding) -> None:
    shape, spans, parts = b.shapes[op.y], op.formula.spans, b.placement.parts
    if op.y in parts or not parts.keys().isdisjoint(op.inputs):
        _on_pixels(op, [None] * len(spans), b)
    elif (
        (CHANNEL in spans or ITEM_AND_CHANNEL in spans)
        and (shape[1] == 1 or not b.is_channels_last(op.y))
        and (pixels := math.prod(shape[2:])) > 1
        and all(value.dtype == FLOAT for value in op.inputs)
    ):
        if count := b.count(op.y):
            key = _form(op), count, shape[1], pixels
            b.launch(strided_maps.map_planes, *key, y=op.y, **_named(op.formula.operands))
    else:
        maps.map_(op, b)


def cropping_map(op: CroppingMap, b: Binding) -> None:
    _on_pixels(op, op.starts, b)


def _on_pixels(op: ops.Map, boxes: Sequence[Shape | None], b: Binding) -> None:
    if not b.count(op.y):
        return
    batch, channels, rows, *others = b.shapes[op.y]
    operands: list[Value | At] = list(op.formula.operands)
    strides: list[int] = []
    for index, (x, span) in enumerate(zip(op.formula.operands, op.formula.spans, strict=True)):
        strides += _strides(x, b) if span == FULL else (channels * (span == ITEM_AND_CHANNEL), 0, 0)
        if starts := boxes[index]:
            operands[index] = b.at(x, sum(map(operator.mul, starts, b.strides(x))))
    key = _form(op), (batch, rows, math.prod(others), channels), (*strides, *_strides(op.y, b))
    b.launch(strided_maps.map_pixels, *key, y=op.y, **_named(operands))


def _strides(x: Value, b: Binding) -> tuple[int, int, int]:
    """Between items, rows and pixels."""
    shape, pixel = b.shapes[x], b.pixel_stride(x)
    row = math.prod(shape[3:]) * pixel
    return shape[2] * row, row, pixel


def _form(op: ops.Map) -> Form:
    return Form((op.formula.steps, op.formula.spans), op.formula.numbers)


def _named(operands: Sequence[Value | At]) -> dict[str, Value | At]:
    return dict(zip(operand_names(len(operands)), operands, strict=True))
