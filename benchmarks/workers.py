"""How much faster two one-core workers train than one.

    python -m benchmarks.workers [--seconds S] [NET ...]

Each run is `caffe train` on an LMDB of random images, with every process pinned to a core of its
own (so this needs Linux). A worker keeps its batch size, so two take twice the images in a step.
"Unconnected" is two separate runs at once: what the machine gives when nothing is exchanged. The
three kinds of run alternate, and each figure is the median over the rounds.
"""

import argparse
import contextlib
import functools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import nets
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record
from recaffe.net import Network

TARGET = 1.7
WARM_UP_STEPS = 3
LAP = re.compile(r"Iteration (\d+) \(\S+ iter/s, (\S+)s/")


def write_job(name: str, folder: Path) -> int:
    """Write the database and the solver. Returns the bytes of gradient in a step."""
    net = nets.train_net(name)
    batch, *image = net.layer[0].input_param.shape[0].dim
    count = sum(entry.blob.count for entry in Network(net, pb.TRAIN, initialize=False).learnable)
    rng = np.random.default_rng(0)
    with create_database(folder / "db") as database:
        for index in range(4 * batch):
            record = array_record(rng.integers(0, 256, image, np.uint8), index % 2)
            database.put(b"%08d" % index, record)
    net.layer[0].CopyFrom(
        pb.LayerParameter(
            name="data",
            type="Data",
            top=["data", "label"],
            data_param={"source": "db", "backend": "LMDB", "batch_size": batch},
            transform_param={"mean_value": [128], "scale": 1 / 64},
        )
    )
    solver = nets.solver_param(net)
    solver.display = 1
    (folder / "solver.prototxt").write_text(str(solver))
    return 4 * count


def steps_per_second(process: subprocess.Popen, seconds: float) -> float:
    """Follow a run's log until it has trained for this long."""
    laps, line = [], ""
    for line in process.stderr:
        if (lap := LAP.search(line)) and int(lap[1]) > WARM_UP_STEPS:
            laps.append(float(lap[2]))
            if sum(laps) >= seconds:
                return len(laps) / sum(laps)
    raise SystemExit(f"training ended early: {line}")


def batches_per_second(folder: Path, cores: list[int], connected: bool, seconds: float) -> float:
    meeting = str(folder / uuid.uuid4().hex)
    processes = []
    with contextlib.ExitStack() as stack:
        for rank, core in enumerate(cores):
            variables = {"CAFFE_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "GLOG_minloglevel": "0"}
            if connected:
                variables |= {"RANK": str(rank), "WORLD_SIZE": "2", "CAFFE_MEETING_FILE": meeting}
            process = subprocess.Popen(
                [sys.executable, "-m", "caffe", "train", "-solver", "solver.prototxt"],
                cwd=folder,
                env=os.environ | variables,
                stderr=subprocess.PIPE,
                text=True,
                preexec_fn=functools.partial(os.sched_setaffinity, 0, {core}),
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        if connected:
            return len(cores) * steps_per_second(processes[0], seconds)
        with ThreadPoolExecutor() as pool:
            return sum(pool.map(functools.partial(steps_per_second, seconds=seconds), processes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("nets", nargs="*", default=["lenet", "cifar10_quick", "squeezenet"])
    parser.add_argument("--seconds", type=float, default=3, help="the length of one run")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise SystemExit("this benchmark needs two cores")

    print("| Net | Batch | Gradients | One worker | Two workers | Speed-up | Unconnected |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in args.nets:
        with tempfile.TemporaryDirectory() as folder:
            size = write_job(name, Path(folder))
            kinds = [(cores[:1], False), (cores, True), (cores, False)]
            rounds = [
                [batches_per_second(Path(folder), *kind, args.seconds) for kind in kinds]
                for _ in range(args.rounds)
            ]
        one, two, apart = (statistics.median(rates) for rates in zip(*rounds, strict=True))
        batch = nets.train_batch(name)
        print(
            f"| {nets.title(name)} | {batch} | {size / 1e6:.1f} MB | {one * batch:,.0f} images/s "
            f"| {two * batch:,.0f} images/s | {two / one:.2f}x | {apart / one:.2f}x |",
            flush=True,
        )
    print(f"\nThe target is a speed-up of {TARGET}x.")


if __name__ == "__main__":
    main()
