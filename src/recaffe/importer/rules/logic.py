"""Rules for comparisons and for choosing by them. A blob holds false and true as 0 and 1."""

import numpy as np
from onnx import TensorProto

from recaffe.importer.algebra import apply, combine, expand, number_in, power
from recaffe.importer.draft import Draft, unless
from recaffe.importer.nodes import Node, Operand, Unsupported, rule
from recaffe.importer.tensors import Tensor

COMPARISONS = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
#: They can make infinity or NaN of ordinary numbers.
_PARTIAL = ("Exp", "Log", "Reciprocal", "ReduceLogSum", "Sqrt")
#: A model that fed them infinity or NaN would have no use for their results.
_MIXING = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def _floats(node: Node) -> list[Operand]:
    operands = map(node.operand, range(len(node.inputs)))
    return [x if isinstance(x, Tensor) else x.astype(np.float32) for x in operands]


def _above(draft: Draft, a: Operand, b: Operand, role: str = "") -> Tensor:
    """a > b. The difference of two floats is zero only if they are equal."""
    if isinstance(a, Tensor) and (bound := number_in(b)) is not None:
        return apply(draft, "Threshold", a, role, threshold=unless(bound, 0))
    return apply(draft, "Threshold", combine(draft, "DIFFERENCE", a, b, "margin"), role)


def nonzero(draft: Draft, x: Tensor, role: str = "") -> Tensor:
    return apply(draft, "Threshold", apply(draft, "AbsVal", x, "abs"), role)


def _negated(draft: Draft, x: Tensor, role: str = "") -> Tensor:
    return power(draft, x, role, -1, 1)


@rule(*COMPARISONS, "Xor", reads_integers=True)
def compare(draft: Draft, node: Node) -> Tensor:
    a, b = _floats(node)
    role = "opposite" if node.op.endswith("Equal") else ""
    if node.op in ("Equal", "Xor"):
        y = nonzero(draft, combine(draft, "DIFFERENCE", a, b, "margin"), role)
    elif node.op in ("Greater", "LessOrEqual"):
        y = _above(draft, a, b, role)
    else:
        y = _above(draft, b, a, role)
    return (_negated(draft, y) if role else y).reshaped(node.shape)


@rule("Not", reads_integers=True)
def negate(draft: Draft, node: Node) -> Tensor:
    return _negated(draft, node.tensor())


@rule("And", "Or", reads_integers=True)
def connect(draft: Draft, node: Node) -> Tensor:
    a, b = _floats(node)
    return combine(draft, "PROD" if node.op == "And" else "MAX", a, b)


@rule("Sign")
def sign(draft: Draft, node: Node) -> Tensor:
    x, zero = node.tensor(), np.zeros(())
    signs = _above(draft, x, zero, "positive"), _above(draft, zero, x, "negative")
    return combine(draft, "DIFFERENCE", *signs)


@rule("Shrink")
def shrink(draft: Draft, node: Node) -> Tensor:
    x, bound, bias = node.tensor(), np.array(node.get("lambd", 0.5)), node.get("bias", 0)
    is_low, is_high = _above(draft, np.asarray(-bound), x, "low"), _above(draft, x, bound, "high")
    upper = _chosen(draft, is_high, power(draft, x, "lower", shift=-bias), np.zeros(()))
    return _chosen(draft, is_low, power(draft, x, "raise", shift=bias), upper)


@rule("Where", reads_integers=True)
def where(draft: Draft, node: Node) -> Tensor:
    if node.types[1] != TensorProto.FLOAT:
        raise Unsupported("Caffe's blobs hold only floats")
    condition, a, b = _floats(node)
    for x, source in zip((a, b), node.sources[1:], strict=True):
        if isinstance(x, Tensor):
            is_unsafe = _may_not_be_finite(source)
        else:
            is_unsafe = isinstance(condition, Tensor) and not np.isfinite(x).all()
        if is_unsafe:
            raise Unsupported("a value that it passes over may be infinite or NaN")
    return expand(draft, _chosen(draft, condition, a, b), node.shape)


def _chosen(draft: Draft, condition: Operand, a: Operand, b: Operand) -> Tensor:
    """condition * a + (1 - condition) * b."""
    if isinstance(condition, Tensor):
        other: Operand = _negated(draft, condition, "not")
    else:
        other = np.asarray(1 - condition)
    terms: list[Operand] = []
    for mask, x, role in ((condition, a, "then"), (other, b, "else")):
        if not isinstance(mask, Tensor) and not isinstance(x, Tensor):
            terms.append(np.where(mask, x, 0))
        else:
            terms.append(combine(draft, "PROD", x, mask, role))
    return combine(draft, "SUM", terms[0], terms[1])


def _may_not_be_finite(last: Node | None) -> bool:
    """Whether a node's result may be infinite or NaN, though the net's inputs are not."""
    seen: set[Node] = set()
    pending = [last]
    while pending:
        node = pending.pop()
        if node is None or node in seen or node.op in _MIXING:
            continue
        seen.add(node)
        constants = [x for x in node.inputs if isinstance(x, np.ndarray) and x.dtype.kind == "f"]
        is_infinite = node.op != "Clip" and not all(np.isfinite(x).all() for x in constants)
        if is_infinite or node.op in _PARTIAL:
            return True
        if node.op in ("Div", "Pow"):
            b = node.operand(1)
            if isinstance(b, Tensor) or not np.all(b if node.op == "Div" else b == abs(b) // 1):
                return True
        read = zip(node.sources, node.inputs, strict=True)
        pending += [source for source, x in read if isinstance(x, Tensor)]
    return False
