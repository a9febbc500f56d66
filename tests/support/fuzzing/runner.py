"""Runs cases in a worker process with bounded memory and time, and starts another if it dies."""

import collections
import ctypes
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

WINDOWS = os.name == "nt"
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
        with (
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryFile("w+", errors="replace") as errors,
        ):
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
            hung = "Timeout (" in stack if WINDOWS else -worker.returncode in _timers()
            stack = stack.replace(os.sep, "/")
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
    faulthandler.enable()
    if WINDOWS:
        _join_job_with_cap()
        return
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for timer in _timers():
        faulthandler.register(timer, all_threads=False, chain=True)  # Show the stack, then die.


def _join_job_with_cap() -> None:
    limits = (ctypes.c_uint64 * 18)()  # A JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
    limits[2], limits[14] = 0x100, MEMORY_CAP  # JOB_OBJECT_LIMIT_PROCESS_MEMORY, and its amount.
    system = ctypes.windll.kernel32
    job = ctypes.c_void_p(system.CreateJobObjectW(None, None))
    assert system.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
    assert system.AssignProcessToJobObject(job, ctypes.c_void_p(-1))


def _timers() -> tuple[int, int]:
    return signal.SIGPROF, signal.SIGALRM


def start_timers() -> None:
    if WINDOWS:
        faulthandler.dump_traceback_later(WALL_SECONDS, exit=True)
        return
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
