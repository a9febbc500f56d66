"""Writing a fine-tuning's folder: the lists, the nets, the first weights and the solver."""

import dataclasses
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import Message

from recaffe.data.preprocessing import Preprocessing
from recaffe.errors import Error, printable
from recaffe.finetune import layout
from recaffe.finetune.folders import Dataset
from recaffe.finetune.labels import write_labels
from recaffe.finetune.models import input_of, load_trained
from recaffe.finetune.surgery import MOVING_AVERAGE, Classifier, training_net
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.files import atomic_directory
from recaffe.layers.normalization import BatchNorm
from recaffe.net import Network
from recaffe.settings import set_random_seed

#: Unless the epochs are given, a run has at least so many of them, and at least so many steps.
EPOCHS, STEPS = 10, 200
#: For nets that normalise their features, and for those that do not.
RATE, CAUTIOUS_RATE = 5e-4, 1e-4
_NORMALISING = ("BatchNorm", "BN", "GroupNorm", "LayerNorm")
#: The statistics of a smaller batch are too noisy to train with.
_LEAST_FOR_STATISTICS = 8
#: As 256 is to 224: the room that a random crop has.
_MARGIN = 8 / 7


@dataclass(frozen=True)
class Recipe:
    batch_size: int
    epochs: int | None
    rate: float | None
    label_smoothing: float
    mirror: bool
    freeze: bool
    seed: int


def check_output(output: str) -> None:
    """`atomic_directory` would refuse too, but only after the pictures have been read."""
    if os.path.lexists(output) and not (os.path.isdir(output) and not os.listdir(output)):
        goes_on = os.path.exists(os.path.join(output, layout.NET))
        raise Error(
            f"{printable(output)} already exists. Name a new folder with -output"
            + (", or go on in that one with -resume." if goes_on else ".")
        )


def with_margin(preprocessing: Preprocessing, size: tuple[int, ...]) -> Preprocessing:
    if preprocessing.resize or preprocessing.mean_file:
        return preprocessing
    return dataclasses.replace(preprocessing, resize=[round(side * _MARGIN) for side in size])


def write_folder(
    output: str,
    classifier: Classifier,
    weights: str,
    dataset: Dataset,
    reader: pb.LayerParameter,
    recipe: Recipe,
) -> None:
    """The folder appears whole or not at all. `reader` is a `Preprocessing`'s layer."""
    batch = min(recipe.batch_size, len(dataset.train))
    # A test must see each picture once, so its batch divides their number.
    test_batch = max(size for size in range(1, batch + 1) if len(dataset.test) % size == 0)
    readers = [
        _reader(reader, pb.TRAIN, layout.TRAIN_LIST, batch, recipe.mirror),
        _reader(reader, pb.TEST, layout.TEST_LIST, test_batch, False),
    ]
    by_batch = batch >= _LEAST_FOR_STATISTICS and not recipe.freeze
    net = training_net(classifier, readers, recipe.label_smoothing, recipe.freeze, by_batch)
    steps = math.ceil(len(dataset.train) / batch)
    solver = _solver(net, recipe, steps, len(dataset.test) // test_batch)
    start = _first_weights(classifier, weights, recipe.seed)

    Path(output).parent.mkdir(parents=True, exist_ok=True)
    with atomic_directory(output) as folder:
        for name, part in (layout.TRAIN_LIST, dataset.train), (layout.TEST_LIST, dataset.test):
            lines = "".join(f"{path} {label}\n" for path, label in part)
            (folder / name).write_bytes(lines.encode("utf-8", "surrogateescape"))
        write_labels(folder / layout.LABELS, dataset.classes)
        if reader.transform_param.mean_file:
            shutil.copyfile(reader.transform_param.mean_file, folder / layout.MEAN)
        start.save(folder / layout.START)
        how = f"{input_of(classifier.deploy)[0]!r} takes pictures as {layout.NET} prepares them."
        _write(folder / layout.DEPLOY, classifier.deploy, how)
        _write(
            folder / layout.NET, net, "`caffe classify` prepares pictures as the TEST phase does."
        )
        how = f"An epoch is {steps} steps. To train: caffe finetune -resume THIS_FOLDER"
        _write(folder / layout.SOLVER, solver, how)


def _write(path: Path, message: Message, comment: str) -> None:
    text = text_format.MessageToString(message, as_utf8=True)
    path.write_bytes(f"# {comment}\n{text}".encode())


def _reader(
    template: pb.LayerParameter, phase: pb.Phase, source: str, batch: int, mirror: bool
) -> pb.LayerParameter:
    layer = pb.LayerParameter(include=[pb.NetStateRule(phase=phase)])
    layer.MergeFrom(template)
    reading = layer.image_data_param
    reading.source, reading.batch_size, reading.cache = source, batch, True
    if phase == pb.TRAIN:
        reading.shuffle = True
    if mirror:
        layer.transform_param.mirror = True
    if layer.transform_param.mean_file:
        layer.transform_param.mean_file = layout.MEAN
    return layer


def _solver(net: pb.NetParameter, recipe: Recipe, steps: int, tests: int) -> pb.SolverParameter:
    """AdamW's steps do not depend on the scale of the gradients, which differs from net to net."""
    total = steps * (recipe.epochs or max(EPOCHS, math.ceil(STEPS / steps)))
    if total >= 2**31:
        raise Error(f"{recipe.epochs} epochs of {steps} steps are more than a solver can count.")
    normalises = any(layer.type in _NORMALISING for layer in net.layer)
    display = max(steps // 4, 1)
    return pb.SolverParameter(
        net=layout.NET,
        weights=[layout.START],
        type="AdamW",
        base_lr=recipe.rate or (RATE if normalises else CAUTIOUS_RATE),
        weight_decay=0.01,
        lr_policy="cosine",
        warmup_iter=total // 10,
        max_iter=total,
        test_interval=steps,
        test_iter=[tests],
        test_initialization=False,
        best_score=net.layer[-1].top[0],
        stop_on_nan=True,
        display=display,
        average_loss=display,
        log_json=layout.LOG,
        snapshot=1000,
        snapshot_keep=1,
        snapshot_prefix=layout.SNAPSHOT_PREFIX,
        random_seed=recipe.seed,
    )


def _first_weights(classifier: Classifier, weights: str, seed: int) -> Network:
    """A BatchNorm's sums may stand for 1 batch or for 1,000. They get the weight that they will
    settle at, so that each new batch counts as it does in PyTorch."""
    set_random_seed(seed)
    network = Network(classifier.deploy, pb.TEST)
    load_trained(network, weights, fresh=[classifier.name])
    for layer in network.layers:
        if isinstance(layer, BatchNorm) and not layer.keeps_averages:
            sums = [blob.values for blob in layer.blobs[:3]]
            if weight := float(sums[2].read_host().item()):
                for tensor in sums:
                    tensor.assign_host(tensor.read_host() / (weight * (1 - MOVING_AVERAGE)))
    return network
