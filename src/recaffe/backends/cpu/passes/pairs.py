"""Convolving with the CPU's bfloat16 instructions. See `paired`.

A `Convolve` that still `rounds` after this pass reads pairs, and runs as any other does. A
`FilterGradient` that still rounds makes its own.
"""

from typing import Any

from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.layouts import CHANNELS_LAST, packed
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.paired import PairChannels, PairedParameter, PairFilters, halved
from recaffe.backends.cpu.passes.chains import hands_on_bands, reads_pairs, runs_in_bands
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.backends.cpu.passes.rounding import drop_unread_loads
from recaffe.backends.cpu.programs import winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.rounded import is_steady
from recaffe.schedule import ops
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import INDEX, Value

#: With fewer channels or outputs in a group, making the pairs takes longer than they save.
_FEWEST = 16
#: Of a direct float32 product's time: half its multiply-adds, and all of its other work.
_SHARE = 0.6


def takes_pairs(op: Any, target: Target) -> bool:
    """It goes by the present sizes. The result is right for any others."""
    if isinstance(op, ops.FilterGradient):
        filters, result, steady = op.y.size(), op.dy, False
    elif runs_in_bands(op) and isinstance(op, ops.Convolve) and op.x.rank == 4:
        filters, result, steady = op.weights.size(), op.y, not (op.trains or op.transposed)
    else:
        return False
    outputs, channels = filters[0] // op.groups, filters[1]
    is_odd = isinstance(op, ops.Convolve) and (outputs if op.transposed else channels) % 2
    if is_odd or min(outputs, channels) < _FEWEST:
        return False
    geometry = Geometry(op.x.size(), result.size(), op.window, op.groups)
    return winograd_cost.choose(target, geometry, steady, _SHARE) is None


def pair_factors(segment: Segment, orders: Orders, machine: Machine) -> tuple[Segment, Orders]:
    """An image that only such products read is stored as pairs, if its writer can make them in
    its bands. Otherwise each reader makes them in its own."""
    if not any(map(reads_pairs, segment.ops)):
        return segment, orders
    uses, loads = Uses(segment), dict[Value, Any](segment.loads)
    result: list[ops.Op] = []
    shared: dict[Value, Value] = {}

    def pairs_of(x: Value, axis: int) -> Value:
        y = Value(lambda: halved(x.size(), axis), x.rank, INDEX)
        orders[y] = orders[x]
        return y

    for op in segment.ops:
        if isinstance(op, ops.Convolve) and op.rounds:
            assert (orders[op.x], orders[op.weights]) == (CHANNELS_LAST, packed(op.groups))
            origin: Any = {"layers": op.layers, "direction": op.direction}
            weights = pairs_of(op.weights, axis := 0 if op.transposed else 1)
            if is_steady(loads.get(op.weights), segment):
                loads[weights] = PairedParameter(loads[op.weights], machine, axis)
            else:
                result.append(PairFilters(x=op.weights, axis=axis, y=weights, **origin))
            x = shared.get(op.x)
            if x is None:
                x = pairs_of(op.x, 1)
                if _is_stored_paired(op.x, uses):
                    shared[op.x], origin["layers"] = x, uses.writer[op.x].layers
                result.append(PairChannels(x=op.x, y=x, **origin))
            op = op.replace(x=x, weights=weights)
        result.append(op)
    return drop_unread_loads(segment._replace(loads=loads, ops=tuple(result))), orders


def _is_stored_paired(x: Value, uses: Uses) -> bool:
    readers: list[Any] = uses.readers[x]
    is_only_multiplied = all(
        reads_pairs(op) and op.inputs.count(x) == (op.x is x) for op in readers
    )
    return is_only_multiplied and x not in uses.stored and hands_on_bands(uses.writer.get(x))
