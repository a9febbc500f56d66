"""Machine: keeps programs, and runs them on the workers with scratch memory."""

import collections
import ctypes
import os
import struct
import threading
import weakref
from collections.abc import Callable
from typing import Any

from recaffe.backends import allocation
from recaffe.backends.cpu.jit import dispatcher
from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.program import Program
from recaffe.backends.cpu.jit.target import Target
from recaffe.backends.cpu.threads import start_pool, thread_count
from recaffe.backends.tensor import Tensor

#: Programs that no tensor uses any more are kept up to this size, for shapes that come back.
_RECENT_BYTES = 8 << 20
_RUN = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_char_p)
_PACKERS = [struct.Struct(f"{count}q").pack for count in range(24)]


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.scratch: Any = None
        self.scratch_address = self.scratch_floats = 0
        #: While a pass is being recorded, each run's program and operands.
        self.recorded: list[tuple[Program, tuple[int, ...]]] | None = None


class Machine:
    _pool: int | None
    _lock: threading.Lock

    def __init__(self, target: Target, threads: int | None) -> None:
        self.target = target
        self.threads = threads or thread_count()
        self.local = _PerThread()
        self._run = _RUN(address_of("run", dispatcher.run, target))
        self._programs: weakref.WeakValueDictionary[tuple, Program] = weakref.WeakValueDictionary()
        self._recent: collections.deque[Program] = collections.deque()
        self._recent_bytes = 0
        self._forget_workers()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_workers)

    def program(self, owner: Tensor | None, build: Callable[..., None], *key: Any) -> Program:
        """The program that `build(program, *key)` makes. It lives as long as `owner` uses it."""
        if owner is not None:
            last = owner.storage.derived.get(build)
            if last is not None and last[0] == key and last[1] is self:
                return last[2]
        program = self._programs.get((build, key))
        if program is None:
            program = Program(self.target, self.threads)
            build(program, *key)
            program.seal()
            self._remember((build, key), program)
        if owner is not None:
            owner.storage.derived[build] = key, self, program
        return program

    def run(self, program: Program, *operands: int) -> None:
        local = self.local
        if local.recorded is not None:
            local.recorded.append((program, operands))
        if program.scratch_floats > local.scratch_floats:
            self.reserve_scratch(program.scratch_floats)
        packed = _PACKERS[len(operands) + 2](0, local.scratch_address, *operands)
        self.run_stages(program.address, len(program.stages), packed)

    def spoil_recording(self) -> None:
        """Note that something is being computed outside a kernel, which no replay would do."""
        self.local.recorded = None

    def run_stages(self, stages: int, count: int, operands: bytes | None) -> None:
        self._run(self._start() if self._pool is None else self._pool, stages, count, operands)

    def reserve_scratch(self, floats: int) -> int:
        """The address of this thread's scratch memory, once it holds at least `floats`."""
        local = self.local
        if floats > local.scratch_floats:
            local.scratch, local.scratch_floats = None, 0
            local.scratch = allocation.allocate(floats)
            local.scratch_address, local.scratch_floats = local.scratch.ctypes.data, floats
        return local.scratch_address

    def _remember(self, key: tuple, program: Program) -> None:
        with self._lock:
            self._programs[key] = program
            self._recent.append(program)
            self._recent_bytes += program.nbytes + 2048
            while self._recent_bytes > _RECENT_BYTES:
                self._recent_bytes -= self._recent.popleft().nbytes + 2048

    def _start(self) -> int:
        with self._lock:
            if self._pool is None:
                self._pool = start_pool(self.target, self.threads) if self.threads > 1 else 0
            return self._pool

    def _forget_workers(self) -> None:
        """A forked child has none of its parent's threads. It starts its own when needed."""
        self._pool = None
        self._lock = threading.Lock()
