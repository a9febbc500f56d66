"""The compiled loops in which the caller and the workers share out a run's tasks.

The caller announces a *round* of stages, and from then on nobody leads. Every thread goes through
the stages in order. Where it is one of a stage's threads, it waits for the stages that this one
needs, and then claims the tasks of its own range one at a time. So neighbouring tasks stay on one
core, and a thread goes straight on to a stage that does not need the last.

Before a thread waits for a stage, it claims what is left of its neighbours' ranges. Only the caller
has everyone for a neighbour. It can thus do everything alone, and nobody waits for a thread that
is asleep or has no core, unless that is in the middle of a task.

A worker may wake up long after its round has ended. So until it has claimed a task, which keeps
the round from ending, it reads only the pool's memory. And no counter is ever reset: the tasks of
each round's n-th stage are numbered on from the last round's, so that a late claim finds them gone.

Nothing here leans on x86's strong order of memory. A task's results are released by the add to its
stage's counter, and acquired by the read that sees the stage end. The entries are a sequence lock:
each word is released after the odd number, and acquired before the number is read again. Falling
asleep and announcing each write one word and then read the other's, so all four are sequentially
consistent. What is read plainly is either fixed, or read only with a task claimed.

Between rounds a worker spins, then yields, then sleeps on a lock of its own. The caller wakes only
the first worker, and each worker wakes four more.
"""

from typing import Any, NamedTuple

from recaffe.backends.cpu.jit import processor
from recaffe.backends.cpu.jit.language import (
    Variable,
    call,
    either,
    loop,
    maximum,
    minimum,
    repeat_while,
    select,
    when,
)
from recaffe.backends.cpu.jit.processor import atomic, read, write
from recaffe.backends.cpu.jit.program import PART_WORDS, STAGE_WORDS, WORKER_SCRATCH, WORKER_STRIDE
from recaffe.backends.cpu.jit.values import Condition, Floats, Int, Words, as_int

ROUND_STAGES = 256
#: Words in the pair of cache lines that processors fetch together.
_LINE = 16

# The pool's memory, in words. What different threads write lies in different lines.
#: Addresses of functions.
ACQUIRE, RELEASE, YIELD, SET_AFFINITY, TAKE_PART = range(5)
_BUSY = _LINE
#: The round's number is odd while it is being announced. It wants so many threads.
_ROUND, _WANTED, _COUNT, _STAGES, _OPERANDS = range(2 * _LINE, 2 * _LINE + 5)
#: For each stage, an `_Entry`; and a line that counts its tasks as they end, and one with a copy.
_ENTRIES, _ENTRY_WORDS = 3 * _LINE, 8
_COUNTERS = _ENTRIES + ROUND_STAGES * _ENTRY_WORDS
FIRST_THREAD = _COUNTERS + ROUND_STAGES * 2 * _LINE

#: A thread's words. `NEIGHBOURS` and `CPUS` are addresses of a list of threads and of a mask.
POOL, INDEX, LOCK, NEIGHBOURS, NEIGHBOUR_COUNT, CPUS, CPU_BYTES = range(7)
_ASLEEP = _LINE
#: For each stage, the next task of this thread's range, unless it is less than the first.
_CLAIMS = 2 * _LINE
THREAD_WORDS = _CLAIMS + ROUND_STAGES

#: More threads than this wait on the copy of a counter, so as not to slow those still counting.
_FEW = 4
_SPINS = 2000
_YIELDS = 2000


class _Entry(NamedTuple):
    """What a thread may know of a stage before it has claimed a task."""

    #: The numbers of its tasks.
    start: Int
    end: Int
    first_thread: Int
    threads: Int
    #: This stage of the round, and all before it, must have ended. It may be negative.
    after: Int

    def includes(self, thread: Int) -> Condition:
        return (thread >= self.first_thread) & (thread < self.first_thread + self.threads)


