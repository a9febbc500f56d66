"""The sections on inference, with each engine at every setting that may be its best."""

import statistics
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.bench import Bench, Field
from benchmarks.deployed import DeployFiles
from benchmarks.files import NetFiles
from benchmarks.nets import title
from benchmarks.peers import Unavailable
from benchmarks.race import Entry, race
from benchmarks.ratios import ENGINES, Figures

BATCH = 32
#: Below this many operations, an engine may be faster on one thread than on all.
_SMALL = 1e8
#: Above this many, a lean `Net` is not timed, since `caffe.dnn` is one and adds only its calls.
_LARGE = 5e9
#: The shortest and longest side in the section "sizes", where those are not near the net's own.
#: P-Net is declared at the size of its window, and runs on each level of an image pyramid.
_SIDES = {"mtcnn_pnet": (24, 224)}


def deployed(bench: Bench, files: DeployFiles) -> Figures:
    if too_heavy(bench, files, 1):
        return {}
    job = files.infer_job()
    contestants: Field = {
        "recaffe": partial(bench.ours, "together", program="with_engines", engine="recaffe", **job),
        "default": partial(bench.ours, "infer", **job),
    }
    if sum(files.products) < _LARGE:
        contestants["lean"] = partial(bench.ours, "infer", lean=True, **job)
    contestants |= _for_latency(bench, files)
    return bench.race(files, contestants, bench.pace(5, 0.08, budget=1.5)).seconds


def one_image(bench: Bench, files: NetFiles) -> Figures:
    job = files.infer_job()
    contestants: Field = {
        "lean": partial(bench.ours, "infer", lean=True, **job),
        "default": partial(bench.ours, "infer", **job),
        **_for_latency(bench, files),
        "caffe": partial(bench.peer, "caffe", "with_pycaffe", "infer", job.copy),
    }
    if bench.threads > 1 and not bench.quick:
        contestants["one thread"] = partial(bench.ours, "infer", lean=True, threads=1, **job)
    seconds = bench.race(files, contestants, bench.pace(11, 0.15, budget=1.5)).seconds
    return seconds | {"operations": sum(files.products)}


def batches(bench: Bench, files: NetFiles) -> Figures:
    if too_heavy(bench, files, BATCH):
        return {}
    batch = files.in_batches(BATCH)
    contestants: Field = {"lean": partial(bench.ours, "infer", lean=True, **batch.infer_job())}
    for name in ENGINES:
        if name != "ncnn":  # it has no batches
            contestants[name] = partial(engine, bench, batch, name)
        singly = partial(engine, bench, files, name, "side_by_side", inputs=batch.inputs)
        contestants[f"{name}: an image a core"] = singly
    seconds = bench.race(files, contestants, bench.pace(5, 0.2, budget=2.5)).seconds
    return seconds | {"operations": BATCH * sum(files.products)}


def sizes(bench: Bench, files: DeployFiles) -> Figures:
    layers = files.deploy_net.layer
    _, channels, side, _ = layers[0].input_param.shape[0].dim
    # Little is detected in noise, so a detector is checked by its scores.
    probe = layers[-1].bottom[1] if layers[-1].type == "DetectionOutput" else layers[-1].top[0]
    job = {
        "deploy": files.deploy,
        "weights": files.weights,
        "channels": channels,
        "sides": _SIDES.get(files.name, (side * 3 // 4, side * 5 // 4)),
        "probe": next(layer.name for layer in reversed(layers) if probe in layer.top),
    }
    ours: Field = {"recaffe": partial(bench.ours, "recaffe", program="with_dnn", **job)}
    theirs: Field = {"opencv": partial(bench.peer, "opencv", "with_dnn", "opencv", job.copy)}
    # Turns are counted in pictures, not seconds, so that everyone gets the same sizes.
    pace = replace(bench.pace(5, 0), calls=25, summary=statistics.fmean)
    race(bench.entries(files, ours), pace)  # some sizes need kernels that others do not
    return bench.race(files, ours | theirs, pace).seconds


def engine(
    bench: Bench, files: DeployFiles, name: str, task: str = "together", **options: Any
) -> Entry:
    """One of `ENGINES` on the form of the net that suits it best, with ONNX to fall back on."""

    def entry(form: str) -> Entry:
        def job() -> dict[str, Any]:
            return files.infer_job() | {"engine": name} | _model(bench, files, name, form) | options

        return bench.peer(name, "with_engines", task, job)

    if name in ("onnxruntime", "ncnn") or (name == "openvino" and files.ssd is None):
        return entry("own")
    try:
        return replace(entry("own"), fallback=partial(entry, "onnx"))
    except Unavailable:
        with suppress(Unavailable):
            return entry("onnx")
        raise


def _model(bench: Bench, files: DeployFiles, name: str, form: str) -> dict[str, Any]:
    """Where an engine finds the net: in its "own" best form, or as the plain export to "onnx"."""
    if name == "mnn":
        return {"model": files.for_mnn(bench.peers[name], "caffe" if form == "own" else form)}
    if name == "onnxruntime" or form == "onnx":
        return {"onnx": files.onnx}
    if name == "opencv":
        return {}
    body, decoder = files.ssd or (files, None)
    model = {"model": body.for_ncnn(bench.peers[name])} if name == "ncnn" else {"onnx": body.onnx}
    return model | {"decoder": decoder}


def too_heavy(bench: Bench, files: DeployFiles, images: int) -> bool:
    operations = images * sum(files.products)
    if operations > bench.heaviest:
        bench.note(
            f"{title(files.name)} is left out where a call takes {operations / 1e9:.0f} GFLOP"
        )
    return operations > bench.heaviest


def _for_latency(bench: Bench, files: DeployFiles) -> Field:
    contestants: Field = {name: partial(engine, bench, files, name) for name in ENGINES}
    return on_one_thread_too(bench, files, contestants)


def on_one_thread_too(bench: Bench, files: DeployFiles, peers: Field) -> Field:
    if bench.threads == 1 or sum(files.products) >= _SMALL:
        return peers
    return peers | {f"{name}: one thread": partial(make, threads=1) for name, make in peers.items()}
