"""Means over groups of channels."""

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import groups
from recaffe.backends.cpu.programs.common import cuts_for

#: The pixels of a piece. This does not depend on the threads, so neither do the sums.
_PIECE = 16 * groups.BLOCK


def group_means(
    program: Program, items: int, channels: int, pixels: int, size: int, kind: int
) -> None:
    x, centre, dy, y = program.operands("x", "centre", "dy", "y")
    count = -(-pixels // _PIECE)
    shares = program.scratch(items * count * channels)
    p = {"pieces": count, "pixels": pixels, "channels": channels, "shares": shares}
    cuts = cuts_for(program, items * count, pixels * channels / count)
    operands = {"x": x, "centre": centre, "dy": dy}
    program.launch(groups.sum_pieces(kind), len(cuts) - 1, p=p | {"cuts": cuts}, **operands)
    cuts = cuts_for(program, items, (count + 4) * channels)
    sizes = {"size": size, "divisor": size * pixels}
    program.launch(groups.average_groups(), len(cuts) - 1, p=p | {"cuts": cuts}, y=y, **sizes)
