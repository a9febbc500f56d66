"""A 3x3 convolution of bytes by Winograd's method: when it pays, its weights and its tasks."""

import math
from typing import NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.dots import PAIRS, SHORTS, Dot, Dots
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import narrow_winograd as kernels
from recaffe.backends.cpu.kernels.narrow_products import Tile, multiply
from recaffe.backends.cpu.programs.common import round_up, skewed
from recaffe.backends.cpu.programs.narrow_maps import Ending, kernel_of
from recaffe.backends.cpu.programs.narrow_products import (
    Images,
    fetching_pace,
    packed_panels,
    panel_bytes,
    tile_for,
)
from recaffe.backends.storage import Buffer
from recaffe.schedule.attributes import Window
from recaffe.schedule.levels import rounded_weights
from recaffe.schedule.values import Shape

#: Products in a cycle, for each lane. Those of shorts and pairs were measured on Zen 3.
_RATES, _OTHER_RATE = {SHORTS: 2.6, PAIRS: 3.4}, 7.0
#: Cycles for a vector of channels of one tile, on the way in and on the way out.
_INPUT_CYCLES, _OUTPUT_CYCLES = 75, 110
#: Of weights that are not in a core's own cache, the bytes that it reads in a cycle.
_BYTES_PER_CYCLE = 4
#: The transformed inputs of a task, which should stay in the second-level cache.
_INPUT_BYTES = 256 << 10


def _tiles(images: Images) -> int:
    return images.batch * math.prod(-(-size // 4) for size in images.positions)


def fits(window: Window) -> bool:
    return (window.kernel, window.stride, window.dilation) == ((3, 3), (1, 1), (1, 1))


def pays(images: Images, shape: Shape, dots: Dots, lanes: int) -> bool:
    """By the cycles that each way would take on one core."""
    (outputs, channels, *_), tiles = shape, _tiles(images)
    weights = outputs * channels
    direct = 9 * weights * images.outputs / (lanes * _RATES.get(dots.bytes.factors, _OTHER_RATE))
    products = max(36 * weights * tiles / (lanes * _RATES[SHORTS]), 72 * weights / _BYTES_PER_CYCLE)
    chunks = -(-channels // kernels.MOST_CHANNELS)
    moves = max(images.channels, 2 * lanes) * _INPUT_CYCLES + outputs * chunks * _OUTPUT_CYCLES
    return products + tiles * moves / lanes < direct * (0.9 if channels >= lanes else 0)


class Transformed(NamedTuple):
    """How weights are packed, and the key under which their storage keeps them."""

    shape: Shape
    groups: int
    zero: int
    tile: Tile
    lanes: int

    @classmethod
    def of(cls, shape: Shape, groups: int, zero: int, dot: Dot, target: Target) -> "Transformed":
        tile = tile_for(dot, target, shape[0] // groups)._replace(keeps_integers=True)
        return cls(shape, groups, zero, tile, target.width)

    @property
    def chunks(self) -> int:
        return -(-self.shape[1] // kernels.MOST_CHANNELS)

    @property
    def steps(self) -> int:
        return -(-self.shape[1] // (2 * self.chunks))

    def pack(self, source: Buffer) -> Buffer:
        (outputs, channels, *_), columns = self.shape, self.tile.vectors * self.lanes
        weights = rounded_weights(source.array[: math.prod(self.shape)].reshape(self.shape))
        outputs, chunk = outputs // self.groups, 2 * self.steps
        padded = np.zeros(
            (self.groups, round_up(outputs, columns), self.chunks * chunk, 9), np.int8
        )
        padded[:, :outputs, :channels] = weights.reshape(self.groups, outputs, channels, 9)
        transform = np.kron(kernels.FILTER_TRANSFORM, kernels.FILTER_TRANSFORM).astype(np.float32)
        panels = padded.reshape(-1, columns, self.chunks, chunk, 9)
        words = columns + 9 * self.chunks * panel_bytes(self.tile, self.lanes, self.steps)
        buffer, zeros = Buffer.allocated(None, len(panels) * words, np.int32), np.zeros(1, np.int32)
        for panel, row in zip(panels, buffer.array.reshape(-1, words), strict=True):
            row[:columns] = panel.sum((1, 2, 3), np.int32) * (kernels.MIDDLE_LEVEL - self.zero)
            places = (panel.reshape(-1, 9) @ transform.T).reshape(columns, self.chunks, chunk, 36)
            matrices = places.transpose(1, 3, 0, 2).reshape(-1, columns, chunk)
            row[columns:] = packed_panels(matrices, zeros, self.tile, self.lanes).array
        return buffer


def convolve(program: Program, images: Images, packing: Transformed, ending: Ending) -> None:
    x, weights = program.operands("x", "weights")
    tile, lanes, groups, steps = packing.tile, packing.lanes, packing.groups, packing.steps
    outputs, channels, tiles = packing.shape[0] // groups, packing.shape[1], _tiles(images)
    panel = tile.vectors * lanes
    stride = round_up(4 * steps * packing.chunks, 4 * lanes)
    most = max(min(_INPUT_BYTES // (36 * stride * tile.rows), 3), 2) * tile.rows
    count, panels, threads = -(-tiles // most), -(-outputs // panel), program.threads
    parts = 1
    if count * groups < 3 * threads:  # Each part transforms its tiles again.
        parts = max(min(threads // math.gcd(count * groups, threads), outputs // 32, panels), 1)
    if parts == 1 and groups == 1 and count < 8 * threads:
        count = min(round_up(count, threads), tiles)
    block, part = -(-tiles // count), -(-panels // parts) * panel
    parts, batch = -(-outputs // part), min(math.lcm(4 * lanes, panel), part)
    tasks = -(-tiles // block) * groups * parts
    program.count_work(tasks, 4 * tiles * groups * outputs * (channels + 16) // 2)
    plan = {"pixels": tiles, "block": block, "groups": groups, "parts": parts, "part": part}
    plan |= {"channels": channels, "outputs": outputs, "batch": batch, "panel": panel}
    plan |= {"panel_bytes": panel_bytes(tile, lanes, steps), "steps": steps, "stride": stride}
    input_plane, sum_plane = skewed(block * stride // 4), skewed(block * panel)
    floats = {"inputs": 36 * input_plane, "sums": 36 * sum_plane, "padding": stride // 4}
    floats |= {"results": 16 * block * batch + lanes, "places": 32 * block}
    program.launch(
        kernel_of(kernels.winograd_blocks),
        tasks,
        windows=images.arguments(x),
        plan=plan | {"pace": fetching_pace(tile, lanes, steps, block), "floor": 0},
        chunks=packing.chunks,
        zero=packing.zero,
        weights=weights,
        memory={name: program.worker_scratch(count) for name, count in floats.items()}
        | {"input_plane": 4 * input_plane, "sum_plane": 4 * sum_plane},
        multiplier=program.part(kernel_of(multiply, tile=tile), 1).function,
        finish=ending.arguments(program, scattered=True),
    )
