"""Rules for activations and arithmetic."""

import math

import numpy as np

from recaffe.importer import functions
from recaffe.importer.algebra import apply, combine, divide, fold, number_in, power, with_rank
from recaffe.importer.draft import Draft, unless
from recaffe.importer.functions import relu
from recaffe.importer.moves import aligned, in_blob_order
from recaffe.importer.nodes import Node, Operand, Unsupported, rule
from recaffe.importer.tensors import Tensor

_LAYERS = {"Abs": "AbsVal", "Exp": "Exp", "Log": "Log", "Sigmoid": "Sigmoid", "Softplus": "BNLL"}


@rule(*_LAYERS, "Tanh")
def function(draft: Draft, node: Node) -> Tensor:
    return apply(draft, _LAYERS.get(node.op, "TanH"), node.tensor())


@rule("Identity", reads_integers=True)
def identity(draft: Draft, node: Node) -> Tensor:
    return node.tensor()


@rule("Dropout")
def dropout(draft: Draft, node: Node) -> Tensor:
    node.constant(1, "ratio")
    if node.constant(2, "training_mode", False):
        raise Unsupported("it is random in training mode. Export the model for evaluation")
    return node.tensor()


@rule("Relu", "LeakyRelu")
def rectifier(draft: Draft, node: Node) -> Tensor:
    return relu(draft, node.tensor(), slope=node.get("alpha", 0.01) if node.op != "Relu" else 0)


@rule("PRelu")
def prelu(draft: Draft, node: Node) -> Tensor:
    x, slopes = node.tensor(), node.operand(1)
    if isinstance(slopes, np.ndarray):
        blob, axes = aligned(draft, x)
        own = in_blob_order(draft, with_rank(slopes, x.rank), axes, len(blob.shape))
        assert isinstance(own, np.ndarray)
        if own.ndim > 1 and own.size == own.shape[1]:
            is_shared = own.size != blob.shape[1]
            weights = [own.reshape(() if is_shared else -1)]
            y = draft.add("PReLU", [blob], weights=weights, channel_shared=is_shared or None)
            return Tensor.of(y, axes)
    below = relu(draft, power(draft, x, "negate", -1), "below")
    scaled = combine(draft, "PROD", below, slopes, "slope")
    return combine(draft, "DIFFERENCE", relu(draft, x, "above"), scaled)


@rule("Elu")
def elu(draft: Draft, node: Node) -> Tensor:
    return apply(draft, "ELU", node.tensor(), alpha=unless(node.get("alpha", 1), 1))


@rule("Selu")
def selu(draft: Draft, node: Node) -> Tensor:
    y = apply(draft, "ELU", node.tensor(), alpha=node.get("alpha", 1.6732632))
    return power(draft, y, "scale", node.get("gamma", 1.050701))


@rule("Celu")
def celu(draft: Draft, node: Node) -> Tensor:
    alpha = node.get("alpha", 1)
    if alpha <= 0:
        raise Unsupported("its alpha must be positive")
    y = apply(draft, "ELU", power(draft, node.tensor(), "shrink", 1 / alpha))
    return power(draft, y, "scale", alpha)


@rule("ThresholdedRelu")
def thresholded_relu(draft: Draft, node: Node) -> Tensor:
    gate = apply(draft, "Threshold", node.tensor(), "gate", threshold=node.get("alpha", 1))
    return combine(draft, "PROD", node.tensor(), gate)


@rule("Softsign")
def softsign(draft: Draft, node: Node) -> Tensor:
    size = apply(draft, "AbsVal", node.tensor(), "abs")
    return combine(draft, "PROD", node.tensor(), power(draft, size, "inverse", 1, 1, -1))


@rule("Clip")
def clip(draft: Draft, node: Node) -> Tensor:
    low, high = node.constant(1, "min", -math.inf), node.constant(2, "max", math.inf)
    return functions.clip(draft, node.tensor(), low.item(), high.item())


@rule("HardSigmoid")
def hard_sigmoid(draft: Draft, node: Node) -> Tensor:
    alpha, beta = node.get("alpha", 0.2), node.get("beta", 0.5)
    return functions.hard_sigmoid(draft, node.tensor(), alpha, beta)


@rule("HardSwish", "Mish")
def compound(draft: Draft, node: Node) -> Tensor:
    return functions.COMPOUND[node.op](draft, node.tensor())


@rule("Swish")
def swish(draft: Draft, node: Node) -> Tensor:
    return functions.swish(draft, node.tensor(), node.get("alpha", 1))


@rule("Gelu")
def gelu(draft: Draft, node: Node) -> Tensor:
    x = node.tensor()
    if node.get("approximate") != "tanh":
        return functions.gelu(draft, x)
    # (1 + tanh(u)) / 2 = sigmoid(2 u), for u = sqrt(2 / pi) (x + 0.044715 x³)
    factor = 2 * math.sqrt(2 / math.pi)
    slope = power(draft, power(draft, x, "square", exponent=2), "slope", 0.044715 * factor, factor)
    gate = apply(draft, "Sigmoid", combine(draft, "PROD", x, slope, "cubic"), "gate")
    return combine(draft, "PROD", x, gate)


@rule("Neg")
def negate(draft: Draft, node: Node) -> Tensor:
    return power(draft, node.tensor(), scale=-1)


@rule("Sqrt", "Reciprocal")
def fixed_power(draft: Draft, node: Node) -> Tensor:
    return power(draft, node.tensor(), exponent=0.5 if node.op == "Sqrt" else -1)


@rule("Pow")
def pow_(draft: Draft, node: Node) -> Tensor:
    base, exponent = map(number_in, (node.operand(0), node.operand(1)))
    if exponent is not None:
        y = power(draft, node.tensor(), exponent=exponent)
    elif base is not None and base > 0:
        y = apply(draft, "Exp", node.tensor(1), scale=math.log(base))
    else:
        raise Unsupported("its exponent must be one constant number")
    return y.reshaped(node.shape)


@rule("Add", "Sum", "Mul")
def sum_or_product(draft: Draft, node: Node) -> Operand:
    return fold(draft, "PROD" if node.op == "Mul" else "SUM", _operands(node))


@rule("Mean")
def mean(draft: Draft, node: Node) -> Tensor:
    total = fold(draft, "SUM", _operands(node))
    return combine(draft, "PROD", total, np.array(1 / len(node.inputs)), "scale")


@rule("Sub")
def subtract(draft: Draft, node: Node) -> Tensor:
    return combine(draft, "DIFFERENCE", node.operand(0), node.operand(1))


@rule("Div")
def div(draft: Draft, node: Node) -> Tensor:
    return divide(draft, node.operand(0), node.operand(1))


@rule("Max", "Min")
def extreme(draft: Draft, node: Node) -> Operand:
    x, *others = sorted(_operands(node), key=lambda operand: not isinstance(operand, Tensor))
    if len(others) == 1 and (bound := number_in(others[0])) is not None:
        assert isinstance(x, Tensor)
        bounds = (bound, math.inf) if node.op == "Max" else (-math.inf, bound)
        return functions.clip(draft, x, *bounds).reshaped(node.shape)
    if node.op == "Max" or not others:
        return fold(draft, "MAX", [x, *others])
    negated = [
        power(draft, each, "negate", -1) if isinstance(each, Tensor) else -each
        for each in (x, *others)
    ]
    return combine(draft, "PROD", fold(draft, "MAX", negated), np.array(-1), "restore")


def _operands(node: Node) -> list[Operand]:
    return [node.operand(index) for index in range(len(node.inputs))]
