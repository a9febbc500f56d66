"""The example that fine-tunes an imported net, on a small one."""

import runpy
import sys

import numpy as np
import onnx
import pytest
from PIL import Image
from support.onnx_models import model
from support.peers import ROOT

import caffe


@pytest.mark.filterwarnings("ignore::caffe.CaffeWarning")
def test_it_learns_and_writes_a_net_for_caffes_pictures(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, colour in {"blue": (0, 0, 150), "dark red": (150, 0, 0)}.items():
        (folder := tmp_path / "pictures" / name).mkdir(parents=True)
        for index in range(10):
            pixels = rng.integers(100, size=(9, 11, 3)) + colour
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    body = """a = Conv(x, w(8,3,3,3)); b = BatchNormalization(a, p(8), w(8), w(8), p(8));
        c = Relu(b); d = GlobalAveragePool(c); e = Flatten(d); y = Gemm(e, w(8,5), w(5))"""
    onnx.save(model("x[1,3,20,20]", body), "net.onnx")
    flags = ["--onnx", "net.onnx", "--size", "8", "--batch", "8", "--steps", "100"]
    monkeypatch.setattr(sys, "argv", ["example", "pictures", *flags])
    runpy.run_path(str(ROOT / "examples/imported/fine_tune_resnet18.py"), run_name="__main__")
    assert "accuracy: 1.000" in capsys.readouterr().out

    net = caffe.Net("tuned.prototxt", caffe.TEST, weights="tuned.caffemodel")
    net.blobs["picture"].data[...] = np.reshape([50, 50, 200], (3, 1, 1))
    results = net.forward(blobs=["x"])
    assert results["scores"].argmax() == 1
    rgb = (np.array([200, 50, 50]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(results["x"][0, :, 0, 0], rgb, rtol=1e-5)
