"""`caffe example segnet`, from the command to an exported model."""

import re

import numpy as np
import pytest
from PIL import Image

import caffe
from recaffe.cli import main
from recaffe.example import segnet


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "segnet"


def test_the_files_fit_each_other(folder, monkeypatch):
    monkeypatch.setattr(segnet, "_SETS", {"train": ("train", 20), "test": ("t10k", 2)})
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    for _ in range(2):
        assert main(["example", "segnet", "segnet"]) == 0
    solver = caffe.get_solver(str(folder / "solver.prototxt"))
    solver.net.forward()
    data, labels = (solver.net.blobs[name].data for name in ("data", "label"))
    assert labels.max() == len(segnet.CLASSES) - 1
    assert (data.max(axis=1, keepdims=True) < 100 / 255)[labels == 0].all()
    solver.net.save("start.caffemodel")
    deployed = caffe.Net(str(folder / "deploy.prototxt"), "start.caffemodel", caffe.TEST)
    assert list(deployed.params) == list(solver.net.params)


@pytest.mark.slow
def test_it_learns_to_outline_clothes(folder, capfd, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    monkeypatch.setattr(segnet, "_SETS", {"train": ("train", 500), "test": ("t10k", 50)})
    assert main(["example", "segnet", "segnet"]) == 0
    solver = folder / "solver.prototxt"
    solver.write_text(solver.read_text().replace("2000", "500"))
    assert main(["train", "-solver", str(solver)]) == 0
    assert float(re.findall(r"mean_iou = (\S+)", capfd.readouterr().err)[-1]) > 0.65

    files = str(folder / "deploy.prototxt"), str(folder / "solver_iter_500.caffemodel")
    picture = np.asarray(Image.open(folder / "test/0000.png"), np.float32)
    data = (picture[..., ::-1].transpose(2, 0, 1)[None] / 255).copy()
    net = caffe.dnn.readNetFromCaffe(*files)
    net.setInput(data)
    probabilities = net.forward()
    assert np.mean(probabilities[0].argmax(0) == Image.open(folder / "test_labels/0000.png")) > 0.85
    caffe.export_onnx(*files, "segnet.onnx")
    (exported,) = onnxruntime.InferenceSession("segnet.onnx").run(None, {"data": data})
    assert np.mean(exported.argmax(1) == probabilities.argmax(1)) > 0.995
