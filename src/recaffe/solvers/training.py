"""Training: a solver's state, with the parts that watch it, save it and share it."""

from collections.abc import Callable

from recaffe.locks import Lock
from recaffe.solvers.checkpoint import Checkpoints
from recaffe.solvers.exchange import GradientExchange
from recaffe.solvers.monitor import Monitor
from recaffe.solvers.requests import Requests
from recaffe.solvers.state import TrainingState


class Training:
    """What a Solver's loop works on. `caffe train` and `NCCL` set its parts before the loop runs.

    No part refers to the Solver: a cycle would keep a dropped solver's memory and open databases
    until a collection.
    """

    def __init__(self, state: TrainingState) -> None:
        self.state = state
        self.checkpoints = Checkpoints(state)
        self.monitor = Monitor(state.train)
        self.requests = Requests()
        #: Makes threads that call `step` or `solve` take turns.
        self.lock = Lock()
        #: Set when there are other workers.
        self.exchange: GradientExchange | None = None
        #: Called after each update. Unlike a callback, it may not touch the nets or the fields.
        self.after_step: Callable[[], object] | None = None
