"""Winograd's F(4x4, 3x3) on bytes, in integers and without any error.

Levels less 128, and filters scaled to be whole, both fit in 16 bits once transformed. A result
comes out 576 = 9 * 64 times too large, modulo 2^32. Nine has an inverse there, which leaves 26
bits. That is enough for `MOST_CHANNELS`, so more are summed in chunks.
"""

from collections.abc import Sequence
from typing import NamedTuple

from recaffe.backends.cpu.jit.language import Variable, either, local_array, loop, minimum, select
from recaffe.backends.cpu.jit.narrow import Bytes, Packed
from recaffe.backends.cpu.jit.values import Floats, Int, Words, width
from recaffe.backends.cpu.kernels.narrow_maps import Block, Finish
from recaffe.backends.cpu.kernels.narrow_products import Plan, Product, Windows
from recaffe.schedule.levels import TOP_WEIGHT

MIDDLE_LEVEL = 128
MOST_CHANNELS = 2**25 // (9 * MIDDLE_LEVEL * TOP_WEIGHT) // 2 * 2
#: 24 times the usual matrix; but the last row only 6 times, which `_outputs` makes up for.
FILTER_TRANSFORM = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 6))
_INVERSE_OF_NINE = pow(9, -1, 2**32)


def _inputs(d: Sequence[Packed]) -> list[Packed]:
    even, odd, near, far = d[4] - (d[2] << 2), d[3] - (d[1] << 2), d[4] - d[2], d[3] - d[1]
    first, last = ((d[0] - d[2]) << 2) + near, d[5] - d[3] - (far << 2)
    return [first, even + odd, even - odd, near + (far << 1), near - (far << 1), last]


def _outputs(m: Sequence[Packed]) -> list[Packed]:
    a, b, c, d = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return [m[0] + a + c, b + (d << 1), a + (c << 2), b + (d << 3) + (m[5] << 2)]


class Memory(NamedTuple):
    """A thread's own. The first two have a matrix for each of 36 places, `plane` bytes apart."""

    inputs: Bytes
    input_plane: Int
    sums: Bytes
    sum_plane: Int
    #: One pixel of padding; each tile's 16 rows of results; and the number of each row's pixel.
    padding: Bytes
    results: Floats
    places: Words


def winograd_blocks(
    task: Int,
    windows: Windows,
    plan: Plan,
    chunks: Int,
    zero: Int,
    weights: Bytes,
    memory: Memory,
    multiplier: Int,
    finish: Finish,
) -> None:
    """The plan's pixels are tiles, and its steps those of a chunk. For each panel of outputs,
    `weights` has the results' first values, and then a panel for each chunk and place."""
    share, group = task % plan.parts, task // plan.parts % plan.groups
    start = task // (plan.parts * plan.groups) * plan.block
    tiles = minimum(plan.block, plan.pixels - start)
    for index in loop(0, plan.channels, 2 * width()):
        (memory.padding + index).store(Packed.repeated(zero, 8, 2 * width()))
    for tile in loop(tiles):
        _transform_tile(windows, plan, group * plan.channels, start + tile, tile, memory)
    product, block = Product.local(), Block.local()
    product.set(x_stride=plan.stride, rows=tiles, steps=plan.steps, pace=plan.pace)
    product.y_stride = plan.panel
    block.set(results=memory.results, stride=plan.batch, rows=16 * tiles, places=memory.places)
    panels, each = (plan.outputs + plan.panel - 1) // plan.panel, 36 * chunks * plan.panel_bytes
    skipped = group * panels + share * plan.part // plan.panel
    panel = Variable(weights + skipped * (4 * plan.panel + each))
    end = minimum((share + 1) * plan.part, plan.outputs)
    for first in loop(share * plan.part, end, plan.batch):
        columns = minimum(plan.batch, end - first)
        for column in loop(0, columns, plan.panel):
            first_values = panel.value
            panel.value += 4 * plan.panel
            for chunk in loop(chunks):
                for place in loop(36):
                    product.x = memory.inputs + (
                        place * memory.input_plane + chunk * plan.steps * 4
                    )
                    product.y = memory.sums + place * memory.sum_plane
                    product.set(panel=panel.value, next=panel.value + 2 * plan.panel_bytes)
                    product.pass_to(multiplier)
                    panel.value += plan.panel_bytes
                results = Bytes((memory.results + column).raw)
                _add_results(plan, memory, tiles, results, first_values, chunk, chunks)
        block.set(channel=group * plan.outputs + first, columns=columns)
        finish(block)


