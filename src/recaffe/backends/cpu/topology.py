"""Which cores are near each other and which are slow, and so where workers run and whom they help.

Only Linux is asked. Anywhere else, all cores count as alike and equally near.
"""

import contextlib
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

_DEVICES = Path("/sys/devices")
#: A core with less than this share of the best one's capacity is slow.
_SLOW = 0.7


class Cluster(NamedTuple):
    """Cores of one speed that share a last-level cache and a NUMA node."""

    is_slow: bool = False
    node: int = 0
    cpus: tuple[int, ...] = ()
    cores: int = 0


def clusters(cpus: Collection[int], devices: Path = _DEVICES) -> list[Cluster]:
    """Those that these CPUs belong to: fast ones first, and then by node."""
    folders = {cpu: devices / f"system/cpu/cpu{cpu}" for cpu in sorted(cpus)}
    capacities = {cpu: int(_text(folder / "cpu_capacity") or 1) for cpu, folder in folders.items()}
    efficient = _cpu_list(_text(devices / "cpu_atom/cpus"))
    nodes = {
        cpu: int(folder.name.removeprefix("node"))
        for folder in devices.glob("system/node/node[0-9]*")
        for cpu in _cpu_list(_text(folder / "cpulist"))
    }
    members: dict[tuple[bool, int, str], dict[int, str]] = {}
    for cpu, folder in folders.items():
        is_slow = cpu in efficient or capacities[cpu] < _SLOW * max(capacities.values())
        key = is_slow, nodes.get(cpu, 0), _text(folder / "cache/index3/shared_cpu_list")
        core = _text(folder / "topology/thread_siblings_list") or str(cpu)
        members.setdefault(key, {})[cpu] = core
    return sorted(
        Cluster(is_slow, node, tuple(cores), len(set(cores.values())))
        for (is_slow, node, _), cores in members.items()
    )


def seats(threads: int, found: Sequence[Cluster] | None = None) -> list[Cluster]:
    """Each thread's cluster. One without CPUs leaves the choice to the system.

    Threads are tied to clusters only if there is one for each core. Fewer threads than that may be
    sharing the machine, and would all crowd into its first cluster.
    """
    if found is None:
        can_ask = threads > 2 and hasattr(os, "sched_getaffinity")
        found = clusters(os.sched_getaffinity(0)) if can_ask else []
    if len(found) < 2 or threads != sum(cluster.cores for cluster in found):
        return [Cluster()] * threads
    return [cluster for cluster in found for _ in range(cluster.cores)]


def neighbours(index: int, places: Sequence[Cluster]) -> list[int]:
    """The threads whose tasks this one takes when it has none left, nearest first.

    The caller has everyone. A worker has those 1, 2, 4 and so on places away, but on another node
    only the nearest two. A slow one leaves the tasks of fast ones alone: it would end them later.
    """
    own, count = places[index], len(places)
    if index == 0:
        return list(range(1, count))
    steps = [sign << power for power in range(count.bit_length()) for sign in (1, -1)]
    others = [index + step for step in steps if 0 <= index + step < count]
    others = [other for other in others if places[other].is_slow or not own.is_slow]
    near = [other for other in others if places[other].node == own.node]
    far = [other for other in others if other not in near]
    return sorted(near, key=lambda other: places[other] != own) + far[:2]


def _text(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text().strip()
    return ""


def _cpu_list(text: str) -> set[int]:
    """From the form 0-3,8."""
    ranges = (part.split("-") for part in text.split(",") if part)
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}
