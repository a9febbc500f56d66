"""The most arithmetic that this machine does, as a yardstick for the kernels."""

import time

from recaffe.backends import get_backend
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.kernels.peak import CHAINS, multiply_add

_ROUNDS = 1_000_000


def _build(program: Program, tasks: int) -> None:
    results = program.scratch(tasks)
    program.launch(multiply_add(), tasks, rounds=_ROUNDS, factor=0.5, results=results)


def fma_peak() -> float:
    """GFLOP/s of bare fused multiply-adds on all the backend's threads, at best."""
    machine = get_backend("cpu").machine  # type: ignore[attr-defined]
    tasks = 8 * machine.threads
    program = machine.program(_build, tasks)
    seconds = []
    for _ in range(15):
        began = time.perf_counter()
        machine.run(program)
        seconds.append(time.perf_counter() - began)
    return 2 * tasks * _ROUNDS * CHAINS * machine.target.width / min(seconds) / 1e9
