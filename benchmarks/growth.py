"""Whether build time grows linearly with a net's size, and whether memory grows with use.

    python -m benchmarks.growth [build] [steps] [sizes] [weights]

Each measurement runs in a fresh process. Memory is the resident set, so this needs Linux.
"""

import gc
import multiprocessing
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import caffe
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record
from recaffe.formats.weights import StoredBlob, read_weights, write_caffemodel

BUILD_RATIO_TARGET = 12
BLOCK = """
layer {{ name: "conv{i}" type: "Convolution" bottom: "x{i}" top: "y{i}" convolution_param {{
  num_output: 8 kernel_size: 3 pad: 1 weight_filler {{ type: "xavier" }} }} }}
layer {{ name: "norm{i}" type: "BatchNorm" bottom: "y{i}" top: "y{i}"
  batch_norm_param {{ use_global_stats: false }} }}
layer {{ name: "scale{i}" type: "Scale" bottom: "y{i}" top: "y{i}" }}
layer {{ name: "relu{i}" type: "ReLU" bottom: "y{i}" top: "y{i}" }}
layer {{ name: "sum{i}" type: "Eltwise" bottom: "x{i}" bottom: "y{i}" top: "x{next}" }}
"""
INPUT = 'layer { name: "in" type: "Input" top: "x0" input_param { shape { dim: [1, 8, 8, 8] } } }'
DATA = """layer { name: "data" type: "Data" top: "x0" top: "label"
  transform_param { crop_size: 8 mirror: true scale: 0.004 }
  data_param { source: "db" batch_size: 4 shuffle: true } }"""
HEAD = """
layer { name: "drop" type: "Dropout" bottom: "x2" top: "x2" }
layer { name: "fc" type: "InnerProduct" bottom: "x2" top: "fc"
  inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = """net: "net.prototxt" type: "Adam" base_lr: 0.001 momentum: 0.9 lr_policy: "fixed"
test_iter: 2 test_interval: 100 snapshot: 1000 display: 20 average_loss: 20"""


def blocks(count: int) -> str:
    """Residual blocks of five layers."""
    return "".join(BLOCK.format(i=i, next=i + 1) for i in range(count))


def memory(field: str = "VmRSS") -> float:
    """In MiB."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def build(folder: Path) -> None:
    """From the prototxt to a net that is ready to run; the best of five."""
    seconds: dict[int, list[float]] = {1000: [], 10000: []}
    for layers in seconds:
        (folder / str(layers)).write_text(INPUT + blocks(layers // 5))
    for _ in range(5):
        for layers, times in seconds.items():
            gc.collect()
            start = time.perf_counter()
            net = caffe.Net(folder / str(layers), caffe.TRAIN)
            times.append(time.perf_counter() - start)
            del net
    small, large = map(min, seconds.values())
    print(
        f"build: 1,000 layers {small:.2f} s, 10,000 layers {large:.2f} s, "
        f"ratio {large / small:.1f} (target {BUILD_RATIO_TARGET} or less)"
    )


def steps(folder: Path) -> None:
    """Training from an LMDB, with tests and snapshots, while a script reads blobs."""
    rng = np.random.default_rng(0)
    with create_database(folder / "db") as database:
        for index in range(101):
            image = rng.integers(0, 256, (8, 10, 10), np.uint8)
            database.put(b"%08d" % index, array_record(image, index % 3))
    (folder / "net.prototxt").write_text(DATA + blocks(2) + HEAD)
    (folder / "solver.prototxt").write_text(SOLVER)
    solver = caffe.get_solver(folder / "solver.prototxt")
    readings = []
    while solver.iter < 21000:
        solver.step(10)
        assert np.isfinite(solver.net.blobs["loss"].data + solver.net.params["fc"][0].data).all()
        if solver.iter % 5000 == 1000:
            readings.append(memory())
    print("steps: MiB after 1,000 steps and each 5,000 more:", *(f"{x:.1f}" for x in readings))


def sizes(folder: Path) -> None:
    """A new input size before every pass, no size twice, after one pass at the largest."""
    (folder / "net.prototxt").write_text(INPUT + blocks(2))
    shapes = [(height, width) for height in range(8, 48) for width in range(8, 48)]
    np.random.default_rng(0).shuffle(shapes)
    for lean in (False, True):
        net = caffe.Net(folder / "net.prototxt", caffe.TEST, lean=lean)
        readings = []
        for count, shape in enumerate([(48, 48), *shapes[:1250]]):
            net.blobs["x0"].reshape(1, 8, *shape)
            net.forward(x0=np.ones((1, 8, *shape), np.float32))
            if count and count % 250 == 0:
                readings.append(memory())
        print(f"sizes, {lean=}: MiB after each 250 changes:", *(f"{x:.1f}" for x in readings))


def weights(folder: Path) -> None:
    """Reading a caffemodel of 500 MiB from the page cache."""
    blob = StoredBlob(np.ones((1280, 1024), np.float32))
    layers = [(pb.LayerParameter(name=str(index)), [blob]) for index in range(100)]
    write_caffemodel(folder / "big.caffemodel", "big", layers)
    before, start = memory(), time.perf_counter()
    read_weights(folder / "big.caffemodel")
    seconds = time.perf_counter() - start
    print(f"weights: 500 MiB read in {seconds:.2f} s, peak {memory('VmHWM') - before:.0f} MiB")


if __name__ == "__main__":
    measurements = {each.__name__: each for each in (build, steps, sizes, weights)}
    for name in sys.argv[1:] or measurements:
        with tempfile.TemporaryDirectory() as scratch:
            context = multiprocessing.get_context("spawn")
            process = context.Process(target=measurements[name], args=[Path(scratch)])
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(process.exitcode)
