"""Mistakes that Caffe answers with silence or an abort, through the library and the command."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest

import caffe
from recaffe.cli import main
from recaffe.gpus import gpu_devices

NET = """\
layer { name: "data" type: "DummyData" top: "x" top: "label" dummy_data_param {
  shape { dim: 4 dim: 3 } shape { dim: 4 } data_filler { value: 1 } data_filler { value: 1 } } }
layer { name: "hidden" type: "InnerProduct" bottom: "x" top: "features"
  inner_product_param { num_output: 5 weight_filler { type: "xavier" } } }
layer { name: "scores" type: "InnerProduct" bottom: "features" top: "y"
  inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" }
"""
SOLVER = 'net: "net.prototxt" base_lr: 0.1 lr_policy: "fixed" max_iter: 4 random_seed: 1\n'
TEST = ["test", "-model", "net.prototxt", "-weights", "good.caffemodel", "-iterations", "2"]
TRAIN = ["train", "-solver", "solver.prototxt"]

without_gpu = pytest.mark.skipif("gpu_devices()", reason="this machine has a GPU")


@pytest.fixture(autouse=True)
def sound_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.prototxt").write_text(NET)
    Path("solver.prototxt").write_text(SOLVER)
    caffe.Net("net.prototxt", caffe.TEST).save("good.caffemodel")


def edit(*replacements, name="net.prototxt"):
    text = Path(name).read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text)


def score(model="net.prototxt", weights="good.caffemodel"):
    net = caffe.Net(model, caffe.TEST, weights=weights)
    net.forward()
    net.forward()


def train():
    caffe.get_solver("solver.prototxt").solve()


def assert_refused(capsys, call, words, *patterns):
    """The library raises, and the command prints the same short message and fails."""
    with pytest.raises(caffe.Error) as caught:
        call()
    assert main(words) == 1
    printed = capsys.readouterr().err
    assert "Traceback" not in printed and printed.count(": error: ") == 1
    message = printed.partition(": error: ")[2]
    assert len(message.splitlines()) <= 8
    for pattern in patterns:
        assert re.search(pattern, str(caught.value)), str(caught.value)
        assert re.search(pattern, message), message


def assert_one_warning(capsys, call, words, pattern):
    """Under Python's default filter, and in the command's log."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        call()
    (warning,) = caught
    assert warning.category is caffe.CaffeWarning
    assert re.search(pattern, str(warning.message)), warning.message
    if words:
        with warnings.catch_warnings():
            warnings.simplefilter("default")
            assert main(words) == 0
        (line,) = re.findall("^W.*", capsys.readouterr().err, re.MULTILINE)
        assert re.search(pattern, line), line


def test_a_misspelt_bottom(capsys):
    edit(('bottom: "features"', 'bottom: "feature"'))
    patterns = [r"net.prototxt:5: layer 'scores'", "'feature'", r"Did you mean 'features'\?"]
    assert_refused(capsys, score, TEST, *patterns)


@pytest.mark.parametrize(("rule", "word"), [("phase: TRAIN", "TRAIN"), ('stage: "big"', "big")])
def test_a_bottom_whose_producer_was_filtered_out(rule, word, capsys):
    edit(('top: "features"', f'top: "features" include {{ {rule} }}'))
    assert_refused(capsys, score, TEST, ":5: layer 'scores'", f"'hidden'.*filtered out.*{word}")


def test_unknown_types_and_fields(capsys):
    edit(("DummyData", "DumyData"), ("num_output: 2", "num_outputs: 2"), ("WithLoss", "Loss"))
    patterns = [":1: .*'DummyData'", ":6: .*Did you mean 'num_output'", ":7: .*'SoftmaxWithLoss'"]
    assert_refused(capsys, score, TEST, *patterns)


def test_weights_of_other_shapes(capsys):
    edit(("num_output: 5", "num_output: 6"))
    patterns = [r"'hidden'.*\(6, 3\).*\(5, 3\)", r"\(6,\).*\(5,\)", r"'scores'.*\(2, 6\).*\(2, 5\)"]
    assert_refused(capsys, score, TEST, *patterns)


def test_weights_that_do_not_all_fit_change_nothing():
    edit(("num_output: 2", "num_output: 3"))
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.params["hidden"][0].data[...] = 7
    with pytest.raises(caffe.Error, match="none were loaded"):
        net.copy_from("good.caffemodel")
    np.testing.assert_array_equal(net.params["hidden"][0].data, 7)


def test_weights_for_only_some_layers(capsys):
    edit(('name: "scores"', 'name: "new"'))
    assert_one_warning(capsys, score, TEST, "no weights for layer 'new'")


def test_weights_for_no_layer(capsys):
    edit(('name: "scores"', 'name: "b"'), ('name: "hidden"', 'name: "a"'))
    assert_refused(capsys, score, TEST, "none of the net's layers", "'hidden', 'scores'")


@pytest.mark.parametrize(
    ("content", "pattern"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (b"<!doctype html><html>", "is an HTML"),
        (None, "is cut off"),
        (b"\x08\x04\x12\x01w", "is a solverstate"),
    ],
    ids=["lfs", "html", "cut off", "solverstate"],
)
def test_weights_that_are_something_else(content, pattern, capsys):
    path = Path("good.caffemodel")
    path.write_bytes(content or path.read_bytes()[:-7])
    assert_refused(capsys, score, TEST, f"good.caffemodel {pattern}")


def test_swapped_arguments(capsys):
    words = ["test", "-model", "good.caffemodel", "-weights", "net.prototxt"]
    assert_refused(capsys, lambda: score("good.caffemodel", "net.prototxt"), words, "swapped")


def test_a_label_out_of_range(capsys):
    edit(("value: 1 } } }", "value: 255 } } }"))
    assert_refused(capsys, train, TRAIN, ":7: layer 'loss'", "255", "0 to 1", "ignore_label")


@pytest.mark.parametrize(
    ("value", "pattern"),
    [
        ("nan", "The loss is NaN at iteration 0. The first non-finite .*blob 'x'"),
        ("inf", "The loss is .* at iteration 0. The first non-finite .*blob 'x'"),
    ],
)
def test_a_loss_that_is_not_finite(value, pattern, capsys):
    edit(("value: 1 } data", f"value: {value} }} data"))
    assert_one_warning(capsys, train, TRAIN, pattern)


def test_a_loss_stuck_at_the_clamp(capsys):
    wrong = 'layer { name: "b" type: "Bias" bottom: "y" top: "y" blobs { data: [1e4, -1e4] } }\n'
    edit(('layer { name: "loss"', wrong + 'layer { name: "loss"'))
    assert_one_warning(capsys, train, TRAIN, "The loss is 87.3365")


def test_training_from_zeros(capsys):
    edit(('weight_filler { type: "xavier" }', ""))
    assert_one_warning(capsys, train, TRAIN, "all-zero weights in layers 'hidden', 'scores'")


def test_empty_batch_norm_statistics(capsys):
    norms = [f'layer {{ name: "{n}" type: "BatchNorm" bottom: "y" top: "y" }}\n' for n in "ab"]
    edit(('layer { name: "loss"', "".join(norms) + 'layer { name: "loss"'))
    caffe.Net("net.prototxt", caffe.TEST).save("good.caffemodel")
    assert_one_warning(capsys, score, TEST, "BatchNorm.*empty statistics")


def test_a_backward_that_does_nothing(capsys):
    edit(('"SoftmaxWithLoss"', '"Accuracy"'))
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.forward()
    assert_one_warning(capsys, lambda: (net.backward(), net.backward()), None, "force_backward")


def test_an_adam_file_opened_with_sgd_solver(capsys):
    Path("solver.prototxt").write_text(SOLVER + 'type: "Adam"')
    assert_one_warning(capsys, lambda: caffe.SGDSolver("solver.prototxt"), None, "get_solver")


def test_a_relative_path(tmp_path, monkeypatch, capsys):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    solver = str(tmp_path / "solver.prototxt")
    assert "hidden" in caffe.get_solver(solver).net.params
    Path("net.prototxt").write_text(NET.replace("hidden", "nearer"))
    assert "nearer" in caffe.get_solver(solver).net.params

    edit(("net.prototxt", "gone"), name=solver)
    places = [re.escape(str(folder / "gone")) for folder in (Path.cwd(), tmp_path)]
    assert_refused(capsys, lambda: caffe.get_solver(solver), ["train", "-solver", solver], *places)


def test_a_missing_snapshot_folder_is_made_before_the_first_step():
    Path("solver.prototxt").write_text(SOLVER + 'snapshot_prefix: "new/deep/run"')
    solver = caffe.get_solver("solver.prototxt")
    existed = []
    solver.add_callback(lambda: existed.append(Path("new/deep").is_dir()), lambda: None)
    solver.solve()
    assert all(existed) and Path("new/deep/run_iter_4.caffemodel").exists()


def test_an_impossible_snapshot_folder_is_refused_before_the_first_step(capsys):
    edit(("value: 1 } } }", "value: 255 } } }"))  # A step would fail with another message.
    Path("solver.prototxt").write_text(SOLVER + 'snapshot_prefix: "net.prototxt/run"')
    assert_refused(capsys, train, TRAIN, "Cannot write snapshots", "snapshot_prefix")


@without_gpu
def test_gpu_mode_in_a_solver_file_falls_back_to_the_cpu(capsys):
    Path("solver.prototxt").write_text(SOLVER + "solver_mode: GPU")
    assert main(TRAIN) == 0
    printed = capsys.readouterr().err
    assert len(re.findall("^W.*GPU.*on the CPU", printed, re.MULTILINE)) == 1
    assert "Optimization Done" in printed


@without_gpu
def test_asking_for_a_gpu_outright_is_an_error(capsys):
    assert not gpu_devices()
    assert_refused(capsys, caffe.set_mode_gpu, [*TRAIN, "-gpu", "0"], "Cannot use GPU 0")


def test_a_net_too_big_for_memory(capsys):
    layer = 'layer { name: "%d" type: "TanH" bottom: "x%d" top: "x%d" }\n'
    first = 'layer { type: "DummyData" top: "x0" loss_weight: 1 dummy_data_param { shape { %s } } }'
    layers = [layer % (index, index, index + 1) for index in range(4000)]
    # Backward needs every top, so that not even a lean net fits in any machine.
    text = "force_backward: true\n" + first % "dim: 2000000000" + "".join(layers)
    Path("net.prototxt").write_text(text)
    patterns = [r"needs [\d,.]+ GiB", r"largest blobs", r"\(2000000000,\): 7.5 GiB"]
    assert_refused(capsys, lambda: caffe.Net("net.prototxt", caffe.TEST), TRAIN, *patterns)
