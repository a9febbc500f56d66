"""Rules for the operators that normalise."""

import math
from collections.abc import Sequence

import numpy as np

from recaffe.importer.algebra import apply, combine, divide, number_in, power, reduce, reshaped
from recaffe.importer.draft import Draft, unless
from recaffe.importer.functions import clip
from recaffe.importer.moves import aligned, along, as_blob
from recaffe.importer.nodes import Node, Unsupported, axes_from, rule
from recaffe.importer.rules.reductions import log_sum_exp, norm, reduced_axes
from recaffe.importer.tensors import Tensor

_EPS = float(np.float32(1e-5))


@rule("BatchNormalization")
def batch_norm(draft: Draft, node: Node) -> Tensor:
    if node.get("training_mode") or any(node.output_names[1:]) or not node.get("spatial", 1):
        raise Unsupported("it is in training mode. Export the model for evaluation")
    roles = enumerate(("scale", "bias", "mean", "variance"), 1)
    scale, bias, mean, variance = (node.constant(index, role) for index, role in roles)
    x = node.tensor()
    blob, axis, axes = along(draft, x if x.rank > 1 else x.reshaped((*x.shape, 1)), 1)
    if axis != 1:
        blob, axes = as_blob(draft, x), list(range(x.rank))
    if {array.shape for array in (scale, bias, mean, variance)} != {blob.shape[1:2]}:
        raise ValueError(f"its parameters are not for the channels of its input {x.shape}")
    y = draft.add(
        "BatchNorm",
        [blob],
        weights=[mean, variance, np.ones(1)],
        eps=unless(node.get("epsilon", _EPS), _EPS),
        moving_average_fraction=min(node.get("momentum", 0.9), 0.999),
    )
    y = draft.add("Scale", [y], role="scale", weights=[scale, bias], bias_term=True)
    return Tensor.of(y, axes).reshaped(x.shape)


def standardize(draft: Draft, x: Tensor, over: Sequence[int], eps: float) -> Tensor:
    """(x - mean) / sqrt(variance + eps). MVN will not do, since it adds eps to the root."""
    is_layer_norm = draft.node.op == "LayerNormalization" and "LayerNorm" in draft.allowed
    if "GroupNorm" in draft.allowed and not is_layer_norm and (groups := _groups(x, over)):
        return apply(draft, "GroupNorm", x, num_groups=groups, eps=unless(eps, _EPS), affine=False)
    blob, axes = aligned(draft, x, *over)
    own = sorted(axes[axis] or 0 for axis in over)
    is_range = bool(own) and own[-1] - own[0] == len(own) - 1
    # The planes of an image are quicker to pool than to gather for LayerNorm.
    if "LayerNorm" in draft.allowed and is_range and (len(blob.shape), own) != (4, [2, 3]):
        fields = {"axis": unless(own[0], 1), "num_axes": unless(len(own), 1)}
        y = draft.add("LayerNorm", [blob], eps=unless(eps, _EPS), affine=False, **fields)
        return Tensor.of(y, axes)
    centred = combine(draft, "DIFFERENCE", x, reduce(draft, "AVE", x, over, "mean"), "centre")
    variance = reduce(draft, "AVE", power(draft, centred, "square", exponent=2), over, "variance")
    return combine(draft, "PROD", centred, power(draft, variance, "inverse", 1, eps, -0.5))


def _groups(x: Tensor, over: Sequence[int]) -> int:
    """If the axes span groups of whole planes of an image, how many an item has. Otherwise 0."""
    shape, is_last = x.blob.shape, list(over) == list(range(x.rank - len(over), x.rank))
    if len(shape) < 4 or max(shape[2:]) == 1 or not (is_last and x.is_in_order):
        return 0
    size, rest = divmod(math.prod(x.shape[axis] for axis in over), math.prod(shape[2:]))
    return 0 if rest or shape[1] % size else shape[1] // size


def spelled_out(node: Node) -> tuple[str, list[int], float] | None:
    """If the node ends a `standardize` as exporters write it before opset 17: its arguments."""

    def source(reader: Node | None, index: int, *operators: str) -> Node | None:
        return reader.source(index, *operators) if reader else None

    centre = source(node, 0, "Sub") if node.op == "Div" else None
    total = source(source(node, 1, "Sqrt"), 0, "Add") if centre else None
    mean, variance = source(centre, 1, "ReduceMean"), source(total, 0, "ReduceMean")
    square = source(variance, 0, "Pow", "Mul")
    if not (centre and total and mean and variance and square):
        return None
    eps, (base, other) = number_in(total.operand(1)), square.inputs
    is_square = number_in(square.operand(1)) == 2 if square.op == "Pow" else base is other
    if (
        eps is not None
        and is_square
        and square.input_names[0] == node.input_names[0]
        and mean.input_names[0] == centre.input_names[0]
        and mean.shapes == variance.shapes == total.shapes
        and mean.get("keepdims", 1)
        and reduced_axes(mean) == reduced_axes(variance)
    ):
        return centre.input_names[0], reduced_axes(mean), eps
    return None


