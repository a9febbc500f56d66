"""Memory by the byte, and vectors of elements that are narrower than a float."""

from collections.abc import Sequence
from typing import Any, Self

from recaffe.backends.cpu.jit.language import either, loop, minimum, select, when
from recaffe.backends.cpu.jit.values import (
    Float,
    Int,
    Pointer,
    Trace,
    Value,
    as_int,
    integer_type,
    intrinsic,
    vector_type,
    width,
)
from recaffe.schedule.values import BYTE

#: A kernel may read this far beyond the last element of a value of bytes.
SLACK_BYTES = 64
_X86_PACKING = {
    8: ("llvm.x86.avx.cvt.ps2dq.256", "llvm.x86.avx2.packssdw", "llvm.x86.avx2.packuswb"),
    16: (
        "llvm.x86.avx512.mask.cvtps2dq.512",
        "llvm.x86.avx512.packssdw.512",
        "llvm.x86.avx512.packuswb.512",
    ),
}


def itemsize(dtype: str) -> int:
    return 1 if dtype == BYTE else 4


def _kind(bits: int, count: int) -> Any:
    return Trace.ir.VectorType(integer_type(bits), count)


class Packed(Int):
    """A vector of any number of integers of any size. Arithmetic wraps."""

    @classmethod
    def repeated(cls, number: Any, bits: int, count: int) -> Self:
        builder, kind = Trace.builder, _kind(bits, count)
        element = builder.trunc(as_int(number).raw, kind.element)
        first = builder.insert_element(kind(None), element, integer_type(32)(0))
        return cls(first).picked([0] * count)

    @property
    def count(self) -> int:
        return self.raw.type.count

    @property
    def bits(self) -> int:
        return self.raw.type.element.width

    def like(self, other: Any) -> Self:
        is_vector = isinstance(other, Value) and other.is_vector
        return other if is_vector else self.repeated(other, self.bits, self.count)

    def picked(self, picks: Sequence[int], other: Self | None = None) -> Self:
        """The elements of this vector followed by `other` that have these numbers."""
        second, mask = self if other is None else other, _kind(32, len(picks))(list(picks))
        return type(self)(Trace.builder.shuffle_vector(self.raw, second.raw, mask))

    def extended(self, bits: int, signed: bool = False) -> Self:
        extend = Trace.builder.sext if signed else Trace.builder.zext
        return type(self)(extend(self.raw, _kind(bits, self.count)))

    def truncated(self, bits: int) -> Self:
        return type(self)(Trace.builder.trunc(self.raw, _kind(bits, self.count)))

    def split(self, bits: int) -> Self:
        """The same bytes as elements of another size."""
        kind = _kind(bits, self.count * self.bits // bits)
        return type(self)(Trace.builder.bitcast(self.raw, kind))

    def larger(self, other: Self) -> Self:
        name = f"llvm.umax.v{self.count}i{self.bits}"
        return type(self)(intrinsic(name, self.raw.type, self.raw, other.raw))

    def above(self, other: Any) -> Self:
        """By how much each element exceeds the other's, or 0."""
        name = f"llvm.usub.sat.v{self.count}i{self.bits}"
        return type(self)(intrinsic(name, self.raw.type, *self.paired(other)))

    def shifted_keeping_sign(self, places: int) -> Self:
        return type(self)(Trace.builder.ashr(*self.paired(places)))


def joined(parts: Sequence[Packed]) -> Packed:
    """Of vectors that are alike, and as many as a power of two."""
    while len(parts) > 1:
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [a.picked(range(2 * a.count), b) for a, b in pairs]
    return parts[0]


class Bytes(Pointer):
    @staticmethod
    def element() -> Any:
        return integer_type(8)

    def load(self, bits: int, count: int) -> Packed:
        return Packed(Trace.builder.load(self.raw, typ=_kind(bits, count), align=1))

    def store(self, vector: Value) -> None:
        Trace.builder.store(vector.raw, self.raw, align=1)

    def lane(self) -> Packed:
        """The four bytes here, in every lane of a vector."""
        word = Trace.builder.load(self.raw, typ=integer_type(32), align=1)
        return Packed(Int(word).splat().raw)

    def floats(self) -> Float:
        """A vector of the levels here."""
        return self.load(8, width()).extended(32).to_float()


def narrowed(vectors: Sequence[Float], dtype: str) -> Packed:
    """One, two or four vectors as they are stored. Bytes are rounded as `schedule.levels` says."""
    if dtype != BYTE:
        return joined([Packed(x.as_int().raw) for x in vectors])
    if (Trace.target.cpu, width()) in (("x86-64-v3", 8), ("x86-64-v4", 8), ("x86-64-v4", 16)):
        return _packed_by_x86(vectors)
    # Beside 2^23 a float has no bits for a fraction, so the sum's last eight are the level.
    sums = [minimum(select(x > 0, x, 0), 255) + float(1 << 23) for x in vectors]
    return joined([Packed(x.as_int().raw) for x in sums]).truncated(8)


def _packed_by_x86(vectors: Sequence[Float]) -> Packed:
    """NaN converts to the lowest integer, and packing clips that to 0. It packs within each 128
    bits, so the result is put in order afterwards."""
    lanes, count, size = vector_type(integer_type(32)), len(vectors), width()
    convert, to_shorts, to_bytes = _X86_PACKING[size]
    # No lane is masked, and the rounding is the thread's own.
    options = (lanes(None), integer_type(16)(-1), integer_type(32)(4)) if size == 16 else ()
    whole = [intrinsic(convert, lanes, minimum(x, 255).raw, *options) for x in vectors]
    a, b, c, d = whole * (4 // count)
    shorts = [intrinsic(to_shorts, _kind(16, 2 * size), *two) for two in ((a, b), (c, d))]
    levels = Packed(intrinsic(to_bytes, _kind(8, 4 * size), *shorts)).split(32)
    return levels.picked([at for n in range(count) for at in range(n, size, 4)]).split(8)


def copy_bytes(source: Bytes, target: Bytes, count: Int, size: int = 0) -> None:
    """Exactly so many, in pieces of `size` or of a vector's. The last may repeat some."""
    size = size or 4 * width()
    for is_long in either(count >= size):
        if is_long:
            for start in loop(0, count, size):
                at = minimum(start, count - size)
                (target + at).store((source + at).load(8, size))
        elif size > 1:
            copy_bytes(source, target, count, size // 4 or 1)


def store_first(target: Bytes, vector: Packed, count: Int, spare: Bytes) -> None:
    """The first bytes of a vector, by way of `spare` memory unless that is all of them."""
    size = vector.count * vector.bits // 8
    with when(count >= size):
        target.store(vector)
    with when(count < size):
        spare.store(vector)
        copy_bytes(spare, target, count, max(size // 4, 1))
