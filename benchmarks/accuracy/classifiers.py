"""LeNet, and a net with BatchNorm and depthwise layers, trained and scored on Fashion-MNIST."""

import hashlib
from collections.abc import Collection
from importlib import resources
from pathlib import Path

import numpy as np

import caffe
from benchmarks.accuracy.runners import Outputs, Runner, ours, relative_error, runners
from benchmarks.architectures import Builder, lenet
from caffe import layers as L
from caffe.net_spec import Top
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.idx import LabelledImages

_BATCH = 100
_SAMPLE_BATCHES = 5


def depthwise(net: Builder, x: Top) -> Top:
    """MobileNet's blocks, with a shortcut around those that keep the shape."""
    x, channels = net.conv_norm_relu("conv", x, 16, 3, stride=2), 16
    for index, (outputs, stride) in enumerate([(32, 1), (64, 2), (64, 1), (128, 2), (128, 1)]):
        y = net.conv_norm_relu(f"dw{index}", x, channels, 3, stride=stride, group=channels)
        y = net.conv_norm(f"pw{index}", y, outputs, 1)
        if outputs == channels:
            y = net.add(f"sum{index}", L.Eltwise(x, y))
        x, channels = net.relu(f"pw{index}", y), outputs
    return net.linear("score", net.global_average("pool", x), 10)


#: Each with its first learning rate.
NETS = {"lenet": (lenet, 0.02), "depthwise": (depthwise, 0.1)}


class Data:
    def __init__(self, folder: Path | None) -> None:
        folder = folder or Path(str(resources.files("recaffe") / "example" / "fashion_mnist"))
        self.train, self.test = _read(folder, "train"), _read(folder, "t10k")


def caption(data: Data) -> str:
    count = len(data.test[1])
    return f"Per cent right of {count} test images, and the scores' error against float32"


def measure(
    name: str, data: Data, epochs: int, seeds: int, precisions: Collection[str], cache: Path
) -> dict[str, str]:
    net, weights = _definition(name), _trained(name, data, epochs, "float32", 1, cache)
    samples = np.split(data.train[0][: _SAMPLE_BATCHES * _BATCH], _SAMPLE_BATCHES)
    scores = {
        key: _run(run, data) for key, run in runners(net, weights, samples, precisions).items()
    }
    row = {key: f"{_accuracy(found, data):.2f}" for key, found in scores.items()}
    for key in list(scores)[1:]:
        row[key] += f" ({relative_error(scores[key], scores['float32']):.2%})"
    if "bfloat16" in precisions:
        for precision in ("float32", "bfloat16"):
            files = (_trained(name, data, epochs, precision, 1 + i, cache) for i in range(seeds))
            found = [_accuracy(_run(ours(net, file, "float32"), data), data) for file in files]
            spread = f" ({min(found):.2f} to {max(found):.2f})" * (seeds > 1)
            row[f"trained in {precision}"] = f"{np.mean(found):.2f}{spread}"
    return row


def _read(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    files = folder / f"{part}-images-idx3-ubyte.gz", folder / f"{part}-labels-idx1-ubyte.gz"
    images, labels = zip(*LabelledImages(*files), strict=True)
    return np.stack(images) / np.float32(255), np.array(labels, np.float32)


def _definition(name: str) -> pb.NetParameter:
    builder = Builder()
    NETS[name][0](builder, builder.add("data", L.Input(shape={"dim": [_BATCH, 1, 28, 28]})))
    net = builder.spec.to_proto()
    for layer in net.layer:
        if layer.type == "Convolution":
            layer.convolution_param.weight_filler.type = "msra"
        elif layer.type == "InnerProduct":
            layer.inner_product_param.weight_filler.type = "xavier"
        elif layer.type == "BatchNorm":
            layer.batch_norm_param.moving_average_fraction = 0.95
    return net


def _trained(name: str, data: Data, epochs: int, precision: str, seed: int, cache: Path) -> Path:
    """For one seed, each precision starts from the same weights, and sees the same batches."""
    (images, labels), net = data.train, _definition(name)
    scores = net.layer[-1].top[0]
    net.layer[0].top.append("label")
    net.layer[0].input_param.shape.add(dim=[_BATCH])
    net.layer.add(name="loss", type="SoftmaxWithLoss", bottom=[scores, "label"], top=["loss"])
    steps = len(labels) // _BATCH
    param = pb.SolverParameter(net_param=net, max_iter=epochs * steps, random_seed=seed)
    param.base_lr, param.lr_policy, param.power = NETS[name][1], "poly", 1
    param.momentum, param.weight_decay, param.solver_mode = 0.9, 5e-4, pb.SolverParameter.CPU
    digest = hashlib.sha256(str(param).encode() + labels.tobytes()).hexdigest()[:8]
    path = cache / f"{name}-{precision}-{digest}.caffemodel"
    if not path.exists():
        solver, rng = caffe.get_solver(param, precision=precision), np.random.default_rng(seed - 1)
        for _ in range(epochs):
            for chosen in np.split(rng.permutation(len(labels))[: steps * _BATCH], steps):
                solver.net.blobs["data"].data[...] = images[chosen]
                solver.net.blobs["label"].data[...] = labels[chosen]
                solver.step(1)
        cache.mkdir(parents=True, exist_ok=True)
        solver.net.save(path)
    return path


def _run(run: Runner, data: Data) -> list[Outputs]:
    images = data.test[0]
    return [run(images[start : start + _BATCH]) for start in range(0, len(images), _BATCH)]


def _accuracy(results: list[Outputs], data: Data) -> float:
    guesses = np.concatenate([scores.argmax(1) for result in results for scores in result.values()])
    return 100 * float(np.mean(guesses == data.test[1]))
