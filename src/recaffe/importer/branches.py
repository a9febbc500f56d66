"""If and Scan. The nodes of their graphs are translated as if they stood in their place."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx

from recaffe.importer.draft import Draft
from recaffe.importer.moves import as_blob
from recaffe.importer.nodes import Node, Operand, Unsupported
from recaffe.importer.tensors import Tensor
from recaffe.importer.windows import concat, cut

#: Translates a graph for the given inputs, and gives its outputs.
Call = Callable[[onnx.GraphProto, Sequence[Operand]], list[Operand]]
#: Each step gets layers and weights of its own.
_MOST_STEPS = 64


def choose(draft: Draft, node: Node, call: Call) -> list[Operand]:
    condition = node.constant(0, "condition")
    return call(node.attributes["then_branch" if condition.item() else "else_branch"], [])


def unroll(draft: Draft, node: Node, call: Call) -> list[Operand]:
    count = len(node.inputs) - node.get("num_scan_inputs")
    settings = [value for name, value in node.attributes.items() if name.startswith("scan_")]
    if node.opset < 9 or any(map(any, settings)):
        raise Unsupported("it must go forwards along the first axis")
    operands = [node.operand(index) for index in range(len(node.inputs))]
    states, steps = operands[:count], operands[count].shape[0]
    if not 0 < steps <= _MOST_STEPS:
        raise Unsupported(f"it has {steps} steps, and at most {_MOST_STEPS} can be unrolled")
    collected = []
    for items in zip(*(_items(draft, x) for x in operands[count:]), strict=True):
        results = call(node.attributes["body"], [*states, *items])
        states = results[:count]
        collected.append(results[count:])
    draft.node = node
    return [*states, *(_stacked(draft, items) for items in zip(*collected, strict=True))]


def _items(draft: Draft, x: Operand) -> list[Operand]:
    if isinstance(x, np.ndarray):
        return list(map(np.asarray, x))
    parts = cut(draft, as_blob(draft, x), 0, [(i, i + 1) for i in range(x.shape[0])], "steps")
    return [Tensor.of(part).reshaped(x.shape[1:]) for part in parts]


def _stacked(draft: Draft, items: Sequence[Operand]) -> Tensor:
    rows = [x.reshaped((1, *x.shape)) if isinstance(x, Tensor) else x[None] for x in items]
    return Tensor.of(concat(draft, [as_blob(draft, x) for x in rows], 0))


RULES = {"If": choose, "Scan": unroll}