def run(address: Int, stages: Int, count: Int, operands: Int) -> None:
    """Run `count` stages. If another caller has the workers, or the pool is 0, do it alone.

    The table of `operands` starts with a status. Once a kernel has set that, no more tasks run.
    """
    pool = Words.at(address)
    old_mode = processor.flush_denormals()
    shared = Variable(as_int(0))
    with when(address != 0):
        shared.value = 1 - atomic("xchg", pool + _BUSY, 1)
    for together in either(shared.value != 0):
        if together:
            for first in loop(0, count, ROUND_STAGES):
                left = minimum(count - first, ROUND_STAGES)
                number = _announce(pool, stages + first * (STAGE_WORDS * 8), left, operands)
                _wake(pool, 1, 2)
                call(pool[TAKE_PART], _thread(pool, 0).address(), number, 0, 0)
            write(pool + _BUSY, 0)
        else:
            for index in loop(count):
                stage = Words.at(stages) + index * STAGE_WORDS
                for task in loop(stage[0]):
                    _do_task(stage, operands, task, as_int(0))
    processor.set_mode(old_mode)


def work(address: Int, *_: Int) -> None:
    """A worker's whole life. `address` is that of its own words."""
    own = Words.at(address)
    pool, index = Words.at(own[POOL]), own[INDEX]
    processor.flush_denormals()
    with when(own[CPUS] != 0):
        call(pool[SET_AFFINITY], 0, own[CPU_BYTES], own[CPUS])
    seen, idle = Variable(as_int(0)), Variable(as_int(0))
    with repeat_while(lambda: index > 0):
        number = read(pool + _ROUND)
        with when((number != seen.value) & (number & 1 == 0)):
            seen.value = number
            with when(index < read(pool + _WANTED)):
                _wake(pool, 4 * index - 2, 4 * index + 2)
                call(pool[TAKE_PART], address, number, 0, 0)
                idle.value = 0
        _idle(pool, idle)
        with when(idle.value > _SPINS + _YIELDS):
            atomic("xchg", own + _ASLEEP, 1)
            # If work came meanwhile, stay up, unless somebody is already releasing the lock.
            sleeps = Variable(as_int(1))
            with when(read(pool + _ROUND) != seen.value):
                sleeps.value = 1 - atomic("xchg", own + _ASLEEP, 0)
            with when(sleeps.value != 0):
                call(pool[ACQUIRE], own[LOCK], 1)
                idle.value = 0


def take_part(address: Int, number: Int, *_: Int) -> None:
    """One thread's share of the round with this number. The caller returns when it has ended."""
    own = Words.at(address)
    pool, me = Words.at(own[POOL]), own[INDEX]
    count, ended = read(pool + _COUNT), Variable(as_int(-1))
    for index in loop(count + 1):
        entry, is_end = _entry(pool, minimum(index, count - 1), number), index == count
        with when(is_end | (me == 0) | entry.includes(me)):
            Floats(_claims(own, index).raw).prefetch(write=True)
            after = select(is_end, count - 1, entry.after)
            for earlier in loop(ended.value + 1, after + 1):
                _help(pool, own, earlier, _entry(pool, earlier, number))
            with when(~is_end | (me == 0)):
                _wait(pool, ended.value, after, number)
            ended.value = maximum(ended.value, after)
            with when(~is_end & entry.includes(me)):
                _claim_range(pool, index, entry, me, me)


def _announce(pool: Words, stages: Int, count: Int, operands: Int) -> Int:
    write(pool + _ROUND, read(pool + _ROUND) + 1)
    pool[_STAGES], pool[_OPERANDS] = stages, operands
    wanted = Variable(as_int(1))
    for index in loop(count):
        tasks, threads, _, _, _, first_thread, distance = Words.at(stages).row(index, STAGE_WORDS)
        words = pool + (_ENTRIES + index * _ENTRY_WORDS)
        start = read(words + _Entry._fields.index("end"))
        entry = _Entry(start, start + tasks, first_thread, threads, index - distance)
        for position, word in enumerate(entry):
            write(words + position, word)
        wanted.value = maximum(wanted.value, first_thread + threads)
    write(pool + _COUNT, count)
    write(pool + _WANTED, wanted.value)
    return atomic("add", pool + _ROUND, 1) + 1


