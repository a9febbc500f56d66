"""`caffe finetune` and `caffe classify`, on nets and folders as people have them."""

import csv
import io
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from support.layers import layer_text

import caffe
from recaffe.cli import main
from recaffe.data.preprocessor import Preprocessor
from recaffe.formats.definitions import load_net, load_solver
from recaffe.solvers.solver import training_of

pytestmark = pytest.mark.filterwarnings("default::recaffe.errors.CaffeWarning")

#: Each class is a colour, and also a shade of gray.
# Windows allows no angle brackets in a name.
MARKUP = "a &amp; b & c" if os.name == "nt" else "a <b> & c"
COLOURS = {"=1+1": (250, 200, 200), MARKUP: (20, 20, 120), "猫 é": (30, 200, 30)}
FILLER = 'weight_filler { type: "msra" }'
FINETUNE = ["finetune", "-model", "old.prototxt", "-weights", "old.caffemodel", "-data", "my data"]
FINETUNE += ["-mean_value", "128", "-scale", "1/64"]


def layer(name, type, bottom, fields="", top=None):
    return layer_text(name, type, [bottom], [top or name], fields)


def conv(name, bottom, outputs, kernel=1):
    fields = f"convolution_param {{ num_output: {outputs} kernel_size: {kernel} {FILLER} }}"
    return layer(name, "Convolution", bottom, fields)


def linear(name, bottom, outputs=7):
    fields = f"inner_product_param {{ num_output: {outputs} {FILLER} }}"
    return layer(name, "InnerProduct", bottom, fields)


def pool(name, bottom):
    return layer(name, "Pooling", bottom, "pooling_param { pool: AVE global_pooling: true }")


def body(shape=(10, 3, 8, 8)):
    text = f'input: "data" input_shape {{ dim: {list(shape)} }}' + conv("conv", "data", 8, 3)
    text += layer(
        "norm", "BatchNorm", "conv", "batch_norm_param { use_global_stats: true }", "conv"
    )
    return text + layer("relu", "ReLU", "conv", top="conv")


PLAIN = body() + pool("pool", "conv") + linear("fc", "pool") + layer("prob", "Softmax", "fc")
NETS = {
    "as SqueezeNet": body((10, 3, 8, 10))
    + layer("drop", "Dropout", "conv", top="conv")
    + conv("conv10", "conv", 7)
    + layer("relu10", "ReLU", "conv10", top="conv10")
    + pool("pool10", "conv10")
    + layer("prob", "Softmax", "pool10"),
    "as MobileNet, gray": body((1, 1, 8, 8)) + pool("pool", "conv") + conv("fc7", "pool", 7),
    "with a side branch and a fixed batch": body()
    + linear("side", "conv")
    + pool("label", "conv")
    + layer("loss", "Reshape", "label", "reshape_param { shape { dim: [10, -1] } }")
    + linear("classifier", "loss"),
    "as imported, with a pooling that only gives a size": body()
    + layer("size", "Pooling", "conv", "pooling_param { kernel_size: 2 }")
    + layer_text("crop", "Crop", ["conv", "size"], ["crop"], "")
    + pool("pool", "crop")
    + linear("fc", "pool"),
    "V1": f"""input: "data" input_dim: 1 input_dim: 3 input_dim: 8 input_dim: 8
        layers {{ name: "conv" type: CONVOLUTION bottom: "data" top: "conv" blobs_lr: 1 blobs_lr: 2
                  convolution_param {{ num_output: 4 kernel_size: 3 {FILLER} }} }}
        layers {{ name: "fc" type: INNER_PRODUCT bottom: "conv" top: "fc"
                  inner_product_param {{ num_output: 7 {FILLER} }} }}
        layers {{ name: "prob" type: SOFTMAX bottom: "fc" top: "prob" }}""",
}


def write_model(text):
    Path("old.prototxt").write_text(text, encoding="utf-8")
    caffe.set_random_seed(1)
    net = caffe.Net("old.prototxt", caffe.TEST)
    if "norm" in net.params:  # As after a long run of Caffe's: a mean of 0.5 and a variance of 2.
        for blob, value in zip(net.params["norm"], (500, 2000, 1000), strict=True):
            blob.data[...] = value
    net.save("old.caffemodel")
    return net


def write_pictures(root, count):
    rng = np.random.default_rng(count)
    for name, colour in COLOURS.items():
        (root / name).mkdir(parents=True)
        for index in range(count):
            pixels = rng.normal(colour, 20, (*rng.integers(5, 30, 2), 3)).clip(0, 255)
            file = root / name / f"my {index} ü.{('png', 'JPG', 'bmp')[index % 3]}"
            Image.fromarray(pixels.astype(np.uint8)).save(file)


