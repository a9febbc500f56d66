"""Instructions that only the dispatcher needs: atomics, the pause in a spin, the float mode."""

from typing import Any

from recaffe.backends.cpu.jit.language import local_array
from recaffe.backends.cpu.jit.values import Condition, Int, Offsets, Trace, Words, as_int, intrinsic


def read(place: Words) -> Int:
    """No later access of this thread is done before it."""
    return Int(Trace.builder.load_atomic(place.raw, "seq_cst", 8, typ=place.element()))


def write(place: Words, value: Any) -> None:
    """No earlier access of this thread is done after it."""
    typed = Trace.builder.inttoptr(place.address().raw, place.element().as_pointer())
    Trace.builder.store_atomic(as_int(value).raw, typed, "release", 8)


def atomic(operation: str, place: Words, value: Any) -> Int:
    """Returns the old value."""
    return Int(Trace.builder.atomic_rmw(operation, place.raw, as_int(value).raw, "seq_cst"))


def replace(place: Words, old: Int, new: Int) -> Condition:
    """Compare and swap. Returns whether the word was still `old`."""
    typed = Trace.builder.inttoptr(place.address().raw, place.element().as_pointer())
    pair = Trace.builder.cmpxchg(typed, old.raw, new.raw, "seq_cst")
    return Condition(Trace.builder.extract_value(pair, 1))


def pause() -> None:
    if _is("x86"):
        intrinsic("llvm.x86.sse2.pause", Trace.ir.VoidType())
    elif _is("aarch64"):
        intrinsic("llvm.aarch64.hint", Trace.ir.VoidType(), Trace.ir.IntType(32)(1))


def flush_denormals() -> Int:
    """Treat tiny numbers as 0 on this thread, as they are very slow. Returns the mode it had."""
    old = as_int(0)
    if _is("x86"):
        slot = local_array(Offsets, 1)
        intrinsic("llvm.x86.sse.stmxcsr", Trace.ir.VoidType(), slot.raw)
        old = slot[0]
    elif _is("aarch64"):
        old = Int(intrinsic("llvm.aarch64.get.fpcr", Trace.ir.IntType(64)))
    set_mode(old | (0x8040 if _is("x86") else 1 << 24))
    return old


def set_mode(mode: Int) -> None:
    if _is("x86"):
        slot = local_array(Words, 1)
        slot[0] = mode
        intrinsic("llvm.x86.sse.ldmxcsr", Trace.ir.VoidType(), slot.raw)
    elif _is("aarch64"):
        intrinsic("llvm.aarch64.set.fpcr", Trace.ir.VoidType(), mode.raw)


def _is(family: str) -> bool:
    return Trace.target.triple.replace("arm64", "aarch64").startswith(family)
