"""The training state: all that a snapshot saves, and that the workers of a run keep equal."""

from dataclasses import dataclass, field

from recaffe.formats.definitions import SolverDefinition
from recaffe.net import Network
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
    #: The number of updates so far.
    iteration: int = 0
    #: How often a stepped policy has lowered the rate: `current_step` in a solverstate.
    drops: int = 0
    plateau: Plateau = field(default_factory=Plateau)
