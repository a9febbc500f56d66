"""The affinity mask, and the limits of control groups of either version."""

import contextlib
import math
import os
from pathlib import Path, PurePosixPath

_GROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """A virtual machine's topology may be invented, and a small one has little to lose, so up to
    four CPUs all count."""
    cpus = os.sched_getaffinity(0)
    count = len(cpus)
    if count > 4:
        with contextlib.suppress(OSError):
            name = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
            count = max(len({Path(name.format(cpu)).read_bytes() for cpu in cpus}), 4)
    return int(min(count, core_quota()))


def core_quota(root: Path = _GROUPS, membership: Path = _MEMBERSHIP) -> float:
    """The cores' worth of time that the process may have, rounded up."""
    limit = math.inf
    for folder in _groups("cpu", root, membership):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with contextlib.suppress(OSError, ValueError, ZeroDivisionError):
                words = b" ".join((folder / name).read_bytes() for name in names).split()
                quota, period = map(int, words)
                if quota > 0:
                    limit = min(limit, math.ceil(quota / period))
    return limit


def memory_quota(root: Path = _GROUPS, membership: Path = _MEMBERSHIP) -> float:
    limit = math.inf
    for folder in _groups("memory", root, membership):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):
                limit = min(limit, int((folder / name).read_bytes()))
    return limit


def swap() -> int:
    with contextlib.suppress(OSError, ValueError):
        for line in Path("/proc/meminfo").read_bytes().splitlines():
            if line.startswith(b"SwapTotal:"):
                return int(line.split()[1]) * 1024
    return 0


def _groups(controller: str, root: Path, membership: Path) -> set[Path]:
    """The folders of the process's group and of all above it, each of which limits it."""
    folders = {root, root / controller}
    with contextlib.suppress(OSError, ValueError):
        for line in os.fsdecode(membership.read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            # Version 2 has one tree for all controllers, and names none.
            if not controllers or controller in controllers.split(","):
                top = root / controller if controllers else root
                # A container may be told the host's name for its group, yet see only the end of
                # that path.
                parts = PurePosixPath(name.lstrip("/")).parts
                tails = (parts[start:] for start in range(len(parts)))
                own = next((tail for tail in tails if top.joinpath(*tail).is_dir()), parts)
                if ".." not in own:
                    folders.update(top.joinpath(*own[: end + 1]) for end in range(len(own)))
    return folders
