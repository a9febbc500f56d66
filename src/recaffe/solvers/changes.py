"""What a script has changed in `solver.param`, which a resumed run must take over."""

from dataclasses import dataclass
from typing import Any

from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb

#: A field that is not set is left out.
Values = dict[str, Any]

# These are read only when the solver is made, or say where this run may write.
_NOT_RESUMED = (
    *("net", "train_net", "test_net", "weights", "type", "solver_type", "random_seed"),
    *("solver_mode", "device_id", "snapshot_prefix", "log_json", "log_tensorboard"),
)
_RESUMED = frozenset(
    field.name
    for field in pb.SolverParameter.DESCRIPTOR.fields
    if field.message_type is None and field.name not in _NOT_RESUMED
)


@dataclass
class Change:
    """One field of a snapshot's run. `None` stands for a field that is not set."""

    #: In the solver's file, or its keywords.
    written: Any
    #: When the run began, after what its script sets at every start.
    first: Any
    last: Any


class FieldChanges:
    """Follows one solver's fields, to tell the run's own changes from the user's wishes for it."""

    def __init__(self, param: pb.SolverParameter) -> None:
        self._param = param
        self._written = self._used = values_of(param)
        self._first: Values | None = None

    def note_use(self) -> None:
        """The fields as they are now belong to the run's history."""
        self._used = values_of(self._param)
        if self._first is None:
            self._first = self._used

    def record(self) -> dict[str, Change]:
        """The fields that are not, or at first were not, as written."""
        self.note_use()
        stages = self._written, self._first or {}, self._used
        changes = {name: Change(*(each.get(name) for each in stages)) for name in sorted(_RESUMED)}
        return {
            name: each
            for name, each in changes.items()
            if not each.written == each.first == each.last
        }

    def to_resume(self, changes: dict[str, Change]) -> Values:
        """The values to assign, so as to go on as the run that recorded `changes` would have.

        A field stays if its file has been edited since, or if the script has just set it to
        something other than what that run began with.
        """
        values, present = {}, values_of(self._param)
        for name in sorted(_RESUMED):
            written, now = self._written.get(name), present.get(name)
            change = changes.get(name, Change(written, written, written))
            is_wished = now not in (self._used.get(name), change.first)
            if change.written == written and not is_wished and change.last != now:
                values[name] = change.last
        return values

    def resume(self, values: Values) -> None:
        self.note_use()
        assign(self._param, values)
        self.note_use()


def values_of(param: pb.SolverParameter) -> Values:
    return {
        field.name: value if isinstance(value, str | bytes | int | float) else list(value)
        for field, value in param.ListFields()
        if field.name in _RESUMED
    }


def assign(param: pb.SolverParameter, values: Values) -> None:
    """Set all of these fields, or none."""
    try:
        given = pb.SolverParameter(**values)
    except (TypeError, ValueError, OverflowError):
        raise Error("its record of the solver's fields is damaged.") from None
    for name in values:
        param.ClearField(name)  # type: ignore[arg-type]
    param.MergeFrom(given)
