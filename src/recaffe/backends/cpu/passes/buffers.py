"""Assigning buffers: which values share memory, and whose memory that is.

Values share a buffer as a view and what it views, as an input and the output that overwrites it,
or as a Concat and the parts that are written straight into it. Such a group lives in the slot that
it is loaded from or stored to. Any other takes turns in the workspace.
"""

import bisect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from recaffe.backends.cpu.layouts import CHANNELS_LAST, PLAIN
from recaffe.backends.cpu.passes.chains import Chain, runs_in_bands
from recaffe.backends.cpu.passes.crops import is_on_pixels
from recaffe.backends.cpu.passes.orders import Orders
from recaffe.schedule import ops
from recaffe.schedule.formula import CHANNEL, FULL, SCALAR
from recaffe.schedule.passes.uses import Uses
from recaffe.schedule.program import Segment, Slot
from recaffe.schedule.values import Value

#: A slot's memory that is read, overwritten, or both; memory of the executable's that several slots
#: are left pointing into; a constant's; and the workspace.
LOADED, STORED, MODIFIED = "loaded", "stored", "modified"
SHARED, CONSTANT, TEMPORARY = "shared", "constant", "temporary"


class Home(NamedTuple):
    kind: str
    #: The values that have it, whole, one after another.
    values: list[Value]
    #: The slots that it is loaded from or stored to, each with its value.
    slots: list[tuple[Any, Value]]


class Placement(NamedTuple):
    segment: Segment
    orders: Orders
    homes: list[Home]
    #: Each value's index in `homes`.
    home_of: Mapping[Value, int]
    #: The values that lie inside a Concat's output, which may itself be one of them and then
    #: comes first.
    parts: Mapping[Value, ops.Concat]


def assign_buffers(
    segment: Segment, orders: Orders, times: Callable[[Segment], Sequence[int]] | None = None
) -> Placement:
    """Where a value cannot have the buffer that it needs, it is copied, and the search repeated.

    `times` gives each op a time that never decreases. Ops of one time share no buffer by turns.
    """
    while True:
        groups = _Groups(segment, orders)
        copied = groups.find()
        if copied is None:
            return groups.placement(times(segment) if times else range(len(segment.ops)))
        segment = copied


def _writes_strided(op: ops.Op, orders: Orders) -> bool:
    """Whether its operation honours the `pixel_stride` of its channels-last outputs."""
    if ops.is_narrow(op):
        return _is_narrow_on_pixels(op)
    if isinstance(op, Chain):
        op = op.links[-1]
    if isinstance(op, ops.Convolve) or runs_in_bands(op):
        return op.epilogue is None or {CHANNEL, SCALAR}.issuperset(op.epilogue.spans)
    if isinstance(op, ops.Map):
        return is_on_pixels(op)
    if isinstance(op, ops.Concat | ops.Slice):
        return op.axis == 1
    if isinstance(op, ops.Crop | ops.Resize):
        return not op.transposed
    return isinstance(op, ops.Shuffle) or (isinstance(op, ops.Copy) and orders[op.x] is PLAIN)


def _is_narrow_on_pixels(op: ops.Op) -> bool:
    if isinstance(op, ops.Map):
        return all(value.rank == op.y.rank for value in op.formula.covering(FULL))
    return not isinstance(op, ops.Copy)


def _reads_strided(op: ops.Op, value: Value) -> bool:
    """The same for one of its inputs."""
    if ops.is_narrow(op):
        formula = getattr(op, "formula", None) or getattr(op, "epilogue", None)
        spread = formula.operands if formula and value not in formula.covering(FULL) else ()
        return _is_narrow_on_pixels(op) and value not in spread and op.inputs.count(value) == 1
    first = op.links[0] if isinstance(op, Chain) else op
    if runs_in_bands(first):
        return value is first.x and op.inputs.count(value) == 1
    if isinstance(op, ops.Map):
        return is_on_pixels(op) and op.inputs.count(value) == (value in op.formula.covering(FULL))
    if isinstance(op, ops.Concat | ops.Slice):
        return op.axis == 1
    return isinstance(op, ops.Shuffle) or (isinstance(op, ops.Crop) and not op.transposed)


