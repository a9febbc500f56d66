"""The half of `Net` that lists, measures and adds layers, and runs none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf import text_format

from recaffe.blob import checked_shape
from recaffe.dnn import editing
from recaffe.dnn.estimates import Estimate, estimates, graphviz
from recaffe.dnn.model import Model
from recaffe.dnn.numbering import Numbering, Pin, Top
from recaffe.dnn.passes import Passes
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.formats.files import PathLike, atomic_file
from recaffe.formats.paths import as_path

_INPUT_TYPE = "__NetInputLayer__"
_CV_32F = 5
#: Types that OpenCV lacks, and whose results therefore keep Caffe's single axis.
_VECTOR_TYPES = ("ArgMax", "BatchReindex", "Filter", "Parameter", "Python", "Reduction")


class Structure:
    def __init__(self, _model: Model | None = None) -> None:
        model = _model or Model(NetDefinition(pb.NetParameter()))
        #: The model's input for each name that `setInput` takes.
        self._inputs = {name: name for name in model.inputs}
        #: The layers that `registerOutput` has named, which then are the only outputs.
        self._outputs: set[str] = set()
        self._adopt(model, {})

    def empty(self) -> bool:
        return len(self._numbering.entries) == 1

    def getLayerNames(self) -> tuple[str, ...]:
        """As in OpenCV, a Convolution is listed under the name of its top."""
        return tuple(entry.name for entry in self._numbering.entries[1:])

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({entry.type or _INPUT_TYPE for entry in self._numbering.entries}))

    def getLayersCount(self, layerType: str) -> int:
        return sum((entry.type or _INPUT_TYPE) == layerType for entry in self._numbering.entries)

    def getLayerId(self, layer: str) -> int:
        """The id of the layer with this name, or -1. A Convolution's own name will do too."""
        return self._numbering.ids.get(layer, -1)

    def getUnconnectedOutLayers(self) -> np.ndarray:
        registered = [self._numbering.ids[name] for name in sorted(self._outputs)]
        return np.array(registered or self._numbering.unconnected(), np.int32)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(self._numbering.entries[each].name for each in self.getUnconnectedOutLayers())

    def setInputsNames(self, inputBlobNames: Sequence[str]) -> None:
        """Rename the inputs, in order."""
        if len(inputBlobNames) > len(self._model.inputs):
            model = self._passes.copy_of_model()
            while len(model.inputs) < len(inputBlobNames):
                editing.add_input(model)
            self._adopt(model, self._passes.inputs())
        self._inputs = dict(zip(inputBlobNames, self._model.inputs, strict=False))

    def setInputShape(self, inputName: str, shape: Sequence[int]) -> None:
        """Declare an input's shape, which the Model classes take their size from."""
        if inputName not in self._inputs:
            raise Error(f"the net has no input {inputName!r}. Its inputs are {list(self._inputs)}.")
        self._model.declared[self._inputs[inputName]] = checked_shape(shape)

    def getLayersShapes(
        self, netInputShapes: Any = None, *, netInputShape: Any = None
    ) -> tuple[np.ndarray, tuple, tuple]:
        """The ids, and for each the shapes of its inputs and of its outputs."""
        found = self._estimates(netInputShapes if netInputShape is None else netInputShape)
        inputs = tuple(_as_arrays(each.inputs) for each in found)
        outputs = tuple(_as_arrays(each.outputs) for each in found)
        return np.arange(len(found), dtype=np.int32), inputs, outputs

    def getFLOPS(self, *arguments: Any, **keywords: Any) -> int:
        """`getFLOPS([layerId,] netInputShapes)`: the operations of a pass, as OpenCV counts."""
        return sum(each.flops for each in self._selected(*arguments, **keywords))

    def getMemoryConsumption(self, *arguments: Any, **keywords: Any) -> tuple[int, int]:
        """`getMemoryConsumption([layerId,] netInputShapes)`: the bytes of weights and of tops."""
        found = self._selected(*arguments, **keywords)
        return sum(each.weight_bytes for each in found), sum(each.blob_bytes for each in found)

    def dump(self) -> str:
        """The net in Graphviz's language."""
        shapes = self._passes.shapes()
        is_sized = shapes.keys() >= set(self._model.read_inputs())
        found = estimates(self._model, self._numbering, shapes) if is_sized else None
        return graphviz(self._numbering, found)

    def dumpToFile(self, path: PathLike) -> None:
        _write(path, self.dump())

    def dumpToPbtxt(self, path: PathLike) -> None:
        """Write the layers as protobuf text. It is a prototxt here."""
        _write(path, text_format.MessageToString(self._model.definition.param))

    def addLayer(self, name: str, type: str, dtype: int, params: Mapping[str, Any]) -> int:
        """Append a layer, with the fields of its type as one dict, and return its id."""
        return self._append(name, type, dtype, params, None)

    def addLayerToPrev(self, name: str, type: str, dtype: int, params: Mapping[str, Any]) -> int:
        """`addLayer`, for a layer that reads the last one."""
        return self._append(name, type, dtype, params, (len(self._numbering.entries) - 1, 0))

    def connect(self, outPin: str, inpPin: str) -> None:
        """Have the layer named `inpPin` read the one named `outPin`, or an input."""
        model = self._passes.copy_of_model()
        if outPin in self._inputs and outPin not in self._numbering.ids:
            source: Top | str = self._inputs[outPin]
        else:
            source = self._source(model, (self._number(outPin) if outPin else 0, 0))
        if not (target := self._number(inpPin)):
            raise Error("the inputs cannot read a layer.")
        editing.connect(model, source, self._numbering.entries[target].layer)
        self._adopt(model, self._passes.inputs())

    def registerOutput(self, outputName: str, layerId: int, outputPort: int) -> int:
        """Give one top of a layer a name, and list it among the outputs."""
        number = self._number(layerId)
        if (self.getLayerId(outputName), outputPort) != (number, 0):
            number = self._append(outputName, "Identity", _CV_32F, {}, (number, outputPort))
        self._outputs.add(outputName)
        return number

    def _adopt(self, model: Model, inputs: Mapping[str, np.ndarray]) -> None:
        self._model, self._numbering, self._passes = model, Numbering(model), Passes(model)
        self._first_input = next(iter(model.inputs), None)
        self._gives_columns = not any(layer.type in _VECTOR_TYPES for layer in model.layers)
        #: The tops that stand for the names which `forward` has been given.
        self._tops: dict[tuple[str, ...], list[Top]] = {}
        for name, array in inputs.items():
            self._passes.set_input(name, array)

    def _append(
        self, name: str, type: str, dtype: int, params: Mapping[str, Any], pin: Pin | None
    ) -> int:
        if name in self._numbering.ids:
            raise Error(f"the net already has a layer {name!r}.")
        if dtype != _CV_32F:
            raise Error(f"a layer's dtype must be CV_32F, which is {_CV_32F}, but is {dtype!r}.")
        model = self._passes.copy_of_model()
        source = None if pin is None else self._source(model, pin)
        editing.add_layer(model, name, type, params)
        if source is not None:
            editing.connect(model, source, name)
        model.warn_of_extras(name)
        self._adopt(model, self._passes.inputs())
        return len(self._numbering.entries) - 1

    def _source(self, model: Model, pin: Pin) -> Top | str:
        if pin == (0, 0) and not model.inputs:
            editing.add_input(model)
            return model.inputs[0]
        entry = self._numbering.entries[pin[0]]
        if entry.is_step or not 0 <= pin[1] < len(entry.slots):
            raise Error(f"layer {entry.name!r} has no output {pin[1]}.")
        return self._numbering.top(pin) if pin[0] else model.inputs[pin[1]]

    def _find_tops(self, names: tuple[str, ...]) -> list[Top]:
        tops = [self._numbering.top(self._numbering.pin(name)) for name in names]
        return self._tops.setdefault(names, tops)

    def _number(self, key: Any) -> int:
        ids, count = self._numbering.ids, len(self._numbering.entries)
        if isinstance(key, str) and key not in ids:
            raise Error(f"the net has no layer {key!r}.{did_you_mean(key, ids)}")
        number = ids[key] if isinstance(key, str) else key
        if not isinstance(number, int | np.integer) or not 0 <= number < count:
            raise Error(f"there is no layer with the id {key}: ids go up to {count - 1}.")
        return int(number)

    def _selected(
        self,
        layerId: Any = None,
        netInputShapes: Any = None,
        *,
        netInputShape: Any = None,
    ) -> list[Estimate]:
        shapes = netInputShapes if netInputShape is None else netInputShape
        if shapes is None:
            layerId, shapes = None, layerId
        found = self._estimates(shapes)
        return found if layerId is None else [found[self._number(layerId)]]

    def _estimates(self, given: Any) -> list[Estimate]:
        """For one shape or a list of them. Inputs that they leave out have their present shapes."""
        if not isinstance(given, list | tuple | np.ndarray):
            raise Error(f"give an input's shape, or a list with one for each input, not {given!r}.")
        listed = [given] if len(given) and np.ndim(given[0]) == 0 else list(given)
        if len(listed) > len(self._model.inputs):
            raise Error(f"{len(listed)} shapes were given for {len(self._model.inputs)} inputs.")
        named = zip(self._model.inputs, listed, strict=False)
        shapes = self._passes.shapes() | {n: checked_shape(each) for n, each in named if len(each)}
        for name in self._model.read_inputs():
            if name not in shapes:
                raise Error(f"the input {name!r} has no shape. Give one for each input.")
        return estimates(self._model, self._numbering, shapes)


def _as_arrays(shapes: Sequence[Sequence[int]]) -> tuple[np.ndarray, ...]:
    return tuple(np.array(shape, np.int32) for shape in shapes)


def _write(path: PathLike, text: str) -> None:
    with atomic_file(as_path(path)) as temporary:
        temporary.write_text(text, "utf-8")