def _transform_tile(w: Windows, plan: Plan, skip: Int, number: Int, tile: Int, m: Memory) -> None:
    wide, tall = (w.columns + 3) // 4, (w.rows + 3) // 4
    item, top, left = number // (wide * tall), number // wide % tall * 4, number % wide * 4
    for row in loop(4):
        for column in range(4):
            pixel = (item * w.rows + top + row) * w.columns + left + column
            is_there = (top + row < w.rows) & (left + column < w.columns)
            m.places[16 * tile + 4 * row + column] = select(is_there, pixel, -1)
    sources, size = local_array(Words, 36), 4 * width()
    for row in loop(6):
        for column in range(6):
            y, x = top + row - w.pad_h, left + column - w.pad_w
            is_inside = (y >= 0) & (y < w.height) & (x >= 0) & (x < w.width)
            place = w.x + (((item * w.height + y) * w.width + x) * w.pixel + skip)
            sources[6 * column + row] = select(is_inside, place, m.padding).address()
    halfway = local_array(Bytes, 36 * size)
    for channel in loop(0, plan.channels, 2 * width()):
        for across in loop(6):
            pixels = (Bytes.at(each) + channel for each in sources.row(across, 6))
            levels = [pixel.load(8, 2 * width()).extended(16) for pixel in pixels]
            for n, value in enumerate(_inputs(levels)):
                (halfway + (6 * n + across) * size).store(value)
        for row in loop(6):
            values = _inputs(
                [(halfway + (6 * row + n) * size).load(16, size // 2) for n in range(6)]
            )
            # All that is left of a constant, here of the middle level, is 36 times it in one place.
            values[1] -= select(row == 1, row * 36 * MIDDLE_LEVEL, 0)
            target = m.inputs + (6 * row * m.input_plane + tile * plan.stride + 2 * channel)
            for column, value in enumerate(values):
                (target + column * m.input_plane).store(value)


def _add_results(
    plan: Plan, m: Memory, tiles: Int, results: Bytes, first: Bytes, chunk: Int, chunks: Int
) -> None:
    """The last chunk leaves floats."""
    size, pixel = 4 * width(), 4 * plan.batch
    halfway, step = local_array(Bytes, 24 * size), select(chunk == 0, 0, pixel)
    for is_last in either(chunk == chunks - 1):
        for tile in loop(tiles):
            for offset in loop(0, 4 * plan.panel, size):
                sums = m.sums + (4 * tile * plan.panel + offset)
                for column in loop(6):
                    places = (sums + (6 * row + column) * m.sum_plane for row in range(6))
                    for n, value in enumerate(_outputs([x.load(32, width()) for x in places])):
                        (halfway + (6 * n + column) * size).store(value)
                for row in loop(4):
                    line = [(halfway + (6 * row + n) * size).load(32, width()) for n in range(6)]
                    target = results + ((16 * tile + 4 * row) * pixel + offset)
                    earlier = select(chunk == 0, first + offset, target)
                    for n, value in enumerate(_outputs(line)):
                        total = (value * _INVERSE_OF_NINE).shifted_keeping_sign(6)
                        total += (earlier + n * step).load(32, width())
                        (target + n * pixel).store(total.to_float() if is_last else total)
