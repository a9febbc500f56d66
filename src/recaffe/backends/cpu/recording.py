"""Recording the programs that some work runs, to run them again in one call."""

from collections.abc import Callable, Sequence

import numpy as np

from recaffe.backends.cpu.jit.program import FIRST_OPERAND, STAGE_WORDS, Program
from recaffe.backends.cpu.machine import Machine


def record(machine: Machine, work: Callable[[], None]) -> "Recording | None":
    """Do the work. There is no recording if any of it was done outside a kernel."""
    local = machine.local
    local.recorded = []
    try:
        work()
        return None if local.recorded is None else Recording(machine, local.recorded)
    finally:
        local.recorded = None


class Recording:
    def __init__(self, machine: Machine, runs: Sequence[tuple[Program, tuple[int, ...]]]) -> None:
        self.machine = machine
        self.programs = [program for program, _ in runs]
        self.scratch_floats = max((each.scratch_floats for each in self.programs), default=0)
        width = FIRST_OPERAND + max((len(operands) for _, operands in runs), default=0)
        self.operands = np.zeros((len(runs), width), np.int64)
        stages = []
        for row, (program, operands) in zip(self.operands, runs, strict=True):
            row[FIRST_OPERAND : FIRST_OPERAND + len(operands)] = operands
            stages += [(*stage, row.ctypes.data) for stage in program.stages]
        self.stages = np.array(stages, np.int64).reshape(-1, STAGE_WORDS)
        self.address = self.stages.ctypes.data
        self.scratch_address = 0

    def __call__(self) -> None:
        scratch = self.machine.reserve_scratch(self.scratch_floats)
        if scratch != self.scratch_address:
            self.operands[:, 1] = self.scratch_address = scratch
        self.machine.run_stages(self.address, len(self.stages), None)
