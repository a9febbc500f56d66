"""Memory with guard pages, so that a kernel that strays from a buffer crashes."""

import ctypes
import mmap

import numpy as np


def guarded(at_end):
    """An `allocate` whose arrays touch a page that may not be read: after them, or before."""
    libc = ctypes.CDLL(None)

    def allocate(count, dtype=np.float32):
        size, page = count * np.dtype(dtype).itemsize, mmap.PAGESIZE
        inner = -(-size // page) * page
        raw = np.frombuffer(mmap.mmap(-1, inner + 2 * page), np.uint8)
        for offset in (0, page + inner):
            assert libc.mprotect(ctypes.c_void_p(raw.ctypes.data + offset), page, 0) == 0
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
