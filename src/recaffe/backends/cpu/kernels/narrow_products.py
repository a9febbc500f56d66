"""Convolution of bytes, as products of matrices.

A task copies the windows of a block of pixels into rows of its scratch memory, in the form that
the dot instruction takes. It multiplies those by each panel of packed weights in turn, and
finishes the results a few panels at a time.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from recaffe.backends.cpu.jit.dots import PAIRS, SHORTS, SIGNED_BYTES, Dot
from recaffe.backends.cpu.jit.language import (
    Variable,
    blocks,
    either,
    loop,
    maximum,
    minimum,
    repeat_while,
    select,
    when,
)
from recaffe.backends.cpu.jit.narrow import Bytes, Packed
from recaffe.backends.cpu.jit.ordering import in_register
from recaffe.backends.cpu.jit.records import Record
from recaffe.backends.cpu.jit.values import Float, Floats, Int, Offsets, as_int, intrinsic, width
from recaffe.backends.cpu.kernels.narrow_maps import Block, Finish
from recaffe.backends.cpu.kernels.saturation import Remainders, Rows, set_aside

_UNROLL = 4


class Tile(NamedTuple):
    """The sums that stay in registers."""

    dot: Dot
    rows: int
    vectors: int
    #: Whether integer sums are stored as they are, rather than as floats.
    keeps_integers: bool = False


class Product(Record):
    """Rows of `steps` lanes, times a panel: the sums' first values, and then each step's weights.

    Meanwhile the `next` panel is fetched, `pace` bytes for every few steps.
    """

    x: Bytes
    x_stride: Int
    rows: Int
    steps: Int
    panel: Bytes
    next: Bytes
    pace: Int
    y: Floats
    y_stride: Int
    #: For `PAIRS`: the words of `Remainders`, and their distance.
    remainders: Offsets
    distance: Int


def multiply(address: Int, *, tile: Tile) -> None:
    product = Product.at(address)
    multiplier, last = _Multiplier(product, tile), product.rows - tile.rows
    with repeat_while(lambda: multiplier.row.value <= last):
        multiplier.multiply(tile.rows)
    rest = product.rows - multiplier.row.value
    for rows in range(1, tile.rows):
        with when(rest == rows):
            multiplier.multiply(rows)


class _Multiplier:
    """Goes down the rows, a tile at a time."""

    def __init__(self, product: Product, tile: Tile) -> None:
        self.product, self.tile, self.remainders = product, tile, Remainders(product.remainders)
        self.row, self.ahead = Variable(as_int(0)), Variable(product.next)
        self.x, self.y = Variable(product.x), Variable(product.y)

    def multiply(self, rows: int) -> None:
        product, tile, size = self.product, self.tile, 4 * width()
        first = [(product.panel + n * size).load(32, width()) for n in range(tile.vectors)]
        sums = [[Variable(each) for each in first] for _ in range(rows)]
        x, stride, pace = self.x.value, product.x_stride, product.pace
        weights = product.panel + tile.vectors * size

        def add(step: Int, offset: Int, sign: int = 1) -> None:
            place = weights + step * tile.vectors * size
            factors = [(place + n * size).load(32, width()) for n in range(tile.vectors)]
            for index, own in enumerate(sums):
                lane = (x + offset + index * stride).lane()
                for total, factor in zip(own, factors, strict=True):
                    if sign < 0:
                        total.value -= tile.dot.add(total.value.like(0), lane, factor)
                    else:
                        total.value = _settled(tile.dot.add(total.value, lane, factor), tile.dot)

        for start, count in blocks(0, product.steps, _UNROLL if rows == tile.rows else 2):
            Floats(self.ahead.value.raw).prefetch(nearest=False)
            self.ahead.value += pace
            for step in (start + n for n in range(count)):
                add(step, step * 4)
        if tile.dot.factors == PAIRS:
            for remainder in self.remainders.steps_of(self.row.value, lambda: product.distance):
                add(*remainder)
        self.x.value, self.row.value = x + rows * stride, self.row.value + rows
        self._store(sums)

    def _store(self, sums: list[list[Variable]]) -> None:
        stride, keeps_integers = self.product.y_stride, self.tile.keeps_integers
        for row in sums:
            for index, total in enumerate(row):
                place = Bytes((self.y.value + index * width()).raw)
                place.store(total.value if keeps_integers else total.value.to_float())
            self.y.value = in_register(self.y.value + stride)


def _settled(total: Any, dot: Dot) -> Any:
    """LLVM would add up several steps' products first, and run out of registers."""
    if dot.factors not in (SHORTS, PAIRS):
        return total
    bits = total.as_float().raw
    fenced = intrinsic(f"llvm.arithmetic.fence.v{width()}f32", bits.type, bits)
    return Packed(Float(fenced).as_int().raw)


class Windows(NamedTuple):
    """A window sliding over channels-last images. `pixel` is the bytes from one to the next."""

    x: Bytes
    pixel: Int
    height: Int
    width: Int
    rows: Int
    columns: Int
    kernel_h: Int
    kernel_w: Int
    stride_h: Int
    stride_w: Int
    pad_h: Int
    pad_w: Int
    dilation_h: Int
    dilation_w: Int

    def runs(self, start: Int, end: Int) -> Iterator[tuple[Int, Bytes, Int, Int, Int]]:
        """For output pixels that share a row: the first, its image, row and column, and a count."""
        pixel = Variable(start)
        with repeat_while(lambda: pixel.value < end):
            first = pixel.value
            line, column = first // self.columns, first % self.columns
            image = self.x + line // self.rows * self.height * self.width * self.pixel
            count = minimum(self.columns - column, end - first)
            yield first, image, line % self.rows, column, count
            pixel.value = first + count


