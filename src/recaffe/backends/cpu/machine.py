"""Machine: keeps programs, and runs them on the workers."""

import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from recaffe.backends.cpu.jit import dispatcher
from recaffe.backends.cpu.jit.arguments import word_format
from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.dots import Dots, dots_for
from recaffe.backends.cpu.jit.program import SHARED_WORK, Program
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.threads import start_pool, thread_count
from recaffe.backends.storage import Buffer

#: Programs are kept up to this size, for other layers and nets with the same shapes.
_RECENT_BYTES = 8 << 20
#: A thread keeps this many floats of scratch between programs that it runs on their own.
_KEPT_SCRATCH = 4 << 20
_RUN = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p)
#: Floats left unused between two threads' scratch memory. With less, one core's prefetcher runs on
#: into what the other is writing: a product on Zen 3 lost a quarter of its speed with 1024.
_GAP = 16384


class _PerThread(threading.local):
    scratch: Buffer | None = None


class Machine:
    _run: Callable[..., None] | None = None
    _pool: int | None
    _lock: threading.Lock

    def __init__(self, target: Target, threads: int | None) -> None:
        self.target = target
        self.threads = threads or thread_count()
        self.local = _PerThread()
        self._programs: dict[tuple, Program] = {}
        self._recent_bytes = 0
        self._forget_workers()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_workers)

    @functools.cached_property
    def dots(self) -> Dots:
        return dots_for(self.target)

    def build(self, build: Callable[..., None], *key: Any) -> Program:
        """The program that `build(program, *key)` makes."""
        program = Program(self.target, self.threads)
        build(program, *key)
        program.seal()
        return program

    def program(self, build: Callable[..., None], *key: Any) -> Program:
        """The same, kept for a while."""
        program = self._programs.get((build, key))
        if program is None:
            program = self.build(build, *key)
            size = program.nbytes + 1024
            if self._recent_bytes + size > _RECENT_BYTES:
                self._programs, self._recent_bytes = {}, 0
            self._recent_bytes += size
            self._programs[build, key] = program
        return program

    def run(self, program: Program, **operands: int) -> None:
        """Run one program on its own."""
        stride, own = self.worker_scratch(program.worker_floats)
        scratch, floats = self.local.scratch, program.scratch_floats + own
        if floats and (scratch is None or scratch.array.size < floats):
            scratch = Buffer.allocated(None, floats)
            self.local.scratch = scratch if floats <= _KEPT_SCRATCH else None
        address = scratch.address if scratch else 0
        header = 0, 0, address + 4 * program.scratch_floats, 4 * stride
        words = *header, 0, address, *program.ordered(operands)
        operand_words = word_format(len(words)).pack(*words)
        self.run_stages(program.address(), len(program.stages), operand_words, program.work)

    def worker_scratch(self, floats: int) -> tuple[int, int]:
        """For so many in each thread: the floats from one thread's to the next, and in all."""
        stride = floats and floats + _GAP
        return stride, stride * (self.threads - 1) + floats

    def run_stages(self, stages: int, count: int, operands: int | bytes, work: int) -> None:
        """With little `work`, no worker is woken, or even started."""
        if self._run is None:
            self._run = _RUN(address_of("run", dispatcher.run, self.target))
        pool = 0 if work < SHARED_WORK else self._pool
        self._run(self._start() if pool is None else pool, stages, count, operands)

    def _start(self) -> int:
        with self._lock:
            if self._pool is None:
                self._pool = start_pool(self.target, self.threads) if self.threads > 1 else 0
            return self._pool

    def _forget_workers(self) -> None:
        """A forked child has none of its parent's threads. It starts its own when needed."""
        self._pool = None
        self._lock = threading.Lock()
