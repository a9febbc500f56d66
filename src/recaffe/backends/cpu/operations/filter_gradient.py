"""The gradient of a convolution's weights."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.layouts import is_depthwise
from recaffe.backends.cpu.operations.maps import clear, sum_
from recaffe.backends.cpu.operations.windows import is_planar
from recaffe.backends.cpu.passes.sums import ParameterGradients
from recaffe.backends.cpu.programs import filter_gradient as programs
from recaffe.backends.cpu.programs import pooled_gradient, winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.schedule.values import Value


def filter_gradient(op: ParameterGradients, b: Binding) -> None:
    geometry = Geometry(b.shapes[op.x], b.shapes[op.dy], op.window, op.groups)
    operands: dict[str, Value | None] = {"x": op.x, "dy": op.dy, "y": op.y}
    adds = op.total is not None
    bias, planar = op.bias_sum(), is_planar(op.x, b)
    dot = b.machine.dots.bfloats if op.rounds else None
    share = winograd_cost.PAIRED_SHARE if dot else 1
    if not b.count(op.dy):
        if not adds:
            clear(op.y, b)
    elif is_depthwise(b.shapes[op.y], op.groups):
        b.launch(programs.depthwise, geometry, adds, dot, **operands)
    elif not planar and (scheme := winograd_cost.choose(b.machine.target, geometry, False, share)):
        b.launch(programs.by_winograd, geometry, scheme._replace(rounding=dot), adds, **operands)
    else:
        key = geometry, planar, adds, None if bias is None else bias.total is not None
        operands["dbias"] = op.dbias
        if dot:
            b.launch(programs.directly, *key, dot, **operands)
        elif op.is_pooled and pooled_gradient.pays(b.machine.target, geometry, planar):
            b.launch(pooled_gradient.filter_gradient, *key, **operands)
        else:
            b.launch(programs.directly, *key, **operands)
        return
    if bias:
        sum_(bias, b)
