"""What moves numbers between the lanes of vectors: sums, transposition and partial stores."""

from collections.abc import Sequence
from typing import Any

from recaffe.backends.cpu.jit.language import Variable, first_lanes, when
from recaffe.backends.cpu.jit.values import (
    Float,
    Floats,
    Int,
    Lanes,
    Trace,
    integer_type,
    vector_type,
    width,
)


def shuffle(a: Float, b: Float, picks: Sequence[int]) -> Float:
    """The lanes of `a` followed by `b` that have these numbers."""
    return Float(Trace.builder.shuffle_vector(a.raw, b.raw, vector_type(integer_type(32))(picks)))


def across_lanes(x: Float, combine: Any) -> Float:
    """Every lane combined with every other; the result is a scalar."""
    distance = width() // 2
    while distance:
        x = combine(x, shuffle(x, x, [lane ^ distance for lane in range(width())]))
        distance //= 2
    return Float(Trace.builder.extract_element(x.raw, integer_type(32)(0)))


def lane_sum(x: Float) -> Float:
    return across_lanes(x, lambda a, b: a + b)


def transposed(rows: Sequence[Float]) -> list[Float]:
    """A square of vectors, transposed by swapping ever smaller off-diagonal blocks."""
    rows, size, block = list(rows), width(), width() // 2
    while block:
        low = [lane - block + size if lane & block else lane for lane in range(size)]
        high = [lane + size if lane & block else lane + block for lane in range(size)]
        for index in range(size):
            if not index & block:
                a, b = rows[index], rows[index + block]
                rows[index], rows[index + block] = shuffle(a, b, low), shuffle(a, b, high)
        block //= 2
    return rows


def store_first_lanes(y: Floats, cells: Sequence[tuple[Any, Float]], count: Int) -> None:
    """Of each vector, at its offset. Before AVX-512, masked stores are slow or missing."""
    if Trace.target.cpu == "x86-64-v4":
        for offset, vector in cells:
            y[Lanes(offset, first_lanes(count))] = vector
        return
    left = [Variable(vector) for _, vector in cells]
    for size in (width() >> shift for shift in range(1, width().bit_length())):
        with when(count & size != 0):
            picks = Trace.ir.VectorType(integer_type(32), size)(list(range(size)))
            for (offset, _), rest in zip(cells, left, strict=True):
                vector, place = rest.value, y + (offset + (count & -2 * size))
                piece = Trace.builder.shuffle_vector(vector.raw, vector.raw, picks)
                Trace.builder.store(piece, place.raw, align=4)
                rest.value = shuffle(vector, vector, [lane ^ size for lane in range(width())])


def lane_sums(vectors: Sequence[Float]) -> Float:
    """Lane i is the sum of the lanes of vector i, for as many vectors as there are lanes."""
    block = 1
    while len(vectors) > 1:
        own = [lane + width() * bool(lane & block) for lane in range(width())]
        other = [lane ^ block for lane in own]
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors, block = [shuffle(a, b, own) + shuffle(a, b, other) for a, b in pairs], 2 * block
    return vectors[0]
