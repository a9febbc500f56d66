"""Keeping track of PREFIX_best, which outlasts a kill even where the run's snapshots do not."""

from recaffe.errors import Error, warn
from recaffe.formats.solver_state import read_state
from recaffe.solvers import snapshots
from recaffe.solvers.best import Best, Watch
from recaffe.solvers.divergence import weights_fault
from recaffe.solvers.retention import checksum_of
from recaffe.solvers.snapshots import BestRecord, ResumeState
from recaffe.solvers.state import TrainingState


class BestSnapshot:
    def __init__(self, state: TrainingState) -> None:
        self._state = state
        self.record: BestRecord | None = None
        self.path: str | None = None
        #: Whether a file of its name would be another run's.
        self.is_new = True

    @property
    def kept(self) -> Best | None:
        record, param = self.record, self._state.definition.param
        if record is None or (record.name, record.net) != (param.best_score, param.best_test_net):
            return None
        return Best(record.iteration, record.score, self.path)

    def is_beaten(self, watch: Watch, score: float) -> bool:
        """NaN weights can score well, so they are looked at too."""
        record = self.record
        mark = record.score if record is not None and record.watch == watch else None
        return watch.beats(score, mark) and weights_fault(self._state) is None

    def resume(self, record: BestRecord | None) -> None:
        """Take a snapshot's record, unless the run went on from there to something better."""
        self.record, self.path, self.is_new = record, None, record is None
        param = self._state.definition.param
        if not (param.best_score and self._state.is_root):
            return
        for is_hdf5 in (False, True):
            files = snapshots.snapshot_files(self._state.definition, "best", is_hdf5)
            found = _read_whole(files)
            if found is not None and found.best is not None and self._is_ours(found, found.best):
                self.record, self.path, self.is_new = found.best, files.weights, False
        if self.record is not None and self.path is None:
            warn(
                f"{snapshots.snapshot_files(self._state.definition, 'best').weights} is missing, "
                f"or not the best of this run ({self.record.name} = {self.record.score:g} at "
                f"iteration {self.record.iteration}). It is written when a test beats that."
            )

    def _is_ours(self, found: ResumeState, best: BestRecord) -> bool:
        """Whether it is the best that we know of, or a better one whose run had our losses."""
        known = self.record
        if best == known:
            return True
        if known is not None and not (
            best.watch == known.watch and best.watch.beats(best.score, known.score)
        ):
            return False
        ours, theirs = self._state.measurements, found.measurements
        first, steps = ours.steps()
        other_first, other_steps = theirs.steps()
        is_alike = first == other_first and other_steps[: len(steps)].tobytes() == steps.tobytes()
        return is_alike and len(steps) > 0


def _read_whole(files: snapshots.Files) -> ResumeState | None:
    """None unless the state is there, with the very weights that were written along with it."""
    try:
        extra = ResumeState.decode(read_state(files.state).resume_state)
    except Error:
        return None
    is_whole = extra is not None and extra.checksums[:1] == [checksum_of(files.weights)]
    return extra if is_whole else None
