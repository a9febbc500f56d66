"""A net as a picture: a box for each layer, and an arrow for each blob that passes between two."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from recaffe import graph
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import load_net
from recaffe.graph import LayerSpec, Port
from recaffe.net import Network
from recaffe.net.building import has_implied_loss
from recaffe.report import captions
from recaffe.report.concerns import about_gap
from recaffe.report.graphviz import Attributes, Graph, label_text, quoted
from recaffe.report.survey import Shapes, Survey, check_shape_names, choose_state, shape_of
from recaffe.report.text import shape_text
from recaffe.schedule.values import Shape

DIRECTIONS = ("TB", "LR", "BT", "RL")
_INK, _FAINT, _LOSS = quoted("#30343a"), quoted("#555b63"), quoted("#b3261e")
_FONT = quoted("Helvetica,Arial,sans-serif")
_NOTEBOOK_SECONDS = 20


@dataclass(frozen=True)
class Style:
    #: Where the arrows point: one of `DIRECTIONS`.
    direction: str = "TB"
    #: Whether to show the layers that the net inserts.
    splits: bool = False
    label_edges: bool = True
    #: Whether to show each layer's `lr_mult`s.
    multipliers: bool = False


def draw_net(
    source: Any,
    style: Style,
    phase: int | None = None,
    level: int | None = None,
    stages: Iterable[str] = (),
    shapes: Shapes | None = None,
    allow_python: bool = False,
) -> Graph:
    """The net as it is built in one state. A layer that cannot be set up only costs a warning."""
    definition = load_net(source)
    state = choose_state(definition, phase, level, stages)
    survey = Survey(definition, state, shapes or {}, allow_python)
    check_shape_names(shapes or {}, [survey])
    for gap in survey.gaps:
        if gap.is_fault or gap.tops:
            warn(about_gap(gap))
    return draw_network(survey, style)


def draw_definition(source: Any, style: Style, phase: int | None = None) -> Graph:
    """The layers as they are written: of one phase, or all. Any definition will do.

    It has shapes where those layers form a net that can be set up.
    """
    definition = load_net(source)
    specs = graph.layer_specs(definition)
    if phase is not None:
        specs = [spec for spec in specs if _may_be_in(spec.param, phase)]
    try:
        survey = Survey(definition, choose_state(definition, phase, None, ()), {}, False)
        if [spec.place for spec in survey.filtered.kept] == [spec.place for spec in specs]:
            return draw_network(survey, style)
    except Error:
        pass
    return _Drawing(specs, {}, style).graph(definition.param.name)


def draw_network(network: Network, style: Style) -> Graph:
    built = zip(network.splits.layers, network.nodes, strict=True)
    nodes = [node for spec, node in built if style.splits or not spec.inserted]
    shapes = {
        Port(index, slot): shape_of(network, top)
        for index, node in enumerate(nodes)
        for slot, top in enumerate(node.tops)
    }
    specs = network.splits.layers if style.splits else network.filtered.kept
    title = f"{network.name} ({pb.Phase.Name(network.state.phase)})".lstrip()
    return _Drawing(specs, shapes, style).graph(title)


def notebook_svg(network: Network) -> str | None:
    """What `_repr_svg_` answers: without Graphviz nothing, so that the notebook shows the text."""
    drawing = draw_network(network, Style())
    try:
        return drawing.render("svg", _NOTEBOOK_SECONDS).decode()
    except Error as error:
        warn(str(error))
        return None


def _may_be_in(param: pb.LayerParameter, phase: int) -> bool:
    if any(rule == pb.NetStateRule(phase=phase) for rule in param.exclude):  # type: ignore[arg-type]
        return False
    phases = [rule.phase if rule.HasField("phase") else phase for rule in param.include]
    return not phases or phase in phases


def _may_meet(*params: pb.LayerParameter) -> bool:
    return any(all(_may_be_in(param, phase) for param in params) for phase in (pb.TRAIN, pb.TEST))


class _Drawing:
    """Works from names alone, so a bottom may have no writer, or one for each phase."""

    def __init__(
        self, specs: Sequence[LayerSpec], shapes: dict[Port, Shape | None], style: Style
    ) -> None:
        if style.direction not in DIRECTIONS:
            raise Error(f"the direction must be one of {DIRECTIONS}, not {style.direction!r}")
        self.specs = specs
        self.shapes = shapes
        self.style = style
        self.sources = _sources(specs)
        self.readers = Counter(port for layer in self.sources for ports in layer for port in ports)
        #: For each layer, the first layer of its box.
        self.heads: list[int] = []
        for index in range(len(specs)):
            writer = self._folds_into(index)
            self.heads.append(index if writer is None else self.heads[writer])

    def graph(self, title: str) -> Graph:
        result = Graph(
            {
                "rankdir": self.style.direction,
                "label": f"<<b>{label_text(title)}</b>>",
                "labelloc": "t",
                "fontname": _FONT,
                "nodesep": "0.3",
                "ranksep": "0.22" if self.shapes and self.style.label_edges else "0.4",
                "pad": "0.15",
            },
            {"shape": "plain", "fontname": _FONT, "fontsize": "11", "fontcolor": _INK},
            {
                "fontname": _FONT,
                "fontsize": "9",
                "color": _FAINT,
                "fontcolor": _FAINT,
                "arrowsize": "0.7",
            },
        )
        boxes: dict[int, list[LayerSpec]] = {}
        for spec, head in zip(self.specs, self.heads, strict=True):
            boxes.setdefault(head, []).append(spec)
        for head, specs in boxes.items():
            result.nodes[f"layer{head}"] = {"label": captions.box(specs, self.style.multipliers)}
            self._add_bottoms(result, head)
        for index in range(len(self.specs)):
            self._add_ends(result, index)
        return result

    def _folds_into(self, index: int) -> int | None:
        """The layer whose one top this one works on in place, if nothing else uses that top."""
        param = self.specs[index].param
        if len(param.top) != 1 or param.bottom != param.top or len(self.sources[index][0]) != 1:
            return None
        (source,) = self.sources[index][0]
        is_only_use = self.readers[source] == 1 and not self._loss_weight(source)
        return source.layer if is_only_use and len(self._tops(source.layer)) == 1 else None

    def _add_bottoms(self, result: Graph, index: int) -> None:
        for slot, name in enumerate(self.specs[index].param.bottom):
            for source in self.sources[index][slot]:
                head = self.heads[source.layer]
                edge = dict(self._edge_label(_beyond(name, self.specs[head]), source))
                if self.readers[source] == len(self.sources[index]) == 1:
                    edge["weight"] = "8"  # A plain chain stays straight.
                result.edges.append((f"layer{head}", f"layer{index}", edge))
            if not self.sources[index][slot]:
                result.nodes[f"bottom{index}_{slot}"] = _end(name)
                result.edges.append((f"bottom{index}_{slot}", f"layer{index}", {}))

    def _add_ends(self, result: Graph, index: int) -> None:
        """An oval for each top that is an output of the net, or counts in its loss."""
        for slot, name in enumerate(self._tops(index)):
            port = Port(index, slot)
            weight = self._loss_weight(port)
            if weight or not self.readers[port]:
                label = {**self._edge_label(None, port), **({"color": _LOSS} if weight else {})}
                result.nodes[f"top{index}_{slot}"] = _end(name, weight)
                result.edges.append((f"layer{self.heads[index]}", f"top{index}_{slot}", label))

    def _edge_label(self, name: str | None, source: Port) -> Attributes:
        shape = self.shapes.get(source)
        texts = [name, shape and shape_text(shape, "\N{MULTIPLICATION SIGN}")]
        lines = [f'  {label_text(text)}<br align="left"/>' for text in texts if text]
        return {"label": f"<{''.join(lines)}>"} if lines and self.style.label_edges else {}

    def _tops(self, index: int) -> Sequence[str]:
        param = self.specs[index].param
        return param.top or [graph.AUTOMATIC_TOP] * has_implied_loss(param.type)

    def _loss_weight(self, top: Port) -> float:
        param = self.specs[top.layer].param
        weights = param.loss_weight or [float(has_implied_loss(param.type))]
        return weights[top.slot] if top.slot < len(weights) else 0.0


def _sources(specs: Sequence[LayerSpec]) -> list[list[list[Port]]]:
    """For each layer and bottom, the tops that may have written it."""
    writers: dict[str, list[Port]] = {}
    sources = []
    for index, spec in enumerate(specs):
        param = spec.param
        candidates = (writers.get(name, []) for name in param.bottom)
        sources.append(
            [
                [port for port in ports if _may_meet(specs[port.layer].param, param)] or ports
                for ports in candidates
            ]
        )
        for slot, name in enumerate(param.top):
            is_alternative = (param.include or param.exclude) and name not in param.bottom
            others = writers.get(name, []) if is_alternative else []
            writers[name] = [*others, Port(index, slot)]
    return sources


def _beyond(blob: str, writer: LayerSpec) -> str | None:
    """What a blob's name says beyond that of the box it leaves."""
    if writer.inserted:
        return "\N{HORIZONTAL ELLIPSIS}split" + blob.removeprefix(writer.param.name)
    return None if blob == writer.param.name else blob


def _end(name: str, loss_weight: float = 0.0) -> Attributes:
    text = label_text(name)
    if loss_weight:
        text += f'<br/><font point-size="9">loss weight {loss_weight:g}</font>'
    colour = _LOSS if loss_weight else _INK
    return {
        "label": f"<{text}>",
        "shape": "box",
        "style": "rounded",
        "height": "0.3",
        "color": colour,
        "fontcolor": colour,
    }
