"""Solvers, their files and their logs, against what Caffe 1.0 gave (`tools/record_solvers.py`)."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import solver_cases as cases
from support.peers import needs_caffe, run_caffe_python, run_caffe_tool
from support.training import write_run

import caffe
from recaffe import log
from recaffe.cli import main
from recaffe.formats.solver_state import read_state

RECORDED = np.load(Path(__file__).with_name("caffe_1_0.npz"))
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"


def assert_close(actual, expected):
    """Within 1e-4 of the largest value, row by row."""
    for ours, theirs in zip(np.atleast_2d(actual), np.atleast_2d(expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize("variant", cases.VARIANTS)
@pytest.mark.parametrize("rule", cases.RULES)
def test_weights_and_last_step_after_a_dozen_steps(tmp_path, rule, variant):
    solver = cases.make_solver(caffe, str(tmp_path), rule, variant)
    solver.step(cases.STEPS)
    assert_close(cases.outcome(solver), RECORDED[f"{rule}/{variant}"])


def write_caffes_snapshot(folder, rule):
    folder.mkdir()
    for kind in ("caffemodel", "solverstate"):
        RECORDED[f"{rule}/{kind}"].tofile(folder / f"run_iter_{cases.HALF}.{kind}")
    return folder / f"run_iter_{cases.HALF}.solverstate"


@pytest.mark.parametrize("rule", cases.RULES)
def test_we_resume_caffes_snapshot(tmp_path, rule):
    solver = cases.make_solver(caffe, str(tmp_path), rule, "multistep")
    solver.restore(write_caffes_snapshot(tmp_path / "theirs", rule))
    solver.step(cases.STEPS - cases.HALF)
    assert_close(cases.outcome(solver), RECORDED[f"{rule}/multistep"])


@pytest.mark.parametrize("rule", cases.RULES)
def test_our_solverstate_holds_what_caffes_does(tmp_path, rule):
    solver = cases.make_solver(caffe, str(tmp_path), rule, "multistep")
    solver.step(cases.HALF)
    solver.snapshot()
    ours = read_state(tmp_path / f"run_iter_{cases.HALF}.solverstate")
    theirs = read_state(write_caffes_snapshot(tmp_path / "theirs", rule))
    assert (ours.iter, ours.current_step) == (theirs.iter, theirs.current_step)
    for our_array, their_array in zip(ours.history, theirs.history, strict=True):
        assert our_array.shape == their_array.shape
        assert_close(our_array.ravel(), their_array.ravel())


def test_the_log_has_caffes_lines_in_caffes_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with log.shown(log.INFO):
        cases.make_solver(caffe, ".", "SGD", "multistep", cases.LOGGED).solve()
    output = capsys.readouterr().err
    for line in output.splitlines():
        assert re.match(r"I\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \w+\.py:\d+\] ", line)
    ours, theirs = (
        re.sub(rf"\({NUMBER} iter/s, {NUMBER}s/", "(speed/", text)
        for text in ("\n".join(cases.log_texts(output)), str(RECORDED["log"]))
    )
    assert re.sub(NUMBER, "#", ours) == re.sub(NUMBER, "#", theirs)
    our_numbers, their_numbers = (np.float64(re.findall(NUMBER, text)) for text in (ours, theirs))
    np.testing.assert_allclose(our_numbers, their_numbers, rtol=1e-4, atol=1e-5)


@pytest.mark.live
@needs_caffe
@pytest.mark.parametrize(("rule", "suffix"), [("Adam", ""), ("SGD", ""), ("AdaDelta", ".h5")])
def test_snapshots_pass_both_ways(tmp_path, monkeypatch, rule, suffix):
    """We take steps 0 to 3, Caffe 4 to 7, and we the rest."""
    monkeypatch.chdir(tmp_path)
    extra = "snapshot_format: HDF5" if suffix else ""
    solver = cases.make_solver(caffe, ".", rule, "multistep", extra)
    solver.step(4)
    solver.snapshot()
    run_caffe_python(
        f"""
        import sys
        sys.dont_write_bytecode = True
        sys.path.insert(0, {str(Path(cases.__file__).parent)!r})
        import caffe, solver_cases
        solver = solver_cases.make_solver(caffe, ".", {rule!r}, "multistep", {extra!r})
        solver.restore("run_iter_4.solverstate{suffix}")
        solver.step(4)
        solver.snapshot()
        """
    )
    solver = cases.make_solver(caffe, ".", rule, "multistep", extra)
    solver.restore(f"run_iter_8.solverstate{suffix}")
    solver.step(4)
    assert_close(cases.outcome(solver), RECORDED[f"{rule}/multistep"])


@pytest.mark.live
@needs_caffe
def test_caffe_scores_our_model_as_we_do(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "-solver", str(write_run(tmp_path, noisy=False))]) == 0
    flags = ["-model", "net.prototxt", "-weights", "snapshots/run_iter_12.caffemodel"]
    theirs = run_caffe_tool("caffe", "test", *flags).stderr
    capsys.readouterr()
    assert main(["test", *flags]) == 0
    pattern = rf"\] ((?:Batch \d+, )?(?:Loss:|loss =|accuracy =)) ({NUMBER})"
    our_lines, their_lines = (
        re.findall(pattern, text) for text in (capsys.readouterr().err, theirs)
    )
    assert [label for label, _ in our_lines] == [label for label, _ in their_lines]
    assert_close(*([float(value) for _, value in lines] for lines in (our_lines, their_lines)))
