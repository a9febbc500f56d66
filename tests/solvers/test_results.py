"""What a run gives back and keeps: its history, its best and last snapshots, and how it stops."""

import math
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.training import saved_iterations, saved_weights, weights_of, write_run

import caffe
from recaffe import log
from recaffe.cli import main
from recaffe.formats.weights import read_weights
from recaffe.report.logs import BY_CLASS, read_log

pytestmark = pytest.mark.filterwarnings(
    "error::recaffe.errors.CaffeWarning",
    "ignore:BatchNorm",
    "ignore:The loss is",
    "default:Passing",
)

#: Each step takes 1 from the weight. A script chooses the test's score, and can spoil the loss.
COUNTER = """
base_lr: 1 lr_policy: "fixed" max_iter: 20 test_iter: 1 test_interval: 1 snapshot_prefix: "run"
net_param {
  layer { name: "in" type: "Input" top: "x" top: "score" input_param { shape { dim: [1, 1] } } }
  layer { name: "w" type: "Bias" bottom: "x" top: "y" loss_weight: 1 } }
"""
WATCH = {"best_score": "score", "best_mode": "max"}


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counter(scores=(0,), **fields):
    """Its test at iteration i scores `scores[i]`, or the last of them."""
    solver = caffe.get_solver(COUNTER, **fields)

    def set_score(_):
        solver.test_nets[0].blobs["score"].data[...] = scores[min(solver.iter, len(scores) - 1)]

    solver.test_nets[0].before_forward(set_score)
    return solver


def weight_in(path):
    return next(layer for layer in read_weights(path) if layer.blobs).blobs[0].data.item()


def states():
    return sorted(int(re.findall(r"\d+", path.name)[0]) for path in Path().glob("run_iter*.solv*"))


def test_the_history_has_what_the_log_says(tmp_path, capsys):
    solver = caffe.get_solver(write_run(tmp_path, display=1, iter_size=2))
    with log.shown(log.INFO):
        solver.solve()
    text, history = capsys.readouterr().err, solver.history

    def logged(pattern):
        return pytest.approx([float(each) for each in re.findall(pattern, text)], rel=1e-5)

    assert history.iteration.tolist() == list(range(12))
    assert history.loss.tolist() == logged(r"iters\), loss = (\S+)")
    assert history.lr.tolist() == logged(r"lr = (\S+)")
    iterations, losses = history.score("loss")
    assert iterations.tolist() == [0, 4, 8, 12]
    assert losses.tolist() == logged(r"Test net output #1: loss = (\S+)")
    assert (solver.best, solver.stop_reason) == (None, None)
    with pytest.raises(caffe.Error, match=r"no score 'acuracy'. Did you mean 'accuracy'"):
        history.score("acuracy")


def test_a_test_returns_the_means_of_every_net_and_leaves_the_training_alone(tmp_path):
    path = write_run(tmp_path, test_iter=[2, 3], test_compute_loss="true")
    solver, twin = caffe.get_solver(path), caffe.get_solver(path)
    for each in (solver, twin):
        each.step(3)
    for scores, net, count in zip(solver.test(), twin.test_nets, (2, 3), strict=True):
        passes = [{name: float(top) for name, top in net.forward().items()} for _ in range(count)]
        means = {name: np.mean([each[name] for each in passes]) for name in ("accuracy", "loss")}
        assert scores == pytest.approx(means | {"(total loss)": means["loss"]})
    for each in (solver, twin):
        each.step(3)
    np.testing.assert_array_equal(weights_of(solver.net), weights_of(twin.net))
    assert [test.iteration for test in solver.history.tests] == [0, 3, 4]


def test_outputs_keep_their_shape_and_large_ones_stay_out_of_the_history():
    solver = counter()
    solver.test_nets[0].blobs["x"].reshape(2, 1)
    assert solver.test()[0]["y"].shape == solver.history.tests[0].scores[0]["y"].shape == (2, 1)
    solver.test_nets[0].blobs["x"].reshape(2000, 1)
    assert solver.test()[0]["y"].shape == (2000, 1)
    assert solver.history.tests == [(0, [{"score": 0}])]


def test_a_loop_of_ones_own_has_a_history_and_an_average():
    solver = counter(ema_decay=0.5)
    for _ in range(1030):
        solver.net.clear_param_diffs()
        solver.net.forward()
        solver.net.backward()
        solver.apply_update()
    assert solver.history.loss.tolist() == [-step for step in range(1030)]
    assert solver.test_nets[0].params["w"][0].data == -1029


