"""`filter_gradient` in bfloat16, whose sums run over pairs of pixels.

A block's x and dy are both rounded as they are packed, and each lane of one pixel is paired with
that lane of the next. The bias's gradient is the sum of dy before that.
"""

import functools

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    either,
    first_lanes,
    local_array,
    loop,
    minimum,
    repeat_while,
    vectors,
    zeros,
)
from recaffe.backends.cpu.jit.values import Float, Int, Lanes, Offsets, Trace, Words, width
from recaffe.backends.cpu.kernels.filter_gradient import (
    DEPTH,
    Gradients,
    Source,
    Sums,
    Task,
    pieces,
)
from recaffe.backends.cpu.kernels.filter_tiles import Columns, dense_tiles, tile_rows
from recaffe.backends.cpu.kernels.pairs import multiply_add, pair


def paired_filter_gradient(
    number: Int,
    tasks: Words,
    x: Source,
    dy: Gradients,
    dw: Sums,
    db: Sums,
    block_depth: Int,
    addresses: Words,
    channels: Int,
    row_numbers: Offsets,
    *,
    vectors: int,
    dot: Dot,
) -> None:
    """The rows of x come in runs of a group's `channels`, which are adjacent.

    `x.packed` has a row for each pair of pixels, with room for a vector more than a task's rows.
    """
    task, size = Task(tasks.row(number, 8), x, dy, dw, db), vectors * width()
    places = local_array(Offsets, DEPTH // 2)
    for k in loop(DEPTH // 2):
        places[k] = k * x.packed_step
    tiles = pieces(task.m1 - task.m0, tile_rows(Trace.target, vectors))
    tiles *= pieces(task.n1 - task.n0, size)
    source, multiply = x.packed + (0 - task.m0), functools.partial(multiply_add, dot)
    for p, depth, windows, lines in task.blocks(block_depth, addresses):
        lines.spread_over(tiles * pieces(depth, 2))
        _pack_rows(task, depth, windows, channels, dot)
        for n in loop(task.n0, task.n1, size):
            columns = _columns(task, p, depth, n, vectors, dot)
            dense_tiles(columns, source, row_numbers, places, task.m0, task.m1, lines, multiply)


def _pack_rows(task: Task, depth: Int, windows: Offsets, channels: Int, dot: Dot) -> None:
    """The end of a run spills into the next one's place, which is written later."""
    x, m = task.x, Variable(task.m0)
    with repeat_while(lambda: m.value < task.m1):
        first = m.value
        m.value = minimum(first - first % channels + channels, task.m1)
        image, length = task.image + x.rows[first], m.value - first
        for k, count in blocks(0, depth, 2):
            sources = [image + windows[k + index] for index in range(count)]
            target = x.packed + (k // 2 * x.packed_step + (first - task.m0))
            for lanes in vectors(length):
                target[Lanes(lanes.start)] = _paired([each[lanes] for each in sources], dot)


def _columns(task: Task, p: Int, depth: Int, n: Int, count: int, dot: Dot) -> Columns:
    """As `Task.columns`."""
    dy, sums = task.dy, [Variable(zeros()) for _ in range(count)]
    source = task.gradient + (p * dy.stride + n)
    masks = [first_lanes(task.n1 - n - index * width()) for index in range(count)]
    for whole in either(task.n1 - n >= count * width()):
        for k, pixels in blocks(0, depth, 2):
            for index, (total, mask) in enumerate(zip(sums, masks, strict=True)):
                starts = [(k + each) * dy.stride + index * width() for each in range(pixels)]
                values = [source[Lanes(start, None if whole else mask)] for start in starts]
                dy.packed[Lanes((k // 2 * count + index) * width())] = _paired(values, dot)
                total.value += sum(values[1:], values[0])
    return task.packed_columns(p, pieces(depth, 2), n, sums, masks)


def _paired(values: list[Float], dot: Dot) -> Float:
    """A block's last pixel may have no partner."""
    return pair(dot, values[0], values[1] if values[1:] else zeros())
