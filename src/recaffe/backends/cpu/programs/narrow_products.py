"""A convolution of bytes as products of matrices: its packed weights, and its tasks."""

import math
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.dots import PAIRS, Dot
from recaffe.backends.cpu.jit.program import Program, Ref
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import narrow_products as kernels
from recaffe.backends.cpu.kernels import saturation
from recaffe.backends.cpu.kernels.narrow_products import Tile
from recaffe.backends.cpu.programs.common import round_up
from recaffe.backends.cpu.programs.narrow_maps import Ending, kernel_of
from recaffe.backends.storage import Buffer
from recaffe.schedule.attributes import Window
from recaffe.schedule.levels import rounded_weights
from recaffe.schedule.values import Shape

#: A block's staged windows have about this many bytes if that leaves it enough rows, and at most
#: the second number. So they stay in the first-level cache, or else in the second.
_STAGED_BYTES, _MOST_STAGED_BYTES = 12 << 10, 192 << 10
_LEAST_ROWS, _MOST_ROWS = 50, 100
#: The results that are finished together.
_BATCH_FLOATS = 3072


class Images(NamedTuple):
    """The sizes of an op on windows. Missing axes have a size of 1."""

    batch: int
    channels: int
    sizes: Shape
    positions: Shape
    window: Window
    #: The bytes from one of x's pixels to the next.
    pixel: int

    @property
    def outputs(self) -> int:
        """The pixels of the batch."""
        return self.batch * math.prod(self.positions)

    def arguments(self, x: Ref) -> dict[str, Any]:
        """Those of a kernel's `Windows`."""
        numbers = x, self.pixel, *self.sizes, *self.positions, *sum(self.window, ())
        return dict(zip(kernels.Windows._fields, numbers, strict=True))


def tile_for(dot: Dot, target: Target, outputs: int) -> Tile:
    """The shape that takes the fewest instructions, counting the lanes that it wastes."""
    roomy = target.registers >= 32
    shapes = (
        [(6, 4), (8, 3), (8, 2), (8, 1)]
        if roomy
        else [(5 if dot.factors == PAIRS else 6, 2), (8, 1)]
    )

    def cost(shape: tuple[int, int]) -> float:
        tall, vectors = shape
        return round_up(outputs, vectors * target.width) * (1 + (1 / tall + 1 / vectors) / 3)

    return Tile(dot, *min(shapes, key=cost))


