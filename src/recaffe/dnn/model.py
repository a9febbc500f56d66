"""A prototxt and its weights as OpenCV sees them: uniquely named layers, each with arrays.

The network is built only at the first pass, since until then OpenCV needs no input size, and
lets scripts supply weights and custom layers.
"""

import collections
import copy
import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recaffe import graph
from recaffe.dnn import dialect
from recaffe.dnn.custom import CustomLayer, custom_classes, custom_params
from recaffe.dnn.syntax import Extras
from recaffe.dnn.weights import Weights
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, load_net
from recaffe.formats.weights import StoredLayer
from recaffe.layer import Layer, layer_class, registry
from recaffe.layers.python import replacements
from recaffe.net import Network
from recaffe.schedule.values import Shape

#: From this many cut-off pixels on, a Crop without offsets is unlikely to mean the top left.
_SUSPICIOUS_CROP = 16
#: The modules of this package with OpenCV's variants of built-in types.
_VARIANTS = {"DetectionOutput": "detections", "Eltwise": "lenient", "Reshape": "lenient"}


class Model:
    """It takes `definition` over, and keeps the layers of the TEST phase, or of `state`."""

    def __init__(
        self,
        definition: NetDefinition,
        stored: Sequence[StoredLayer] = (),
        weights_name: str = "",
        allow_python: bool = False,
        *,
        extras: Sequence[Extras] = (),
        state: pb.NetState | None = None,
        precision: str = "float32",
    ) -> None:
        self.definition, self.allow_python, self.precision = definition, allow_python, precision
        #: Whether layers take what OpenCV's take, and whether detections have its format.
        self.is_lenient = self.pads_detections = True
        #: The registered classes, which replace the types that they are named after.
        self.custom: Mapping[str, list[Any]] = custom_classes
        #: The inputs' shapes as the prototxt gives them.
        self.declared: dict[str, Shape] = {}
        self.inputs: list[str] = []
        #: Each layer's fields that the schema lacks.
        self.extras: dict[str, Extras] = {}
        self.weights = Weights(weights_name)
        self.network: Network | None = None
        #: The network's index of each layer, by name.
        self.indices: dict[str, int] = {}

        kept = self._filter(state, extras or [{} for _ in definition.param.layer])
        for spec in self.specs():
            self._check_python(spec)
            self._declare(spec.param)
        written = [layer.name for layer in self.layers]
        self._number_repeats()
        self.extras = {layer.name: each for layer, each in zip(self.layers, kept, strict=True)}
        self.weights.take(self.layers, written, stored)

    @property
    def layers(self) -> list[pb.LayerParameter]:
        """All but the Input layers."""
        return [layer for layer in self.definition.param.layer if layer.type != "Input"]

    def specs(self) -> list[graph.LayerSpec]:
        return graph.layer_specs(self.definition)

    def read_inputs(self) -> list[str]:
        """The inputs that some layer reads."""
        read = {name for layer in self.layers for name in layer.bottom}
        return [name for name in self.inputs if name in read]

    def keep_layers(self, indices: Sequence[int]) -> None:
        """Remove all other layers from the definition."""
        old, kept = self.definition, set(indices)
        for index in reversed(range(len(old.param.layer))):
            if index not in kept:
                del old.param.layer[index]
        lines = [line for index, line in enumerate(old.layer_lines) if index in kept]
        self.definition = NetDefinition(old.param, old.path, lines, old.upgrades)

    def insert_layer(self, index: int, layer: pb.LayerParameter) -> None:
        old = self.definition
        old.param.layer.insert(index, layer)
        lines = [*old.layer_lines[:index], None, *old.layer_lines[index:]]
        self.definition = NetDefinition(old.param, old.path, lines, old.upgrades)
        self._declare(layer)

    def unbuilt(self) -> "Model":
        """A copy that has the present weights, and no network."""
        other = copy.copy(self)
        other.definition = load_net(self.definition)
        other.declared, other.inputs = dict(self.declared), list(self.inputs)
        other.extras, other.network, other.indices = dict(self.extras), None, {}
        other.weights = Weights(self.weights.name)
        other.weights.assigned = set(self.weights.assigned)
        other.weights.shared = dict(self.weights.shared)
        other.weights.arrays = {name: list(each) for name, each in self.weights.arrays.items()}
        for name in self.indices:
            if name not in self.weights.missing and self._built_layer(name) is not None:
                other.weights.arrays[name] = self.arrays(name)
        return other

    def outline(self, shapes: Mapping[str, Shape], lean: bool = True) -> Network:
        """A network with shapes only."""
        definition = load_net(self.definition)
        definition.param.force_backward = False
        makers = {spec.param.name: self._adapt(spec) for spec in graph.layer_specs(definition)}

        def make(param: pb.LayerParameter, *rest: Any) -> Layer:
            return (makers.get(param.name) or layer_class(param.type))(param, *rest)

        types: Any = {
            layer.type: make for layer in definition.param.layer if makers[layer.name] is not None
        }
        return Network(
            definition,
            pb.TEST,
            lean=lean,
            allow_python=self.allow_python,
            initialize=False,
            shapes=shapes,
            types=types,
            precision=self.precision,
        )

    def build(self, shapes: Mapping[str, Shape], lean: bool = True) -> Network:
        network = self.outline(shapes, lean)
        _check_crops(network)
        self.weights.rearrange(network)
        self._check_inputs(network, shapes)
        self.weights.fill(network, self.definition.path or "the net", self.is_lenient)
        self.indices = {layer.name: index for index, layer in enumerate(network.layers)}
        self.network = network
        self.weights.release(network)
        return network

    def arrays(self, name: str) -> list[np.ndarray]:
        """Copies of a layer's weights."""
        if name not in self.weights.missing and (layer := self._built_layer(name)) is not None:
            return [np.array(blob.values.read_host(), np.float32) for blob in layer.blobs]
        return [np.array(array) for array in self.weights.of(name)]

    def assign(self, name: str, arrays: Sequence[Any]) -> None:
        try:
            copies = [np.array(array, np.float32) for array in arrays]
        except (TypeError, ValueError):
            raise Error(f"the blobs of layer {name!r} must be a list of arrays.") from None
        if self.network is not None and (layer := self._built_layer(name)) is not None:
            self.weights.replace(self.network, layer, copies)
        else:
            self.weights.arrays[name] = copies
        self.weights.assigned.add(name)

    def warn_of_extras(self, only: str | None = None) -> None:
        for spec in (each for each in self.specs() if only in (None, each.param.name)):
            extras, kind = self.extras.get(spec.param.name), spec.param.type
            if extras and kind not in self.custom and kind in dialect.known_types():
                for sentence in dialect.ignored(spec.param, extras):
                    warn(f"{spec.place}: {sentence}")

    def _filter(self, state: pb.NetState | None, extras: Sequence[Extras]) -> list[Extras]:
        """Apply the layers' rules, and give the extra fields of those left."""
        if state is None:
            state = pb.NetState()
            state.CopyFrom(self.definition.param.state)
            state.phase = pb.TEST
        specs = self.specs()
        filtered = graph.filter_layers(specs, state)
        graph.wire(graph.split_layers(filtered.kept, filtered.removed, lambda _: False).layers)
        kept = {id(spec) for spec in filtered.kept}
        indices = [index for index, spec in enumerate(specs) if id(spec) in kept]
        left = [extras[index] for index in indices if specs[index].param.type != "Input"]
        self.keep_layers(indices)
        for layer in self.definition.param.layer:
            layer.ClearField("include")
            layer.ClearField("exclude")
        return left

    def _declare(self, layer: pb.LayerParameter) -> None:
        if layer.type == "Input":
            self.inputs += layer.top
            shapes = [tuple(shape.dim) for shape in layer.input_param.shape]
            self.declared.update(zip(layer.top, shapes * len(layer.top), strict=False))

    def _number_repeats(self) -> None:
        """Layers of one name get _1, _2 and so on, as in OpenCV. Input layers give way."""
        layers = self.definition.param.layer
        taken = {layer.name for layer in layers}
        repeats: collections.Counter[str] = collections.Counter()
        for layer in sorted(layers, key=lambda layer: layer.type == "Input"):
            written = layer.name
            if repeats[written]:
                while (name := f"{written}_{repeats[written]}") in taken:
                    repeats[written] += 1
                layer.name = name
                taken.add(name)
            repeats[written] += 1

    def _adapt(self, spec: graph.LayerSpec) -> Any:
        """Rewrite a layer to run here, and give what makes it, unless the registry does."""
        layer, extras = spec.param, self.extras.get(spec.param.name, {})
        for entry in layer.param:
            entry.ClearField("name")
        if layer.type in self.custom:
            layer.ClearField("param")
            facts = {"params": custom_params(layer, extras), "weights": self.weights.of(layer.name)}
            return _maker(CustomLayer, user_class=self.custom[layer.type][-1], **facts)
        if not self.is_lenient:
            return None
        try:
            options = dialect.adapt(layer, extras)
        except Error as error:
            raise spec.place.error(error) from None
        self.weights.follow_biases(layer)
        for field in ("loss_weight", "param", "propagate_down"):  # OpenCV does not look at them.
            layer.ClearField(field)
        if layer.type == "Scale" and len(layer.bottom) == 2:
            return _class_in("lenient", layer.type)
        if layer.type in dialect.MODULES and layer.type not in registry:
            return _maker(_class_in(dialect.MODULES[layer.type], layer.type), options=options)
        if layer.type in _VARIANTS and (self.pads_detections or layer.type != "DetectionOutput"):
            return _class_in(_VARIANTS[layer.type], layer.type)
        return None

    def _built_layer(self, name: str) -> Layer | None:
        if self.network is None or name not in self.indices:
            return None
        layer = self.network.layers[self.indices[name]]
        return layer if layer.blobs else None

    def _check_inputs(self, network: Network, shapes: Mapping[str, Shape]) -> None:
        """Blame the inputs where the weights would fit others."""
        if (misfit := self.weights.misfit(network)) is None:
            return
        layer, stored, needed = misfit
        odd = [name for name, shape in shapes.items() if self.declared.get(name) != shape]
        if declared := {name: self.declared[name] for name in odd if name in self.declared}:
            try:
                other = self.weights.misfit(self.outline({**shapes, **declared}))
            except Error:
                return
            if other is not None and other[0].index <= layer.index:
                return
        elif not odd or (stored[:1], stored[2:]) != (needed[:1], needed[2:]):
            return
        given = " and ".join(f"the input {name!r} has the shape {shapes[name]}" for name in odd)
        hint = " and ".join(map(str, declared.values()))
        raise layer.place.error(
            f"{given}, which does not fit: the layer's weights are {stored}, but would have to be "
            f"{needed}.{hint and f' The prototxt declares {hint}.'}"
        )

    def _check_python(self, spec: graph.LayerSpec) -> None:
        python = spec.param.python_param
        allowed = self.allow_python or "Python" in self.custom
        built_in = (python.module, python.layer) in replacements
        if spec.param.type == "Python" and not (allowed or built_in):
            raise spec.place.error(
                f"it would import the Python module {python.module!r} and run its code. If you "
                "trust the model, pass allow_python=True."
            )


def _class_in(module: str, layer_type: str) -> type[Layer]:
    return importlib.import_module(f"{__package__}.{module}").TYPES[layer_type]


def _maker(cls: type[Layer], **attributes: Any) -> Any:
    return functools.partial(_make, cls, attributes)


def _make(cls: type[Layer], attributes: dict[str, Any], *arguments: Any) -> Layer:
    layer = cls(*arguments)
    vars(layer).update(attributes)
    return layer


def _check_crops(network: Network) -> None:
    """Scripts for HED register a centred Crop with OpenCV, where we cannot see it."""
    for node in network.nodes:
        is_crop = node.layer.type == "Crop" and not isinstance(node.layer, CustomLayer)
        if is_crop and not node.layer.param.HasField("crop_param"):
            sizes = zip(node.bottoms[0].dims, node.tops[0].dims, strict=True)
            if any(old - new >= _SUSPICIOUS_CROP for old, new in sizes):
                warn(
                    f"{node.layer.place}: without offsets it keeps the top left corner. If it "
                    "should keep the centre, as in HED, add `crop_param { center: true }`, or "
                    "register your own Crop with caffe.dnn.registerLayer."
                )
                return
