"""Cores and memory, from what each system would answer."""

import math
import os
import struct

import pytest

from recaffe import system
from recaffe.system import linux, macos, windows


def groups(tmp_path, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path, tmp_path / "membership"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000", "jobs/cpu.max": "100000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_container_quotas_are_read(tmp_path, files, cores):
    assert linux.core_quota(*groups(tmp_path, "0::/jobs/one\n", files)) == cores


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/\n", {"memory.max": "700\n"}, 700),
        ("0::/a/b\n", {"a/memory.max": "500\n", "a/b/memory.max": "max\n"}, 500),
        ("0::/a/b\n", {"a/memory.max": "500\n", "a/b/memory.max": "300\n"}, 300),
        ("0::/a/b\n", {"a/b/memory.max": "max\n", "a/c/memory.max": "1\n"}, math.inf),
        ("3:cpu:/c\n2:memory:/a/b\n", {"memory/a/b/memory.limit_in_bytes": "200\n"}, 200),
        ("3:cpu:/c\n2:memory:/a\n", {"memory/c/memory.limit_in_bytes": "1\n"}, math.inf),
        ("2:memory:/docker/id/job\n", {"memory/job/memory.limit_in_bytes": "900\n"}, 900),
        ("nonsense\n", {"memory.max": "700\n"}, 700),
    ],
)
def test_the_least_memory_of_the_nested_groups_counts(tmp_path, membership, files, limit):
    assert linux.memory_quota(*groups(tmp_path, membership, files)) == limit


def windows_records(*kinds):
    """Each kind is a number of cores, their hardware threads, and their efficiency class."""
    records, first = b"", 0
    for count, threads, speed in kinds:
        for _ in range(count):
            mask = (1 << threads) - 1 << first % 64
            records += struct.pack("<IIBB20xHQH6x", 0, 48, threads > 1, speed, 1, mask, first // 64)
            first += threads
    return records


@pytest.mark.parametrize(
    ("kinds", "affinity", "cores"),
    [
        ([(8, 2, 0)], 0, 8),
        ([(2, 2, 0)], 0, 4),
        ([(48, 2, 0)], 0, 48),
        ([(8, 2, 1), (4, 1, 0)], 0, 8),
        ([(2, 2, 1), (8, 1, 0)], 0, 10),
        ([(16, 2, 0)], 0xFFF, 6),
        ([(16, 2, 0)], 0b1, 1),
    ],
)
def test_windows_counts_cores_and_not_hardware_threads(kinds, affinity, cores):
    assert windows.count_cores(windows_records(*kinds), affinity) == cores


@pytest.mark.parametrize(
    ("levels", "cores"),
    [
        ([], 6),
        ([(b"Standard", 6)], 6),
        ([(b"Performance", 4), (b"Efficiency", 6)], 4),
        ([(b"", 8), (b"", 2)], 8),
        ([(b"Super", 6), (b"Performance", 12)], 18),
    ],
)
def test_a_mac_leaves_out_its_efficiency_cores(monkeypatch, levels, cores):
    answers = {"hw.physicalcpu": struct.pack("<i", 6), "hw.nperflevels": bytes([len(levels)])}
    for level, (name, count) in enumerate(levels):
        answers[f"hw.perflevel{level}.name"] = name and name + b"\0"
        answers[f"hw.perflevel{level}.physicalcpu"] = struct.pack("<i", count)
    monkeypatch.setattr(macos, "_sysctl", lambda name: answers.get(name, b""))
    assert macos.cores() == cores


def test_this_system_answers():
    assert 1 <= system.usable_cores() <= os.cpu_count()
    assert 2**28 < system.memory_limit() < 2**46
