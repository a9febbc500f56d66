"""A prototxt and its weights as OpenCV sees them: uniquely named layers, each with arrays.

The network is built only at the first pass, since until then OpenCV needs no input size, and
lets scripts supply weights and custom layers.
"""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recaffe import graph
from recaffe.dnn.custom import custom_classes, custom_types
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.formats.weights import StoredBlob, StoredLayer, blob_from_proto
from recaffe.layer import Blobs, Layer
from recaffe.layers.forks.ssd import DetectionOutput
from recaffe.layers.python import replacements
from recaffe.layers.shapes import Crop
from recaffe.lowering import Lowering
from recaffe.net import Network
from recaffe.schedule import ops
from recaffe.schedule.values import Shape, Value, late

#: From this many cut-off pixels on, a Crop without offsets is unlikely to mean the top left.
_SUSPICIOUS_CROP = 16
#: A `keep_top_k` above both this and the number of candidates stands for "all".
_MOST_BLANK_ROWS = 10_000


class _FileWeights(list[StoredLayer]):
    """Layers that name their file in the loader's messages."""

    name = ""

    def __fspath__(self) -> str:
        return self.name


class _PaddedDetections(DetectionOutput):
    """OpenCV's format: each image's rows by score, then zeros up to `keep_top_k` for each image."""

    by_score = True

    def setup(self, bottom: Blobs, top: Blobs) -> None:
        super().setup(bottom, top)
        # Only with `keep_top_k` is the top's shape known before the pass.
        self.is_lowered &= self.keep_top_k is not None

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        if self.is_lowered:
            top[0].reshape(1, 1, self._least_rows() * bottom[0].dims[0], 7)

    def lower(self, g: Lowering) -> Sequence[Value]:
        fields = {"offsets": g.bottom(0), "scores": g.bottom(1), "priors": g.bottom(2)}
        return [g.op(ops.Detect, g.like_top(), settings=late(lambda: self.search), **fields)]

    def _least_rows(self) -> int:
        return min(self.keep_top_k or 1, max(self.priors * self.classes, _MOST_BLANK_ROWS))

    def table(self, found: list[np.ndarray]) -> np.ndarray:
        table = np.zeros(
            (max(sum(map(len, found)), self._least_rows() * len(found)), 7), np.float32
        )
        start = 0
        for rows in found:
            table[start : start + len(rows)] = rows
            start += len(rows)
        return table


