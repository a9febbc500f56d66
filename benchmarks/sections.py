"""What is measured. A section takes one net's files and returns its figures by name."""

import hashlib
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import nets
from benchmarks.files import NetFiles, PublishedFiles, inference_files
from benchmarks.peers import CACHE, Peer, Unavailable, clean_environment
from benchmarks.race import Contestant, Entry, Outcome, Pace, race
from benchmarks.tables import BASELINE

Figures = dict[str, float]
Files = NetFiles | PublishedFiles
#: Each contestant's name, and a function that makes its files and its entry.
Field = dict[str, Callable[[], Entry]]
#: The shortest and longest side in the section "sizes", where those are not near the net's own.
#: P-Net is declared at the size of its window, and runs on each level of an image pyramid.
_SIDES = {"mtcnn_pnet": (24, 224)}


class LeftOut(Unavailable):
    """The peer was not asked for, or its absence has been noted already."""


@dataclass
class Bench:
    peers: dict[str, Peer]
    threads: int
    rounds: int | None = None
    quick: bool = False
    gpu: int | None = None
    #: The `src` folder of another checkout, which then does each of our jobs too.
    baseline: Path | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)
        print(f"  {text}", file=sys.stderr)

    def pace(self, rounds: int, seconds: float) -> Pace:
        if self.quick:
            return Pace(self.rounds or 2, seconds / 2)
        return Pace(self.rounds or rounds, seconds)

    def ours(self, task: str, variables: dict[str, str] | None = None, **job: Any) -> Entry:
        job = {"program": "with_pycaffe", "task": task, "threads": self.threads} | job
        return Entry(sys.executable, job, os.environ | (variables or {}), is_ours=True)

    def on_baseline(self, entry: Entry) -> Entry:
        digest = hashlib.sha256(os.fsencode(self.baseline)).hexdigest()[:8]
        kernels = CACHE / "baseline-kernels" / digest
        variables = {"PYTHONPATH": str(self.baseline), "CAFFE_CACHE_DIR": str(kernels)}
        return replace(entry, environment={**entry.environment, **variables})

    def peer(self, name: str, program: str, task: str, job: Callable[[], dict[str, Any]]) -> Entry:
        if name not in self.peers:
            raise LeftOut
        details = {"program": program, "task": task, "threads": self.threads} | job()
        environment = clean_environment() | {"GLOG_minloglevel": "2", "MPLBACKEND": "Agg"}
        return Entry(self.peers[name].python, details, environment)

    def entries(self, files: Files, contestants: Field) -> dict[str, Entry]:
        entries = {}
        for name, make in contestants.items():
            try:
                entries[name] = entry = make()
                if self.baseline is not None and entry.is_ours:
                    entries[BASELINE + name] = self.on_baseline(entry)
            except LeftOut:
                pass
            except Unavailable as reason:
                self.note(f"{name} is left out on {files.name}: {reason}")
        return entries

    def race(self, files: Files, contestants: Field, pace: Pace) -> Outcome:
        outcome = race(self.entries(files, contestants), pace)
        for name, reason in outcome.failures.items():
            self.note(f"{name} is left out on {files.name}: {reason}")
        return outcome


def training(bench: Bench, files: NetFiles) -> Figures:
    job = _train_job(files)
    contestants: Field = {"recaffe": partial(bench.ours, "train", **job)}
    contestants |= _both_formats(bench, files)
    contestants["caffe"] = partial(bench.peer, "caffe", "with_pycaffe", "train", job.copy)
    if bench.threads > 1 and not bench.quick:
        contestants["one thread"] = partial(bench.ours, "train", threads=1, **job)
    seconds = bench.race(files, contestants, bench.pace(3, 0.6)).seconds
    return seconds | {"batch": files.batch_size, "operations": files.operations[1]}


def inference(bench: Bench, files: NetFiles) -> Figures:
    job = _infer_job(files)
    contestants: Field = {
        "lean": partial(bench.ours, "infer", lean=True, **job),
        "default": partial(bench.ours, "infer", **job),
        "onnxruntime": partial(_from_onnx, bench, files, "onnxruntime"),
        "openvino": partial(_from_onnx, bench, files, "openvino"),
        "opencv": partial(bench.peer, "opencv", "with_engines", "opencv", job.copy),
        "caffe": partial(bench.peer, "caffe", "with_pycaffe", "infer", job.copy),
    }
    if bench.threads > 1 and not bench.quick:
        contestants["one thread"] = partial(bench.ours, "infer", lean=True, threads=1, **job)
    seconds = bench.race(files, contestants, bench.pace(15, 0.3)).seconds
    return seconds | {"operations": files.operations[0]}


