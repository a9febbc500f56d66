"""Training with the CPU's bfloat16 instructions.

A channels-last image in bfloat16 is one of 32-bit *pairs* with half as many channels, and so are
filters. A `Convolve` that still `rounds` after this pass reads those, and runs as any other does.
A `FilterGradient` that still rounds makes its own pairs.
"""

from typing import Any

from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.layouts import CHANNELS_LAST, packed
from recaffe.backends.cpu.passes.chains import runs_in_bands
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.backends.cpu.programs import winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.schedule import ops
from recaffe.schedule.ops.base import require
from recaffe.schedule.program import Segment
from recaffe.schedule.values import INDEX, Shape, Value

#: With fewer channels or outputs in a group, making the pairs takes longer than they save.
_FEWEST = 16
#: Of a direct float32 product's time: half its multiply-adds, and all of its other work.
_SHARE = 0.6


class Pair(ops.Op):
    """Neighbours along an axis, rounded to bfloat16 and paired. Both values have one order."""

    x: Value
    axis: int
    y: Value

    def check(self, shapes: ops.Shapes) -> None:
        x, y = shapes[self.x], shapes[self.y]
        require(x[self.axis] % 2 == 0 and y == _halved(x, self.axis), x, y)


def takes_pairs(op: ops.Op, target: Target) -> bool:
    """It goes by the present sizes. The result is right for any others."""
    if isinstance(op, ops.FilterGradient):
        filters, result = op.y.size(), op.dy
    elif isinstance(op, ops.Convolve) and op.trains and runs_in_bands(op):
        filters, result = op.weights.size(), op.y
    else:
        return False
    outputs, channels = filters[0] // op.groups, filters[1]
    is_odd = isinstance(op, ops.Convolve) and (outputs if op.transposed else channels) % 2
    if is_odd or min(outputs, channels) < _FEWEST:
        return False
    geometry = Geometry(op.x.size(), result.size(), op.window, op.groups)
    return winograd_cost.choose(target, geometry, False, _SHARE) is None


def pair_factors(segment: Segment, orders: Orders) -> tuple[Segment, Orders]:
    result: list[ops.Op] = []
    made: dict[tuple[Value, int, str], Value] = {}

    def paired(x: Value, axis: int, reader: ops.Op) -> Value:
        if (key := (x, axis, reader.direction)) not in made:
            made[key] = y = Value(lambda: _halved(x.size(), axis), x.rank, INDEX)
            orders[y] = orders[x]
            origin: Any = {"layers": reader.layers, "direction": reader.direction}
            result.append(Pair(x=x, axis=axis, y=y, **origin))
        return made[key]

    for op in segment.ops:
        if isinstance(op, ops.Convolve) and op.rounds:
            assert (orders[op.x], orders[op.weights]) == (CHANNELS_LAST, packed(op.groups))
            weights = paired(op.weights, 0 if op.transposed else 1, op)
            op = op.replace(x=paired(op.x, 1, op), weights=weights)
        result.append(op)
    return segment._replace(ops=tuple(result)), orders


def _halved(shape: Shape, axis: int) -> Shape:
    return *shape[:axis], shape[axis] // 2, *shape[axis + 1 :]
