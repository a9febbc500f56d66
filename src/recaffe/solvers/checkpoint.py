"""Saving a solver as a snapshot, and putting it back."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from recaffe import log
from recaffe.blob import Blob
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.solver_state import SavedState, read_state, write_state
from recaffe.formats.weights import read_weights
from recaffe.net import Network
from recaffe.net.weights import stored_arrays
from recaffe.solvers import retention, snapshots
from recaffe.solvers.best import Watch
from recaffe.solvers.best_snapshot import BestSnapshot
from recaffe.solvers.changes import FieldChanges, Values, assign
from recaffe.solvers.divergence import stopping_error, weights_fault
from recaffe.solvers.history import Measurements
from recaffe.solvers.logs import Logs
from recaffe.solvers.plateau import Plateau
from recaffe.solvers.retention import Written, checksum_of
from recaffe.solvers.snapshots import BestRecord, Files, ResumeState
from recaffe.solvers.state import TrainingState
from recaffe.solvers.team import Team


class Checkpoints:
    """Reads and writes the snapshots of one training state."""

    def __init__(self, state: TrainingState, logs: Logs) -> None:
        self._state, self._logs = state, logs
        #: The iteration that was last saved or restored.
        self.last_iteration: int | None = None
        #: What the last restored state had beyond Caffe's fields, to pass on to other workers.
        self.restored: bytes = b""
        self.fields = FieldChanges(state.definition.param)
        #: The fields that restoring has set, to pass on as well.
        self.restored_fields: set[str] = set()
        self.best = BestSnapshot(state)
        self._written: list[Written] = []
        self._before_test: tuple[int, list[Any]] | None = None
        self._every_workers_state: list[Any] | None = None

    def note_test_start(self) -> None:
        """A resumed run repeats this iteration's test, so it must start from the same data."""
        states = [network.state_of_layers() for network in self._state.tests]
        self._before_test = (self._state.iteration, states)

    @contextlib.contextmanager
    def gathered(self, team: Team | None) -> Iterator[None]:
        """Save within this block, at a point that every worker passes, so that each can add its
        own data positions and random streams."""
        if team is not None:
            self._every_workers_state = team.gather(self._state.train.state_of_layers())
        try:
            yield
        finally:
            self._every_workers_state = None

    def save(self) -> None:
        """Write this iteration's snapshot, and remove those that it makes too many."""
        state, param = self._state, self._state.definition.param
        files = snapshots.snapshot_files(state.definition, f"iter_{state.iteration}")
        is_guarded = param.stop_on_nan or param.snapshot_keep or param.best_score
        fault = weights_fault(state) if is_guarded else None
        if fault is not None and param.stop_on_nan:
            raise stopping_error(state, fault)
        if fault is not None and os.path.exists(files.weights):
            warn(f"{fault} No snapshot is written, since it would replace {files.weights}.")
            return
        paths, written = self._save_weights(files), self._written
        own = Written({os.path.basename(files.state): None}, is_finite=fault is None)
        if param.snapshot_keep:
            own.files |= {os.path.basename(path): checksum_of(path) for path in paths}
            written = retention.joined(written, [own])
        self._save_state(files.state, paths[-1], best=self.best.record, written=written)
        if param.snapshot_keep:
            own.files[own.name], self._written = checksum_of(files.state), written
            self.prune()

    def save_best(self, watch: Watch, score: float) -> None:
        state, best = self._state, self.best
        files = snapshots.snapshot_files(state.definition, "best")
        log.info(f"The best {watch.name} so far is {score:g}, at iteration {state.iteration}")
        if best.is_new:
            snapshots.set_aside(files.weights)
        best.is_new, best.path = False, None
        record = BestRecord(*watch, state.iteration, score)
        with state.train.lock.held:
            paths = self._save_weights(files)
            best.record, best.path = record, files.weights
            checksums = list(map(checksum_of, paths))
            self._save_state(
                files.state, paths[-1], best=record, written=self._written, checksums=checksums
            )

    def prune(self) -> None:
        definition = self._state.definition
        if self._state.is_root and (keep := definition.param.snapshot_keep) > 0:
            prefix = snapshots.snapshot_prefix(definition)
            self._written = retention.prune(self._written, keep, prefix)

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
                _check_whole(path, saved, self._state.definition.param.stop_on_nan)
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

    def _save_weights(self, files: Files) -> list[str]:
        """They go first, so a state on disk always has them. The train net's own are the last of
        the paths that this returns."""
        state = self._state
        snapshots.prepare_folder(state.definition)
        paths = [files.weights, files.raw] if state.average.steps else [files.weights]
        for path in paths:
            log.info(f"Snapshotting to {_kind_of(path)} file {path}")
            state.average.save(path, state.definition.param.snapshot_diff, path == files.raw)
        return paths

    def _save_state(self, path: str, weights_path: str, **records: Any) -> None:
        state = self._state
        log.info(f"Snapshotting solver state to {_kind_of(path)} file {path}")
        history = state.optimizer.history_arrays()
        extra = ResumeState(
            solver_type=state.solver_type,
            train_nets=self._train_states(),
            test_nets=self._test_states(),
            history_blobs=len(history),
            weights_bytes=os.path.getsize(weights_path),
            losses=state.plateau.losses,
            changes=self.fields.record(),
            measurements=state.measurements,
            average_steps=state.average.steps,
            **records,
        )
        saved = SavedState(state.iteration, weights_path, state.drops, history, extra.encode())
        saved.minimum_loss, saved.iter_last_event = state.plateau.lowest, state.plateau.last_event
        write_state(path, saved)

    def _read_average(
        self, extra: ResumeState | None, raw: Path | None, fields: Values
    ) -> list[tuple[Blob, np.ndarray]]:
        """Empty if the average is to start afresh."""
        is_on = fields.get("ema_decay", self._state.definition.param.ema_decay)
        if extra is None or raw is None or not (is_on and extra.average_steps):
            return []
        path = snapshots.average_beside(raw)
        if path == raw or not path.is_file():
            warn(f"The average of the weights is not beside {raw}, so it starts afresh.")
            return []
        return stored_arrays(self._state.train.layers, path)

    def _resume_records(self, path: str, extra: ResumeState | None) -> None:
        state = self._state
        state.loss, state.stopped_after_test, state.stop_reason = (None, 0.0), None, None
        self._logs.resume()
        state.measurements = Measurements() if extra is None else extra.measurements
        written = [] if extra is None else extra.written
        if written and written[-1].name == os.path.basename(path):
            written[-1].files[written[-1].name] = checksum_of(path)
        self._written = retention.joined(written, self._written)
        self.best.resume(None if extra is None else extra.best)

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
            if (
                extra
                and extra.checksums
                and weights
                and checksum_of(weights) != extra.checksums[-1]
            ):
                raise Error(f"{weights} has been replaced since it was written.")
            averages = self._read_average(extra, weights, fields)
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
        had_average = bool(state.average.steps)
        state.average.load(extra.average_steps if extra and averages else 0, averages)
        for network in state.tests if had_average or averages else ():
            state.average.share_with(network)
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
        self._resume_records(path, extra)
        if extra is not None:
            if extra.solver_type != state.solver_type:
                warn(
                    f"{path} was written by a solver of type {extra.solver_type!r}, whose history "
                    f"means something else to {state.solver_type}."
                )
            self.restore_streams(extra)


