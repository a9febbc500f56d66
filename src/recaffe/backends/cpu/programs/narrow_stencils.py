"""Depthwise convolution and pooling of narrow values."""

import math
from typing import NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import narrow_stencils as kernels
from recaffe.backends.cpu.programs.common import cuts_for, round_up, skewed
from recaffe.backends.cpu.programs.narrow_maps import Ending, kernel_of
from recaffe.backends.cpu.programs.narrow_products import Images
from recaffe.backends.reference.bfloat16 import to_bfloat16
from recaffe.backends.storage import Buffer
from recaffe.schedule.levels import TOP_LEVEL, TOP_WEIGHT, rounded_weights
from recaffe.schedule.values import BYTE, Shape

#: With more taps, a sum of bytes' products might not be exact in float32.
MOST_TAPS = 2**24 // (TOP_LEVEL * TOP_WEIGHT)
#: A ring of input rows has about this many floats, to stay in the first-level cache.
_RING_FLOATS = 4608


class Stencils(NamedTuple):
    """Rounded depthwise weights as floats: (vector of channels, tap, lane)."""

    shape: Shape
    dtype: str
    zero: int
    lanes: int

    def pack(self, source: Buffer) -> Buffer:
        channels, count = self.shape[0], math.prod(self.shape)
        weights = source.array[:count].reshape(channels, -1)
        padded = np.zeros((round_up(channels, self.lanes), count // channels), np.float32)
        padded[:channels] = (rounded_weights if self.dtype == BYTE else to_bfloat16)(weights)
        by_tap = padded.reshape(-1, self.lanes, padded.shape[1]).swapaxes(1, 2)
        buffer = Buffer.allocated(None, padded.size)
        buffer.array.reshape(by_tap.shape)[...] = by_tap
        return buffer


def depthwise(program: Program, images: Images, packing: Stencils, ending: Ending) -> None:
    x, weights = program.operands("x", "weights")
    (rows, columns), window, lanes = images.positions, images.window, program.target.width
    extent_h, extent_w = ((k - 1) * d + 1 for k, d in zip(*window[::3], strict=True))
    pixels = min((8, 7, 5), key=lambda count: round_up(columns, count) * (1 + 2 / count))
    depth = lanes * (8 if columns <= 16 else 4)
    while depth > 2 * lanes and images.channels <= depth // 2:
        depth //= 2
    most = max(_RING_FLOATS // (depth * extent_h * window.stride[1]), 1)
    wide = round_up(-(-columns // -(-columns // round_up(most, pixels))), pixels)
    across, deep = -(-columns // wide), -(-images.channels // depth)
    work = images.outputs * images.channels * (2 + math.prod(window.kernel) // 4)
    wanted = min(program.task_count(work, work), 4 * program.threads)
    tall = max(-(-rows // -(-wanted // (images.batch * across * deep))), min(rows, 4))
    # Rows come first, so that a thread reads what it has written itself.
    tall = min(tall, max(-(-rows * images.batch // program.threads), 4))
    down = -(-rows // tall)
    line = skewed(((wide - 1) * window.stride[1] + extent_w) * depth)
    patches = {"rows": tall, "columns": wide, "down": down, "across": across, "deep": deep}
    memory = {"ring": extent_h * line, "offsets": 2 * window.kernel[0]}
    tasks = images.batch * down * across * deep
    program.count_work(tasks, work)
    program.launch(
        kernel_of(kernels.depthwise_patches, dtype=packing.dtype, depth=depth, pixels=pixels),
        tasks,
        windows=images.arguments(x),
        patches={**patches, "channels": images.channels, "line": line}
        | {name: program.worker_scratch(floats) for name, floats in memory.items()},
        zero=packing.zero,
        weights=weights,
        results=program.worker_scratch(wide * depth),
        finish=ending.arguments(program),
    )


def max_pool_bytes(program: Program, images: Images, y_pixel: int) -> None:
    x, y = program.operands("x", "y")
    work = (16 + images.channels // 8) * math.prod(images.window.kernel)
    cuts, kernel = cuts_for(program, images.outputs, work), kernel_of(kernels.max_pool_bytes)
    sizes = {"windows": images.arguments(x), "channels": images.channels, "y_pixel": y_pixel}
    program.launch(kernel, len(cuts) - 1, cuts=cuts, y=y, **sizes)


def pool_floats(
    program: Program, images: Images, dtype: str, zero: int, averages: bool, ending: Ending
) -> None:
    (x,), channels = program.operands("x"), images.channels
    work = channels * (2 + math.prod(images.window.kernel) // 2)
    wanted = program.task_count(images.outputs * work, images.outputs * channels)
    part = round_up(-(-channels // -(-wanted // images.outputs)), 64)
    cuts = cuts_for(program, images.outputs, work)
    tasks = (len(cuts) - 1) * -(-channels // part)
    program.count_work(tasks, images.outputs * work)
    program.launch(
        kernel_of(kernels.pool_floats, dtype=dtype, averages=averages),
        tasks,
        cuts=cuts,
        windows=images.arguments(x),
        channels=channels,
        part=part,
        zero=zero,
        results=program.worker_scratch(part),
        finish=ending.arguments(program),
    )
