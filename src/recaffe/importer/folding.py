"""Shapes and constants, node by node, from the onnx package's inference and reference evaluator."""

import math
import warnings
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from recaffe.errors import Error
from recaffe.importer.loading import to_array
from recaffe.importer.nodes import Node, Unsupported
from recaffe.schedule.values import Shape

#: Elements in all the constants that nodes compute, and in one of them.
_MOST_ELEMENTS, _MOST_IN_ONE = 2**29, 2**27
#: The evaluator has Python loops for these, so they get a lower limit.
_SLOW, _MOST_IF_SLOW = ("Conv", "Pool", "Resize", "Upsample", "Scatter", "Sample", "LRN"), 2**16
#: A constant with more elements than this decides no shape.
_MOST_SIZES = 1024
_POSITIVE = ("strides", "dilations", "kernel_shape", "group", "blocksize", "num_groups", "size")


def attributes_of(proto: onnx.NodeProto) -> dict[str, Any]:
    attributes = {}
    for attribute in proto.attribute:
        value = helper.get_attribute_value(attribute)
        if attribute.name in _POSITIVE and not np.all(
            (np.array(value) > 0) & (np.array(value) < 2**24)
        ):
            raise ValueError(f"its {attribute.name} is {value}")
        attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value
    return attributes


def infer(proto: onnx.NodeProto, node: Node) -> list[tuple[int, Shape | None]]:
    """The element type and the shape of each output. It also checks the node's schema."""
    known, values = {}, {}
    for name, operand, kind in zip(node.input_names, node.inputs, node.types, strict=True):
        if operand is not None:
            known[name] = helper.make_tensor_type_proto(kind, operand.shape)
        if isinstance(operand, np.ndarray) and operand.size <= _MOST_SIZES:
            # Inference can read a Pad's axes only as int64, though its schema allows int32.
            widens = node.op == "Pad" and kind == onnx.TensorProto.INT32
            values[name] = numpy_helper.from_array(
                operand.astype("i8") if widens else operand, name
            )
    try:
        schema = onnx.defs.get_schema(proto.op_type, node.opset)
        opsets = [helper.make_opsetid("", node.opset)]
        found = shape_inference.infer_node_outputs(schema, proto, known, values, None, opsets)
    except Exception as failure:  # Its exceptions have no common base.
        raise ValueError(str(failure).split("\n")[0].split("] ")[-1]) from None
    results: list[tuple[int, Shape | None]] = []
    for name in proto.output:
        tensor = found.get(name, onnx.TypeProto()).tensor_type
        dims = tensor.shape.dim
        is_known = tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in dims)
        results.append((tensor.elem_type, tuple(d.dim_value for d in dims) if is_known else None))
    return results


def _standardized_weights(node: Node) -> np.ndarray:
    """BatchNorm in training mode, as in BiT and NFNet. The evaluator has it from opset 14."""
    x, scale, bias = (node.constant(i, role) for i, role in enumerate(("input", "scale", "bias")))
    x = np.moveaxis(x, 1, -1)
    axes, eps = tuple(range(x.ndim - 1)), node.get("epsilon", 1e-5)
    y = (x - x.mean(axes, float)) / np.sqrt(x.var(axes, float) + eps) * scale + bias
    return np.moveaxis(y, -1, 1).astype(x.dtype)


class Folder:
    def __init__(self) -> None:
        self._elements = 0

    def fold(self, proto: onnx.NodeProto, node: Node) -> list[np.ndarray]:
        """The outputs of a node that reads only constants, or only the shapes of its inputs."""
        if node.op == "Constant" and "value" in node.attributes:
            return [to_array(node.get("value"))]
        if node.op == "Identity" and isinstance(node.inputs[0], np.ndarray):
            return [node.inputs[0]]
        if node.op.startswith(("Random", "Bernoulli", "Multinomial", "Dropout")):
            raise Unsupported("it is random")
        if any(isinstance(value, onnx.GraphProto) for value in node.attributes.values()):
            raise Unsupported("loops have no translation")
        if node.op == "BatchNormalization" and node.opset < 14 and len(proto.output) > 1:
            return [_standardized_weights(node)]
        self._check_size(node)
        feeds = {
            name: x if isinstance(x, np.ndarray) else np.broadcast_to(np.float32(0), x.shape)
            for name, x in zip(node.input_names, node.inputs, strict=True)
            if x is not None
        }
        inputs = [onnx.ValueInfoProto(name=name) for name in feeds]
        outputs = [onnx.ValueInfoProto(name=name) for name in proto.output if name]
        graph = helper.make_graph([proto], "node", inputs, outputs)
        try:
            with warnings.catch_warnings(action="ignore"):
                results = ReferenceEvaluator(graph, opsets={"": node.opset}).run(None, feeds)
        except Exception as failure:  # Its exceptions have no common base.
            raise ValueError(f"its constant result cannot be computed: {failure}") from None
        if node.op in ("Div", "Mod") and feeds[proto.input[1]].dtype.kind in "iu":
            divisors = feeds[proto.input[1]]
            if not divisors.all():  # A runtime would be killed by it.
                raise ValueError("it divides an integer by zero")
        return [np.asarray(result) for result in results]

    def _check_size(self, node: Node) -> None:
        if None in node.shapes and node.op not in ("NonZero", "Compress", "Unique"):
            raise Unsupported("the shape of its result is not known")
        count = sum(math.prod(shape or ()) for shape in node.shapes)
        self._elements += max(count, 0)
        most = _MOST_IF_SLOW if any(word in node.op for word in _SLOW) else _MOST_IN_ONE
        if count > most or self._elements > _MOST_ELEMENTS:
            raise Error(f"it makes a constant of {count:,} elements, which is beyond the limit")
