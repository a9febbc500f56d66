"""The gradient of a convolution's weights."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.operations.maps import clear
from recaffe.backends.cpu.operations.products import is_planar
from recaffe.backends.cpu.programs import filter_gradient as dense
from recaffe.backends.cpu.programs import stencil
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.schedule import ops


def filter_gradient(op: ops.FilterGradient, b: Binding) -> None:
    geometry, adds = (
        Geometry(b.shapes[op.x], b.shapes[op.dy], op.window, op.groups),
        op.total is not None,
    )
    operands = {"x": op.x, "dy": op.dy, "y": op.y}
    if not b.count(op.dy):
        if not adds:
            clear(op.y, b)
    elif is_depthwise(b.shapes[op.y], op.groups):
        b.launch(stencil.depthwise_filter_gradient, geometry, adds, **operands)
    else:
        b.launch(dense.filter_gradient, geometry, is_planar(op.x, b), adds, **operands)
