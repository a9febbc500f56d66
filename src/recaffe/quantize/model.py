"""The net that is being calibrated, restated so that each value has a name of its own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import recaffe.layers  # noqa: F401 (registers the built-in layers)
from recaffe import graph, log
from recaffe.errors import Error, Place
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, load_net
from recaffe.formats.files import PathLike
from recaffe.formats.weights import StoredBlob, StoredLayer
from recaffe.layer import layer_class, registry
from recaffe.layers.convolution import Convolution
from recaffe.layers.inner_product import InnerProduct
from recaffe.layers.recurrent import Recurrent
from recaffe.net import Network
from recaffe.net.building import has_implied_loss
from recaffe.net.int8 import rounds_weights
from recaffe.precision import FLOAT32, INT8
from recaffe.schedule.values import Shape

Arrays = dict[str, np.ndarray]
_DECIDERS = (
    *("Accuracy", "DetectionEvaluate", "SegAccuracy"),
    *("ArgMax", "BoxAnnotatorOHEM", "Filter", "Proposal"),
    *("DetectionOutput", "YoloDetectionOutput", "Yolov3DetectionOutput"),
)


@dataclass(eq=False)
class Step:
    """A layer of the TEST phase. In `param`, no top has the name of an earlier blob."""

    param: pb.LayerParameter
    place: Place
    #: The same layer in the definition that will be written. A copy that we insert has none.
    written: pb.LayerParameter | None = None

    @property
    def is_product(self) -> bool:
        kind = registry.get(self.param.type)
        return kind is not None and issubclass(kind, Convolution | InnerProduct)

    @property
    def decides(self) -> bool:
        """Whether a small change in its bottoms may give other rows, or says little of them."""
        kind, python = self.param.type, self.param.python_param
        is_proposal = kind == "Python" and python.layer == "ProposalLayer"
        return is_proposal or kind in _DECIDERS or has_implied_loss(kind)

    @property
    def reads(self) -> Sequence[str]:
        """The bottoms whose values matter to it."""
        return () if self.param.type == "PriorBox" else self.param.bottom


#: The `int8_param` of each step that has one.
Plan = dict[Step, pb.Int8Parameter]


class Model:
    """Builds the parts of a net that are asked for, in float32 or by a plan, with its weights.

    The error is measured at `outputs`. A layer that `decides` is left out of every comparison: its
    bottoms count as outputs, and its tops in float32 as further inputs, the `decisions`.
    """

    def __init__(
        self, prototxt: Any, caffemodel: PathLike, level: int | None, stages: Sequence[str]
    ) -> None:
        source = prototxt.to_proto() if hasattr(prototxt, "to_proto") else prototxt
        self.definition = load_net(source, registry)
        self.subject = self.definition.path or "the net"
        self.caffemodel = caffemodel
        self._state = pb.NetState()
        self._state.CopyFrom(self.definition.param.state)
        self._state.phase, self._state.level = pb.TEST, level or 0
        self._state.stage.extend([stages] if isinstance(stages, str) else stages)
        filtered = graph.filter_layers(graph.layer_specs(self.definition), self._state)
        graph.wire(graph.split_layers(filtered.kept, filtered.removed).layers)  # for their errors
        #: For each blob, its name in the prototxt.
        self.written_names: dict[str, str] = {}
        self.all_steps = self._renamed(filtered.kept)

        self.sources = _sources(self.all_steps)
        #: The tops of Input and data layers, with their shapes where the prototxt gives them.
        self.fed = {name: shape for step in self.sources for name, shape in _shapes(step).items()}
        self.outputs = _measured(self.all_steps)
        if not self.outputs:
            raise Error(
                f"{self.subject} has no Convolution or InnerProduct that leads to an output, so "
                "int8 has nothing to do."
            )
        chosen = [name for step in self.all_steps if step.decides for name in step.param.top]
        self.steps = self._needed(self.outputs, {*self.fed, *chosen})
        self.decisions = [name for name in chosen if name in _bottoms(self.steps)]
        self._whole = self._needed([*self.outputs, *self.decisions], self.fed)
        #: Those of `fed` that a sample must have.
        self.inputs = [name for name in self.fed if name in _bottoms(self._whole)]
        if not self.inputs:
            raise Error(f"{self.subject} has no Input or data layer to give samples to.")
        self._weights: dict[Step, StoredLayer] = {}

    def data_net(self) -> Network:
        """The data layers alone."""
        steps = [step for step in self.sources if set(step.param.top) & set(self.inputs)]
        if any(step.param.type in ("Input", "MemoryData") for step in steps):
            raise Error(
                f"there are no samples, and {self.subject} has no data layer to read them from. "
                "Give some typical inputs: `samples` to caffe.quantize, or -images to the command."
            )
        return self._build(steps, {}, {}, lean=False)[0]

    def load(self, sample: Arrays) -> "Part":
        """Read the weights. Returns the net from `inputs` to `outputs` and `decisions`."""
        shapes = {name: self.fed[name] or sample[name].shape for name in self.inputs}
        network, indices = self._build(self._whole, shapes, {}, lean=True, weights=self.caffemodel)
        network.keep(self.decisions)
        for step, index in indices.items():
            layer = network.layers[index]
            blobs = [StoredBlob(blob.values.read_host()) for blob in layer.blobs]
            if not all(np.isfinite(blob.data).all() for blob in blobs):
                raise step.place.error(f"its weights in {self.caffemodel} hold NaN or infinity.")
            self._weights[step] = StoredLayer(layer.name, layer.type, blobs)
        return Part(network, indices)

    def part(self, sample: Arrays, plan: Plan | None = None, lean: bool = False) -> "Part":
        """The net from `inputs` and `decisions` to `outputs`."""
        shapes = {name: array.shape for name, array in sample.items()}
        weights = [self._weights[step] for step in self.steps]
        network, indices = self._build(self.steps, shapes, plan or {}, lean, weights)
        network.keep(self.outputs)
        return Part(network, indices)

    def _build(
        self,
        steps: Sequence[Step],
        shapes: Mapping[str, Shape],
        plan: Plan,
        lean: bool,
        weights: Any = (),
    ) -> tuple[Network, dict[Step, int]]:
        param = pb.NetParameter(name=self.definition.param.name)
        for name, shape in shapes.items():
            param.layer.add(name=name, type="Input", top=[name]).input_param.shape.add(dim=shape)
        for step in steps:
            param.layer.append(step.param)
            if step in plan:
                param.layer[-1].int8_param.CopyFrom(plan[step])
        lines = [None] * len(shapes) + [step.place.line for step in steps]
        definition = NetDefinition(param, self.definition.path, lines)
        options: Any = {"state": self._state, "lean": lean, "precision": INT8 if plan else FLOAT32}
        with log.shown(log.WARNING if log.enabled(log.WARNING) else log.QUIET):
            network = Network(definition, initialize=False, **options)
            network.initialize(*([] if weights == () else [weights]))
        indices = [index for index, spec in enumerate(network.splits.layers) if not spec.inserted]
        return network, dict(zip(steps, indices[len(shapes) :], strict=True))

    def _renamed(self, specs: Sequence[graph.LayerSpec]) -> list[Step]:
        steps: list[Step] = []
        latest: dict[str, str] = {}
        taken = {name for spec in specs for name in spec.param.top}
        for spec in specs:
            param = pb.LayerParameter()
            param.CopyFrom(spec.param)
            for name in ("int8_param", "loss_weight", "include", "exclude"):
                param.ClearField(name)  # type: ignore[arg-type]
            param.bottom[:] = [latest[name] for name in param.bottom]
            for slot, name in enumerate(spec.param.top):
                if name in latest:
                    new = f"{name} after {param.name}"
                    while new in taken:
                        new += "'"
                    taken.add(new)
                    param.top[slot] = new
                    if param.type == "Python" or layer_class(param.type).keeps_blobs:
                        # The user's code may rely on working in place.
                        copy = pb.LayerParameter(name=new, type="Identity", top=[new])
                        copy.bottom.append(param.bottom[slot])
                        steps.append(Step(copy, spec.place))
                        param.bottom[slot] = new
                latest[name] = param.top[slot]
                self.written_names[latest[name]] = name
            steps.append(Step(param, spec.place, spec.param))
        return steps

    def _needed(self, wanted: Iterable[str], given: Collection[str]) -> list[Step]:
        """The steps that compute some blobs from others."""
        missing, steps = set(wanted).difference(given), []
        for step in reversed(self.all_steps):
            if missing.intersection(step.param.top):
                steps.append(step)
                missing.update(name for name in step.param.bottom if name not in given)
        return steps[::-1]


class Part:
    """A built net, with the place of each step among its layers."""

    def __init__(self, network: Network, indices: dict[Step, int]) -> None:
        self.network, self.indices = network, indices
        self.blobs = dict(zip(network.blob_names, network.blobs, strict=True))

    def __getitem__(self, name: str) -> np.ndarray:
        """A view, which the next pass overwrites."""
        return self.blobs[name].values.read_host()

    def __setitem__(self, name: str, array: np.ndarray) -> None:
        self.blobs[name].reshape(array.shape)
        self.blobs[name].values.assign_host(array)

    def run(self, arrays: Arrays, start: int = 0, end: int | None = None) -> None:
        """Run some layers on these blobs. A recurrent one remembers no earlier sample."""
        for name, array in arrays.items():
            self[name] = array
        for layer in self.network.layers[start : None if end is None else end + 1]:
            for state in layer.carried if isinstance(layer, Recurrent) else ():
                state.clear()
        self.network.forward(start, end)

    def channel_axis(self, step: Step) -> int:
        """In the top of a product."""
        node = self.network.nodes[self.indices[step]]
        return (
            node.layer.axis if isinstance(node.layer, Convolution) else len(node.tops[0].dims) - 1
        )

    def can_round(self, step: Step) -> bool:
        """Whether it is a product that the engine computes in int8."""
        return rounds_weights(self.network.layers[self.indices[step]])


def _bottoms(steps: Iterable[Step]) -> set[str]:
    return {name for step in steps for name in step.param.bottom}


def _sources(steps: Sequence[Step]) -> list[Step]:
    """Beside another source, a DummyData layer holds constants."""
    sources = [step for step in steps if not step.param.bottom and step.param.type != "Parameter"]
    return [step for step in sources if step.param.type != "DummyData"] or sources


def _shapes(step: Step) -> dict[str, Shape | None]:
    tops = step.param.top
    shapes = [tuple(shape.dim) for shape in step.param.input_param.shape] * len(tops)
    return dict.fromkeys(tops) | dict(zip(tops, shapes, strict=False))


def _measured(steps: Sequence[Step]) -> list[str]:
    """The outputs, and the bottoms of layers that decide, as far as a product changes them."""
    changed: dict[str, None] = {}
    for step in steps:
        if step.is_product or (not step.decides and any(name in changed for name in step.reads)):
            changed.update(dict.fromkeys(step.param.top))
    ends = [step for step in steps if step.decides or step.param.type == "HDF5Output"]
    inner = {name for step in steps for name in step.param.bottom if name not in step.param.top}
    inner -= _bottoms(ends)
    return [name for name in changed if name not in inner]