class Panels(NamedTuple):
    """How weights are packed, and the key under which their storage keeps them.

    Groups with few outputs are `merged` in sets, with zeros for the weights between them.
    """

    shape: Shape
    by_input: bool
    groups: int
    merged: int
    zero: int
    tile: Tile
    lanes: int

    @classmethod
    def of(
        cls, shape: Shape, by_input: bool, groups: int, zero: int, dot: Dot, at: Target
    ) -> "Panels":
        outputs = shape[by_input] // groups
        most = min(2 * at.width // outputs, groups) or 1
        merged = next(count for count in range(most, 0, -1) if groups % count == 0)
        tile = tile_for(dot, at, outputs * merged)
        return cls(shape, by_input, groups, merged, zero, tile, at.width)

    @property
    def floor(self) -> int:
        return saturation.floor_for(self.zero) if self.tile.dot.factors == PAIRS else 0

    def pack(self, source: Buffer) -> Buffer:
        weights = source.array[: math.prod(self.shape)].reshape(self.shape)
        filters = self._merge(rounded_weights(weights.T if self.by_input else weights))
        rest = kernels.level_offset(self.tile.dot.factors, self.zero) + self.floor - self.zero
        first = filters.sum(-1, np.int32) * rest
        return packed_panels(filters, first, self.tile, self.lanes)

    def _merge(self, weights: np.ndarray) -> np.ndarray:
        """As (set of groups, output, tap and channel)."""
        sets, merged = self.groups // self.merged, self.merged
        apart = weights.reshape(sets, merged, len(weights) // self.groups, weights.shape[1], -1)
        _, _, outputs, channels, taps = apart.shape
        result = np.zeros((sets, merged, outputs, taps, merged, channels), weights.dtype)
        for member in range(merged):
            result[:, member, :, :, member] = apart[:, member].swapaxes(2, 3)
        return result.reshape(sets, merged * outputs, -1)


def panel_bytes(tile: Tile, lanes: int, steps: int) -> int:
    return 4 * tile.vectors * lanes * (1 + steps)


def packed_panels(filters: np.ndarray, first: np.ndarray, tile: Tile, lanes: int) -> Buffer:
    """From (matrix, output, term), and each output's first sum, to each matrix's panels."""
    (count, outputs, terms), columns = filters.shape, tile.vectors * lanes
    group = 4 // tile.dot.itemsize
    panels, steps = -(-outputs // columns), -(-terms // group)
    element = np.int8 if group == 4 else np.int16
    padded = np.zeros((count, panels * columns, steps * group), element)
    padded[:, :outputs, :terms] = filters
    sums = np.zeros((count, panels * columns), np.int32)
    sums[:, :outputs] = first
    buffer = Buffer.allocated(None, count * panels * panel_bytes(tile, lanes, steps) // 4, np.int32)
    rows = buffer.array.reshape(count * panels, -1)
    rows[:, :columns] = sums.reshape(-1, columns)
    by_step = rows[:, columns:].reshape(-1, steps, columns)
    by_step[...] = padded.view(np.int32).reshape(-1, columns, steps).swapaxes(1, 2)
    return buffer


def fetching_pace(tile: Tile, lanes: int, steps: int, rows: int) -> int:
    """So that a panel has been fetched by the time that the one before has met every row. A long
    one would push that out of the cache, and the processor sees it coming anyway."""
    if panel_bytes(tile, lanes, steps) > _MOST_STAGED_BYTES // 2:
        return 0
    return min(-(-16 * tile.vectors * lanes // -(-rows // tile.rows)), 128)


def convolve(program: Program, images: Images, panels: Panels, ending: Ending) -> None:
    x, weights = program.operands("x", "weights")
    tile, lanes, groups = panels.tile, panels.lanes, panels.groups // panels.merged
    channels, outputs, pixels = images.channels // groups, ending.channels // groups, images.outputs
    steps = -(-channels * math.prod(images.window.kernel) * tile.dot.itemsize // 4)
    panel, stride = tile.vectors * lanes, round_up(4 * steps + 4 * lanes, 64) | 64
    work = pixels * groups * round_up(outputs, panel) * (steps + 8) // 8
    wanted = program.task_count(work, pixels * groups * outputs)
    block, part = _cut(pixels, outputs, stride, -(-wanted // groups), tile, panel, program.threads)
    parts = -(-outputs // part)
    batch = min(max(_BATCH_FLOATS // block // (4 * lanes), 1) * math.lcm(4 * lanes, panel), part)
    saturates = tile.dot.factors == PAIRS
    tasks = -(-pixels // block) * groups * parts
    program.count_work(tasks, work)
    plan = {"pixels": pixels, "block": block, "groups": groups, "parts": parts, "part": part}
    plan |= {"channels": channels, "outputs": outputs, "batch": batch, "panel": panel}
    plan |= {"panel_bytes": panel_bytes(tile, lanes, steps), "steps": steps, "stride": stride}
    program.launch(
        kernel_of(kernels.convolve_blocks, dot=tile.dot, tile_rows=tile.rows),
        tasks,
        windows=images.arguments(x),
        plan=plan | {"pace": fetching_pace(tile, lanes, steps, block), "floor": panels.floor},
        zero=panels.zero,
        weights=weights,
        staged=program.worker_scratch(block * stride // 4 * (3 if saturates else 1)),
        lists=program.worker_scratch(
            saturates * saturation.list_words(-(-block // tile.rows), steps)
        ),
        results=program.worker_scratch(block * batch + lanes),
        multiplier=program.part(kernel_of(kernels.multiply, tile=tile), 1).function,
        finish=ending.arguments(program),
    )


def _cut(
    pixels: int, outputs: int, stride: int, wanted: int, tile: Tile, panel: int, threads: int
) -> tuple[int, int]:
    """The pixels and outputs of a task. Each part of the outputs stages its windows again."""
    rows = min(max(_STAGED_BYTES // stride, _LEAST_ROWS), _MOST_ROWS, _MOST_STAGED_BYTES // stride)
    count = max(round(pixels / max(rows, tile.rows)), 1)
    panels, least = -(-outputs // panel), -(-64 // panel)
    parts = max(min(-(-min(wanted, 4 * threads) // count), panels // least), 1)
    if count * parts < min(wanted, threads):
        count = min(-(-threads // parts), -(-pixels // tile.rows))
    if parts == 1 and threads < count < 8 * threads:
        count = round_up(count, threads)
    elif parts > 1 and count * parts % threads and parts < panels:
        parts += 1
    return min(round_up(-(-pixels // count), tile.rows), pixels), -(-panels // parts) * panel
