"""Convolution and pooling, alone or in chains. Over at most two axes, they run in bands."""

import functools
import itertools
import math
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
from recaffe.backends.cpu.paired import PairChannels
from recaffe.backends.cpu.passes.buffers import LOADED
from recaffe.backends.cpu.passes.chains import Chain, reads_pairs, runs_in_bands
from recaffe.backends.cpu.programs import (
    bands,
    flipping,
    pairs,
    stencil,
    volumes,
    winograd,
    winograd_cost,
    winograd_training,
)
from recaffe.backends.cpu.programs.band_plans import Sized, runs_of
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.backends.cpu.programs.links import AVERAGE, DENSE, DEPTHWISE, MAX, PAIR, Work, link_of
from recaffe.backends.storage import Buffer
from recaffe.schedule import ops
from recaffe.schedule.attributes import Window
from recaffe.schedule.values import Value


class _Form:
    """All that is known of an op without the sizes of its images. It is kept from size to size."""

    def __init__(self, op: Any, b: Binding, channels: int, outputs: int, has_pixels: bool) -> None:
        self.op, self.filters = op, getattr(op, "weights", None)
        window = _with_two_axes(op.window) if op.x.rank < 4 else op.window
        planar = channels > 1 and has_pixels and not b.is_channels_last(op.x)
        dot = b.machine.dots.bfloats
        #: If only Winograd's method rounds its image, how.
        self.rounding = None
        if isinstance(op, PairChannels):
            kind = PAIR
            work = Work(kind, channels, channels, 1, window, dot=dot)
        elif not isinstance(op, ops.Convolve):
            kind = MAX if isinstance(op, ops.MaxPool) else AVERAGE
            work = Work(kind, channels, channels, 1, window)
        else:
            kind = DEPTHWISE if is_depthwise(b.shapes[op.weights], op.groups) else DENSE
            work = Work(kind, channels, outputs, op.groups, window, op.transposed, planar)
            if reads_pairs(op) or (op.rounds and kind == DEPTHWISE):
                work = work._replace(dot=dot)
            elif op.rounds:
                self.rounding = dot
        self.link = link_of(work, b.machine.target)
        self.epilogue, self.operands, self.rest = epilogue_of(op.epilogue)
        #: Whether another link may follow it in the same run.
        self.goes_on = (
            self.rest is None
            and self.epilogue.formula is None
            and self.operands["residual"] is None
        )
        #: Whether its filters must be flipped; and whether what is made of them is worth keeping.
        self.flips = kind == DENSE and op.transposed
        self.is_steady = kind == DENSE and _is_steady(op, b)
        fits = kind == DENSE and not (planar or work.dot) and winograd_cost.fitting_schemes(window)
        #: If Winograd's method may suit it, its window as that of a forward convolution.
        self.window = _as_forward(op) if fits else None


class _Step(NamedTuple):
    """An op as a link, with the sizes of its output. With a scheme comes its geometry."""

    form: _Form
    sized: Sized
    height: int
    width: int
    scheme: Scheme | None
    geometry: Any


def convolve(op: ops.Convolve, b: Binding) -> None:
    if not b.count(op.y):
        return
    if not runs_in_bands(op) or (op.transposed and _is_better_in_columns(op, b)):
        _volume(op, b)
    else:
        _launch([_step(op, b)], b)


def _is_better_in_columns(op: ops.Convolve, b: Binding) -> bool:
    """Only bands take sums, pairs of bfloat16, or pixels with gaps between them."""
    x = b.shapes[op.x]
    if not Geometry(b.shapes[op.y], x, op.window, op.groups).transposes_mostly_zeros:
        return False
    return type(op) is ops.Convolve and not op.rounds and b.pixel_stride(op.x) == x[1]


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


def pair_channels(op: PairChannels, b: Binding) -> None:
    if not b.count(op.y):
        return
    if op.planar:
        batch, count, *sizes = b.shapes[op.x]
        key = batch, count, math.prod(sizes), b.machine.dots.bfloats
        b.launch(pairs.pair_planes, *key, x=op.x, y=op.y)
    else:
        _launch([_step(op, b)], b)


def chain(op: Chain, b: Binding) -> None:
    if not b.count(op.y):
        return
    steps = [_step(link, b) for link in op.bound_links()]
    twos = itertools.pairwise(steps)
    joinable = tuple([one.form.goes_on and one.scheme is two.scheme is None for one, two in twos])
    sized = [step.sized for step in steps]
    for first, last in runs_of(sized, joinable, b.shapes[op.y][0], b.machine.threads):
        _launch(steps[first:last], b)


def is_planar(x: Value, b: Binding) -> bool:
    shape = b.shapes[x]
    return shape[1] == 1 or (is_image(shape) and not b.is_channels_last(x))


