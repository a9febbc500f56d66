"""The net that is being exported, and the options that change it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from recaffe.blob import checked_shape
from recaffe.dnn.custom import custom_classes
from recaffe.dnn.model import Model
from recaffe.dnn.net import Net
from recaffe.dnn.numbering import Numbering, Top
from recaffe.errors import Error, did_you_mean, printable
from recaffe.export import loading
from recaffe.export.cutting import Flow, cut
from recaffe.export.registered import replace_registered
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import PathLike
from recaffe.formats.paths import AnyPath, path_or_contents
from recaffe.graph import Port
from recaffe.layer import registry
from recaffe.layers.python import replacements
from recaffe.layers.recurrent import Recurrent
from recaffe.net import Network
from recaffe.precision import FLOAT32, INT8
from recaffe.schedule.values import Shape


class Source:
    """A definition in the TEST phase, with its weights, its outputs and the shapes of its inputs.

    `for_opencv` reads the net as OpenCV does, and gives it OpenCV's outputs under OpenCV's names.
    """

    def __init__(
        self,
        model: Any,
        weights: AnyPath | None,
        shapes: Mapping[str, Sequence[int]],
        level: int | None,
        stages: Sequence[str],
        allow_python: bool,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        for_opencv: bool = False,
    ) -> None:
        model, weights = path_or_contents(model), path_or_contents(weights)
        inputs, outputs = ([x] if isinstance(x, str) else list(x or ()) for x in (inputs, outputs))
        self.weights: Any = weights
        self.for_opencv = for_opencv
        #: The net behind a `caffe.Net`, if that is what was given.
        trained: Network | None = getattr(model, "_network", None)
        is_read, refusal = isinstance(model, Net), None
        if (is_read or trained is not None) and weights is not None:
            raise Error("a Net is exported with its own weights, so pass None for `weights`.")
        if is_read:
            if level is not None or stages:
                raise Error(
                    "a net of caffe.dnn has chosen its layers, and takes no level or stage."
                )
            self.model, known = model._passes.copy_of_model(), model._passes.shapes()
        elif trained is not None:
            self.model, known = loading.from_network(trained, level, stages), input_shapes(trained)
        else:
            tolerant = bool(for_opencv or inputs or outputs or custom_classes)
            self.model, refusal = loading.from_files(model, weights, level, stages, tolerant)
            known = self.model.declared
        self.model.allow_python, self.model.pads_detections = allow_python, for_opencv
        self.model.is_lenient = is_read or for_opencv
        is_int8 = self.model.precision == INT8 or not (is_read or trained is not None)
        self.model.precision = FLOAT32
        self.shapes = known | {name: checked_shape(shape) for name, shape in shapes.items()}
        if not self.model.layers:
            raise Error(f"{self.model.definition.path or 'the net'} has no layers to export.")

        #: The outputs by name, in order. Unless the net has been cut, Caffe's own come first.
        self.outputs = self._choose(inputs, outputs)
        for name in shapes.keys() - {*self.model.inputs, *known}:
            raise Error(f"the net has no input {name!r}.{did_you_mean(name, self.model.inputs)}")
        self.shapes = {name: self.shapes[name] for name in self.model.inputs if name in self.shapes}
        _check_layers(self.model, self.shapes)
        replace_registered(self.model, self.shapes)
        if refusal is not None and for_opencv:
            self.model.warn_of_extras()
        elif refusal is not None and not all(map(self._is_caffes, self.model.layers)):
            raise refusal
        if trained is not None:
            loading.require_trained(trained, self.model)
        # A prototxt with ranges is exported in int8, and a net only if it computes so.
        if is_int8 and any(layer.int8_param.range for layer in self.model.layers):
            self.model.precision = INT8

    def refuse_to_overwrite(self, output: PathLike) -> None:
        for given in (self.model.definition.path, self.weights):
            if isinstance(given, str | os.PathLike) and _same_file(given, output):
                raise Error(f"the output would overwrite {printable(str(given))}. Name another.")

    def require_contents(self) -> None:
        for name, shape in self.shapes.items():
            if 0 in shape:
                raise Error(f"the input {name!r} is empty: {shape}. Give the shape option.")

    def outline(self) -> Network:
        """The net with shapes only."""
        return self.model.outline(self.shapes, lean=False)

    def build(self) -> Network:
        """The net with its weights."""
        network = self.model.build(self.shapes, lean=False)
        self.model.weights.require(network.layers)
        return network

    def output_ports(self, network: Network) -> list[tuple[str, Port]]:
        """Each output's name, and its top in a network that `build` has made."""
        indices = self.model.indices
        ports: dict[int, Port] = {}
        for index, tops in enumerate(network.wiring.tops):
            ports.update((blob, Port(index, slot)) for slot, blob in enumerate(tops))
        own = () if self.is_cut else network.outputs
        chosen = [(name, Port(indices[top[0]], top[1])) for name, top in self.outputs.items()]
        return [(network.blob_names[blob], ports[blob]) for blob in own] + chosen

    def opencv_names(self) -> dict[str, Port]:
        """The tops that OpenCV 4's `forward` gives, by the name that it takes. After `build`."""
        numbering, flow = Numbering(self.model), Flow(self.model)
        tops = {
            entry.name: flow.behind(numbering.top((number, 0)))
            for number, entry in enumerate(numbering.entries)
            if number and entry.slots and not entry.is_step
        }
        return {name: Port(self.model.indices[top[0]], top[1]) for name, top in tops.items()}

    def expose_state(self) -> None:
        """Make each hidden state `s` of a layer `L` the input `L_s0` and the output `L_sT`."""
        layers = {layer.name: layer for layer in self.model.definition.param.layer}
        feed = pb.LayerParameter(name="states", type="Input")
        while feed.name in layers:
            feed.name += "_"
        for layer in self.outline().layers:
            if not isinstance(layer, Recurrent) or layer.exposed:
                continue
            param = layers[layer.name]
            param.recurrent_param.expose_hidden = True
            for state in layer.state_names:
                feed.top.append(f"{layer.name}_{state}0")
                feed.input_param.shape.add(dim=[1, layer.streams, layer.size])
                param.bottom.append(feed.top[-1])
                param.top.append(f"{layer.name}_{state}T")
                if self.is_cut:
                    self.outputs[param.top[-1]] = layer.name, len(param.top) - 1
        if feed.top:
            position = next(i for i, each in enumerate(layers.values()) if each.type != "Input")
            self.model.insert_layer(position, feed)

    @property
    def name(self) -> str:
        definition = self.model.definition
        return definition.param.name or os.path.basename(definition.path or "net")

    def _choose(self, inputs: list[str], outputs: list[str]) -> dict[str, Top]:
        """Find the outputs, and cut the model if that is called for."""
        flow, numbering = Flow(self.model), Numbering(self.model)
        for names in (inputs, outputs):
            if len(set(names)) < len(names) or not all(names):
                raise Error(f"the names in {names} must differ, and none may be empty.")
        starts = {name: flow.inputs.get(name) or flow.find(name) for name in inputs}
        self.is_cut = bool(inputs or outputs or self.model.is_lenient)
        if not self.is_cut:
            return flow.silenced()
        if self.for_opencv:
            *others, last = (numbering.entries[each].name for each in numbering.unconnected())
            pins = {name: numbering.pin(name) for name in outputs or [last, *others]}
            ends = {name: flow.behind(numbering.top(pin)) for name, pin in pins.items()}
            ends = {name or flow.blob(top): top for name, top in ends.items()}
        elif outputs:
            ends = {name: flow.find(name) for name in outputs}
        else:
            ends = {n: top for n, top in flow.unread().items() if top not in flow.inputs.values()}
            ends |= flow.silenced()
        if starts and not outputs:
            ends = {n: top for n, top in ends.items() if flow.needed([top]) & {*starts.values()}}
        for top in set(starts.values()) - set(flow.inputs.values()):
            self.shapes[flow.blob(top)] = self._shape_of(top, flow)
        return cut(self.model, starts, ends)

    def _shape_of(self, top: Top, flow: Flow) -> Shape:
        """That which was given for its blob, or else that which the layers before it make."""
        if (name := flow.blob(top)) in self.shapes and name not in flow.inputs:
            return self.shapes[name]
        head = self.model.unbuilt()
        cut(head, {}, {name: top})
        try:
            _check_layers(head, self.shapes)
        except Error as error:
            raise Error(f"{name!r} needs a shape from the shape option, because {error}") from None
        nodes = head.outline({key: self.shapes[key] for key in head.inputs}).nodes
        return next(node for node in nodes if node.layer.name == top[0]).tops[top[1]].dims

    def _is_caffes(self, layer: pb.LayerParameter) -> bool:
        return layer.type in registry and not self.model.extras.get(layer.name)