class Plan(NamedTuple):
    """Task t has the pixels of block t // (groups * parts), and a part of one group's panels."""

    pixels: Int
    block: Int
    groups: Int
    parts: Int
    #: Of a group: its channels and outputs; and the outputs of a part, a batch and a panel.
    channels: Int
    outputs: Int
    part: Int
    batch: Int
    panel: Int
    panel_bytes: Int
    steps: Int
    pace: Int
    #: The bytes from one staged row to the next.
    stride: Int
    #: For `PAIRS`, what is taken off each level.
    floor: Int


def convolve_blocks(
    task: Int,
    windows: Windows,
    plan: Plan,
    zero: Int,
    weights: Bytes,
    staged: Bytes,
    lists: Offsets,
    results: Floats,
    multiplier: Int,
    finish: Finish,
    *,
    dot: Dot,
    tile_rows: int,
) -> None:
    share, group = task % plan.parts, task // plan.parts % plan.groups
    start = task // (plan.parts * plan.groups) * plan.block
    rows = minimum(plan.block, plan.pixels - start)
    _Stager(dot.factors, zero).stage(windows, plan, group * plan.channels, start, rows, staged)
    product, block = Product.local(), Block.local()
    product.set(x=staged, x_stride=plan.stride, rows=rows, steps=plan.steps, pace=plan.pace)
    product.y_stride = plan.batch
    if dot.factors == PAIRS:
        product.set(remainders=lists, distance=plan.block * plan.stride)
        staged_rows = Rows(staged, plan.stride, rows, plan.steps, product.distance)
        set_aside(lists, staged_rows, plan.floor, dot, tile_rows)
    block.set(results=results, stride=plan.batch, rows=rows, pixel=start)
    panels = (plan.outputs + plan.panel - 1) // plan.panel
    panel = Variable(
        weights + (group * panels + share * plan.part // plan.panel) * plan.panel_bytes
    )
    end = minimum((share + 1) * plan.part, plan.outputs)
    for first in loop(share * plan.part, end, plan.batch):
        columns = minimum(plan.batch, end - first)
        for column in loop(0, columns, plan.panel):
            product.set(panel=panel.value, next=panel.value + plan.panel_bytes, y=results + column)
            product.pass_to(multiplier)
            panel.value += plan.panel_bytes
        block.set(channel=group * plan.outputs + first, columns=columns)
        finish(block)


def level_offset(factors: str, zero: Any) -> Any:
    """What copying takes off each level. The panels' first sums make up the rest of `zero`."""
    return zero if factors == SHORTS else 128 if factors == SIGNED_BYTES else 0


class _Stager:
    """It reads and writes whole vectors. What it writes too far, the next run overwrites."""

    def __init__(self, factors: str, zero: Int) -> None:
        self.size = 2 if factors == SHORTS else 1
        self.count, bits = 4 * width() // self.size, 8 * self.size
        self.offset = Packed.repeated(level_offset(factors, zero), bits, self.count)
        self.outside = Packed.repeated(zero, bits, self.count) - self.offset

    def stage(self, w: Windows, plan: Plan, skip: Int, start: Int, rows: Int, y: Bytes) -> None:
        is_dense = ((w.pixel == plan.channels) & (w.dilation_w == 1)) | (w.kernel_w == 1)
        run, line, step = w.kernel_w * plan.channels, w.width * w.pixel, w.stride_w * w.pixel
        # The output columns whose windows lie inside a row.
        low = (w.pad_w + w.stride_w - 1) // w.stride_w
        reach = w.width + w.pad_w - (w.kernel_w - 1) * w.dilation_w
        high = (maximum(reach, 0) + w.stride_w - 1) // w.stride_w
        for first, image, row, column, count in w.runs(start, start + rows):
            for tap in loop(w.kernel_h):
                index, end = row * w.stride_h - w.pad_h + tap * w.dilation_h, column + count
                source = image + (index * line + skip - w.pad_w * w.pixel)
                target = y + ((first - start - column) * plan.stride + tap * run * self.size)
                is_inside = (index >= 0) & (index < w.height)
                left = minimum(maximum(low, column), end)
                right = select(is_inside & is_dense, maximum(minimum(high, end), left), left)
                for is_short in either(run <= self.count):
                    for at in loop(left, right):
                        window, place = source + at * step, target + at * plan.stride
                        self._copy(window, place, self.count if is_short else run)
                for other in loop(column, end - (right - left)):
                    at = select(other < left, other, other + (right - left))
                    window, place = source + at * step, target + at * plan.stride
                    self._copy_taps(w, plan, window, place, at, is_inside)

    def _copy_taps(self, w: Windows, plan: Plan, x: Bytes, y: Bytes, at: Int, inside: Any) -> None:
        for tap in loop(w.kernel_w):
            column = at * w.stride_w - w.pad_w + tap * w.dilation_w
            place = y + tap * plan.channels * self.size
            for is_there in either(inside & (column >= 0) & (column < w.width)):
                if is_there:
                    self._copy(x + tap * w.dilation_w * w.pixel, place, plan.channels)
                else:
                    for index in loop(0, plan.channels, self.count):
                        (place + index * self.size).store(self.outside)

    def _copy(self, x: Bytes, y: Bytes, count: Any) -> None:
        def move(index: Any) -> None:
            levels = (x + index).load(8, self.count).extended(8 * self.size)
            (y + index * self.size).store(levels - self.offset)

        move(0)
        for index in loop(self.count, count, self.count):
            move(index)
