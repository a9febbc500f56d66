"""Timing contestants against each other: a process each, taking turns, with answers compared."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import Unavailable

_SERVE = Path(__file__).parent / "contestants" / "serve.py"
_THREAD_VARIABLES = ["CAFFE_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"]
#: How far answers may differ, as a share of the range of their values.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Entry:
    """How to start a contestant. See `contestants/serve.py` for the job."""

    python: str
    job: dict[str, Any]
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    #: Whether it runs this project, so that another checkout can do the same job.
    is_ours: bool = False


@dataclass(frozen=True)
class Pace:
    rounds: int
    #: A turn lasts at least this long, and has at least this many calls.
    seconds: float
    calls: int = 1
    #: What stands for a turn's times. Work that comes in bursts needs the mean.
    summary: Callable[[list[float]], float] = statistics.median


@dataclass
class Outcome:
    #: Each contestant's seconds a call: the median over the rounds.
    seconds: dict[str, float] = field(default_factory=dict)
    #: Each one's peak resident bytes, set-up included.
    memory: dict[str, float] = field(default_factory=dict)
    #: Why the others were left out.
    failures: dict[str, str] = field(default_factory=dict)


class Contestant(ExitStack):
    """A process that has made its first call. Leaving the context ends it."""

    def __init__(self, entry: Entry) -> None:
        super().__init__()
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.answer, self._log = folder / "answer.npy", folder / "log"
        threads = dict.fromkeys(_THREAD_VARIABLES, str(entry.job["threads"]))
        began = time.perf_counter()
        self._process = subprocess.Popen(
            [entry.python, _SERVE, json.dumps(entry.job | {"answer": str(self.answer)})],
            env={**entry.environment, **threads},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.enter_context(self._log.open("w")),
            bufsize=0,
        )
        self.enter_context(self._process)
        self.callback(self._process.kill)
        self._reply()
        #: The seconds from starting the process to the end of its first call.
        self.start_up = time.perf_counter() - began

    def take_turn(self, seconds: float, calls: int) -> dict[str, Any]:
        request = json.dumps({"seconds": seconds, "calls": calls})
        with suppress(BrokenPipeError):  # the missing reply tells more
            self._process.stdin.write(f"{request}\n".encode())
        return self._reply()

    def _reply(self) -> Any:
        if line := self._process.stdout.readline():
            return json.loads(line)
        status, last_words = self._process.wait(), self._log.read_text(errors="replace")
        self.close()
        raise Unavailable(f"it ended with status {status}: {last_words.strip()[-600:]}")


def race(entries: Mapping[str, Entry], pace: Pace) -> Outcome:
    """Time the entries. One whose answer differs from the first's is left out."""
    outcome = Outcome()
    with ExitStack() as stack:
        running: dict[str, Contestant] = {}
        for name, entry in entries.items():
            try:
                contestant = stack.enter_context(Contestant(entry))
                contestant.take_turn(pace.seconds / 4, 1)  # some allocate in their second call too
                _check_answer(contestant, running)
                running[name] = contestant
            except Unavailable as reason:
                outcome.failures[name] = str(reason)
        turns: dict[str, list[float]] = {name: [] for name in running}
        for _ in range(pace.rounds):
            for name in list(turns):
                try:
                    reply = running[name].take_turn(pace.seconds, pace.calls)
                except Unavailable as reason:
                    outcome.failures[name] = str(reason)
                    del turns[name]
                    continue
                turns[name].append(pace.summary(reply["times"]))
                outcome.memory[name] = reply["memory"]
    outcome.seconds = {name: statistics.median(times) for name, times in turns.items()}
    return outcome


def _check_answer(contestant: Contestant, earlier: Mapping[str, Contestant]) -> None:
    if not contestant.answer.exists():
        return
    answer = np.load(contestant.answer).ravel()
    if not np.isfinite(answer).all() or np.ptp(answer) == 0:
        raise Unavailable("its result is not finite, or is the same everywhere")
    name = next((name for name, other in earlier.items() if other.answer.exists()), None)
    if name is not None:
        expected = np.load(earlier[name].answer).ravel()
        if answer.size != expected.size:
            raise Unavailable(f"its result differs from {name}'s in size")
        error = np.abs(answer - expected).max() / np.ptp(expected)
        if error > _TOLERANCE:
            raise Unavailable(f"its result differs from {name}'s by {error:.1e} of their range")
