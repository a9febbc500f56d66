"""Net and Layer, with the methods and argument names of OpenCV 4's classes."""

import numbers
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from recaffe.dnn.arguments import as_array, takes_layer_name
from recaffe.dnn.constants import DNN_TARGET_CPU, DNN_TARGET_CUDA, DNN_TARGET_CUDA_FP16
from recaffe.dnn.structure import Structure
from recaffe.errors import Error, warn
from recaffe.settings import settings

_INT8 = 'For int8, calibrate with `caffe quantize` and read the result with precision="int8".'


class Layer:
    """A layer of a `Net`. `blobs` gives copies of its weights; assign a list to set them."""

    __module__ = "caffe.dnn"
    preferableTarget = DNN_TARGET_CPU

    def __init__(self, net: "Net", number: int) -> None:
        self._net, self._number = net, number
        entry = net._numbering.entries[number]
        self._layer, self.name, self.type = entry.layer, entry.name, entry.type

    @property
    def blobs(self) -> tuple[np.ndarray, ...]:
        return tuple(self._net._model.arrays(self._layer))

    @blobs.setter
    def blobs(self, arrays: Sequence[np.ndarray]) -> None:
        self._net._passes.assign(self._layer, arrays)

    def outputNameToIndex(self, outputName: str) -> int:
        """For layer 0, the position of the input of this name, or -1. For any other layer, 0."""
        if self._number:
            return 0
        names = list(self._net._inputs)
        return names.index(outputName) if outputName in names else -1

    def __repr__(self) -> str:
        return f"<caffe.dnn.Layer {self.name!r} of type {self.type!r}>"


class AsyncArray:
    """What `forwardAsync` returns. The result is ready from the start."""

    def __init__(self, result: np.ndarray) -> None:
        self._result: np.ndarray | None = result

    def get(self, timeoutNs: float | None = None, dst: Any = None) -> Any:
        """The result, which can be fetched once. With a timeout, `True` and the result."""
        result, self._result = self._result, None
        if result is None:
            raise Error("the result has already been fetched or released.")
        return (True, result) if isinstance(timeoutNs, numbers.Real) else result

    def wait_for(self, timeoutNs: float) -> bool:
        return self.valid()

    def valid(self) -> bool:
        return self._result is not None

    def release(self) -> None:
        self._result = None


