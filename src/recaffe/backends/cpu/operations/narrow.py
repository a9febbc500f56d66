"""The ops that read or write bytes. All take any distance between pixels."""

import math
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.jit.dots import PAIRS
from recaffe.backends.cpu.kernels.narrow_maps import Code
from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.programs import (
    narrow_maps,
    narrow_products,
    narrow_stencils,
    narrow_winograd,
)
from recaffe.backends.cpu.programs.maps import operand_names
from recaffe.backends.cpu.programs.moves import numbered
from recaffe.backends.cpu.programs.narrow_maps import Ending
from recaffe.backends.cpu.programs.narrow_products import Images, Panels
from recaffe.backends.cpu.programs.narrow_stencils import Stencils
from recaffe.backends.cpu.programs.narrow_winograd import Transformed
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, RESULT, Formula
from recaffe.schedule.values import Shape, Value

_AS_IT_IS = Formula.of(RESULT)
#: A picture's levels are spread evenly, so most of its pairs would saturate.
_PICTURE_CHANNELS = 4


def _ending(formula: Formula | None, y: Value, b: Binding) -> tuple[Ending, dict[str, Any]]:
    formula, shape = formula or _AS_IT_IS, b.shapes[y]
    values, channels = (*formula.operands, y), shape[1] if len(shape) > 1 else 1
    code = Code(formula.steps, formula.spans, tuple([x.dtype for x in values]))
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
    pixel = b.pixel_stride(op.x)
    return Images(batch, channels, (*ones, *sizes), ones + b.shapes[op.y][2:], window, pixel)


def map_(op: ops.Map, b: Binding) -> None:
    if count := b.count(op.y):
        (ending, operands), spans = _ending(op.formula, op.y, b), op.formula.spans
        has_parts = not b.placement.parts.keys().isdisjoint((op.y, *op.formula.covering(FULL)))
        if not (has_parts or CHANNEL in spans or ITEM_AND_CHANNEL in spans):
            b.launch(narrow_maps.map_runs, ending, count, count, **operands)
        elif op.y.rank > 2 and not b.is_channels_last(op.y):
            b.launch(narrow_maps.map_runs, ending, count, ending.pixels_per_item, **operands)
        else:
            b.launch(narrow_maps.map_pixels, ending, count, **operands)


def convolve(op: ops.NarrowConvolve, b: Binding) -> None:
    if not b.count(op.y):
        return
    images, (ending, operands) = _images(op, b), _ending(op.epilogue, op.y, b)
    packing, build = _method(op, b.shapes[op.weights], images, b.machine)
    weights = b.derive(op.weights, packing, packing.pack)
    b.launch(build, images, packing, ending, x=op.x, weights=weights, **operands)


def _method(
    op: ops.NarrowConvolve, shape: Shape, images: Images, machine: Machine
) -> tuple[Any, Callable[..., None]]:
    """How the weights are packed, and the program that reads them."""
    dots, target = machine.dots, machine.target
    if is_depthwise(shape, op.groups) and math.prod(shape[2:]) <= narrow_stencils.MOST_TAPS:
        return Stencils(shape, op.zero, target.width), narrow_stencils.depthwise
    if narrow_winograd.fits(op.window) and narrow_winograd.pays(images, shape, dots, target.width):
        return Transformed.of(
            shape, op.groups, op.zero, dots.shorts, target
        ), narrow_winograd.convolve
    dot = dots.bytes
    if dot.factors == PAIRS and images.channels <= _PICTURE_CHANNELS:
        dot = dots.shorts
    return Panels.of(shape, op.by_input, op.groups, op.zero, dot, target), narrow_products.convolve


def max_pool(op: ops.MaxPool, b: Binding) -> None:
    if b.count(op.y):
        key = _images(op, b), b.pixel_stride(op.y)
        b.launch(narrow_stencils.max_pool_bytes, *key, x=op.x, y=op.y)


def average(op: ops.NarrowAverage, b: Binding) -> None:
    if b.count(op.y):
        ending, operands = _ending(op.epilogue, op.y, b)
        b.launch(narrow_stencils.average, _images(op, b), op.zero, ending, x=op.x, **operands)


def move(op: ops.Concat | ops.Slice | ops.Shuffle, b: Binding) -> None:
    """Along the channels."""
    parts, pieces = op.inputs, op.outputs
    if isinstance(op, ops.Concat) and any(b.placement.parts.get(x) is op for x in parts):
        starts = [sum(b.shapes[x][1] for x in parts[:index]) for index in range(len(parts))]
        for x, start in zip(parts, starts, strict=True):
            if b.placement.parts.get(x) is not op and b.count(x):
                channels, pixels = b.shapes[x][1], b.count(x) // b.shapes[x][1]
                sides = (((channels, b.pixel_stride(each)),) for each in (x, op.y))
                operands: dict[str, Any] = {"part0": x, "piece0": b.at(op.y, start)}
                b.launch(narrow_maps.move_channels, pixels, 1, *sides, **operands)
    elif any(map(b.count, parts)):
        batch, _, *sizes = b.shapes[parts[0]]
        key = [
            tuple([(b.shapes[x][1], b.pixel_stride(x)) for x in side]) for side in (parts, pieces)
        ]
        names = *numbered("part", len(parts)), *numbered("piece", len(pieces))
        named = dict(zip(names, parts + pieces, strict=True))
        groups = op.groups if isinstance(op, ops.Shuffle) else 1
        b.launch(narrow_maps.move_channels, batch * math.prod(sizes), groups, *key, **named)


def copy(op: ops.Copy, b: Binding) -> None:
    """Between the two orders; nothing else needs one."""
    if b.count(op.x):
        batch, channels, *sizes = b.shapes[op.x]
        key = batch, channels, math.prod(sizes), b.is_channels_last(op.x)
        b.launch(narrow_maps.reorder, *key, x=op.x, y=op.y)


OPERATIONS: dict[type[ops.Op], Callable[[Any, Binding], None]] = {
    ops.Map: map_,
    ops.NarrowConvolve: convolve,
    ops.MaxPool: max_pool,
    ops.NarrowAverage: average,
    **dict.fromkeys((ops.Concat, ops.Slice, ops.Shuffle), move),
    ops.Copy: copy,
}
