"""Where a solver's nets come from, and the state each is built in. Builds and allocates nothing."""

from dataclasses import dataclass

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import NetDefinition, SolverDefinition, load_net
from recaffe.formats.files import resolve
from recaffe.layer import registry as layer_types

_SHARED_FIELDS = ("net", "net_param")
TRAIN_FIELDS = (*_SHARED_FIELDS, "train_net", "train_net_param")


@dataclass(frozen=True)
class NetSource:
    """One of a solver's nets. `definition.param.state` is the state to build it in."""

    #: The solver field that gave it.
    field: str
    #: The file's name as the solver gives it, or None for an inline net.
    file: str | None
    definition: NetDefinition

    def __str__(self) -> str:
        return self.field if self.file is None else f"{self.field} file: {self.file}"


def check_sources(param: pb.SolverParameter) -> None:
    """Raise unless there is one train net, and `test_iter` and `test_state` fit the test nets."""
    given = _train_fields(param)
    if not given:
        raise Error(f"No train net. Name one with one of the fields {', '.join(TRAIN_FIELDS)}.")
    if len(given) > 1:
        raise Error(f"Both {given[0]} and {given[1]} give a train net. Keep one.")
    named, count = len(param.test_net_param) + len(param.test_net), len(param.test_iter)
    if count < named:
        raise Error(f"Each test net needs a test_iter: there are {named} nets but {count} of them.")
    # Caffe's first solvers, and C3D's, have a test_iter even when they never test.
    if count > named and param.test_interval and given[0] not in _SHARED_FIELDS:
        raise Error(
            f"There are {count} test_iter values but {named} test nets. Add a test_net, remove a "
            f"test_iter, or test with the same net by renaming {given[0]} to "
            f"{given[0].removeprefix('train_')}."
        )
    if len(param.test_state) not in (0, count):
        raise Error(
            f"Give no test_state, or one for each test net: there are {count} nets but "
            f"{len(param.test_state)} of them."
        )


def find_train_net(solver: SolverDefinition) -> NetSource:
    (field,) = _train_fields(solver.param)
    return _load(solver, field, 0, pb.TRAIN, solver.param.train_state)


def find_test_nets(solver: SolverDefinition) -> list[NetSource]:
    """Inline nets, then files, then the shared net once for each `test_iter` that is left."""
    param = solver.param
    fields = [("test_net_param", index) for index in range(len(param.test_net_param))]
    fields += [("test_net", index) for index in range(len(param.test_net))]
    if (shared := _train_fields(param)[0]) in _SHARED_FIELDS:
        fields += [(shared, 0)] * (len(param.test_iter) - len(fields))
    states = param.test_state[: len(fields)] or [pb.NetState()] * len(fields)
    return [
        _load(solver, field, index, pb.TEST, state)
        for (field, index), state in zip(fields, states, strict=True)
    ]


def _train_fields(param: pb.SolverParameter) -> list[str]:
    present = {field.name for field, _ in param.ListFields()}
    return [name for name in TRAIN_FIELDS if name in present]


def _load(
    solver: SolverDefinition, field: str, index: int, phase: pb.Phase, last: pb.NetState
) -> NetSource:
    if field.endswith("_param"):
        file = None
        definition = solver.inline_net(field, index, layer_types)
    else:
        file = solver.param.test_net[index] if field == "test_net" else getattr(solver.param, field)
        definition = load_net(resolve(file, solver.path), layer_types)
    # Later wins and stages add up. So, as in Caffe, a phase in the net's file beats the default.
    state = pb.NetState(phase=phase)
    state.MergeFrom(definition.param.state)
    state.MergeFrom(last)
    definition.param.state.CopyFrom(state)
    return NetSource(field, file, definition)
