"""Training: a solver's state, with the parts that watch it, save it and share it."""

from collections.abc import Callable

from recaffe.locks import Lock
from recaffe.solvers.checkpoint import Checkpoints
from recaffe.solvers.exchange import GradientExchange
from recaffe.solvers.logs import Logs
from recaffe.solvers.monitor import Monitor
from recaffe.solvers.requests import Requests
from recaffe.solvers.scores import Outputs
from recaffe.solvers.state import TrainingState
from recaffe.solvers.team import Team

Callback = Callable[[], object]
TestCallback = Callable[[list[Outputs]], object]


class Training:
    """What a Solver's loop works on. `caffe train` and `NCCL` set its parts before the loop runs.

    No part refers to the Solver: a cycle would keep a dropped solver's memory and open databases
    until a collection.
    """

    def __init__(self, state: TrainingState) -> None:
        self.state = state
        self.logs = Logs(state)
        self.checkpoints = Checkpoints(state, self.logs)
        self.monitor = Monitor(state.train)
        self.requests = Requests()
        #: Makes threads that call `step` or `solve` take turns.
        self.lock = Lock()
        #: Set when there are other workers.
        self.exchange: GradientExchange | None = None
        #: Called after each update. Unlike a callback, it may not touch the nets or the fields.
        self.after_step: Callback | None = None
        self.on_start: list[Callback] = []
        self.on_gradients_ready: list[Callback] = []
        self.on_step: list[Callback] = []
        self.on_test: list[TestCallback] = []
        self.has_started = False

    @property
    def team(self) -> Team | None:
        return None if self.exchange is None else self.exchange.team

    def start(self) -> None:
        """Called before steps are taken."""
        self.has_started = True
        self.logs.start()
