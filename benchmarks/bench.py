"""What all sections share: the peers at hand, the pace, and how a contestant is entered."""

import hashlib
import math
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchmarks.deployed import DeployFiles
from benchmarks.nets import title
from benchmarks.peers import AVX2_ONLY, CACHE, Peer, Unavailable, clean_environment
from benchmarks.race import Entry, Outcome, Pace, race
from benchmarks.ratios import BASELINE

#: Each contestant's name, and a function that makes its files and its entry.
Field = dict[str, Callable[[], Entry]]


class LeftOut(Unavailable):
    """The peer was not asked for, or its absence has been noted already."""


@dataclass
class Bench:
    peers: dict[str, Peer]
    threads: int
    rounds: int | None = None
    quick: bool = False
    gpu: int | None = None
    #: The `src` folder of another checkout, which then does each of our jobs too.
    baseline: Path | None = None
    #: Whether every contestant that allows it is held to AVX2.
    avx2: bool = False
    #: Inference that takes more operations than this for one call is left out.
    heaviest: float = math.inf
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            print(f"  {text}", file=sys.stderr)

    def leave_out(self, name: str, files: DeployFiles, reason: object) -> None:
        """Note that, unless the contestant has failed in the same way at its usual settings."""
        ending = f" is left out on {title(files.name)}: {reason}"
        if name.split(":")[0] + ending not in self.notes:
            self.note(name + ending)

    def pace(self, rounds: int, seconds: float, budget: float = math.inf) -> Pace:
        if self.quick:
            rounds, seconds, budget = min(rounds, 3), seconds / 2, budget / 3
        return Pace(self.rounds, seconds) if self.rounds else Pace(rounds, seconds, budget=budget)

    def ours(self, task: str, variables: dict[str, str] | None = None, **job: Any) -> Entry:
        job = {"program": "with_pycaffe", "task": task, "threads": self.threads} | job
        return Entry(
            sys.executable, job, os.environ | self._limits() | (variables or {}), is_ours=True
        )

    def on_baseline(self, entry: Entry) -> Entry:
        digest = hashlib.sha256(os.fsencode(self.baseline)).hexdigest()[:8]
        kernels = CACHE / "baseline-kernels" / digest
        variables = {"PYTHONPATH": str(self.baseline), "CAFFE_CACHE_DIR": str(kernels)}
        return replace(entry, environment={**entry.environment, **variables})

    def tool(self, name: str) -> Peer:
        if name not in self.peers:
            raise LeftOut
        return self.peers[name]

    def peer(self, name: str, program: str, task: str, job: Callable[[], dict[str, Any]]) -> Entry:
        python = self.tool(name).python
        details = {"program": program, "task": task, "threads": self.threads} | job()
        environment = clean_environment() | {"GLOG_minloglevel": "2", "MPLBACKEND": "Agg"}
        return Entry(python, details, environment | self._limits())

    def entries(self, files: DeployFiles, contestants: Field) -> dict[str, Entry]:
        entries = {}
        for name, make in contestants.items():
            try:
                entries[name] = entry = make()
                if self.baseline is not None and entry.is_ours:
                    entries[BASELINE + name] = self.on_baseline(entry)
            except LeftOut:
                pass
            except Unavailable as reason:
                self.leave_out(name, files, reason)
        return entries

    def race(self, files: DeployFiles, contestants: Field, pace: Pace) -> Outcome:
        outcome = race(self.entries(files, contestants), pace)
        for name, reason in outcome.failures.items():
            self.leave_out(name, files, reason)
        return outcome

    def _limits(self) -> dict[str, str]:
        return AVX2_ONLY if self.avx2 else {}
