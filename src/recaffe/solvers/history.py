"""What a run has measured: each step's loss and rate, and each test's scores."""

import base64
from typing import Any, NamedTuple

import numpy as np

from recaffe.errors import Error, did_you_mean
from recaffe.locks import Lock
from recaffe.schedule.values import Array
from recaffe.solvers.scores import Outputs, without_large

_STEP = np.dtype([("loss", "<f4"), ("lr", "<f8")])
#: Losses stay on their device until they are read, or this many have gathered.
_MOST_PENDING = 1024


class Test(NamedTuple):
    iteration: int
    #: One for each test net.
    scores: list[Outputs]


class Measurements:
    """The steps are consecutive. Their array only grows, so a view of it stays true."""

    def __init__(self) -> None:
        self.tests: list[Test] = []
        #: The iteration after the last step, the steps' array, and how much of it is filled.
        self._settled = 0, np.zeros(0, _STEP), 0
        self._pending: list[tuple[int, Array, float]] = []
        self._lock = Lock()  # Another thread may plot the run as it goes.

    def add_step(self, iteration: int, loss: Array, rate: float) -> None:
        self._pending.append((iteration, loss, rate))
        if len(self._pending) >= _MOST_PENDING:
            self.steps()

    def add_test(self, iteration: int, scores: list[Outputs]) -> bool:
        """True if it replaces an earlier test of the same iteration."""
        earlier = [test for test in self.tests if test.iteration < iteration]
        replaces = len(earlier) < len(self.tests)
        self.tests = [*earlier, Test(iteration, list(map(without_large, scores)))]
        return replaces

    def steps(self) -> tuple[int, np.ndarray]:
        """The first step's iteration, and a read-only `loss` and `lr` for each."""
        with self._lock.held:
            self._settle()
            end, array, count = self._settled
        view = array[:count]
        view.flags.writeable = False
        return end - count, view

    @np.errstate(all="ignore")
    def _settle(self) -> None:
        end, array, count = self._settled
        pending = self._pending[:]
        if count + len(pending) > len(array):
            array = np.resize(array[:count], 2 * (count + len(pending)))
        for iteration, loss, rate in pending:
            # A step that is taken again, after an interrupt, replaces its first record.
            count = count - (end - iteration) if end - count <= iteration <= end else 0
            array[count] = float(loss), rate
            end, count = iteration + 1, count + 1
        self._settled = end, array, count
        del self._pending[: len(pending)]

    def encode(self) -> dict[str, Any]:
        first, steps = self.steps()
        return {
            "first": first,
            "steps": base64.b64encode(steps.tobytes()).decode(),
            "tests": [[test.iteration, encode_scores(test.scores)] for test in self.tests],
        }

    @classmethod
    def decode(cls, data: dict[str, Any] | None) -> "Measurements":
        made = cls()
        if data is not None:
            steps = np.frombuffer(base64.b64decode(data["steps"]), _STEP).copy()
            made._settled = int(data["first"]) + len(steps), steps, len(steps)
            made.tests = [Test(int(at), decode_scores(scores)) for at, scores in data["tests"]]
        return made


def encode_scores(scores: list[Outputs]) -> list[dict[str, Any]]:
    return [{name: np.asarray(each).tolist() for name, each in net.items()} for net in scores]


def decode_scores(data: list[dict[str, Any]]) -> list[Outputs]:
    def value(each: Any) -> Any:
        return np.array(each, np.float64) if isinstance(each, list) else float(each)

    return [{name: value(each) for name, each in net.items()} for net in data]


class History:
    """A solver's losses, rates and scores so far, with those from before it was resumed."""

    def __init__(self, measurements: Measurements) -> None:
        self._measurements = measurements

    @property
    def iteration(self) -> np.ndarray:
        """The iteration at which each step began."""
        first, steps = self._measurements.steps()
        return np.arange(first, first + len(steps))

    @property
    def loss(self) -> np.ndarray:
        """Each step's loss, unsmoothed."""
        return self._measurements.steps()[1]["loss"]

    @property
    def lr(self) -> np.ndarray:
        """Each step's learning rate."""
        return self._measurements.steps()[1]["lr"]

    @property
    def tests(self) -> list[Test]:
        """Each test's `iteration` and `scores`, which are as `Solver.test` returns them."""
        tests = self._measurements.tests
        return [Test(test.iteration, list(map(without_large, test.scores))) for test in tests]

    def score(self, name: str, net: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The iterations of the tests, and what one test net's output was at each."""
        tests = self._measurements.tests
        nets = [(test.iteration, test.scores[net]) for test in tests if 0 <= net < len(test.scores)]
        found = {iteration: scores[name] for iteration, scores in nets if name in scores}
        if tests and not found:
            names = {name for _, scores in nets for name in scores}
            raise Error(f"Test net #{net} has no score {name!r}.{did_you_mean(name, names)}")
        return np.array(list(found), np.int64), np.array(list(found.values()), np.float64)

    def __repr__(self) -> str:
        return f"<History of {len(self.loss)} steps and {len(self._measurements.tests)} tests>"
