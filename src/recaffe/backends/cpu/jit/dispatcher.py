"""The compiled loop that hands out a program's tasks, to the caller and to the workers.

Each thread has a range of the stage's tasks, which it claims one at a time; when that is empty it
claims from the others' ranges. So neighbouring tasks stay on one core, and nobody waits for a
thread that is asleep or has no core: the caller can do everything alone. A thread reads what the
stage is only after it has claimed a task, when the stage cannot end without it.

Between stages a worker spins, then yields, then sleeps on a lock of its own.
"""

from typing import Any

from recaffe.backends.cpu.jit.language import (
    Variable,
    call,
    either,
    local_array,
    loop,
    minimum,
    repeat_while,
    select,
    when,
)
from recaffe.backends.cpu.jit.program import PART_WORDS, STAGE_WORDS
from recaffe.backends.cpu.jit.values import Int, Offsets, Trace, Words, as_int, intrinsic

# The pool's memory, in words. What different threads write lies in different cache lines.
THREADS, ACQUIRE, RELEASE, YIELD = 0, 1, 2, 3
BUSY = 16
GENERATION, STAGE, OPERANDS = 32, 33, 34
DONE = 48
FIRST_THREAD, THREAD_WORDS = 64, 32
# A thread's words: its range as `end << 32 | next`; and whether it sleeps, on which lock.
RANGE, ASLEEP, LOCK, POOL, INDEX = 0, 16, 17, 18, 19

_SPINS = 2000
_YIELDS = 2000


def run(address: Int, stages: Int, count: Int, operands: Int) -> None:
    """Run `count` stages. If another caller has the workers, or the pool is 0, do it alone.

    The table of `operands` starts with a status. Once a kernel has set that, no more stages run.
    """
    pool = Words.at(address)
    old_mode = _flush_denormals()
    shared = Variable(as_int(0))
    with when(address != 0):
        shared.value = 1 - _atomic("xchg", pool + BUSY, 1)
    for index in loop(count):
        stage = stages + index * (STAGE_WORDS * 8)
        tasks, _, _, first_operand = Words.at(stage).row(0, STAGE_WORDS)
        tasks, used = select(Words.at(operands)[0] == 0, tasks, 0), operands + first_operand * 8
        for together in either((shared.value != 0) & (tasks > 1)):
            if together:
                _publish(pool, stage, used, tasks)
                _claim_tasks(pool, as_int(0))
                _wait_while(pool, lambda tasks=tasks: _read(pool + DONE) < tasks)
            else:
                for task in loop(tasks):
                    _do_task(stage, used, task, as_int(0))
    with when(shared.value != 0):
        _write(pool + BUSY, 0)
    _set_mode(old_mode)


def work(address: Int, *_: Int) -> None:
    """A worker's whole life. `address` is that of its own words."""
    own = Words.at(address)
    pool, index = Words.at(own[POOL]), own[INDEX]
    _flush_denormals()
    with repeat_while(lambda: index > 0):
        seen = _read(pool + GENERATION)
        _claim_tasks(pool, index)
        _wait_while(pool, lambda: _read(pool + GENERATION) == seen, _SPINS + _YIELDS)
        with when(_read(pool + GENERATION) == seen):
            _atomic("xchg", own + ASLEEP, 1)
            # If work came meanwhile, stay up, unless the caller is already releasing the lock.
            sleeps = Variable(as_int(1))
            with when(_read(pool + GENERATION) != seen):
                sleeps.value = 1 - _atomic("xchg", own + ASLEEP, 0)
            with when(sleeps.value != 0):
                call(pool[ACQUIRE], own[LOCK], 1)


def _thread(pool: Words, index: Any) -> Words:
    return pool + (FIRST_THREAD + index * THREAD_WORDS)


