"""Runs seeds in worker processes, and starts another worker when one dies."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from support.peers import CAFFE_PREFIX

_TESTS = str(Path(__file__).resolve().parents[2])


@dataclass(frozen=True)
class Outcome:
    """`fault` is empty if the seed passed. `counts` are those of `Trial`."""

    seed: int
    fault: str
    counts: dict[str, int] = field(default_factory=dict)


def run(seeds: range, *flags: str) -> Iterator[Outcome]:
    """`--bvlc` tests Caffe 1.0, `--calm` leaves out the interrupts, and `--show` prints each net
    and action to stderr."""
    bvlc, show = "--bvlc" in flags, "--show" in flags
    python = CAFFE_PREFIX / "bin" / "python" if bvlc else sys.executable
    while seeds:
        command = [python, "-m", "support.stateful.worker", *flags]
        command += map(str, (seeds.start, seeds.stop, seeds.step))
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
            with subprocess.Popen(
                command,
                cwd=folder,
                env=environment(bvlc),
                stdout=subprocess.PIPE,
                stderr=None if show else errors,
                text=True,
            ) as worker:
                for line in worker.stdout:
                    yield Outcome(*json.loads(line))
                    seeds = seeds[1:]
            if seeds:
                errors.seek(0)
                words = " | ".join(errors.read().strip().splitlines()[:6])
                yield Outcome(seeds[0], f"the process ended with {worker.returncode}: {words}")
                seeds = seeds[1:]


def run_on_cores(seeds: range, jobs: int, report: Callable[[Outcome], None], *flags: str) -> None:
    """Call `report` with each outcome as it comes."""

    def share(job: int) -> None:
        for outcome in run(seeds[job::jobs], *flags):
            report(outcome)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(share, range(jobs)))


def environment(bvlc: bool = False) -> dict[str, str]:
    """For a child process in another folder, on one thread unless the variables say otherwise."""
    variables = {"CAFFE_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    variables |= os.environ
    # With our PYTHONPATH, Caffe's `import caffe` would find this project.
    paths = [] if bvlc else variables.get("PYTHONPATH", "").split(os.pathsep)
    paths = [os.path.abspath(path) for path in paths if path]
    return variables | {"PYTHONPATH": os.pathsep.join([_TESTS, *paths]), "GLOG_minloglevel": "2"}
