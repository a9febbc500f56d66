"""How much slower an SSD trains from AnnotatedData than from constant input.

    python -m benchmarks.detection_feed TRAIN_PROTOTXT [SECONDS]

The net's first layer is its AnnotatedData, and keeps all its settings but the source. That becomes
a database of JPEGs like Pascal VOC's: 500 by 375, about 100 kB, with three boxes each. Two lean
solvers take turns, as in `data_feed.py`.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.annotated_datum import Box, annotated_record
from recaffe.formats.databases import create_database
from recaffe.formats.definitions import load_net
from recaffe.formats.images import encode_image, resize_image
from recaffe.solvers import SGDSolver

TARGET = 1.25
_STEPS = 2


def write_database(path: Path) -> None:
    rng = np.random.default_rng(0)
    with create_database(path) as database:
        for index in range(50):
            image = resize_image(rng.integers(256, size=(3, 110, 150), dtype=np.uint8), 375, 500)
            datum = pb.Datum(data=encode_image(image, "jpg"), encoded=True)
            starts, sides = rng.uniform(0, 0.5, (3, 2)), rng.uniform(0.1, 0.5, (3, 2))
            boxes = [Box(1, tuple(corners)) for corners in np.hstack([starts, starts + sides])]
            database.put(b"%08d" % index, annotated_record(datum, boxes))


def make_solver(net: pb.NetParameter) -> SGDSolver:
    solver = pb.SolverParameter(net_param=net, base_lr=1e-6, momentum=0.9, lr_policy="fixed")
    return SGDSolver(solver, lean=True)


def make_solvers(net: pb.NetParameter, database: Path) -> tuple[SGDSolver, SGDSolver]:
    """One that has a batch in an Input layer, and one that reads the database."""
    net.layer[0].data_param.source = str(database)
    fed = make_solver(net)
    fed.step(1)
    batch = {name: fed.net.blobs[name].data for name in net.layer[0].top}
    net.layer[0].CopyFrom(pb.LayerParameter(type="Input", top=list(batch)))
    net.layer[0].input_param.shape.extend(pb.BlobShape(dim=each.shape) for each in batch.values())
    constant = make_solver(net)
    for name, array in batch.items():
        constant.net.blobs[name].data[...] = array
    constant.step(1)
    return constant, fed


def seconds_per_step(solver: SGDSolver) -> float:
    start = time.perf_counter()
    solver.step(_STEPS)
    return (time.perf_counter() - start) / _STEPS


def main() -> None:
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        write_database(Path(folder, "db"))
        constant, fed = make_solvers(load_net(sys.argv[1]).param, Path(folder, "db"))
        end = time.perf_counter() + (float(sys.argv[2]) if len(sys.argv) > 2 else 30)
        while time.perf_counter() < end or len(rounds) < 3:
            rounds.append((seconds_per_step(constant), seconds_per_step(fed)))
    times = [statistics.median(each) * 1e3 for each in zip(*rounds, strict=True)]
    ratios = sorted(fed_time / constant_time for constant_time, fed_time in rounds)
    print(f"Constant {times[0]:.0f} ms, AnnotatedData {times[1]:.0f} ms")
    print(
        f"Ratio {statistics.median(ratios):.3f} (target {TARGET}); "
        f"{ratios[0]:.3f} to {ratios[-1]:.3f} over {len(rounds)} rounds"
    )


if __name__ == "__main__":
    main()
