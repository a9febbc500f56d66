"""A run's losses, rates and scores as JSON lines and as TensorBoard events.

Both get the same records. A run that goes back to a snapshot takes back those that followed it.
"""

import os
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from recaffe.errors import Error
from recaffe.formats.json_log import JsonLog, Record
from recaffe.formats.tensorboard import EventLog
from recaffe.net import Network
from recaffe.solvers.history import Test
from recaffe.solvers.scores import Outputs, present_outputs, without_large
from recaffe.solvers.snapshots import output_path, set_aside
from recaffe.solvers.state import TrainingState


class _Log(Protocol):
    def rewind(self, iteration: int) -> None:
        """Take back the records from this iteration on."""

    def write(self, record: Record) -> None: ...


class Logs:
    """No file is changed until the run has started."""

    def __init__(self, state: TrainingState) -> None:
        self._state = state
        self._paths = "", ""
        self._open: list[_Log] = []
        #: Whether the files end where the run is now. If not, `start` sees to that.
        self._is_current = False
        self._is_new = True
        self._follow_fields()

    def start(self) -> None:
        self._follow_fields()
        if self._is_current:
            return
        state = self._state
        for each in self._open:
            if self._is_new and isinstance(each, JsonLog) and each.has_records():
                set_aside(each.path)
            each.rewind(state.iteration)
        self._is_new, self._is_current = False, True
        for test in state.measurements.tests[-1:]:
            if test.iteration == state.iteration:
                self._write_test(test)

    def resume(self) -> None:
        self._is_new = self._is_current = False

    def add_step(self, iteration: int) -> None:
        """Called after the step. The loss is smoothed over the history, not from where the run
        was resumed, so that it is the same as in an unbroken run."""
        state, param = self._state, self._state.definition.param
        if self._open and iteration % (param.display or 1) == 0:
            steps = state.measurements.steps()[1]
            with np.errstate(all="ignore"):
                loss = float(steps["loss"][-param.average_loss :].mean(dtype=np.float64))
            head = {"iteration": iteration, "phase": "train", "loss": loss}
            head["lr"] = float(steps["lr"][-1])
            self._write(head, state.train, present_outputs(state.train))

    def add_test(self, replaces: bool) -> None:
        if self._is_current and replaces:
            self._is_current = False
            self.start()
        elif self._is_current:
            self._write_test(self._state.measurements.tests[-1])

    def _write_test(self, test: Test) -> None:
        for net, (network, scores) in enumerate(zip(self._state.tests, test.scores, strict=False)):
            self._write({"iteration": test.iteration, "phase": "test", "net": net}, network, scores)

    def _write(self, head: dict[str, Any], network: Network, outputs: Outputs) -> None:
        if not self._open:
            return
        weights = network.blob_loss_weights
        losses = {network.blob_names[at]: weights[at] for at in network.outputs if weights[at]}
        record = head | {"outputs": without_large(outputs), "loss_weights": losses}
        for each in self._open:
            each.write(record)

    def _follow_fields(self) -> None:
        definition = self._state.definition
        paths = definition.param.log_json, definition.param.log_tensorboard
        if paths == self._paths or not self._state.is_root:
            return
        logs: list[_Log] = []
        kinds: dict[str, Callable[[str], _Log]] = {"log_json": JsonLog, "log_tensorboard": EventLog}
        for (name, kind), path in zip(kinds.items(), paths, strict=True):
            try:
                logs += [kind(os.path.abspath(output_path(definition, path)))] if path else []
            except Error as error:
                raise Error(f"{name}: {error}") from None
        self._paths, self._open, self._is_current = paths, logs, False
