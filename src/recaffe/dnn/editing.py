"""Adding layers and inputs to a model, as OpenCV's `addLayer` and `connect` do."""

from collections.abc import Mapping
from typing import Any

from recaffe.dnn.custom import value_text
from recaffe.dnn.model import Model
from recaffe.dnn.numbering import Top
from recaffe.dnn.syntax import Extra
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb


def add_input(model: Model) -> None:
    name = _unused(model, "input")
    model.insert_layer(0, pb.LayerParameter(name=name, type="Input", top=[name]))


def add_layer(model: Model, name: str, layer_type: str, params: Mapping[str, Any]) -> None:
    """Append a layer that has no bottoms yet."""
    for other in model.definition.param.layer:
        if other.name == name:  # Only an Input layer can, since OpenCV does not list those.
            other.name = _unused(model, name)
    layer = pb.LayerParameter(name=name, type=layer_type, top=[_unused(model, name)])
    model.insert_layer(len(model.definition.param.layer), layer)
    model.extras[name] = {
        key: Extra(
            tuple(map(value_text, value if isinstance(value, list | tuple) else [value])), key
        )
        for key, value in params.items()
    }


def connect(model: Model, source: Top | str, target: str) -> None:
    """Make a top, or the input of that name, the first bottom of the layer `target`."""
    layers = list(model.definition.param.layer)
    position = {layer.name: index for index, layer in enumerate(layers)}
    if layers[position[target]].bottom:
        raise Error(f"layer {target!r} is already connected.")
    if isinstance(source, str):
        start, blob = next(i for i, layer in enumerate(layers) if source in layer.top), source
    else:
        start = position[source[0]]
        blob = (layers[start].top or layers[start].bottom)[source[1]]
    if start >= position[target]:
        raise Error(f"layer {target!r} can only read a layer that comes before it.")
    # Later layers that work in place on the blob move to a new one, and leave it as it is.
    moved = None
    for layer in layers[start + 1 :]:
        layer.bottom[:] = [moved if moved and name == blob else name for name in layer.bottom]
        if blob in layer.top:
            moved = moved or _unused(model, blob)
            layer.top[:] = [moved if name == blob else name for name in layer.top]
    layers[position[target]].bottom.append(blob)


def _unused(model: Model, name: str) -> str:
    taken = {each for layer in model.definition.param.layer for each in (layer.name, *layer.top)}
    while name in taken:
        name += "_"
    return name
