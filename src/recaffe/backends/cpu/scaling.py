"""A model of the best that more cores could do, from the stages of a run and their times on one.

It knows the tasks, the threads that each stage may have and what each waits for. It takes a stage's
tasks to be equally long, and knows nothing of caches, memory bandwidth or the cost of handing over.
"""

import contextlib
import ctypes
import heapq
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recaffe.backends import get_backend
from recaffe.backends.cpu.jit.program import SHARED_WORK, STAGE_WORDS
from recaffe.backends.cpu.machine import Machine


class TimedStage(NamedTuple):
    tasks: int
    threads: int
    #: It waits for the stage that is so far back, and for all before that.
    distance: int
    seconds: float


@contextlib.contextmanager
def recorded(machine: Machine | None = None) -> Iterator[list[TimedStage]]:
    """Meanwhile every stage runs on the calling thread alone, and is timed and added to the list.

    Work is cut for the machine's number of threads, so give it as many as are to be modelled.
    """
    timed = machine or get_backend("cpu").machine  # type: ignore[attr-defined]
    stages: list[TimedStage] = []

    def seconds(address: int, count: int, operands: int | bytes) -> float:
        began = time.perf_counter()
        Machine.run_stages(timed, address, count, operands, 0)
        return time.perf_counter() - began

    def run_stages(address: int, count: int, operands: int | bytes, work: int) -> None:
        call = min(seconds(address, 0, operands) for _ in range(3))
        for row in range(address, address + 8 * STAGE_WORDS * count, 8 * STAGE_WORDS):
            tasks, threads, *_, distance = (ctypes.c_int64 * STAGE_WORDS).from_address(row)[:]
            if work < SHARED_WORK:
                threads = distance = 1
            taken = max(seconds(row, 1, operands) - call, 0)
            stages.append(TimedStage(tasks, threads, distance, taken))

    vars(timed)["run_stages"] = run_stages
    try:
        yield stages
    finally:
        del vars(timed)["run_stages"]


def modelled_seconds(stages: Sequence[TimedStage], workers: int) -> float:
    """The time of all the stages if each, in order, gets the workers that are free first."""
    free, ended = [0.0] * workers, [0.0]
    for index, (tasks, threads, distance, seconds) in enumerate(stages):
        ready = ended[max(index + 1 - distance, 0)]
        team = [heapq.heappop(free) for _ in range(min(threads, workers))]
        end = ended[-1]
        for _ in range(tasks):
            done = max(team[0], ready) + seconds / tasks
            heapq.heapreplace(team, done)
            end = max(end, done)
        for moment in team:
            heapq.heappush(free, moment)
        ended.append(end)
    return ended[-1]
