"""`explain`: build a net, or a solver's nets, and say what each step of the building did."""

import contextlib
import copy
import io
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from google.protobuf import text_format

from recaffe.blob import checked_shape
from recaffe.errors import CaffeWarning, Error, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import SolverDefinition, load_net, load_solver
from recaffe.formats.files import PathLike, open_input
from recaffe.formats.identify import Kind, identify
from recaffe.formats.paths import is_contents, path_or_contents
from recaffe.layer import registry
from recaffe.net import Network
from recaffe.net.pycaffe import Net, NetSource
from recaffe.report import text
from recaffe.report.concerns import about_gap, concerns
from recaffe.report.facts import Facts, net_facts
from recaffe.report.schedules import describe_schedule
from recaffe.report.survey import Shapes, Survey, check_shape_names, choose_state
from recaffe.solvers import Solver, policies, sources
from recaffe.solvers.fields import check_fields, naming_the_file, warn_about_idle_fields
from recaffe.solvers.nets import advising_on_state
from recaffe.solvers.registry import solver_class
from recaffe.solvers.solver import training_of


class Explanation:
    """What `caffe.explain` found. Print it, or take it in another form."""

    def __init__(self, facts: Facts, networks: Sequence[Network]) -> None:
        self._facts = facts
        self._network, self._net = networks[0], _as_built(networks[0])
        self._gap = next(iter(getattr(networks[0], "gaps", ())), None)
        gaps = (gap for network in networks if isinstance(network, Survey) for gap in network.gaps)
        self._fault = next((gap.error for gap in gaps if gap.is_fault), None)

    def to_text(self, splits: bool = False) -> str:
        """The report. `splits` adds split insertion's bookkeeping for every blob."""
        return text.describe(self._facts, splits)

    def to_schedule(self) -> str:
        """The ops of a forward pass, and a backward one if there is any, before and after the
        passes, with the `cpu` backend's layouts and buffers. Of a solver, the train net's."""
        if self._gap is not None:
            raise Error(f"There is no schedule without every shape: {about_gap(self._gap)}")
        return describe_schedule(self._network)

    def to_dict(self) -> dict[str, Any]:
        """The same as plain values. Of a solver: its train net, with `solver` and `test_nets`."""
        return copy.deepcopy(self._facts)

    def to_json(self) -> str:
        return json.dumps(self._facts, indent=2, allow_nan=False)

    def to_prototxt(self) -> str:
        """The net after upgrading, filtering and splitting. Of a solver, the train net."""
        lines = text_format.MessageToString(self._net, as_utf8=True).split("\n")
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return self.to_text()


def explain(
    source: NetSource | pb.SolverParameter | Net | Solver,
    phase: int | None = None,
    level: int | None = None,
    stages: Iterable[str] | None = None,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    allow_python: bool = False,
) -> Explanation:
    """Show how a net is built: its upgrades, filtered layers, Splits, shapes, costs and schedule.

    `source` is the file, text or message of a net or a solver, a NetSpec, or a built Net or Solver.
    Nothing is allocated, and no weights are needed. Where a database is missing, or a Python
    layer's module may not be imported, the shapes are unknown from there on, unless `shapes` gives
    that layer's tops by name. With a solver, `level` and `stages` are for the train net.
    """
    if phase not in (None, pb.TRAIN, pb.TEST):
        raise Error(f"the phase must be caffe.TRAIN or caffe.TEST, not {phase!r}")
    stages = [stages] if isinstance(stages, str) else list(stages or ())
    shapes = {name: checked_shape(dims) for name, dims in (shapes or {}).items()}
    if isinstance(source, Net | Solver):
        if phase is not None or level is not None or stages or shapes:
            raise Error("A built net keeps its state and shapes. To change them, give its file.")
        return _explain_built(source)
    source = path_or_contents(source)
    if not _is_solver(source):
        result = explain_net(source, phase, level, stages, shapes, allow_python)
    elif phase is None:
        result = explain_solver(source, level, stages, shapes, allow_python)
    else:
        raise Error("A solver chooses the phases of its nets. Leave the phase out.")
    raise_fault(result)
    return result


def raise_fault(explanation: Explanation) -> None:
    """Raise the first error in the definitions at which the building went on regardless."""
    if explanation._fault is not None:
        raise explanation._fault


def explain_net(
    source: Any,
    phase: int | None,
    level: int | None,
    stages: Iterable[str],
    shapes: Shapes,
    allow_python: bool,
    precision: str = "float32",
) -> Explanation:
    with _recorded_warnings() as heard:
        definition = load_net(
            source.to_proto() if hasattr(source, "to_proto") else source, registry
        )
        state = choose_state(definition, phase, level, stages)
        survey = Survey(definition, state, shapes, allow_python, precision)
    check_shape_names(shapes, [survey])
    return Explanation(_facts(survey, heard, gets_weights=False), [survey])


