"""Data-parallel training. All workers run on this machine and talk over loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from support.signals import HANG_UP, OWN_CONSOLE, WINDOWS, send
from support.training import saved_iterations, saved_weights, start_training, wait_for, write_run

import caffe
from recaffe.cli import main
from recaffe.cli.workers import launch_workers
from recaffe.solvers import exchange
from recaffe.solvers.solver import training_of

pytestmark = pytest.mark.skipif(not caffe.has_nccl(), reason="needs PyTorch")
LOOPBACK = {} if WINDOWS else {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


@pytest.fixture
def start_pair():
    """Starts two workers as `-gpu 0,1` would, and leaves no process behind."""
    processes = []

    def start(folder, *flags):
        shared = {
            "WORLD_SIZE": "2",
            "LOCAL_WORLD_SIZE": "2",
            "CAFFE_MEETING_FILE": str(folder / f"meeting{len(processes)}"),
        }
        for rank in "01":
            processes.append(start_training(folder, *flags, RANK=rank, LOCAL_RANK=rank, **shared))
        return processes[-2:]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def finish(workers):
    assert [worker.wait(600) for worker in workers] == [0] * len(workers)


def assert_like_one_worker(weights, folder, **fields):
    assert main(["train", "-solver", str(write_run(folder, noisy=False, batch=8, **fields))]) == 0
    expected = saved_weights(folder, 12)
    np.testing.assert_allclose(weights, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


class Doubling:
    """A team of two whose other worker has the same gradients."""

    rank, size = 0, 2

    def __init__(self):
        self.events = []

    def start_sum(self, array):
        self.events.append(f"send {len(array)}")
        return array

    def wait(self, array):
        array *= 2

    def any_of(self, *flags):
        return flags

    def gather(self, value):
        return [value, value]


@pytest.mark.filterwarnings("ignore:BatchNorm")
def test_buckets_leave_during_the_last_backward_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "_FIRST_BUCKET_FLOATS", 100)
    alone, joined = (caffe.get_solver(write_run(tmp_path, iter_size=2)) for _ in range(2))
    team = Doubling()
    training = training_of(joined)
    training.exchange = exchange.GradientExchange(training.state.train, team)
    for solver in (alone, joined):
        solver.net.before_backward(lambda index: team.events.append(index))
        team.events.clear()
        solver.step(1)
    conv = joined.net._layer_names.index("conv")
    events = [event for event in team.events if event == conv or isinstance(event, str)]
    # BatchNorm's statistics are not gradients, and stay at home.
    assert events == [conv, "send 195", conv, "send 112"]
    for name in ("conv", "fc"):
        np.testing.assert_array_equal(
            joined.net.params[name][0].data, alone.net.params[name][0].data
        )


def test_two_workers_equal_one_with_twice_the_batch(tmp_path, monkeypatch, capfd):
    fields = {"iter_size": 2, "clip_gradients": 1, "display": 6}
    fields |= {"lr_policy": '"plateau"', "plateau_winsize": [1, 1, 1]}
    monkeypatch.chdir(write_run(tmp_path / "two", noisy=False, **fields).parent)
    assert launch_workers(2, ["train", "-solver", "solver.prototxt"]) == 0
    output = capfd.readouterr().err
    assert output.count("Iteration 6, lr") == output.count("Iteration 4, Testing net") == 1
    assert "Plateau Status" in output
    monkeypatch.chdir(tmp_path)
    assert_like_one_worker(saved_weights(tmp_path / "two", 12), tmp_path / "one", **fields)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["cpu", "torch"])
def test_a_killed_worker_ends_the_job_and_changes_nothing(
    tmp_path, start_pair, monkeypatch, backend
):
    monkeypatch.setenv("CAFFE_BACKEND", backend)
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    write_run(broken, max_iter=10**9, snapshot=5)
    root, other = start_pair(broken)
    wait_for(lambda: len(saved_iterations(broken)) >= 2, root)
    other.kill()
    assert root.wait(600) == 1
    output = (broken / "log").read_text()
    assert "Lost contact with another worker" in output
    assert "Traceback" not in output

    steps = saved_iterations(broken)[-1] + 7
    for folder in (broken, unbroken):
        write_run(folder, max_iter=steps)
        finish(start_pair(folder, "-resume"))
    np.testing.assert_array_equal(saved_weights(broken, steps), saved_weights(unbroken, steps))


LAUNCHER = """
import sys
from recaffe.cli.workers import launch_workers
sys.exit(launch_workers(2, ["train", "-solver", "solver.prototxt"]))
"""


@pytest.mark.slow
def test_keys_at_the_launcher_snapshot_and_stop_its_workers(tmp_path):
    # Without tests, a step lies between any two snapshots that are asked for.
    fields = {"snapshot_after_train": "false", "test_iter": None, "test_interval": None}
    write_run(tmp_path, max_iter=10**9, **fields)
    command = [sys.executable, "-c", LAUNCHER]
    with open(tmp_path / "log", "wb") as log:
        launcher = subprocess.Popen(command, cwd=tmp_path, stderr=log, creationflags=OWN_CONSOLE)
    try:
        wait_for(lambda: b"Solving" in (tmp_path / "log").read_bytes(), launcher)
        send(launcher, HANG_UP)
        wait_for(lambda: saved_iterations(tmp_path), launcher)
        send(launcher, signal.SIGINT)
        finish([launcher])
    finally:
        launcher.terminate()
    assert len(saved_iterations(tmp_path)) == 2


@pytest.mark.slow
@pytest.mark.skipif(WINDOWS, reason="Windows has no SIGTERM or SIGSTOP to send")
def test_a_signal_to_any_worker_stops_all_and_a_silent_one_times_out(tmp_path, start_pair):
    write_run(tmp_path, max_iter=10**9)
    workers = start_pair(tmp_path)
    wait_for(lambda: "Solving" in (tmp_path / "log").read_text(), workers[0])
    workers[1].terminate()
    finish(workers)
    assert len(saved_iterations(tmp_path)) == 1

    root, other = start_pair(tmp_path, "-resume", "-timeout", "15")
    wait_for(lambda: (tmp_path / "log").read_text().count("Solving") == 2, root)
    other.send_signal(signal.SIGSTOP)
    assert root.wait(600) == 1
    assert "was silent for 15 s" in (tmp_path / "log").read_text()


@pytest.mark.slow
def test_torchrun_restarts_a_killed_worker_from_the_last_snapshot(tmp_path, start_pair):
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    write_run(unbroken, snapshot=4)
    finish(start_pair(unbroken))
    write_run(broken, snapshot=4)
    script = """
        import os, signal, caffe
        class Fuse(caffe.Layer):
            passes = 0
            def setup(self, bottom, top): pass
            def reshape(self, bottom, top): top[0].reshape(1)
            def forward(self, bottom, top):
                self.passes += 1
                if self.passes == 7 and caffe.solver_rank() == 1 and not os.path.exists("blown"):
                    open("blown", "w").close()
                    os.kill(os.getpid(), getattr(signal, "SIGKILL", 9))
    """
    (broken / "fuse.py").write_text(textwrap.dedent(script))
    with open(broken / "net.prototxt", "a") as net:
        net.write(
            """layer { name: "fuse" type: "Python" top: "fuse" include { phase: TRAIN }
            python_param { module: "fuse" layer: "Fuse" } }"""
        )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = f"""-m torch.distributed.run --nproc-per-node 2 --max-restarts 1
        --master-addr 127.0.0.1 --master-port {port} --local-addr 127.0.0.1
        -m caffe train -solver solver.prototxt -resume"""
    result = subprocess.run(
        [sys.executable, *torchrun.split()],
        cwd=broken,
        env=os.environ | LOOPBACK,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    assert "Resuming from snapshots/run_iter_4.solverstate" in result.stderr.replace("\\", "/")
    np.testing.assert_array_equal(saved_weights(broken, 12), saved_weights(unbroken, 12))


MEMBER = """
import sys, caffe

