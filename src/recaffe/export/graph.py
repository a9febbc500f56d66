"""An ONNX graph under construction, with values that take Python's operators.

The differences between opsets end here: a rule writes `x.sum([1])` whichever one was chosen.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper, numpy_helper

#: The length of an axis: a number if it is fixed, or else one int64 that the graph computes.
Size: TypeAlias = "int | Value"
#: The end of any axis, for slices.
END = 2**63 - 1


class Graph:
    """Nodes in the order they were added, and constants. `taken` holds every name in use."""

    def __init__(self, opset: int, taken: set[str], for_opencv: bool = False) -> None:
        self.opset, self.for_opencv = opset, for_opencv
        self.taken = taken
        #: What new names start with: the name of the layer being translated.
        self.scope = ""
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}

    def new_name(self, stem: str) -> str:
        name, number = stem, 1
        while name in self.taken:
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name

    def value(self, stem: str, dtype: Any = np.float32) -> Value:
        """A value that is yet to be defined, as an input or as the output of a node."""
        return Value(self, self.new_name(f"{self.scope}:{stem}"), dtype)

    def constant(self, array: Any, dtype: Any = np.float32) -> Value:
        value = self.value("constant", dtype)
        self.constants[value.name] = np.asarray(array, dtype)
        return value

    def op(self, kind: str, *inputs: Any, dtype: Any = None, **attributes: Any) -> Value:
        """Add a node with one output, of the type of its first `Value` unless `dtype` is given.

        Inputs that are not values become constants of that first value's type; `None` is left out.
        """
        first = next(value for value in inputs if isinstance(value, Value))
        return self.ops(kind, inputs, [dtype or first.dtype], **attributes)[0]

    def ops(
        self, kind: str, inputs: Sequence[Any], dtypes: Sequence[Any], **attributes: Any
    ) -> list[Value]:
        """`op`, for a node with one output for each of `dtypes`."""
        types = (item.dtype for item in inputs if isinstance(item, Value))
        like = next((dtype for dtype in types if dtype is not np.bool_), np.bool_)
        names = []
        for item in inputs:
            if item is not None and not isinstance(item, Value):
                item = self.constant(item, like)
            names.append("" if item is None else item.name)
        outputs = [self.value(kind, dtype) for dtype in dtypes]
        results = [output.name for output in outputs]
        self.nodes.append(helper.make_node(kind, names, results, results[0], **attributes))
        return outputs

    def sizes(self, sizes: Iterable[Size]) -> Value:
        """The sizes as one vector of int64."""
        sizes = list(sizes)
        if not any(isinstance(size, Value) for size in sizes):
            return self.constant(sizes, np.int64)
        parts = [size if isinstance(size, Value) else [size] for size in sizes]
        return self.concat(parts, 0)

    def floats(self, sizes: Iterable[Size]) -> Value:
        return self.sizes(sizes).cast(np.float32)

    def concat(self, parts: Sequence[Any], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis)

    def where(self, condition: Value, yes: Value, no: Any) -> Value:
        return self.op("Where", condition, yes, no, dtype=yes.dtype)

    def full(self, shape: Sequence[Size] | Value, fill: float) -> Value:
        shape = shape if isinstance(shape, Value) else self.sizes(shape)
        value = numpy_helper.from_array(np.array([fill], np.float32))
        return self.op("ConstantOfShape", shape, dtype=np.float32, value=value)

    def arange(self, size: Size) -> Value:
        if not isinstance(size, Value):
            return self.constant(np.arange(size), np.int64)
        return self.op("Range", 0, size.squeeze(0), 1)

    def smaller(self, size: Size, limit: int) -> Size:
        if not isinstance(size, Value):
            return min(size, limit)
        return self.where(size < limit, size, [limit])

    def to_proto(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
        into: onnx.GraphProto | None = None,
    ) -> onnx.GraphProto:
        """The graph, without the nodes and constants that no output needs."""
        needed = {output.name for output in outputs}
        nodes = []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node.input)
        proto = onnx.GraphProto() if into is None else into
        proto.name = name
        proto.node.extend(reversed(nodes))
        proto.input.extend(inputs)
        proto.output.extend(outputs)
        for key, array in self.constants.items():
            if key in needed:
                proto.initializer.append(numpy_helper.from_array(array, key))
        return proto


@dataclass(eq=False)
class Value:
    """One array in the graph. Only those that stand for a blob know their shape."""

    graph: Graph
    name: str
    dtype: Any = np.float32
    #: The blob's shape at the size that the prototxt gives.
    dims: tuple[int, ...] = ()
    #: For each axis, whether its length may be another when the file is run.
    varies: tuple[bool, ...] = ()
    _sizes: dict[int, Value] = field(default_factory=dict)

    # NumPy must leave `array * value` to the methods below.
    __array_ufunc__ = None

    @property
    def rank(self) -> int:
        return len(self.dims)

    def size(self, axis: int) -> Size:
        if self.dims and not self.varies[axis]:
            return self.dims[axis]
        if axis not in self._sizes:
            self._sizes[axis] = self.shape().take([axis], 0)
        return self._sizes[axis]

    def sizes(self, start: int = 0, end: int | None = None) -> list[Size]:
        return [self.size(axis) for axis in range(self.rank)[start:end]]

    def count(self, start: int = 0, end: int | None = None) -> Size:
        """The product of the lengths of some axes."""
        return functools.reduce(operator.mul, self.sizes(start, end), 1)

    def shape(self) -> Value:
        return self.op("Shape", dtype=np.int64)

    def op(self, kind: str, *others: Any, **attributes: Any) -> Value:
        return self.graph.op(kind, self, *others, **attributes)

    def cast(self, dtype: Any) -> Value:
        if self.name in self.graph.constants:
            return self.graph.constant(self.graph.constants[self.name], dtype)
        return self.op("Cast", dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *sizes: Size) -> Value:
        """Reshape, with ONNX's 0 and -1 wherever they spare the graph a computed size."""
        if self.dims and list(sizes) == self.sizes():
            return self
        written = [0 if size is self._sizes.get(axis) else size for axis, size in enumerate(sizes)]
        unknown = [size for size in written if isinstance(size, Value) or size == -1]
        if len(unknown) == 1:
            written = [-1 if isinstance(size, Value) else size for size in written]
        return self.op("Reshape", self.graph.sizes(written))

    def transpose(self, *order: int) -> Value:
        return self if list(order) == sorted(order) else self.op("Transpose", perm=order)

    def squeeze(self, *axes: int) -> Value:
        return self._along("Squeeze", axes, 13)

    def unsqueeze(self, *axes: int) -> Value:
        return self._along("Unsqueeze", axes, 13)

    def sum(self, axes: Iterable[int], keepdims: bool = True) -> Value:
        return self._along("ReduceSum", axes, 13, keepdims=keepdims)

    def mean(self, axes: Iterable[int], keepdims: bool = True) -> Value:
        return self._along("ReduceMean", axes, 18, keepdims=keepdims)

    def max(self, axes: Iterable[int], keepdims: bool = True) -> Value:
        return self._along("ReduceMax", axes, 18, keepdims=keepdims)

    def slice(self, axes: Iterable[int], starts: Iterable[Size], ends: Iterable[Size]) -> Value:
        return self.op("Slice", *map(self.graph.sizes, (starts, ends, axes)))

    def part(self, axis: int, start: Size, end: Size) -> Value:
        return self.slice([axis], [start], [end])

    def take(self, indices: Any, axis: int) -> Value:
        if not isinstance(indices, Value):
            indices = self.graph.constant(indices, np.int64)
        return self.op("Gather", indices, axis=axis)

    def pad(self, before: Sequence[Size], after: Sequence[Size], fill: float = 0.0) -> Value:
        """Pad the axes after the first two."""
        if all(amount == 0 for amount in (*before, *after)):
            return self
        return self.op("Pad", self.graph.sizes([0, 0, *before, 0, 0, *after]), fill)

    def top_k(self, k: Size, axis: int) -> list[Value]:
        """The largest values and their indices. The earlier of equals comes first."""
        inputs = [self, self.graph.sizes([k])]
        return self.graph.ops("TopK", inputs, [self.dtype, np.int64], axis=axis)

    def __add__(self, other: Any) -> Value:
        return self if _is(other, 0) else self.op("Add", other)

    def __sub__(self, other: Any) -> Value:
        return self if _is(other, 0) else self.op("Sub", other)

    def __rsub__(self, other: Any) -> Value:
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Any) -> Value:
        return self if _is(other, 1) else self.op("Mul", other)

    def __truediv__(self, other: Any) -> Value:
        return self if _is(other, 1) else self.op("Div", other)

    def __matmul__(self, other: Any) -> Value:
        return self.op("MatMul", other)

    def __gt__(self, other: Any) -> Value:
        return self.op("Greater", other, dtype=np.bool_)

    def __lt__(self, other: Any) -> Value:
        return self.op("Less", other, dtype=np.bool_)

    __radd__ = __add__
    __rmul__ = __mul__
    #: For sizes, which are never negative.
    __floordiv__ = __truediv__

    def _along(self, kind: str, axes: Iterable[int], since: int, **attributes: Any) -> Value:
        """An operator whose axes were an attribute before the opset `since`, and then an input."""
        axes = list(axes)
        if not axes:
            return self
        if self.graph.opset < since:
            return self.op(kind, axes=axes, **attributes)
        return self.op(kind, self.graph.sizes(axes), **attributes)


Values: TypeAlias = Sequence[Value]


def _is(operand: Any, number: int) -> bool:
    return isinstance(operand, int | float) and operand == number
