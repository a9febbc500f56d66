"""The logs as JSON lines and as TensorBoard events."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from support.training import tensorboard_curves, write_run

import caffe
from recaffe import log
from recaffe.report.logs import read_log

pytestmark = pytest.mark.filterwarnings(
    "error::recaffe.errors.CaffeWarning", "ignore:BatchNorm", "ignore:The loss is"
)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def records():
    lines = Path("logs/run.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line, parse_constant=pytest.fail) for line in lines]


def test_plot_finds_the_same_curves_in_both_logs(tmp_path, capsys):
    path = write_run(tmp_path, display=5, average_loss=3, test_iter=[2, 1])
    with log.shown(log.INFO):
        caffe.get_solver(path, log_json="logs/run.jsonl", test_compute_loss=True).solve()
    Path("text.log").write_text(capsys.readouterr().err, encoding="utf-8")
    with open("logs/run.jsonl", "a", encoding="utf-8") as file:
        file.write('[]\n{"iteration": 3, "outputs": {}}\n{"iteration": 15, "pha')
    ours, text = read_log("logs/run.jsonl"), read_log("text.log")
    assert (ours.values.keys(), ours.losses) == (text.values.keys(), text.losses)
    for series, values in text.values.items():
        assert ours.values[series] == pytest.approx(values, rel=1e-5)


def test_nan_is_still_json_and_a_repeated_test_stands_once(tmp_path):
    solver = caffe.get_solver(write_run(tmp_path, base_lr=1e30), log_json="logs/run.jsonl")
    solver.step(4)
    solver.test()
    solver.step(1)
    order = [(each["iteration"], each["phase"]) for each in records()]
    assert order == [(0, "test"), *((i, "train") for i in range(4)), (4, "test"), (4, "train")]
    assert records()[-1]["loss"] == "NaN"
    assert any(math.isnan(curve.get(4, 0)) for curve in read_log("logs/run.jsonl").values.values())


def test_a_file_that_is_no_log_is_left_alone(tmp_path):
    with pytest.raises(caffe.Error, match=r"net.prototxt exists and is not a training log"):
        caffe.get_solver(write_run(tmp_path), log_json="net.prototxt")


def test_tensorboard_shows_the_history_also_after_going_back(tmp_path):
    pytest.importorskip("tensorboard")
    path = write_run(tmp_path, snapshot=4, log_tensorboard='"board"')
    caffe.get_solver(path).solve()
    solver = caffe.get_solver(path, base_lr=0.5, max_iter=8)
    solver.solve("snapshots/run_iter_4.solverstate")
    curves, history = tensorboard_curves("board"), solver.history
    assert set(curves) == {"solver/loss", "solver/lr", "train/loss", "test/accuracy", "test/loss"}
    np.testing.assert_allclose(curves["solver/loss"], np.c_[history.iteration, history.loss])
    np.testing.assert_allclose(curves["test/loss"], np.c_[history.score("loss")], rtol=1e-6)


def test_without_tensorboard_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto", None)
    with pytest.raises(caffe.Error, match=r"log_tensorboard: .*recaffe\[tensorboard\]"):
        caffe.get_solver(write_run(tmp_path), log_tensorboard="board")