class Model:
    def __init__(
        self,
        definition: NetDefinition,
        stored: Sequence[StoredLayer] = (),
        weights_name: str = "",
        allow_python: bool = False,
    ) -> None:
        self.definition, self.weights_name = definition, weights_name
        self.allow_python = allow_python
        self.state = pb.NetState()
        self.state.CopyFrom(definition.param.state)
        self.state.phase = pb.TEST
        specs = graph.filter_layers(graph.layer_specs(definition), self.state)
        splits = graph.split_layers(specs.kept, specs.removed, lambda _: False)
        graph.wire(splits.layers)  # for its errors
        self.inputs = [
            name for spec in specs.kept if spec.param.type == "Input" for name in spec.param.top
        ]
        #: The layers that OpenCV counts, in its order.
        self.layers = [spec.param for spec in specs.kept if spec.param.type != "Input"]
        for spec in specs.kept:
            self._check_python(spec)
        #: The arrays by layer name, until the network has taken them.
        self.weights: dict[str, list[Any]] = {}
        self._assigned: set[str] = set()
        self._name_layers(stored)
        self.network: Network | None = None
        #: The network's index of each layer, by name.
        self.indices: dict[str, int] = {}

    def unconnected(self) -> list[pb.LayerParameter]:
        """The layers none of whose tops is read."""
        writers: dict[str, str] = {}
        read: set[str | None] = set()
        for layer in self.layers:
            read.update(writers.get(name) for name in layer.bottom)
            writers.update(dict.fromkeys(layer.top, layer.name))
        return [layer for layer in self.layers if layer.name not in read]

    def outline(self, shapes: Mapping[str, Shape]) -> Network:
        """A lean network with shapes only."""
        return Network(
            self.definition,
            state=self.state,
            lean=True,
            allow_python=self.allow_python,
            initialize=False,
            shapes=shapes,
            types={"DetectionOutput": _PaddedDetections} | custom_types(self.weights),
        )

    def build(self, shapes: Mapping[str, Shape]) -> Network:
        network = self.outline(shapes)
        weights = _FileWeights()
        weights.name = self.weights_name or "the net's blobs"
        _check_crops(network)
        for layer in network.layers:
            if layer.blobs and self.weights.get(layer.name):
                weights.append(self._fitted(layer, self.weights[layer.name]))
        if weights:
            network.initialize(weights)
        elif network.parameters and self.weights_name:
            raise Error(
                f"{self.weights_name} has weights for none of the layers of "
                f"{self.definition.path or 'the net'}. Are they the files of one model?"
            )
        else:
            network.initialize()
            if network.parameters:
                warn("the net was read without weights, so its layers hold their fillers' values.")
        self.indices = {layer.name: index for index, layer in enumerate(network.layers)}
        self.network = network
        for taken in weights:
            del self.weights[taken.name]
        return network

    def arrays(self, name: str) -> list[np.ndarray]:
        """Copies of a layer's weights."""
        if (layer := self._built_layer(name)) is not None:
            return [np.array(blob.values.read_host(), np.float32) for blob in layer.blobs]
        return [np.array(array) for array in self.weights.get(name, ()) if array is not None]

    def assign(self, name: str, arrays: Sequence[Any]) -> None:
        try:
            arrays = [np.array(array, np.float32) for array in arrays]
        except (TypeError, ValueError):
            raise Error(f"the blobs of layer {name!r} must be a list of arrays.") from None
        self._assigned.add(name)
        if self.network is not None and (layer := self._built_layer(name)) is not None:
            weights = _FileWeights([self._fitted(layer, arrays)])
            weights.name = "the assigned blobs"
            self.network.load_weights(weights, quiet=True)
        else:
            self.weights[name] = list(arrays)

    def _built_layer(self, name: str) -> Layer | None:
        if self.network is None or name not in self.indices:
            return None
        layer = self.network.layers[self.indices[name]]
        return layer if layer.blobs else None

    def _fitted(self, layer: Layer, arrays: Sequence[Any]) -> StoredLayer:
        """OpenCV does not mind axes of size 1, nor a bias that a script leaves out."""
        arrays = list(arrays)
        if layer.name in self._assigned and (len(arrays), len(layer.blobs)) == (1, 2):
            arrays.append(np.zeros(layer.blobs[1].dims, np.float32))
        for index, (blob, array) in enumerate(zip(layer.blobs, arrays, strict=False)):
            if array is not None and np.squeeze(array).shape == _squeezed(blob.dims):
                arrays[index] = array.reshape(blob.dims)
        blobs = [None if array is None else StoredBlob(array) for array in arrays]
        shares = any(spec.name for spec in layer.param.param)  # HDF5 stores a shared blob once.
        return StoredLayer(layer.name, layer.type, blobs, partial=shares)

    def _name_layers(self, stored: Sequence[StoredLayer]) -> None:
        """Number the layers of one name as OpenCV does, and give each the next such weights."""
        waiting: dict[str, collections.deque] = collections.defaultdict(collections.deque)
        for found in stored:
            if found.blobs:
                waiting[found.name].append([blob and blob.data for blob in found.blobs])
        taken = {layer.name for layer in self.definition.param.layer}
        repeats: collections.Counter[str] = collections.Counter()
        for layer in self.layers:
            written = layer.name
            if repeats[written]:
                while (name := f"{written}_{repeats[written]}") in taken:
                    repeats[written] += 1
                layer.name = name
                taken.add(name)
            repeats[written] += 1
            if waiting[written]:
                self.weights[layer.name] = waiting[written].popleft()
            elif layer.blobs:
                self.weights[layer.name] = [blob_from_proto(blob).data for blob in layer.blobs]

    def _check_python(self, spec: graph.LayerSpec) -> None:
        python = spec.param.python_param
        allowed = self.allow_python or "Python" in custom_classes
        built_in = (python.module, python.layer) in replacements
        if spec.param.type == "Python" and not (allowed or built_in):
            raise spec.place.error(
                f"it would import the Python module {python.module!r} and run its code. If you "
                "trust the model, pass allow_python=True."
            )


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _check_crops(network: Network) -> None:
    """Scripts for HED register a centred Crop with OpenCV, where we cannot see it."""
    for node in network.nodes:
        if isinstance(node.layer, Crop) and not node.layer.param.HasField("crop_param"):
            sizes = zip(node.bottoms[0].dims, node.tops[0].dims, strict=True)
            if any(old - new >= _SUSPICIOUS_CROP for old, new in sizes):
                warn(
                    f"{node.layer.place}: without offsets it keeps the top left corner. If it "
                    "should keep the centre, as in HED, add `crop_param { center: true }`, or "
                    "register your own Crop with caffe.dnn.registerLayer."
                )
                return
