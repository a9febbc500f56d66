"""Run-time control flow and vector arithmetic for kernels.

for lanes in vectors(count):
    y[lanes] = maximum(x[lanes] * 2, 0)
"""

import contextlib
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from recaffe.backends.cpu.jit.values import (
    Condition,
    Float,
    Floats,
    Int,
    Lanes,
    Pointer,
    Trace,
    Value,
    as_float,
    as_int,
    integer_type,
    intrinsic,
    vector_type,
    width,
)

V = TypeVar("V", bound=Value)
P = TypeVar("P", bound=Pointer)


def _on_stack(kind: Any, count: int = 1) -> Any:
    builder = Trace.builder
    with builder.goto_block(builder.function.entry_basic_block):
        slot = builder.alloca(kind, count)
        slot.type, slot.align = Trace.ir.PointerType(), 64
    return slot


def local_array(kind: type[P], count: int) -> P:
    """An array on the stack."""
    return kind(_on_stack(kind.element(), count))


class Variable(Generic[V]):
    """A value that a loop or a branch changes. It ends up in a register."""

    def __init__(self, first: V) -> None:
        self._first = first
        self._slot = _on_stack(first.raw.type)
        self.value = first

    @property
    def value(self) -> V:
        return type(self._first)(Trace.builder.load(self._slot, typ=self._first.raw.type))

    @value.setter
    def value(self, new: Any) -> None:
        new = self._first.like(new)
        Trace.builder.store((new.splat() if self._first.is_vector else new).raw, self._slot)


def call(address: Int, *arguments: Any) -> None:
    """Call the function at an address, which takes words and returns nothing."""
    raws = [as_int(argument).raw for argument in arguments]
    signature = Trace.ir.FunctionType(Trace.ir.VoidType(), [raw.type for raw in raws])
    Trace.builder.call(Trace.builder.inttoptr(address.raw, signature.as_pointer()), raws)


def zeros() -> Float:
    return as_float(0).splat()


@contextlib.contextmanager
def when(condition: Condition) -> Iterator[None]:
    with Trace.builder.if_then(condition.raw):
        yield


def either(condition: Condition) -> Iterator[bool]:
    """Trace the body twice: with True for when the condition holds, and with False for when not."""
    with Trace.builder.if_else(condition.raw) as branches:
        for holds, branch in zip((True, False), branches, strict=True):
            with branch:
                yield holds


@contextlib.contextmanager
def repeat_while(test: Any) -> Iterator[None]:
    """Run the block for as long as `test()` gives a condition that holds."""
    builder = Trace.builder
    head, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    builder.cbranch(test().raw, body, after)
    builder.position_at_end(body)
    yield
    builder.branch(head)
    builder.position_at_end(after)


def loop(start: Any, stop: Any = None, step: Any = 1) -> Iterator[Int]:
    """`range`, at run time. The step is positive."""
    start, stop = (0, start) if stop is None else (start, stop)
    index = Variable(as_int(start))
    with repeat_while(lambda: index.value < stop):
        current = index.value
        yield current
        index.value = Int(Trace.builder.add(current.raw, as_int(step).raw, flags=["nsw"]))


def blocks(start: Any, stop: Any, size: int, unit: int = 1) -> Iterator[tuple[Int, int]]:
    """Cover a range with as many blocks of `size` units as fit, then with single units.

    Yields where each begins, and (at compile time) how many units it has.
    """
    boundary = as_int(stop) - (as_int(stop) - start) % (size * unit)
    for index in loop(start, boundary, size * unit):
        yield index, size
    if size > 1:
        for index in loop(boundary, stop, unit):
            yield index, 1


def lane_numbers() -> Int:
    return Int(vector_type(integer_type(32))(list(range(width()))))


def first_lanes(count: Any) -> Condition:
    return lane_numbers() < minimum(as_int(count), width())


def lane_bits(condition: Condition) -> Int:
    """Bit i is set if the condition holds in lane i."""
    bits = Trace.builder.bitcast(condition.raw, integer_type(width()))
    return Int(Trace.builder.zext(bits, integer_type(64)))


def bit_count(word: Int) -> Int:
    return Int(intrinsic("llvm.ctpop.i64", integer_type(64), word.raw))


def set_bits(word: Int) -> Iterator[Int]:
    """A loop over the numbers of the bits that are set, from the lowest."""
    left = Variable(word)
    with repeat_while(lambda: left.value != 0):
        now = left.value
        yield Int(intrinsic("llvm.cttz.i64", integer_type(64), now.raw, integer_type(1)(1)))
        left.value = now & (now - 1)


def overlapping_vectors(start: Int, stop: Int, narrow: bool) -> Iterator[Lanes]:
    """Cover a range with whole vectors, the last of which may repeat some of the one before.

    A `narrow` range is shorter than a vector. Masks are kept for that, as some CPUs store slowly
    through them.
    """
    if narrow:
        yield Lanes(start, first_lanes(stop - start))
        return
    for index in loop(start, stop, width()):
        yield Lanes(minimum(index, stop - width()))


def vector_groups(start: Any, stop: Any, size: int) -> Iterator[list[Lanes]]:
    """Cover a range with groups of `size` vectors, then single vectors, then one partial one."""
    whole = as_int(stop) - (as_int(stop) - start) % width()
    for index, count in blocks(start, whole, size, width()):
        yield [Lanes(index + member * width()) for member in range(count)]
    with when(whole < stop):
        yield [Lanes(whole, first_lanes(stop - whole))]


def vectors(start: Any, stop: Any = None) -> Iterator[Lanes]:
    """Cover a range with vectors, the last of which may be partial."""
    start, stop = (0, start) if stop is None else (start, stop)
    for (lanes,) in vector_groups(start, stop, 1):
        yield lanes


def select(condition: Condition, if_true: Any, if_false: Any) -> Any:
    known = if_true if isinstance(if_true, Value) else if_false
    first = known.like(if_true)
    operands = (first.splat() if condition.is_vector else first).paired(if_false)
    return type(known)(Trace.builder.select(condition.raw, *operands))


def minimum(a: V, b: Any) -> V:
    """If `a` is NaN, so is the result."""
    return select(a > b, b, a)


def maximum(a: V, b: Any) -> V:
    """If `a` is NaN, so is the result."""
    return select(a < b, b, a)


def _float_function(name: str, *arguments: Any) -> Float:
    floats = [as_float(argument) for argument in arguments]
    is_vector = any(value.is_vector for value in floats)
    raws = [(value.splat() if is_vector else value).raw for value in floats]
    suffix = f"v{width()}f32" if is_vector else "f32"
    return Float(intrinsic(f"llvm.{name}.{suffix}", raws[0].type, *raws))


def fma(a: Any, b: Any, c: Any) -> Float:
    """a * b + c, in one instruction where there is one."""
    return _float_function("fmuladd", a, b, c)


def sqrt(x: Float) -> Float:
    return _float_function("sqrt", x)


def copy_floats(source: Floats, target: Floats, count: Any) -> None:
    for group in vector_groups(0, count, 2):
        for lanes in group:
            target[lanes] = source[lanes]


def zero_floats(target: Floats, count: Any) -> None:
    for lanes in vectors(count):
        target[lanes] = 0
