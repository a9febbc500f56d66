"""The sections on fewer free cores than threads, and on more cores than the machine has."""

import itertools
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from benchmarks.answers import read_answer
from benchmarks.bench import Bench, Field
from benchmarks.files import NetFiles
from benchmarks.peers import Unavailable
from benchmarks.race import Contestant, Entry, Pace
from benchmarks.ratios import MODELLED_WORKERS, Figures


def oversubscription(bench: Bench, files: NetFiles) -> Figures:
    contestants: Field = {
        "infer": partial(bench.ours, "infer", lean=True, **files.infer_job()),
        "train": partial(bench.ours, "train", **files.train_job()),
    }
    figures = {}
    for name, entry in bench.entries(files, contestants).items():
        try:
            alone, together = _alone_and_together(entry, bench.pace(3, 0.6))
            figures |= {f"{name} alone": alone, f"{name} together": together}
        except Unavailable as reason:
            bench.leave_out(name, files, reason)
    return figures


def many_cores(bench: Bench, files: NetFiles) -> Figures:
    """Work is cut into tasks for a number of threads, so each number has a process of its own."""
    jobs = {"infer": files.infer_job() | {"lean": True}, "train": files.train_job()}
    figures = {}
    for (work, job), workers in itertools.product(jobs.items(), (1, *MODELLED_WORKERS)):
        details = {"work": work, "threads": workers, "seconds": bench.pace(1, 0.3).seconds}
        entry = bench.ours("modelled", program="with_scaling", **job | details)
        try:
            with Contestant(entry) as contestant:
                contestant.take_turn(0, 0)
                alone, shared = map(float, read_answer(contestant.answer))
        except Unavailable as reason:
            bench.leave_out(f"{work} on {workers}", files, reason)
            continue
        # Finer tasks may be more work in all, and that is no speed-up.
        figures[f"{work} for {workers}"] = min(alone, figures.get(f"{work} for 1", alone))
        figures[f"{work} on {workers}"] = shared
    return figures


def _alone_and_together(entry: Entry, pace: Pace) -> tuple[float, float]:
    """The seconds between results from one process, and between those from either of two."""
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        pair = [stack.enter_context(Contestant(entry)) for _ in range(2)]

        def turn(contestants: list[Contestant]) -> float:
            replies = pool.map(lambda each: each.take_turn(pace.seconds, 2), contestants)
            times = [reply["times"] for reply in replies]
            return max(map(sum, times)) / sum(map(len, times))

        for contestant in pair:
            contestant.take_turn(0, 1)
        rounds = [(turn(pair[:1]), turn(pair)) for _ in range(pace.rounds)]
    alone, together = map(statistics.median, zip(*rounds, strict=True))
    return alone, together
