"""Host memory for tensors."""

import contextlib
import ctypes
import mmap
import sys
from typing import Any

import numpy as np

from recaffe.errors import Error

_CACHE_LINE = 64
_HUGE_PAGE = 2 << 20
#: From this size on, memory comes straight from the system, and so goes straight back to it.
_MAPPED_BYTES = 256 << 10
_WORTH_RELEASING = 8 << 20


def allocate(count: int, dtype: Any = np.float32) -> np.ndarray:
    """Flat zeros that start on a cache line. Large ones use huge pages where the system lets us."""
    size = count * np.dtype(dtype).itemsize
    alignment = _CACHE_LINE
    try:
        if size >= _MAPPED_BYTES and hasattr(mmap, "MADV_HUGEPAGE"):
            alignment = _HUGE_PAGE if size >= _HUGE_PAGE else _CACHE_LINE
            pages = mmap.mmap(-1, size + alignment, flags=mmap.MAP_PRIVATE)
            raw = np.frombuffer(pages, np.uint8)
        else:
            raw = np.zeros(size + alignment, np.uint8)
    except (MemoryError, OSError):
        raise Error(f"out of memory: could not allocate {size / 2**20:,.0f} MiB") from None
    start = -raw.ctypes.data % alignment
    if alignment == _HUGE_PAGE:
        with contextlib.suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE, start, size - size % _HUGE_PAGE)
    return raw[start : start + size].view(dtype)


def release_freed(count: int) -> None:
    """Arrays of about `count` floats have just been freed: have glibc hand their pages back.

    It would keep them for later arrays, but our large ones come from the system. They were 86 MiB
    of what training ResNet-50 took.
    """
    if 4 * count >= _WORTH_RELEASING and sys.platform == "linux":
        with contextlib.suppress(AttributeError, OSError):
            ctypes.CDLL(None).malloc_trim(0)
