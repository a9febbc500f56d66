"""Reading a deploy net that takes pictures, and its weights."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from recaffe import graph
from recaffe.data.preprocessing import check_picture_shape
from recaffe.dnn.weights import is_fixed, no_weights
from recaffe.errors import Error, did_you_mean, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, load_net
from recaffe.formats.weights import read_weights
from recaffe.layer import registry
from recaffe.net import Network
from recaffe.schedule.values import Shape


def read_deploy(path: str | Path, shape: tuple[str, Shape] | None = None) -> NetDefinition:
    """The layers of the TEST phase. The first is the only input, and takes pictures."""
    whole = load_net(path, registry)
    state = pb.NetState(phase=pb.TEST, level=whole.param.state.level, stage=whole.param.state.stage)
    specs = graph.filter_layers(graph.layer_specs(whole), state).kept
    specs.sort(key=lambda spec: spec.param.type != "Input")
    net = pb.NetParameter(name=whole.param.name, layer=[spec.param for spec in specs])
    inputs = [top for layer in net.layer if layer.type == "Input" for top in layer.top]
    if len(inputs) != 1:
        found = f"the inputs {inputs}" if inputs else "no Input layer"
        raise Error(
            f"{printable(str(path))} has {found}. This needs a deploy net, with one input for "
            "pictures."
        )
    for layer in net.layer:
        for field in ("include", "exclude", "phase"):
            layer.ClearField(field)  # type: ignore[arg-type]
    shapes = net.layer[0].input_param.shape
    if shape is not None:
        if shape[0] != inputs[0]:
            raise Error(f"the net has no input {shape[0]!r}.{did_you_mean(shape[0], inputs)}")
        del shapes[:]
        shapes.add(dim=shape[1])
    check_picture_shape(inputs[0], tuple(shapes[0].dim) if shapes else None)
    return NetDefinition(net, whole.path, [spec.place.line for spec in specs])


def input_of(net: pb.NetParameter) -> tuple[str, Shape]:
    return net.layer[0].top[0], tuple(net.layer[0].input_param.shape[0].dim)


def load_trained(network: Network, weights: str | Path, fresh: Collection[str] = ()) -> None:
    """Load a file that must have the weights of every layer but the `fresh` ones."""
    stored = [layer for layer in read_weights(weights) if layer.name not in fresh]
    subject = printable(str(weights))
    try:
        network.load_weights(stored, quiet=True)
    except Error as error:
        misfits: Sequence[str] = [line for line in str(error).splitlines() if line.startswith(" ")]
        raise Error(
            f"the weights in {subject} do not fit the net:\n" + ("\n".join(misfits) or str(error))
        ) from None

    def is_left(layer: Any) -> bool:
        left = [i for i, blob in enumerate(layer.blobs) if blob.data_storage not in network.loaded]
        return bool(left) and not (
            layer.name in fresh or layer.param.blobs or is_fixed(layer, left)
        )

    if missing := list(filter(is_left, network.layers)):
        raise no_weights(missing, subject)
