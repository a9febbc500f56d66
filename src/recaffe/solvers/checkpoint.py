"""Saving a solver as a snapshot, and putting it back."""

from __future__ import annotations

import os
import weakref
from typing import TYPE_CHECKING, Any

from recaffe import log
from recaffe.backends import storage
from recaffe.errors import Error, warn
from recaffe.formats.solver_state import SavedState, read_state, write_state
from recaffe.formats.weights import read_weights
from recaffe.net import Network
from recaffe.solvers import snapshots
from recaffe.solvers.snapshots import ResumeState

if TYPE_CHECKING:
    from recaffe.solvers.solver import Solver


class Checkpoints:
    """The part of a Solver that reads and writes snapshots. It works on the solver's own fields."""

    def __init__(self, solver: Solver) -> None:
        # A cycle would keep a dropped solver's memory and open databases until a collection.
        self._solver: Solver = weakref.proxy(solver)
        #: The iteration that was last saved or restored.
        self.last_iteration: int | None = None
        #: What the last restored state had beyond Caffe's fields, to pass on to other workers.
        self.restored: bytes = b""
        self._before_test: tuple[int, list[Any]] | None = None
        self._every_workers_state: list[Any] | None = None

    def note_test_start(self) -> None:
        """A resumed run repeats this iteration's test, so it must start from the same data."""
        states = [network.state_of_layers() for network in self._solver._tests]
        self._before_test = (self._solver.iter, states)

    def save_together(self) -> None:
        """Snapshot at a point that every worker passes, so that each can add its own state."""
        solver = self._solver
        if solver._exchange is not None:
            self._every_workers_state = solver._exchange.team.gather(
                solver._train.state_of_layers()
            )
        try:
            solver.snapshot()
        finally:
            self._every_workers_state = None
        self.last_iteration = solver.iter

    def save(self) -> None:
        """The weights go first, so a state on disk always has them."""
        solver = self._solver
        storage.take_from_user()
        snapshots.prepare_folder(solver._definition)
        weights_path, state_path = snapshots.snapshot_paths(solver._definition, solver.iter)
        is_hdf5 = weights_path.endswith(".h5")
        kind = "HDF5" if is_hdf5 else "binary proto"
        log.info(f"Snapshotting to {kind} file {weights_path}")
        save_weights = solver._train.save_hdf5 if is_hdf5 else solver._train.save
        save_weights(weights_path, diffs=solver.param.snapshot_diff)

        log.info(f"Snapshotting solver state to {kind} file {state_path}")
        history = solver._optimizer.history_arrays()
        extra = ResumeState(
            solver_type=solver.type,
            train_nets=self._train_states(),
            test_nets=self._test_states(),
            history_blobs=len(history),
            weights_bytes=os.path.getsize(weights_path),
        )
        state = SavedState(solver.iter, weights_path, solver._drops, history, extra.encode())
        write_state(state_path, state)

    def restore(self, path: str) -> None:
        self._apply(path, read_state(path))

    def resume(self) -> bool:
        """Restore the newest whole snapshot. False if there is none.

        A damaged snapshot is passed over. A whole one that does not fit is an error, since going
        on without it would overwrite the run that it belongs to.
        """
        for path in snapshots.find_states(self._solver._definition):
            try:
                state = read_state(path)
                _check_whole(path, state)
            except (Error, OSError) as error:
                warn(f"Passing over {path}, which is not a whole snapshot: {error}")
                continue
            log.info(f"Resuming from {path}")
            self._apply(path, state)
            return True
        return False

    def restore_streams(self, extra: ResumeState) -> None:
        """Put this worker's data positions and random streams back."""
        solver = self._solver
        context = solver._train.context
        if len(extra.train_nets) != context.workers or extra.train_nets[context.rank] is None:
            saved = sum(state is not None for state in extra.train_nets)
            warn(
                f"The snapshot holds the data positions of {saved} worker(s), but this run has "
                f"{context.workers}. Data and random streams start afresh."
            )
            return
        _restore_layers(solver._train, extra.train_nets[context.rank])
        if context.rank == 0:
            for network, state in zip(solver._tests, extra.test_nets, strict=False):
                _restore_layers(network, state)

    def _train_states(self) -> list[Any]:
        network = self._solver._train
        unknown = [None] * (network.context.workers - 1)
        return self._every_workers_state or [network.state_of_layers(), *unknown]

    def _test_states(self) -> list[Any]:
        if self._before_test is not None and self._before_test[0] == self._solver.iter:
            return self._before_test[1]
        return [network.state_of_layers() for network in self._solver._tests]

    def _apply(self, path: str, state: SavedState) -> None:
        """Everything is checked before anything changes."""
        solver = self._solver
        extra = None
        try:
            extra = ResumeState.decode(state.resume_state)
            solver._optimizer.check_history(state.history)
            weights = snapshots.find_weights(state.learned_net, path) if state.learned_net else None
        except Error as error:
            other_type = extra is not None and extra.solver_type != solver.type
            hint = f" Its solver type was {extra.solver_type!r}." if extra and other_type else ""
            raise Error(
                f"Cannot resume from {path}: {error}{hint} To start a new run from its weights, "
                "pass the caffemodel as -weights."
            ) from None
        if weights is not None:
            solver._train.load_weights(weights)
        solver._optimizer.load_history(state.history)
        solver._iter, solver._drops = state.iter, state.current_step
        self.last_iteration, self.restored, self._before_test = state.iter, state.resume_state, None
        if extra is not None:
            if extra.solver_type != solver.type:
                warn(
                    f"{path} was written by a solver of type {extra.solver_type!r}, whose history "
                    f"means something else to {solver.type}."
                )
            self.restore_streams(extra)
        storage.hand_to_user()


def _check_whole(path: str, state: SavedState) -> None:
    """A file that is cut between two records still parses, so compare with what was written."""
    weights_path = snapshots.find_weights(state.learned_net, path)
    extra = ResumeState.decode(state.resume_state)
    if extra is not None and len(state.history) < extra.history_blobs:
        raise Error(f"{path} is cut off.")
    if extra is not None and os.path.getsize(weights_path) < extra.weights_bytes:
        raise Error(f"{weights_path} is cut off.")
    read_weights(weights_path)


def _restore_layers(network: Network, state: Any) -> None:
    """People edit a net's data layers between runs, and Caffe resumes regardless. So do we."""
    try:
        network.restore_layers(state)
    except (Error, LookupError, TypeError, ValueError) as error:
        warn(f"The snapshot's data positions could not all be restored: {error}")