def listed(name):
    lines = Path("finetuned", name).read_text(encoding="utf-8").splitlines()
    return [(Path(line.rpartition(" ")[0]), int(line.rpartition(" ")[2])) for line in lines]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    monkeypatch.setenv("CAFFE_BACKEND", "reference")
    write_pictures(tmp_path / "my data", 10)
    write_model(PLAIN)
    return tmp_path / "my data"


def test_from_an_untidy_folder_to_a_model_that_classifies(data, capsys):
    cats = data / "猫 é"
    (cats / "cut.png").write_bytes((cats / "my 0 ü.png").read_bytes()[:60])
    for name in (cats / "notes.txt", cats / "._my 0 ü.png", data / "README"):
        name.write_bytes(b"text")
    (data / "empty").mkdir()
    (data / "rare" / "deeper").mkdir(parents=True)
    Image.new("P", (3, 40)).save(data / "rare" / "deeper" / "only.gif")
    assert main([*FINETUNE, "-epochs", "20", "-lr", "0.01"]) == 0
    out, err = capsys.readouterr()
    assert "4 classes: 25 pictures to train on, and 6" in out and "6 of 6 right" in out
    for complaint in ("cut.png: the image is cut off", "2 file(s)", "'empty'", "with: 'rare'"):
        assert complaint in err
    assert not {*listed("finetune_train.txt")} & {*listed("finetune_test.txt")}

    classes = sorted([*COLOURS, "rare"])
    with open("finetuned/confusion.csv", encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[1:] == [row[0] for row in rows] == ["'=1+1", *classes[1:]]
    np.testing.assert_array_equal(np.int64([row[1:] for row in rows]), np.diag([2, 2, 0, 2]))
    assert {*classes} <= {each.text for each in ElementTree.parse("finetuned/confusion.svg").iter()}
    assert "test accuracy" in Path("finetuned/curves.csv").read_text(encoding="utf-8")

    # What the solver tested is what the deploy net gives, wherever the folder is.
    tested = caffe.Net(
        "finetuned/finetune.prototxt", caffe.TEST, weights="finetuned/deploy.caffemodel"
    )
    powers = np.exp(tested.forward(blobs=["classifier"])["classifier"])
    paths = [str(path) for path, _ in listed("finetune_test.txt")]
    shutil.move("finetuned", "moved")
    for model in ("moved", "moved/deploy.prototxt"):
        assert main(["classify", "-model", model, "-csv", "-top", "1", *paths]) == 0
        rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
        assert [row["class"].lstrip("'") for row in rows] == [Path(p).parent.name for p in paths]
        scores = [float(row["score"]) for row in rows]
        np.testing.assert_allclose(scores, powers.max(1) / powers.sum(1), rtol=1e-4)
    assert main(["classify", "-model", "moved", str(cats)]) == 1
    out, err = capsys.readouterr()
    assert out.count(": 猫 é 0.") == 10 and "cut.png" in err


@pytest.mark.parametrize("kind", NETS)
def test_each_kind_of_classifier_is_replaced(kind, capsys, monkeypatch):
    monkeypatch.setattr("recaffe.finetune.results.plot", lambda *_: b"")
    write_model(NETS[kind])
    assert main([*FINETUNE, "-epochs", "20", "-lr", "0.01"]) == 0
    assert "6 of 6 right" in capsys.readouterr().out
    net = caffe.Net("finetuned/deploy.prototxt", caffe.TEST, weights="finetuned/deploy.caffemodel")
    assert {name: array.shape for name, array in net.forward().items()} == {"prob": (1, 3)}


def test_batch_statistics_move_as_in_pytorch_or_stay_when_frozen(monkeypatch):
    assert main([*FINETUNE, "-notrain"]) == 0
    assert main([*FINETUNE, "-notrain", "-freeze", "-output", "a/frozen"]) == 0
    old = caffe.Net("old.prototxt", caffe.TEST, weights="old.caffemodel").params
    for folder in ("finetuned", "../a/frozen"):
        monkeypatch.chdir(folder)
        solver = caffe.get_solver("solver.prototxt", warmup_iter=0)
        solver.step(1)
        weights, bias = (blob.data for blob in old["conv"])
        x = solver.net.blobs["data"].data
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
        batch_mean = np.einsum("nchwij,ocij->o", windows, weights) / (len(x) * 36) + bias
        means, _, count = (blob.data for blob in solver.net.params["norm"])
        is_frozen = "frozen" in folder
        expected = 0.5 if is_frozen else 0.9 * 0.5 + 0.1 * batch_mean
        np.testing.assert_allclose(means / count, expected, atol=1e-5)
        assert np.array_equal(solver.net.params["conv"][0].data, weights) == is_frozen
        assert solver.net.params["classifier"][1].data.any()


def test_a_run_that_was_stopped_ends_as_an_unbroken_one(monkeypatch, capsys):
    monkeypatch.setattr("recaffe.finetune.results.plot", lambda *_: b"")
    flags = [*FINETUNE, "-epochs", "3", "-batch_size", "8"]
    assert main([*flags, "-output", "whole"]) == 0
    solve = caffe.Solver.solve

    def interrupted(solver):
        requests = training_of(solver).requests
        solver.after_step(lambda: setattr(requests, "stop", solver.iter == 4))
        solve(solver)

    with monkeypatch.context() as patch:
        patch.setattr(caffe.Solver, "solve", interrupted)
        assert main(flags) == 1
    assert "Stopped at step 4" in capsys.readouterr().out
    assert Path("finetuned/deploy.caffemodel").exists()
    for _ in range(2):
        assert main(["finetune", "-resume", "finetuned"]) == 0
        for name in ("deploy.caffemodel", "curves.csv", "confusion.csv"):
            assert Path("finetuned", name).read_bytes() == Path("whole", name).read_bytes()


def test_a_set_that_comes_divided_stays_so(tmp_path):
    write_pictures(tmp_path / "set" / "train", 3)
    write_pictures(tmp_path / "set" / "val", 7)
    shutil.rmtree(tmp_path / "set" / "val" / "=1+1")
    mean = caffe.io.array_to_blobproto(np.ones((1, 3, 11, 12)))
    Path("mean").write_bytes(mean.SerializeToString())
    assert main([*FINETUNE[:5], "-data", "set", "-mean_file", "mean", "-notrain"]) == 0
    for name, part, labels in ("train", "train", [0, 1, 2] * 3), ("test", "val", [1, 2] * 7):
        paths, found = zip(*listed(f"finetune_{name}.txt"), strict=True)
        assert {path.parts[-3] for path in paths} == {part} and list(found) == sorted(labels)
    Path("mean").unlink()
    reading = load_net("finetuned/finetune.prototxt").param.layer[1].image_data_param
    assert reading.batch_size * load_solver("finetuned/solver.prototxt").param.test_iter[0] == 14
    assert Preprocessor("finetuned/finetune.prototxt")(paths[0]).shape == (1, 3, 8, 8)


def test_mistakes_are_named_and_nothing_is_written(data, tmp_path, capsys):
    others = {
        "wide": PLAIN.replace("num_output: 8", "num_output: 9"),
        "renamed": PLAIN.replace('name: "conv"', 'name: "first"'),
        "two": 'input: "more" input_shape { dim: 1 }' + PLAIN,
    }
    for name, text in others.items():
        Path(name).write_text(text, encoding="utf-8")
    before = sorted(tmp_path.rglob("*"))
    for words, status, complaint in [
        (["-output", "my data"], 1, "already exists"),
        (["-output", "old.caffemodel"], 1, "already exists"),
        (["-data", data / "猫 é"], 1, "two or more"),
        (["-data", "old.prototxt"], 1, "not a folder"),
        (["-model", "wide"], 1, "old.caffemodel do not fit"),
        (["-model", "renamed"], 1, "no weights for it"),
        (["-model", "two"], 1, "one input"),
        (["-classifier", "fx"], 1, "no InnerProduct or Convolution 'fx'"),
        (["-mean_value", "1,2"], 1, "2 mean_values"),
        (["-resize", "4"], 1, "too small"),
        (["-hold_out", "100%"], 2, "-hold_out"),
        (["-resume", "."], 2, "does not go with -resume"),
    ]:
        assert main([*FINETUNE, *map(str, words)]) == status
        assert complaint in capsys.readouterr().err
        assert sorted(tmp_path.rglob("*")) == before


def test_classify_takes_any_deploy_net(data, capsys):
    rgb = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(rgb).save("a.png")
    net = caffe.Net("old.prototxt", caffe.TEST, weights="old.caffemodel")
    x = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    net.blobs["data"].data[...] = x.transpose(2, 0, 1)
    scores = net.forward()["prob"][0]
    words = ["classify", "-model", "old.prototxt", "-weights", "old.caffemodel", "a.png"]
    assert main([*words, "-preset", "pytorch", "-top", "1"]) == 0
    assert capsys.readouterr() == (f"a.png: {scores.argmax()} {scores.max():.3f}\n", "")
    assert main(words) == 0
    assert "no mean taken off" in capsys.readouterr().err
    Path("names").write_text("a\nb\n", encoding="utf-8")
    assert main([*words, "-labels", "names"]) == 1
    assert "2 lines, but the net has 7 classes" in capsys.readouterr().err
