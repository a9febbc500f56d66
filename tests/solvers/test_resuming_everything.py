"""With every feature on, a run that is killed and resumed leaves the files of an unbroken one."""

import contextlib
import os
from importlib.util import find_spec

import pytest
from support.training import (
    saved_iterations,
    start_training,
    tensorboard_curves,
    wait_for,
    write_run,
)

import caffe
from recaffe.cli import main
from recaffe.formats.json_log import JsonLog

pytestmark = pytest.mark.filterwarnings("ignore:BatchNorm", "ignore:.*not the best of this run")

EVERYTHING = {
    "type": '"AdamW"',
    "base_lr": 0.05,
    "weight_decay": 0.1,
    "lr_policy": '"fixed"',
    "ema_decay": 0.8,
    "ema_warmup": "true",
    "stop_on_nan": "true",
    "best_score": '"loss"',
    "early_stop_patience": 2,
    "early_stop_min_delta": 0.3,
    "snapshot": 3,
    "snapshot_keep": 2,
    "test_interval": 2,
    "max_iter": 40,
    "display": 2,
    "average_loss": 3,
    "log_json": '"snapshots/log.jsonl"',
    "log_tensorboard": '"board"' if find_spec("tensorboard") else None,
}
TRAIN = ["train", "-solver", "solver.prototxt", "-resume"]


def outcome(folder):
    """What a kill leaves half written is hidden, and a run begun twice sets its first try aside."""
    files = [path for path in (folder / "snapshots").iterdir() if not path.name.startswith(".")]
    found = {path.name: path.read_bytes() for path in files if "_previous" not in path.name}
    return found | (tensorboard_curves(folder / "board") if find_spec("tensorboard") else {})


class Killed(BaseException):
    pass


def train(folder, monkeypatch, death=None, **fields):
    """Die before the file operation of this number. Returns how many there were."""
    count = 0

    def counted(function):
        def call(*args):
            nonlocal count
            count += 1
            if count == death:
                raise Killed
            return function(*args)

        return call

    write_run(folder, **EVERYTHING | fields)
    with contextlib.chdir(folder), monkeypatch.context() as patch, contextlib.suppress(Killed):
        for owner, name in [(os, "replace"), (os, "remove"), (JsonLog, "write")]:
            patch.setattr(owner, name, counted(getattr(owner, name)))
        assert main(TRAIN) == 0
    return count


@pytest.mark.parametrize(
    ("fields", "stride"),
    [
        ({}, 17),
        pytest.param({}, 2, marks=pytest.mark.slow),
        pytest.param({"snapshot_format": "HDF5", "max_iter": 7}, 3, marks=pytest.mark.slow),
    ],
)
def test_a_death_between_any_two_writes(tmp_path, monkeypatch, fields, stride):
    count = train(tmp_path / "unbroken", monkeypatch, **fields)
    expected = outcome(tmp_path / "unbroken")
    assert sum("solverstate" in name for name in expected) == 3
    assert not any("iter_40" in name for name in expected)
    for death in range(stride, count + 2, stride):
        folder = tmp_path / str(death)
        train(folder, monkeypatch, death, **fields)
        train(folder, monkeypatch, **fields)
        found = outcome(folder)
        assert [name for name in found | expected if found.get(name) != expected.get(name)] == []


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_real_kill(tmp_path, workers):
    if workers > 1 and not caffe.has_nccl():
        pytest.skip("needs PyTorch")

    def run(folder, kills):
        write_run(folder, **EVERYTHING | {"early_stop_patience": 25, "max_iter": 1000})
        team = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
        team["CAFFE_MEETING_FILE"] = str(folder / f"meeting{kills}")
        places = (
            [team | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01"] if workers > 1 else [{}]
        )
        processes = [start_training(folder, "-resume", **each) for each in places]
        try:
            if kills:
                wait_for(lambda: max(saved_iterations(folder), default=0) > 8, processes[0])
            else:
                assert [process.wait(600) for process in processes] == [0] * workers
        finally:
            for process in processes:
                process.kill()
                process.wait()

    run(tmp_path / "broken", kills=True)
    killed_at = saved_iterations(tmp_path / "broken")[-1]
    for name in ("broken", "unbroken"):
        run(tmp_path / name, kills=False)
    assert killed_at < saved_iterations(tmp_path / "broken")[-1] < 1000
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "unbroken")
