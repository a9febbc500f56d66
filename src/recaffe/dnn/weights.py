"""The arrays of a model's layers, and what becomes of a layer that has none."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.weights import StoredBlob, StoredLayer, blob_from_proto
from recaffe.layer import Layer
from recaffe.net import Network
from recaffe.net.fork_weights import in_our_layout
from recaffe.schedule.values import Shape

_FIXED_FILLERS = ("constant", "bilinear")
_MAIN_FILLERS = ("weight_filler", "filler", "scale_filler", "slope_filler")
_FILTERS = ("Convolution", "Deconvolution", "ConvolutionDepthwise", "DepthwiseConvolution")


class _Named(list[StoredLayer]):
    """Layers that name their file in the loader's messages."""

    def __init__(self, name: str, layers: Iterable[StoredLayer]) -> None:
        super().__init__(layers)
        self.name = name

    def __fspath__(self) -> str:
        return self.name


class Weights:
    """Each layer has arrays of its own, as in OpenCV, even where parameters share a name."""

    def __init__(self, name: str = "") -> None:
        #: What to call the file that was given, if one was.
        self.name = name
        #: The arrays by layer name, until a network has taken them. `None` is a gap.
        self.arrays: dict[str, list[Any]] = {}
        self.assigned: set[str] = set()
        #: The names that each layer's `param` entries had.
        self.shared: dict[str, list[str]] = {}
        #: The network's layers that hold no usable values, which therefore must not run.
        self.missing: set[str] = set()

    def take(
        self, layers: Sequence[pb.LayerParameter], written: Sequence[str], stored: Sequence[Any]
    ) -> None:
        """Give each layer the next stored arrays of its `written` name, or those inside it."""
        waiting: dict[str, collections.deque] = collections.defaultdict(collections.deque)
        for found in stored:
            if found.blobs:
                waiting[found.name].append([blob and blob.data for blob in found.blobs])
        for layer, name in zip(layers, written, strict=True):
            if waiting[name]:
                self.arrays[layer.name] = waiting[name].popleft()
            elif layer.blobs:
                self.arrays[layer.name] = [blob_from_proto(blob).data for blob in layer.blobs]
            layer.ClearField("blobs")
            if any(spec.name for spec in layer.param):
                self.shared[layer.name] = [spec.name for spec in layer.param]
        self._borrow()

    def of(self, name: str) -> list[np.ndarray]:
        return [array for array in self.arrays.get(name, ()) if array is not None]

    def follow_biases(self, layer: pb.LayerParameter) -> None:
        """In OpenCV a convolution has a bias if it has a second array, whatever it declares."""
        if layer.type in _FILTERS and len(self.arrays.get(layer.name, ())) == 2:
            layer.convolution_param.bias_term = True

    def rearrange(self, network: Network) -> None:
        """Move the arrays of the forks' BatchNorm to the places where this network has them."""
        names = [each.name for each in network.layers if each.type == "BatchNorm"]
        if any(len(self.of(name)) > 3 for name in names):
            stored = [
                StoredLayer(
                    name, "", [None if each is None else StoredBlob(each) for each in arrays]
                )
                for name, arrays in self.arrays.items()
            ]
            for layer in in_our_layout(network.layers, stored):
                self.arrays[layer.name] = [blob and blob.data for blob in layer.blobs]

    def misfit(self, network: Network) -> tuple[Layer, Shape, Shape] | None:
        """The first layer with an array of another size, with that shape and the one it needs."""
        for layer in network.layers:
            for blob, array in zip(layer.blobs, self.arrays.get(layer.name, ()), strict=False):
                if array is not None and _fitted(array, layer, blob.dims).shape != blob.dims:
                    return layer, array.shape, blob.dims
        return None

    def fill(self, network: Network, subject: str, lenient: bool) -> None:
        """Initialize a network, and note which of its layers are `missing`."""
        self._borrow()
        stored, missing, unset = [], set(), False
        drawn: dict[str, np.ndarray] = {}
        for layer in network.layers:
            arrays = self._completed(layer, lenient)
            if not layer.blobs or (layer.public is not layer and not self.of(layer.name)):
                continue
            gaps = [index for index, array in enumerate(arrays) if array is None]
            if gaps and self.name and not is_fixed(layer, gaps):
                missing.add(layer.name)
            unset |= bool(gaps)
            for index in gaps:
                if layer.name not in missing:
                    layer.fill_parameter(index)
                arrays[index] = np.array(layer.blobs[index].values.read_host())
                name = "".join(self.shared.get(layer.name, [])[index : index + 1])
                if name and layer.name not in missing:
                    arrays[index] = drawn.setdefault(name, arrays[index])
            stored.append(self._stored(layer, arrays))
        if missing and not any(self.of(layer.name) for layer in network.layers):
            raise Error(
                f"{self.name} has weights for none of the layers of {subject}. Are they the files "
                "of one model?"
            )
        network.initialize(*[_Named(self.name or "the net's blobs", stored)][: len(stored)])
        if unset and not self.name:
            warn("no weights were given, so the layers without weights hold their fillers' values.")
        self.missing = missing

    def release(self, network: Network) -> None:
        """Forget the arrays that the network now holds."""
        for layer in network.layers:
            if layer.blobs and layer.name not in self.missing:
                self.arrays.pop(layer.name, None)

    def replace(self, network: Network, layer: Layer, arrays: list[np.ndarray]) -> None:
        """Set the parameters of a layer that has been built."""
        stored = self._stored(layer, _with_defaults(layer, arrays))
        network.load_weights(_Named("the assigned blobs", [stored]), quiet=True)
        self.missing.discard(layer.name)
        self.arrays.pop(layer.name, None)

    def require(self, layers: Iterable[Layer]) -> None:
        """Refuse to use a layer that holds no usable values."""
        if lacking := [layer for layer in layers if layer.name in self.missing]:
            raise no_weights(lacking, self.name)

    def _completed(self, layer: Layer, lenient: bool) -> list[Any]:
        arrays = list(self.arrays.get(layer.name, ()))
        if layer.name in self.assigned:
            return _with_defaults(layer, arrays)
        if lenient and layer.type in (*_FILTERS, "BatchNorm") and self.of(layer.name):
            completed = _with_defaults(layer, arrays)
            if len(completed) > len(arrays) and layer.type in _FILTERS:
                warn(f"{layer.place}: {self.name} has no bias for it, so it adds none.")
            return completed
        if not arrays or layer.name in self.shared:
            arrays += [None] * (len(layer.blobs) - len(arrays))
        return arrays

    def _stored(self, layer: Layer, arrays: list[Any]) -> StoredLayer:
        blobs = [StoredBlob(array) for array in arrays]
        for index, (blob, array) in enumerate(zip(layer.blobs, arrays, strict=False)):
            if layer.name in self.shared and array.size == blob.count:
                array = array.reshape(blob.dims)
            blobs[index] = StoredBlob(_fitted(array, layer, blob.dims))
        return StoredLayer(layer.name, layer.type, blobs)

    def _borrow(self) -> None:
        """Fill gaps from other layers' parameters of the same name. HDF5 stores them once."""
        by_name: dict[str, np.ndarray] = {}
        for layer, names in self.shared.items():
            for name, array in zip(names, self.arrays.get(layer, ()), strict=False):
                if name and array is not None:
                    by_name.setdefault(name, array)
        for layer, names in self.shared.items():
            for index, name in enumerate(names):
                if name in by_name:
                    arrays = self.arrays.setdefault(layer, [])
                    arrays += [None] * (index + 1 - len(arrays))
                    arrays[index] = by_name[name] if arrays[index] is None else arrays[index]


