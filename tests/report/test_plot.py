"""`caffe plot`."""

import csv
import math
import sys
from pathlib import Path

import pytest
from PIL import Image
from support.peers import needs_caffe, run_caffe_tool

from recaffe.cli import main
from recaffe.report.curves import _panels
from recaffe.report.logs import LOSS, RATE, Series, parse_log, read_log

PREFIX = "I0412 09:30:15.123456  4242 solver.cpp:218] "
MESSAGES = """\
Iteration 0, Testing net (#0)
    Test net output #0: accuracy = 0.1
    Test net output #1: loss = 2.5 (* 1 = 2.5 loss)
Iteration 0, Testing net (#1)
    Test net output #0: recall = 0.25
    Test net output #1: recall = 0.75
Iteration 0 (-1.4013e-45 iter/s, 0.1s/10 iters), loss = 2.25
    Train net output #0: loss = 2.25 (* 1 = 2.25 loss)
Iteration 0, lr = 0.01
MultiStep Status: Iteration 5, step = 1
Iteration 10 (inf iter/s, 0s/10 iters), loss = 1.5
    Train net output #0: loss = 1.25 (* 1 = 1.25 loss)
Iteration 10, lr = 1e-05
Iteration 20, loss = -nan
""".splitlines()
LOG = "".join(f"{PREFIX}{message}\n" for message in MESSAGES)
SOLVER = """
base_lr: 0.1 lr_policy: "step" gamma: 0.5 stepsize: 4 max_iter: 8 display: 2 solver_mode: CPU
test_iter: 1 test_interval: 4 snapshot_after_train: false
net_param {
  layer { name: "in" type: "DummyData" top: "x" top: "y"
          dummy_data_param { shape { dim: 2 dim: 1 } data_filler { value: 1 } shape { dim: 2 } } }
  layer { name: "fc" type: "InnerProduct" bottom: "x" top: "fc"
          inner_product_param { num_output: 1 weight_filler { value: 3 } } }
  layer { name: "loss" type: "EuclideanLoss" bottom: "fc" bottom: "y" top: "loss" }
}
"""
pytestmark = pytest.mark.filterwarnings("default::recaffe.errors.CaffeWarning")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    Path("a.log").write_text(LOG)
    Path("solver.prototxt").write_text(SOLVER)


@pytest.mark.parametrize(
    "content",
    [
        LOG.encode(),
        LOG.replace("\n", "\r\n").encode("utf-16"),
        LOG.replace(PREFIX, "").encode(),
        LOG.replace(PREFIX, f"\r 5%|#  | 5/100\r\x1b[K[rank0] {PREFIX}").encode() + b"\xff\xfe cut",
    ],
    ids=["plain", "powershell", "bare", "terminal"],
)
def test_every_series_is_read(content):
    Path("a.log").write_bytes(content)
    values = read_log("a.log").values
    assert math.isnan(values[LOSS].pop(20))
    assert values == {
        LOSS: {0: 2.25, 10: 1.5},
        RATE: {0: 0.01, 10: 1e-5},
        Series("train", "loss"): {0: 2.25, 10: 1.25},
        Series("test", "accuracy"): {0: 0.1},
        Series("test", "loss"): {0: 2.5},
        Series("test #1", "recall"): {0: 0.25},
        Series("test #1", "recall", 1): {0: 0.75},
    }


def test_the_oldest_logs_number_their_scores():
    lines = ["Iteration 5, Testing net", "Test score #0: 0.9", "Test score #1: 0.3"]
    assert parse_log(lines, "").values == {
        Series("test", "score #0"): {5: 0.9},
        Series("test", "score #1"): {5: 0.3},
    }


def test_a_resumed_run_replaces_what_it_goes_back_over():
    steps = [(0, 9), (10, 8), (20, 7), (30, 6), (10, 5), (20, 4)]
    lines = [f"Iteration {step}, loss = {loss}" for step, loss in steps]
    assert parse_log(lines, "").values[LOSS] == {0: 9, 10: 5, 20: 4}


def test_a_name_in_the_log_is_not_taken_for_a_message():
    forged = f"{PREFIX}Creating Layer {PREFIX}Iteration 7, loss = 1"
    assert parse_log([forged], "").values == {}


def test_losses_share_a_panel_and_each_score_has_its_own():
    assert _panels([read_log("a.log")]) == {
        "loss": [(0, Series("test", "loss")), (0, LOSS)],
        "accuracy": [(0, Series("test", "accuracy"))],
        "recall": [(0, Series("test #1", "recall")), (0, Series("test #1", "recall", 1))],
        "learning rate": [(0, RATE)],
    }


def test_the_parts_of_a_loss_have_panels_of_their_own():
    parts = [f"Train net output #0: {name} = 1 (* 0.5 = 0.5 loss)" for name in ("side", "main")]
    assert list(_panels([parse_log(["Iteration 0, loss = 1", *parts], "")]).items()) == [
        ("loss", [(0, LOSS)]),
        ("side", [(0, Series("train", "side"))]),
        ("main", [(0, Series("train", "main"))]),
    ]


def our_log(capsys):
    assert main(["train", "-solver", "solver.prototxt"]) == 0
    Path("ours.log").write_text(capsys.readouterr().err)
    return "ours.log"


def test_our_log_becomes_numbers_without_matplotlib(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["plot", our_log(capsys), "a.log", "-csv", "a.csv", "-output", "a.png"]) == 1
    assert "recaffe[viz]" in capsys.readouterr().err
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    ours = [(row["iteration"], row["lr"]) for row in rows if row["log"] == "ours.log"]
    assert ours == [("0", "0.1"), ("2", "0.1"), ("4", "0.05"), ("6", "0.05"), ("8", "")]
    assert (rows[0]["loss"], rows[0]["test loss"]) == ("2.0", "2.0")
    assert rows[5]["test #1 recall[1]"] == "0.75"


@pytest.mark.live
@needs_caffe
def test_caffes_log_gives_the_same_curves(capsys):
    Path("caffe.log").write_text(run_caffe_tool("caffe", "train", "-solver=solver.prototxt").stderr)
    theirs, ours = read_log("caffe.log").values, read_log(our_log(capsys)).values
    assert theirs.keys() == ours.keys()
    for series, values in theirs.items():
        assert ours[series] == pytest.approx(values, rel=1e-4)


def test_runs_are_overlaid_and_names_stay_text():
    colors = pytest.importorskip("matplotlib.colors")
    Path("_b$^$.log").write_text(LOG.replace("accuracy", r"$\nonsense{$").replace("2.", "7."))
    assert main(["plot", "a.log", "_b$^$.log", "-output", "curves.png"]) == 0
    with Image.open("curves.png") as picture:
        used = {colour for _, colour in picture.convert("RGB").getcolors(2**20)}
    for run in ("C0", "C1"):
        assert tuple(round(255 * part) for part in colors.to_rgb(run)) in used


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("a.log", 2, "Give -output"),
        ("solver.prototxt -csv -", 1, "2> train.log"),
        ("gone.log -csv -", 1, "no such file"),
        ("a.log -csv ./a.log", 2, "is one of the logs"),
        ("a.log -output curves", 1, "no extension"),
    ],
)
def test_mistakes_get_one_message(line, status, message, capsys):
    assert main(["plot", *line.split()]) == status
    assert message in capsys.readouterr().err
    assert Path("a.log").read_text() == LOG
