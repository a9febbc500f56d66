"""Products with so few rows that the weights pass by once, at the speed of memory."""

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    fma,
    loop,
    minimum,
    select,
    vectors,
    when,
    zero_floats,
    zeros,
)
from recaffe.backends.cpu.jit.narrow import Bytes
from recaffe.backends.cpu.jit.shuffles import lane_sum
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Offsets, Words, as_int
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled, Epilogue
from recaffe.backends.cpu.kernels.pairs import unpaired

DOT_ROWS = 4


@kernel(count=(1, 2, 3))
def multiply_few(
    task: Int, cuts: Words, x: Floats, w: Floats, y: Floats, depth: Int, outputs: Int, *, count: int
) -> None:
    """y = x Wᵀ for `count` rows of x."""
    for first, height in blocks(cuts[task], cuts[task + 1], DOT_ROWS):
        sums: list[list[Variable[Float]]]
        sums = [[Variable(zeros()) for _ in range(count)] for _ in range(height)]
        for lanes in vectors(depth):
            inputs = [(x + row * depth)[lanes] for row in range(count)]
            for index, row_sums in enumerate(sums):
                weights = (w + (first + index) * depth)[lanes]
                for vector, total in zip(inputs, row_sums, strict=True):
                    total.value = fma(vector, weights, total.value)
        for index, row_sums in enumerate(sums):
            for row, total in enumerate(row_sums):
                y[row * outputs + first + index] = lane_sum(total.value)


@kernel(count=(1, 2, 3), paired=(False, True))
def multiply_present(
    task: Int,
    cuts: Words,
    x: Floats,
    w: Floats,
    y: Floats,
    depth: Int,
    outputs: Int,
    weight_sum: Floats,
    present: Offsets,
    sums: Floats,
    widest: Int,
    epilogue: Epilogue,
    formula: Compiled,
    *,
    count: int,
    paired: bool,
) -> None:
    """y = x W for `count` rows of x. A row of W that only meets zeros is not read.

    That takes a finite `weight_sum`, since zero times infinity is NaN. A `paired` W is of
    bfloat16, and a vector may be read beyond its end.
    """

    def weight_at(row: Floats, index: Int) -> Floats:
        return Floats((Bytes(row.raw) + 2 * index).raw) if paired else row + index

    def load(row: Floats, lanes: Lanes) -> Float:
        return unpaired(weight_at(row, lanes.start)) if paired else row[lanes]

    skips = Variable(as_int(0))
    with when(weight_sum != 0), when(weight_sum[0] * 0 == 0):
        skips.value = 1
    first, columns, found = cuts[task], cuts[task + 1] - cuts[task], Variable(as_int(0))
    for k in loop(depth):
        present[found.value] = k
        is_absent = x[k] == 0
        for row in range(1, count):
            is_absent &= x[k + row * depth] == 0
        found.value += select(is_absent, 1 - skips.value, 1)
    zero_floats(sums, count * widest)
    for start, size in blocks(0, found.value, 4):
        ks = [present[start + index] for index in range(size)]
        later = [present[minimum(start + size + index, found.value - 1)] for index in range(size)]
        rows, coming = ([weight_at(w, k * outputs + first) for k in each] for each in (ks, later))
        factors = [[x[k + row * depth].splat() for k in ks] for row in range(count)]
        for lanes in vectors(columns):
            for each in coming:
                weight_at(each, lanes.start).prefetch()
            weights = [load(each, lanes) for each in rows]
            for row, own in enumerate(factors):
                place = Lanes(lanes.start + row * widest)
                total = sums[place]
                for factor, weight in zip(own, weights, strict=True):
                    total = fma(factor, weight, total)
                sums[place] = total
    for item in loop(count):
        for lanes in vectors(columns):
            result = Variable(sums[Lanes(lanes.start + item * widest)])
            channels = Lanes(first + lanes.start, lanes.mask)
            place = Lanes(channels.start + item * outputs, lanes.mask)
            epilogue.apply([[result]], [channels], [[place]])
            y[place] = result.value
    with when(formula.function != 0):
        formula.apply(Block(first, 0, outputs, count, first, columns), task)
