"""From code that reads and overwrites slots to segments in which each value is written once."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

from recaffe.schedule.formula import FULL, Formula
from recaffe.schedule.ops import Map, Op, View
from recaffe.schedule.program import Call, Schedule, Segment, Slot
from recaffe.schedule.values import FLOAT, Value

SomeOp = TypeVar("SomeOp", bound=Op)


class Builder:
    """A slot points at its latest value, so working in place and splitting are only renaming.

    Blobs of several shapes may share a slot. A `key` stands for the shape under which it is read
    or written: a value that is read under another key than it was written is viewed anew.
    """

    def __init__(self, zeros: Iterable[Slot] = (), learning: Collection[Slot] = ()) -> None:
        #: The slots that are known to hold zeros.
        self.zeros = set(zeros)
        self._learning = learning
        #: Whose work the next ops are.
        self.layer: int | None = None
        self.direction = "forward"
        self._parts: list[Segment | Call] = []
        self._begin()

    def enter(self, layer: int | None, direction: str) -> None:
        self.layer, self.direction = layer, direction
        if layer is not None:
            self.layers.add(layer)

    def emit(self, kind: type[SomeOp], **fields: Any) -> SomeOp:
        layers = () if self.layer is None else (self.layer,)
        op = kind(layers=layers, direction=self.direction, **fields)
        self._ops.append(op)
        return op

    def op(self, kind: type[Op], like: Value, **fields: Any) -> Value:
        """The output of an op that has one, shaped `like` another value."""
        return self.emit(kind, y=like.alike(), **fields).outputs[0]

    def map(self, term: Any, like: Value | None = None) -> Value:
        """A term's value. It has the shape of `like`, or else of its first full operand."""
        if type(term) is Value and term.dtype == FLOAT and like is None:
            return term
        formula = Formula.of(term)
        like = formula.covering(FULL)[0] if like is None else like
        return self.emit(Map, formula=formula, y=like.alike(FLOAT)).y

    def find(self, slot: Slot, like: Value, key: object = None) -> Value | None:
        """What a slot holds; `None` if that is known to be zeros."""
        if slot in self.zeros:
            return None
        if slot not in self._latest:
            value = like.alike()
            self._loads[value] = slot
            self._latest[slot] = {key: value}
        views = self._latest[slot]
        if key not in views:
            views[key] = self.op(View, like, x=next(iter(views.values())))
        return views[key]

    def read(self, slot: Slot, like: Value, key: object = None) -> Value:
        value = self.find(slot, like, key)
        return self.map(0.0, like) if value is None else value

    def write(self, slot: Slot, value: Value | None, key: object = None) -> None:
        self._stores[slot] = value
        if value is None:
            self.zeros.add(slot)
            self._latest.pop(slot, None)
        else:
            self.zeros.discard(slot)
            self._latest[slot] = {key: value}

    def assume_nothing_of(self, slot: Slot) -> None:
        """Have a slot that came as zeros be loaded all the same, in whatever layout suits."""
        if slot not in self._stores:
            self.zeros.discard(slot)

    def prelude(self, prepare: Callable[[], object]) -> None:
        self._preludes.append(prepare)

    def call(self, call: Call, writes: Iterable[Slot] | None = None) -> None:
        """End the segment. The call may write `writes`, or without those any slot."""
        self._end()
        self._parts.append(call)
        self.zeros.difference_update(list(self.zeros) if writes is None else writes)

    def finish(self) -> Schedule:
        self._end()
        return tuple(self._parts)

    def _begin(self) -> None:
        #: The layers that have been entered in this segment.
        self.layers: set[int] = set()
        self._ops: list[Op] = []
        self._loads: dict[Value, Slot] = {}
        self._stores: dict[Slot, Value | None] = {}
        self._latest: dict[Slot, dict[object, Value]] = {}
        self._preludes: list[Callable[[], object]] = []

    def _end(self) -> None:
        stores = {
            slot: value
            for slot, value in self._stores.items()
            if value is None or self._loads.get(value) is not slot
        }
        if self.layers or stores:
            layers, preludes = tuple(sorted(self.layers)), tuple(self._preludes)
            self._parts.append(
                Segment(self._loads, tuple(self._ops), stores, layers, (), preludes, self._learning)
            )
        self._begin()