def _check_layers(model: Model, shapes: Mapping[str, Shape]) -> None:
    """Refuse early what would otherwise fail for a reason that is beside the point."""
    foreign = [spec for spec in model.specs() if _needs_python(model, spec.param)]
    if foreign:
        others = ", ".join(repr(spec.param.name) for spec in foreign[1:])
        advice = f"Remove the layer{others and f', and also {others}'}."
        raise foreign[0].place.error(f"Python code cannot be exported. {advice}")
    for spec in model.specs():
        param = spec.param
        if param.type == "Input":
            for name in (name for name in param.top if name not in shapes):
                raise spec.place.error(
                    f"the input {name!r} has no shape. Give it one, in the prototxt or with the "
                    "shape option."
                )
        elif not param.bottom and param.type.endswith("Data") and param.type != "DummyData":
            raise spec.place.error(
                "a layer that supplies data cannot be exported. Export the deploy prototxt, "
                "which has an Input layer in its place."
            )
    if not model.inputs:
        raise Error(f"{model.definition.path or 'the net'} has no Input layer to export.")


def _needs_python(model: Model, layer: pb.LayerParameter) -> bool:
    """Whether it names a module that may not be imported, and that nothing stands in for."""
    has_stand_in = (layer.python_param.module, layer.python_param.layer) in replacements
    return layer.type == "Python" and not (
        model.allow_python or has_stand_in or "Python" in model.custom
    )


def _same_file(first: PathLike, second: PathLike) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def input_shapes(network: Network) -> dict[str, Shape]:
    return {network.blob_names[index]: network.blobs[index].dims for index in network.inputs}
