"""How much slower training is from an LMDB, with crop and mirror, than from constant input.

    python benchmarks/data_feed.py [SECONDS_PER_NET]

Each net is trained by two lean solvers, as `caffe train` builds them, in alternating rounds. One
reads a database of random images; the other has one batch of it in an Input layer. The ratio is the
median over the rounds. The prefetch thread loads a batch for each one taken, so its work falls in
the timed steps. The databases are in the page cache; "streamed" ones are not kept in memory by us.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import caffe
from caffe import layers as L
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record
from recaffe.solvers import SGDSolver

TARGET = 1.10


class Job(NamedTuple):
    name: str
    batch: int
    stored: tuple[int, int, int]
    crop: int
    records: int
    #: Outputs, kernel and stride of each convolution, and whether pooling follows it.
    convolutions: list[tuple[int, int, int, bool]]
    hidden: int


LENET = [(20, 5, 1, True), (50, 5, 1, True)]
CIFAR = [(32, 3, 1, False), (32, 3, 1, True), (64, 3, 1, False), (64, 3, 1, True)]
IMAGENET = [(64, 7, 2, True), (64, 1, 1, False), (128, 3, 1, True), (256, 3, 1, True)]
JOBS = [
    Job("LeNet", 64, (1, 32, 32), 28, 60_000, LENET, 500),
    Job("LeNet, streamed", 64, (1, 32, 32), 28, 300_000, LENET, 500),
    Job("CIFAR-sized", 100, (3, 36, 36), 32, 50_000, CIFAR, 64),
    Job("ImageNet-sized, streamed", 16, (3, 256, 256), 227, 1000, IMAGENET, 64),
]


def write_database(path: Path, job: Job) -> None:
    images = np.random.default_rng(0).integers(256, size=(97, *job.stored), dtype=np.uint8)
    values = [array_record(image, index % 10) for index, image in enumerate(images)]
    with create_database(path) as database:
        for index in range(job.records):
            database.put(b"%08d" % index, values[index % len(values)])


def make_solver(job: Job, database: Path | None) -> SGDSolver:
    net = caffe.NetSpec()
    if database is None:
        shapes = [[job.batch, job.stored[0], job.crop, job.crop], [job.batch]]
        net.data, net.label = L.Input(shape=[{"dim": shape} for shape in shapes], ntop=2)
    else:
        transform = {"crop_size": job.crop, "mirror": True, "mean_value": 128, "scale": 1 / 128}
        net.data, net.label = L.Data(
            source=str(database), batch_size=job.batch, transform_param=transform, ntop=2
        )
    top, xavier = net.data, {"type": "xavier"}
    for outputs, kernel, stride, is_pooled in job.convolutions:
        top = L.Convolution(
            top, num_output=outputs, kernel_size=kernel, stride=stride, weight_filler=xavier
        )
        if is_pooled:
            top = L.Pooling(top, kernel_size=2, stride=2)
    top = L.ReLU(L.InnerProduct(top, num_output=job.hidden, weight_filler=xavier), in_place=True)
    top = L.InnerProduct(top, num_output=10, weight_filler=xavier)
    net.loss = L.SoftmaxWithLoss(top, net.label)
    solver = pb.SolverParameter(
        net_param=net.to_proto(), base_lr=1e-6, momentum=0.9, lr_policy="fixed", solver_mode="CPU"
    )
    return SGDSolver(solver, lean=True)


def seconds_per_step(solver: SGDSolver, steps: int) -> float:
    solver.step(1)
    start = time.perf_counter()
    solver.step(steps)
    return (time.perf_counter() - start) / steps


def measure(job: Job, seconds: float) -> tuple[float, float, float]:
    """The step from constant input, the step from the database, and their ratio."""
    with tempfile.TemporaryDirectory() as folder:
        write_database(Path(folder, "db"), job)
        fed, constant = make_solver(job, Path(folder, "db")), make_solver(job, None)
        fed.step(1)
        for name in ("data", "label"):
            constant.net.blobs[name].data[...] = fed.net.blobs[name].data
        steps = max(round(0.2 / seconds_per_step(constant, 2)), 2)
        rounds = []
        end = time.perf_counter() + seconds
        while time.perf_counter() < end or len(rounds) < 3:
            rounds.append((seconds_per_step(constant, steps), seconds_per_step(fed, steps)))
    constant_times, fed_times = zip(*rounds, strict=True)
    ratio = statistics.median(fed_time / constant_time for constant_time, fed_time in rounds)
    return statistics.median(constant_times), statistics.median(fed_times), ratio


def main() -> None:
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 10
    print(f"| Net | Batch | Constant, ms | LMDB, ms | Ratio (target {TARGET:.2f}) |")
    print("|---|---|---|---|---|")
    for job in JOBS:
        constant, fed, ratio = measure(job, seconds)
        print(
            f"| {job.name} | {job.batch} | {constant * 1e3:.2f} | {fed * 1e3:.2f} | {ratio:.3f} |"
        )


if __name__ == "__main__":
    main()
