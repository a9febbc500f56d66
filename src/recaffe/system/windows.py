"""The cores and memory of a Windows process, from kernel32."""

import ctypes
import math
import struct
from typing import Any

_CURRENT_PROCESS = ctypes.c_void_p(-1)
_RELATION_PROCESSOR_CORE, _JOB_EXTENDED_LIMITS = 0, 9
_LIMITS_PROCESS_MEMORY, _LIMITS_JOB_MEMORY = 0x100, 0x200


def cores() -> int:
    kernel, size = _kernel32(), ctypes.c_uint32(0)
    ask = kernel.GetLogicalProcessorInformationEx
    ask(_RELATION_PROCESSOR_CORE, None, ctypes.byref(size))
    records = ctypes.create_string_buffer(size.value)
    if not ask(_RELATION_PROCESSOR_CORE, records, ctypes.byref(size)):
        return 0
    own, every = ctypes.c_size_t(0), ctypes.c_size_t(0)
    kernel.GetProcessAffinityMask(_CURRENT_PROCESS, ctypes.byref(own), ctypes.byref(every))
    return count_cores(records.raw[: size.value], own.value if own.value != every.value else 0)


def count_cores(records: bytes, affinity: int) -> int:
    """Of those in SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX records that a mask, if not 0, allows.

    A task on a slow core holds up the others, so those count only if they outnumber the fast ones.
    As on Linux, up to four logical processors all count.
    """
    speeds, logical, start = [], 0, 0
    while start < len(records):
        size, speed, mask, group = struct.unpack_from("<4xIxB22x", records, start) + (
            struct.unpack_from("NH", records, start + 32)
        )
        start += size
        if affinity:
            mask &= affinity if group == 0 else 0
        if mask:
            speeds.append(speed)
            logical += mask.bit_count()
    fast = speeds.count(max(speeds, default=0))
    return max(fast if 2 * fast >= len(speeds) else len(speeds), min(logical, 4))


def memory() -> float:
    """Physical memory and the page file, or the limit of the process's job if that is less."""
    kernel, limit = _kernel32(), math.inf
    status = ctypes.create_string_buffer(struct.pack("<I60x", 64), 64)  # MEMORYSTATUSEX
    if kernel.GlobalMemoryStatusEx(status):
        physical, committable, addresses = struct.unpack("<8xQ8xQ8xQ16x", status.raw)
        limit = min(max(physical, committable), addresses)
    job = ctypes.create_string_buffer(144)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of 64 bits
    if kernel.QueryInformationJobObject(None, _JOB_EXTENDED_LIMITS, job, len(job), None):
        flags, for_process, for_job = struct.unpack("<16xI92xQQ16x", job.raw)
        for flag, most in ((_LIMITS_PROCESS_MEMORY, for_process), (_LIMITS_JOB_MEMORY, for_job)):
            if flags & flag and most:
                limit = min(limit, most)
    return limit


def _kernel32() -> Any:
    return ctypes.WinDLL("kernel32")  # type: ignore[attr-defined]
