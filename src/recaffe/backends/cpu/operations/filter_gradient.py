"""The gradient of a convolution's weights."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.operations.maps import clear, sum_
from recaffe.backends.cpu.operations.windows import is_planar
from recaffe.backends.cpu.passes.sums import FilterAndBiasGradient
from recaffe.backends.cpu.programs import filter_gradient as programs
from recaffe.backends.cpu.programs import winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.schedule import ops


def filter_gradient(op: ops.FilterGradient, b: Binding) -> None:
    geometry = Geometry(b.shapes[op.x], b.shapes[op.dy], op.window, op.groups)
    operands, adds = {"x": op.x, "dy": op.dy, "y": op.y}, op.total is not None
    bias = op.bias_sum() if isinstance(op, FilterAndBiasGradient) else None
    planar = is_planar(op.x, b)
    if not b.count(op.dy):
        if not adds:
            clear(op.y, b)
    elif is_depthwise(b.shapes[op.y], op.groups):
        b.launch(programs.depthwise, geometry, adds, **operands)
    elif not planar and (scheme := winograd_cost.choose(b.machine.target, geometry, False)):
        b.launch(programs.by_winograd, geometry, scheme, adds, **operands)
    else:
        dbias, adds_to_bias = (bias.y, bias.total is not None) if bias else (None, None)
        b.launch(programs.directly, geometry, planar, adds, adds_to_bias, dbias=dbias, **operands)
        return
    if bias:
        sum_(bias, b)
