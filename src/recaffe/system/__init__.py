"""What the operating system lets this process have: cores and memory. A module asks each system."""

import contextlib
import functools
import math
import os
import sys

from recaffe.system import linux, macos, windows


def usable_cores() -> int:
    """Two hardware threads of one core share its multipliers, so they count once."""
    ask = {"linux": linux.cores, "darwin": macos.cores, "win32": windows.cores}.get(sys.platform)
    with contextlib.suppress(OSError, AttributeError):
        if ask is not None and (cores := ask()):
            return cores
    return os.cpu_count() or 1


def memory_limit() -> float:
    """In bytes. It is infinite if the system does not say."""
    return min(_machine_memory(), _address_space())


@functools.cache
def _machine_memory() -> float:
    """Physical memory and swap, or a container's share if that is less."""
    try:
        if sys.platform == "win32":
            return windows.memory()
        physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        physical = 0
    known = physical if physical > 0 else math.inf
    return min(known + linux.swap(), linux.memory_quota()) if sys.platform == "linux" else known


def _address_space() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return 2 * sys.maxsize if limit == resource.RLIM_INFINITY else limit
