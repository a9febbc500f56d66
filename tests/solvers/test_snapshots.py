"""Snapshots: their names, and that a resumed run equals an unbroken one."""

import re
import shutil

import numpy as np
import pytest
from support.training import saved_iterations, saved_weights, weights_of, write_run

import caffe
from recaffe import log
from recaffe.cli import main
from recaffe.solvers.solver import training_of

pytestmark = pytest.mark.filterwarnings(
    "error::recaffe.errors.CaffeWarning", "ignore:BatchNorm", "default:Passing over"
)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(text):
    return re.findall(r"Test net output .*", text)


@pytest.mark.parametrize(
    "fields",
    [
        {"snapshot": 4, "clip_gradients": 0.5},
        {"snapshot": 5, "type": '"Adam"', "iter_size": 2, "snapshot_format": "HDF5"},
        {"snapshot": 3, "random_seed": None, "snapshot_diff": "true"},
    ],
    ids=["at a test", "hdf5", "no seed"],
)
def test_a_resumed_run_has_the_same_bits_and_test_scores(tmp_path, capsys, fields):
    path = write_run(tmp_path, **fields)
    with log.shown(log.INFO):
        unbroken = caffe.get_solver(path)
        unbroken.solve()
        all_scores = scores(capsys.readouterr().err)
        resumed = caffe.get_solver(path)
        (state,) = tmp_path.glob(f"snapshots/run_iter_{fields['snapshot']}.solverstate*")
        resumed.solve(state)
    np.testing.assert_array_equal(weights_of(resumed.net), weights_of(unbroken.net))
    later_scores = scores(capsys.readouterr().err)
    assert len(later_scores) >= 4
    assert later_scores == all_scores[-len(later_scores) :]


def test_a_stop_in_the_middle_of_a_test_repeats_that_test(tmp_path, capsys):
    path = write_run(tmp_path, test_iter=3, test_initialization="false")
    with log.shown(log.INFO):
        caffe.get_solver(path).solve()
        expected = scores(capsys.readouterr().err)
        stopped = caffe.get_solver(path)
        stopped.test_nets[0].after_forward(
            lambda _: setattr(training_of(stopped).requests, "stop", True)
        )
        stopped.solve()
        assert "Test interrupted." in capsys.readouterr().err
        caffe.get_solver(path).solve("snapshots/run_iter_4.solverstate")
    assert scores(capsys.readouterr().err) == expected


@pytest.mark.parametrize(
    ("prefix", "stem"),
    [
        (None, "model/solver"),
        ('"plain"', "plain"),
        ('"new/deep/net"', "new/deep/net"),
        ('"new/"', "new/solver"),
        ('"model"', "model/solver"),
        ('"snapshots/net"', "model/snapshots/net"),
    ],
)
def test_where_snapshots_go(tmp_path, prefix, stem):
    caffe.get_solver(write_run(tmp_path / "model", snapshot_prefix=prefix)).snapshot()
    found = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*_iter_*")}
    assert found == {f"{stem}_iter_0.caffemodel", f"{stem}_iter_0.solverstate"}


@pytest.mark.parametrize("snapshot", [0, 100])
def test_an_impossible_folder_is_refused_before_the_first_step(tmp_path, snapshot):
    path = write_run(tmp_path, snapshot=snapshot, snapshot_prefix='"net.prototxt/run"')
    with pytest.raises(caffe.Error, match=r"Cannot write snapshots to the folder 'net.prototxt'"):
        solver = caffe.get_solver(path)
        solver.add_callback(lambda: pytest.fail("a step began"), lambda: None)
        solver.solve()


def test_a_copied_snapshot_uses_its_own_weights(tmp_path):
    first = caffe.get_solver(write_run(tmp_path, max_iter=2))
    first.solve()
    shutil.copytree("snapshots", "kept")
    second = caffe.get_solver(write_run(tmp_path, max_iter=2, random_seed=8))
    second.solve()
    second.restore("kept/run_iter_2.solverstate")
    np.testing.assert_array_equal(weights_of(second.net), weights_of(first.net))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"type": '"Adam"'}, "7 history blobs, but this solver needs 14.*type was 'SGD'"),
        ({"noisy": False}, "7 history blobs, but this solver needs 4"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(tmp_path, change, message):
    caffe.get_solver(write_run(tmp_path, max_iter=2)).solve()
    solver = caffe.get_solver(write_run(tmp_path, **change))
    before = weights_of(solver.net)
    with pytest.raises(caffe.Error, match=f"run_iter_2.solverstate: .*{message}"):
        solver.restore("snapshots/run_iter_2.solverstate")
    assert solver.iter == 0
    np.testing.assert_array_equal(weights_of(solver.net), before)


def test_a_state_of_another_rule_warns(tmp_path):
    caffe.get_solver(write_run(tmp_path, max_iter=1)).solve()
    solver = caffe.get_solver(write_run(tmp_path, type='"Nesterov"'))
    with pytest.warns(caffe.CaffeWarning, match="type 'SGD'"):
        solver.restore("snapshots/run_iter_1.solverstate")


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def test_resume_takes_the_newest_whole_snapshot(tmp_path, capsys):
    train = ["train", "-solver", str(write_run(tmp_path, snapshot=2)), "-resume"]
    assert main(train) == 0
    assert "Starting afresh" in capsys.readouterr().err
    assert saved_iterations(tmp_path) == [2, 4, 6, 8, 10, 12]
    expected = saved_weights(tmp_path, 12)
    cut(tmp_path / "snapshots/run_iter_12.solverstate", 0.9)
    cut(tmp_path / "snapshots/run_iter_12.caffemodel", 0)
    cut(tmp_path / "snapshots/run_iter_10.caffemodel", 0.5)
    (tmp_path / "snapshots/run_iter_8.caffemodel").unlink()

    assert main(train) == 0
    output = capsys.readouterr().err
    assert output.count("not a whole snapshot") == 3
    assert "Resuming from snapshots/run_iter_6.solverstate" in output.replace("\\", "/")
    np.testing.assert_array_equal(saved_weights(tmp_path, 12), expected)


def test_resume_does_not_overwrite_another_nets_run(tmp_path, capsys):
    assert main(["train", "-solver", str(write_run(tmp_path))]) == 0
    before = saved_weights(tmp_path, 12)
    assert main(["train", "-solver", str(write_run(tmp_path, noisy=False)), "-resume"]) == 1
    assert "Cannot resume from" in capsys.readouterr().err
    np.testing.assert_array_equal(saved_weights(tmp_path, 12), before)


def test_a_full_disk_leaves_the_earlier_snapshot_to_resume_from(tmp_path):
    resource = pytest.importorskip("resource")
    solver = caffe.get_solver(write_run(tmp_path, snapshot=2))
    solver.step(2)
    before = {path.name: path.read_bytes() for path in tmp_path.glob("snapshots/*")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(caffe.Error, match=r"cannot write snapshots/run_iter_4.caffemodel"):
            solver.step(2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in tmp_path.glob("snapshots/*")} == before
