"""`caffe train` as a process: signals, kills and `-resume`."""

import random
import signal
import time

import numpy as np
import pytest
from support.signals import HANG_UP, WINDOWS, send
from support.training import saved_iterations, saved_weights, start_training, wait_for, write_run

from recaffe.cli import main

needs_sigterm = pytest.mark.skipif(WINDOWS, reason="Windows sends no SIGTERM")


@pytest.fixture
def train(tmp_path):
    """Starts training in the test's folder, and leaves no process behind."""
    processes = []

    def start(*flags):
        processes.append(start_training(tmp_path, *flags))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def unbroken_weights(folder, steps):
    assert main(["train", "-solver", str(write_run(folder, max_iter=steps))]) == 0
    return saved_weights(folder, steps)


@pytest.mark.parametrize("stop", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=needs_sigterm)])
def test_sighup_snapshots_and_a_stop_loses_nothing(tmp_path, tmp_path_factory, train, stop):
    write_run(tmp_path, max_iter=10**9, snapshot_after_train="false")
    process = train()
    wait_for(lambda: "Solving" in (tmp_path / "log").read_text(), process)
    send(process, HANG_UP)
    wait_for(lambda: saved_iterations(tmp_path), process)
    assert process.poll() is None
    send(process, stop)
    assert process.wait(600) == 0
    assert "Optimization stopped early." in (tmp_path / "log").read_text()

    steps = saved_iterations(tmp_path)[-1] + 3
    assert main(["train", "-solver", str(write_run(tmp_path, max_iter=steps)), "-resume"]) == 0
    expected = unbroken_weights(tmp_path_factory.mktemp("unbroken"), steps)
    np.testing.assert_array_equal(saved_weights(tmp_path, steps), expected)


def test_flags_change_what_signals_do(tmp_path, train):
    write_run(tmp_path, max_iter=10**9)
    process = train("-sigint_effect=snapshot", "-sigterm_effect=none", "-sighup_effect=stop")
    wait_for(lambda: "Solving" in (tmp_path / "log").read_text(), process)
    if not WINDOWS:
        send(process, signal.SIGTERM)
    for count in (1, 2):
        send(process, signal.SIGINT)
        wait_for(
            lambda count=count: (tmp_path / "log").read_text().count("state to") == count, process
        )
    send(process, HANG_UP)
    assert process.wait(600) == 0


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_kills_at_random_moments_change_nothing(tmp_path, tmp_path_factory, train, kills):
    # A snapshot at every other step takes most of the time, so most kills fall within one.
    write_run(tmp_path, max_iter=10**9, snapshot=2)
    moments = random.Random(kills)
    (tmp_path / "log").touch()

    def mentions(text):
        return (tmp_path / "log").read_text().count(text)

    for _ in range(kills):
        cue = moments.choice(["Use CPU", "Solving", *["Snapshotting solver state"] * 6])
        before = mentions(cue)
        process = train("-resume")
        wait_for(lambda cue=cue, before=before: mentions(cue) > before, process)
        time.sleep(moments.uniform(0, 0.1))
        process.kill()
        assert process.wait() == (1 if WINDOWS else -signal.SIGKILL)
    assert "not a whole snapshot" not in (tmp_path / "log").read_text()

    steps = max(saved_iterations(tmp_path), default=0) + 4
    path = write_run(tmp_path, max_iter=steps, snapshot=2)
    assert main(["train", "-solver", str(path), "-resume"]) == 0
    expected = unbroken_weights(tmp_path_factory.mktemp("unbroken"), steps)
    np.testing.assert_array_equal(saved_weights(tmp_path, steps), expected)
    assert not list(tmp_path.glob("snapshots/.*"))
