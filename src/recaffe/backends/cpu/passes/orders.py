"""Choosing each value's layout, and adding the copies that convert between them.

Whatever looks at channels works channels-last. Work that does not care follows its inputs, so a
value is converted only at the ends of a net.
"""

import math
from typing import Any

from recaffe.backends.cpu.layouts import (
    CHANNELS_LAST,
    PLAIN,
    ChannelsLast,
    Filters,
    Order,
    is_depthwise,
    packed,
)
from recaffe.backends.cpu.passes.rounding import RoundFilters
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, ITEM_AND_CHANNEL, Formula
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment
from recaffe.schedule.values import FLOAT, Value

#: An image with at most this many channels is read in Caffe's order, if that is how it comes.
PLANAR_CHANNELS = 4
_ON_CHANNELS = (
    *(ops.MaxPool, ops.MaxPoolGradient, ops.AveragePool, ops.BatchNorm, ops.BatchNormGradient),
    *(ops.Lrn, ops.Normalize, ops.SoftmaxGradient, ops.NarrowConvolve, ops.NarrowAverage),
    ops.GroupMeans,
)
_FOLLOWING = (
    *(ops.Dropout, ops.Concat, ops.Slice, ops.Crop, ops.Copy, ops.Tile, ops.Resize, ops.ArgMax),
)
Orders = dict[Value, Order]


def choose_orders(segment: Segment) -> tuple[Segment, Orders]:
    chooser = _Chooser(segment)
    constants = [
        chooser.placed(op, dict.fromkeys(op.inputs + op.outputs, PLAIN)) for op in segment.constants
    ]
    for op in segment.ops:
        chooser.add(op)
    loaded = {slot: value for value, slot in segment.loads.items()}
    stores = dict(segment.stores)
    for slot, value in segment.stores.items():
        if value is not None:
            order = chooser.order(value)
            # Weights and their gradients stay as they came, so that they are never half converted.
            if slot in loaded and (order.groups or chooser.order(loaded[slot]).groups):
                order = chooser.order(loaded[slot])
            stores[slot] = chooser.converted(value, order, chooser.ops[-1] if chooser.ops else None)
    placed = segment._replace(
        loads=chooser.loads, constants=tuple(constants), ops=tuple(chooser.ops), stores=stores
    )
    return _with_views_joined(placed), chooser.orders


def _with_views_joined(segment: Segment) -> Segment:
    """A view costs nothing to run, but something to bind at each new size."""
    views = {op.y: op for op in segment.ops if type(op) is ops.View}
    if not any(op.x in views for op in views.values()):
        return segment
    uses, skipped = Uses(segment), set()
    for y, op in views.items():
        if op.x in views and uses.only_reader(op.x) is op:
            views[y] = op.replace(x=views[op.x].x, layers=views[op.x].layers + op.layers)
            skipped.add(op.x)
    kept = (op for op in segment.ops if skipped.isdisjoint(op.outputs))
    return segment._replace(ops=tuple([views[op.y] if type(op) is ops.View else op for op in kept]))


