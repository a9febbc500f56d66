"""Ops that reduce the channels of each pixel, in either layout."""

import math

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.operations.maps import apply
from recaffe.backends.cpu.programs import across
from recaffe.schedule import ops
from recaffe.schedule.formula import RESULT, Formula, per_channel
from recaffe.schedule.values import Value

_SCALED = Formula.of(RESULT * per_channel(Value.of_shape()))


def _sizes(x: Value, b: Binding) -> tuple[int, int, int]:
    """x as (rows, channels, pixels)."""
    batch, channels, *sizes = b.shapes[x]
    pixels = math.prod(sizes)
    return (batch * pixels, channels, 1) if b.is_channels_last(x) else (batch, channels, pixels)


def softmax(op: ops.Softmax, b: Binding) -> None:
    if b.count(op.y):
        b.launch(across.softmax, *_sizes(op.x, b), x=op.x, y=op.y)
        apply(op.epilogue, op.y, b)


def arg_max(op: ops.ArgMax, b: Binding) -> None:
    if b.count(op.y):
        b.launch(across.arg_max, *_sizes(op.x, b), x=op.x, y=op.y)


def normalize(op: ops.Normalize, b: Binding) -> None:
    if b.count(op.y):
        scale, rest = None, op.epilogue
        if op.dy is None and rest is not None and rest.has_form_of(_SCALED):
            scale, rest = rest.operands[0], None
        key = *_sizes(op.x, b)[:2], op.eps, op.centred, op.dy is not None
        b.launch(across.normalize, *key, x=op.x, dy=op.dy, scale=scale, y=op.y)
        apply(rest, op.y, b)