def test_scripts_can_still_hang_their_own_attributes_on_a_solver():
    solver = counter(**WATCH)
    solver.history, solver.best, solver.test, solver.stop = [], 0, None, False
    solver.solve()
    assert (solver.history, solver.best, solver.iter) == ([], 0, 20)


def test_callbacks_stop_a_run_and_it_goes_on_unchanged(tmp_path):
    path = write_run(tmp_path)
    solver, unbroken = caffe.get_solver(path), caffe.get_solver(path)
    solver.after_step(lambda: solver.iter == 6 and solver.stop())
    solver.after_test(lambda scores: scores[0]["loss"] > 0 and solver.stop())
    reached = []
    for _ in range(4):
        solver.step(100)
        reached.append(solver.iter)
    assert (reached, solver.stop_reason, saved_iterations(tmp_path)) == ([0, 4, 6, 8], "stop", [])
    solver.solve()
    unbroken.solve()
    assert solver.history.tests == unbroken.history.tests
    np.testing.assert_array_equal(weights_of(solver.net), weights_of(unbroken.net))


@pytest.mark.parametrize(
    ("scores", "fields", "best", "end"),
    [
        ([1, 3, 2, 4, 4, 1, 9], {}, 3, 5),
        ([5, 3, 4, 2, 2, 7, 0], {"best_mode": "min"}, 3, 5),
        ([1, 2, 2.25, 2.5, 9], {"early_stop_min_delta": 0.5}, 3, 3),
        ([1, 2, 2.5, 2.75, 0], {"early_stop_min_delta": 0.5}, 3, 5),
        ([math.nan, 1, math.inf, math.nan, 9], {}, 1, 3),
    ],
)
def test_the_best_is_kept_and_the_patience_ends_the_run(scores, fields, best, end):
    fields = WATCH | {"early_stop_patience": 2} | fields
    solver = counter(scores, **fields)
    solver.solve()
    assert (solver.iter, solver.stop_reason, states()) == (end, "patience", [end])
    assert solver.best == (best, scores[best], "run_best.caffemodel")
    assert weight_in(solver.best.path) == -best
    for state in (f"run_iter_{end}.solverstate", "run_best.solverstate"):
        again = counter(scores, **fields)
        again.solve(state)
        assert (again.iter, again.stop_reason, again.best) == (end, "patience", solver.best)
    again.param.early_stop_patience = 0
    again.solve()
    assert (again.iter, again.stop_reason) == (20, None)


def test_step_returns_when_the_patience_ends_and_can_go_on():
    solver = counter([2, 1, 1, 1, 3], early_stop_patience=2, **WATCH)
    reached = []
    for _ in range(3):
        solver.step(10)
        reached.append(solver.iter)
    assert reached == [2, 3, 6]


def test_the_last_weights_are_tested_and_a_loss_is_better_low():
    solver = counter(best_score="y", test_interval=7)
    solver.solve()
    assert solver.best[:2] == (20, -20)


def test_a_detectors_mean_average_precision_is_watched():
    """Each test finds one box of class 1 and one of class 2. A miss is put beside its box."""
    judging = """
    layer { name: "in" type: "Input" top: "found" top: "truth"
      input_param { shape { dim: [1, 1, 2, 7] } shape { dim: [1, 1, 2, 8] } } }
    layer { name: "eval" type: "DetectionEvaluate" bottom: "found" bottom: "truth" top: "eval"
      detection_evaluate_param { num_classes: 3 } }
    """
    fields = {"eval_type": "detection", "show_per_class_result": True, "log_json": "log.jsonl"}
    solver = caffe.get_solver(
        COUNTER.replace("net_param", "train_net_param") + f"test_net_param {{ {judging} }}",
        **fields | {"best_score": "eval", "early_stop_patience": 1},
    )
    blobs = solver.test_nets[0].blobs
    blobs["truth"].data[...] = [[0, label, 0, 0, 0, 0.4, 0.4, 0] for label in (1, 2)]

    def detect(_):
        starts = [(0.5, 0.5), (0, 0.5), (0, 0), (0.5, 0)][solver.iter]
        rows = [[0, label, 0.9, at, at, at + 0.4, at + 0.4] for label, at in enumerate(starts, 1)]
        blobs["found"].data[...] = rows

    solver.test_nets[0].before_forward(lambda index: index or detect(index))
    solver.solve()
    assert (solver.iter, solver.best[:2]) == (3, (2, 1))
    assert solver.history.tests[1].scores == [{"eval": 0.5, "eval/class1": 1, "eval/class2": 0}]
    curves = read_log("log.jsonl").values
    assert curves["test", BY_CLASS, 2] == {0: 0, 1: 0, 2: 1, 3: 1}


