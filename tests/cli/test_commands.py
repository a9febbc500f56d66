"""The `caffe` program, and its commands train, test and device_query."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
from support.training import saved_weights, write_run

from recaffe import gpus
from recaffe.cli import main
from recaffe.cli.command import command_names, load_command
from recaffe.cli.flags import parse

TRAIN = ["train", "-solver", "solver.prototxt"]
pytestmark = pytest.mark.filterwarnings("default::recaffe.errors.CaffeWarning")


@pytest.fixture(autouse=True)
def in_a_scratch_folder_without_gpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    monkeypatch.setattr(gpus, "find_spec", lambda name: None)


@pytest.mark.parametrize("name", command_names())
def test_every_command_has_help_with_an_example_that_parses(name, capsys):
    assert main([name, "-help"]) == 0
    examples = capsys.readouterr().out.partition("Example:\n")[2].replace("\\\n", "").splitlines()
    own = [words for words in map(shlex.split, examples) if name in words[:2]]
    assert own
    command = load_command(name)
    for words in own:
        parse(words[words.index(name) + 1 :], command.flags, command.arguments)
    assert main(["--help"]) == 0
    assert re.search(rf"^  {name} +\w", capsys.readouterr().out, re.MULTILINE)


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out.startswith("caffe version 1.0.0")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "usage: caffe COMMAND"),
        ("trian", 2, "Unknown command 'trian'. Did you mean 'train'?"),
        ("train", 2, "-solver is required"),
        ("train -solver missing.prototxt", 1, "missing.prototxt: no such file"),
        ("train -solver solver.prototxt -snapshot a -weights b", 2, "not both"),
        ("train -solver solver.prototxt -weights gone.caffemodel", 1, "gone.caffemodel"),
        ("train -solver solver.prototxt -gpu 0", 1, "Cannot use GPU 0: GPUs need PyTorch"),
        ("train -solver solver.prototxt -gpu all", 1, "Cannot use -gpu all"),
        ("train -solver solver.prototxt -gpu first", 2, "device numbers"),
        ("train -solver net.prototxt", 1, "net.prototxt"),
        ("test -model net.prototxt", 2, "-weights is required"),
        ("device_query -gpu 0", 1, "Cannot use GPU 0"),
    ],
)
def test_a_mistake_gets_one_message(tmp_path, capsys, line, status, message):
    write_run(tmp_path)
    assert main(line.split()) == status
    assert message in capsys.readouterr().err


def test_train_then_test(tmp_path, capsys):
    write_run(tmp_path, noisy=False, max_iter=40, lr_policy='"fixed"', solver_mode="GPU")
    assert main(TRAIN) == 0
    output = capsys.readouterr().err
    assert len(re.findall(r"^W.*solver_mode: GPU.*Training on the CPU", output, re.MULTILINE)) == 1
    assert output.count("Optimization Done.") == 2

    weights = "--weights=snapshots/run_iter_40.caffemodel"
    assert main(["-model", "net.prototxt", "test", weights, "-iterations", "3"]) == 0
    texts = [line.partition("] ")[2] for line in capsys.readouterr().err.splitlines()]
    losses = [float(text.split()[-1]) for text in texts if re.match(r"Batch \d, loss = ", text)]
    assert len(losses) == 3
    assert float(texts[-3].removeprefix("Loss: ")) == pytest.approx(np.mean(losses), rel=1e-4)
    assert texts[-2] == "accuracy = 1"
    assert re.fullmatch(r"loss = (\S+) \(\* 1 = \1 loss\)", texts[-1])


def test_weights_start_a_new_run_and_snapshot_goes_on(tmp_path):
    write_run(tmp_path, snapshot=6)
    assert main(TRAIN) == 0
    final = saved_weights(tmp_path, 12)
    (tmp_path / "snapshots/run_iter_12.caffemodel").unlink()
    assert main([*TRAIN, "-snapshot", "snapshots/run_iter_6.solverstate"]) == 0
    np.testing.assert_array_equal(saved_weights(tmp_path, 12), final)
    write_run(tmp_path, max_iter=0, weights='"replaced.caffemodel"')
    assert main([*TRAIN, "-weights", "snapshots/run_iter_12.caffemodel"]) == 0
    np.testing.assert_array_equal(saved_weights(tmp_path, 0), final)


def test_level_and_stage_reach_the_train_net_even_before_the_command(tmp_path, capsys):
    write_run(tmp_path, max_iter=1, display=1, train_state="{ level: 3 }")
    with open("net.prototxt", "a") as net:
        net.write(
            """layer { name: "extra" type: "DummyData" top: "extra"
            include { stage: "test" min_level: 2 } dummy_data_param { shape { dim: 1 } } }"""
        )
    for flags, expected in [([], 1), (["-level", "1"], 0)]:
        assert main(["-stage", "test", *flags, *TRAIN]) == 0
        assert capsys.readouterr().err.count(": extra = 0") == expected


def test_glogs_settings_are_honoured(tmp_path, capsys, monkeypatch):
    write_run(tmp_path, max_iter=1)
    assert main([*TRAIN, "--log_dir=logs", "-alsologtostderr"]) == 0
    (copy,) = tmp_path.glob("logs/*")
    assert copy.read_text() == capsys.readouterr().err
    monkeypatch.setenv("GLOG_minloglevel", "2")
    assert main(TRAIN) == 0
    assert capsys.readouterr().err == ""


def test_debug_info_is_logged_on_displayed_steps_only(tmp_path, capsys):
    write_run(tmp_path, max_iter=3, display=2, debug_info="true", test_iter=None)
    assert main(TRAIN) == 0
    assert capsys.readouterr().err.count("[Forward] Layer conv, top blob conv data") == 2


def test_a_lean_run_names_the_blob_behind_a_nan(tmp_path, capsys):
    write_run(tmp_path, noisy=False, base_lr=1e30, test_iter=None)
    assert main(TRAIN) == 0
    (warning,) = re.findall(r"^W.*", capsys.readouterr().err, re.MULTILINE)
    assert "The loss is" in warning


def test_device_query_says_why_there_is_no_gpu(capsys):
    assert main(["device_query"]) == 0
    assert "No GPU: GPUs need PyTorch" in capsys.readouterr().err


def shown_in_a_terminal(words):
    if os.name == "nt":  # There is no pty, so a pipe claims to be one.
        script = "import sys, recaffe.cli; sys.stderr.isatty = lambda: True; recaffe.cli.main()"
        return subprocess.check_output(
            [sys.executable, "-c", script, *words], stderr=subprocess.STDOUT
        )
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    process = subprocess.Popen([sys.executable, "-m", "caffe", *words], stderr=terminal)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, pytest.raises((OSError, EOFError)):
        while chunk := file.read(4096):
            shown += chunk
        raise EOFError
    assert process.wait() == 0
    return shown


def test_a_terminal_gets_a_progress_bar_and_a_python_layer_runs(tmp_path):
    write_run(tmp_path, max_iter=2, display=1)
    (tmp_path / "answer.py").write_text(
        "import caffe\n"
        "class Answer(caffe.Layer):\n"
        "    def setup(self, bottom, top): pass\n"
        "    def reshape(self, bottom, top): top[0].reshape(1)\n"
        "    def forward(self, bottom, top): top[0].data[...] = 42\n"
    )
    with open("net.prototxt", "a") as net:
        net.write(
            """layer { name: "answer" type: "Python" top: "answer"
            python_param { module: "answer" layer: "Answer" } }"""
        )
    shown = shown_in_a_terminal(TRAIN)
    assert b"answer = 42" in shown
    assert re.search(rb"/2 \[.*<.*step.*loss \d", shown)
