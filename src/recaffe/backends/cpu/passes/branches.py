"""Independent branches: bringing their ops together, and finding which may run side by side."""

import itertools
from typing import Any

from recaffe.backends.cpu.passes.buffers import Placement
from recaffe.schedule import ops
from recaffe.schedule.program import Segment
from recaffe.schedule.values import Value

_FENCES = (ops.Checking, ops.Update, ops.Average)


def last_conflicts(placement: Placement) -> list[int]:
    """For each op, the position of the last earlier one that it must wait for, or -1.

    Two ops conflict if one writes memory that the other reads or writes. A view does neither.
    """
    memory = _memories(placement)
    # By memory, the last op to have written each path into it, and the last to have used it at all.
    written: dict[int, dict[tuple[Value, ...], int]] = {}
    used: dict[int, dict[tuple[Value, ...], int]] = {}
    result = []
    for position, op in enumerate(placement.segment.ops):
        reads, writes = (
            [(memory[placement.home_of[value]], _path(value, placement)) for value in values]
            for values in (((), ()) if type(op) is ops.View else (op.inputs, op.outputs))
        )
        conflicts = (
            earlier
            for places, table in ((reads, written), (writes, used))
            for number, path in places
            for other, earlier in table.get(number, {}).items()
            if path[: len(other)] == other[: len(path)] or path[0] is not other[0]
        )
        result.append(max(conflicts, default=-1))
        for places, table in ((writes, written), (reads + writes, used)):
            for number, path in places:
                if not path:  # Whatever conflicts with a part conflicts with the whole.
                    table[number] = {}
                table.setdefault(number, {})[path] = position
    return result


def _memories(placement: Placement) -> list[int]:
    """A number for each home. Those that have a slot in common may be one memory."""
    numbers = list(range(len(placement.homes)))
    first_home: dict[Any, int] = {}

    def root(number: int) -> int:
        while numbers[number] != number:
            number = numbers[number]
        return number

    for number, home in enumerate(placement.homes):
        for slot, _ in home.slots:
            numbers[root(number)] = root(first_home.setdefault(slot, number))
    return [root(number) for number in range(len(numbers))]


def _path(value: Value, placement: Placement) -> tuple[Value, ...]:
    """From the outermost Concat's output to a part. It is empty for a whole buffer."""
    path = [value]
    while path[-1] in placement.parts:
        path.append(placement.parts[path[-1]].y)
    return tuple(path[::-1]) if len(path) > 1 else ()


def depths(segment: Segment) -> list[int]:
    """For each op, how many must run one after another before it can.

    Nothing passes a check, which may end the run, or an update, which overwrites the weights.
    """
    ready: dict[Value, int] = {}
    result: list[int] = []
    floor = deepest = 0
    for op in segment.ops:
        if isinstance(op, _FENCES):
            floor = deepest
        depth = max([floor, *(ready.get(value, 0) for value in op.inputs)])
        end = depth + (type(op) is not ops.View)
        ready.update(dict.fromkeys(op.outputs, end))
        deepest = max(deepest, end)
        if isinstance(op, _FENCES):
            floor = end
        result.append(depth)
    return result


def times(segment: Segment) -> list[int]:
    """For ops in order of depth, one time for all that may run side by side."""
    return list(itertools.accumulate(depths(segment), max))


def interleave_branches(segment: Segment) -> Segment:
    """The ops by depth, so that the first ops of all branches come before the second of any."""
    order = sorted(zip(depths(segment), range(len(segment.ops)), strict=True))
    return segment._replace(ops=tuple([segment.ops[position] for _, position in order]))
