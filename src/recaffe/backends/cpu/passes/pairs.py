"""Convolving with the CPU's bfloat16 instructions. See `paired`.

A `Convolve` then reads pairs, and runs as any other does. A `FilterGradient` makes its own.
"""

from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.layouts import CHANNELS_LAST, PLAIN, is_depthwise, packed
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.paired import PairChannels, PairedParameter, PairFilters, halved
from recaffe.backends.cpu.passes.chains import hands_on_bands, runs_in_bands
from recaffe.backends.cpu.passes.orders import PLANAR_CHANNELS, Orders
from recaffe.backends.cpu.passes.rounding import drop_unread_loads
from recaffe.backends.cpu.programs import filter_gradient, winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.rounded import is_steady
from recaffe.schedule import ops
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import INDEX, Value

#: With fewer channels in a group, making the pairs takes longer than they save.
_FEWEST = 16
#: Fewer outputs have a float32 sweep of their own, which is as fast.
_FEWEST_OUTPUTS = 8


def takes_pairs(op: Any, target: Target) -> bool:
    """It goes by the present sizes. The result is right for any others."""
    if (geometry := _sizes_of(op)) is None:
        return False
    channels, outputs = geometry.channels, geometry.outputs
    if isinstance(op, ops.FilterGradient):
        pays = min(channels, outputs) >= _FEWEST
    elif _reads_picture(op):
        return True
    else:
        pays = channels >= _FEWEST and channels % 2 == 0 and outputs >= _FEWEST_OUTPUTS
    return pays and not _suits_winograd(op, target)


def _sizes_of(op: Any) -> Geometry | None:
    """From x to the result, for a convolution in bands or the gradient of filters."""
    if isinstance(op, ops.FilterGradient):
        return Geometry(op.x.size(), op.dy.size(), op.window, op.groups)
    if runs_in_bands(op) and isinstance(op, ops.Convolve) and op.x.rank == 4:
        return Geometry(op.x.size(), op.y.size(), op.window, op.groups)
    return None


def _suits_winograd(op: Any, target: Target) -> bool:
    """Whether that method in float32 beats pairs."""
    geometry = _sizes_of(op)
    steady = isinstance(op, ops.Convolve) and not (op.trains or op.transposed)
    return geometry is not None and bool(
        winograd_cost.choose(target, geometry, steady, winograd_cost.PAIRED_SHARE)
    )


def rounds_as_it_loads(op: Any, target: Target) -> bool:
    if (geometry := _sizes_of(op)) is None:
        return False
    if is_depthwise((op.weights if isinstance(op, ops.Convolve) else op.y).size(), op.groups):
        return isinstance(op, ops.Convolve) or filter_gradient.slides(op.window)
    return min(geometry.channels, geometry.outputs) >= _FEWEST and _suits_winograd(op, target)


def pair_factors(
    segment: Segment, orders: Orders, machine: Machine, is_native: Callable[[ops.Op], bool]
) -> tuple[Segment, Orders]:
    """An image that only such products read is stored as pairs, if its writer can make them in
    its bands. Otherwise each reader makes them in its own."""
    paired: set[Any] = {
        op for op in segment.ops if isinstance(op, ops.Convolve) and op.rounds and is_native(op)
    }
    if not paired:
        return segment, orders
    uses, loads = Uses(segment), dict[Value, Any](segment.loads)
    result: list[ops.Op] = []
    shared: dict[Value, Value] = {}

    def pairs_of(x: Value, axis: int) -> Value:
        y = Value(lambda: halved(x.size(), axis), x.rank, INDEX)
        orders[y] = orders[x]
        return y

    def image_of(op: ops.Convolve, origin: Any) -> Value:
        x, planar = op.x, _reads_picture(op)
        if planar and orders[x] is not PLAIN:
            result.append(ops.Copy(x=x, y=(x := x.alike()), **origin))
            orders[x] = PLAIN
        assert planar or orders[x] is CHANNELS_LAST
        y = pairs_of(x, 1)
        if planar:
            shared[op.x] = y
        elif _is_stored_paired(x, uses, paired):
            shared[x], origin = y, origin | {"layers": uses.writer[x].layers}
        result.append(PairChannels(x=x, planar=planar, y=y, **origin))
        return y

    for op in segment.ops:
        if op in paired:
            assert isinstance(op, ops.Convolve) and orders[op.weights] == packed(op.groups)
            origin: Any = {"layers": op.layers, "direction": op.direction}
            weights = pairs_of(op.weights, axis := 0 if op.transposed else 1)
            if is_steady(loads.get(op.weights), segment):
                loads[weights] = PairedParameter(loads[op.weights], machine, axis, op.weights.size)
            else:
                result.append(PairFilters(x=op.weights, axis=axis, y=weights, **origin))
            x = shared[op.x] if op.x in shared else image_of(op, origin)
            op = op.replace(x=x, weights=weights)
        result.append(op)
    return drop_unread_loads(segment._replace(loads=loads, ops=tuple(result))), orders


def _reads_picture(op: ops.Convolve) -> bool:
    has_few = 1 < op.weights.size()[1] <= PLANAR_CHANNELS
    return has_few and op.groups == 1 and not op.transposed


def _is_stored_paired(x: Value, uses: Uses, paired: set[Any]) -> bool:
    readers: list[Any] = uses.readers[x]
    is_only_multiplied = all(op in paired and op.inputs.count(x) == (op.x is x) for op in readers)
    writer = uses.writer.get(x)
    return (
        is_only_multiplied and x not in uses.stored and hands_on_bands(writer, paired.__contains__)
    )
