"""The choice of a kernel for a `Map`, by how its values lie."""

import math

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.operations import maps
from recaffe.backends.cpu.programs import strided_maps
from recaffe.backends.cpu.programs.maps import Form, operand_names
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL
from recaffe.schedule.values import FLOAT


def map_(op: ops.Map, b: Binding) -> None:
    formula, shape, parts = op.formula, b.shapes[op.y], b.placement.parts
    is_strided = op.y in parts or any(value in parts for value in op.inputs)
    has_planes = (
        (CHANNEL in formula.spans or ITEM_AND_CHANNEL in formula.spans)
        and (shape[1] == 1 or not b.is_channels_last(op.y))
        and math.prod(shape[2:]) > 1
        and all(value.dtype == FLOAT for value in op.inputs)
    )
    if not (is_strided or has_planes):
        maps.map_(op, b)
    elif count := b.count(op.y):
        form = Form((formula.steps, formula.spans), formula.numbers)
        operands = dict(zip(operand_names(len(op.inputs)), formula.operands, strict=True))
        if is_strided:
            pairs = zip((*formula.operands, op.y), (*formula.spans, FULL), strict=True)
            strides = tuple([b.pixel_stride(value) if span == FULL else 0 for value, span in pairs])
            key = form, count // shape[1], shape[1], strides
            b.launch(strided_maps.map_pixels, *key, y=op.y, **operands)
        else:
            sizes = count, shape[1], math.prod(shape[2:])
            b.launch(strided_maps.map_planes, form, *sizes, y=op.y, **operands)
