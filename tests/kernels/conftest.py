import sys

import pytest
from support.guards import guarded

from recaffe.backends import allocation, get_backend
from recaffe.backends.cpu.jit.program import Program

#: Threads, vector width and vector registers: as on NEON, AVX2 and AVX-512.
MACHINES = [(7, 4, 32), (2, 8, 16), (1, 16, 32)]


@pytest.fixture(params=MACHINES, ids=lambda m: "{}threads-{}lanes".format(*m))
def cpu(request, monkeypatch):
    """The cpu backend, with every buffer against a guard page and even tiny work cut in tasks."""
    threads, width, registers = request.param
    if sys.platform != "win32":
        monkeypatch.setattr(allocation, "allocate", guarded(at_end=threads != 1))
    count = Program.task_count
    monkeypatch.setattr(
        Program, "task_count", lambda self, work, most: count(self, work * 64, most)
    )
    return get_backend("cpu", threads=threads, width=width, registers=registers)