def is_fixed(layer: Layer, indices: Sequence[int]) -> bool:
    """Whether the prototxt settles these parameters: it names a filler, and none is random."""
    blocks = [block for field, block in layer.param.ListFields() if field.name in layer.fields]
    written = {field.name for block in blocks for field, _ in block.ListFields()}
    wanted = _MAIN_FILLERS if 0 in indices else (*_MAIN_FILLERS, "bias_filler")
    fillers = [layer.fillers[index] for index in indices if index in layer.fillers]
    if layer.type == "BatchNorm" or written.isdisjoint(wanted):
        return False
    return all(filler.type in _FIXED_FILLERS for filler in fillers)


def no_weights(layers: Sequence[Layer], source: str) -> Error:
    others = ", ".join(repr(layer.name) for layer in layers[1:9]) + ", ..." * (len(layers) > 9)
    return layers[0].place.error(
        f"{source} has no weights for it{others and ', nor for ' + others}. Check that the names "
        "are those that were trained, assign the blobs, or give the layer a constant or bilinear "
        "filler."
    )


def _with_defaults(layer: Layer, arrays: list[Any]) -> list[Any]:
    """OpenCV does not mind if a bias is left out, or BatchNorm's count."""
    if len(arrays) == len(layer.blobs) - 1 == 1:
        return [*arrays, np.zeros(layer.blobs[1].dims, np.float32)]
    if layer.type == "BatchNorm" and len(arrays) == len(layer.blobs) - 1 == 2:
        return [*arrays, np.ones(1, np.float32)]
    return arrays


def _fitted(array: np.ndarray, layer: Layer, dims: Shape) -> np.ndarray:
    """OpenCV does not mind axes of size 1, nor one number for all channels."""
    if np.squeeze(array).shape == tuple(size for size in dims if size != 1):
        return array.reshape(dims)
    if array.size == 1 and layer.type in ("Bias", "PReLU", "Scale"):
        return np.full(dims, array.item(), np.float32)
    is_rows = layer.type == "InnerProduct" and len(dims) == 2 and array.shape[:1] == dims[:1]
    return array.reshape(dims) if is_rows and array.size == dims[0] * dims[1] else array
