"""Layers in OpenCV's style: classes with `getMemoryShapes` and `forward`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads

#: The classes registered for each type. As in OpenCV, the last one hides those before it.
custom_classes: dict[str, list[Any]] = {}


def registerLayer(type: str, cls: Any) -> None:
    """Run layers of this type with `cls` in nets that `caffe.dnn` reads, even a built-in type.

    `cls(params, blobs)` gets the fields of the layer's `*_param` blocks as one dict, and its
    weights. `getMemoryShapes(shapes)` returns the outputs' shapes, and `forward(inputs)` the
    outputs, each as a list.
    """
    if not isinstance(type, str) or not callable(cls):
        raise TypeError('give a type name and a class: registerLayer("MyType", MyLayer)')
    custom_classes.setdefault(type, []).append(cls)


def unregisterLayer(type: str) -> None:
    """Undo the last `registerLayer` for this type, if there was one."""
    if type in custom_classes:
        custom_classes[type].pop()
        if not custom_classes[type]:
            del custom_classes[type]


class CustomLayer(Layer):
    """Runs a user's object. It has no parameters of its own: the object keeps its weights."""

    bottom_count = Count(0, None)
    top_count = Count(0, None)
    backward_reads = Reads.NOTHING
    keeps_blobs = True
    user_class: Any
    #: The arrays of each layer of the net, by its name.
    weights: Mapping[str, Sequence[Any]]

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.user = self.user_class(_params(self.param), tuple(self.weights.get(self.name, ())))

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        shapes = self.user.getMemoryShapes([blob.dims for blob in bottom])
        for blob, shape in zip(top, _one_each(shapes, top, "getMemoryShapes"), strict=False):
            blob.reshape(tuple(shape))

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        inputs = tuple(np.array(blob.values.read_host(), np.float32) for blob in bottom)
        results = _one_each(self.user.forward(inputs), top, "forward")
        for blob, result in zip(top, results, strict=False):
            if np.size(result) != blob.count:
                raise Error(
                    f"its forward returned the shape {np.shape(result)}, but its getMemoryShapes "
                    f"promised {blob.dims}"
                )
            blob.values.assign_host(result)


def custom_types(weights: Mapping[str, Sequence[Any]]) -> dict[str, type[Layer]]:
    """A layer class for each type that is registered now, for one net."""
    return {
        name: type(name, (CustomLayer,), {"user_class": staticmethod(cls[-1]), "weights": weights})
        for name, cls in custom_classes.items()
    }


def _one_each(results: Any, top: Blobs, method: str) -> Sequence[Any]:
    if not isinstance(results, list | tuple) or len(results) < len(top):
        raise Error(f"its {method} must return a list with an entry for each of {len(top)} tops")
    return results


def _params(layer: pb.LayerParameter) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for field, block in layer.ListFields():
        if field.name.endswith("_param"):
            _flatten(block, params)
    return params


def _flatten(message: Message, params: dict[str, Any]) -> None:
    """OpenCV's form: enums are names, booleans are numbers, and a lone value is not a tuple."""
    for field, value in message.ListFields():
        single = isinstance(value, Message | str | bytes | int | float)
        values: list[Any] = [value] if single else list(value)
        if isinstance(values[0], Message):
            _flatten(values[0], params)
            continue
        if field.enum_type is not None:
            values = [field.enum_type.values_by_number[number].name for number in values]
        values = [int(item) if isinstance(item, bool) else item for item in values]
        params[field.name] = values[0] if len(values) == 1 else tuple(values)
