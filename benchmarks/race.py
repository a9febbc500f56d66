"""Timing contestants against each other: a process each, taking turns, with answers compared."""

import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.answers import Answer, check_answer, read_answer
from benchmarks.peers import Unavailable, last_words

_SERVE = Path(__file__).parent / "contestants" / "serve.py"
_THREAD_VARIABLES = ["CAFFE_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"]
#: A peer that takes this many times as long as another has only its first turn.
_HOPELESS = 1.4
#: A call this long is steady enough for the first turn to count, and to choose two peers by.
_LONG_CALL = 0.4


@dataclass(frozen=True)
class Entry:
    """How to start a contestant. See `contestants/serve.py` for the job."""

    python: str
    job: dict[str, Any]
    environment: Mapping[str, str] = field(default_factory=lambda: os.environ)
    #: Whether it runs this project, so that another checkout can do the same job.
    is_ours: bool = False
    #: Another way for the same contestant to run the net, should this one fail.
    fallback: "Callable[[], Entry] | None" = None


@dataclass(frozen=True)
class Pace:
    rounds: int
    #: A turn lasts at least this long, and has at least this many calls.
    seconds: float
    calls: int = 1
    #: What stands for a turn's times. Work that comes in bursts needs the mean.
    summary: Callable[[list[float]], float] = statistics.median
    #: Where calls are long, there are only as many rounds as give each about this many seconds.
    budget: float = math.inf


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
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.answer, self._log = folder / "answer.npz", folder / "log"
        self.selects = bool(entry.job.get("selects"))
        self.is_rough = "precision" in entry.job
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
        with suppress(OSError):  # the missing reply tells more
            self._process.stdin.write(f"{request}\n".encode())
        return self._reply()

    def _reply(self) -> Any:
        if line := self._process.stdout.readline():
            return json.loads(line)
        status, log = self._process.wait(), self._log.read_text(errors="replace")
        self.close()
        raise Unavailable(f"it ended with status {status}: {last_words(log)}")


def race(entries: Mapping[str, Entry], pace: Pace) -> Outcome:
    """Time the entries. One whose answer differs from the first's is left out."""
    outcome = Outcome()
    with ExitStack() as stack:
        running, first = _start(entries, pace, stack, outcome)
        call = min(map(min, first.values()), default=0)
        peers = {name: first[name] for name in running if not entries[name].is_ours}
        for name in _hopeless(peers, call):
            running.pop(name).close()
            outcome.seconds[name] = pace.summary(first[name])
        rounds = round(min(pace.rounds, pace.budget / max(call, 1e-9)))
        rounds = max(rounds, 0 if call > _LONG_CALL else 1)
        turns = {name: first[name][:1] if call > _LONG_CALL else [] for name in running}
        for _ in range(rounds):
            for name in list(turns):
                try:
                    reply = running[name].take_turn(pace.seconds, pace.calls)
                except Unavailable as reason:
                    outcome.failures[name] = str(reason)
                    del turns[name]
                    continue
                turns[name].append(pace.summary(reply["times"]))
                outcome.memory[name] = reply["memory"]
    outcome.seconds |= {name: statistics.median(times) for name, times in turns.items()}
    return outcome


def _hopeless(times: Mapping[str, list[float]], call: float) -> list[str]:
    """The peers whose first turn shows that they are not the fastest."""
    ranked = sorted(times, key=lambda name: min(times[name]))
    limit = _HOPELESS * min(map(statistics.median, times.values()), default=0)
    places = 2 if call > _LONG_CALL else len(ranked)
    return [name for i, name in enumerate(ranked) if i >= places or min(times[name]) > limit]


def _start(
    entries: Mapping[str, Entry], pace: Pace, stack: ExitStack, outcome: Outcome
) -> tuple[dict[str, Contestant], dict[str, list[float]]]:
    """The contestants that gave the right answer, and the times of a first turn for each."""

    def start(entry: Entry) -> Contestant:
        contestant = stack.enter_context(Contestant(entry))
        contestant.take_turn(0, 0)  # until it has saved its answer, and is idle
        return contestant

    def checked(name: str, entry: Entry) -> Contestant:
        try:
            return _checked(starts[name].result(), answers)
        except Unavailable:
            if entry.fallback is not None:
                with suppress(Unavailable):
                    return _checked(start(entry.fallback()), answers)
            raise

    # Reading a model is mostly work for one thread.
    with ThreadPoolExecutor(2) as pool:
        starts = {name: pool.submit(start, entry) for name, entry in entries.items()}
    running: dict[str, Contestant] = {}
    first, answers = {}, {}
    for name, entry in entries.items():
        try:
            contestant = checked(name, entry)
            # Some allocate in their second call too.
            reply = contestant.take_turn(pace.seconds / 2, 1)
        except Unavailable as reason:
            outcome.failures[name] = str(reason)
            continue
        running[name], first[name], outcome.memory[name] = (
            contestant,
            reply["times"],
            reply["memory"],
        )
        if not answers and contestant.answer.exists():
            answers[name] = read_answer(contestant.answer)
    return running, first


def _checked(contestant: Contestant, answers: Mapping[str, Answer]) -> Contestant:
    try:
        if contestant.answer.exists():
            answer = read_answer(contestant.answer)
            check_answer(answer, answers, contestant.selects, contestant.is_rough)
    except Unavailable:
        contestant.close()
        raise
    return contestant
