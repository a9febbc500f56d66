"""A matrix of pixels by channels: cutting it into tasks, and summing its columns."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    loop,
    maximum,
    minimum,
    vector_groups,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Lanes, Words, width
from recaffe.backends.cpu.kernels.epilogue import Block, Compiled

#: The floats of a block that is to stay in the first-level cache, and in the second.
_NEAREST, _NEAR = 4096, 16384


class Rows(NamedTuple):
    """Task t has the elements from `cuts[t]` to `cuts[t + 1]`, which are whole rows."""

    cuts: Words
    channels: Int

    def block(self, task: Int) -> Block:
        return Block.dense(self.cuts[task], self.cuts[task + 1], self.channels)

    def blocks(self, task: Int) -> Iterator[Block]:
        """The same in pieces that stay in the cache."""
        size, end = maximum(_NEAR // self.channels, 16) * self.channels, self.cuts[task + 1]
        for start in loop(self.cuts[task], end, size):
            yield Block.dense(start, minimum(start + size, end), self.channels)


class Patch(NamedTuple):
    """A few rows of a block and a few vectors of its channels, whose sums fit in registers."""

    block: Block
    first: Int
    last: Int
    columns: list[Lanes]

    @classmethod
    def covering(cls, block: Block, vectors: int) -> Iterator["Patch"]:
        height = minimum(maximum(_NEAREST // block.columns, 16), 64)
        for first in loop(0, block.rows, height):
            for group in vector_groups(0, block.columns, vectors):
                yield cls(block, first, minimum(first + height, block.rows), group)

    def channels(self) -> list[Lanes]:
        return [Lanes(self.block.channel + lanes.start, lanes.mask) for lanes in self.columns]

    def places(self, row: Int) -> list[Lanes]:
        start = self.block.row(row)
        return [Lanes(start + lanes.start, lanes.mask) for lanes in self.columns]

    def sums(
        self, count: int, terms: Callable[[int, Lanes], Sequence[Float]], arrays: Sequence[Floats]
    ) -> list[list[Float]]:
        """For each vector, the sums over the rows of the `count` `terms(vector, place)`.

        These reads leap about, so the rows below are asked for in the `arrays`, in order.
        """
        totals = [[Variable(zeros()) for _ in range(count)] for _ in self.columns]
        height, step = self.last - self.first, len(self.columns) * width()
        below = self.block.row(self.first) + height * (self.block.stride + self.columns[0].start)
        # Adding a few rows to each other first loses less to rounding.
        for first, size in blocks(self.first, self.last, 4):
            rows = []
            for row in (first + index for index in range(size)):
                for array in arrays:
                    for line in range(0, step, 16):
                        array.prefetch(below + (row - self.first) * step + line, nearest=False)
                rows.append([terms(*each) for each in enumerate(self.places(row))])
            for own, *found in zip(totals, *rows, strict=True):
                for total, term, *others in zip(own, *found, strict=True):
                    total.value += sum(others, term)
        return [[total.value for total in each] for each in totals]


@kernel()
def visit_rows(task: Int, rows: Rows, formula: Compiled) -> None:
    """An epilogue on its own."""
    for block in rows.blocks(task):
        formula.apply(block, task)
