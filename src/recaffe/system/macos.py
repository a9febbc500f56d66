"""The cores of a Mac, as `sysctl` has them."""

import ctypes


def cores() -> int:
    """Efficiency cores are left out: no thread can be tied to a core, and a task that landed on
    one would hold up the others."""
    levels = [f"hw.perflevel{level}" for level in range(_number("hw.nperflevels"))]
    fast = [level for level in levels if not _sysctl(f"{level}.name").startswith(b"Efficiency")]
    if len(fast) > 1 and not _sysctl(f"{fast[0]}.name"):  # They are listed fastest first.
        del fast[1:]
    return sum(_number(f"{level}.physicalcpu") for level in fast) or _number("hw.physicalcpu")


def _number(name: str) -> int:
    return int.from_bytes(_sysctl(name), "little")


def _sysctl(name: str) -> bytes:
    """Empty if there is no such name."""
    answer, size, none = ctypes.create_string_buffer(64), ctypes.c_size_t(64), ctypes.c_size_t(0)
    failed = ctypes.CDLL(None).sysctlbyname(name.encode(), answer, ctypes.byref(size), None, none)
    return b"" if failed else answer.raw[: size.value]
