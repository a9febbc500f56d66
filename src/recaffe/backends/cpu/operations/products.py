"""Convolution, its transpose, and products of matrices."""

import functools

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.layouts import is_depthwise, is_image
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.operations.maps import apply, clear, epilogue_of
from recaffe.backends.cpu.passes.buffers import LOADED
from recaffe.backends.cpu.programs import convolution, matrices, stencil, winograd, winograd_cost
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.storage import Buffer
from recaffe.schedule import ops
from recaffe.schedule.values import Value


def convolve(op: ops.Convolve, b: Binding) -> None:
    if not b.count(op.y):
        return
    image, result = (op.y, op.x) if op.transposed else (op.x, op.y)
    geometry = Geometry(b.shapes[image], b.shapes[result], op.window, op.groups)
    (form, operands, rest), stride = epilogue_of(op.epilogue), b.pixel_stride(op.y)
    operands = {"x": op.x, "filters": op.weights, "y": op.y, **operands}
    home = b.placement.homes[b.placement.home_of[op.weights]]
    steady = not op.trains and home.kind == LOADED and home.slots[0][0].parameter
    if is_depthwise(b.shapes[op.weights], op.groups):
        b.launch(stencil.depthwise, geometry, op.transposed, stride, form, **operands)
    elif op.transposed:
        b.launch(convolution.transposed, geometry, stride, form, **operands)
    elif not (planar := is_planar(op.x, b)) and (
        scheme := winograd_cost.choose(b.machine.target, geometry, steady)
    ):
        if steady:
            operands["filters"] = _transformed(op.weights, geometry, scheme, b)
        b.launch(winograd.forward, geometry, scheme, steady, stride, form, **operands)
    else:
        b.launch(convolution.forward, geometry, planar, stride, form, **operands)
    apply(rest, op.y, b)


def matrix_product(op: ops.MatrixProduct, b: Binding) -> None:
    (m, n), k, adds = b.shapes[op.y], b.shapes[op.a][not op.a_transposed], op.total is not None
    if m * n * k:
        key = m, n, k, op.a_transposed, op.b_transposed, adds
        b.launch(matrices.matrix_product, *key, a=op.a, b=op.b, y=op.y)
    elif not adds:
        clear(op.y, b)
    apply(op.epilogue, op.y, b)


def is_planar(x: Value, b: Binding) -> bool:
    shape = b.shapes[x]
    return shape[1] == 1 or (is_image(shape) and not b.is_channels_last(x))


def _transformed(weights: Value, geometry: Geometry, scheme: Scheme, b: Binding) -> At:
    """The weights as Winograd's scheme needs them. They are made anew when they have changed."""
    derive = functools.partial(_transform, b.machine, geometry, scheme)
    return b.derive(weights, (scheme, b.layout(weights)), derive)


def _transform(machine: Machine, geometry: Geometry, scheme: Scheme, filters: Buffer) -> Buffer:
    result = Buffer.allocated(None, winograd.filter_floats(machine.target, geometry, scheme))
    program = machine.program(winograd.prepare_filters, geometry, scheme)
    machine.run(program, filters=filters.address, transformed=result.address)
    return result
