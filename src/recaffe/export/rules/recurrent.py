"""Rules for LSTM and RNN. They use Scan, since ONNX's own cells cannot restart at any step."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from recaffe.errors import warn
from recaffe.export.graph import Graph, Value, Values
from recaffe.export.rule import parameters, rule


@rule("LSTM", "RNN")
def recurrent(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    x, cont = bottom[:2]
    weights = parameters(layer)
    gates = x.reshape(*x.sizes(0, 2), layer.input_size) @ weights[0].T + weights[1]
    if layer.has_static:
        gates += bottom[2].reshape(bottom[2].size(0), layer.static_size) @ weights[2].T
    if layer.exposed:
        states = [state.squeeze(0) for state in bottom[-layer.exposed :]]
    else:
        states = [g.full([cont.size(1), layer.size], 0)] * len(layer.state_names)
        warn(
            f"{layer.place}: Caffe carries its state from one forward pass to the next, but each "
            "run of the exported file starts from zeros. To feed a sequence in pieces, export it "
            "with expose_state."
        )
    *states, y = g.ops(
        "Scan",
        [*states, gates, cont.unsqueeze(2)],
        [np.float32] * (len(states) + 1),
        body=_step(g, layer, weights[layer.hidden_index]),
        num_scan_inputs=2,
    )
    if layer.type == "RNN":
        y = (y @ weights[-2].T + weights[-1]).op("Tanh")
    return [y, *(state.unsqueeze(0) for state in states[: layer.exposed])]


@rule("LSTMUnit")
def lstm_unit(g: Graph, layer: Any, bottom: Values, top: Values) -> Values:
    cell, gates, cont = bottom
    return _lstm_cell(gates, cell, cont.unsqueeze(2), cell.dims[2])[::-1]


def _step(outer: Graph, layer: Any, hidden_weights: np.ndarray) -> Any:
    """The graph from the states and one step's gates and cont to the next states and h."""
    body = Graph(outer.opset, outer.taken)
    body.scope = outer.scope
    inputs = [body.value(name) for name in (*layer.state_names, "gates", "cont")]
    h, *cell, gates, cont = inputs
    gates += (h * cont) @ hidden_weights.T
    states = _lstm_cell(gates, cell[0], cont, layer.size) if cell else [gates.op("Tanh")]
    outputs = [*states, states[0].op("Identity")]
    declared = [
        [helper.make_tensor_value_info(v.name, TensorProto.FLOAT, [None, None]) for v in values]
        for values in (inputs, outputs)
    ]
    return body.to_proto(outer.new_name(f"{outer.scope}:step"), declared[0], declared[1])


def _lstm_cell(gates: Value, cell: Value, cont: Value, size: int) -> list[Value]:
    """The next h and cell."""
    i, f, o, g = (gates.part(-1, index * size, (index + 1) * size) for index in range(4))
    cell = cont * f.op("Sigmoid") * cell + i.op("Sigmoid") * g.op("Tanh")
    return [o.op("Sigmoid") * cell.op("Tanh"), cell]
