"""The same scripts give the same results here and under Caffe 1.0's Python."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import pycaffe_scripts as scripts
from support.peers import needs_caffe, run_caffe_python

import caffe

RECORDED = Path(__file__).with_name("caffe_1_0_results.npz")
BVLC_CHECKOUT = os.environ.get("BVLC_CAFFE_CHECKOUT")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(path):
    with np.load(path) as file:
        return dict(file)


def assert_same(results, expected):
    assert sorted(results) == sorted(expected)
    for key, value in expected.items():
        if value.dtype.kind == "f":
            np.testing.assert_allclose(results[key], value, 1e-4, 1e-5, err_msg=key, strict=True)
        else:
            np.testing.assert_array_equal(results[key], value, err_msg=key, strict=True)


@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
@pytest.mark.parametrize("name", scripts.SCRIPTS)
def test_script_gives_the_recorded_results(name):
    expected = {key: value for key, value in load(RECORDED).items() if key.startswith(f"{name}/")}
    assert expected
    assert_same(scripts.results_of(name), expected)


def test_oversampled_prediction_is_the_mean_over_the_recorded_crops():
    scripts.small_net().save("w.caffemodel")
    classifier = caffe.Classifier(
        "deploy.prototxt", "w.caffemodel", (12, 10), scripts.noise(1, 3), 0.5, 3, (2, 1, 0)
    )
    scores = classifier.predict(scripts.noise(seed, 9 + seed, 15, 3) for seed in range(3))
    expected = load(RECORDED)["classifier_and_detector/ten crops"].mean(axis=1)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.live
@needs_caffe
def test_caffe_still_gives_the_recorded_results(tmp_path):
    run_caffe_python(Path(scripts.__file__), "results.npz", cwd=tmp_path)
    assert_same(load("results.npz"), load(RECORDED))


@pytest.mark.live
@pytest.mark.skipif(not BVLC_CHECKOUT, reason="set BVLC_CAFFE_CHECKOUT to a clone of BVLC/caffe")
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="they use methods that unittest has lost")
def test_bvlc_python_tests_pass_unchanged():
    pytest.importorskip("six")
    folder = Path(BVLC_CHECKOUT) / "python" / "caffe" / "test"
    command = [sys.executable, "-B", "-m", "unittest", "discover", "-s", folder]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-4000:]
    assert "skipped" not in result.stderr