class Net(Structure):
    """What `readNetFromCaffe` returns. Layer ids start at 1; 0 stands for the inputs."""

    __module__ = "caffe.dnn"

    def setInput(
        self, blob: np.ndarray, name: str = "", scalefactor: float = 1.0, mean: Any = None
    ) -> None:
        """Set an input, by default the first, to (blob - mean) * scalefactor. Any size will do.

        `mean` has a number for each channel. As in OpenCV, those that it leaves out are 0.
        """
        target = self._inputs.get(name) if name else self._first_input
        if target is None:
            if not self._model.inputs:
                raise Error("the net has no inputs. Read a deploy prototxt, which declares them.")
            raise Error(f"the net has no input {name!r}. Its inputs are {list(self._inputs)}.")
        array = blob if type(blob) is np.ndarray else as_array(blob)
        if array.dtype.kind not in "buif" or array.ndim == 0:
            found = (
                f"{array.dtype} of shape {array.shape}" if array is blob else type(blob).__name__
            )
            raise Error(f"the input must be an array of numbers, not {found}.")
        if mean is not None and np.any(mean):
            array = array - _channel_means(mean, array.shape)
        if scalefactor != 1 and scalefactor is not None:
            array = array * np.float32(scalefactor)
        self._passes.set_input(target, array)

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
        is_one = names is None or isinstance(names, str)
        if is_one and outputBlobs is None:
            key: Any = (names or "",)
            result = self._passes.outputs(self._tops.get(key) or self._find_tops(key))[0]
            return result if result.ndim != 1 else self._as_matrix(result)
        if is_one or len(names) == 0 or not isinstance(names[0], str):  # type: ignore[arg-type,index]
            # OpenCV's `forward(outputBlobs, outputName)`, which gives all the tops of one layer.
            name = next((each for each in (names, outputBlobs) if isinstance(each, str)), "")
            return self.forwardAndRetrieve([name])[0]
        key = tuple(names)  # type: ignore[arg-type]
        results = self._passes.outputs(self._tops.get(key) or self._find_tops(key))
        return tuple([each if each.ndim != 1 else self._as_matrix(each) for each in results])

    def forwardAndRetrieve(self, outBlobNames: Sequence[str]) -> tuple[tuple[np.ndarray, ...], ...]:
        """Run the net, and return all the tops of each of these layers."""
        pins = map(self._numbering.pin, list(outBlobNames) or [""])
        entries = [self._numbering.entries[number] for number, _ in pins]
        results = self._passes.run(tuple(entry.layer for entry in entries))
        return tuple(
            tuple(map(self._as_matrix, tops[entry.slots.start : entry.slots.stop]))
            for entry, tops in zip(entries, results, strict=True)
        )

    def forwardAsync(self, outputName: str = "") -> AsyncArray:
        """`forward`, with the result behind `get()`. The pass has ended when this returns."""
        return AsyncArray(self.forward(outputName))

    def getLayer(self, layerId: int | str | None = None, *, layerName: str | None = None) -> Layer:
        """A layer, by its id or its name."""
        return Layer(self, self._number(layerId if layerName is None else layerName))

    @takes_layer_name
    def getParam(self, layer: int | str, numParam: int = 0) -> np.ndarray:
        """A copy of one of a layer's weight arrays."""
        return self._blobs_with(layer, numParam)[numParam]

    @takes_layer_name
    def setParam(self, layer: int | str, numParam: int, blob: np.ndarray) -> None:
        """As in OpenCV, other layers keep their weights, even if the prototxt shares them."""
        blobs = self._blobs_with(layer, numParam)
        blobs[numParam] = as_array(blob)
        self.getLayer(layer).blobs = blobs

    def getPerfProfile(self) -> tuple[int, np.ndarray]:
        """The time of the last pass, and of each layer, in the ticks of `cv2.getTickFrequency()`.

        Without OpenCV, a tick is a nanosecond. A layer that was fused into another has 0.
        """
        frequency = getattr(sys.modules.get("cv2"), "getTickFrequency", lambda: 1e9)()
        seconds = dict(self._passes.seconds())
        ticks = np.round(
            [seconds.pop(e.layer, 0.0) * frequency for e in self._numbering.entries[1:]]
        )
        return int(ticks.sum()), ticks

    def setPreferableBackend(self, backendId: int) -> None:
        """Accepted; the net runs on the device of Caffe's mode."""
        _check_id(backendId, "backend")

    def setPreferableTarget(self, targetId: int) -> None:
        """Accepted; the net runs on the device of Caffe's mode."""
        _check_id(targetId, "target")
        if targetId in (DNN_TARGET_CUDA, DNN_TARGET_CUDA_FP16) and settings.backend is None:
            warn("the net runs on the CPU. To use a GPU, call caffe.set_mode_gpu().")

    def setHalideScheduler(self, scheduler: str) -> None:
        """Accepted; only OpenCV's Halide backend read that file."""

    def enableFusion(self, fusion: bool) -> None:
        """Accepted; fusion does not change what `forward` returns."""

    def enableWinograd(self, useWinograd: bool) -> None:
        """Accepted; the backend chooses its own algorithms."""

    def quantize(
        self, calibData: Any, inputsDtype: int, outputsDtype: int, perChannel: bool = True
    ) -> "Net":
        """Refused: OpenCV's int8 nets take and give scaled integers, and these never do."""
        raise Error(f"Net.quantize is not supported. {_INT8}")

    def getInputDetails(self) -> Any:
        """Refused, as in OpenCV for any net that `quantize` has not made."""
        raise Error(f"the net's inputs are floats, without scales or zero points. {_INT8}")

    def getOutputDetails(self) -> Any:
        """Refused, as in OpenCV for any net that `quantize` has not made."""
        raise Error(f"the net's outputs are floats, without scales or zero points. {_INT8}")

    @staticmethod
    def readFromModelOptimizer(*arguments: Any, **keywords: Any) -> "Net":
        """Refused: those are OpenVINO's files."""
        raise Error("caffe.dnn reads only Caffe's files. Use cv2.dnn.readNetFromModelOptimizer.")

    def _as_matrix(self, result: np.ndarray) -> np.ndarray:
        """OpenCV has no arrays of one axis, and gives a column."""
        return result[:, None] if result.ndim == 1 and self._gives_columns else result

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