class _Chooser:
    def __init__(self, segment: Segment) -> None:
        self.loads: Any = dict(segment.loads)
        self.stores = segment.stores
        self.read = {value for op in segment.ops for value in op.inputs}
        self.orders: Orders = {}
        self.ops: list[ops.Op] = []
        self._conversions: dict[tuple[Value, Order], Value] = {}

    def order(self, value: Value) -> Order:
        """A load that nothing has asked for yet will come as its slot last had it."""
        if value in self.orders:
            return self.orders[value]
        layout = self.loads[value].layout
        if isinstance(layout, Filters) and layout.shape == value.size():
            is_one_panel = layout.groups == 1 and is_depthwise(layout.shape, layout.panel)
            return packed(layout.panel if is_one_panel else layout.groups)
        is_last = isinstance(layout, ChannelsLast) and len(layout.shape) == value.rank
        return CHANNELS_LAST if is_last else PLAIN

    def add(self, op: ops.Op) -> None:
        if isinstance(op, ops.Permute) and self._is_already_permuted(op):
            self.converted(op.x, CHANNELS_LAST, op)
            self.orders[op.y] = PLAIN
            self.ops.append(ops.View(x=op.x, y=op.y, layers=op.layers, direction=op.direction))
        else:
            self.ops.append(self.placed(op, self._wishes(op)))

    def placed(self, op: ops.Op, wishes: Orders) -> ops.Op:
        """The op on inputs in the orders that it wishes for. Those it leaves out are plain."""
        changes = {}
        for value in op.inputs:
            if (converted := self.converted(value, wishes.get(value, PLAIN), op)) is not value:
                changes[value] = converted
        for value in op.outputs:
            self.orders[value] = _possible(value, wishes.get(value, PLAIN))
        return op.rewired(changes) if changes else op

    def converted(self, value: Value, order: Order, reader: ops.Op | None) -> Value:
        order = _possible(value, order)
        if value not in self.orders:
            found = self.order(value)
            self.orders[value] = order if order.groups or found.groups else found
        if self.orders[value] == order:
            return value
        if (value, order) not in self._conversions:
            other = self._conversions[value, order] = value.alike()
            self.orders[other], slot = order, self.loads.get(value)
            if slot is not None and slot.parameter and slot not in self.stores:
                self.loads[other] = slot
            else:
                origin: Any = (
                    {"layers": reader.layers, "direction": reader.direction} if reader else {}
                )
                self.ops.append(ops.Copy(x=value, y=other, **origin))
        return self._conversions[value, order]

    def _wishes(self, op: ops.Op) -> Orders:
        wishes = self._of_kind(op)
        if isinstance(op, ops.Producer) and op.epilogue is not None:
            wishes.update(dict.fromkeys(op.epilogue.covering(FULL), wishes.get(op.y, PLAIN)))
        return wishes

    def _of_kind(self, op: ops.Op) -> Orders:
        if isinstance(op, ops.Convolve):
            x = CHANNELS_LAST if op.transposed else self._of_image(op.x, op.weights, op.groups)
            return {op.x: x, op.y: CHANNELS_LAST, op.weights: packed(op.groups)}
        if isinstance(op, RoundFilters):
            return dict.fromkeys((op.x, op.y), packed(op.groups))
        if isinstance(op, ops.FilterGradient):
            filters = dict.fromkeys(_present(op.y, op.total), packed(op.groups))
            return {op.x: self._of_image(op.x, op.y, op.groups), op.dy: CHANNELS_LAST} | filters
        if isinstance(op, ops.Map):
            if self._keeps_planes(op):
                return {}
            return self._of_formula(op.formula, op.y, False)
        if isinstance(op, ops.Sum):
            return self._of_formula(op.formula, op.domain, op.span == CHANNEL)
        if isinstance(op, _ON_CHANNELS):
            return dict.fromkeys(_images(op), CHANNELS_LAST)
        if isinstance(op, ops.CrossEntropy):
            return {op.probabilities: CHANNELS_LAST, op.y: CHANNELS_LAST}
        if isinstance(op, ops.Shuffle | ops.Unpool) or ops.is_narrow(op):
            return dict.fromkeys(op.inputs + op.outputs, CHANNELS_LAST)
        if isinstance(op, ops.RegionPool):
            return dict.fromkeys(_present(op.image, op.dy, op.y), CHANNELS_LAST)
        if isinstance(op, ops.Softmax):
            order = CHANNELS_LAST if op.epilogue is not None else self._following([op.x])
            return {op.x: order, op.y: order}
        if isinstance(op, ops.Resize) and self._enlarges_an_output(op):
            return {}
        if isinstance(op, _FOLLOWING):
            return dict.fromkeys(op.inputs + op.outputs, self._following(op.inputs))
        if isinstance(op, ops.Permute) and op.view is None:
            return {op.x: self._following(op.inputs)}
        if isinstance(op, ops.SquaredNorm):
            return {part: self.order(part) for part in op.parts}
        if isinstance(op, ops.Update | ops.Average):
            wishes = {value: self._of_weights(state[0]) for state in op.states() for value in state}
            return wishes | {new: wishes[old] for new, old in op.accumulators()}
        return {}

    def _following(self, values: Any) -> Order:
        return CHANNELS_LAST if CHANNELS_LAST in map(self.order, values) else PLAIN

    def _of_weights(self, weights: Value) -> Order:
        order = self.order(weights)
        return order if order.groups else PLAIN

    def _of_image(self, x: Value, weights: Value, groups: int) -> Order:
        shape = weights.size()
        few = len(shape) > 1 and shape[1] * groups <= PLANAR_CHANNELS
        return self._following([x]) if few and not is_depthwise(shape, groups) else CHANNELS_LAST

    def _of_formula(self, formula: Formula, domain: Value, by_channel: bool) -> Orders:
        full = formula.covering(FULL)
        if by_channel or CHANNEL in formula.spans or ITEM_AND_CHANNEL in formula.spans:
            order = CHANNELS_LAST
        else:
            order = self._following(full) if all(x.rank == domain.rank for x in full) else PLAIN
        return dict.fromkeys((domain, *full), order)

    def _keeps_planes(self, op: ops.Map) -> bool:
        """Whether it is on a few planes, such as a picture's, which fill vectors as they are."""
        shape, full = op.y.size(), op.formula.covering(FULL)
        return (
            len(shape) > 2
            and shape[1] <= PLANAR_CHANNELS
            and bool(full)
            and self._following(full) is PLAIN
            and all(value.dtype == FLOAT for value in op.inputs)
            and (op.y.dtype == FLOAT or ITEM_AND_CHANNEL not in op.formula.spans)
        )

    def _enlarges_an_output(self, op: ops.Resize) -> bool:
        """Scripts read it in Caffe's order, so it is cheaper to convert what it is made from."""
        return op.y not in self.read and math.prod(op.y.size()) > 4 * math.prod(op.x.size())

    def _is_already_permuted(self, op: ops.Permute) -> bool:
        moves_channels_last = op.view is None and op.order == (0, *range(2, op.x.rank), 1)
        return moves_channels_last and self.order(op.x) is CHANNELS_LAST


def _possible(value: Value, order: Order) -> Order:
    return PLAIN if order is CHANNELS_LAST and value.rank <= 2 else order


def _present(*values: Value | None) -> list[Value]:
    return [value for value in values if value is not None]


def _images(op: ops.Op) -> list[Value]:
    names = "x", "y", "dx", "dy", "winners", "probabilities", "rectified"
    return _present(*(getattr(op, name, None) for name in names))
