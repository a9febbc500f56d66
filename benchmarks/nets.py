"""Deploy nets, train nets and solvers for timing.

A name is one of `ARCHITECTURES`, the path of a classifier's deploy prototxt, or a folder that holds
one. A folder is also looked for in `CAFFE_ZOO`.

    solver = make_solver("lenet")       # inputs filled: solver.step(1) is all there is to do
    net = make_net("resnet50", lean=True)
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import caffe
from benchmarks.architectures import ARCHITECTURES, Builder
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.definitions import load_net

ZOO = Path(os.environ.get("CAFFE_ZOO", Path(__file__).resolve().parents[2] / "shared" / "zoo"))
OTHER_BATCH = 8


def title(name: str) -> str:
    if name in ARCHITECTURES:
        return ARCHITECTURES[name].title
    path = Path(name)
    return (
        path.parent.name if path.name == "deploy.prototxt" else path.name.removesuffix(".prototxt")
    )


def train_batch(name: str) -> int:
    return ARCHITECTURES[name].batch if name in ARCHITECTURES else OTHER_BATCH


def deploy_net(name: str, batch: int = 1) -> pb.NetParameter:
    """The net from the blob "data" to "prob". Its BatchNorm layers need `save_weights`' file."""
    net, scores = _body(name, batch)
    net.layer.add(name="prob", type="Softmax", bottom=[scores], top=["prob"])
    return net


def train_net(name: str, batch: int | None = None) -> pb.NetParameter:
    """The net from the Input blobs "data" and "label" to "loss"."""
    batch = batch or train_batch(name)
    net, scores = _body(name, batch)
    net.layer[0].top.append("label")
    net.layer[0].input_param.shape.add(dim=[batch])
    net.layer.add(name="loss", type="SoftmaxWithLoss", bottom=[scores, "label"], top=["loss"])
    return net


def solver_param(net: pb.NetParameter) -> pb.SolverParameter:
    """SGD at a rate so low that the one batch is never learnt, and gradients keep their size."""
    return pb.SolverParameter(
        net_param=net,
        base_lr=1e-6,
        momentum=0.9,
        weight_decay=5e-4,
        lr_policy="fixed",
        max_iter=10**9,
        random_seed=1,
        solver_mode=pb.SolverParameter.CPU,
    )


def random_inputs(net: pb.NetParameter) -> dict[str, np.ndarray]:
    """The same images each time, and labels that any classifier has, by blob name."""
    rng = np.random.default_rng(0)
    shape = tuple(net.layer[0].input_param.shape[0].dim)
    inputs = {"data": rng.standard_normal(shape, np.float32)}
    if "label" in net.layer[0].top:
        inputs["label"] = rng.integers(0, 2, shape[0]).astype(np.float32)
    return inputs


def save_weights(name: str, path: Path) -> None:
    """Write random weights, with the BatchNorm statistics that they give on random images."""
    param = train_net(name, batch=2)
    caffe.set_random_seed(1)
    net = caffe.Net(param, caffe.TRAIN)
    if any(layer.type == "BatchNorm" for layer in param.layer):
        net.forward(**random_inputs(param))
    net.save(path)


def make_solver(name: str, batch: int | None = None) -> Any:
    """A solver whose inputs are filled."""
    param = train_net(name, batch)
    solver = caffe.get_solver(solver_param(param))
    for blob, values in random_inputs(param).items():
        solver.net.blobs[blob].data[...] = values
    return solver


def make_net(name: str, batch: int = 1, lean: bool = False) -> Any:
    """A deploy net whose weights and input are filled."""
    param = deploy_net(name, batch)
    with tempfile.TemporaryDirectory() as folder:
        weights = Path(folder, "weights.caffemodel")
        save_weights(name, weights)
        net = caffe.Net(param, caffe.TEST, weights=weights, lean=lean)
    net.blobs["data"].data[...] = random_inputs(param)["data"]
    return net


def _body(name: str, batch: int) -> tuple[pb.NetParameter, str]:
    """The layers up to the class scores, and the name of those."""
    net = _build(name) if name in ARCHITECTURES else _read(find_deploy(name))
    net.name = Path(name).stem
    net.layer[0].input_param.shape[0].dim[0] = batch
    _level_the_field(net)
    return net, net.layer[-1].top[0]


def _build(name: str) -> pb.NetParameter:
    architecture, builder = ARCHITECTURES[name], Builder()
    image = builder.add("data", caffe.layers.Input(shape={"dim": [1, *architecture.image]}))
    architecture.build(builder, image)
    return builder.spec.to_proto()


def find_deploy(name: str) -> Path:
    for place in (Path(name), ZOO / name):
        files = sorted(place.glob("*.prototxt")) if place.is_dir() else [place]
        files = [file for file in files if "deploy" in file.name] or files
        if len(files) == 1 and files[0].is_file():
            return files[0]
    raise caffe.Error(
        f"{name} is not a deploy prototxt, a folder with one (here or in CAFFE_ZOO), or one of "
        + ", ".join(ARCHITECTURES)
    )


def _read(path: Path) -> pb.NetParameter:
    net = load_net(path).param
    if net.layer[0].type != "Input" or net.layer[0].top != ["data"]:
        raise caffe.Error(f'{path}: the benchmark needs a deploy net with one input, "data"')
    if net.layer[-1].type == "Softmax":
        del net.layer[-1]
    return net


def _level_the_field(net: pb.NetParameter) -> None:
    """Have every parameter learn at one rate, from values that keep activations near 1."""
    filler = None
    for layer in net.layer:
        layer.ClearField("param")
        if layer.type == "BatchNorm":
            layer.batch_norm_param.ClearField("use_global_stats")
        elif layer.type in ("Convolution", "InnerProduct"):
            is_convolution = layer.type == "Convolution"
            param = layer.convolution_param if is_convolution else layer.inner_product_param
            param.bias_filler.CopyFrom(pb.FillerParameter(type="gaussian", std=0.01))
            filler = param.weight_filler
            filler.CopyFrom(pb.FillerParameter(type="msra"))
    # Scores far apart would give denormal probabilities, which slow some programs down.
    if filler is not None:
        filler.CopyFrom(pb.FillerParameter(type="gaussian", std=0.01))
