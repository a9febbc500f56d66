"""Solver: builds the train net and then the test nets, and owns the training loop."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from recaffe import log
from recaffe.errors import Error, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.paths import AnyPath, as_path
from recaffe.net.pycaffe import Net
from recaffe.precision import checked_precision
from recaffe.schedule.attributes import Rule, Settings
from recaffe.settings import set_random_seed, settings
from recaffe.solvers import policies
from recaffe.solvers.fields import (
    SolverSource,
    check_fields,
    naming_the_file,
    read_definition,
    sgd_fields,
    warn_about_idle_fields,
)
from recaffe.solvers.local_rates import local_rate
from recaffe.solvers.monitor import warn_about_zero_weights
from recaffe.solvers.nets import build_nets
from recaffe.solvers.optimizer import Optimizer
from recaffe.solvers.scores import judged_outputs, output_loss
from recaffe.solvers.snapshots import prepare_folder
from recaffe.solvers.sources import check_sources
from recaffe.solvers.state import TrainingState
from recaffe.solvers.testing import run_tests
from recaffe.solvers.training import Training

Callback = Callable[[], object]
_STATUS = {"multistep": "MultiStep Status", "plateau": "Plateau Status"}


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
        self._lean = lean
        self._is_root = settings.rank == 0
        self._has_started = False
        self._callbacks: list[tuple[Callback, Callback]] = []

        param = self.param
        with naming_the_file(self._definition):
            check_sources(param)
            self._check_fields()
            policies.check_written_policy(param)
            if param.snapshot and self._is_root:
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
        optimizer = Optimizer(train, self.history_count)
        state = TrainingState(
            self._definition, self.type, self.history_count, train, tests, optimizer
        )
        self._training = Training(state)
        self._log("Solver scaffolding done.")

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
        """They share the train net's weights from the start."""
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

    def add_callback(self, on_start: Any, on_gradients_ready: Callback | None = None) -> None:
        """Call one function before each step's forward pass, and one before its update.

        Given only an `NCCL` object, average the gradients over its workers in each step.
        """
        if on_gradients_ready is None and hasattr(on_start, "_exchange"):
            self._training.exchange = on_start._exchange
        elif callable(on_start) and callable(on_gradients_ready):
            self._callbacks.append((on_start, on_gradients_ready))
        else:
            raise TypeError("add_callback takes two functions, on_start and on_gradients_ready")

    def share_weights(self, net: Net) -> None:
        """Make `net` use the train net's parameters, layer by layer of the same name."""
        net.share_with(self._net)

    def step(self, iters: int) -> None:
        """Take this many steps, testing and snapshotting when due, whatever `max_iter` is."""
        with self._training.lock.held:
            self._run(self._training.state.iteration + operator.index(iters))

    def solve(self, resume_file: AnyPath | None = None) -> None:
        """Step until `max_iter`, from a solverstate if one is given; then snapshot and test."""
        state, monitor, param = self._training.state, self._training.monitor, self.param
        self._log(f"Solving {state.train.name}")
        self._log(f"Learning Rate Policy: {param.lr_policy}")
        if param.snapshot_after_train and self._is_root:
            with naming_the_file(self._definition):
                prepare_folder(self._definition)
        if resume_file is not None:
            self._log(f"Restoring previous solver status from {as_path(resume_file)}")
            self.restore(resume_file)

        with self._training.lock.held:
            has_finished = self._run(param.max_iter)
        if not has_finished:
            self._log("Optimization stopped early.")
            return
        if param.snapshot_after_train and not self._is_due(param.snapshot):
            self._snapshot_together()
        if self._is_due(param.display):
            monitor.record(state.train.forward(), state.iteration, may_wait=True)
            self._log(f"Iteration {state.iteration}, loss = {monitor.smoothed_loss():g}")
        if self._is_due(param.test_interval, param.test_offset):
            self._test_all(is_last=True)
        self._log("Optimization Done.")

    def apply_update(self) -> None:
        """Update the parameters from their diffs, and advance `iter`. The diffs are not cleared:
        each is left holding the step that was subtracted."""
        state = self._training.state
        with state.train.lock.held:
            self._check_update()
            if self.param.lr_policy == "plateau" and state.plateau.seen != state.iteration:
                state.plateau.observe(
                    output_loss(state.train), state.iteration, self.param.average_loss
                )
            self._update()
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
        if self._is_root:
            with self._training.state.train.lock.held:
                self._training.checkpoints.save()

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

    def _run(self, end: int) -> bool:
        """Step until iteration `end`. False if a request to stop came first."""
        fields = self._training.checkpoints.fields
        fields.note_use()
        try:
            return self._loop(end)
        finally:
            fields.note_use()  # Callbacks may have changed them.

    def _loop(self, end: int) -> bool:
        training, state = self._training, self._training.state
        param = self.param
        training.monitor.start(state.iteration, param.average_loss)
        if state.iteration < end:
            self._check_update()
            if state.iteration == 0 and not self._has_started:
                warn_about_zero_weights(state.train)
            self._has_started = True
        while state.iteration < end:
            state.train.clear_param_diffs()
            tests_now = self._is_due(param.test_interval, param.test_offset) and (
                state.iteration > 0 or param.test_initialization
            )
            if tests_now and not self._test_all():
                return False
            with state.train.lock.held:
                self._take_step()
            if training.after_step is not None:
                training.after_step()
            if not self._serve_requests(snapshot_is_due=self._is_due(param.snapshot)):
                return False
        return True

    def _take_step(self) -> None:
        """Unless something has to see the gradients first, the update is in the same schedule."""
        training, state = self._training, self._training.state
        network, param, exchange = state.train, self.param, training.exchange
        for on_start, _ in self._callbacks:
            on_start()
        displays = self._is_due(param.display) and self._is_root
        if param.debug_info:
            network.debug_info = displays
        may_wait = displays or (param.snapshot > 0 and (state.iteration + 1) % param.snapshot == 0)
        # User code may change the fields or the gradients; without it, one check is enough.
        is_watched = bool(self._callbacks) or type(self).apply_update is not Solver.apply_update
        is_joined = not (is_watched or exchange or network.hooks or network.debug_info)
        is_joined &= type(self).compute_step is Solver.compute_step
        is_joined &= not (param.larc or param.local_lr_auto or param.disabled_update)
        # Whether a plateau ends in this step depends on this step's loss.
        is_joined &= param.lr_policy != "plateau" or policies.count_drops(state) == state.drops

        passes, update = param.iter_size, None
        for index in range(passes - 1):
            network.step(adds_loss=index > 0)
        if exchange is not None:
            exchange.begin()
        if is_joined:
            settings = self._settings()._replace(guarded=training.monitor.looks(may_wait))
            update = state.optimizer.updating(self._rule, settings)
        loss = network.step(update, adds_loss=passes > 1)
        is_updated = is_joined and not (settings.guarded and not math.isfinite(loss))
        loss = loss if passes == 1 else loss / passes
        training.monitor.record(loss, state.iteration, may_wait)
        if displays and log.enabled():
            training.monitor.display(state.iteration, param.display)
        if exchange is not None:
            exchange.finish()
        if param.lr_policy == "plateau":  # All workers must see one loss, to drop together.
            agreed = float(loss) if exchange is None else exchange.team.mean_of(float(loss))
            state.plateau.observe(agreed, state.iteration, param.average_loss)
        for _, on_gradients_ready in self._callbacks:
            on_gradients_ready()
        if is_watched:
            self.apply_update()
        else:
            self._update(is_done=is_updated)

    def _check_update(self) -> None:
        with naming_the_file(self._definition):
            self._check_fields()
            policies.check_policy(self.param)

    def _check_fields(self) -> None:
        check_fields(self.param)
        self._check_rule()
        if self._rule != "sgd" and (names := sgd_fields(self.param)):
            raise Error(f"{names[0]} works only with SGD, not with {self.type}.")

    def _settings(self) -> Settings:
        """The numbers of the next update."""
        settings = policies.update_settings(self._training.state, self._lean)
        return (
            self._adjusted(settings) if type(self).compute_step is Solver.compute_step else settings
        )

    def _update(self, is_done: bool = False) -> None:
        """Update the parameters unless the step's schedule has, log that, and count the step."""
        state, param = self._training.state, self.param
        drops = policies.count_drops(state)
        if drops != state.drops and param.lr_policy in _STATUS:
            self._log(f"{_STATUS[param.lr_policy]}: Iteration {state.iteration}, step = {drops}")
        if self._is_due(param.display):
            self._log(f"Iteration {state.iteration}, lr = {policies.learning_rate(state):g}")
        if is_done:
            state.optimizer.log_clipping(param.clip_gradients)
        elif not param.disabled_update:
            self._update_alone(self._settings())
        is_event = drops != state.drops and param.lr_policy == "plateau"
        event = state.iteration if is_event else state.plateau.last_event
        state.iteration, state.drops, state.plateau.last_event = state.iteration + 1, drops, event

    def _update_alone(self, settings: Settings) -> None:
        state, rate = self._training.state, local_rate(self.param, settings)
        rule = None if type(self).compute_step is Solver.compute_step else self.compute_step
        if rule is None and rate is None:
            state.train.update(state.optimizer.updating(self._rule, settings))
            state.optimizer.log_clipping(settings.clip)
        else:
            state.optimizer.apply_function(settings, rule, rate)

    def _test_all(self, is_last: bool = False) -> bool:
        """Run every test net. False if a request to stop came first."""
        self._training.checkpoints.note_test_start()
        may_go_on = functools.partial(self._serve_requests, may_snapshot=not is_last)
        return run_tests(self._training.state, self._is_root, may_go_on)

    def _serve_requests(self, snapshot_is_due: bool = False, may_snapshot: bool = True) -> bool:
        """Snapshot if that is due or was asked for. False if the run is to stop."""
        training = self._training
        stop, snapshot = training.requests.take()
        if training.exchange is not None:
            stop, snapshot = training.exchange.team.any_of(stop, snapshot)
        unsaved = stop and training.checkpoints.last_iteration != training.state.iteration
        if may_snapshot and (snapshot_is_due or snapshot or unsaved):
            self._snapshot_together()
        return not stop

    def _snapshot_together(self) -> None:
        exchange = self._training.exchange
        team = None if exchange is None else exchange.team
        self._training.checkpoints.save_together(team, self.snapshot)

    def _is_due(self, interval: int, offset: int = 0) -> bool:
        return interval > 0 and (self._training.state.iteration - offset) % interval == 0

    def _log(self, text: str) -> None:
        if self._is_root:
            log.info(text)


def training_of(solver: Solver) -> Training:
    """For our own modules. It is no attribute, since every public name of a Solver is a promise."""
    return solver._training
