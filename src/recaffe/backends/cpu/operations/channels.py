"""Pooling, normalising, and the losses on labels."""

from recaffe.backends.cpu.binding import Binding
from recaffe.backends.cpu.kernels.groups import PRODUCTS, SQUARES, VALUES
from recaffe.backends.cpu.operations.maps import apply, clear, epilogue_of
from recaffe.backends.cpu.programs import channels, groups, labels, max_pooling, stencil
from recaffe.backends.cpu.programs.geometry import Geometry
from recaffe.schedule import ops


def max_pool(op: ops.MaxPool, b: Binding) -> None:
    if not b.count(op.y):
        return
    geometry, rest = Geometry(b.shapes[op.x], b.shapes[op.y], op.window, 1), op.epilogue
    operands = {"x": op.x, "y": op.y, "winners": op.winners}
    if op.winners is not None and op.x.rank == 4:
        form, own, rest = epilogue_of(rest, has_usual=False)
        b.launch(max_pooling.forward, geometry, form, **operands, **own)
    else:
        b.launch(stencil.max_pool, geometry, op.winners is not None, **operands)
    apply(rest, op.y, b)


def max_pool_gradient(op: ops.MaxPoolGradient, b: Binding) -> None:
    if b.count(op.y):
        geometry = Geometry(b.shapes[op.y], b.shapes[op.dy], op.window, 1)
        form, own, rest = epilogue_of(op.epilogue, has_usual=False)
        b.launch(max_pooling.backward, geometry, form, dy=op.dy, y=op.y, winners=op.winners, **own)
        apply(rest, op.y, b)


def average_pool(op: ops.AveragePool, b: Binding) -> None:
    if b.count(op.y):
        image, result = (op.y, op.x) if op.transposed else (op.x, op.y)
        geometry = Geometry(b.shapes[image], b.shapes[result], op.window, 1)
        b.launch(stencil.average_pool, geometry, op.transposed, x=op.x, y=op.y)
        apply(op.epilogue, op.y, b)


def lrn(op: ops.Lrn, b: Binding) -> None:
    if count := b.count(op.y):
        key = count, b.shapes[op.y][1], op.response, op.dy is not None
        b.launch(channels.lrn, *key, x=op.x, dy=op.dy, y=op.y)
        apply(op.epilogue, op.y, b)


def group_means(op: ops.GroupMeans, b: Binding) -> None:
    if not (count := b.count(op.x)):
        clear(op.y, b)
        return
    kind = VALUES if op.centre is None else SQUARES if op.dy is None else PRODUCTS
    key = *b.shapes[op.y], count // b.count(op.y), op.size, kind
    b.launch(groups.group_means, *key, x=op.x, centre=op.centre, dy=op.dy, y=op.y)


def softmax_gradient(op: ops.SoftmaxGradient, b: Binding) -> None:
    if count := b.count(op.y):
        operands = {"probabilities": op.probabilities, "dy": op.dy, "y": op.y}
        b.launch(channels.softmax_gradient, count, b.shapes[op.y][1], **operands)


def indices(op: ops.Indices, b: Binding) -> None:
    key = b.count(op.x), op.limit, op.ignored
    b.launch(labels.indices, *key, x=op.x, y=op.y, count=op.count, **b.status())


def cross_entropy(op: ops.CrossEntropy, b: Binding) -> None:
    if not (rows := b.count(op.labels)):
        clear(op.y, b)
        return
    names = "probabilities", "labels", "class_weights", "dy", "y"
    key = rows, b.shapes[op.probabilities][1], op.divisor, op.smoothing, op.dy is not None
    operands = {name: getattr(op, name) for name in names}
    b.launch(labels.cross_entropy, *key, counted=op.count, **operands)
