"""The training state: all that a snapshot saves, and that the workers of a run keep equal."""

from collections.abc import Callable
from dataclasses import dataclass, field

from recaffe import log
from recaffe.formats.definitions import SolverDefinition
from recaffe.net import Network
from recaffe.schedule.values import Array
from recaffe.solvers.average import Average
from recaffe.solvers.history import Measurements
from recaffe.solvers.optimizer import Optimizer
from recaffe.solvers.plateau import Plateau


@dataclass(eq=False)
class TrainingState:
    definition: SolverDefinition
    #: The registered name of the update rule, which says what the optimizer's history means.
    solver_type: str
    #: How many running arrays that rule keeps for each parameter.
    history_count: int
    train: Network
    tests: list[Network]
    optimizer: Optimizer
    average: Average
    #: Whether this is rank 0, which tests, logs and writes the files.
    is_root: bool
    #: The number of updates so far.
    iteration: int = 0
    #: How often a stepped policy has lowered the rate: `current_step` in a solverstate.
    drops: int = 0
    plateau: Plateau = field(default_factory=Plateau)
    measurements: Measurements = field(default_factory=Measurements)
    #: The step whose passes have run but whose update has not, and its loss.
    loss: tuple[int | None, Array] = None, 0.0
    #: An iteration whose test ended a call. The next call does not repeat it.
    stopped_after_test: int | None = None
    stop_reason: str | None = None

    def is_due(self, interval: int, offset: int = 0) -> bool:
        return interval > 0 and (self.iteration - offset) % interval == 0

    @property
    def log(self) -> Callable[[str], None]:
        """Logs a line, under its caller's name, if this is rank 0."""
        return log.info if self.is_root else lambda text: None
