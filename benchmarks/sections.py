"""What is measured. A section takes one net's files and returns its figures by name."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import cores, inference, nets, precision
from benchmarks.architectures import ARCHITECTURES
from benchmarks.bench import Bench, Field
from benchmarks.deployed import DeployFiles
from benchmarks.files import NetFiles
from benchmarks.peers import TUNED_ALLOCATOR, Unavailable
from benchmarks.published import PublishedFiles, zoo_nets
from benchmarks.race import Contestant, Entry, Pace
from benchmarks.ratios import Figures


def training(bench: Bench, files: NetFiles) -> Figures:
    job = files.train_job()
    contestants: Field = {"recaffe": partial(bench.ours, "train", **job)}
    contestants |= _both_formats(bench, files)
    contestants["caffe"] = partial(bench.peer, "caffe", "with_pycaffe", "train", job.copy)
    if bench.threads > 1 and not bench.quick:
        contestants["one thread"] = partial(bench.ours, "train", threads=1, **job)
    seconds = bench.race(files, contestants, bench.pace(5, 0.4, budget=6)).seconds
    return seconds | {"batch": files.batch_size, "operations": files.step_operations}


def training_in_bfloat16(bench: Bench, files: NetFiles) -> Figures:
    if not precision.has_bfloat16(bench):
        return {}
    job = files.train_job()
    contestants: Field = {
        "float32": partial(bench.ours, "train", **job),
        "recaffe": partial(bench.ours, "train", precision="bfloat16", **job),
        **_both_formats(bench, files, precision="bfloat16"),
    }
    seconds = bench.race(files, contestants, bench.pace(5, 0.4, budget=6)).seconds
    return seconds | {"batch": files.batch_size}


def memory(bench: Bench, files: NetFiles) -> Figures:
    train, infer = files.train_job(), files.infer_job()
    trainers: Field = {
        "train": partial(bench.ours, "train", **train),
        "lean train": partial(bench.ours, "train", lean=True, **train),
    }
    lean: Field = {"lean": partial(bench.ours, "infer", lean=True, **infer)}
    # Fill the cache of kernels first, so that the compiler's memory is not counted.
    _start_each(bench, bench.entries(files, trainers | lean))
    trainers |= _both_formats(bench, files, tuned=False)
    lean["onnxruntime"] = partial(inference.engine, bench, files, "onnxruntime")
    once = Pace(rounds=1, seconds=0)
    return bench.race(files, trainers, once).memory | bench.race(files, lean, once).memory


def database(bench: Bench, files: NetFiles) -> Figures:
    job = files.train_job() | {"lean": True}
    contestants: Field = {
        "constant": partial(bench.ours, "train", **job),
        "lmdb": partial(bench.ours, "train", **job | {"solver": files.database_solver}),
    }
    # Turns outlast the batches that were prefetched while the other had its turn.
    pace = replace(bench.pace(3, 1), calls=8, summary=statistics.fmean)
    return bench.race(files, contestants, pace).seconds


def torch_backend(bench: Bench, files: NetFiles) -> Figures:
    job = files.train_job() | {"gpu": bench.gpu}
    contestants: Field = {
        "torch backend": partial(bench.ours, "train", {"CAFFE_BACKEND": "torch"}, **job),
        **_both_formats(bench, files, gpu=bench.gpu),
    }
    return bench.race(files, contestants, bench.pace(5, 0.4, budget=6)).seconds


def warm_start(bench: Bench, files: NetFiles) -> Figures:
    contestants: Field = {
        "first result": partial(bench.ours, "infer", **files.infer_job()),
        "import torch": partial(bench.peer, "pytorch", "with_pytorch", "only_import", dict),
    }
    entries = bench.entries(files, contestants)
    # The first round fills the cache of kernels, and the system's cache of files.
    rounds = [_start_each(bench, entries) for _ in range(1 + bench.pace(5, 0).rounds)][1:]
    finishers = [name for name in entries if all(name in times for times in rounds)]
    return {name: statistics.median(times[name] for times in rounds) for name in finishers}


def cold_start(bench: Bench, files: NetFiles) -> Figures:
    contestants: Field = {
        "first step": partial(bench.ours, "train", **files.train_job()),
        "torch.compile": partial(_pytorch, bench, files, tuned=False, compile=True),
    }
    seconds = {}
    for name, entry in bench.entries(files, contestants).items():
        with tempfile.TemporaryDirectory() as empty:
            caches = dict.fromkeys(["CAFFE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR"], empty)
            cold = replace(entry, environment={**entry.environment, **caches})
            seconds |= _start_each(bench, {name: cold})
    return seconds


def _start_each(bench: Bench, entries: dict[str, Entry]) -> Figures:
    seconds = {}
    for name, entry in entries.items():
        try:
            with Contestant(entry) as contestant:
                seconds[name] = contestant.start_up
        except Unavailable as reason:
            bench.note(f"{name} is left out: {reason}")
    return seconds


def _pytorch(bench: Bench, files: NetFiles, tuned: bool = True, **options: Any) -> Entry:
    solver = nets.solver_param(files.train_net)
    sgd = {"lr": solver.base_lr, "momentum": solver.momentum, "weight_decay": solver.weight_decay}
    job = {"batch": files.batch, "sgd": sgd} | options
    entry = bench.peer("pytorch", "with_pytorch", "train", lambda: job | files.pytorch)
    return replace(entry, environment={**entry.environment, **TUNED_ALLOCATOR}) if tuned else entry


def _both_formats(bench: Bench, files: NetFiles, **options: Any) -> Field:
    return {
        "pytorch": partial(_pytorch, bench, files, **options),
        "pytorch: channels-last": partial(_pytorch, bench, files, channels_last=True, **options),
    }


def _any_files(name: str, cache: Path, batch: int | None) -> DeployFiles:
    """For a section that does not train, and so can take a net that is no classifier."""
    if name in ARCHITECTURES and not (nets.ZOO / name).is_dir():
        return NetFiles(name, cache, batch)
    return PublishedFiles(name, cache)


@dataclass(frozen=True)
class Section:
    measure: Callable[[Bench, Any], Figures]
    #: The nets that it is run on, unless others are named.
    nets: Callable[[], Sequence[str]]
    #: From a net's name, the cache and the batch size to what `measure` takes.
    files: Callable[[str, Path, int | None], DeployFiles] = NetFiles


def _on(*names: str) -> Callable[[], Sequence[str]]:
    """These nets, less those of the zoo if it is not there."""
    return lambda: [name for name in names if name in ARCHITECTURES or (nets.ZOO / name).is_dir()]


_LARGE = ("caffenet", "googlenet", "squeezenet", "resnet50", "mobilenet_v1", "vgg16")
_ANY_SIZE = (
    "mtcnn_pnet",
    "wechat_qrcode_detect",
    "wechat_qrcode_sr",
    "ultraface_slim320",
    "res10_ssd_face",
    "mobilenet_v2",
    "squeezenet",
)
_DETECTORS = (
    "mobilenet_ssd",
    "res10_ssd_face",
    "ssd300_vgg",
    "ultraface_rfb320",
    "ultraface_slim320",
    "wechat_qrcode_detect",
    "mtcnn_pnet",
    "mtcnn_rnet",
    "mtcnn_onet",
)
SECTIONS = {
    "deploy": Section(inference.deployed, zoo_nets, _any_files),
    "infer": Section(inference.one_image, _on(*_LARGE)),
    "train": Section(training, _on("lenet", "cifar10_quick", *_LARGE)),
    "batches": Section(inference.batches, _on(*_LARGE)),
    "sizes": Section(inference.sizes, _on(*_ANY_SIZE), _any_files),
    "int8": Section(precision.int8, _on(*_LARGE, *_DETECTORS), _any_files),
    "bfloat16": Section(precision.bfloat16, _on(*_LARGE, *_DETECTORS), _any_files),
    "train-bfloat16": Section(training_in_bfloat16, _on("googlenet", "resnet50", "mobilenet_v1")),
    "oversubscription": Section(cores.oversubscription, _on("lenet", "squeezenet", "mobilenet_v1")),
    "many-cores": Section(cores.many_cores, _on("lenet", "squeezenet", "mobilenet_v1", "resnet50")),
    "memory": Section(memory, _on("resnet50")),
    "database": Section(database, _on("lenet", "cifar10_quick", "squeezenet")),
    "warm-start": Section(warm_start, _on("squeezenet")),
    "cold-start": Section(cold_start, _on("lenet")),
    "torch-backend": Section(torch_backend, _on("googlenet", "resnet50")),
}
