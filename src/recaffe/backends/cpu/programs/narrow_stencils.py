"""Depthwise convolution and pooling of bytes."""

import math
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import narrow_depthwise, narrow_pooling
from recaffe.backends.cpu.kernels.narrow_depthwise import STEP_PIXELS
from recaffe.backends.cpu.programs.common import cuts_for, round_up, skewed
from recaffe.backends.cpu.programs.narrow_maps import Ending, kernel_of
from recaffe.backends.cpu.programs.narrow_products import Images
from recaffe.backends.storage import Buffer
from recaffe.schedule.levels import TOP_LEVEL, TOP_WEIGHT, rounded_weights
from recaffe.schedule.values import Shape

#: With more taps, a sum of bytes' products might not be exact in float32.
MOST_TAPS = 2**24 // (TOP_LEVEL * TOP_WEIGHT)
#: A task's scratch memory has about this many floats, to stay in the first-level cache.
_SCRATCH_FLOATS = 4096


class Stencils(NamedTuple):
    """Rounded depthwise weights as floats: (vector of channels, tap, lane). After the last tap
    comes what cancels the sum over a window of zeros."""

    shape: Shape
    zero: int
    lanes: int

    def pack(self, source: Buffer) -> Buffer:
        channels, count = self.shape[0], math.prod(self.shape)
        weights = rounded_weights(source.array[:count].reshape(channels, -1))
        padded = np.zeros((round_up(channels, self.lanes), count // channels + 1), np.float32)
        padded[:channels] = np.c_[weights, -self.zero * weights.sum(1, np.int32)]
        by_tap = padded.reshape(-1, self.lanes, padded.shape[1]).swapaxes(1, 2)
        buffer = Buffer.allocated(None, padded.size)
        buffer.array.reshape(by_tap.shape)[...] = by_tap
        return buffer


def depthwise(program: Program, images: Images, packing: Stencils, ending: Ending) -> None:
    x, weights = program.operands("x", "weights")
    (rows, columns), window, lanes = images.positions, images.window, program.target.width
    extent_h, extent_w = ((k - 1) * d + 1 for k, d in zip(*window[::3], strict=True))
    stride, depth = window.stride[1], min(round_up(images.channels, lanes), 64)
    is_usual = window.kernel == (3, 3) and stride <= 2 and window.dilation[1] == 1
    most = max(_SCRATCH_FLOATS // (depth if is_usual else depth * extent_h * stride), STEP_PIXELS)
    wide = round_up(-(-columns // -(-columns // most)), 1 if is_usual else STEP_PIXELS)
    across, deep = -(-columns // wide), -(-images.channels // depth)
    work = images.outputs * images.channels * (2 + math.prod(window.kernel) // 4)
    # Rows are cut first, so that a thread reads what it has written itself.
    wanted = min(program.task_count(work, work), 4 * program.threads)
    bands = max(-(-wanted // (across * deep)), min(wanted, program.threads))
    tall = max(-(-rows // -(-bands // images.batch)), 1 if is_usual else min(rows, 4))
    down = -(-rows // tall)
    patches = {"rows": tall, "columns": wide, "depth": depth, "channels": images.channels}
    arguments: dict[str, Any] = {
        "weights": weights,
        "results": program.worker_scratch(wide * depth),
    }
    if is_usual:
        kernel = kernel_of(narrow_depthwise.slide_three_by_three, stride=stride)
    else:
        kernel = kernel_of(narrow_depthwise.slide_any_window)
        line = skewed(((wide - 1) * stride + extent_w) * depth)
        ring, offsets = map(program.worker_scratch, (extent_h * line, 2 * window.kernel[0]))
        arguments["ring"] = {"rows": ring, "line": line, "offsets": offsets}
    tasks = images.batch * down * across * deep
    program.count_work(tasks, work)
    program.launch(
        kernel,
        tasks,
        windows=images.arguments(x),
        patches=patches | {"down": down, "across": across, "deep": deep},
        zero=packing.zero,
        finish=ending.arguments(program),
        **arguments,
    )


def max_pool_bytes(program: Program, images: Images, y_pixel: int) -> None:
    x, y = program.operands("x", "y")
    work = (16 + images.channels // 8) * math.prod(images.window.kernel)
    cuts, kernel = cuts_for(program, images.outputs, work), kernel_of(narrow_pooling.max_pool_bytes)
    sizes = {"windows": images.arguments(x), "channels": images.channels, "y_pixel": y_pixel}
    program.launch(kernel, len(cuts) - 1, cuts=cuts, y=y, **sizes)


def average(program: Program, images: Images, zero: int, ending: Ending) -> None:
    (x,), channels = program.operands("x"), images.channels
    work = channels * (2 + math.prod(images.window.kernel) // 2)
    wanted = program.task_count(images.outputs * work, images.outputs * channels)
    part = round_up(-(-channels // -(-wanted // images.outputs)), 64)
    cuts = cuts_for(program, images.outputs, work)
    tasks = (len(cuts) - 1) * -(-channels // part)
    program.count_work(tasks, images.outputs * work)
    program.launch(
        kernel_of(narrow_pooling.average_bytes),
        tasks,
        cuts=cuts,
        windows=images.arguments(x),
        channels=channels,
        part=part,
        zero=zero,
        results=program.worker_scratch(part),
        finish=ending.arguments(program),
    )
