"""The dispatcher on made-up lists of stages, whose tasks write down when and how often they ran."""

import array
import os
import threading
import time

import numpy as np
import pytest

from recaffe.backends import get_backend
from recaffe.backends.cpu import scaling, topology
from recaffe.backends.cpu.jit import dispatcher
from recaffe.backends.cpu.jit.kernel import kernel
from recaffe.backends.cpu.jit.language import loop, repeat_while, when
from recaffe.backends.cpu.jit.processor import atomic, pause, read
from recaffe.backends.cpu.jit.program import HEADER_WORDS, SHARED_WORK, Program
from recaffe.backends.cpu.jit.values import Int, Words
from recaffe.backends.cpu.machine import Machine
from recaffe.backends.cpu.scaling import TimedStage
from recaffe.backends.cpu.topology import Cluster


@kernel()
def note(task: Int, rows: Words, clock: Words, first: Int, delay: Int, status: Words) -> None:
    """A task's row is how often it ran, and the clock when it began and ended."""
    row = rows + 3 * (rows[-1] * first + task)
    row[1] = atomic("add", clock, 1)
    atomic("add", row, 1)
    for _ in loop(delay * (task % 3)):
        pause()
    with when(first == rows[-2]):
        status[0] = 1
    row[2] = atomic("add", clock, 1)


class Stages:
    """Each is its tasks, threads, first thread, and distance to the stage that it waits for."""

    def __init__(self, machine, stages, failing=-1):
        self.machine, self.stages = machine, stages
        self.most = max(tasks for tasks, *_ in stages)
        self.memory = np.zeros(3 + 3 * self.most * len(stages), np.int64)
        self.memory[1:3] = failing, self.most
        self.rows = self.memory[3:].reshape(len(stages), self.most, 3)
        self.program = Program(machine.target, machine.threads)
        names = "rows", "clock", "first", "delay", "status"
        refs = dict(zip(names, self.program.operands(*names), strict=True))
        self.program.launch(note(), 1, **refs)
        parts, size = self.program.stages[0][2:], 2 + len(names)
        self.table = np.zeros(HEADER_WORDS + size * len(stages), np.int64)
        words = []
        for index, (tasks, threads, first, distance) in enumerate(stages):
            at = HEADER_WORDS + size * index
            addresses = self.rows.ctypes.data, self.memory.ctypes.data
            self.table[at + 2 : at + size] = *addresses, index, index % 40, self.table.ctypes.data
            words += tasks, threads, *parts, at, first, distance
        self.words = array.array("q", words)

    def run(self):
        self.rows[...] = self.table[0] = 0
        address = self.words.buffer_info()[0]
        self.machine.run_stages(address, len(self.stages), self.table.ctypes.data, SHARED_WORK)

    def check(self):
        tasks, distances = np.array(self.stages)[:, [0, 3]].T
        exists = np.arange(self.most) < tasks[:, None]
        np.testing.assert_array_equal(self.rows[..., 0], exists)
        began = np.where(exists, self.rows[..., 1], 2**62).min(axis=1)
        ended = np.maximum.accumulate(self.rows[..., 2].max(axis=1))
        needed = np.arange(len(tasks)) - distances
        assert (began > ended[np.maximum(needed, 0)])[needed >= 0].all()


def random_stages(rng, threads, count):
    stages = []
    for _ in range(count):
        tasks = int(rng.integers(1, rng.choice([3, 2 * threads + 2])))
        takers = int(rng.integers(1, min(tasks, threads) + 1))
        first = int(rng.integers(threads - takers + 1))
        stages.append((tasks, takers, first, int(rng.choice([1, 1, 2, 5]))))
    return stages


def stress(threads, runs):
    """Short and long lists by turns, so that late workers meet the next round, or sleep."""
    machine, rng = get_backend("cpu", threads=threads).machine, np.random.default_rng(threads)
    counts = 1, 2, 7, 30, dispatcher.ROUND_STAGES + 9
    lists = [Stages(machine, random_stages(rng, threads, count)) for count in counts]
    for run in range(runs):
        chosen = [lists[index] for index in rng.permutation(len(lists))[:3]]
        for each in chosen:
            each.run()
        for each in chosen:
            each.check()
        time.sleep(0.02 * (run % 16 == 7))


@pytest.mark.parametrize("threads", [2, 3, 8, 16, 64])
def test_every_task_runs_once_and_after_the_stages_that_it_needs(threads):
    stress(threads, 20)


@pytest.mark.slow
@pytest.mark.parametrize("threads", [2, 3, 8, 16, 64])
def test_the_same_for_many_runs(threads):
    stress(threads, 300)


@pytest.mark.parametrize("threads", [1, 3])
def test_no_later_stage_runs_once_the_status_is_set(threads):
    machine = get_backend("cpu", threads=threads).machine
    stages = Stages(
        machine, [(6, threads, 0, 1)] * 3 + [(1, 1, 0, 1)] + [(6, threads, 0, 1)] * 300, 3
    )
    for _ in range(3):
        stages.run()
        assert stages.rows[..., 0].sum(axis=1).tolist() == [6, 6, 6, 1] + [0] * 300


@kernel()
def meet(task: Int, arrived: Words, count: Int) -> None:
    """Ends when `count` tasks have begun."""
    atomic("add", arrived, 1)
    with repeat_while(lambda: read(arrived) < count):
        pause()


