"""A siamese net, an autoencoder and recurrent nets learn."""

import gzip
import importlib.resources
from pathlib import Path

import numpy as np
import pytest
from support.layers import net_case
from support.peers import ZOO, needs_zoo

import caffe
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record

XAVIER = 'weight_filler { type: "xavier" }'


def linear(outputs: int, axis: int = 1) -> str:
    return f"inner_product_param {{ num_output: {outputs} axis: {axis} {XAVIER} }}"


def losses_of(solver: caffe.Solver, steps: int, blob: str = "loss") -> np.ndarray:
    losses = []
    for _ in range(steps):
        solver.step(1)
        losses.append(float(solver.net.blobs[blob].data))
    return np.array(losses)


def train(tmp_path: Path, lines: list[str], inputs: dict, steps: int) -> np.ndarray:
    """The loss at each step of Adam on one batch."""
    text = net_case(lines, inputs, forced=False).text
    path = tmp_path / "solver.prototxt"
    path.write_text(
        f'net_param {{ {text} }} type: "Adam" base_lr: 0.03 momentum: 0.9 lr_policy: "fixed" '
        "random_seed: 1"
    )
    solver = caffe.get_solver(str(path))
    for name, values in inputs.items():
        solver.net.blobs[name].data[...] = values
    return losses_of(solver, steps)


def test_a_small_siamese_net(tmp_path):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=(2, 60))
    a, b = rng.normal(size=(3, 8))[classes] + 0.1 * rng.normal(size=(2, 60, 8))
    shared = 'param { name: "w" } param { name: "b" }'
    lines = [f"embed_{x} InnerProduct: {x} -> embed_{x}; {linear(2)} {shared}" for x in "ab"]
    lines.append("loss ContrastiveLoss: embed_a embed_b alike -> loss")
    losses = train(tmp_path, lines, {"a": a, "b": b, "alike": classes[0] == classes[1]}, 60)
    assert losses[-1] < losses[0] / 5


def test_a_small_autoencoder(tmp_path):
    rng = np.random.default_rng(0)
    patterns = rng.integers(2, size=(4, 12))[rng.integers(4, size=32)]
    lines = [
        f"encode InnerProduct: x -> code; {linear(4)}",
        "squash Sigmoid: code -> code",
        f"decode InnerProduct: code -> scores; {linear(12)}",
        "loss SigmoidCrossEntropyLoss: scores x -> loss",
    ]
    losses = train(tmp_path, lines, {"x": patterns}, 120)
    assert losses[-1] < losses[0] / 5


@pytest.mark.parametrize("type", ["LSTM", "RNN"])
def test_a_recurrent_net_learns_to_repeat_the_symbol_before_last(tmp_path, type):
    symbols = np.random.default_rng(0).integers(3, size=(6, 40))
    targets = np.vstack([np.full((2, 40), -1), symbols[:-2]])
    cont = np.vstack([np.zeros((1, 40)), np.ones((5, 40))])
    lines = [
        f"embed Embed: symbols -> x; embed_param {{ input_dim: 3 num_output: 4 {XAVIER} }}",
        f"memory {type}: x cont -> h; recurrent_param {{ num_output: 12 {XAVIER} }}",
        f"predict InnerProduct: h -> scores; {linear(3, axis=2)}",
        "loss SoftmaxWithLoss: scores targets -> loss; softmax_param { axis: 2 } "
        "loss_param { ignore_label: -1 }",
    ]
    losses = train(tmp_path, lines, {"symbols": symbols, "cont": cont, "targets": targets}, 60)
    assert losses[-1] < losses[0] / 10


def fashion_sample() -> tuple[np.ndarray, np.ndarray]:
    folder = importlib.resources.files("recaffe") / "example" / "fashion_mnist"
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8)
        for name in ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz")
    )
    return images[16:].reshape(-1, 28, 28), labels[8:]


def published_solver(family: str, name: str, examples: str, sources: list, records) -> caffe.Solver:
    """A zoo solver without its tests, in a working directory laid out as its paths expect."""
    folder = Path("examples", examples)
    folder.mkdir(parents=True)
    for path in (ZOO / family).iterdir():
        (folder / path.name).write_bytes(path.read_bytes())
    for source in sources:
        with create_database(folder / source, source.rpartition("_")[2]) as database:
            for index, record in enumerate(records):
                database.put(b"%08d" % index, record)
    path = folder / name
    text = path.read_text().replace("solver_mode: GPU", "random_seed: 1 test_initialization: false")
    path.write_text(text)
    return caffe.get_solver(str(path))


@pytest.mark.slow
@needs_zoo
def test_the_published_siamese_net(tmp_path, monkeypatch):
    pytest.importorskip("google_crc32c")
    monkeypatch.chdir(tmp_path)
    images, labels = fashion_sample()
    pairs = np.random.default_rng(0).integers(len(images), size=(10_000, 2))
    records = [
        array_record(images[pair], int(labels[pair[0]] == labels[pair[1]])) for pair in pairs
    ]
    sources = ["mnist_siamese_train_leveldb", "mnist_siamese_test_leveldb"]
    solver = published_solver(
        "siamese", "mnist_siamese_solver.prototxt", "siamese", sources, records
    )
    losses = losses_of(solver, 100)
    assert losses[-20:].mean() < 0.6 * losses[:5].mean()


@pytest.mark.slow
@needs_zoo
def test_the_published_autoencoder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [array_record(image[None], 0) for image in fashion_sample()[0]]
    name, sources = "mnist_autoencoder_solver.prototxt", ["mnist_train_lmdb", "mnist_test_lmdb"]
    solver = published_solver("mnist_autoencoder", name, "mnist", sources, records)
    losses = losses_of(solver, 100, "cross_entropy_loss")
    assert losses[-20:].mean() < 0.8 * losses[0]
