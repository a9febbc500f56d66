"""Turning a net into an ONNX model, one layer's rule after another."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

import recaffe.export.rules  # noqa: F401 (registers them)
from recaffe.errors import Error
from recaffe.export.graph import Graph, Value
from recaffe.export.int8 import Rounding
from recaffe.export.report import Shapes
from recaffe.export.sizes import Sizes
from recaffe.graph import Port
from recaffe.net import Network

_MAX_BYTES = 2**31 - 2**24


@dataclass
class Translation:
    model: onnx.ModelProto
    inputs: Shapes
    outputs: Shapes
    #: The name in the model of each top that the model computes.
    names: dict[Port, str]
    #: The top behind each of the model's outputs.
    output_ports: dict[str, Port]
    #: The index of the layer that each node came from, by the node's name.
    origins: dict[str, int]


def translate(
    network: Network,
    sizes: Sizes,
    opset: int,
    title: str,
    ends: Sequence[tuple[str, Port]],
    opencv_names: Mapping[str, Port] | None = None,
) -> Translation:
    """`ends` are the outputs. Other values are named after their blobs, or by `opencv_names`."""
    graph = Graph(
        opset, {*network.blob_names, *dict(ends), *(opencv_names or ())}, bool(opencv_names)
    )
    rounding = Rounding(graph, network)
    values: dict[Port, Value] = {}
    origins: dict[str, int] = {}
    for index, node in enumerate(network.nodes):
        graph.scope, first = node.layer.name, len(graph.nodes)
        for slot, value in enumerate(_translate_layer(rounding, network, sizes, index, values)):
            values[Port(index, slot)] = value
        origins.update((added.name, index) for added in graph.nodes[first:])

    last_writers = {network.wiring.tops[port.layer][port.slot]: port for port in values}
    inputs = {
        name: tuple(sizes.names.get((name, axis), length) for axis, length in enumerate(shape))
        for name, shape in sizes.inputs.items()
    }
    renamed: dict[str, str] = {}
    outputs, output_ports = {}, {}
    for name, port in ends:
        # ONNX has no layer in place, so an output cannot have the name of an input.
        name = graph.new_name(f"{name}_out") if name in inputs or name in outputs else name
        value = values[port]
        is_named = any(port == at and name != other for other, at in (opencv_names or {}).items())
        if is_named or any(value.name in names for names in (renamed, inputs, graph.constants)):
            value = value.op("Identity")
        renamed[value.name] = name
        outputs[name], output_ports[name] = _output_shape(name, port, sizes), port
    if not outputs:
        raise Error("the net has no output to export.")
    used = {*inputs, *outputs}
    by_blob = [(network.blob_names[blob], port) for blob, port in last_writers.items()]
    for name, port in opencv_names.items() if opencv_names else by_blob:
        old = values[port].name
        if name and name not in used and old not in inputs and old not in graph.constants:
            used.add(renamed.setdefault(old, name))
    for added in graph.nodes:
        for names in (added.input, added.output):
            names[:] = [renamed.get(name, name) for name in names]

    model = _model(graph, title, inputs, outputs)
    computed = {name for added in model.graph.node for name in added.output}
    final = {port: renamed.get(value.name, value.name) for port, value in values.items()}
    final = {port: name for port, name in final.items() if name in computed}
    final = {port: name for port, name in final.items() if port not in rounding.skipped}
    return Translation(model, inputs, outputs, final, output_ports, origins)


def _translate_layer(
    rounding: Rounding, network: Network, sizes: Sizes, index: int, values: dict[Port, Value]
) -> list[Value]:
    layer = network.nodes[index].layer
    tops = []
    for slot, dims in enumerate(sizes.tops[index]):
        varies = tuple(bool(sizes.causes(index, slot, axis)) for axis in range(len(dims)))
        tops.append(Value(rounding.graph, "", np.float32, dims, varies))
    if layer.type == "Input":
        names = list(layer.param.top)
    else:
        bottoms = [values[port] for port in network.wiring.sources[index]]
        try:
            results = rounding.translate(layer, bottoms, tops)
        except Error as error:
            raise layer.place.error(error) from None
        names = [results.name] if isinstance(results, Value) else [value.name for value in results]
    return [dataclasses.replace(top, name=name) for top, name in zip(tops, names, strict=True)]


def _output_shape(name: str, port: Port, sizes: Sizes) -> tuple[int | str, ...]:
    return tuple(
        (sizes.axis_name(*port, axis) or f"{name}_{axis}") if sizes.causes(*port, axis) else length
        for axis, length in enumerate(sizes.tops[port.layer][port.slot])
    )


def _model(graph: Graph, title: str, inputs: Shapes, outputs: Shapes) -> onnx.ModelProto:
    size = sum(array.nbytes for array in graph.constants.values())
    if size > _MAX_BYTES:
        raise Error(f"the weights take {size / 2**30:.1f} GiB, but an ONNX file holds only 2 GiB.")
    opsets = [helper.make_opsetid("", graph.opset)]
    # The oldest format that has the opset, which the most runtimes can read.
    version = helper.find_min_ir_version_for(opsets)
    model = onnx.ModelProto(ir_version=version, producer_name="recaffe", opset_import=opsets)
    declared = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes]
        for shapes in (inputs.items(), outputs.items())
    ]
    graph.to_proto(title, declared[0], declared[1], into=model.graph)
    return model
