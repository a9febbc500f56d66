"""Max pooling that notes its winners, and its gradient."""

import math

from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels import max_pooling as kernels
from recaffe.backends.cpu.kernels.depthwise_gradient import Axis
from recaffe.backends.cpu.programs.common import cuts_for
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.maps import EpilogueForm, epilogue_arguments


def axes_of(geometry: Geometry) -> list[dict[str, int]]:
    """The arguments of an `Axis` for each spatial one."""
    axes = zip(geometry.x[2:], geometry.y[2:], *geometry.window, strict=True)
    return [dict(zip(Axis._fields, axis, strict=True)) for axis in axes]


def forward(program: Program, geometry: Geometry, form: EpilogueForm) -> None:
    """Over two axes."""
    x, y, winners = program.operands("x", "y", "winners")
    (down, across), (batch, channels, rows, columns) = axes_of(geometry), geometry.y
    width = program.target.width
    counts = range(min(channels // width, kernels.VECTORS), 0, -1)
    count = min(counts, key=lambda n: -(-channels // (n * width)) * (n + 1), default=0)
    cuts = cuts_for(program, batch * rows, columns * channels * geometry.taps / 2)
    arguments = {"channels": channels, "down": down, "across": across, "winners": winners}
    formula = epilogue_arguments(program, form, y)
    kernel = kernels.max_pool_rows(count)
    program.launch(kernel, len(cuts) - 1, cuts=cuts, x=x, y=y, formula=formula, **arguments)


def backward(program: Program, geometry: Geometry, form: EpilogueForm) -> None:
    dy, dx, winners = program.operands("dy", "y", "winners")
    batch, channels, slabs, *others = geometry.x
    pixels, pooled = math.prod(others), math.prod(geometry.y[3:])
    cuts = cuts_for(program, batch * slabs, (pixels + 4 * pooled) * channels)
    program.launch(
        kernels.max_pool_gradient(),
        len(cuts) - 1,
        cuts=cuts,
        dy=dy,
        winners=winners,
        dx=dx,
        channels=channels,
        down=axes_of(geometry)[0],
        pixels=pixels,
        pooled=pooled,
        formula=epilogue_arguments(program, form, dx),
    )