def _entry(pool: Words, index: Int, number: Int) -> _Entry:
    """Once another round is being announced, it is a stage that has no threads and has ended."""
    words = pool + (_ENTRIES + index * _ENTRY_WORDS)
    found = [read(words + position) for position in range(len(_Entry._fields))]
    is_current = read(pool + _ROUND) == number
    return _Entry(*(select(is_current, word, 0) for word in found))


def _help(pool: Words, own: Words, index: Int, entry: _Entry) -> None:
    """This thread has passed the stage, and so has waited for what that needs."""
    me, position = own[INDEX], Variable(as_int(0))
    with (
        when((me == 0) | entry.includes(me)),
        repeat_while(lambda: (position.value < own[NEIGHBOUR_COUNT]) & _runs(pool, index, entry)),
    ):
        other = Words.at(own[NEIGHBOURS])[position.value]
        with when(entry.includes(other)):
            _claim_range(pool, index, entry, other, me)
        position.value += 1


def _wait(pool: Words, ended: Int, last: Int, number: Int) -> None:
    """Until every stage up to `last` has ended. One that has, vouches for those that it needed."""
    index, known, turns = Variable(last), Variable(ended), Variable(as_int(0))
    with repeat_while(lambda: index.value > known.value):
        entry = _entry(pool, index.value, number)
        with repeat_while(lambda: _runs(pool, index.value, entry)):
            _idle(pool, turns)
        known.value = maximum(known.value, entry.after)
        index.value -= 1


def _claim_range(pool: Words, index: Int, entry: _Entry, owner: Int, me: Int) -> None:
    tasks, rank = entry.end - entry.start, owner - entry.first_thread
    low, high = (entry.start + tasks * each // entry.threads for each in (rank, rank + 1))
    place, done = _claims(_thread(pool, owner), index), Variable(as_int(0))
    seen = Variable(read(place))
    with repeat_while(lambda: maximum(seen.value, low) < high):
        task = maximum(seen.value, low)
        with when(processor.replace(place, seen.value, task + 1)):
            stage = Words.at(pool[_STAGES]) + index * STAGE_WORDS
            _do_task(stage, pool[_OPERANDS], task - entry.start, me)
            done.value += 1
        seen.value = read(place)
    with when(done.value != 0):
        total = atomic("add", _counter(pool, index), done.value) + done.value
        with when((entry.threads > _FEW) & (total == entry.end)):
            write(_counter(pool, index) + _LINE, total)


def _do_task(stage: Words, operands: Int, task: Int, thread: Int) -> None:
    _, _, count, parts, first_operand, _, _ = stage.row(0, STAGE_WORDS)
    header = Words.at(operands)
    worker = header[WORKER_SCRATCH] + thread * header[WORKER_STRIDE]
    for part in loop(select(header[0] == 0, count, 0)):
        function, arguments, repeats = Words.at(parts).row(part, PART_WORDS)
        for inner in loop(task * repeats, (task + 1) * repeats):
            call(function, arguments, operands + first_operand * 8, inner, worker)


def _runs(pool: Words, index: Int, entry: _Entry) -> Condition:
    return read(_counter(pool, index) + select(entry.threads > _FEW, as_int(_LINE), 0)) < entry.end


def _wake(pool: Words, first: Any, stop: Any) -> None:
    for index in loop(first, minimum(read(pool + _WANTED), stop)):
        other = _thread(pool, index)
        with when(read(other + _ASLEEP) != 0), when(atomic("xchg", other + _ASLEEP, 0) != 0):
            call(pool[RELEASE], other[LOCK])


def _idle(pool: Words, turns: Variable[Int]) -> None:
    for spinning in either(turns.value < _SPINS):
        if spinning:
            processor.pause()
        else:
            call(pool[YIELD])
    turns.value += 1


def _thread(pool: Words, index: Any) -> Words:
    return pool + (FIRST_THREAD + index * THREAD_WORDS)


def _counter(pool: Words, index: Int) -> Words:
    return pool + (_COUNTERS + index * (2 * _LINE))


def _claims(thread: Words, index: Int) -> Words:
    """Consecutive stages use different lines, since a helper's look at one takes it away."""
    lines = ROUND_STAGES // _LINE
    return thread + (_CLAIMS + index % lines * _LINE + index // lines)
