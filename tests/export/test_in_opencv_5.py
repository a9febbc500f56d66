"""Exported files, run by OpenCV 5."""

import dataclasses
import pickle

import numpy as np
import pytest
from support import peers
from support.configurations import GENERATORS, configuration
from support.fork_cases import DETECTORS, DIFFERENTIABLE
from support.layers import assert_close, build
from support.opencv_nets import SSD, TWO_HEADS, write_net

import caffe
from recaffe.layer import registry

pytestmark = [pytest.mark.live, peers.needs_opencv5, pytest.mark.filterwarnings("ignore")]

#: For each job of a file's names, inputs and names to ask for, what `forward` gives.
SCRIPT = """
    import cv2, pickle
    results = []
    for files, inputs, names in pickle.load(open("jobs", "rb")):
        net = cv2.dnn.readNet(*files)
        for name, values in inputs.items():
            net.setInput(values, name)
        results.append([net.forward().copy(), *(net.forward(name).copy() for name in names)])
    pickle.dump(results, open("results", "wb"))
"""


@pytest.fixture(autouse=True)
def _here(monkeypatch, tmp_path):
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    monkeypatch.chdir(tmp_path)


def results_of(run, jobs, folder):
    (folder / "jobs").write_bytes(pickle.dumps(jobs))
    run(SCRIPT, cwd=folder)
    return pickle.loads((folder / "results").read_bytes())


@peers.needs_opencv4
def test_one_script_gets_what_it_got_from_opencv_4(tmp_path):
    rng, old, new = np.random.default_rng(0), [], []
    nets = {"ssd": SSD, "blind": SSD.replace("0.8 }", "2 }"), "heads": TWO_HEADS}
    nets["quiet"] = TWO_HEADS + 'layer { name: "end" type: "Silence" bottom: "prob" }'
    for name, text in nets.items():
        files = [str(path) for path in write_net(tmp_path, name, text)]
        caffe.export_onnx(*files, f"{name}.onnx", target="opencv")
        names = ["boxes", "softmax", "relu"] if "softmax" in text else ["detect", "prob"]
        for shape in ((1, 3, 32, 32), (3, 3, 20, 44)):
            inputs = {"data": rng.standard_normal(shape).astype(np.float32)}
            old.append((files, inputs, names))
            new.append(([f"{name}.onnx"], inputs, names))
    before = results_of(peers.run_opencv4_python, old, tmp_path)
    after = results_of(peers.run_opencv5_python, new, tmp_path)
    for job, theirs, ours in zip(new, before, after, strict=True):
        for expected, found in zip(theirs, ours, strict=True):
            assert_close(found, expected, what=job[0])


def test_every_layer(tmp_path):
    cases = {name: configuration(name, 0) for name in GENERATORS} | DETECTORS | DIFFERENTIABLE
    jobs, expected = [], {}
    for name, case in cases.items():
        kind = name.partition("/")[0]
        inputs = {key: np.array(values, np.float32) for key, values in case.inputs.items()}
        is_scalar = any(values.ndim == 0 for values in inputs.values())
        if registry[kind].is_loss or kind in ("Accuracy", "Parameter") or is_scalar:
            continue
        case = dataclasses.replace(case, phase=caffe.TEST)
        build(case).save("weights")
        net = caffe.dnn.readNetFromCaffe(case.text.encode(), "weights")
        for key, values in inputs.items():
            net.setInput(values, key)
        expected[name] = net.forward()
        report = caffe.export_onnx(net, None, f"{len(jobs)}.onnx", target="opencv")
        jobs.append(([report.path], {key: inputs[key] for key in report.inputs}, []))
    results = results_of(peers.run_opencv5_python, jobs, tmp_path)
    for (name, values), (found,) in zip(expected.items(), results, strict=True):
        assert_close(np.squeeze(found), np.squeeze(values), what=name, floor=1e-2)