def explain_solver(
    source: Any,
    level: int | None,
    stages: Iterable[str],
    shapes: Shapes,
    allow_python: bool,
    precision: str = "float32",
) -> Explanation:
    with _recorded_warnings() as heard:
        solver = load_solver(source)
        param = solver.param
        if level is not None:
            param.train_state.level = level
        param.train_state.stage.extend(stages)
        with naming_the_file(solver):
            solver_class(param.type)
            sources.check_sources(param)
            check_fields(param)
        warn_about_idle_fields(solver)
        origins = _origins(solver)
    surveys, nets = [], []
    for index, origin in enumerate(origins, -1):
        definition = origin.definition
        advice = contextlib.nullcontext() if index < 0 else advising_on_state(index, origin, param)
        with _recorded_warnings() as heard_in_net, advice:
            state = definition.param.state
            surveys.append(Survey(definition, state, shapes, allow_python, precision))
        gets_weights = bool(param.weights) or origin is not origins[0]
        nets.append(_facts(surveys[-1], heard_in_net, gets_weights))
    check_shape_names(shapes, surveys)
    return Explanation(_solver_facts(solver, param.type, origins, nets, heard), surveys)


def _explain_built(built: Net | Solver) -> Explanation:
    if isinstance(built, Net):
        return Explanation(_facts(built._network, [], gets_weights=True), [built._network])
    networks = [net._network for net in (built.net, *built.test_nets)]
    nets = [_facts(network, [], gets_weights=True) for network in networks]
    definition = training_of(built).state.definition
    with _recorded_warnings() as heard:
        origins = _origins(definition)
    return Explanation(_solver_facts(definition, built.type, origins, nets, heard), networks)


def _origins(solver: SolverDefinition) -> list[sources.NetSource]:
    return [sources.find_train_net(solver), *sources.find_test_nets(solver)]


def _facts(network: Network, heard: list[str], gets_weights: bool) -> Facts:
    return {**net_facts(network), "warnings": [*heard, *concerns(network, gets_weights)]}


def _solver_facts(
    solver: SolverDefinition,
    solver_type: str,
    origins: list[sources.NetSource],
    nets: list[Facts],
    heard: list[str],
) -> Facts:
    param = solver.param
    for net, origin in zip(nets, origins, strict=True):
        net["source"] = {"field": origin.field, "file": origin.file}
    for net, batches in zip(nets[1:], param.test_iter, strict=False):
        net["test_iter"] = batches
    try:
        policies.check_policy(param)
    except Error as error:
        heard = [*heard, f"The first step would fail: {error}"]
    facts = {
        "path": solver.path,
        "type": solver_type,
        "upgrades": list(solver.upgrades),
        "test_interval": param.test_interval,
        "weights": list(param.weights),
        "asks_for_gpu": param.HasField("solver_mode") and param.solver_mode == param.GPU,
        "warnings": heard,
    }
    return {"solver": facts, **nets[0], "test_nets": nets[1:]}


def _as_built(network: Network) -> pb.NetParameter:
    """The rules have been applied, so they are dropped: the result is one net in every state."""
    net = pb.NetParameter()
    net.CopyFrom(network.definition.param)
    net.state.CopyFrom(network.state)
    del net.layer[:]
    net.layer.extend(spec.param for spec in network.splits.layers)
    for layer in net.layer:
        del layer.include[:], layer.exclude[:]
    return net


def _is_solver(source: object) -> bool:
    if isinstance(source, str | bytes) and is_contents(source):
        content = source if isinstance(source, bytes) else source.encode(errors="replace")
        return identify(io.BytesIO(content)) is Kind.SOLVER
    if isinstance(source, str | os.PathLike):
        return _kind_of(source) is Kind.SOLVER
    return getattr(getattr(source, "DESCRIPTOR", None), "name", "") == "SolverParameter"


def _kind_of(path: PathLike) -> Kind:
    with open_input(path) as file:
        return identify(file) if file.seekable() else Kind.UNKNOWN


@contextlib.contextmanager
def _recorded_warnings() -> Iterator[list[str]]:
    """Gather our warnings, each once. Those of other code are issued as usual."""
    heard: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", CaffeWarning)
        show_others = warnings.showwarning

        def record(message: Warning | str, category: type[Warning], *where: Any) -> None:
            if not issubclass(category, CaffeWarning):
                show_others(message, category, *where)
            elif str(message) not in heard:
                heard.append(str(message))

        warnings.showwarning = record  # type: ignore[assignment]
        yield heard