def _step(op: Any, b: Binding) -> _Step:
    x, y = b.shapes[op.x], b.shapes[op.y]
    if len(x) < 4:  # One axis runs downwards, so that it can be cut into bands.
        x, y = (*x, 1, 1)[:4], (*y, 1, 1)[:4]
    key = x[1], y[1], x[2] * x[3] > 1, op.window, op.epilogue
    known, form = b.memo.get(op.y, (None, None))
    if known != key:
        b.memo[op.y] = _, form = key, _Form(op, b, *key[:3])
    link, scheme, geometry = form.link, None, None
    if form.window is not None:
        geometry = Geometry(x, y, form.window, op.groups)
        steady, share = form.is_steady and not form.flips, math.inf if form.rounding else 1
        scheme = winograd_cost.choose(b.machine.target, geometry, steady, share)
        if form.rounding:
            assert scheme is not None
            scheme = scheme._replace(rounding=form.rounding)
    rows, columns = -(-y[2] // link.step[0]), -(-y[3] // link.step[1])
    if link.slides and link.overhangs(x[3], columns):
        link = link_of(link.work._replace(overhangs=True), b.machine.target)
    return _Step(form, Sized(link, x[2], x[3], rows, columns), y[2], y[3], scheme, geometry)


def _with_two_axes(window: Window) -> Window:
    return Window(*((*own, n, n)[:2] for own, n in zip(window, (1, 1, 0, 1), strict=True)))


def _as_forward(op: ops.Convolve) -> Window:
    """With a stride of 1, the transpose is a convolution with the flipped filters."""
    window = op.window
    if op.transposed:
        axes = zip(window.kernel, window.dilation, window.pad, strict=True)
        window = window._replace(pad=tuple((k - 1) * d - p for k, d, p in axes))
    return window


def _is_steady(op: ops.Convolve, b: Binding) -> bool:
    """Whether what is made from its weights is worth keeping."""
    home = b.placement.homes[b.placement.home_of[op.weights]]
    return not op.trains and home.kind == LOADED and home.slots[0][0].parameter


def _launch(steps: Sequence[_Step], b: Binding) -> None:
    form, _, height, width, scheme, geometry = steps[-1]
    x, y = steps[0].form.op.x, form.op.y
    strides = b.pixel_stride(x), b.pixel_stride(y)
    if scheme is not None:
        _launch_winograd(form, geometry, scheme, strides, b)
    else:
        forms = tuple([step.form for step in steps])
        own = b.memo.get(forms)
        if own is None:
            own = b.memo[forms] = bands.inner_words([each.epilogue for each in forms[:-1]])
        ends = bands.Ends(b.shapes[x][0], *strides, height, width)
        chain = tuple([step.sized for step in steps])
        table, sizes, floats, key = bands.measure(chain, ends, own, b.machine.threads)
        b.need_worker_scratch(floats)
        b.launch_sized((b.table(table), *sizes), _run_chain, (forms, key))
    if form.rest is not None:
        apply(form.rest, y, b)


def _run_chain(b: Binding, forms: tuple[_Form, ...], measures: tuple[int, ...]) -> None:
    *inner, last = forms
    operands = {"x": forms[0].op.x, "y": last.op.y, "filters": last.filters, **last.operands}
    flips = last.link if last.flips else None
    if last.flips and last.is_steady:
        floats, work, flips = flipping.flipped_floats(last.link), last.link.work, None
        operands["filters"] = _derived(last.filters, b, floats, flipping.prepare_filters, work)
    for index, form in enumerate(inner):
        own = form.operands | {"filters": form.filters}
        names = zip(bands.inner_operands(index), LINK_OPERANDS, strict=True)
        operands.update([(name, own[role]) for name, role in names])
    key = *measures, len(inner), flips, last.epilogue
    launch_summing(last.op, b, bands.run_chain, *key, **operands, **b.blanks(bands.SIZES))


def _launch_winograd(
    form: _Form, geometry: Geometry, scheme: Scheme, strides: tuple[int, int], b: Binding
) -> None:
    target, threads, prepared = (
        b.machine.target,
        b.machine.threads,
        form.is_steady and not form.flips,
    )
    if not prepared and winograd_training.suits(target, threads, geometry, scheme):
        _winograd(b, form, scheme, strides, winograd_training.forward, geometry, scheme)
    elif blocks := winograd.measure_blocks(target, threads, geometry, scheme):
        sizes = *map(b.table, blocks.tables), *blocks.sizes
        b.launch_sized(sizes, _winograd_in_blocks, (form, scheme, strides, blocks.key))
    else:
        _winograd(b, form, scheme, strides, winograd.forward, geometry, scheme, prepared)


def _winograd_in_blocks(
    b: Binding, form: _Form, scheme: Scheme, strides: tuple[int, int], measures: tuple[int, ...]
) -> None:
    link, prepared = form.link, form.is_steady and not form.flips
    shapes = (1, link.channels, 1, 1), (1, link.outputs, 1, 1)
    key = *measures, Geometry(*shapes, _as_forward(form.op), link.groups), scheme, prepared
    blanks = b.blanks(winograd.BLOCK_SIZES)
    _winograd(b, form, scheme, strides, winograd.forward_in_blocks, *key, **blanks)


def _winograd(
    b: Binding,
    form: _Form,
    scheme: Scheme,
    strides: tuple[int, int],
    build: Callable[..., None],
    *key: Any,
    **operands: Any,
) -> None:
    op, link = form.op, form.link
    operands |= {"x": op.x, "filters": op.weights, "y": op.y, **form.operands}
    if form.is_steady and not form.flips:
        groups, exact = link.groups, scheme._replace(rounding=None)
        sizes = link.channels // groups, link.outputs // groups, groups, exact
        floats = winograd.filter_floats(b.machine.target, *sizes)
        operands["filters"] = _derived(op.weights, b, floats, winograd.prepare_filters, *sizes)
    flips = link if form.flips else None
    launch_summing(op, b, build, *key, flips, strides, form.epilogue, **operands)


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
