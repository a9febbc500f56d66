"""Convolution through a copy of every window, as Caffe does it.

That costs memory in proportion to the work, so it serves where a border of zeros or a product for
each phase of the stride would cost far more.
"""

import math
from typing import Any

import numpy as np

from recaffe.backends.cpu.jit.program import Program, Ref
from recaffe.backends.cpu.programs import stencil
from recaffe.backends.cpu.programs.common import grid, round_up, table
from recaffe.backends.cpu.programs.flipping import flip_taps
from recaffe.backends.cpu.programs.geometry import Geometry, Walk, transposed_walks
from recaffe.backends.cpu.programs.maps import NO_EPILOGUE
from recaffe.backends.cpu.programs.product import Product, launch_product
from recaffe.schedule.attributes import Window


def without_far_padding(
    program: Program, x: Ref, geometry: Geometry, planar: bool
) -> tuple[Ref, Geometry]:
    """If it is mostly padding, the same convolution on an image of its windows side by side."""
    if not geometry.is_mostly_padding:
        return x, geometry
    kernel, first = geometry.window.kernel, np.zeros(1, np.int64)
    axes = [
        [Walk(count, stride, first + t * dilation - pad, first, t, taps) for t in range(taps)]
        for count, taps, stride, pad, dilation in zip(geometry.y[2:], *geometry.window, strict=True)
    ]
    sizes = tuple(count * taps for count, taps in zip(geometry.y[2:], kernel, strict=True))
    images = (geometry.x[0] * geometry.x[1], 1) if planar else geometry.x[:2]
    tasks, s = stencil.stencil_of(program, axes, images + geometry.x[2:], images + sizes, kernel)
    copy = program.scratch(math.prod(images + sizes))
    ones = np.ones(images[1], np.float32)
    stencil.launch_depthwise(program, tasks, s, x, ones, copy, images[1], NO_EPILOGUE)
    window = Window(kernel, kernel, (0,) * len(kernel), (1,) * len(kernel))
    return copy, geometry._replace(x=geometry.x[:2] + sizes, window=window)


def transposed(
    program: Program,
    geometry: Geometry,
    y: Ref,
    filters: Ref,
    x: Ref,
    x_stride: int,
    epilogue: dict[str, Any],
) -> None:
    """Multiply each pixel of y by each tap, and then add up what lands on each pixel of x."""
    groups, channels, outputs = geometry.groups, geometry.channels, geometry.outputs
    taps, panel, whole = geometry.taps, program.target.panel, geometry.x[1]
    each_group = round_up(channels, panel) * outputs
    flipped = program.scratch(taps * groups * each_group)
    one_each = np.arange(taps), np.ones(taps, np.int64)
    flip_taps(program, groups, channels, outputs, taps, *one_each, filters, flipped)

    pixels = np.arange(math.prod(geometry.y) // geometry.y[1])
    columns = program.scratch(len(pixels) * taps * whole)
    t, g = grid(taps, groups)
    product = Product(
        y,
        pixels * geometry.y[1],
        np.arange(outputs),
        flipped,
        outputs * panel,
        columns,
        pixels * (taps * whole),
        panel,
        channels,
        batches=table(g * outputs, (t * groups + g) * each_group, t * whole + g * channels, 0),
    )
    launch_product(program, product)

    shapes = geometry.y, geometry.x, geometry.window.kernel
    tasks, s = stencil.stencil_of(program, transposed_walks(geometry), *shapes)
    # Each pixel of y has become one for each tap, and every weight is 1.
    s["runs"][:, 0] *= taps
    s["taps"] = table(s["taps"][:, 0] * taps + s["taps"][:, 1], 0)
    s.update(source_pixels=s["source_pixels"] * taps, source_step=s["source_step"] * taps)
    ones = np.ones(whole, np.float32)
    stencil.launch_depthwise(program, tasks, s, columns, ones, x, x_stride, epilogue)
