"""The gradient of a convolution's weights, as one product."""

import numpy as np

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.programs import winograd, winograd_cost
from recaffe.backends.cpu.programs.common import round_up, table
from recaffe.backends.cpu.programs.convolution import _overlap, _padded
from recaffe.backends.cpu.programs.geometry import Geometry, forward_walks
from recaffe.backends.cpu.programs.product import Product, launch_product


def filter_gradient(program: Program, geometry: Geometry, planar: bool, adds: bool) -> None:
    x, dy, gradient = program.operands("x", "dy", "y")
    if not planar and (scheme := winograd_cost.choose(program.target, geometry, False)):
        winograd.filter_gradient(program, geometry, scheme, x, dy, gradient, adds)
        return
    walks, panel = forward_walks(geometry), program.target.panel
    # Here a tile reads a few channels of many pixels, so those must not all fall in one cache set.
    pointwise = geometry.taps == 1 and not planar
    skew = not (planar or pointwise) and geometry.x[1] % 128 == 0
    source = _padded(program, x, geometry.x, planar, [walks], skew)
    rows = source.within_window(walks, geometry.channels)
    size = round_up(geometry.outputs, panel) * len(rows)
    group = np.arange(geometry.groups)
    product = Product(
        source.ref,
        rows,
        source.windows(walks),
        dy,
        geometry.y[1],
        gradient,
        np.arange(len(rows)) * panel,
        len(rows) * panel,
        geometry.outputs,
        b_is_plain=True,
        a_is_transposed=pointwise and geometry.x[1] > 64,
        accumulates=adds,
        batches=table(
            group * geometry.channels * source.channel_stride,
            group * geometry.outputs,
            group * size,
            0,
        ),
        a_overlap=_overlap(walks),
        c_size=geometry.groups * size,
    )
    launch_product(program, product)
