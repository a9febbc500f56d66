"""A solver's loop: when it steps, tests, snapshots and stops."""

import functools

from recaffe.solvers.divergence import weights_fault
from recaffe.solvers.monitor import warn_about_zero_weights
from recaffe.solvers.stepping import Methods, stop_together, take_step
from recaffe.solvers.testing import (
    count_test,
    is_out_of_patience,
    run_tests,
    shared_scores,
    watch_of,
)
from recaffe.solvers.training import Training


class Loop:
    """One call of `step` or `solve`. Every worker takes the same way through it."""

    def __init__(self, training: Training, methods: Methods) -> None:
        self._training, self._methods = training, methods
        self._state, self._param = training.state, training.state.definition.param

    def step(self, end: int) -> bool:
        """Step until iteration `end`. False if a request to stop came first."""
        training, state = self._training, self._state
        state.stop_reason = None
        training.requests.finish = training.requests.patience = False
        training.checkpoints.fields.note_use()
        try:
            return self._run(end)
        finally:
            training.checkpoints.fields.note_use()  # Callbacks may have changed them.

    def solve(self) -> None:
        training, state, param = self._training, self._state, self._param
        if self._has_run_out() or not self.step(param.max_iter):
            self._end_early()
            return
        training.start()  # A run that was resumed at its end has its last test still to log.
        if param.snapshot_after_train and not state.is_due(param.snapshot):
            self._snapshot()
        else:
            self._check_weights()
        if state.is_due(param.display):
            training.monitor.record(state.train.forward(), state.iteration, may_wait=True)
            state.log(f"Iteration {state.iteration}, loss = {training.monitor.smoothed_loss():g}")
        # The last weights may be the best, even if no test is due.
        is_watched = bool(param.best_score and param.test_interval)
        if is_watched or state.is_due(param.test_interval, param.test_offset):
            self._test(is_last=True)
        training.checkpoints.prune()
        self._log_best()
        state.log("Optimization Done.")

    def _run(self, end: int) -> bool:
        training, state, param = self._training, self._state, self._param
        training.monitor.start(state.iteration, param.average_loss)
        if state.iteration < end:
            self._methods.check()
            watch_of(state)
            if state.iteration == 0 and not training.has_started:
                warn_about_zero_weights(state.train)
            training.start()
            training.checkpoints.prune()  # What a kill has left over.
        while state.iteration < end:
            state.train.clear_param_diffs()
            if self._is_test_due():
                if not self._test():
                    return False
                if not self._serve_requests():
                    state.stopped_after_test = state.iteration
                    return False
            with state.train.lock.held:
                take_step(training, self._methods)
            for on_step in training.on_step:
                on_step()
            if training.on_step:  # They may have changed the fields.
                self._methods.check()
            if training.after_step is not None:
                training.after_step()
            if not self._serve_requests(snapshot_is_due=state.is_due(param.snapshot)):
                return False
        return True

    def _has_run_out(self) -> bool:
        """Whether the run has ended before, for want of patience. It then stays ended."""
        training, state = self._training, self._state
        if not self._param.early_stop_patience or state.iteration >= self._param.max_iter:
            return False
        has_run_out = is_out_of_patience(state)
        if has_run_out if training.team is None else training.team.any_of(has_run_out)[0]:
            state.stop_reason = "patience"
            return True
        return False

    def _end_early(self) -> None:
        training, state, param = self._training, self._state, self._param
        if state.stop_reason == "patience":
            state.log(
                f"Early stopping at iteration {state.iteration}: {param.best_score} has not "
                f"improved in {param.early_stop_patience} test(s)."
            )
        if param.snapshot_after_train and training.checkpoints.last_iteration != state.iteration:
            self._snapshot()
        else:
            self._check_weights()
        training.checkpoints.prune()
        self._log_best()
        state.log("Optimization stopped early.")

    def _is_test_due(self) -> bool:
        state, param = self._state, self._param
        return (
            state.is_due(param.test_interval, param.test_offset)
            and (state.iteration > 0 or param.test_initialization)
            and state.iteration != state.stopped_after_test
        )

    def _test(self, is_last: bool = False) -> bool:
        """Run every test net. False if a request to stop came first."""
        training, state, team = self._training, self._state, self._training.team
        if not state.tests:
            return True
        self._check_weights()
        training.checkpoints.note_test_start()
        may_go_on = functools.partial(self._serve_requests, may_snapshot=not is_last)
        scores = run_tests(state, state.is_root, may_go_on)
        if scores is None:
            return False
        if team is not None:
            scores = shared_scores(scores, team)
        if state.is_root or team is not None:
            count_test(training, scores, team)
            for on_test in training.on_test:
                on_test(scores)
        return True

    def _serve_requests(self, snapshot_is_due: bool = False, may_snapshot: bool = True) -> bool:
        """Snapshot if that is due or was asked for. False if the run is to stop."""
        training, state = self._training, self._state
        flags = training.requests.take()
        stop, snapshot, finish, patience = (
            flags if training.team is None else training.team.any_of(*flags)
        )
        unsaved = stop and training.checkpoints.last_iteration != state.iteration
        if may_snapshot and (snapshot_is_due or snapshot or unsaved):
            self._snapshot()
        if stop or finish or patience:
            state.stop_reason = "signal" if stop else "stop" if finish else "patience"
        return not (stop or finish or patience)

    def _snapshot(self) -> None:
        checkpoints = self._training.checkpoints
        self._check_weights()
        with checkpoints.gathered(self._training.team):
            self._methods.snapshot()
        checkpoints.last_iteration = self._state.iteration

    def _check_weights(self) -> None:
        if self._param.stop_on_nan:
            stop_together(self._training, weights_fault(self._state))

    def _log_best(self) -> None:
        if (best := self._training.checkpoints.best.kept) is not None and best.path is not None:
            self._state.log(
                f"The best {self._param.best_score} is {best.score:g}, at iteration "
                f"{best.iteration}: {best.path}"
            )
