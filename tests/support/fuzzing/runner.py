"""Runs cases in a worker process with bounded memory and time, and starts another if it dies."""

import collections
import faulthandler
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import caffe
from support.fuzzing import cases, readers, samples

MEMORY_CAP = 4 * 2**30
CPU_SECONDS = 30
#: For a case that waits for ever instead of computing.
WALL_SECONDS = 900
#: Cases from this number on are those of `readers`.
FIRST_FOR_READERS = 10**9
_TESTS = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Outcome:
    """`verdict` is "result", "error" (a `caffe.Error`), "set up only" or "FAULT"."""

    number: int
    verdict: str
    detail: str = ""

    @property
    def kind(self) -> str:
        return kind_of(self.number).__name__


def kind_of(number: int) -> Callable[[Random, cases.Note], None]:
    if number >= FIRST_FOR_READERS:
        return readers.KINDS[number % len(readers.KINDS)]
    return cases.KINDS[number % len(cases.KINDS)]


def run_case(number: int, note: cases.Note) -> None:
    caffe.set_random_seed(number)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kind_of(number)(Random(number), note)


def supervise(numbers: range) -> Iterator[Outcome]:
    """The outcome of each case, in order."""
    paths = os.pathsep.join([str(_TESTS), *(os.path.abspath(path) for path in sys.path)])
    # Every thread reserves address space, which the cap counts.
    threads = {"OPENBLAS_NUM_THREADS": "1", "CAFFE_NUM_THREADS": "2", "MALLOC_ARENA_MAX": "2"}
    while numbers:
        script = f"from support.fuzzing.runner import work; work({numbers!r})"
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
            with subprocess.Popen(
                [sys.executable, "-c", script],
                cwd=folder,
                env=threads | os.environ | {"PYTHONPATH": paths},
                stdout=subprocess.PIPE,
                stderr=errors,
            ) as worker:
                started = worker.stdout.readline()
                for line in worker.stdout:
                    yield Outcome(*json.loads(line))
                    numbers = numbers[1:]
            errors.seek(0)
            stack = errors.read()[-20000:]
        if not started or (worker.returncode and not numbers):
            raise RuntimeError(f"the worker failed outside any case:\n{stack}")
        if numbers:
            hung = -worker.returncode in (signal.SIGPROF, signal.SIGALRM)
            frames = [line.strip() for line in stack.splitlines() if "/recaffe/" in line]
            cause = "hang" if hung else f"crash with status {worker.returncode}"
            yield Outcome(numbers[0], "FAULT", f"{cause}: {' < '.join(frames[:3])}")
            numbers = numbers[1:]


def work(numbers: range) -> None:
    """The worker: one line when it is ready, and then one for each case."""
    limit_resources()
    samples.write_files()
    print("ready", flush=True)
    for number in numbers:
        start_timers()
        print(json.dumps([number, *_judge(number)]), flush=True)


def limit_resources() -> None:
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    for timer in (signal.SIGPROF, signal.SIGALRM):
        faulthandler.register(timer, all_threads=False, chain=True)  # Show the stack, then die.


def start_timers() -> None:
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.alarm(WALL_SECONDS)


def summary(outcomes: list[Outcome]) -> str:
    """A table of verdicts by kind, then each distinct fault with some of its cases."""
    verdicts = ["result", "error", "set up only", "FAULT"]
    counts = collections.Counter((outcome.kind, outcome.verdict) for outcome in outcomes)
    counts.update(("all", outcome.verdict) for outcome in outcomes)
    lines = [" " * 18 + "".join(f"{verdict:>13}" for verdict in verdicts)]
    for kind in dict.fromkeys(kind for kind, _ in counts):
        lines.append(f"{kind:18}" + "".join(f"{counts[kind, v]:13,}" for v in verdicts))
    faults = collections.defaultdict(list)
    for outcome in outcomes:
        if outcome.verdict == "FAULT":
            faults[outcome.detail.partition(" :: ")[0]].append(outcome)
    for same in faults.values():
        numbers = ", ".join(str(outcome.number) for outcome in same[:3])
        lines.append(f"{len(same)} x {same[0].detail} (--show {numbers})")
    return "\n".join(lines)


def _judge(number: int) -> tuple[str, str]:
    try:
        run_case(number, note=lambda _: None)
    except caffe.Error:
        return "error", ""
    except cases.TooMuchWork:
        return "set up only", ""
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = ([frame for frame in frames if "/recaffe/" in frame.filename] or frames)[-1]
        place = f"{frame.filename.rpartition('/recaffe/')[2]}:{frame.lineno}"
        return "FAULT", f"{type(error).__name__} at {place} :: {str(error)[:100]!r}"
    return "result", ""