def _kind_of(path: str) -> str:
    return "HDF5" if path.endswith(".h5") else "binary proto"


def _check_whole(path: str, saved: SavedState, refuses_nan: bool) -> None:
    """A file that is cut between two records still parses, so compare with what was written."""
    weights_path = snapshots.find_weights(saved.learned_net, path)
    extra = ResumeState.decode(saved.resume_state)
    if extra is not None and len(saved.history) < extra.history_blobs:
        raise Error(f"{path} is cut off.")
    average = snapshots.average_beside(weights_path)
    has_average = extra is not None and extra.average_steps and average.is_file()
    for each in (weights_path, average) if has_average else (weights_path,):
        if extra is not None and os.path.getsize(each) < extra.weights_bytes:
            raise Error(f"{each} is cut off.")
        blobs = [blob for layer in read_weights(each) for blob in layer.blobs if blob is not None]
        if refuses_nan and any(np.isnan(blob.data).any() for blob in blobs):
            raise Error(f"{each} holds NaN.")


def _restore_layers(network: Network, layers: Any) -> None:
    """People edit a net's data layers between runs, and Caffe resumes regardless. So do we."""
    try:
        network.restore_layers(layers)
    except (Error, LookupError, TypeError, ValueError) as error:
        warn(f"The snapshot's data positions and layer states could not all be restored: {error}")
