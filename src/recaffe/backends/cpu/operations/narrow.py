"""The ops that read or write narrow values. All take any distance between pixels."""

import math
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.jit.narrow import itemsize
from recaffe.backends.cpu.kernels.narrow_maps import Code
from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.programs import narrow_maps, narrow_products, narrow_stencils
from recaffe.backends.cpu.programs.maps import operand_names
from recaffe.backends.cpu.programs.moves import numbered
from recaffe.backends.cpu.programs.narrow_maps import Ending
from recaffe.backends.cpu.programs.narrow_products import Images, Panels
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, RESULT, Formula
from recaffe.schedule.values import BYTE, Value

_AS_IT_IS = Formula.of(RESULT)


def _ending(formula: Formula | None, y: Value, b: Binding) -> tuple[Ending, dict[str, Any]]:
    formula, shape = formula or _AS_IT_IS, b.shapes[y]
    values, channels = (*formula.operands, y), shape[1] if len(shape) > 1 else 1
    code = Code(formula.steps, formula.spans, tuple([x.dtype for x in values]), False)
    strides = tuple([b.pixel_stride(x) if x in b.placement.parts else channels for x in values])
    operands = dict(zip(operand_names(len(formula.spans)), formula.operands, strict=True))
    return Ending(code, formula.numbers, strides, math.prod(shape[2:]), channels), operands | {
        "y": y
    }


def _images(op: Any, b: Binding) -> Images:
    (batch, channels, *sizes), missing = b.shapes[op.x], 4 - op.x.rank
    ones = (1,) * missing
    kernel, stride, pad, dilation = op.window
    window = Window(ones + kernel, ones + stride, (0,) * missing + pad, ones + dilation)
    pixel = b.pixel_stride(op.x) * itemsize(op.x.dtype)
    return Images(batch, channels, (*ones, *sizes), ones + b.shapes[op.y][2:], window, pixel)


def map_(op: ops.Map, b: Binding) -> None:
    if count := b.count(op.y):
        (ending, operands), spans = _ending(op.formula, op.y, b), op.formula.spans
        has_parts = not b.placement.parts.keys().isdisjoint((op.y, *op.formula.covering(FULL)))
        is_one_run = not (has_parts or CHANNEL in spans or ITEM_AND_CHANNEL in spans)
        b.launch(narrow_maps.map_blocks, ending, count, is_one_run, **operands)


def convolve(op: ops.NarrowConvolve, b: Binding) -> None:
    if not b.count(op.y):
        return
    images, (ending, operands) = _images(op, b), _ending(op.epilogue, op.y, b)
    shape, dtype, machine = b.shapes[op.weights], op.x.dtype, b.machine
    packing: Any
    key: tuple[Any, ...]
    if is_depthwise(shape, op.groups) and math.prod(shape[2:]) <= narrow_stencils.MOST_TAPS:
        packing = narrow_stencils.Stencils(shape, dtype, machine.target.width)
        key = narrow_stencils.depthwise, images, dtype, op.zero
    else:
        dot = machine.dots.bytes if dtype == BYTE else machine.dots.bfloats
        filters = shape, op.by_input, op.groups, op.zero
        packing = Panels.of(*filters, dot, images.outputs, machine.target)
        key = narrow_products.convolve, images, packing
    weights = b.derive(op.weights, packing, packing.pack)
    b.launch(*key, ending, x=op.x, weights=weights, **operands)


def pool(op: ops.MaxPool | ops.NarrowAverage, b: Binding) -> None:
    if not b.count(op.y):
        return
    images, averages = _images(op, b), isinstance(op, ops.NarrowAverage)
    if not averages and op.x.dtype == op.y.dtype == BYTE and op.epilogue is None:
        b.launch(narrow_stencils.max_pool_bytes, images, b.pixel_stride(op.y), x=op.x, y=op.y)
    else:
        ending, operands = _ending(op.epilogue, op.y, b)
        key = images, op.x.dtype, getattr(op, "zero", 0), averages, ending
        b.launch(narrow_stencils.pool_floats, *key, x=op.x, **operands)


def move(op: ops.Concat | ops.Slice | ops.Shuffle, b: Binding) -> None:
    """Along the channels."""
    parts, pieces, size = op.inputs, op.outputs, itemsize(op.inputs[0].dtype)
    if isinstance(op, ops.Concat) and any(b.placement.parts.get(x) is op for x in parts):
        starts = [sum(b.shapes[x][1] for x in parts[:index]) for index in range(len(parts))]
        for x, start in zip(parts, starts, strict=True):
            if b.placement.parts.get(x) is not op and b.count(x):
                channels, pixels = b.shapes[x][1], b.count(x) // b.shapes[x][1]
                sides = (((channels * size, b.pixel_stride(each) * size),) for each in (x, op.y))
                operands = {"part0": x, "piece0": b.at(op.y, start)}
                b.launch(narrow_maps.move_channels, pixels, 1, *sides, size, **operands)
    elif any(map(b.count, parts)):
        batch, _, *sizes = b.shapes[parts[0]]
        key = [
            tuple([(b.shapes[x][1] * size, b.pixel_stride(x) * size) for x in side])
            for side in (parts, pieces)
        ]
        names = *numbered("part", len(parts)), *numbered("piece", len(pieces))
        named = dict(zip(names, parts + pieces, strict=True))
        groups = op.groups if isinstance(op, ops.Shuffle) else 1
        b.launch(narrow_maps.move_channels, batch * math.prod(sizes), groups, *key, size, **named)


def copy(op: ops.Copy, b: Binding) -> None:
    """Between the two orders; nothing else needs one."""
    if b.count(op.x):
        batch, channels, *sizes = b.shapes[op.x]
        key = batch, channels, math.prod(sizes), b.is_channels_last(op.x), itemsize(op.x.dtype)
        b.launch(narrow_maps.reorder, *key, x=op.x, y=op.y)


OPERATIONS: dict[type[ops.Op], Callable[[Any, Binding], None]] = {
    ops.Map: map_,
    ops.NarrowConvolve: convolve,
    **dict.fromkeys((ops.MaxPool, ops.NarrowAverage), pool),
    **dict.fromkeys((ops.Concat, ops.Slice, ops.Shuffle), move),
    ops.Copy: copy,
}