def all_meet(machine):
    """Whether every thread can be in a stage of its own at one time."""
    program, arrived = Program(machine.target, machine.threads), np.zeros(1, np.int64)
    program.launch(meet(), 1, arrived=program.operands("arrived")[0], count=machine.threads)
    stage = *program.stages[0], HEADER_WORDS
    words = np.array([(*stage, index, index + 1) for index in range(machine.threads)])
    table = np.array([0] * (HEADER_WORDS + 2) + [arrived.ctypes.data])
    arguments = words.ctypes.data, machine.threads, table.ctypes.data, SHARED_WORK
    caller = threading.Thread(target=machine.run_stages, args=arguments)
    caller.start()
    caller.join(30)
    have_met, arrived[0] = not caller.is_alive(), machine.threads
    caller.join()
    return have_met


def test_sleepers_all_wake_and_independent_stages_run_at_once():
    machine = get_backend("cpu", threads=8).machine
    for _ in range(2):
        assert all_meet(machine)
        time.sleep(0.1)


def test_small_work_starts_no_worker_and_middling_work_takes_few():
    machine = Machine(get_backend("cpu").machine.target, 64)
    teams = []
    for work in (1000, SHARED_WORK - 1, 10**5, 10**7):
        program, arrived = Program(machine.target, 64), np.zeros(1, np.int64)
        tasks = program.task_count(work, work)
        program.launch(meet(), tasks, arrived=program.operands("arrived")[0], count=0)
        teams.append(program.stages[0][1])
        if work < SHARED_WORK:
            machine.run(program, arrived=arrived.ctypes.data)
            assert arrived[0] == tasks
            assert machine._pool is None
    assert 1 == teams[0] < teams[1] < teams[2] < teams[3] == 64


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


def test_cores_are_grouped_by_node_and_cache(tmp_path):
    """Two nodes that take the cores by turns. Core n has the CPUs n and n + 8."""
    files = {f"system/node/node{n}/cpulist": ",".join(map(str, range(n, 16, 2))) for n in (0, 1)}
    for cpu in range(16):
        folder, core = f"system/cpu/cpu{cpu}", cpu % 8
        files[f"{folder}/topology/thread_siblings_list"] = f"{core},{core + 8}"
        files[f"{folder}/cache/index3/shared_cpu_list"] = f"{core & 5},{core & 5 | 2}"
    write_files(tmp_path, files)
    found = topology.clusters(range(16), tmp_path)
    assert [(each.node, each.cpus[:2], each.cores) for each in found] == [
        (0, (0, 2), 2),
        (0, (4, 6), 2),
        (1, (1, 3), 2),
        (1, (5, 7), 2),
    ]
    seats = topology.seats(8, found)
    assert [seat.node for seat in seats] == [0, 0, 0, 0, 1, 1, 1, 1]
    assert topology.neighbours(3, seats) == [2, 1, 4, 5]
    assert not any(seat.cpus for seat in topology.seats(4, found))


@pytest.mark.parametrize(
    "files",
    [
        {"cpu_atom/cpus": "0-1"},
        {f"system/cpu/cpu{n}/cpu_capacity": c for n, c in enumerate([400, 400, 900, 1024])},
    ],
    ids=["x86", "arm"],
)
def test_slow_cores_come_last_and_leave_the_tasks_of_fast_ones_alone(tmp_path, files):
    write_files(tmp_path, files)
    seats = topology.seats(4, topology.clusters(range(4), tmp_path))
    assert [seat.cpus for seat in seats] == [(2, 3), (2, 3), (0, 1), (0, 1)]
    assert [topology.neighbours(n, seats) for n in range(4)] == [[1, 2, 3], [0, 2, 3], [3], [2]]


def test_only_the_caller_looks_at_every_thread():
    seats = [Cluster()] * 64
    assert sorted(topology.neighbours(0, seats)) == list(range(1, 64))
    assert max(len(topology.neighbours(index, seats)) for index in range(1, 64)) <= 12


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_workers_stay_in_their_clusters_and_the_caller_is_left_free(monkeypatch):
    cpus = os.sched_getaffinity(0)
    seats = [Cluster(cpus=(cpu,), cores=1) for cpu in (min(cpus), max(cpus), min(cpus))]
    monkeypatch.setattr(topology, "seats", lambda threads: seats)
    before = set(os.listdir("/proc/self/task"))
    assert all_meet(Machine(get_backend("cpu").machine.target, 3))
    time.sleep(0.05)  # The calling thread ends.
    started = set(os.listdir("/proc/self/task")) - before
    masks = sorted(sorted(os.sched_getaffinity(int(each))) for each in started)
    assert masks == [[min(cpus)], [max(cpus)]]
    assert os.sched_getaffinity(0) == cpus


def test_the_model_overlaps_only_what_is_independent():
    wide, narrow, beside = (
        TimedStage(8, 8, 1, 8.0),
        TimedStage(4, 2, 1, 4.0),
        TimedStage(1, 1, 2, 3.0),
    )
    assert scaling.modelled_seconds([wide, narrow, beside], 1) == 15
    assert scaling.modelled_seconds([wide, narrow, beside], 4) == 2 + 3
    assert scaling.modelled_seconds([wide, narrow, beside], 64) == 1 + 3
    assert scaling.modelled_seconds([wide, narrow, beside._replace(distance=1)], 64) == 1 + 2 + 3


def test_recording_runs_every_stage_once_and_times_it():
    stages = Stages(get_backend("cpu", threads=3).machine, [(5, 3, 0, 1), (2, 1, 1, 2)])
    with scaling.recorded(stages.machine) as timed:
        stages.run()
    stages.check()
    assert [each[:3] for each in timed] == [(5, 3, 1), (2, 1, 2)]
    stages.run()
    assert len(timed) == 2
