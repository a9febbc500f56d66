"""A solver's fields: reading them from what the user gave, and checking them."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

from recaffe.errors import Error, did_you_mean, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.definitions import SolverDefinition, load_solver, parse_net
from recaffe.formats.paths import AnyPath, is_contents, path_or_contents
from recaffe.net.pycaffe import HasProto
from recaffe.solvers.average_precision import AP_VERSIONS
from recaffe.solvers.sources import TRAIN_FIELDS

SolverSource = AnyPath | pb.SolverParameter | SolverDefinition | pb.NetParameter | HasProto
_CHOICES = {
    "best_mode": ("auto", "max", "min"),
    "eval_type": ("classification", "detection"),
    "ap_version": AP_VERSIONS,
    "larc_policy": ("scale", "clip"),
    "momentum_policy": ("fixed", "poly", "opt"),
    "weight_decay_policy": ("fixed", "poly"),
}
_FORK_NUMBERS = (
    *("larc_eta", "local_gw_ratio"),
    *("max_momentum", "momentum_power", "max_weight_decay", "weight_decay_power"),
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
    for name in ("net", "train_net"):
        if _is_net(values.get(name)):
            values[f"{name}_param"] = _as_net(values.pop(name))
    for name in values.keys() & {"test_net", "weights"}:
        values[name] = values[name] if _is_several(values[name]) else [values[name]]
    if values.get("test_net") and all(map(_is_net, values["test_net"])):
        values["test_net_param"] = list(map(_as_net, values["test_net"]))
        values["test_net"] = []
    replaced = set(values) | (set() if values.keys().isdisjoint(TRAIN_FIELDS) else {*TRAIN_FIELDS})
    for name in replaced:
        definition.param.ClearField(name)  # type: ignore[arg-type]
    try:
        definition.param.MergeFrom(load_solver(pb.SolverParameter(**values)).param)
    except UnicodeEncodeError as error:
        raise Error(f"a solver's fields hold UTF-8, which {error.object!r} is not.") from None
    lines = {path: at for path, at in definition.lines.items() if path[0] not in replaced}
    return dataclasses.replace(definition, lines=lines)


def _as_message(value: Any) -> Any:
    """A NetSpec or a path, or several, as protobuf would take them."""
    if isinstance(value, list | tuple):
        return list(map(_as_message, value))
    return value.to_proto() if hasattr(value, "to_proto") else path_or_contents(value)


def _is_several(value: Any) -> bool:
    return not (isinstance(value, str) or _is_net(value))


def _is_net(value: Any) -> bool:
    return isinstance(value, pb.NetParameter) or is_contents(value)


def _as_net(value: Any) -> pb.NetParameter:
    return value if isinstance(value, pb.NetParameter) else parse_net(value).param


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
    """Raise if a number is out of its range. `policies` checks the rate policy."""
    for name in ("iter_size", "average_loss"):
        if getattr(param, name) < 1:
            raise Error(f"{name} must be 1 or more, not {getattr(param, name)}.")
    for name in ("max_iter", "display", "snapshot", "test_interval", "snapshot_keep"):
        if getattr(param, name) < 0:
            raise Error(f"{name} must be 0 or more, not {getattr(param, name)}.")
    for name in ("momentum", "weight_decay", "delta"):
        if not math.isfinite(getattr(param, name)):
            raise Error(f"{name} must be a finite number, not {getattr(param, name)}.")
    if param.regularization_type not in ("L1", "L2"):
        raise Error(f"regularization_type must be 'L2' or 'L1', not {param.regularization_type!r}.")
    if any(count < 0 for count in param.test_iter):
        raise Error(f"test_iter must be 0 or more, not {min(param.test_iter)}.")
    if not 0 <= param.ema_decay < 1:
        raise Error(f"ema_decay must be at least 0 and below 1, not {param.ema_decay:g}.")
    for name in ("early_stop_patience", "early_stop_min_delta"):
        if not 0 <= getattr(param, name) < math.inf:
            raise Error(f"{name} must be a number of 0 or more, not {getattr(param, name):g}.")
    if param.early_stop_patience and not param.best_score:
        raise Error('early_stop_patience needs a score to watch, such as best_score: "accuracy".')
    _check_fork_fields(param)


def _check_fork_fields(param: pb.SolverParameter) -> None:
    for name, choices in _CHOICES.items():
        if (value := getattr(param, name)) not in choices:
            raise Error(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    for name in _FORK_NUMBERS:
        if not 0 <= getattr(param, name) < math.inf:
            raise Error(f"{name} must be a number of 0 or more, not {getattr(param, name):g}.")
    for name in ("momentum_policy", "weight_decay_policy"):
        if getattr(param, name) == "poly" and param.max_iter <= 0:
            raise Error(f"{name} 'poly' needs a max_iter above 0, not {param.max_iter}.")
    if param.larc and param.local_lr_auto:
        raise Error("larc and local_lr_auto both set each parameter's rate. Keep one.")
    if param.larc and param.larc_turbo:
        raise Error("larc_turbo, of NVIDIA's fork, is not supported. Remove it for plain LARC.")
    if param.solver_data_type not in (pb.FLOAT, pb.FLOAT16, pb.DOUBLE):
        raise Error(f"solver_data_type cannot be {pb.Type.Name(param.solver_data_type)}.")


def sgd_fields(param: pb.SolverParameter) -> list[str]:
    """The settings in use that are defined for SGD alone."""
    used = [name for name in ("larc", "local_lr_auto") if getattr(param, name)]
    return used + ["momentum_policy"] * (param.momentum_policy != "fixed")


def warn_about_idle_fields(definition: SolverDefinition) -> None:
    """Warn of each field beyond Caffe's own that will not do what it seems to.

    The forks run such files, and some that they publish are so, which is why none is refused.
    """
    param = definition.param
    needs = {
        "best_mode best_test_net": ("best_score", bool(param.best_score)),
        "early_stop_min_delta": ("early_stop_patience", param.HasField("early_stop_patience")),
        "ema_warmup": ("ema_decay", param.HasField("ema_decay")),
        "plateau_winsize": ('lr_policy: "plateau"', param.lr_policy == "plateau"),
        "stagelr stageiter": ('lr_policy: "multifixed"', param.lr_policy == "multifixed"),
        "warmup_start_factor warmup_start_lr": ("warmup_iter", param.HasField("warmup_iter")),
        "rampup_lr": ("rampup_interval", param.HasField("rampup_interval")),
        "larc_policy larc_eta larc_turbo": ("larc: true", param.HasField("larc")),
        "local_gw_ratio": ("local_lr_auto: true", param.HasField("local_lr_auto")),
        "max_momentum": ("a momentum_policy", param.momentum_policy != "fixed"),
        "momentum_power": ('momentum_policy: "poly"', param.momentum_policy == "poly"),
        "max_weight_decay weight_decay_power": (
            'weight_decay_policy: "poly"',
            param.weight_decay_policy == "poly",
        ),
    }
    written = {field.name for field, _ in param.ListFields()}
    notes = [
        f"{' and '.join(idle)} will have no effect without {need}."
        for names, (need, is_met) in needs.items()
        if not is_met and (idle := [name for name in names.split() if name in written])
    ]
    if param.test_iter and not param.test_interval:
        notes.append("There is a test_iter but no test_interval, so no test will run.")
    if param.solver_data_type != pb.FLOAT:
        notes.append("Weights and history are float32, whatever solver_data_type says.")
    if param.test_and_snapshot_last_epochs > 0:
        notes.append(
            "test_and_snapshot_last_epochs adds no tests or snapshots. Set test_interval and "
            "snapshot."
        )
    if param.further_device_id:
        notes.append("Only the first device_id is used. To train on several GPUs, pass -gpu 0,1.")
    for note in notes:
        warn(note if definition.path is None else f"{definition.path}: {note}")
