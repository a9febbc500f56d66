"""Memory with guard pages, so that a kernel that strays from a buffer crashes."""

import ctypes
import mmap
import os
import weakref

import numpy as np

if os.name == "nt":
    _SYSTEM = ctypes.WinDLL("kernel32")
    _SPAN = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32)
    _SYSTEM.VirtualAlloc.argtypes = (*_SPAN, ctypes.c_uint32)
    _SYSTEM.VirtualAlloc.restype = ctypes.c_void_p
    _SYSTEM.VirtualFree.argtypes = _SPAN
else:
    _SYSTEM = ctypes.CDLL(None)


def _fenced_on_posix(size, page):
    raw = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for offset in (0, page + size):
        assert _SYSTEM.mprotect(ctypes.c_void_p(raw.ctypes.data + offset), page, 0) == 0
    return raw


def _fenced_on_windows(size, page):
    commit, reserve, release, no_access, read_write = 0x1000, 0x2000, 0x8000, 1, 4
    start = _SYSTEM.VirtualAlloc(None, size + 2 * page, reserve, no_access)
    assert start and (not size or _SYSTEM.VirtualAlloc(start + page, size, commit, read_write))
    pages = (ctypes.c_uint8 * (size + 2 * page)).from_address(start)
    weakref.finalize(pages, _SYSTEM.VirtualFree, start, 0, release).atexit = False
    return np.frombuffer(pages, np.uint8)


def guarded(at_end):
    """An `allocate` whose arrays touch a page that may not be read: after them, or before."""
    fenced = _fenced_on_windows if os.name == "nt" else _fenced_on_posix

    def allocate(count, dtype=np.float32):
        size, page = count * np.dtype(dtype).itemsize, mmap.PAGESIZE
        inner = -(-size // page) * page
        raw = fenced(inner, page)
        start = page + inner - size if at_end else page
        return raw[start : start + size].view(dtype)

    return allocate


def guarded_carve(at_end):
    """A `Workspace.carve` that gives each array guard pages of its own, and fills it with NaN."""
    allocate = guarded(at_end)

    def carve(workspace, counts):
        workspace.release()
        workspace.memory = [allocate(count) for count in counts]
        for array in workspace.memory:
            array.fill(np.nan)
        return [array.ctypes.data for array in workspace.memory]

    return carve
