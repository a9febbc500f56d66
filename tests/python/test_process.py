"""The package as a whole: what importing costs, threads and forks, and process-wide settings."""

import os
import subprocess
import sys
import time
from importlib.resources import files

import numpy as np
import pytest

import caffe
from caffe import layers as L
from recaffe import gpus
from recaffe.settings import settings

WORKERS = """
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import caffe
from caffe import layers as L

n = caffe.NetSpec()
n.data = L.Input(shape={"dim": [2, 8, 24, 24]})
n.conv = L.Convolution(n.data, num_output=32, kernel_size=3, weight_filler={"type": "msra"})
n.pool = L.Pooling(L.ReLU(n.conv, in_place=True), kernel_size=2, stride=2)
n.fc = L.InnerProduct(n.pool, num_output=8, weight_filler={"type": "xavier"})
parent = caffe.Net(n, caffe.TEST)
parent.save("w.caffemodel")
batches = np.random.default_rng(0).normal(size=(4, 20, 8, 24, 24))

def inherited(index):
    return parent.forward_all(data=batches[index])["fc"]

def own(index):
    net = caffe.Net(n, caffe.TEST, weights="w.caffemodel", lean=index == 0)
    if index > 1:
        net.share_with(parent)
    return net.forward_all(data=batches[index])["fc"]

# The threads come first, so that they also meet in whatever is done once.
with ThreadPoolExecutor(4) as threads:
    results = [list(threads.map(own, range(4)))]
expected = [inherited(index) for index in range(4)]
with multiprocessing.get_context("fork").Pool(2) as pool:
    results += [pool.map(inherited, range(4)), pool.map(own, range(4))]
results.append([inherited(index) for index in range(4)])
for result in results:
    np.testing.assert_allclose(result, expected, atol=1e-4)
print(len(results), "agree")
"""


def run(script, cwd=None, **variables):
    inherited = {name: value for name, value in os.environ.items() if "GLOG" not in name}
    command = [sys.executable, "-c", script]
    result = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    return result


def test_importing_every_name_brings_in_no_heavy_package():
    loaded = run("from caffe import *; import caffe.draw, sys; print(*sys.modules)").stdout.split()
    heavy = {"numba", "llvmlite", "torch", "h5py", "matplotlib", "onnx", "PIL", "lmdb", "pydot"}
    assert "caffe.io" in loaded and not heavy & set(loaded)


def test_the_package_offers_what_it_lists_and_nothing_else():
    assert all(hasattr(caffe, name) for name in caffe.__all__)
    offered = {name for name in dir(caffe) if not name.startswith("_")}
    assert offered - set(caffe.__all__) <= set(caffe._SUBMODULES)
    assert caffe._caffe.Net is caffe.pycaffe.Net is caffe.Net
    assert files("caffe").joinpath("py.typed").is_file()
    assert not hasattr(caffe, "set_phase_test")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_four_threads_and_a_forked_pool_get_the_right_answers(tmp_path):
    assert run(WORKERS, tmp_path, CAFFE_NUM_THREADS="2").stdout == "4 agree\n"


@pytest.mark.parametrize(
    ("call", "level", "shown"),
    [
        ("", "", False),
        ("", "0", True),
        ("caffe.init_log()", "", True),
        ("caffe.init_log()", "2", False),
        ("caffe.init_log(1)", "", False),
        ("caffe.init_log(0, True)", "2", True),
    ],
)
def test_the_log_is_quiet_until_asked_for(call, level, shown):
    script = f"import caffe\n{call}\ncaffe.log('one\\ntwo')"
    lines = run(script, GLOG_minloglevel=level).stderr.splitlines()
    assert [line.split("] ")[1] for line in lines] == (["one", "two"] if shown else [])


def test_a_seed_makes_fillers_repeatable(monkeypatch):
    def weights(seed):
        caffe.set_random_seed(seed)
        top = L.InnerProduct(
            L.Input(shape={"dim": [1, 3]}), num_output=2, weight_filler={"type": "gaussian"}
        )
        return caffe.Net(top, caffe.TEST).layers[1].blobs[0].data

    monkeypatch.setattr(settings, "seeds", None)
    assert np.array_equal(weights(3), weights(3)) and not np.array_equal(weights(3), weights(4))


def test_gpu_mode_without_a_gpu_is_an_error_and_leaves_the_mode(monkeypatch):
    monkeypatch.setattr(gpus, "gpu_devices", list)
    for call in (caffe.set_mode_gpu, lambda: caffe.set_device(0)):
        with pytest.raises(caffe.Error, match="GPU"):
            call()
    assert settings.backend is None


def test_the_timer_measures_from_start_to_stop(monkeypatch):
    monkeypatch.setattr(time, "perf_counter", iter([1.0, 1.25, 2.0, 4.0]).__next__)
    timer = caffe.Timer()
    readings = [timer.ms]
    timer.start()
    timer.start()
    timer.stop()
    readings += [timer.ms, timer.ms]
    timer.start()
    readings.append(timer.ms)
    monkeypatch.undo()
    assert readings == [0, 250, 250, 2000]
