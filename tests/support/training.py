"""A tiny training run on disk that draws on every source of randomness, and ways to drive it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record
from recaffe.formats.weights import read_weights
from support.signals import OWN_CONSOLE

_DATA = """
layer {{ name: "data" type: "Data" top: "data" top: "label" include {{ phase: {phase} }}
  transform_param {{ scale: 0.004 {transform} }}
  data_param {{ source: "db" backend: LMDB batch_size: {batch} {order} }} }}
"""
_CONVOLUTION = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
"""
_NOISE = """
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv" }
layer { name: "drop" type: "Dropout" bottom: "conv" top: "conv" }
"""
_HEAD = """
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy"
  include { phase: TEST } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
_FIELDS = {
    "net": '"net.prototxt"',
    "base_lr": 0.02,
    "momentum": 0.9,
    "weight_decay": 0.001,
    "lr_policy": '"multistep"',
    "gamma": 0.5,
    "stepvalue": [3, 9],
    "max_iter": 12,
    "test_iter": 2,
    "test_interval": 4,
    "random_seed": 7,
    "snapshot_prefix": '"snapshots/run"',
}


def write_run(folder: Path, noisy: bool = True, batch: int = 4, **fields: object) -> Path:
    """Write a database, a net and `solver.prototxt`, whose path is returned.

    A `noisy` net shuffles, crops and mirrors, and has BatchNorm and Dropout. `fields` replace the
    solver's, and None removes one. Snapshots go to `folder/snapshots/run_iter_N.*`.
    """
    (folder / "snapshots").mkdir(parents=True, exist_ok=True)
    if not (folder / "db").exists():
        rng = np.random.default_rng(0)
        with create_database(folder / "db") as database:
            for index in range(23):
                image = rng.integers(0, 128, (3, 7, 7), np.uint8)
                image[index % 3] += 100
                database.put(b"%08d" % index, array_record(image, index % 3))
    noise = {"transform": "crop_size: 6 mirror: true", "order": "shuffle: true"}
    options = noise if noisy else dict.fromkeys(noise, "")
    data = [_DATA.format(phase=phase, batch=batch, **options) for phase in ("TRAIN", "TEST")]
    layers = ['name: "tiny"', *data, _CONVOLUTION, _NOISE * noisy, _HEAD]
    (folder / "net.prototxt").write_text("".join(layers))
    lines = [f"{name}: {value}" for name, value in (_FIELDS | fields).items() if value is not None]
    (folder / "solver.prototxt").write_text("\n".join(lines))
    return folder / "solver.prototxt"


def weights_of(net) -> np.ndarray:
    """A copy of all of a Net's parameters, end to end."""
    return np.concatenate([blob.data.ravel() for blobs in net.params.values() for blob in blobs])


def saved_weights(folder: Path, iteration: int) -> np.ndarray:
    """All the parameters in one of a run's snapshots, end to end."""
    (path,) = (folder / "snapshots").glob(f"run_iter_{iteration}.caffemodel*")
    layers = read_weights(path)
    return np.concatenate([blob.data.ravel() for layer in layers for blob in layer.blobs])


def saved_iterations(folder: Path) -> list[int]:
    states = (folder / "snapshots").glob("run_iter_*.solverstate")
    return sorted(int(path.stem.rpartition("_")[2]) for path in states)


def start_training(folder: Path, *flags: str, **variables: str) -> subprocess.Popen:
    """Start `caffe train` on the folder's solver. Its log is appended to `folder/log`."""
    command = [sys.executable, "-m", "caffe", "train", "-solver", "solver.prototxt", *flags]
    with open(folder / "log", "a") as log:
        return subprocess.Popen(
            command, cwd=folder, stderr=log, env=os.environ | variables, creationflags=OWN_CONSOLE
        )


def wait_for(condition: Callable[[], object], process: subprocess.Popen) -> None:
    """Return once the condition holds. Fail if the process ends first, or seems to hang."""
    deadline = time.monotonic() + 600
    while not condition():
        if process.poll() is not None:
            assert condition(), f"the process ended first, with status {process.returncode}"
        assert time.monotonic() < deadline, "the process seems to hang"
        time.sleep(0.005)


def tensorboard_curves(folder: Path | str) -> dict[str, list[tuple[int, float]]]:
    """Each scalar's steps and values, as TensorBoard's own reader finds them."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder)).Reload()
    tags = events.Tags()["scalars"]
    return {tag: [(each.step, each.value) for each in events.Scalars(tag)] for tag in tags}
