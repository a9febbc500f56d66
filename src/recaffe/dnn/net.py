"""Net and Layer, with the methods and argument names of OpenCV 4's classes."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.dnn.model import Model
from recaffe.dnn.passes import Passes, Top
from recaffe.errors import Error, did_you_mean, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.settings import settings

_INPUT_LAYER = "_input"
#: OpenCV's DNN_TARGET_CUDA and DNN_TARGET_CUDA_FP16.
_CUDA_TARGETS = (6, 7)


class Layer:
    """A layer of a `Net`. `blobs` gives copies of its weights; assign a list to set them."""

    __module__ = "caffe.dnn"

    def __init__(self, passes: Passes, name: str, type: str) -> None:
        self._passes, self.name, self.type = passes, name, type

    @property
    def blobs(self) -> tuple[np.ndarray, ...]:
        return tuple(self._passes.model.arrays(self.name))

    @blobs.setter
    def blobs(self, arrays: Sequence[np.ndarray]) -> None:
        self._passes.assign(self.name, arrays)

    def __repr__(self) -> str:
        return f"<caffe.dnn.Layer {self.name!r} of type {self.type!r}>"


class Net:
    """What `readNetFromCaffe` returns. Layer ids start at 1; 0 stands for the inputs."""

    __module__ = "caffe.dnn"

    def __init__(self, _model: Model | None = None) -> None:
        self._model = _model or Model(NetDefinition(pb.NetParameter()))
        self._passes = Passes(self._model)
        self._names = [_INPUT_LAYER, *(layer.name for layer in self._model.layers)]
        self._ids = {name: number for number, name in enumerate(self._names)}
        #: The tops that stand for the names which `forward` has been given.
        self._tops: dict[tuple[str, ...], list[Top]] = {}

    def empty(self) -> bool:
        return not self._model.layers

    def setInput(
        self, blob: np.ndarray, name: str = "", scalefactor: float = 1.0, mean: Any = None
    ) -> None:
        """Set an input, by default the first, to (blob - mean) * scalefactor. Any size will do.

        `mean` has a number for each channel. As in OpenCV, those that it leaves out are 0.
        """
        inputs = self._model.inputs
        if not inputs:
            raise Error("the net has no inputs. Read a deploy prototxt, which declares them.")
        if name and name not in inputs:
            raise Error(f"the net has no input {name!r}. Its inputs are {inputs}.")
        array = np.asarray(blob)
        if array.dtype.kind not in "buif" or array.ndim == 0:
            raise Error(f"the input must be an array of numbers, not {type(blob).__name__}.")
        if mean is not None and np.any(mean):
            array = array - _channel_means(mean, array.shape)
        if scalefactor != 1:
            array = array * np.float32(scalefactor)
        self._passes.set_input(name or inputs[0], array)

    def forward(
        self,
        outputName: str | Sequence[str] | None = None,
        outputBlobs: Any = None,
        *,
        outBlobNames: Sequence[str] | None = None,
    ) -> Any:
        """Run the net, and return a copy of a layer's first top; by default the last layer's.

        A list of names gives a tuple of arrays. A name that no layer has may be a blob's.
        """
        names = outputName if outBlobNames is None else outBlobNames
        if names is None or isinstance(names, str):
            key: tuple[str, ...] = (names or "",)
            return self._passes.outputs(self._tops.get(key) or self._find_tops(key))[0]
        if len(names) == 0 or not isinstance(names[0], str):
            # OpenCV's `forward(outputBlobs, outputName)`, which gives all the tops of one layer.
            return self.forwardAndRetrieve([outputBlobs if isinstance(outputBlobs, str) else ""])[0]
        key = tuple(names)
        return tuple(self._passes.outputs(self._tops.get(key) or self._find_tops(key)))

    def forwardAndRetrieve(self, outBlobNames: Sequence[str]) -> tuple[tuple[np.ndarray, ...], ...]:
        """Run the net, and return all the tops of each of these layers."""
        layers = tuple(self._find_output(name)[0] for name in outBlobNames or [""])
        return tuple(map(tuple, self._passes.run(layers)))

    def getLayerNames(self) -> tuple[str, ...]:
        return tuple(self._names[1:])

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted({"__NetInputLayer__", *(layer.type for layer in self._model.layers)}))

    def getLayersCount(self, layerType: str) -> int:
        return sum(layer.type == layerType for layer in self._model.layers)

    def getLayerId(self, layer: str) -> int:
        """The id of the layer with this name, or -1."""
        return self._ids.get(layer, -1)

    def getLayer(self, layerId: int | str | None = None, *, layerName: str | None = None) -> Layer:
        """A layer, by its id or its name."""
        key = layerId if layerName is None else layerName
        if isinstance(key, str) and key not in self._ids:
            raise Error(f"the net has no layer {key!r}.{did_you_mean(key, self._ids)}")
        number = self._ids[key] if isinstance(key, str) else key
        if not isinstance(number, int | np.integer) or not 0 <= number < len(self._names):
            raise Error(
                f"there is no layer with the id {key}: ids go up to {len(self._names) - 1}."
            )
        kind = self._model.layers[number - 1].type if number else ""
        return Layer(self._passes, self._names[number], kind)

    def getParam(self, layer: int | str, numParam: int = 0) -> np.ndarray:
        """A copy of one of a layer's weight arrays."""
        return self._blobs_with(layer, numParam)[numParam]

    def setParam(self, layer: int | str, numParam: int, blob: np.ndarray) -> None:
        blobs = self._blobs_with(layer, numParam)
        blobs[numParam] = blob
        self.getLayer(layer).blobs = blobs

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(layer.name for layer in self._model.unconnected())

    def getUnconnectedOutLayers(self) -> np.ndarray:
        return np.array([self._ids[name] for name in self.getUnconnectedOutLayersNames()], np.int32)

    def getPerfProfile(self) -> tuple[int, np.ndarray]:
        """The time of the last pass, and of each layer, in the ticks of `cv2.getTickFrequency()`.

        Without OpenCV, a tick is a nanosecond. A layer that was fused into another has 0.
        """
        frequency = getattr(sys.modules.get("cv2"), "getTickFrequency", lambda: 1e9)()
        seconds = self._passes.seconds()
        ticks = np.round([seconds.get(name, 0.0) * frequency for name in self._names[1:]])
        return int(ticks.sum()), ticks

    def setPreferableBackend(self, backendId: int) -> None:
        """Accepted; the net runs on the device of Caffe's mode."""
        _check_id(backendId, "backend")

    def setPreferableTarget(self, targetId: int) -> None:
        """Accepted; the net runs on the device of Caffe's mode."""
        _check_id(targetId, "target")
        if targetId in _CUDA_TARGETS and settings.backend is None:
            warn("the net runs on the CPU. To use a GPU, call caffe.set_mode_gpu().")

    def enableFusion(self, fusion: bool) -> None:
        """Accepted; fusion does not change what `forward` returns."""

    def enableWinograd(self, useWinograd: bool) -> None:
        """Accepted; the backend chooses its own algorithms."""

    def _find_tops(self, names: tuple[str, ...]) -> list[Top]:
        return self._tops.setdefault(names, [self._find_output(name) for name in names])

    def _find_output(self, name: str) -> Top:
        if self.empty():
            raise Error("the net has no layers to run.")
        if not name or self._ids.get(name):
            return name or self._names[-1], 0
        for layer in reversed(self._model.layers):
            if name in layer.top:
                return layer.name, list(layer.top).index(name)
        raise Error(f"the net has no layer {name!r}.{did_you_mean(str(name), self._names[1:])}")

    def _blobs_with(self, layer: int | str, index: int) -> list[np.ndarray]:
        blobs = list(self.getLayer(layer).blobs)
        if not 0 <= index < len(blobs):
            raise Error(f"layer {layer!r} has {len(blobs)} blobs, so there is no blob {index}.")
        return blobs


def _channel_means(mean: Any, shape: tuple[int, ...]) -> np.ndarray:
    given = np.asarray(mean, np.float32).reshape(-1)
    if len(shape) < 2 or len(given) > max(4, shape[1]):
        raise Error(f"a mean of {len(given)} numbers does not fit an input of shape {shape}.")
    # OpenCV's Scalar has four entries. Only if all are equal do they serve further channels.
    rest = given[0] if len(given) == 4 and (given == given[0]).all() else 0
    means = np.full(max(4, shape[1]), rest, np.float32)
    means[: len(given)] = given
    return means[: shape[1]].reshape(-1, *[1] * (len(shape) - 2))


def _check_id(value: Any, role: str) -> None:
    if not isinstance(value, numbers.Integral):
        raise TypeError(
            f"the {role} is one of cv2.dnn's DNN_{role.upper()}_ numbers, not {value!r}"
        )