place, token = int(sys.argv[1]), sys.argv[2]
caffe.set_solver_rank(place)
caffe.set_solver_count(2)
solver = caffe.get_solver("solver.prototxt")
if place == 0:
    solver.restore("../start/snapshots/run_iter_0.solverstate")
else:
    solver.net.params["fc"][0].data[...] = 5
link = caffe.NCCL(solver, token)
solver.net.after_backward(link)
solver.add_callback(link)
link.bcast()
solver.solve()
"""


@pytest.mark.slow
def test_scripts_joined_by_nccl_follow_the_weights_and_fields_of_rank_0(tmp_path):
    start = caffe.get_solver(write_run(tmp_path / "start", noisy=False))
    start.param.base_lr = 0.005
    start.snapshot()
    folder, token = write_run(tmp_path / "two", noisy=False).parent, caffe.NCCL.new_uid()
    commands = ([sys.executable, "-c", MEMBER, place, token] for place in "01")
    members = [subprocess.Popen(command, cwd=folder) for command in commands]
    try:
        finish(members)
    finally:
        for member in members:
            member.kill()
    assert_like_one_worker(saved_weights(folder, 12), tmp_path / "one", base_lr=0.005)


@pytest.mark.slow
def test_lenet_on_two_workers_at_batch_32_equals_one_at_64(tmp_path, start_pair, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["example", "lenet", "."]) == 0
    (tmp_path / "solver.prototxt").write_text(
        """net: "train_test.prototxt" base_lr: 0.01 momentum: 0.9 weight_decay: 0.0005
        lr_policy: "fixed" max_iter: 10 random_seed: 1 snapshot_prefix: "snapshots/run" """
    )
    assert main(["train", "-solver", "solver.prototxt"]) == 0
    expected = saved_weights(tmp_path, 10)
    shutil.rmtree("snapshots")
    net = tmp_path / "train_test.prototxt"
    assert "batch_size: 64" in net.read_text()
    net.write_text(net.read_text().replace("batch_size: 64", "batch_size: 32"))
    finish(start_pair(tmp_path))
    assert np.abs(saved_weights(tmp_path, 10) - expected).max() <= 1e-4 * np.abs(expected).max()
