"""Fixing a model's two ends: the shapes of its inputs, and which tensors are its outputs."""

from collections.abc import Iterator, Mapping, Sequence

import onnx

from recaffe.blob import checked_shape
from recaffe.errors import Error, did_you_mean
from recaffe.importer.draft import checked
from recaffe.importer.nodes import Unsupported
from recaffe.schedule.values import Shape


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and the names that its branches use."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from names_read(inner)


def cut_at(graph: onnx.GraphProto, outputs: Sequence[str]) -> None:
    """End the graph at these tensors, or without any at its own, and drop what they do not need."""
    known = {name for node in graph.node for name in node.output} | {x.name for x in graph.input}
    for name in outputs:
        if name not in known:
            raise Error(f"it has no tensor {name!r}.{did_you_mean(name, known)}")
    names = dict.fromkeys(outputs or [output.name for output in graph.output])
    needed = set(names)
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
        else:
            needed.update(names_read(graph.node[index]))
    constants = {tensor.name for tensor in graph.initializer}
    for index in reversed(range(len(graph.input))):
        name = graph.input[index].name
        if name in constants or (outputs and name not in needed):
            del graph.input[index]
    graph.ClearField("output")
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)


def fix_shapes(graph: onnx.GraphProto, given: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
    """Give the graph's inputs their shapes. A dynamic first axis is 1 unless it is given."""
    shapes = {}
    for value in graph.input:
        declared = value.type.tensor_type
        if not value.name or value.name in shapes:
            raise Error(f"it is damaged: two inputs, or none, are named {value.name[:200]!r}.")
        shape = _shape(value, given.get(value.name))
        try:
            shapes[value.name] = checked(shape)
        except (Error, Unsupported) as cause:
            raise Error(f"its input {value.name!r}: {cause}. Give it another -shape.") from None
        if value.type.HasField("tensor_type"):
            declared.shape.CopyFrom(onnx.TensorShapeProto(dim=[{"dim_value": n} for n in shape]))
    return shapes


def _shape(value: onnx.ValueInfoProto, given: Sequence[int] | None) -> Shape:
    if not value.type.HasField("tensor_type"):
        return (1,)  # The nodes that read it are refused.
    declared = value.type.tensor_type
    sizes = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or "?"
        for dim in declared.shape.dim
    ]
    if given is not None:
        shape = checked_shape(given)
        if declared.HasField("shape") and len(shape) != len(sizes):
            raise Error(f"its input {value.name!r} is {sizes}, so it cannot be {list(shape)}.")
        return shape
    if not declared.HasField("shape") or any(isinstance(size, str) for size in sizes[1:]):
        example = [224 if isinstance(size, str) else size for size in sizes[1:]] or [3, 224, 224]
        raise Error(
            f"its input {value.name!r} has dynamic axes: {sizes}. Fix them, as in "
            f"-shape {value.name + '=' + ','.join(map(str, [1, *example]))!r} (shapes= in Python)."
        )
    return tuple(1 if isinstance(size, str) else size for size in sizes)
