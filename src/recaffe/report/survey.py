"""Building a net only to look at it: no memory, no weights, and no stop at a layer that fails."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence

from recaffe import graph, log
from recaffe.backends import get_backend
from recaffe.blob import Blob
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition
from recaffe.layer import Blobs, Count, Layer, Reads, registry
from recaffe.layers.data_files import FileData, Hdf5Data
from recaffe.net import Network, building
from recaffe.net.node import Node
from recaffe.schedule.values import Shape
from recaffe.settings import settings

Shapes = Mapping[str, Sequence[int]]


class Placeholder(Layer):
    """Holds the place of a layer that could not be set up."""

    bottom_count = Count(0, None)
    top_count = Count(0, None)
    in_place = True
    backward_reads = Reads.NOTHING

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        """Its tops keep the shapes that the caller gave, if any."""

    def param_specs(self) -> Sequence[pb.ParamSpec]:
        return ()


class _LossPlaceholder(Placeholder):
    is_loss = True


@dataclasses.dataclass(frozen=True)
class Gap:
    """A layer that could not be set up, or an input without a shape."""

    error: Error
    #: Its tops of unknown shape, which the caller can supply.
    tops: list[str]
    #: False if data or a Python module is only not at hand; True if the definition is wrong.
    is_fault: bool


class Survey(Network):
    """A lean `Network` that is never initialised, and goes on where a layer cannot be set up.

    That layer, and each that reads a top of unknown shape, is replaced by a `Placeholder`.
    `shapes` may name the tops of layers without bottoms, and of Python layers.
    """

    def __init__(
        self,
        definition: NetDefinition,
        state: pb.NetState,
        shapes: Shapes,
        allow_python: bool,
        precision: str = "float32",
    ) -> None:
        self.gaps: list[Gap] = []
        self.unshaped: set[Blob] = set()
        #: The names for which `shapes` could be of use.
        self.shapeable: set[str] = set()
        strangers = {layer.type for layer in definition.param.layer} - set(registry)
        with _leaving_no_trace():
            super().__init__(
                definition,
                state=state,
                lean=True,
                precision=precision,
                backend=get_backend("reference"),
                allow_python=allow_python,
                initialize=False,
                shapes=shapes,
                types=dict.fromkeys(strangers, Placeholder),
            )
        #: Why the net could not run here, if it is too big.
        self.too_big: Error | None = None
        try:
            self.check_memory()
        except Error as error:
            self.too_big = error

    def _build_node(self, index: int, shapes: Shapes, types: Mapping[str, type[Layer]]) -> Node:
        spec = self.splits.layers[index]
        param = spec.param
        bottoms = [self.blobs[blob] for blob in self.wiring.bottoms[index]]
        tops = [self.blobs[blob] for blob in self.wiring.tops[index]]
        takes_shapes = not bottoms or param.type == "Python"
        given = {name: shapes[name] for name in param.top if takes_shapes and name in shapes}
        self.shapeable.update(param.top if takes_shapes else ())

        node, error = None, None
        if self.unshaped.isdisjoint(bottoms):
            try:
                node = super()._build_node(index, {}, {})
            except Error as failure:
                error = failure
        if node is None:
            node = self._placeholder(index, bottoms, tops)
            self.unshaped.update(top for top in tops if top not in bottoms)
            given = _labels(param, given) | given
        elif param.type == "Input" and not param.input_param.shape:
            self.unshaped.update(tops)
            error = spec.place.error("it has no shape.")

        for name, top in zip(param.top, tops, strict=False):
            if name in given and (not bottoms or top in self.unshaped):
                top.reshape(*given[name])
                self.unshaped.discard(top)
                node.shapes_given = True
        node.accept_shapes()
        if error is not None:
            pairs = zip(param.top, tops, strict=False)
            missing = [name for name, top in pairs if top in self.unshaped]
            if missing or isinstance(node.layer, Placeholder):
                self.gaps.append(Gap(error, missing, not self._is_only_absent(node)))
        return node

    def _placeholder(self, index: int, bottoms: list[Blob], tops: list[Blob]) -> Node:
        spec = self.splits.layers[index]
        cls = _LossPlaceholder if building.has_implied_loss(spec.param.type) else Placeholder
        node = Node(cls(spec.param, self.context, spec.place, index), bottoms, tops)
        building.set_up(node, {})
        return node

    def _is_only_absent(self, node: Node) -> bool:
        if node.layer.type == "Python":
            return not self.context.allow_python
        return _reads_files(node.layer.type) or not isinstance(node.layer, Placeholder)


def shape_of(network: Network, blob: Blob) -> Shape | None:
    """The shape of one of a net's blobs, if it is known."""
    return None if isinstance(network, Survey) and blob in network.unshaped else blob.dims


def check_shape_names(shapes: Shapes, surveys: Iterable[Survey]) -> None:
    """Raise if a shape was given that none of the nets could take."""
    known = sorted({name for survey in surveys for name in survey.shapeable})
    for name in shapes:
        if name not in known:
            raise Error(
                f"A shape is given for {name!r}, which is not the top of an input, data or Python "
                f"layer.{did_you_mean(name, known)} Those are: {', '.join(map(repr, known))}."
            )


def choose_state(
    definition: NetDefinition, phase: int | None, level: int | None, stages: Iterable[str]
) -> pb.NetState:
    """The definition's state with the caller's changes, made as `caffe.Net` makes them.

    If neither names a phase it is TEST, or TRAIN for a net that lacks a bottom in TEST.
    """
    state = pb.NetState()
    state.CopyFrom(definition.param.state)
    state.stage.extend(stages)
    state.level = level or 0
    if phase is not None:
        state.phase = phase  # type: ignore[assignment]
    elif not state.HasField("phase"):
        for state.phase in (pb.TEST, pb.TRAIN, pb.TEST):
            with contextlib.suppress(Error):
                kept = graph.filter_layers(graph.layer_specs(definition), state).kept
                if graph.split_layers(kept).layers:
                    break
    return state


def _reads_files(layer_type: str) -> bool:
    return issubclass(registry.get(layer_type, Layer), FileData)


def _labels(param: pb.LayerParameter, given: Shapes) -> dict[str, Sequence[int]]:
    """The labels that go with the data, where the layer's type or the top's name says so."""
    if param.bottom or not param.top or param.top[0] not in given:
        return {}
    has_labels = _reads_files(param.type) and not issubclass(registry[param.type], Hdf5Data)
    layer, data = registry.get(param.type), given[param.top[0]]
    shape = (
        layer.likely_label_shape(param, data) if layer and issubclass(layer, FileData) else data[:1]
    )
    return {name: shape for name in param.top if has_labels or name == "label"}


@contextlib.contextmanager
def _leaving_no_trace() -> Iterator[None]:
    """Log no set-up, and draw no seed: the nets built afterwards get the weights they would."""
    seeds, settings.seeds = settings.seeds, None
    try:
        with log.shown(log.WARNING if log.enabled(log.WARNING) else log.QUIET):
            yield
    finally:
        settings.seeds = seeds
