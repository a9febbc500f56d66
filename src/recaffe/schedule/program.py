"""Schedule: what one call to a net does, as segments of ops with calls into Python between them."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol

from recaffe.schedule.ops import Op
from recaffe.schedule.values import Value


class Slot(Protocol):
    """Where an array stays between segments: a blob's data or diff, or a saved value."""

    parameter: bool


class Segment(NamedTuple):
    """Ops that run without Python. They see slots only through `loads` and `stores`."""

    #: What the slots hold at the start.
    loads: Mapping[Value, Slot]
    ops: tuple[Op, ...]
    #: What the slots hold at the end. `None` is zeros.
    stores: Mapping[Slot, Value | None]
    #: The layers whose shapes it depends on, in forward order.
    layers: tuple[int, ...] = ()
    #: Ops of parameters alone, which run only when one of those has changed.
    constants: tuple[Op, ...] = ()
    #: What sets its `Argument`s, and fills slots that it loads, before each run.
    preludes: tuple[Callable[[], object], ...] = ()
    #: The parameters that training changes, whether or not this segment does.
    learning: Collection[Slot] = ()

    def values(self) -> list[Value]:
        return [*self.loads, *(y for op in self.constants + self.ops for y in op.outputs)]

    def stored(self) -> set[Value]:
        return {value for value in self.stores.values() if value is not None}


class Call(NamedTuple):
    """Python that works on the slots themselves: a layer that is not lowered, or a hook."""

    run: Callable[[], object]
    reads: Collection[Slot] = ()
    #: The layer that it runs, if it runs one.
    layer: int | None = None
    direction: str = "forward"


Schedule = tuple[Segment | Call, ...]
