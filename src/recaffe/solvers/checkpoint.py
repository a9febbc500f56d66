"""Saving a solver as a snapshot, and putting it back."""

import os
from collections.abc import Callable
from typing import Any

from recaffe import log
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.solver_state import SavedState, read_state, write_state
from recaffe.formats.weights import read_weights
from recaffe.net import Network
from recaffe.solvers import snapshots
from recaffe.solvers.changes import FieldChanges, Values, assign
from recaffe.solvers.plateau import Plateau
from recaffe.solvers.snapshots import ResumeState
from recaffe.solvers.state import TrainingState
from recaffe.solvers.team import Team


class Checkpoints:
    """Reads and writes the snapshots of one training state."""

    def __init__(self, state: TrainingState) -> None:
        self._state = state
        #: The iteration that was last saved or restored.
        self.last_iteration: int | None = None
        #: What the last restored state had beyond Caffe's fields, to pass on to other workers.
        self.restored: bytes = b""
        self.fields = FieldChanges(state.definition.param)
        #: The fields that restoring has set, to pass on as well.
        self.restored_fields: set[str] = set()
        self._before_test: tuple[int, list[Any]] | None = None
        self._every_workers_state: list[Any] | None = None

    def note_test_start(self) -> None:
        """A resumed run repeats this iteration's test, so it must start from the same data."""
        states = [network.state_of_layers() for network in self._state.tests]
        self._before_test = (self._state.iteration, states)

    def save_together(self, team: Team | None, snapshot: Callable[[], None]) -> None:
        """Call `snapshot`, which leads to `save`, at a point that every worker passes, so that
        each can add its own data positions and random streams."""
        if team is not None:
            self._every_workers_state = team.gather(self._state.train.state_of_layers())
        try:
            snapshot()
        finally:
            self._every_workers_state = None
        self.last_iteration = self._state.iteration

    def save(self) -> None:
        """The weights go first, so a state on disk always has them."""
        state = self._state
        train_nets, test_nets = self._train_states(), self._test_states()
        snapshots.prepare_folder(state.definition)
        weights_path, state_path = snapshots.snapshot_paths(state.definition, state.iteration)
        is_hdf5 = weights_path.endswith(".h5")
        kind = "HDF5" if is_hdf5 else "binary proto"
        log.info(f"Snapshotting to {kind} file {weights_path}")
        save_weights = state.train.save_hdf5 if is_hdf5 else state.train.save
        save_weights(weights_path, diffs=state.definition.param.snapshot_diff)

        log.info(f"Snapshotting solver state to {kind} file {state_path}")
        history = state.optimizer.history_arrays()
        extra = ResumeState(
            solver_type=state.solver_type,
            train_nets=train_nets,
            test_nets=test_nets,
            history_blobs=len(history),
            weights_bytes=os.path.getsize(weights_path),
            losses=state.plateau.losses,
            changes=self.fields.record(),
        )
        saved = SavedState(state.iteration, weights_path, state.drops, history, extra.encode())
        saved.minimum_loss, saved.iter_last_event = state.plateau.lowest, state.plateau.last_event
        write_state(state_path, saved)

    def restore(self, path: str) -> None:
        self._apply(path, read_state(path))

    def resume(self) -> bool:
        """Restore the newest whole snapshot. False if there is none.

        A damaged snapshot is passed over. A whole one that does not fit is an error, since going
        on without it would overwrite the run that it belongs to.
        """
        for path in snapshots.find_states(self._state.definition):
            try:
                saved = read_state(path)
                _check_whole(path, saved)
            except (Error, OSError) as error:
                warn(f"Passing over {path}, which is not a whole snapshot: {error}")
                continue
            log.info(f"Resuming from {path}")
            self._apply(path, saved)
            return True
        return False

    def restore_streams(self, extra: ResumeState) -> None:
        """Put this worker's data positions and random streams back."""
        state = self._state
        context = state.train.context
        if len(extra.train_nets) != context.workers or extra.train_nets[context.rank] is None:
            known = sum(layers is not None for layers in extra.train_nets)
            warn(
                f"The snapshot holds the data positions of {known} worker(s), but this run has "
                f"{context.workers}. Data and random streams start afresh."
            )
            return
        _restore_layers(state.train, extra.train_nets[context.rank])
        if context.rank == 0:
            for network, layers in zip(state.tests, extra.test_nets, strict=False):
                _restore_layers(network, layers)

    def _train_states(self) -> list[Any]:
        network = self._state.train
        unknown = [None] * (network.context.workers - 1)
        return self._every_workers_state or [network.state_of_layers(), *unknown]

    def _test_states(self) -> list[Any]:
        if self._before_test is not None and self._before_test[0] == self._state.iteration:
            return self._before_test[1]
        return [network.state_of_layers() for network in self._state.tests]

    def _fields_to_resume(self, extra: ResumeState | None) -> Values:
        if extra is None or extra.changes is None:
            return {}
        fields = self.fields.to_resume(extra.changes)
        tried = pb.SolverParameter()
        assign(tried, fields)
        if "test_iter" in fields and len(tried.test_iter) < len(self._state.tests):
            raise Error("its run had too few test_iter values for this solver's test nets.")
        return fields

    def _apply(self, path: str, saved: SavedState) -> None:
        """Everything is checked before anything changes."""
        state = self._state
        extra = None
        try:
            extra = ResumeState.decode(saved.resume_state)
            state.optimizer.check_history(saved.history)
            fields = self._fields_to_resume(extra)
            weights = snapshots.find_weights(saved.learned_net, path) if saved.learned_net else None
        except Error as error:
            other_type = extra is not None and extra.solver_type != state.solver_type
            hint = f" Its solver type was {extra.solver_type!r}." if extra and other_type else ""
            raise Error(
                f"Cannot resume from {path}: {error}{hint} To start a new run from its weights, "
                "pass the caffemodel as -weights."
            ) from None
        if weights is not None:
            state.train.load_weights(weights)
        state.optimizer.load_history(saved.history)
        self.fields.resume(fields)
        self.restored_fields |= fields.keys()
        for name in fields:
            value = getattr(state.definition.param, name)
            shown = f"{value:g}" if isinstance(value, float) else value
            log.info(f"Restoring {name}: {shown}, as it was at the snapshot")
        state.iteration, state.drops = saved.iter, saved.current_step
        losses = [] if extra is None else extra.losses
        state.plateau = Plateau(saved.minimum_loss, saved.iter_last_event, losses)
        self.last_iteration, self.restored, self._before_test = saved.iter, saved.resume_state, None
        if extra is not None:
            if extra.solver_type != state.solver_type:
                warn(
                    f"{path} was written by a solver of type {extra.solver_type!r}, whose history "
                    f"means something else to {state.solver_type}."
                )
            self.restore_streams(extra)


def _check_whole(path: str, saved: SavedState) -> None:
    """A file that is cut between two records still parses, so compare with what was written."""
    weights_path = snapshots.find_weights(saved.learned_net, path)
    extra = ResumeState.decode(saved.resume_state)
    if extra is not None and len(saved.history) < extra.history_blobs:
        raise Error(f"{path} is cut off.")
    if extra is not None and os.path.getsize(weights_path) < extra.weights_bytes:
        raise Error(f"{weights_path} is cut off.")
    read_weights(weights_path)


def _restore_layers(network: Network, layers: Any) -> None:
    """People edit a net's data layers between runs, and Caffe resumes regardless. So do we."""
    try:
        network.restore_layers(layers)
    except (Error, LookupError, TypeError, ValueError) as error:
        warn(f"The snapshot's data positions and layer states could not all be restored: {error}")
