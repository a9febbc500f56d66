"""A segment's ops as lists of stages for the dispatcher, over one table of operands.

Consecutive ops that do not conflict form a *wave*, and run side by side: the list has the first
stage of each, then the second of each, and so on. Each gets its own part of the scratch memory and,
if it needs only a few, threads of its own.
"""

import array
import operator
from collections.abc import Sequence
from typing import NamedTuple

from recaffe.backends.cpu.binding import NOTHING, Binding, Function
from recaffe.backends.cpu.jit.arguments import picker, word_array, word_format
from recaffe.backends.cpu.jit.program import (
    HEADER_WORDS,
    STAGE_WORDS,
    WORK_PER_THREAD,
    WORKER_SCRATCH,
    WORKER_STRIDE,
)

#: A wave has at most this many floats of scratch for each thread. Ops with more would push each
#: other's out of the caches, and are long enough not to mind a barrier.
_WAVE_SCRATCH = 32 << 10


class Call(NamedTuple):
    """Stages at an address, with the work that they do; or else a function."""

    address: int
    stages: int
    work: int
    function: Function | None = None


class StageList:
    """`conflicts` has, for each op, the position of the last one that must end before it starts."""

    def __init__(self, ops: Sequence[Binding], conflicts: Sequence[int], threads: int) -> None:
        self.scratch_floats = 0
        self.worker_floats = max([op.worker_floats for op in ops], default=0)
        #: What runs all the ops: one call, unless some are in Python.
        self.calls: list[Call] = []
        self._ops, self._threads = ops, threads
        self._kept: list[array.array] = []
        self._operands = [NOTHING, 0] * HEADER_WORDS
        self._arrange(conflicts)
        #: The operands as kernels read them. It starts with the status.
        self.table = array.array("q", bytes(4 * len(self._operands)))
        self.table_address = self.table.buffer_info()[0]
        self._calls_by_op: list[Call] = []

    def link(self, addresses: list[int], scratch: int, workers: int, stride: int) -> None:
        """Fill the table, given the addresses of the buffers and of both kinds of scratch."""
        bases, operands = [*addresses, self.table_address, scratch, 0], self._operands
        words = map(operator.add, picker(operands[::2])(bases), operands[1::2])
        word_format(len(self.table)).pack_into(self.table, 0, *words)
        self.table[WORKER_SCRATCH], self.table[WORKER_STRIDE] = workers, 4 * stride

    def calls_by_op(self) -> list[Call]:
        """One for each op, so that they can be timed apart."""
        if not self._calls_by_op:
            calls, first = [], HEADER_WORDS
            for op in self._ops:
                words = [word for *own, at in op.stages for word in (*own, first + at, 0, 1)]
                calls.append(self._call(words, op.work)._replace(function=op.function))
                first += len(op.operands) // 2
            self._calls_by_op = calls
        return self._calls_by_op

    def _arrange(self, conflicts: Sequence[int]) -> None:
        words: list[int] = []
        wave: list[tuple[Binding, int]] = []
        operands, work, scratch, wave_start = self._operands, 0, 0, 0
        room = _WAVE_SCRATCH * self._threads if self._threads > 1 else -1
        for position, op in enumerate(self._ops):
            first = len(operands) // 2
            operands += op.operands
            if op.stages:
                is_apart = op.has_status or scratch + op.scratch_floats > room
                if is_apart or conflicts[position] >= wave_start:
                    self._add_wave(wave, words)
                    wave, scratch, wave_start = [], 0, position
                if scratch and op.scratch_floats:
                    for operand in op.scratch_operands():
                        operands[2 * (first + operand) + 1] = 4 * scratch
                wave.append((op, first))
                work += op.work
                scratch += op.scratch_floats
                if scratch > self.scratch_floats:
                    self.scratch_floats = scratch
                if op.has_status:  # Whether it ends the run must be known before more starts.
                    scratch = room + 1
            elif op.function is not None:
                self._add_wave(wave, words)
                self.calls += [self._call(words, work)] * bool(words) + [Call(0, 0, 0, op.function)]
                words, wave, work, scratch = [], [], 0, 0
        self._add_wave(wave, words)
        if words:
            self.calls.append(self._call(words, work))

    def _add_wave(self, wave: list[tuple[Binding, int]], words: list[int]) -> None:
        if len(wave) == 1:
            ((op, first),) = wave
            for tasks, threads, count, parts, operand in op.stages:
                words += tasks, threads, count, parts, first + operand, 0, 1
            return
        # For each op: its stages, first operand and first thread, and the stage that it waits for.
        lanes, free, index = [], 0, len(words) // STAGE_WORDS
        for op, first in wave:
            is_worth_moving = op.work >= WORK_PER_THREAD
            thread = free if is_worth_moving and free + op.threads <= self._threads else 0
            free = thread + op.threads if is_worth_moving else free
            lanes.append((op.stages, first, thread, index - 1))
        depth = 0
        while lanes:
            longer = []
            for stages, first, thread, after in lanes:
                tasks, threads, count, parts, operand = stages[depth]
                words += tasks, threads, count, parts, first + operand, thread, index - after
                if len(stages) > depth + 1:
                    longer.append((stages, first, thread, index))
                index += 1
            lanes, depth = longer, depth + 1

    def _call(self, words: list[int], work: int) -> Call:
        self._kept.append(table := word_array(words))
        return Call(table.buffer_info()[0], len(words) // STAGE_WORDS, work)
