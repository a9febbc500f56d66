"""Solver: builds the train net and then the test nets, and is what scripts drive."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.paths import AnyPath, as_path
from recaffe.net.pycaffe import Net
from recaffe.precision import checked_precision
from recaffe.schedule.attributes import Rule, Settings
from recaffe.settings import set_random_seed, settings
from recaffe.solvers import policies
from recaffe.solvers.average import Average
from recaffe.solvers.best import Best
from recaffe.solvers.fields import (
    SolverSource,
    check_fields,
    naming_the_file,
    read_definition,
    sgd_fields,
    warn_about_idle_fields,
)
from recaffe.solvers.history import History
from recaffe.solvers.loop import Loop
from recaffe.solvers.nets import build_nets
from recaffe.solvers.optimizer import Optimizer
from recaffe.solvers.scores import Outputs, judged_outputs
from recaffe.solvers.snapshots import prepare_folder
from recaffe.solvers.sources import check_sources
from recaffe.solvers.state import TrainingState
from recaffe.solvers.stepping import Methods, apply_update
from recaffe.solvers.testing import count_test, run_tests, watch_of
from recaffe.solvers.training import Callback, TestCallback, Training

T = TypeVar("T")


class _Replaceable(Generic[T]):
    """A property that gives way to an attribute, since scripts hang their own on a solver."""

    def __init__(self, get: Callable[[Solver], T]) -> None:
        self._get, self.__doc__ = get, get.__doc__

    def __get__(self, solver: Solver | None, owner: object = None) -> T:
        return self if solver is None else self._get(solver)  # type: ignore[return-value]


class Solver:
    """Trains `net` and tests `test_nets`, as a solver's file, text or SolverParameter describes.

    Keywords replace the definition's fields, and `net` may also be a NetSpec or NetParameter. One
    of those alone stands for a solver with a fixed rate of 0.01: `SGDSolver(spec, momentum=0.9)`.

    The class chooses the update rule; `get_solver` chooses the class from the file's `type`. A new
    rule is a subclass with `history_count` and `compute_step`, added by `register_solver`.

    With `lean`, the nets keep only their inputs and outputs readable and the parameters' diffs are
    undefined after a step. That is faster, and takes less memory.

    `precision`, "float32" or "bfloat16", is that of the products in all its nets. The weights and
    the history are float32 either way, so a snapshot can be resumed in the other precision.
    """

    __module__ = "caffe"
    #: The name under which the class is registered.
    type: ClassVar[str] = "SGD"
    #: How many running arrays the rule keeps for each parameter. Snapshots hold them.
    history_count: ClassVar[int] = 1
    _rule: ClassVar[Rule] = "sgd"

    def __init__(
        self, source: SolverSource, *, lean: bool = False, precision: str = "float32", **fields: Any
    ) -> None:
        precision = checked_precision(precision, trains=True)
        self._definition = read_definition(source, fields)
        is_root = settings.rank == 0

        param = self.param
        with naming_the_file(self._definition):
            check_sources(param)
            self._check_fields()
            policies.check_written_policy(param)
            if (param.snapshot or param.best_score) and is_root:
                prepare_folder(self._definition)
        warn_about_idle_fields(self._definition)
        if param.HasField("type") and param.type != self.type:
            warn(
                f"The solver's type is {param.type!r}, but {type(self).__name__} trains with "
                f"{self.type}. Use caffe.get_solver to get the type that the definition names."
            )
        if param.random_seed >= 0:
            set_random_seed(param.random_seed)

        train, tests = build_nets(self._definition, lean, precision)
        judged = [judged_outputs(network, param) for network in tests]
        if param.eval_type == "detection" and tests and not any(judged):
            warn('eval_type is "detection", but no test net ends in a DetectionEvaluate layer.')
        self._net = Net._wrap(train)
        self._test_nets = [Net._wrap(network) for network in tests]
        parts = train, tests, Optimizer(train, self.history_count), Average(train)
        state = TrainingState(self._definition, self.type, self.history_count, *parts, is_root)
        watch_of(state)
        with naming_the_file(self._definition):
            self._training = Training(state)
        state.log("Solver scaffolding done.")

    @property
    def param(self) -> pb.SolverParameter:
        """The definition. A change to `base_lr`, `momentum` and the like acts on the next step,
        and snapshots hold it."""
        return self._definition.param

    @property
    def net(self) -> Net:
        return self._net

    @property
    def test_nets(self) -> list[Net]:
        """They share the train net's weights from the start, or under `ema_decay` the average."""
        return list(self._test_nets)

    @property
    def iter(self) -> int:
        """The number of updates so far."""
        return self._training.state.iteration

    @property
    def lr(self) -> float:
        """The learning rate of the next update. Under plateau, a new lowest loss can still put
        off a drop that this shows."""
        self._check_update()
        return policies.learning_rate(self._training.state)

    @_Replaceable
    def history(self) -> History:
        """The losses, rates and test scores so far. Snapshots hold them."""
        return History(self._training.state.measurements)

    @_Replaceable
    def best(self) -> Best | None:
        """The `iteration`, `score` and weights' `path` of the best test by `best_score`."""
        return self._training.checkpoints.best.kept

    @_Replaceable
    def stop_reason(self) -> str | None:
        """Why the last `step` or `solve` ended early: "patience", "stop" or "signal"."""
        return self._training.state.stop_reason

    def add_callback(self, on_start: Any, on_gradients_ready: Callback | None = None) -> None:
        """Call one function before each step's forward pass, and one before its update.

        Given only an `NCCL` object, average the gradients over its workers in each step.
        """
        if on_gradients_ready is None and hasattr(on_start, "_exchange"):
            self._training.exchange = on_start._exchange
        elif callable(on_start) and callable(on_gradients_ready):
            self._training.on_start.append(on_start)
            self._training.on_gradients_ready.append(on_gradients_ready)
        else:
            raise TypeError("add_callback takes two functions, on_start and on_gradients_ready")

    def after_step(self, callback: Callback) -> Callback:
        """Call a function after each step's update. It is also a decorator."""
        self._training.on_step.append(_checked_callback(callback))
        return callback

    def after_test(self, callback: TestCallback) -> TestCallback:
        """Call a function with the scores of each test that falls due. It is also a decorator."""
        self._training.on_test.append(_checked_callback(callback))
        return callback

    def share_weights(self, net: Net) -> None:
        """Make `net` use the train net's parameters, layer by layer of the same name."""
        net.share_with(self._net)

    def step(self, iters: int) -> None:
        """Take this many steps, testing and snapshotting when due, whatever `max_iter` is."""
        with self._training.lock.held:
            end = self._training.state.iteration + operator.index(iters)
            Loop(self._training, self._methods()).step(end)

    def solve(self, resume_file: AnyPath | None = None) -> None:
        """Step until `max_iter`, from a solverstate if one is given; then snapshot and test."""
        state, param = self._training.state, self.param
        state.log(f"Solving {state.train.name}")
        state.log(f"Learning Rate Policy: {param.lr_policy}")
        if param.snapshot_after_train and state.is_root:
            with naming_the_file(self._definition):
                prepare_folder(self._definition)
        if resume_file is not None:
            state.log(f"Restoring previous solver status from {as_path(resume_file)}")
            self.restore(resume_file)
        with self._training.lock.held:
            Loop(self._training, self._methods()).solve()

    def stop(self) -> None:
        """End the present `step` or `solve` after this step or test. For callbacks and threads."""
        self._training.requests.finish = True

    def test(self) -> list[Outputs]:
        """Run each test net for its `test_iter` batches, and return a dict of its outputs' means.

        The test counts in `history`, for `best` and for the patience, like one that falls due.
        """
        training, state = self._training, self._training.state
        if not state.tests:
            raise Error("The solver has no test net. Set test_iter, and net or test_net.")
        with state.train.lock.held:
            scores = run_tests(state, computes=True, may_go_on=lambda: True)
            assert scores is not None
            count_test(training, scores, team=None)
            if training.requests.patience:
                state.stop_reason = "patience"
        return scores

    def apply_update(self) -> None:
        """Update the parameters from their diffs, and advance `iter`. The diffs are not cleared:
        each is left holding the step that was subtracted."""
        with self._training.state.train.lock.held:
            apply_update(self._training, self._methods())
            self._training.checkpoints.fields.note_use()

    def compute_step(
        self, gradient: np.ndarray, history: list[np.ndarray], rate: float
    ) -> np.ndarray:
        """What to subtract from one parameter. Override this to define a new rule.

        `gradient` is already clipped, divided by `iter_size` and decayed, and `rate` includes
        `lr_mult`. Change the arrays of `history` in place. The built-in rules do not call this.
        """
        raise NotImplementedError

    def snapshot(self) -> None:
        """Write `<prefix>_iter_<n>.caffemodel` and `.solverstate`. Each appears whole or not at
        all. Among several workers, only rank 0 writes."""
        if self._training.state.is_root:
            with self._training.state.train.lock.held:
                self._training.checkpoints.save()

    def save_average(self, path: AnyPath) -> None:
        """Write the weights' moving average as a caffemodel, or as HDF5 if `path` ends in .h5."""
        if not self.param.ema_decay:
            raise Error("The solver keeps no average of the weights. Set ema_decay.")
        self._training.state.average.save(as_path(path))

    def restore(self, state_file: AnyPath) -> None:
        """Go on from a snapshot's `.solverstate`, as if the run had never been broken."""
        with self._training.state.train.lock.held:
            self._training.checkpoints.restore(as_path(state_file))

    def __repr__(self) -> str:
        state = self._training.state
        return (
            f"<{type(self).__name__} of net {state.train.name!r} "
            f"at iteration {state.iteration} of {self.param.max_iter}>"
        )

    def _check_rule(self) -> None:
        """Raise if the fields do not suit the update rule."""

    def _adjusted(self, settings: Settings) -> Settings:
        """Turn the numbers of an SGD step into this rule's."""
        return settings

    def _methods(self) -> Methods:
        cls = type(self)
        return Methods(
            self._rule,
            self._check_update,
            self._adjusted,
            None if cls.compute_step is Solver.compute_step else self.compute_step,
            lambda: self.apply_update(),  # A callback may replace these two.
            cls.apply_update is not Solver.apply_update,
            lambda: self.snapshot(),
        )

    def _check_update(self) -> None:
        with naming_the_file(self._definition):
            self._check_fields()
            policies.check_policy(self.param)

    def _check_fields(self) -> None:
        check_fields(self.param)
        self._check_rule()
        if self._rule != "sgd" and (names := sgd_fields(self.param)):
            raise Error(f"{names[0]} works only with SGD, not with {self.type}.")


def _checked_callback(callback: T) -> T:
    if not callable(callback):
        raise TypeError(f"a callback must be a function, not {type(callback).__name__}")
    return callback


def training_of(solver: Solver) -> Training:
    """For our own modules. It is no attribute, since every public name of a Solver is a promise."""
    return solver._training
