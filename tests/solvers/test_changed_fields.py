"""Resuming a run whose script has changed `solver.param`."""

import numpy as np
import pytest
from support.training import saved_weights, weights_of, write_run

import caffe
from recaffe.cli import main
from recaffe.formats.solver_state import read_state, write_state
from recaffe.solvers.changes import Change
from recaffe.solvers.snapshots import ResumeState

pytestmark = pytest.mark.filterwarnings("error::recaffe.errors.CaffeWarning", "ignore:BatchNorm")
STATE = "snapshots/run_iter_2.solverstate"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A solver that has snapshotted at iteration 2, with a rate and a momentum of its own."""
    monkeypatch.chdir(tmp_path)
    solver = caffe.get_solver(write_run(tmp_path))
    solver.param.base_lr = 0.25
    solver.step(2)
    solver.param.base_lr, solver.param.momentum = 0.125, 0.5
    solver.snapshot()
    return solver


def restored(state=STATE):
    solver = caffe.get_solver("solver.prototxt")
    solver.restore(state)
    return solver


@pytest.mark.parametrize("suffix", ["", ".h5"])
def test_changes_of_every_kind_outlast_two_resumes(run, suffix):
    param = run.param
    param.stepvalue[:], param.clip_gradients, param.regularization_type = [4, 5], 0.5, "L1"
    param.ClearField("weight_decay")
    param.snapshot_format = param.HDF5 if suffix else param.BINARYPROTO
    run.snapshot()
    second = restored(STATE + suffix)
    second.step(1)
    second.snapshot()
    third = restored(STATE.replace("2", "3") + suffix)
    assert third.param == param
    third.step(4)
    run.step(5)
    np.testing.assert_array_equal(weights_of(third.net), weights_of(run.net))


def test_the_command_resumes_them_too(run, tmp_path):
    assert main(["train", "-solver", "solver.prototxt", "-resume"]) == 0
    run.step(10)
    np.testing.assert_array_equal(saved_weights(tmp_path, 12), weights_of(run.net))


def test_a_field_edited_in_the_file_wins(run, tmp_path):
    write_run(tmp_path, base_lr=0.75, gamma=0.25)
    param = restored().param
    assert (param.base_lr, param.gamma, param.momentum) == (0.75, 0.25, 0.5)


@pytest.mark.parametrize(("rate", "expected"), [(0.25, 0.125), (0.75, 0.75)])
def test_a_rate_set_just_before_wins_unless_the_run_began_with_it(run, rate, expected):
    solver = caffe.get_solver("solver.prototxt")
    solver.param.base_lr = rate
    solver.restore(STATE)
    assert solver.lr == expected


def test_going_back_undoes_the_changes_that_steps_have_used(run):
    run.param.base_lr, run.param.gamma = 0.001, 1
    run.step(1)
    run.param.momentum = 0.25
    run.restore(STATE)
    assert (run.param.base_lr, run.param.gamma, run.param.momentum) == (0.125, 0.5, 0.25)


def rewrite(changes):
    saved = read_state(STATE)
    extra = ResumeState.decode(saved.resume_state)
    extra.changes = changes
    saved.resume_state = extra.encode()
    write_state(STATE, saved)


def test_a_snapshot_without_the_record_leaves_the_fields(run):
    rewrite(None)
    run.restore(STATE)
    assert run.lr == 0.125


def test_a_snapshot_does_not_say_where_to_write(run):
    rewrite({"snapshot_prefix": Change("snapshots/run", "snapshots/run", "elsewhere")})
    assert restored().param.snapshot_prefix == "snapshots/run"


@pytest.mark.parametrize("changes", [{"gamma": Change(0.5, 0.5, "x")}, {"gamma": 1}, [1]])
def test_a_damaged_record_changes_nothing(run, changes):
    rewrite(changes)
    run.step(1)
    with pytest.raises(caffe.Error, match=r"Cannot resume.*damaged"):
        run.restore(STATE)
    assert run.iter == 3
