"""How many threads to use, and the pool of workers that stay in the dispatcher's compiled loop."""

import ctypes
import os
import sys
from collections.abc import Sequence
from typing import Any

from recaffe.backends.cpu import topology
from recaffe.backends.cpu.jit import dispatcher
from recaffe.backends.cpu.jit.compiler import address_of
from recaffe.backends.cpu.jit.target import Target
from recaffe.errors import Error
from recaffe.system import usable_cores

MAX_THREADS = 1024


def thread_count() -> int:
    """`CAFFE_NUM_THREADS`, or else this process's share of the cores that it may use."""
    if chosen := os.environ.get("CAFFE_NUM_THREADS", "").strip():
        if not (chosen.isdecimal() and 1 <= int(chosen) <= MAX_THREADS):
            raise Error(f"CAFFE_NUM_THREADS must be from 1 to {MAX_THREADS}, not {chosen!r}")
        return int(chosen)
    neighbours = os.environ.get("LOCAL_WORLD_SIZE", "")
    return max(usable_cores() // max(int(neighbours) if neighbours.isdecimal() else 1, 1), 1)


def start_pool(target: Target, threads: int) -> int:
    """Start `threads - 1` workers, and return the address of their pool.

    They are the system's threads, which never take the interpreter's lock; CPython's C API only
    gives us portable ways to start them and to let them sleep. The pool is never freed. If the
    system refuses some threads, the others do their share.
    """
    size = dispatcher.FIRST_THREAD + threads * dispatcher.THREAD_WORDS
    address = _lasting([], size)
    words = (ctypes.c_int64 * size).from_address(address)
    words[dispatcher.ACQUIRE] = _pointer(ctypes.pythonapi.PyThread_acquire_lock)
    words[dispatcher.RELEASE] = _pointer(ctypes.pythonapi.PyThread_release_lock)
    if sys.platform == "win32":
        words[dispatcher.YIELD] = _pointer(ctypes.windll.kernel32.SwitchToThread)
    else:
        words[dispatcher.YIELD] = _pointer(ctypes.CDLL(None).sched_yield)
    words[dispatcher.TAKE_PART] = address_of("take_part", dispatcher.take_part, target)
    work, seats = address_of("work", dispatcher.work, target), topology.seats(threads)
    if seats[0].cpus:
        words[dispatcher.SET_AFFINITY] = _pointer(ctypes.CDLL(None).sched_setaffinity)
    for index, seat in enumerate(seats):
        own = dispatcher.FIRST_THREAD + index * dispatcher.THREAD_WORDS
        others = topology.neighbours(index, seats)
        words[own + dispatcher.POOL] = address
        words[own + dispatcher.INDEX] = index
        words[own + dispatcher.NEIGHBOURS] = _lasting(others, len(others))
        words[own + dispatcher.NEIGHBOUR_COUNT] = len(others)
        if index == 0:  # The caller is not ours to tie down.
            continue
        if seat.cpus:
            mask = [0] * (max(seat.cpus) // 64 + 1)
            for cpu in seat.cpus:
                mask[cpu // 64] |= 1 << cpu % 64
            words[own + dispatcher.CPUS] = _lasting(mask, len(mask))
            words[own + dispatcher.CPU_BYTES] = 8 * len(mask)
        words[own + dispatcher.LOCK] = lock = _python("PyThread_allocate_lock")
        _python("PyThread_acquire_lock", lock, 1)
        _python("PyThread_start_new_thread", work, address + own * 8)
    return address


def _lasting(first: Sequence[int], size: int) -> int:
    """The address of `size` words that are never freed, on a cache line: these, and then zeros."""
    memory = _python("PyMem_RawCalloc", size + 16, 8)
    address = memory + -memory % 128
    (ctypes.c_uint64 * len(first)).from_address(address)[:] = list(first)
    return address


def _pointer(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _python(name: str, *arguments: int) -> int:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(arguments))
    return prototype((name, ctypes.pythonapi))(*arguments)
