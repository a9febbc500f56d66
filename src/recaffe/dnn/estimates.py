"""Shapes, operations and memory by OpenCV's own way of counting, and its drawing of a net."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from recaffe.dnn.model import Model
from recaffe.dnn.numbering import Entry, Numbering
from recaffe.schedule.values import Shape

_FLOAT_BYTES = 4
#: The operations that OpenCV counts for each value of a layer's inputs.
_PER_VALUE = {
    name: count
    for count, names in {
        1: """AbsVal Acos Acosh Asin Asinh Atan Atanh Ceil Celu ChannelsPReLU Cos Cosh Erf Floor
            HardSigmoid HardSwish Log PReLU Reciprocal ReLU Selu Shrink Sign Sin Sinh Softplus
            Softsign Sqrt Tan TanH ThresholdedRelu""",
        2: "ELU Not ReLU6 Round Scale Shift",
        3: "BatchNorm Exp Mish Sigmoid Swish",
        4: "Softmax SoftMax",
        5: "BNLL",
        21: "Reorg",
        100: "Gelu GeluApproximation",
    }.items()
    for name in names.split()
}


class Estimate(NamedTuple):
    inputs: list[Shape]
    outputs: list[Shape]
    flops: int
    weight_bytes: int

    @property
    def blob_bytes(self) -> int:
        return _FLOAT_BYTES * sum(map(math.prod, self.outputs))


def estimates(model: Model, numbering: Numbering, shapes: Mapping[str, Shape]) -> list[Estimate]:
    """One for each id."""
    nodes = {node.layer.name: node for node in model.outline(shapes).nodes}
    given = [shapes.get(name, ()) for name in model.inputs]
    found, unread = [Estimate(given, given, 0, 0)], numbering.unconnected()
    for number, entry in enumerate(numbering.entries[1:], 1):
        node = nodes[entry.layer]
        inputs = [found[source].outputs[slot] for source, slot in entry.sources]
        outputs = [blob.dims for blob in node.tops][entry.slots.start : entry.slots.stop] or inputs
        is_custom = node.layer.type in model.custom
        if entry.type == "Pooling" and not is_custom and number in unread:
            is_max = node.layer.param.pooling_param.pool == node.layer.param.pooling_param.MAX
            outputs = outputs[:1] * (1 + is_max)  # OpenCV adds the indices.
        flops = 0 if is_custom else _flops(entry, node.layer, inputs, outputs)
        sizes = [blob.count for blob in node.layer.blobs]
        count = (
            0 if entry.is_step else sum(sizes or (a.size for a in model.weights.of(entry.layer)))
        )
        found.append(Estimate(inputs, outputs, flops, _FLOAT_BYTES * count))
    return found


def _flops(entry: Entry, layer: Any, inputs: list[Shape], outputs: list[Shape]) -> int:
    read, written = (sum(map(math.prod, shapes)) for shapes in (inputs, outputs))
    match entry.type:
        case "Convolution":  # OpenCV leaves groups out of the count.
            return written * (2 * math.prod(layer.blobs[0].dims[2:]) * inputs[0][1] + 1)
        case "Deconvolution":
            return read * 2 * layer.blobs[0].dims[0] * math.prod(layer.blobs[0].dims[2:])
        case "InnerProduct":
            return 3 * layer.inputs * written
        case "Eltwise":
            return len(inputs) * math.prod(inputs[0])
        case "Pooling":
            param = layer.param.pooling_param
            side = param.kernel_size or 1
            area = (
                1 if param.global_pooling else (param.kernel_h or side) * (param.kernel_w or side)
            )
            return math.prod(outputs[0]) * (area + (param.pool != param.MAX))
        case "Power":
            return written * (2 if layer.power == 1 else 10)
        case "MVN":
            axes = 2 if layer.param.mvn_param.normalize_variance else 1
            return 6 * read + 3 * math.prod(inputs[0][:axes])
        case "PriorBox":
            numbers = outputs[0][2] // max(1, math.prod(inputs[0][2:]))
            return numbers * sum(math.prod(shape[2:]) for shape in inputs)
        case "LRN":
            return _lrn_flops(layer.param.lrn_param, inputs[0])
    return _PER_VALUE.get(entry.type, 0) * read


def _lrn_flops(param: Any, shape: Shape) -> int:
    size, (batch, channels), area = param.local_size, shape[:2], math.prod(shape[2:])
    if param.norm_region == param.WITHIN_CHANNEL:
        return math.prod(shape) * (2 * size * size + 2)
    reach = (size - 1) // 2
    sliding = 2 * channels - size if reach < channels else 0
    return area * (batch * (2 * min(reach, channels) + 4 * channels) + sliding)


def graphviz(numbering: Numbering, found: list[Estimate] | None) -> str:
    """A box for each layer, with the shape of its first output if that is known."""
    lines = ["digraph G {"]
    for number, entry in enumerate(numbering.entries):
        label = [entry.name, entry.type]
        if found and found[number].outputs:
            label.append("output: " + " x ".join(map(str, found[number].outputs[0])))
        text = "\\n".join(_escaped(part) for part in label if part)
        lines.append(f'\t"{_escaped(entry.name)}" [label="{text}" shape=box]')
    for entry in numbering.entries:
        for source, _ in entry.sources:
            start = numbering.entries[source].name
            lines.append(f'\t"{_escaped(start)}" -> "{_escaped(entry.name)}"')
    return "\n".join([*lines, "}", ""])


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ")