def test_going_back_does_not_displace_a_later_best():
    counter([1, 2, 3, 9, 0], snapshot=1, max_iter=5, **WATCH).solve()
    other = counter([1, 2, 5, 6, 0], max_iter=5, **WATCH)
    other.solve("run_iter_1.solverstate")
    assert other.best == (3, 9, "run_best.caffemodel")


def test_another_runs_best_is_not_taken_over():
    counter(max_iter=2, base_lr=3).solve()
    counter([9], max_iter=4, **WATCH).solve()
    solver = counter([1], max_iter=4, **WATCH)
    solver.solve("run_iter_2.solverstate")
    assert (solver.best[:2], weight_in(solver.best.path)) == ((2, 1), -6)
    assert weight_in("run_best_previous.caffemodel") == 0


def test_a_best_that_is_half_replaced_is_noticed():
    counter([1, 9, 0], snapshot=2, max_iter=2, **WATCH).solve()
    shutil.copy("run_iter_2.caffemodel", "run_best.caffemodel")
    solver = counter(**WATCH)
    with pytest.raises(caffe.Error, match=r"run_best.caffemodel has been replaced"):
        solver.restore("run_best.solverstate")
    with pytest.warns(UserWarning, match=r"not the best of this run \(score = 9 at iteration 1\)"):
        solver.restore("run_iter_2.solverstate")
    assert solver.best == (1, 9, None)


def test_a_new_solver_loses_no_file_of_the_last_run():
    fields = WATCH | {"log_json": "log.jsonl"}
    counter([1, 9, 0], max_iter=3, **fields).solve()
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    solver = counter([100], **fields)
    solver.test()
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
    solver.step(2)
    assert Path("run_best_previous.caffemodel").read_bytes() == before["run_best.caffemodel"]
    assert Path("log_previous.jsonl").read_bytes() == before["log.jsonl"]


@pytest.mark.parametrize("form", ["BINARYPROTO", "HDF5"])
def test_only_the_runs_own_old_snapshots_are_removed(form):
    suffix = ".h5" * (form == "HDF5")
    fields = {"snapshot": 2, "snapshot_keep": 2, "snapshot_format": form, "ema_decay": 0.5}
    counter(max_iter=1, snapshot_format=form).solve()
    solver = counter(**fields)
    solver.step(6)
    assert states() == [1, 4, 6]
    Path(f"run_iter_4.caffemodel{suffix}").write_text("somebody else's", encoding="utf-8")
    counter(max_iter=11, **fields).solve(f"run_iter_6.solverstate{suffix}")
    endings = ".caffemodel", ".solverstate", "_raw.caffemodel"
    expected = [f"1{each}" for each in endings[:2]] + ["4.caffemodel"]
    expected += [f"{step}{each}" for step in (10, 11) for each in endings]
    assert sorted(os.listdir()) == sorted(f"run_iter_{each}{suffix}" for each in expected)
    counter(max_iter=20, snapshot_prefix="other/run", **fields).solve(
        f"run_iter_11.solverstate{suffix}"
    )
    assert states() == [1, 10, 11]


def test_nan_weights_displace_neither_the_best_nor_the_last_good_snapshots():
    solver = counter(range(99), snapshot=1, snapshot_keep=2, **WATCH)
    solver.step(5)
    solver.net.params["w"][0].data[...] = math.nan
    with pytest.warns(UserWarning, match="No snapshot is written, since it would replace"):
        solver.snapshot()
    with pytest.warns(UserWarning, match="The loss is NaN"):
        solver.solve()
    assert (states(), solver.best.iteration) == ([4, 5, 20], 4)
    assert weight_in("run_iter_5.caffemodel") == -5
    assert weight_in("run_best.caffemodel") == -4


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_stop_on_nan_raises_before_the_update(bad):
    solver = counter(stop_on_nan=True, ema_decay=0.5)
    solver.step(2)
    solver.net.blobs["x"].data[...] = bad
    with pytest.raises(caffe.Error, match=f"stop_on_nan at iteration 2. The loss is {bad}. The f"):
        solver.solve()
    assert (solver.net.params["w"][0].data, solver.test()[0]["y"], os.listdir()) == (-2, -1.5, [])
    solver.net.blobs["x"].data[...] = 0
    solver.step(1)
    assert solver.test()[0]["y"] == -2.25


