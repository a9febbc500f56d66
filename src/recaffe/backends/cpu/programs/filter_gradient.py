"""The gradient of a convolution's weights: padding its input, and cutting the work into tasks."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from recaffe.backends.cpu.jit.dots import Dot
from recaffe.backends.cpu.jit.program import Program, Ref, boundaries, even_ranges
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.kernels import depthwise_gradient
from recaffe.backends.cpu.kernels import filter_gradient as kernels
from recaffe.backends.cpu.kernels.filter_tiles import SPARSE_VECTORS, sparse_depth, tile_rows
from recaffe.backends.cpu.kernels.padding import pad_image
from recaffe.backends.cpu.kernels.paired_gradient import paired_filter_gradient
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.programs import columns, stencil, winograd, winograd_training
from recaffe.backends.cpu.programs.common import (
    LINE,
    add_shares,
    cuts_for,
    dense_strides,
    outer_sum,
    round_up,
    skewed,
)
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.max_pooling import axes_of
from recaffe.backends.cpu.programs.narrow_maps import kernel_of
from recaffe.errors import Error
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Shape

#: A task's most rows and outputs, with which its blocks of x and dy stay in the caches.
MOST_ROWS, MOST_OUTPUTS = 256, 512
#: A long float32 sum drifts, so a share has at most this many pixels.
MOST_PIXELS = 1 << 16
#: The floats of dy that are packed at a time.
PACKED_FLOATS = 4096
MOST_DEPTH = 128
#: A depthwise filter's sums leave their registers after about this many pixels.
BAND_PIXELS = 28


class Image(NamedTuple):
    """`ref` is at the corner of the first window. The strides are the batch's, then the axes'."""

    ref: Ref
    strides: Shape
    channel_stride: int


def by_winograd(program: Program, geometry: Geometry, scheme: Scheme, adds: bool) -> None:
    if winograd_training.suits(program.target, program.threads, geometry, scheme):
        winograd_training.filter_gradient(program, geometry, scheme, adds)
    elif winograd_training.has_few_filters(program.threads, geometry, scheme):
        winograd_training.few_filters_gradient(program, geometry, scheme, adds)
    else:
        x, dy, dw = program.operands("x", "dy", "y")
        winograd.filter_gradient(program, geometry, scheme, x, dy, dw, adds)


def slides(window: Window) -> bool:
    """Whether depthwise filters have a kernel of their own, which alone can round."""
    kernel, stride, _, dilation = window
    return (
        len(kernel) == 2
        and kernel[1] in depthwise_gradient.TAPS
        and stride[1] in depthwise_gradient.STRIDES
        and dilation[1] == 1
    )


def depthwise(program: Program, geometry: Geometry, adds: bool, rounding: Dot | None) -> None:
    if not slides(geometry.window):
        stencil.depthwise_filter_gradient(program, geometry, adds)
        return
    x, dy, dw = program.operands("x", "dy", "y")
    (down, across), (batch, channels, height, length) = axes_of(geometry), geometry.y
    rows, size = batch * height, geometry.taps * channels
    wanted = program.task_count(rows * length * size / 4, max(rows * length // 64, 1))
    cuts = boundaries(rows, max(wanted, rows * length // MOST_PIXELS))
    tasks, band = len(cuts) - 1, -(-BAND_PIXELS // length)
    shares = program.scratch(tasks * size)
    listed = depthwise_gradient.depthwise_filter_gradient(across["kernel"], across["stride"], None)
    kernel = kernel_of(listed.function, **listed.fixed | {"rounding": rounding})
    arguments = {"shares": shares, "channels": channels, "down": down, "across": across}
    program.launch(kernel, tasks, cuts=cuts, x=x, dy=dy, band=band, **arguments)
    add_shares(program, shares, tasks, size, dw, adds)


def directly(
    program: Program,
    geometry: Geometry,
    planar: bool,
    adds: bool,
    adds_to_bias: bool | None,
    dot: Dot | None = None,
) -> None:
    """With `None` for `adds_to_bias`, the bias's gradient is not wanted. `dot` is for bfloat16."""
    x, dy, dw, db = program.operands("x", "dy", "y", "dbias")
    target, rows, outputs = program.target, geometry.taps * geometry.channels, geometry.outputs
    vectors, least_zeros = _tile_vectors(target, outputs), _least_zeros(target, geometry, planar)
    units = 4, tile_rows(target, vectors), vectors * target.width
    if skips_zeros := least_zeros < 256 and dot is None:
        vectors = target.tile_vectors
        units = sparse_depth(target), target.width, SPARSE_VECTORS * target.width
    shares, bands, strips = _ranges(program, geometry, units)
    pieces = itertools.product(enumerate(shares), range(geometry.groups), bands, strips)
    tasks = [
        (share, *pixels, group, *band, *strip) for (share, pixels), group, band, strip in pieces
    ]
    band, strip = (max(last - first for first, last in each) for each in (bands, strips))
    longest = max(last - first for first, last in shares)
    depth = min(PACKED_FLOATS // (vectors * target.width), MOST_DEPTH) * (2 if dot else 1)
    depth = 2 * units[0] if skips_zeros else round_up(-(-longest // -(-longest // depth)), 4)

    source = source_of(program, x, geometry, planar)
    if dot:
        step = skewed(band + target.width)
        source.update(packed=program.worker_scratch(depth // 2 * step), packed_step=step)
    elif source["is_adjacent"] and source["axes"][0][1] % 256 == 0 and strip > 2 * target.panel:
        source.update(packed=program.worker_scratch(depth * skewed(band)), packed_step=skewed(band))
    size = geometry.groups * round_up(outputs, target.panel) * rows
    totals = [
        (dw, size, adds),
        *([] if adds_to_bias is None else [(db, geometry.y[1], adds_to_bias)]),
    ]
    sums: list[dict[str, Any]] = [
        {"data": total, "share_stride": 0, "accumulates": has_total}
        if len(shares) == 1
        else {"data": program.scratch(len(shares) * n), "share_stride": n, "accumulates": False}
        for total, n, has_total in totals
    ]
    packed = program.worker_scratch(depth * units[2])
    own: dict[str, Any]
    if dot:
        kernel = kernel_of(paired_filter_gradient, vectors=vectors, dot=dot)
        own = {"channels": geometry.channels, "row_numbers": np.arange(rows)}
    else:
        kernel = kernels.filter_gradient(None if skips_zeros else vectors)
        sparse = {
            "values": program.worker_scratch(depth * band * skips_zeros),
            "present": program.worker_scratch(4 * band * skips_zeros),
            "least_zeros": least_zeros,
        }
        own = {"sparse": sparse}
    lines = depth * (-(-band // LINE) + -(-strip // LINE)) + 1
    program.launch(
        kernel,
        len(tasks),
        tasks=tasks,
        x=source,
        dy={
            "data": dy,
            "stride": geometry.y[1],
            "rows": rows,
            "outputs": outputs,
            "packed": packed,
        },
        dw=sums[0],
        db=dict.fromkeys(sums[0]) if adds_to_bias is None else sums[1],
        block_depth=depth,
        addresses=program.worker_scratch(2 * lines),
        **own,
    )
    if len(shares) > 1:
        for (total, count, has_total), parts in zip(totals, sums, strict=True):
            add_shares(program, parts["data"], len(shares), count, total, has_total)


def _tile_vectors(target: Target, outputs: int) -> int:
    """The width of tile that wastes the least. Its columns must all lie within the panels."""
    needed, room = -(-outputs // target.width), round_up(outputs, target.panel) // target.width

    def cost(vectors: int) -> float:
        loads_for_each_product = 1 / vectors + 1 / tile_rows(target, vectors)
        return round_up(needed, vectors) * (1 + loads_for_each_product / 4)

    widths = (target.tile_vectors, 3, 2, 1)
    return min((each for each in widths if round_up(needed, each) <= room), key=cost)


def _least_zeros(target: Target, geometry: Geometry, planar: bool) -> int:
    """How many of 256 inputs must be zero for it to pay to skip them: 256 if it never does."""
    if (
        planar
        or geometry.channels % target.width
        or geometry.outputs < SPARSE_VECTORS * target.width
    ):
        return 256
    # Measured with AVX2. Few rows repeat the packing of dy, and few outputs the finding of zeros.
    rows = min(geometry.taps * geometry.channels, MOST_ROWS)
    share = 0.25 + 5 / rows + 1.25 * target.width / min(geometry.outputs, MOST_OUTPUTS)
    # With AVX-512 a core seldom keeps up two loads in a cycle, so more are asked for to be safe.
    share += 0.3 * (target.width > 8)
    return int(256 * share) if share < 0.85 else 256


def _ranges(program: Program, geometry: Geometry, units: Shape) -> list[list[tuple[int, int]]]:
    """Of pixels, rows and outputs. Each cut is the one that repeats the least work."""
    pixels = geometry.y[0] * math.prod(geometry.y[2:])
    sizes = pixels, geometry.taps * geometry.channels, geometry.outputs
    limits = MOST_PIXELS, MOST_ROWS, MOST_OUTPUTS
    pieces = [-(-size // limit) for size, limit in zip(sizes, limits, strict=True)]
    wanted = program.task_count(geometry.groups * math.prod(sizes) / 32, 4 * program.threads)
    while (count := geometry.groups * math.prod(pieces)) < wanted or (
        count % program.threads and program.threads < count < 2 * wanted
    ):
        # Another share is written, read and added; another band or strip only packs again.
        axes = [axis for axis in range(3) if (pieces[axis] + 1) * units[axis] <= sizes[axis]]
        if not axes:
            break
        pieces[max(axes, key=lambda axis: sizes[axis] / pieces[axis] / (1 if axis else 3))] += 1
    return list(map(even_ranges, sizes, pieces, units))


def source_of(program: Program, x: Ref, geometry: Geometry, planar: bool) -> dict[str, Any]:
    """The arguments of a `Source` that is not packed."""
    x, geometry = columns.without_far_padding(program, x, geometry, planar)
    image = _padded(program, x, geometry, planar)
    kernel, stride, _, dilation = geometry.window
    taps = map(np.multiply, map(np.arange, kernel), np.multiply(dilation, image.strides[1:]))
    axes: list[tuple[int, int]] = []
    lengths = (geometry.y[0], *geometry.y[2:])
    for length, step, distance in reversed(
        [*zip(lengths, (1, *stride), image.strides, strict=True)]
    ):
        if axes and math.prod(axes[-1]) == step * distance:
            axes[-1] = axes[-1][0] * length, axes[-1][1]
        else:
            axes.append((length, step * distance))
    return {
        "data": image.ref,
        "rows": outer_sum([*taps, np.arange(geometry.channels) * image.channel_stride]),
        "group_stride": geometry.channels * image.channel_stride,
        "axes": axes,
        "rank": len(axes),
        "is_adjacent": geometry.taps == 1 and image.channel_stride == 1,
        "packed": None,
        "packed_step": 0,
    }


def _padded(program: Program, x: Ref, geometry: Geometry, planar: bool) -> Image:
    """x itself if no window leaves it, and otherwise a copy with a border of zeros."""
    batch, channels, *sizes = geometry.x
    whole = [
        max(size + pad, (count - 1) * stride + (kernel - 1) * dilation + 1)
        for size, count, kernel, stride, pad, dilation in zip(
            sizes, geometry.y[2:], *geometry.window, strict=True
        )
    ]
    planes, pixel = (batch * channels, 1) if planar else (batch, channels)
    # A tile reads a few channels of many pixels, so those must not all fall in one cache set.
    step = skewed(pixel) if geometry.taps > 1 and pixel % 128 == 0 else pixel
    plane, *strides = dense_strides((planes, *whole), step)
    if whole != sizes or step != pixel:
        if planes * plane >= 2**31:
            raise Error("with its padding, a blob is too large for 32-bit offsets")
        axes = [(planes, 0, planes), *zip(sizes, geometry.window.pad, whole, strict=True)][::-1]
        cuts = cuts_for(program, planes * math.prod(whole[:-1]), whole[-1] * pixel)
        arguments = {"axes": axes, "rank": len(axes), "pixel": pixel, "step": step}
        source, x = x, program.scratch(planes * plane)
        program.launch(pad_image(), len(cuts) - 1, cuts=cuts, x=source, y=x, **arguments)
    return Image(x, (plane * channels if planar else plane, *strides), plane if planar else 1)
