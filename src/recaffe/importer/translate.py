"""Going through a graph's nodes in order, to fold each or add its layers."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

import recaffe.importer.rules  # noqa: F401 (registers them)
from recaffe.errors import Error, printable
from recaffe.importer import branches, folding
from recaffe.importer.curves import Curves
from recaffe.importer.draft import Draft, checked
from recaffe.importer.ends import names_read
from recaffe.importer.functions import COMPOUND
from recaffe.importer.loading import STANDARD_DOMAINS, to_array
from recaffe.importer.moves import as_blob
from recaffe.importer.nodes import Node, Operand, Unsupported, readers_of_integers, rules
from recaffe.importer.rules.normalization import spelled_out, standardize
from recaffe.importer.rules.shapes import sequence_item
from recaffe.importer.tensors import Blob, Tensor
from recaffe.schedule.values import Shape

_STEMS = {
    "pool": "AveragePool GlobalAveragePool GlobalMaxPool MaxPool",
    "bn": "BatchNormalization",
    "deconv": "ConvTranspose",
    "fc": "Gemm MatMul",
    "norm": "GroupNormalization InstanceNormalization LRN LayerNormalization",
    "relu": "LeakyRelu Relu",
    "mean": "Mean ReduceMean",
    "resize": "Resize Upsample",
    "slice": "Slice Split",
}
_STEM_OF = {op: stem for stem, operators in _STEMS.items() for op in operators.split()}
_ON_SHAPES = ("Shape", "Size")


def stems_of(graph: onnx.GraphProto) -> dict[str, str]:
    """A short name for each node that depends on an input's values, by its first output.

    They are counted over the whole file, so that no option changes them.
    """
    varying = {x.name for x in graph.input} - {x.name for x in graph.initializer}
    counts: collections.Counter[str] = collections.Counter()
    stems = {}
    for node in graph.node:
        if node.output and node.op_type not in _ON_SHAPES and not varying.isdisjoint(node.input):
            varying.update(filter(None, node.output))
            stem = _STEM_OF.get(node.op_type, node.op_type.lower())
            counts[stem] += 1
            stems[node.output[0]] = f"{stem}{counts[stem]}"
    return stems


class Translator:
    def __init__(self, draft: Draft, opset: int, stems: Mapping[str, str]) -> None:
        self.draft, self.opset, self.stems = draft, opset, stems
        self.values: dict[str, Operand] = {}
        self.inputs: dict[str, Blob] = {}
        self.outputs: dict[str, Blob] = {}
        #: The element type of each value. None for the result of a refused node, if ONNX cannot say
        #: what that is.
        self._types: dict[str, int | None] = {}
        self._producers: dict[str, Node] = {}
        self._refused: set[Blob] = set()
        self._compounds: collections.Counter[str] = collections.Counter()
        #: How many graphs of If or Scan nodes have been entered.
        self._depth = 0
        self._folder, self._curves = folding.Folder(), Curves()

    def translate(self, graph: onnx.GraphProto, shapes: Mapping[str, Shape]) -> None:
        for value in graph.input:
            name, shape = value.name, shapes[value.name]
            self.draft.node = Node(name, "input", name)
            self.inputs[name] = self.draft.add("Input", [], shape, shape_=[{"dim": shape}])
            self.values[name] = Tensor.of(self.inputs[name])
            self._types[name] = value.type.tensor_type.elem_type
        with np.errstate(all="ignore"):
            self._walk(graph)
        for name in (value.name for value in graph.output):
            self._finish(name)

    def _walk(self, graph: onnx.GraphProto) -> None:
        for tensor in graph.initializer:
            self.values[tensor.name], self._types[tensor.name] = to_array(tensor), tensor.data_type
        for proto in graph.node:
            self._add(proto)

    def _call(self, graph: onnx.GraphProto, arguments: Sequence[Operand]) -> list[Operand]:
        for value, argument in zip(graph.input, arguments, strict=True):
            self.values[value.name], self._types[value.name] = argument, _type_of(argument)
        self._depth += 1
        self._walk(graph)
        self._depth -= 1
        results = {value.name: self.values[value.name] for value in graph.output}
        if any(self._types[name] != _type_of(x) for name, x in results.items()):
            raise Unsupported("a node in its graph has no translation")
        return [results[value.name] for value in graph.output]

    def _finish(self, name: str) -> None:
        if name not in self.values:
            raise Error(f"it is damaged: nothing computes its output {name[:200]!r}.")
        value = self.values[name]
        maker = self._producers.get(name) or Node(name, "Identity", "output")
        self.draft.node = Node(maker.name, maker.op, maker.stem, [name])
        try:
            is_computed = name in self._producers and isinstance(value, Tensor)
            if self._types[name] not in (TensorProto.FLOAT, None) and not is_computed:
                raise Unsupported("Caffe's blobs hold only floats")
            self.outputs[name] = as_blob(self.draft, value)
        except Unsupported as reason:
            self.outputs[name] = Blob(())
            self.draft.refuse(str(reason), _blobs([value]), [self.outputs[name]])

    def _add(self, proto: onnx.NodeProto) -> None:
        first = next(filter(None, proto.output), "")
        stem = self.stems.get(first, self.draft.node.stem if self._depth else "constant")
        node = Node(proto.name or first, proto.op_type, stem, proto.input, proto.output, self.opset)
        self.draft.node = node
        for name in filter(None, proto.input):
            if name not in self.values:
                raise Error(f"it is damaged: {node} reads {name[:200]!r} before it is computed.")
        node.inputs = [self.values.get(name) if name else None for name in proto.input]
        node.sources = [self._producers.get(name) for name in proto.input]
        types: list[int | None] = [None] * len(proto.output)
        results: Sequence[Operand] = []
        reason = "this output has no translation"
        try:
            results = self._results(proto, node, types)
        except Unsupported as cause:
            reason = str(cause)
        except Error as error:
            raise Error(f"{node}: {error}.") from None
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as fault:
            shapes = ", ".join(str(list(x.shape)) for x in node.inputs[:8] if x is not None)
            raise Error(
                f"{node} is damaged, or does not fit its inputs of the shapes {shapes}: "
                f"{printable(str(fault)[:500]).rstrip('.')}."
            ) from None
        for index, name in enumerate(proto.output):
            if index < len(results):
                self.values[name] = result = results[index]
                inferred = types[index] if isinstance(result, Tensor) else None
                self._types[name] = inferred or _type_of(result)
                self._producers[name] = node
            elif name:
                shape = node.shapes[index] if node.shapes else None
                is_known = shape is not None and min(shape, default=1) > 0
                self.values[name] = Tensor.of(blob := Blob(shape or () if is_known else ()))
                self._types[name], self._producers[name] = types[index] if is_known else None, node
                self._refused.add(blob)
                read = (self.values.get(each) for each in names_read(proto))
                self.draft.refuse(reason, _blobs(read), [blob])

    def _results(
        self, proto: onnx.NodeProto, node: Node, types: list[int | None]
    ) -> Sequence[Operand]:
        """It fills in the node's attributes and shapes, and the `types` of its outputs."""
        if proto.domain not in STANDARD_DOMAINS:
            raise Unsupported(f"operators of the domain {proto.domain[:100]!r} have no translation")
        proto.domain = ""
        has_rule = node.op in rules or node.op in branches.RULES
        if not has_rule and not onnx.defs.has(node.op):
            raise Unsupported("there is no such operator in ONNX")
        node.attributes = folding.attributes_of(proto)
        if node.op == "SequenceAt" and (splitting := node.source(0, "SplitToSequence")):
            return [sequence_item(self.draft, node, splitting)]
        kinds = [self._types[name] if name else TensorProto.FLOAT for name in proto.input]
        node.types = [kind for kind in kinds if kind]
        if len(node.types) < len(kinds):
            is_first = TensorProto.UNDEFINED in kinds and self.inputs.keys() & proto.input
            if has_rule or node.op in _ON_SHAPES:
                raise Unsupported("it must read tensors" if is_first else "")
            raise Unsupported("this operator has no translation")
        if node.op in branches.RULES:
            self._check_types(node)
            return branches.RULES[node.op](self.draft, node, self._call)
        types[:], node.shapes = zip(*folding.infer(proto, node), strict=True)
        if node.op in _ON_SHAPES or not _blobs(node.inputs):
            return self._folder.fold(proto, node)
        if node.op == "CastLike" and isinstance(node.inputs[0], np.ndarray):
            return [node.inputs[0].astype(helper.tensor_dtype_to_np_dtype(node.types[1]))]
        return self._translated(node)

    def _check_types(self, node: Node) -> None:
        kinds = "biu" if node.op in readers_of_integers else ""
        for name, x, kind in zip(node.input_names, node.inputs, node.types, strict=True):
            is_read = (
                kind == TensorProto.FLOAT or helper.tensor_dtype_to_np_dtype(kind).kind in kinds
            )
            if isinstance(x, Tensor) and not is_read:
                reason = f"its input {name[:200]!r} is neither constant nor of ordinary floats"
                raise Unsupported("" if x.blob in self._refused else reason)

    def _translated(self, node: Node) -> Sequence[Operand]:
        compound = self._curves.follow(node)
        if node.op not in rules:
            raise Unsupported("this operator has no translation")
        self._check_types(node)
        if node.op not in ("MaxPool", "AveragePool", "LpPool") and node.shapes[0] is not None:
            checked(node.shapes[0])
        draft = self.draft
        if compound and (compound[0] in draft.allowed or compound[0] == "GELU"):
            return [COMPOUND[compound[0]](draft, self._begin_compound(node, *compound))]
        if match := spelled_out(node):
            x = self._begin_compound(node, "layernorm", match[0])
            return [standardize(draft, x, *match[1:])]
        results = rules[node.op](draft, node)
        return [results] if isinstance(results, Tensor | np.ndarray) else results

    def _begin_compound(self, last: Node, kind: str, argument: str) -> Tensor:
        """Let the next layers stand for all the nodes from a tensor to this one."""
        stem = last.stem
        if argument not in last.input_names or len(_blobs(last.inputs)) > 1:
            self._compounds[kind] += 1
            stem = f"{kind.lower()}{'_' * kind[-1].isdigit()}{self._compounds[kind]}"
        self.draft.node = dataclasses.replace(last, stem=stem, input_names=[argument])
        x = self.values[argument]
        assert isinstance(x, Tensor)
        return x


def _type_of(x: Operand) -> int:
    return TensorProto.FLOAT if isinstance(x, Tensor) else helper.np_dtype_to_tensor_dtype(x.dtype)


def _blobs(operands: Iterable[Operand | None]) -> list[Blob]:
    return [x.blob for x in operands if isinstance(x, Tensor)]
