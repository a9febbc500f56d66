"""pycaffe's interface to data-parallel training."""

import operator
import os
import tempfile
import uuid
from importlib.util import find_spec

from recaffe.errors import Error
from recaffe.settings import settings
from recaffe.solvers.exchange import GradientExchange, follow_root
from recaffe.solvers.solver import Solver, training_of
from recaffe.solvers.team import Team, cuda_device_of


def has_nccl() -> bool:
    """Whether `NCCL` can be used, which takes PyTorch."""
    return find_spec("torch") is not None


def solver_count() -> int:
    return settings.workers


def solver_rank() -> int:
    return settings.rank


def set_solver_count(count: int) -> None:
    """Say how many workers share the data, before the solver is made."""
    if operator.index(count) < 1:
        raise Error(f"The solver count must be 1 or more, not {count}.")
    settings.workers = operator.index(count)


def set_solver_rank(rank: int) -> None:
    """Say which worker this process is, before the solver is made. Rank 0 tests and snapshots."""
    if operator.index(rank) < 0:
        raise Error(f"The solver rank must be 0 or more, not {rank}.")
    settings.rank = operator.index(rank)


def set_multiprocess(multiprocess: bool) -> None:
    """Accepted for old scripts. Workers are always processes."""


class NCCL:
    """Joins a solver to those of the other workers on this machine, and waits for them.

    Despite its name it also works on CPUs. Each worker is a process that runs:

        caffe.set_solver_count(count)
        caffe.set_solver_rank(rank)
        solver = caffe.get_solver(path)
        nccl = caffe.NCCL(solver, uid)  # one uid for all, from caffe.NCCL.new_uid()
        nccl.bcast()
        solver.add_callback(nccl)
        solver.step(steps)
    """

    __module__ = "caffe"

    def __init__(self, solver: Solver, uid: bytes | str) -> None:
        self._training = training_of(solver)
        network = self._training.state.train
        context = network.context
        if (context.rank, context.workers) != (settings.rank, settings.workers):
            raise Error(
                "The solver was made before set_solver_count and set_solver_rank were called, so "
                "it would read the other workers' data. Call them first."
            )
        team = Team(
            context.rank, context.workers, os.fsdecode(uid), cuda_device_of(context.backend)
        )
        self._exchange = GradientExchange(network, team)

    @staticmethod
    def new_uid() -> bytes:
        """A token to hand to every worker of one run. It names the file where they will meet."""
        return os.fsencode(os.path.join(tempfile.gettempdir(), f"caffe-workers-{uuid.uuid4().hex}"))

    def bcast(self) -> None:
        """Give every worker the weights and solver state of rank 0."""
        follow_root(self._training.state, self._training.checkpoints, self._exchange.team)

    def __call__(self, layer_index: int) -> None:
        """Lets old scripts call `net.after_backward(nccl)`. Gradients are sent early without it."""