def _publish(pool: Words, stage: Int, operands: Int, tasks: Int) -> None:
    pool[STAGE], pool[OPERANDS] = stage, operands
    _write(pool + DONE, 0)
    takers = minimum(pool[THREADS], tasks)
    for index in loop(takers):
        start, end = tasks * index // takers, tasks * (index + 1) // takers
        _write(_thread(pool, index) + RANGE, end << 32 | start)
    _atomic("add", pool + GENERATION, 1)
    for index in loop(1, takers):
        other = _thread(pool, index)
        with when(_read(other + ASLEEP) != 0), when(_atomic("xchg", other + ASLEEP, 0) != 0):
            call(pool[RELEASE], other[LOCK])


def _claim_tasks(pool: Words, worker: Int) -> None:
    def has_task(word: Int) -> Any:
        return word & 0xFFFFFFFF < word >> 32

    for offset in loop(pool[THREADS]):
        index = worker + offset
        place = _thread(pool, select(index < pool[THREADS], index, index - pool[THREADS])) + RANGE
        done = Variable(as_int(0))
        with repeat_while(lambda place=place: has_task(_read(place))):
            claim = _atomic("add", place, 1)
            with when(has_task(claim)):
                _do_task(pool[STAGE], pool[OPERANDS], claim & 0xFFFFFFFF, worker)
                done.value += 1
        with when(done.value != 0):
            _atomic("add", pool + DONE, done.value)


def _do_task(stage: Int, operands: Int, task: Int, worker: Int) -> None:
    _, count, parts, _ = Words.at(stage).row(0, STAGE_WORDS)
    for part in loop(count):
        function, arguments, repeats = Words.at(parts).row(part, PART_WORDS)
        for inner in loop(task * repeats, (task + 1) * repeats):
            call(function, arguments, operands, inner, worker)


def _wait_while(pool: Words, test: Any, limit: int = 2**62) -> None:
    turns = Variable(as_int(0))
    with repeat_while(lambda: test() & (turns.value < limit)):
        for spinning in either(turns.value < _SPINS):
            if spinning:
                _pause()
            else:
                call(pool[YIELD])
        turns.value += 1


def _read(place: Words) -> Int:
    return Int(Trace.builder.load_atomic(place.raw, "seq_cst", 8, typ=place.element()))


def _write(place: Words, value: Any) -> None:
    typed = Trace.builder.inttoptr(place.address().raw, place.element().as_pointer())
    Trace.builder.store_atomic(as_int(value).raw, typed, "release", 8)


def _atomic(operation: str, place: Words, value: Any) -> Int:
    """Returns the old value."""
    return Int(Trace.builder.atomic_rmw(operation, place.raw, as_int(value).raw, "seq_cst"))


def _is(family: str) -> bool:
    return Trace.target.triple.replace("arm64", "aarch64").startswith(family)


def _pause() -> None:
    if _is("x86"):
        intrinsic("llvm.x86.sse2.pause", Trace.ir.VoidType())
    elif _is("aarch64"):
        intrinsic("llvm.aarch64.hint", Trace.ir.VoidType(), Trace.ir.IntType(32)(1))


def _flush_denormals() -> Int:
    """Treat tiny numbers as 0 on this thread, as they are very slow. Returns the mode it had."""
    old = as_int(0)
    if _is("x86"):
        slot = local_array(Offsets, 1)
        intrinsic("llvm.x86.sse.stmxcsr", Trace.ir.VoidType(), slot.raw)
        old = slot[0]
    elif _is("aarch64"):
        old = Int(intrinsic("llvm.aarch64.get.fpcr", Trace.ir.IntType(64)))
    _set_mode(old | (0x8040 if _is("x86") else 1 << 24))
    return old


def _set_mode(mode: Int) -> None:
    if _is("x86"):
        slot = local_array(Words, 1)
        slot[0] = mode
        intrinsic("llvm.x86.sse.ldmxcsr", Trace.ir.VoidType(), slot.raw)
    elif _is("aarch64"):
        intrinsic("llvm.aarch64.set.fpcr", Trace.ir.VoidType(), mode.raw)
