"""Detectors trained from start to end: `caffe example ssd`, and the published MobileNet-SSD."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import detection_sets as sets
from support.peers import ZOO, needs_zoo

import caffe
from recaffe.cli import main
from recaffe.example import ssd
from recaffe.example.ssd.pictures import showpiece


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_example_is_whole_and_never_undoes_an_edit(monkeypatch, capsys):
    monkeypatch.setattr(ssd, "_TRAIN_COUNT", 5)
    monkeypatch.setattr(ssd, "_TEST_COUNT", 50)
    assert main(["example", "ssd", "ssd"]) == main(["example", "ssd", "ssd"]) == 0
    solver = caffe.get_solver("ssd/solver.prototxt")
    deploy = caffe.Net("ssd/deploy.prototxt", caffe.TEST)
    assert solver.test_nets[0].outputs == ["detection_eval"]
    assert list(deploy.params) == list(solver.net.params)
    Path("ssd/solver.prototxt").write_text("mine")
    assert main(["example", "ssd", "ssd"]) == 1
    assert "solver.prototxt exists and differs" in capsys.readouterr().err


@pytest.mark.slow
def test_the_example_learns_and_finds_boxes(capsys):
    runtime = pytest.importorskip("onnxruntime")
    assert main(["example", "ssd", "."]) == 0
    solver = Path("solver.prototxt")
    solver.write_text(solver.read_text().replace("max_iter: 1000", "max_iter: 250"))
    assert main(["train", "-solver", "solver.prototxt"]) == 0
    log = capsys.readouterr().err
    scores = re.findall(r"detection_eval = (\S+)", log)
    assert len(scores) == 2 and float(scores[-1]) > 0.8
    Path("train.log").write_text(log)
    assert main(["plot", "train.log", "-csv", "curves.csv"]) == 0
    assert scores[-1] in Path("curves.csv").read_text()

    files = "deploy.prototxt", "solver_iter_250.caffemodel"
    assert main(["export", "-model", files[0], "-weights", files[1], "-output", "ssd.onnx"]) == 0
    bgr = np.asarray(Image.open("picture.png"))[..., ::-1]
    blob = caffe.dnn.blobFromImage(bgr, 1 / 64, (96, 96), (64, 64, 64))
    net = caffe.dnn.readNetFromCaffe(*files)
    net.setInput(blob)
    boxes = showpiece()[1]
    for rows in net.forward(), runtime.InferenceSession("ssd.onnx").run(None, {"data": blob})[0]:
        for label, corners, _ in boxes:
            found = rows[0, 0][rows[0, 0, :, 1] == label]
            assert (abs(found[:, 3:] - corners) < 0.06).all(axis=1).any()


@pytest.mark.slow
@needs_zoo
def test_mobilenet_ssd_trains_from_our_database_and_resumes_exactly(tmp_path):
    sets.write_detection_set(tmp_path)
    assert main(["convert_annoset", *sets.CONVERSIONS["xml"].split(), "trainval_lmdb"]) == 0
    text = (ZOO / "mobilenet_ssd/train.prototxt").read_text()
    changes = {"num_output": {63: 12, 126: 24}, "num_classes": {21: 4}, "batch_size": {24: 3}}
    for field, values in changes.items():
        for old, new in values.items():
            text = text.replace(f"{field}: {old}\n", f"{field}: {new}\n")
    Path("train.prototxt").write_text(text)
    Path("solver.prototxt").write_text(
        'net: "train.prototxt" type: "RMSProp" base_lr: 5e-4 lr_policy: "fixed" random_seed: 1'
    )
    solver = caffe.get_solver("solver.prototxt")
    losses = []
    for step in range(8):
        if step == 6:
            solver.snapshot()
        solver.step(1)
        losses.append(float(solver.net.blobs["mbox_loss"].data))
    assert np.isfinite(losses).all() and min(losses[-3:]) < 0.8 * losses[0]
    resumed = caffe.get_solver("solver.prototxt")
    resumed.restore("solver_iter_6.solverstate")
    resumed.step(2)
    for name, blobs in solver.net.params.items():
        np.testing.assert_array_equal(resumed.net.params[name][0].data, blobs[0].data)
