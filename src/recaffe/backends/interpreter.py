"""Running a segment op by op on a backend's arrays. `reference` and `torch` do."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol

from recaffe.backends.protocol import OpError, Timer, bind_ops
from recaffe.backends.storage import Storage, publish
from recaffe.errors import Error
from recaffe.schedule.ops import Op, Producer, Shapes, View
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Array, Shape, Value


class Frame(dict):
    """The arrays of the values that are alive. An input that is absent gives `None`."""

    def __init__(self, backend: Any, shapes: Shapes, kept: dict[Op, Any] | None = None) -> None:
        super().__init__({None: None})
        self.backend, self.shapes = backend, shapes
        #: What ops keep from one run to the next, for as long as the sizes stay.
        self.kept = {} if kept is None else kept
        #: The inputs that the present op is the last to read, and so may overwrite.
        self.donated: Collection[Value] = ()

    def factor(self, op: Any, array: Array) -> Array:
        """An array as this product multiplies it."""
        return self.backend.to_bfloat16(array) if op.rounds and array is not None else array

    def factors(self, op: Op) -> list[Array]:
        return [self.factor(op, self[getattr(op, name)]) for name in op.factor_names]


#: From an op and the frame to its output, or to a tuple with an entry for each of its outputs.
Operation = Callable[[Any, Frame], Any]


class Interpreting(Protocol):
    def read(self, storage: Storage, shape: Shape) -> Array: ...

    def take_over(self, storage: Storage, shape: Shape) -> Array:
        """The contents, which the run may overwrite on its way to the storage's next ones."""

    def release(self, storage: Storage) -> None:
        """The run will replace the contents without reading them."""

    def store(self, storage: Storage, array: Array) -> None: ...

    def run_op(self, op: Op, frame: Frame) -> Any: ...

    def synchronize(self) -> None: ...


class _Binding(NamedTuple):
    shapes: Shapes
    constants: list[Op]
    ops: list[Op]
    kept: dict[Op, Any]
    nbytes: int = 0


class Interpreter:
    def __init__(self, backend: Interpreting, segment: Segment) -> None:
        self.backend, self.segment = backend, segment
        loads: Any = segment.loads
        self._stores: Any = segment.stores
        self._loads: Mapping[Value, Storage] = loads
        self._accumulated = {old for op in segment.ops for _, old in op.accumulators()}
        self._dying, self._donated = _lifetimes(segment)
        # Old contents go just before their successors are made, which then reuse the memory. Let go
        # all at once, it would be handed back to the system, and faulted in again.
        self._replaced: list[list[Storage]] = [[] for _ in segment.ops]
        writers: dict[Any, int] = {
            y: index for index, op in enumerate(segment.ops) for y in op.outputs
        }
        for slot in self._stores.keys() - self._loads.values():
            if self._stores[slot] in writers:
                self._replaced[writers[self._stores[slot]]].append(slot)
        in_slots = set(segment.loads)
        for op in segment.ops:
            if isinstance(op, View) and op.x in in_slots:
                in_slots.add(op.y)
        self._passed_on = in_slots & segment.stored()
        sources = {value for op in segment.constants for value in op.inputs}
        self._sources = [slot for value, slot in self._loads.items() if value in sources]
        #: The sources' versions and shapes, and the constants that were made from them.
        self._constants: tuple[object, dict[Value, Array]] = (None, {})

    def bind(self) -> _Binding:
        segment = self.segment
        shapes = {value: value.size() for value in segment.values()}
        constants, ops = bind_ops(segment.constants, shapes), bind_ops(segment.ops, shapes)
        return _Binding(shapes, constants, ops, {})

    def repeater(self, binding: _Binding) -> None:
        """Its results are new arrays in every run, so no run can simply be repeated."""

    def release(self) -> None:
        self._constants = None, {}

    def is_compiled(self, op: Op) -> bool:
        return False

    def run(self, binding: _Binding, timer: Timer | None = None) -> None:
        try:
            self._run(binding, timer)
            publish(self._stores)
        except BaseException:
            publish(self._stores)
            raise

    def _run(self, binding: _Binding, timer: Timer | None) -> None:
        backend, frame = self.backend, Frame(self.backend, binding.shapes, binding.kept)
        for value, slot in self._loads.items():
            load = backend.take_over if value in self._accumulated else backend.read
            frame[value] = load(slot, binding.shapes[value])
        self._add_constants(binding, frame)
        steps = zip(binding.ops, self._replaced, self._dying, self._donated, strict=True)
        for op, replaced, dying, donated in steps:
            for slot in replaced:
                backend.release(slot)
            began = time.perf_counter() if timer else 0
            frame.donated = donated
            self._step(op, frame)
            for value in dying:
                del frame[value]
            if timer:
                backend.synchronize()
                timer(op, time.perf_counter() - began)
        for value in self._passed_on:  # The slots that these lie in may be written next.
            frame[value] = frame.backend.xp.asarray(frame[value], copy=True)
        for slot, value in self._stores.items():
            if value is None:
                slot.clear()
            else:
                backend.store(slot, frame[value])

    def _step(self, op: Op, frame: Frame) -> None:
        try:
            results = self.backend.run_op(op, frame)
        except Error as error:
            raise OpError(op, error) from None
        frame.update(
            zip(op.outputs, results if type(results) is tuple else (results,), strict=True)
        )

    def _add_constants(self, binding: _Binding, frame: Frame) -> None:
        shapes = [frame.shapes[op.outputs[0]] for op in binding.constants]
        key = [slot.version for slot in self._sources], shapes
        if self._constants[0] != key:
            for op in binding.constants:
                self._step(op, frame)
            self._constants = key, {y: frame[y] for op in binding.constants for y in op.outputs}
        frame.update(self._constants[1])


def footprint(segment: Segment) -> Collection[Value]:
    """The values besides the stored ones that are alive when most memory is."""
    alive: dict[Value, int] = {}
    total, most, fullest, stored = 0, 0, [], segment.stored()
    for op, dying in zip(segment.ops, _lifetimes(segment)[0], strict=True):
        for value in op.outputs:
            if value not in stored and not isinstance(op, View):
                alive[value] = math.prod(value.size())
                total += alive[value]
        if total > most:
            most, fullest = total, list(alive)
        total -= sum(alive.pop(value, 0) for value in dying)
    return fullest


def _lifetimes(segment: Segment) -> tuple[list[list[Value]], list[list[Value]]]:
    """For each op, the values that end with it, and those of them whose arrays are its alone."""
    last: dict[Value, int] = {}
    unshared: set[Value] = set()
    for index, op in enumerate(segment.ops):
        last.update(dict.fromkeys(op.inputs + op.outputs, index))
        if isinstance(op, Producer) or op.in_place() or op.accumulators():
            unshared.update(op.outputs)
        elif isinstance(op, View):
            unshared.discard(op.x)
    dying: list[list[Value]] = [[] for _ in segment.ops]
    stored = segment.stored()
    for value, index in last.items():
        if value not in stored:
            dying[index].append(value)
    return dying, [[value for value in values if value in unshared] for values in dying]