def sizes(bench: Bench, files: Files) -> Figures:
    layers = files.deploy_net.layer
    _, channels, side, _ = layers[0].input_param.shape[0].dim
    job = {
        "deploy": files.deploy,
        "weights": files.weights,
        "channels": channels,
        "sides": _SIDES.get(files.name, (side * 3 // 4, side * 5 // 4)),
        # Nothing is detected in noise.
        "probe": next(layer.name for layer in reversed(layers) if layer.type != "DetectionOutput"),
    }
    ours: Field = {"recaffe": partial(bench.ours, "recaffe", program="with_dnn", **job)}
    theirs: Field = {"opencv": partial(bench.peer, "opencv", "with_dnn", "opencv", job.copy)}
    # Turns are counted in pictures, not seconds, so that everyone gets the same sizes.
    pace = replace(bench.pace(7, 0), calls=40, summary=statistics.fmean)
    race(bench.entries(files, ours), pace)  # some sizes need kernels that others do not
    return bench.race(files, ours | theirs, pace).seconds


def memory(bench: Bench, files: NetFiles) -> Figures:
    train, infer = _train_job(files), _infer_job(files)
    trainers: Field = {
        "train": partial(bench.ours, "train", **train),
        "lean train": partial(bench.ours, "train", lean=True, **train),
    }
    lean: Field = {"lean": partial(bench.ours, "infer", lean=True, **infer)}
    # Fill the cache of kernels first, so that the compiler's memory is not counted.
    _start_each(bench, bench.entries(files, trainers | lean))
    trainers |= _both_formats(bench, files)
    lean["onnxruntime"] = partial(_from_onnx, bench, files, "onnxruntime")
    once = Pace(rounds=1, seconds=0)
    return bench.race(files, trainers, once).memory | bench.race(files, lean, once).memory


def database(bench: Bench, files: NetFiles) -> Figures:
    job = _train_job(files) | {"lean": True}
    contestants: Field = {
        "constant": partial(bench.ours, "train", **job),
        "lmdb": partial(bench.ours, "train", **job | {"solver": files.database_solver}),
    }
    # Turns outlast the batches that were prefetched while the other had its turn.
    pace = replace(bench.pace(3, 1), calls=8, summary=statistics.fmean)
    return bench.race(files, contestants, pace).seconds


def torch_backend(bench: Bench, files: NetFiles) -> Figures:
    job = _train_job(files) | {"gpu": bench.gpu}
    contestants: Field = {
        "torch backend": partial(bench.ours, "train", {"CAFFE_BACKEND": "torch"}, **job),
        **_both_formats(bench, files, gpu=bench.gpu),
    }
    return bench.race(files, contestants, bench.pace(3, 0.6)).seconds


def warm_start(bench: Bench, files: NetFiles) -> Figures:
    contestants: Field = {
        "first result": partial(bench.ours, "infer", **_infer_job(files)),
        "import torch": partial(bench.peer, "pytorch", "with_pytorch", "only_import", dict),
    }
    entries = bench.entries(files, contestants)
    # The first round fills the cache of kernels, and the system's cache of files.
    rounds = [_start_each(bench, entries) for _ in range(1 + bench.pace(5, 0).rounds)][1:]
    finishers = [name for name in entries if all(name in times for times in rounds)]
    return {name: statistics.median(times[name] for times in rounds) for name in finishers}


def cold_start(bench: Bench, files: NetFiles) -> Figures:
    contestants: Field = {
        "first step": partial(bench.ours, "train", **_train_job(files)),
        "torch.compile": partial(_pytorch, bench, files, compile=True),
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


def _train_job(files: NetFiles) -> dict[str, Any]:
    return {name: getattr(files, name) for name in ("solver", "weights", "batch", "probe")}


def _infer_job(files: NetFiles) -> dict[str, Any]:
    return {"deploy": files.deploy, "weights": files.weights, "image": files.image}


def _from_onnx(bench: Bench, files: NetFiles, name: str) -> Entry:
    return bench.peer(name, "with_engines", name, lambda: _infer_job(files) | {"onnx": files.onnx})


def _pytorch(bench: Bench, files: NetFiles, **options: Any) -> Entry:
    solver = nets.solver_param(files.train_net)
    sgd = {"lr": solver.base_lr, "momentum": solver.momentum, "weight_decay": solver.weight_decay}
    job = {"batch": files.batch, "sgd": sgd} | options
    return bench.peer("pytorch", "with_pytorch", "train", lambda: job | files.pytorch)


def _both_formats(bench: Bench, files: NetFiles, **options: Any) -> Field:
    return {
        "pytorch": partial(_pytorch, bench, files, **options),
        "pytorch channels-last": partial(_pytorch, bench, files, channels_last=True, **options),
    }


@dataclass(frozen=True)
class Section:
    measure: Callable[[Bench, Any], Figures]
    #: The nets that it is run on, unless others are named.
    nets: tuple[str, ...]
    #: From a net's name, the cache and the batch size to what `measure` takes.
    files: Callable[[str, Path, int | None], Files] = NetFiles


_LARGE = ("caffenet", "googlenet", "squeezenet", "resnet50", "mobilenet_v1", "vgg16")
_ANY_SIZE = [name for name in ("mtcnn_pnet", "wechat_qrcode_detect") if (nets.ZOO / name).is_dir()]
SECTIONS = {
    "train": Section(training, ("lenet", "cifar10_quick", *_LARGE)),
    "infer": Section(inference, _LARGE),
    "sizes": Section(sizes, (*_ANY_SIZE, "squeezenet"), inference_files),
    "memory": Section(memory, ("resnet50",)),
    "database": Section(database, ("lenet", "cifar10_quick", "squeezenet")),
    "warm-start": Section(warm_start, ("squeezenet",)),
    "cold-start": Section(cold_start, ("lenet",)),
    "torch-backend": Section(torch_backend, ("googlenet", "resnet50")),
}
