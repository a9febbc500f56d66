"""The net that is being exported, and the options that change it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from recaffe.blob import checked_shape
from recaffe.errors import Error, did_you_mean, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, load_net
from recaffe.formats.files import PathLike
from recaffe.formats.weights import StoredBlob, StoredLayer
from recaffe.graph import filter_layers, layer_specs
from recaffe.layer import Layer, registry
from recaffe.layers.python import replacements
from recaffe.layers.recurrent import Recurrent
from recaffe.net import Network
from recaffe.precision import FLOAT32, INT8
from recaffe.schedule.values import Shape


class Source:
    """A definition in the TEST phase, with its weights and the shapes of its inputs."""

    def __init__(
        self,
        model: Any,
        weights: PathLike | None,
        shapes: Mapping[str, Sequence[int]],
        level: int | None,
        stages: Sequence[str],
        allow_python: bool,
    ) -> None:
        self.weights, self.allow_python = weights, allow_python
        self.shapes = {name: checked_shape(shape) for name, shape in shapes.items()}
        #: The net behind a `caffe.Net`, if that is what was given.
        self.trained: Network | None = getattr(model, "_network", None)
        if self.trained is None:
            self.definition = load_net(model, registry)
            self.state = pb.NetState()
            self.state.CopyFrom(self.definition.param.state)
            self.state.level = level or 0
        elif weights is not None:
            raise Error("a Net is exported with its own weights, so pass None for `weights`.")
        else:
            self.definition = load_net(self.trained.definition)
            self.state = pb.NetState()
            self.state.CopyFrom(self.trained.state)
            self.state.level = self.state.level if level is None else level
            self.shapes = input_shapes(self.trained) | self.shapes
        self.state.phase = pb.TEST
        self.state.stage.extend([stages] if isinstance(stages, str) else stages)
        self._check_layers()

    def outline(self) -> Network:
        """The net with shapes only."""
        return Network(
            self.definition,
            state=self.state,
            allow_python=self.allow_python,
            initialize=False,
            shapes=self.shapes,
            precision=INT8 if self._is_int8() else FLOAT32,
        )

    def build(self) -> Network:
        """The net with its weights."""
        network = self.outline()
        if self.trained is not None:
            network.initialize([_stored(layer) for layer in self.trained.layers])
        elif self.weights is not None:
            network.initialize(self.weights)
        else:
            network.initialize()
            if any(layer.blobs and not layer.param.blobs for layer in network.layers):
                warn("no weights were given, so the exported file holds the fillers' values.")
        return network

    def expose_state(self) -> None:
        """Make each hidden state `s` of a layer `L` the input `L_s0` and the output `L_sT`."""
        param = self.definition.param
        feed = pb.LayerParameter(name="states", type="Input")
        hidden = {
            node.layer.name: node.layer
            for node in self.outline().nodes
            if isinstance(node.layer, Recurrent) and not node.layer.exposed
        }
        for spec in filter_layers(layer_specs(self.definition), self.state).kept:
            layer = hidden.get(spec.param.name)
            if layer is None or spec.param.type != layer.type:
                continue
            spec.param.recurrent_param.expose_hidden = True
            for state in layer.state_names:
                feed.top.append(f"{layer.name}_{state}0")
                feed.input_param.shape.add(dim=[1, layer.streams, layer.size])
                spec.param.bottom.append(feed.top[-1])
                spec.param.top.append(f"{layer.name}_{state}T")
        if feed.top:
            position = next(i for i, layer in enumerate(param.layer) if layer.type != "Input")
            param.layer.insert(position, feed)
            lines = list(self.definition.layer_lines)
            lines.insert(position, None)
            self.definition = NetDefinition(param, self.definition.path, lines)

    @property
    def name(self) -> str:
        return self.definition.param.name or os.path.basename(self.definition.path or "net")

    def _is_int8(self) -> bool:
        """A prototxt with ranges is, and a `Net` only if it computes so."""
        kept = filter_layers(layer_specs(self.definition), self.state).kept
        has_ranges = any(spec.param.int8_param.range for spec in kept)
        return has_ranges and (self.trained is None or self.trained.precision == INT8)

    def _check_layers(self) -> None:
        """Refuse early what would otherwise fail for a reason that is beside the point."""
        inputs: list[str] = []
        for spec in filter_layers(layer_specs(self.definition), self.state).kept:
            param, python = spec.param, spec.param.python_param
            if param.type == "Input":
                inputs += param.top
                unshaped = [name for name in param.top if name not in self.shapes]
                if unshaped and not param.input_param.shape:
                    raise spec.place.error(
                        f"the input {unshaped[0]!r} has no shape. Give it one, in the prototxt or "
                        "with the shape option."
                    )
            elif param.type == "Python":
                if not self.allow_python and (python.module, python.layer) not in replacements:
                    raise spec.place.error("Python code cannot be exported. Remove the layer.")
            elif not param.bottom and param.type.endswith("Data") and param.type != "DummyData":
                raise spec.place.error(
                    "a layer that supplies data cannot be exported. Export the deploy prototxt, "
                    "which has an Input layer in its place."
                )
        for name in self.shapes.keys() - inputs:
            raise Error(f"the net has no input {name!r}.{did_you_mean(name, inputs)}")
        if not inputs:
            raise Error(f"{self.definition.path or 'the net'} has no Input layer to export.")


def input_shapes(network: Network) -> dict[str, Shape]:
    return {network.blob_names[index]: network.blobs[index].dims for index in network.inputs}


def _stored(layer: Layer) -> StoredLayer:
    blobs = [StoredBlob(blob.values.read_host()) for blob in layer.blobs]
    return StoredLayer(layer.name, layer.type, blobs)
