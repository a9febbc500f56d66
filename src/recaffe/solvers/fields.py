"""A solver's fields: reading them from what the user gave, and checking them."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import SolverDefinition, load_solver
from recaffe.net.pycaffe import HasProto
from recaffe.solvers.sources import TRAIN_FIELDS

SolverSource = (
    str | os.PathLike[str] | pb.SolverParameter | SolverDefinition | pb.NetParameter | HasProto
)


def read_definition(source: SolverSource, fields: Mapping[str, Any]) -> SolverDefinition:
    """A private copy of a solver with `fields` replaced. A net gets a solver with a fixed rate."""
    given = _as_message(source)
    if isinstance(given, pb.NetParameter):
        given = pb.SolverParameter(net_param=given, lr_policy="fixed", base_lr=0.01)
    definition = load_solver(given)
    if not fields:
        return definition
    known = definition.param.DESCRIPTOR.fields_by_name
    for name in fields.keys() - known.keys():
        raise TypeError(f"a solver has no field {name!r}.{did_you_mean(name, known)}")
    values = {name: _as_message(value) for name, value in fields.items()}
    if isinstance(values.get("net"), pb.NetParameter):
        values["net_param"] = values.pop("net")
    replaced = set(values) | (set() if values.keys().isdisjoint(TRAIN_FIELDS) else {*TRAIN_FIELDS})
    for name in replaced:
        definition.param.ClearField(name)  # type: ignore[arg-type]
    definition.param.MergeFrom(load_solver(pb.SolverParameter(**values)).param)
    lines = {path: at for path, at in definition.lines.items() if path[0] not in replaced}
    return dataclasses.replace(definition, lines=lines)


def _as_message(value: Any) -> Any:
    """A NetSpec or a Path as protobuf would take it."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.to_proto() if hasattr(value, "to_proto") else value


@contextlib.contextmanager
def naming_the_file(definition: SolverDefinition) -> Iterator[None]:
    """Put the solver file's path in front of the errors of a block."""
    try:
        yield
    except Error as error:
        if definition.path is None:
            raise
        raise Error(f"{definition.path}: {error}") from None


def check_fields(param: pb.SolverParameter) -> None:
    """Raise if a number is out of its range. The rate policy is checked when it is first used."""
    for name in ("iter_size", "average_loss"):
        if getattr(param, name) < 1:
            raise Error(f"{name} must be 1 or more, not {getattr(param, name)}.")
    for name in ("max_iter", "display", "snapshot", "test_interval"):
        if getattr(param, name) < 0:
            raise Error(f"{name} must be 0 or more, not {getattr(param, name)}.")
    for name in ("momentum", "weight_decay", "delta"):
        if not math.isfinite(getattr(param, name)):
            raise Error(f"{name} must be a finite number, not {getattr(param, name)}.")
    if param.regularization_type not in ("L1", "L2"):
        raise Error(f"regularization_type must be 'L2' or 'L1', not {param.regularization_type!r}.")
    if any(count < 0 for count in param.test_iter):
        raise Error(f"test_iter must be 0 or more, not {min(param.test_iter)}.")
    if param.test_iter and not param.test_interval:
        raise Error(
            "There is a test_iter but no test_interval. Set test_interval to the number of steps "
            "between tests, or remove test_iter."
        )