def _affine(draft: Draft, node: Node, y: Tensor, shape: Sequence[int] | None = None) -> Tensor:
    """y times the node's second input, plus its third. `shape` is one to give them."""
    for operation, role, operand in zip(("PROD", "SUM"), ("scale", "shift"), node.inputs[1:3]):  # noqa: B905
        if operand is not None:
            y = combine(draft, operation, y, reshaped(operand, shape or operand.shape), role)
    return y


@rule("LayerNormalization")
def layer_norm(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    over = range(node.axis(-1, x.rank), x.rank)
    return _affine(draft, node, standardize(draft, x, over, node.get("epsilon", _EPS)))


def _affine_by_group(draft: Draft, node: Node, y: Tensor) -> Tensor:
    """With parameters along axis 1. If that joins a blob's channels, each gets its own."""
    shape, (_, *parameters) = y.blob.shape, node.inputs
    if y.is_in_order and len(shape) > 2 and shape[0] == y.shape[0] and shape[1] % y.shape[1] == 0:
        constants = [each for each in parameters if isinstance(each, np.ndarray)]
        if len(constants) == 2:
            z = Tensor.of(y.blob)
            for operation, role, each in zip(("PROD", "SUM"), ("scale", "shift"), constants):  # noqa: B905
                spread = each.repeat(shape[1] // y.shape[1]).reshape(-1, *[1] * (z.rank - 2))
                z = combine(draft, operation, z, spread, role)
            return z.reshaped(y.shape)
    return _affine(draft, node, y, (y.shape[1],) + (1,) * (y.rank - 2))


@rule("InstanceNormalization")
def instance_norm(draft: Draft, node: Node) -> Tensor:
    """PyTorch's GroupNorm is one of these between two Reshapes."""
    x = node.tensor()
    y = standardize(draft, x, range(2, x.rank), node.get("epsilon", _EPS))
    return _affine_by_group(draft, node, y)


@rule("GroupNormalization")
def group_norm(draft: Draft, node: Node) -> Tensor:
    x, groups = node.tensor(), node.get("num_groups")
    grouped = x.reshaped((x.shape[0], groups, math.prod(x.shape[1:]) // groups))
    y = standardize(draft, grouped, [2], node.get("epsilon", _EPS))
    if node.opset < 21:  # It had a scale and a bias for each group.
        return _affine_by_group(draft, node, y).reshaped(x.shape)
    return _affine_by_group(draft, node, y.reshaped(x.shape))


@rule("RMSNormalization")
def rms_norm(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    over = range(node.axis(-1, x.rank), x.rank)
    mean = reduce(draft, "AVE", power(draft, x, "square", exponent=2), over, "mean")
    inverse = power(draft, mean, "inverse", 1, node.get("epsilon", _EPS), -0.5)
    return _affine(draft, node, combine(draft, "PROD", x, inverse))


@rule("LpNormalization")
def lp_norm(draft: Draft, node: Node) -> Tensor:
    """A vector of zeros stays as it is."""
    x = node.tensor()
    length = norm(draft, x, [node.axis(-1, x.rank)], node.get("p", 2))
    return divide(draft, x, clip(draft, length, 1e-30, math.inf, "floor"))


@rule("MeanVarianceNormalization")
def mean_variance_norm(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    over = axes_from(node.get("axes", [0, 2, 3]), x.rank)
    centred = combine(draft, "DIFFERENCE", x, reduce(draft, "AVE", x, over, "mean"), "centre")
    variance = reduce(draft, "AVE", power(draft, centred, "square", exponent=2), over, "variance")
    deviation = power(draft, variance, "root", exponent=0.5)
    inverse = power(draft, deviation, "inverse", 1, node.get("epsilon", 1e-9), -1)
    return combine(draft, "PROD", centred, inverse)


@rule("LRN")
def lrn(draft: Draft, node: Node) -> Tensor:
    x, size = node.tensor(), node.get("size")
    if size % 2 == 0:
        raise Unsupported("Caffe's LRN needs an odd size")
    blob = as_blob(
        draft, x if x.rank == 4 else x.reshaped((*x.shape[:2], 1, math.prod(x.shape[2:])))
    )
    fields = {"alpha": node.get("alpha", 1e-4), "beta": node.get("beta", 0.75)}
    y = draft.add("LRN", [blob], local_size=size, k=unless(node.get("bias", 1), 1), **fields)
    return Tensor.of(y).reshaped(x.shape)


@rule("Softmax", "LogSoftmax")
def softmax(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    axis = node.axis(-1 if node.opset >= 13 else 1, x.rank)
    if node.opset < 13:  # It took all the axes from that one on together.
        x = x.reshaped((*x.shape[:axis], math.prod(x.shape[axis:])))
    if node.op == "Softmax":
        blob, own, axes = along(draft, x, axis)
        y = Tensor.of(draft.add("Softmax", [blob], axis=unless(own, 1)), axes)
    else:  # The logarithm of a Softmax layer's top would be infinite for unlikely classes.
        _, lowered, logarithm = log_sum_exp(draft, x, [axis])
        y = combine(draft, "DIFFERENCE", lowered, logarithm)
    return y.reshaped(node.tensor().shape)