class _Groups:
    def __init__(self, segment: Segment, orders: Orders) -> None:
        self.segment, self.orders, self.uses = segment, orders, Uses(segment)
        #: The value that each one is a view of, or itself.
        self.base = {value: value for value in segment.values()}
        #: For each base, the last op that reads it or a view of it.
        self.last: dict[Value, int] = {}
        for position, op in enumerate(segment.ops):
            if isinstance(op, ops.View):
                self.base[op.y] = self.base[op.x]
            for value in op.inputs + op.outputs:
                self.last[self.base[value]] = position
        self.kept = {self.base[value] for value in self.uses.stored}
        self.kept.update(value for op in segment.constants for value in op.outputs)
        #: For a base that takes over another's memory, the first value to have had it.
        self.first: dict[Value, Value] = {}
        self.parts: dict[Value, ops.Concat] = {}
        #: For each part, the value that it lies in and that is no part itself.
        self.outermost: dict[Value, Value] = {}
        #: For outputs, the inputs whose memory they may take, or must.
        self.required = {new: old for op in segment.ops for new, old in op.accumulators()}
        self.candidates = {new: olds for op in segment.ops for new, olds in op.in_place()}
        self.candidates.update((new, (old,)) for new, old in self.required.items())
        self.loaded: dict[Slot, list[Value]] = {}
        for value, slot in segment.loads.items():
            self.loaded.setdefault(slot, []).append(value)

    def root(self, value: Value) -> Value:
        value = self.outermost.get(value, value)
        return self.first.get(self.base[value], self.base[value])

    def find(self) -> Segment | None:
        """Form the groups; or else return the segment with copies that make that possible."""
        segment, modifiable = self.segment, self._modifiable_loads()
        for op in reversed(segment.ops):
            if isinstance(op, ops.Concat):
                for part in op.parts:
                    if self._fits_inside(part, op):
                        self.parts[part], self.outermost[part] = op, self.outermost.get(op.y, op.y)
        before: dict[int, list[Value]] = {}
        for position, op in enumerate(segment.ops):
            for new in op.outputs:
                olds = self.candidates.get(new, ())
                free = [old for old in olds if self._can_overwrite(old, new, op, modifiable)]
                if free:
                    self.first[new] = self.root(free[0])
                elif new in self.required:
                    before.setdefault(position, []).append(self.required[new])
        misplaced = [
            slot for slot, value in segment.stores.items() if self._is_misplaced(slot, value)
        ]
        return self._with_copies(before, misplaced) if before or misplaced else None

    def placement(self, times: Sequence[int]) -> Placement:
        segment = self.segment
        members: dict[Value, list[Value]] = {}
        for value in self.base:
            members.setdefault(self.root(value), []).append(value)
        slots: dict[Value, list[tuple[Slot, Value]]] = {}
        for slot, stored in segment.stores.items():
            if stored is not None:
                slots.setdefault(self.root(stored), []).append((slot, stored))
        constants = {value for op in segment.constants for value in op.outputs}
        overwritten, homes, temporary = set(self.first.values()), [], []
        for root, values in members.items():
            stores = slots.get(root, [])
            if root in segment.loads:
                kind = MODIFIED if root in overwritten else LOADED
                homes.append(Home(kind, values, [(segment.loads[root], root)]))
            elif stores:
                is_alone = len(stores) == 1 and stores[0][1] not in self.parts
                homes.append(Home(STORED if is_alone else SHARED, values, stores))
            elif root in constants:
                homes.append(Home(CONSTANT, values, []))
            else:
                temporary.append(values)
        homes += [Home(TEMPORARY, values, []) for values in self._taking_turns(temporary, times)]
        index = {value: number for number, home in enumerate(homes) for value in home.values}
        return Placement(segment, self.orders, homes, index, self.parts)

    def _modifiable_loads(self) -> set[Value]:
        """The loads that a chain of ops in place turns into what their own slots store."""
        found = set()
        for slot, value in self.segment.stores.items():
            while value is not None and self.candidates.get(value):
                value = self.candidates[value][0]
            if value is not None and self.loaded.get(slot) == [value]:
                found.add(value)
        return found

    def _can_overwrite(self, old: Value, new: Value, op: ops.Op, modifiable: set[Value]) -> bool:
        base, root = self.base[old], self.root(old)
        return (
            self.last[base] == self.uses.position[op]
            and base not in self.kept
            and new not in self.parts
            and self.parts.keys().isdisjoint(op.inputs)
            and (root in modifiable or root not in self.segment.loads)
            and (old.dtype, self.orders[old]) == (new.dtype, self.orders[new])
            and (isinstance(op, ops.Update) or sum(self.base[x] is base for x in op.inputs) == 1)
        )

    def _fits_inside(self, part: Value, concat: ops.Concat) -> bool:
        """Whether all that touch the part can do so with the whole's distance between pixels."""
        writer, position = self.uses.writer.get(part), self.uses.position
        others = [op for op in self.uses.readers[part] if op is not concat]
        later = [op for op in others if position[op] > position[concat]]
        is_stored, whole = part in self.uses.stored, self.outermost.get(concat.y, concat.y)
        return (
            concat.axis == 1
            and self.orders[concat.y] is CHANNELS_LAST
            and part not in self.parts
            and writer is not None
            and _writes_strided(writer, self.orders)
            and all(_reads_strided(op, part) for op in others)
            and concat.parts.count(part) == 1
            and (not (is_stored or later) or self._stays(whole))
            # A backward pass in another segment would have to make a dense copy.
            and (
                not is_stored
                or concat.holds_parts
                or any(op.direction == "backward" for op in later)
            )
        )

    def _stays(self, value: Value) -> bool:
        """Whether nothing will overwrite it in place."""
        readers = self.uses.readers.get(value, ())
        return value in self.kept or not any(
            op.in_place() or type(op) is ops.View for op in readers
        )

    def _birth(self, values: list[Value]) -> int:
        return min(self.uses.position[self.uses.writer[value]] for value in values)

    def _is_misplaced(self, slot: Slot, value: Value | None) -> bool:
        """Whether it lies in another slot, or would overwrite its own before that has been read."""
        if value is None:
            return False
        root, loads = self.root(value), self.segment.loads
        if root in loads:
            return loads[root] is not slot or self.orders[root] != self.orders[value]
        if slot not in self.loaded:
            return False
        birth = self._birth([root, *(part for part in self.parts if self.root(part) is root)])
        readers = (x for x in self.last if self.root(x) in self.loaded[slot])
        return any(self.last[x] >= birth for x in readers)

    def _with_copies(self, before: dict[int, list[Value]], misplaced: list[Slot]) -> Segment:
        def copy(value: Value, near: ops.Op | None) -> ops.Copy:
            origin: Any = {"layers": near.layers, "direction": near.direction} if near else {}
            op = ops.Copy(x=value, y=value.alike(), **origin)
            self.orders[op.y] = self.orders[value]
            return op

        result: list[ops.Op] = []
        for position, op in enumerate(self.segment.ops):
            copies = [copy(value, op) for value in before.get(position, ())]
            result += [*copies, op.rewired({each.x: each.y for each in copies}) if copies else op]
        stores: Any = dict(self.segment.stores)
        # What lies in a slot is saved before anything is written to one.
        for slot in sorted(
            misplaced, key=lambda slot: self.root(stores[slot]) not in self.segment.loads
        ):
            result.append(last := copy(stores[slot], self.uses.writer.get(stores[slot])))
            stores[slot] = last.y
        return self.segment._replace(ops=tuple(result), stores=stores)

    def _taking_turns(self, groups: list[list[Value]], times: Sequence[int]) -> list[list[Value]]:
        """Largest first, at the present sizes, each into the first buffer that is free for its
        whole life. Trying only the newest buffers keeps this linear for very long nets."""
        buffers: list[tuple[list[Value], list[tuple[int, int]]]] = []
        for values in sorted(groups, key=lambda values: -math.prod(self.root(values[0]).size())):
            end = max(self.last[self.base[value]] for value in values)
            life = times[self._birth(values)], times[end]
            for tenants, lives in buffers[-64:]:
                index = bisect.bisect(lives, life)
                after_previous = index == 0 or lives[index - 1][1] < life[0]
                if after_previous and (index == len(lives) or life[1] < lives[index][0]):
                    lives.insert(index, life)
                    tenants += values
                    break
            else:
                buffers.append((list(values), [life]))
        return [tenants for tenants, _ in buffers]
