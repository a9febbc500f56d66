"""Comparing every backend, device and precision of this machine with `reference`.

machine  what is present, and words for it
nets     the nets to check
cases    what is done with each
judge    whether two sets of results agree
"""

import time
import warnings
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from recaffe.backends import Backend
from recaffe.errors import CaffeWarning, printable
from recaffe.selftest.cases import Case
from recaffe.selftest.judge import Judge
from recaffe.selftest.machine import Contestant, contestants, facts


def run_selftest(cases: Sequence[Case], output: TextIO) -> bool:
    """Write the report, and return whether all agreed. Each line is begun before its work, so that
    after a crash the last one names the culprit."""
    began, outcomes = time.perf_counter(), []
    present, absent = contestants()
    for label, fact in [*facts().items(), *(("Not tested", each) for each in absent)]:
        print(f"{label + ':':<13}{printable(fact)}", file=output, flush=True)
    print(file=output)
    width = max(len(case.name) for case in cases)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", CaffeWarning)
        for case in cases:
            for precision in case.precisions:
                judge = Judge(case, precision)
                for contestant in present:
                    label = f"{case.name:<{width}}  {precision:<8}  {contestant.name:<12}  "
                    print(printable(label), end="", file=output, flush=True)
                    agrees, words = _try(case, precision, contestant, judge)
                    outcomes.append(agrees)
                    print("ok    " if agrees else "FAILED", printable(words), file=output)
    failed, seconds = outcomes.count(False), time.perf_counter() - began
    verdict = f"{failed} of {len(outcomes)} checks FAILED" if failed else "All checks passed"
    print(f"\n{verdict}, in {seconds:.0f} s.", file=output, flush=True)
    return not failed


def _try(case: Case, precision: str, contestant: Contestant, judge: Judge) -> tuple[bool, str]:
    try:
        backend: Backend = contestant.backend()
        return judge.compare(case.results(backend, precision), contestant.has_tf32)
    except Exception as error:  # The other backends are still worth trying.
        return False, f"{type(error).__name__}: {str(error).strip()}"
