"""Convolution and pooling, alone or in chains. Over at most two axes, they run in bands."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from recaffe.backends.cpu.binding import At, Binding
from recaffe.backends.cpu.kernels.bands import LINK_OPERANDS
from recaffe.backends.cpu.kernels.winograd import Scheme
from recaffe.backends.cpu.layouts import is_depthwise, is_image
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.operations import channels
from recaffe.backends.cpu.operations.batch_norm import launch_summing
from recaffe.backends.cpu.operations.maps import apply, epilogue_of
from recaffe.backends.cpu.passes.buffers import LOADED
from recaffe.backends.cpu.passes.chains import Chain, runs_in_bands
from recaffe.backends.cpu.programs import (
    bands,
    flipping,
    stencil,
    volumes,
    winograd,
    winograd_cost,
    winograd_training,
)
from recaffe.backends.cpu.programs.band_plans import Sized, runs_of
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import AVERAGE, DENSE, DEPTHWISE, MAX, Work, link_of
from recaffe.backends.cpu.programs.maps import EpilogueForm
from recaffe.backends.storage import Buffer
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.formula import Formula
from recaffe.schedule.values import Value


class _Step(NamedTuple):
    """An op as a link, with the sizes of its output and what `epilogue_of` says."""

    op: Any
    sized: Sized
    height: int
    width: int
    scheme: Scheme | None
    form: EpilogueForm
    operands: dict[str, Any]
    rest: Formula | None


def convolve(op: ops.Convolve, b: Binding) -> None:
    if not b.count(op.y):
        return
    if not runs_in_bands(op):
        _volume(op, b)
    else:
        _launch([_step(op, b)], b)


def max_pool(op: ops.MaxPool, b: Binding) -> None:
    if not runs_in_bands(op):
        channels.max_pool(op, b)
    elif b.count(op.y):
        _launch([_step(op, b)], b)


def average_pool(op: ops.AveragePool, b: Binding) -> None:
    if not runs_in_bands(op):
        channels.average_pool(op, b)
    elif b.count(op.y):
        _launch([_step(op, b)], b)


def chain(op: Chain, b: Binding) -> None:
    if not b.count(op.y):
        return
    steps = [_step(link, b) for link in op.bound_links()]
    joinable = tuple([_may_join(*pair) for pair in itertools.pairwise(steps)])
    sized = [step.sized for step in steps]
    for first, last in runs_of(sized, joinable, b.shapes[op.y][0], b.machine.threads):
        _launch(steps[first:last], b)


def is_planar(x: Value, b: Binding) -> bool:
    shape = b.shapes[x]
    return shape[1] == 1 or (is_image(shape) and not b.is_channels_last(x))


def _may_join(step: _Step, following: _Step) -> bool:
    has_usual_epilogue = step.rest is None and step.form.formula is None
    return (
        has_usual_epilogue
        and step.operands["residual"] is None
        and step.scheme is following.scheme is None
    )


def _step(op: Any, b: Binding) -> _Step:
    x, y, window, scheme = b.shapes[op.x], b.shapes[op.y], op.window, None
    if len(x) < 4:  # One axis runs downwards, so that it can be cut into bands.
        x, y, window = (*x, 1, 1)[:4], (*y, 1, 1)[:4], _with_two_axes(window)
    planar = x[1] > 1 and x[2] * x[3] > 1 and not b.is_channels_last(op.x)
    if not isinstance(op, ops.Convolve):
        work = Work(MAX if isinstance(op, ops.MaxPool) else AVERAGE, x[1], x[1], 1, window)
    else:
        kind = DEPTHWISE if is_depthwise(b.shapes[op.weights], op.groups) else DENSE
        work = Work(kind, x[1], y[1], op.groups, window, op.transposed, planar)
    link = link_of(work, b.machine.target)
    if link.kind == DENSE and not planar and winograd_cost.fitting_schemes(window):
        steady = _is_steady(op, b) and not op.transposed
        scheme = winograd_cost.choose(b.machine.target, _as_forward(op, b), steady)
    rows, columns = -(-y[2] // link.step[0]), -(-y[3] // link.step[1])
    if link.overhangs(x[3], columns):
        link = link_of(work._replace(overhangs=True), b.machine.target)
    sized = Sized(link, x[2], x[3], rows, columns)
    return _Step(op, sized, y[2], y[3], scheme, *epilogue_of(op.epilogue))


def _with_two_axes(window: Window) -> Window:
    return Window(*((*own, n, n)[:2] for own, n in zip(window, (1, 1, 0, 1), strict=True)))


def _as_forward(op: ops.Convolve, b: Binding) -> Geometry:
    """With a stride of 1, the transpose is a convolution with the flipped filters."""
    window = op.window
    if op.transposed:
        axes = zip(window.kernel, window.dilation, window.pad, strict=True)
        window = window._replace(pad=tuple((k - 1) * d - p for k, d, p in axes))
    return Geometry(b.shapes[op.x], b.shapes[op.y], window, op.groups)


def _is_steady(op: ops.Convolve, b: Binding) -> bool:
    """Whether what is made from its weights is worth keeping."""
    home = b.placement.homes[b.placement.home_of[op.weights]]
    return not op.trains and home.kind == LOADED and home.slots[0][0].parameter


def _launch(steps: Sequence[_Step], b: Binding) -> None:
    *inner, (op, sized, height, width, scheme, form, operands, rest) = steps
    x, link, filters = steps[0].op.x, sized.link, getattr(op, "weights", None)
    strides = b.pixel_stride(x), b.pixel_stride(op.y)
    flips = link.kind == DENSE and op.transposed
    operands = {"x": x, "y": op.y, **operands}
    if scheme is not None:
        geometry = _as_forward(op, b)
        if prepared := _is_steady(op, b) and not flips:
            sizes = geometry.channels, geometry.outputs, op.groups, scheme
            floats = winograd.filter_floats(b.machine.target, *sizes)
            filters = _derived(filters, b, floats, winograd.prepare_filters, *sizes)
        operands["filters"], tail = filters, (link if flips else None, strides, form)
        if prepared or not winograd_training.suits(
            b.machine.target, b.machine.threads, geometry, scheme
        ):
            launch_summing(op, b, winograd.forward, geometry, scheme, prepared, *tail, **operands)
        else:
            launch_summing(op, b, winograd_training.forward, geometry, scheme, *tail, **operands)
    else:
        if flips and _is_steady(op, b):
            floats, flips = flipping.flipped_floats(link), False
            filters = _derived(filters, b, floats, flipping.prepare_filters, link.work)
        for index, step in enumerate(inner):
            own = step.operands | {"filters": getattr(step.op, "weights", None)}
            names = zip(bands.inner_operands(index), LINK_OPERANDS, strict=True)
            operands.update([(name, own[role]) for name, role in names])
        ends = bands.Ends(b.shapes[x][0], *strides, height, width)
        key = tuple([s.sized for s in steps]), ends, flips, tuple([s.form for s in inner])
        launch_summing(op, b, bands.run_chain, *key, form, filters=filters, **operands)
    apply(rest, op.y, b)


def _derived(weights: Any, b: Binding, floats: int, build: Callable[..., None], *key: Any) -> At:
    """What a program makes from the weights. It is made anew when they have changed."""
    derive = functools.partial(_derive, b.machine, floats, build, key)
    return b.derive(weights, (build, key, b.layout(weights)), derive)


def _derive(machine: Machine, floats: int, build: Any, key: tuple, filters: Buffer) -> Buffer:
    result = Buffer.allocated(None, floats)
    machine.run(machine.program(build, *key), filters=filters.address, transformed=result.address)
    return result


def _volume(op: ops.Convolve, b: Binding) -> None:
    image, result = (op.y, op.x) if op.transposed else (op.x, op.y)
    geometry = Geometry(b.shapes[image], b.shapes[result], op.window, op.groups)
    (form, operands, rest), stride = epilogue_of(op.epilogue), b.pixel_stride(op.y)
    operands = {"x": op.x, "filters": op.weights, "y": op.y, **operands}
    if is_depthwise(b.shapes[op.weights], op.groups):
        b.launch(stencil.depthwise, geometry, op.transposed, stride, form, **operands)
    elif op.transposed:
        b.launch(volumes.transposed, geometry, stride, form, **operands)
    else:
        b.launch(volumes.forward, geometry, is_planar(op.x, b), stride, form, **operands)
    apply(rest, op.y, b)
