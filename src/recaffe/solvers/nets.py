"""Building a solver's nets, and giving them their first weights."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format

from recaffe import log
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import SolverDefinition
from recaffe.formats.files import resolve
from recaffe.net import Network
from recaffe.solvers.sources import NetSource, find_test_nets, find_train_net


def build_nets(
    solver: SolverDefinition, lean: bool, precision: str
) -> tuple[Network, list[Network]]:
    """The train net, and the test nets, which share its parameters."""
    if log.enabled():
        log.info("Initializing solver from parameters:")
        for line in text_format.MessageToString(solver.param, as_utf8=True).splitlines():
            log.info(line)
    # Every file is found before the first net takes time to build.
    train_source, test_sources = find_train_net(solver), find_test_nets(solver)
    weights = weight_files(solver)

    origin = "specified in" if train_source.file is None else "from"
    log.info(f"Creating training net {origin} {train_source}")
    train = _build(train_source, lean, precision)
    if weights:
        log.info(f"Finetuning from {', '.join(map(str, weights))}")
    train.initialize(*weights)

    tests = []
    for index, source in enumerate(test_sources):
        log.info(f"Creating test net (#{index}) specified by {source}")
        with advising_on_state(index, source, solver.param):
            network = _build(source, lean, precision)
        network.initialize()
        if weights and _has_own_weights(network, train):
            network.load_weights(*weights, quiet=True)
        network.debug_info |= solver.param.debug_info
        network.share_weights(train)
        tests.append(network)
    return train, tests


def weight_files(solver: SolverDefinition) -> list[Path]:
    return [
        resolve(name.strip(), solver.path)
        for entry in solver.param.weights
        for name in entry.split(",")
        if name.strip()
    ]


def load_what_fits(train: Network, tests: list[Network], weights: list[Path]) -> None:
    """Fine-tune nets that are built already, without the layers that the weights do not fit."""
    log.info(f"Finetuning from {', '.join(map(str, weights))}")
    train.load_weights(*weights, skip=True)
    for network in tests:
        if _has_own_weights(network, train):
            network.load_weights(*weights, quiet=True, skip=True)


def _has_own_weights(test: Network, train: Network) -> bool:
    trained = {layer.name for layer in train.layers}
    return any(layer.blobs and layer.name not in trained for layer in test.layers)


@contextlib.contextmanager
def advising_on_state(index: int, source: NetSource, param: pb.SolverParameter) -> Iterator[None]:
    """For a block that builds test net `index`."""
    try:
        yield
    except Error as error:
        hint = _state_hint(str(error), index, source.definition.param.state, param)
        if not hint:
            raise
        raise Error(f"{error}\n{hint}") from None


def _state_hint(message: str, index: int, state: pb.NetState, param: pb.SolverParameter) -> str:
    """What to add to a test net's error, if its stages or level may be why it is miswired."""
    if "Unknown bottom blob" not in message and "multiple sources" not in message:
        return ""
    train = param.train_state
    lacking = [f'stage: "{stage}"' for stage in train.stage if stage not in state.stage]
    if train.HasField("level") and train.level != state.level:
        lacking.append(f"level: {train.level}")
    if lacking:
        return (
            f"This is test net #{index}. -stage, -level and train_state apply to the train net "
            f"alone. Give each test net its own in the solver: test_state {{ {' '.join(lacking)} }}"
        )
    if "filtered out" in message:
        return f"This is test net #{index}, whose stages and level the solver's test_state sets."
    return ""


def _build(source: NetSource, lean: bool, precision: str) -> Network:
    state = source.definition.param.state
    return Network(source.definition, state=state, lean=lean, precision=precision, initialize=False)
