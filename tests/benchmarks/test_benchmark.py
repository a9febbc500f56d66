"""The benchmark compares like with like. Nothing here is timed."""

import json
import math
import os
import subprocess
import sys

import pytest
from support.peers import ROOT

# The numbers of learned weights that the nets' authors give, and Caffe's own files have.
WEIGHTS = {"lenet": 431_080, "caffenet": 60_965_224, "vgg16": 138_357_544}
MIXED_NET = """
input: "data" input_shape { dim: 1 dim: 3 dim: 14 dim: 12 }
layer { name: "a" type: "Convolution" bottom: "data" top: "a"
  convolution_param { num_output: 6 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 1 } }
layer { name: "norm" type: "BatchNorm" bottom: "a" top: "n" }
layer { name: "scale" type: "Scale" bottom: "n" top: "n" scale_param { bias_term: true } }
layer { name: "relu" type: "ReLU" bottom: "n" top: "n" }
layer { name: "b" type: "Convolution" bottom: "n" top: "b"
  convolution_param { num_output: 6 kernel_size: 3 pad: 1 group: 2 } }
layer { name: "sum" type: "Eltwise" bottom: "n" bottom: "b" top: "sum" }
layer { name: "lrn" type: "LRN" bottom: "sum" top: "lrn" lrn_param { alpha: 0.5 } }
layer { name: "max" type: "Pooling" bottom: "lrn" top: "max"
  pooling_param { kernel_size: 3 stride: 2 } }
layer { name: "mean" type: "Pooling" bottom: "sum" top: "mean"
  pooling_param { pool: AVE kernel_size: 3 stride: 2 } }
layer { name: "both" type: "Concat" bottom: "max" bottom: "mean" top: "both" }
layer { name: "fc" type: "InnerProduct" bottom: "both" top: "fc"
  inner_product_param { num_output: 4 } }
"""


@pytest.mark.parametrize("name", WEIGHTS)
def test_nets_have_their_published_size(name):
    from benchmarks.nets import train_net
    from recaffe.net import Network

    network = Network(train_net(name), 0, initialize=False)
    assert sum(math.prod(entry.blob.dims) for entry in network.learnable) == WEIGHTS[name]


def test_a_contestant_with_another_answer_is_left_out(tmp_path):
    from benchmarks.bench import Bench
    from benchmarks.files import NetFiles
    from benchmarks.race import Pace, race

    files, bench = NetFiles("lenet", tmp_path, batch=2), Bench({}, threads=1)
    job = {"solver": files.solver, "weights": files.weights, "batch": files.batch}
    blobs = {"right": "conv2", "also right": "conv2", "wrong": "ip2", "broken": "no such blob"}
    entries = {name: bench.ours("train", probe=blob, **job) for name, blob in blobs.items()}
    outcome = race(entries, Pace(rounds=1, seconds=0))
    assert list(outcome.seconds) == ["right", "also right"]
    assert "differs from right's" in outcome.failures["wrong"]
    assert "no such blob" in outcome.failures["broken"]


def test_no_two_pictures_have_one_size():
    from benchmarks.contestants.with_dnn import pictures

    shapes = [picture.shape for picture in pictures(3, 5, 9)]
    assert len(set(shapes)) == len(shapes) == 25
    assert shapes == [picture.shape for picture in pictures(3, 5, 9)] != sorted(shapes)


def test_a_baseline_does_our_jobs_with_its_own_code_and_kernels(tmp_path):
    from benchmarks.bench import Bench
    from benchmarks.files import NetFiles
    from benchmarks.peers import Peer
    from benchmarks.race import Pace, race

    (tmp_path / "caffe.py").write_text("raise SystemExit('the other checkout')")
    bench = Bench({"caffe": Peer(sys.executable, "1.0")}, threads=1, baseline=tmp_path)
    contestants = {
        "lean": lambda: bench.ours("infer", lean=True),
        "caffe": lambda: bench.peer("caffe", "with_pycaffe", "infer", dict),
    }
    entries = bench.entries(NetFiles("lenet", tmp_path), contestants)
    assert list(entries) == ["lean", "baseline lean", "caffe"]
    ours, theirs = entries["lean"], entries["baseline lean"]
    assert theirs.job == ours.job
    assert theirs.environment["CAFFE_CACHE_DIR"] != ours.environment.get("CAFFE_CACHE_DIR")
    assert "the other checkout" in race({"theirs": theirs}, Pace(1, 0)).failures["theirs"]


def test_each_figure_is_shown_over_the_baselines():
    from benchmarks.tables import format_results

    mib = 2**20
    figures = {"train": 30 * mib, "baseline train": 40 * mib, "lean": mib, "baseline lean": mib / 2}
    results = {"setting": {}, "sections": {"memory": {"lenet": figures}}, "notes": []}
    heading, _, row, _ = format_results(results).splitlines()[-4:]
    assert "train / baseline" in heading and "lean / baseline" in heading
    assert row.replace("|", " ").split()[1:] == ["30", "40", "0.75", "1", "0.5", "2.00"]


@pytest.mark.slow
def test_the_command_agrees_with_its_peers_on_any_net(tmp_path):
    for module in ("torch", "onnxruntime", "matplotlib"):
        pytest.importorskip(module)
    net, saved, chart = tmp_path / "net.prototxt", tmp_path / "saved.json", tmp_path / "chart.svg"
    net.write_text(MIXED_NET)
    flags = ["--nets", net, "--peers", "pytorch", "onnxruntime", "--quick", "--no-install"]
    flags += ["--sections", "train", "infer", "deploy", "batches"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", *flags, "--save", saved, "--chart", chart],
        cwd=ROOT,
        env=os.environ | {"CAFFE_PEERS_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert not [note for note in json.loads(saved.read_text())["notes"] if "left out" in note]
    assert "vs PyTorch" in done.stdout and "vs the fastest" in done.stdout
    assert "Solver step: mean" in chart.read_text()


@pytest.mark.slow
def test_the_sections_on_cores_report_inference_and_training(tmp_path):
    from benchmarks import cores
    from benchmarks.bench import Bench
    from benchmarks.files import NetFiles
    from benchmarks.tables import format_results

    files, bench = NetFiles("lenet", tmp_path), Bench({}, threads=2, rounds=1, quick=True)
    sections = {
        "many-cores": {"lenet": cores.many_cores(bench, files)},
        "oversubscription": {"lenet": cores.oversubscription(bench, files)},
    }
    assert bench.notes == []
    text = format_results({"setting": {}, "sections": sections, "notes": []})
    for words in ("A model", "Image, 16 workers", "Step, 64 workers", "Steps a second, two / one"):
        assert words in text