def test_a_held_back_step_is_averaged_once():
    solver = counter(ema_decay=0.5)
    solver.step(2)
    solver.net.blobs["x"].data[...] = math.inf
    with pytest.warns(UserWarning, match="The loss is infinite"):
        solver.step(1)
    assert solver.test()[0]["y"] == -2.25


@pytest.mark.parametrize("snapshot", [0, 1])
def test_caffe_train_fails_on_nan_and_writes_none(tmp_path, capsys, snapshot):
    fields = {"base_lr": 1e30, "test_interval": None, "test_iter": None, "snapshot": snapshot}
    path = write_run(tmp_path, noisy=False, stop_on_nan="true", **fields)
    assert main(["train", "-solver", str(path)]) == 1
    assert "Stopped by stop_on_nan" in capsys.readouterr().err
    assert saved_iterations(tmp_path) == [1] * snapshot
    assert not snapshot or np.isfinite(saved_weights(tmp_path, 1)).all()


def test_resume_passes_over_nan_weights_if_asked_to_stop_on_them(tmp_path, capsys):
    fields = {"noisy": False, "snapshot": 1, "max_iter": 4, "base_lr": 1e30}
    assert main(["train", "-solver", str(write_run(tmp_path, **fields))]) == 0
    path = write_run(tmp_path, stop_on_nan="true", **fields)
    assert main(["train", "-solver", str(path), "-resume"]) == 1
    assert re.search(r"Passing over .* holds NaN", capsys.readouterr().err)


def test_the_average_warms_up_and_can_be_turned_off_and_on():
    solver, expected = counter(ema_decay=0.25, ema_warmup=True), -1.0
    solver.step(1)
    for count in range(1, 5):
        solver.step(1)
        decay = min(0.25, (1 + count) / (10 + count))
        expected = decay * expected - (1 - decay) * solver.iter
        assert solver.test_nets[0].params["w"][0].data == pytest.approx(expected)
    solver.snapshot()
    assert weight_in("run_iter_5.caffemodel") == pytest.approx(expected)
    assert weight_in("run_iter_5_raw.caffemodel") == -5
    for decay in (0, 0.5):
        solver.param.ema_decay = decay
        solver.step(1)
        assert solver.test_nets[0].params["w"][0].data == -solver.iter
    solver.restore("run_iter_5.solverstate")
    assert solver.test_nets[0].params["w"][0].data == pytest.approx(expected)
    os.remove("run_iter_5.caffemodel")
    with pytest.warns(UserWarning, match="so it starts afresh"):
        solver.restore("run_iter_5.solverstate")
    assert solver.test_nets[0].params["w"][0].data == -5


def test_a_rule_in_numpy_is_averaged_too():
    class Halved(caffe.Solver):
        def compute_step(self, gradient, history, rate):
            return rate * gradient / 2

    solver = Halved(COUNTER, ema_decay=0.5)
    solver.step(3)
    assert solver.test()[0]["y"] == -1.125


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"best_score": "scor"}, "not an output of test net #0. Did you mean 'score'"),
        ({"best_score": "score"}, "Say which is better"),
        ({"best_score": "y", "best_mode": "low"}, "best_mode must be 'auto' or 'max' or 'min'"),
        ({"best_score": "y", "best_test_net": 1}, "the test nets are #0 to #0"),
        ({"best_score": "y", "test_iter": []}, "best_score needs a test net"),
        ({"early_stop_patience": 2}, "needs a score to watch"),
        ({"best_score": "y", "early_stop_min_delta": -1}, "0 or more"),
        ({"snapshot_keep": -1}, "snapshot_keep must be 0 or more"),
        ({"ema_decay": 1}, "ema_decay must be at least 0 and below 1"),
        ({"log_json": "."}, "log_json: .* is a folder"),
    ],
)
def test_mistakes_are_refused_before_the_first_step(fields, message):
    with pytest.raises(caffe.Error, match=message):
        caffe.get_solver(COUNTER, **fields)
