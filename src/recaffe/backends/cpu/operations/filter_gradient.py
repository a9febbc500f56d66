"""The gradient of a convolution's weights."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.operations.maps import clear, sum_
from recaffe.backends.cpu.operations.windows import is_planar
from recaffe.backends.cpu.passes.sums import ParameterGradients
from recaffe.backends.cpu.programs import filter_gradient as programs
from recaffe.backends.cpu.programs import pooled_gradient, winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry


def filter_gradient(op: ParameterGradients, b: Binding) -> None:
    geometry = Geometry(b.shapes[op.x], b.shapes[op.dy], op.window, op.groups)
    operands, adds = {"x": op.x, "dy": op.dy, "y": op.y}, op.total is not None
    bias, planar = op.bias_sum(), is_planar(op.x, b)
    if not b.count(op.dy):
        if not adds:
            clear(op.y, b)
    elif is_depthwise(b.shapes[op.y], op.groups):
        b.launch(programs.depthwise, geometry, adds, **operands)
    elif not planar and (scheme := winograd_cost.choose(b.machine.target, geometry, False)):
        b.launch(programs.by_winograd, geometry, scheme, adds, **operands)
    else:
        is_pooled = op.is_pooled and pooled_gradient.pays(b.machine.target, geometry, planar)
        build = pooled_gradient.filter_gradient if is_pooled else programs.directly
        adds_to_bias = None if bias is None else bias.total is not None
        b.launch(build, geometry, planar, adds, adds_to_bias, dbias=op.dbias, **operands)
        return
    if bias:
        sum_(bias, b)
