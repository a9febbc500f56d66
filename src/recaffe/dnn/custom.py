"""Layers in OpenCV's style: classes with `getMemoryShapes` and `forward`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from recaffe.dnn.syntax import Extras
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.layer import Blobs, Count, Layer, Reads

#: The classes registered for each type. As in OpenCV, the last one hides those before it.
custom_classes: dict[str, list[Any]] = {}
#: The blocks whose fields reach a class as numbers. Like OpenCV, it gets all others as text.
_TYPED_BLOCKS = """
    accuracy argmax batch_norm bias bn clip concat contrastive_loss convolution crop crop_center
    data detection_output dropout dummy_data eltwise elu embed exp flatten hdf5_data hdf5_output
    hinge_loss image_data infogain_loss inner_product input interp log loss lrn memory_data mvn norm
    normalize_bbox parameter permute pooling power prelu prior_box proposal psroi_pooling python
    recurrent reduction relu relu6 reorg reshape roi_pooling scale shuffle_channel sigmoid slice
    smooth_l1_loss softmax spp swish tanh threshold tile transform upsample window_data
""".split()  # noqa: SIM905


def registerLayer(type: str, cls: Any) -> None:
    """Run layers of this type with `cls` in nets that `caffe.dnn` reads, even a built-in type.

    `cls(params, blobs)` gets the fields of the layer's `*_param` blocks as one dict, and its
    weights. As in OpenCV, the fields of a block of your own are strings. `getMemoryShapes(shapes)`
    returns the outputs' shapes, and `forward(inputs)` the outputs, each as a list.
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
    params: dict[str, Any]
    weights: Sequence[np.ndarray]

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        self.user = self.user_class(dict(self.params), tuple(self.weights))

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


def _one_each(results: Any, top: Blobs, method: str) -> Sequence[Any]:
    if not isinstance(results, list | tuple) or len(results) < len(top):
        raise Error(f"its {method} must return a list with an entry for each of {len(top)} tops")
    return results


def custom_params(layer: pb.LayerParameter, extras: Extras) -> dict[str, Any]:
    """OpenCV's form: enums are names, booleans are numbers, and a lone value is not a tuple."""
    params = {
        name: each[0] if len(each) == 1 else each for name, each in flat_fields(layer).items()
    }
    return params | {name: extra.values[-1] for name, extra in extras.items() if extra.values}


def flat_fields(layer: pb.LayerParameter, as_text: bool = False) -> dict[str, tuple[Any, ...]]:
    """The values of the fields in all of a layer's blocks."""
    fields: dict[str, tuple[Any, ...]] = {}
    for field, block in layer.ListFields():
        if field.name.endswith("_param") and isinstance(block, Message):
            _flatten(block, fields, as_text or field.name[: -len("_param")] not in _TYPED_BLOCKS)
    return fields


def _flatten(message: Message, fields: dict[str, tuple[Any, ...]], as_text: bool) -> None:
    for field, value in message.ListFields():
        single = isinstance(value, Message | str | bytes | int | float)
        values: list[Any] = [value] if single else list(value)
        if isinstance(values[0], Message):
            _flatten(values[0], fields, as_text)
            continue
        if field.enum_type is not None:
            values = [field.enum_type.values_by_number[number].name for number in values]
        if as_text:
            fields[field.name] = tuple(map(value_text, values))
        else:
            fields[field.name] = tuple(int(v) if isinstance(v, bool) else v for v in values)


def value_text(value: Any) -> str:
    """A value as a prototxt has it."""
    if isinstance(value, float | np.floating):
        return np.format_float_positional(np.float32(value), trim="-")
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)
