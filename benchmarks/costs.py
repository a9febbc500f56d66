"""Whether the cost of unusual sizes grows faster than the work that they ask for.

    python -m benchmarks.costs [NAME ...]

Each case runs at one size and at about ten times that. A figure is the least processor time of
three runs with new nets, after one that compiles the kernels.
"""

import contextlib
import math
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import caffe
from caffe import layers
from caffe.proto import caffe_pb2 as pb
from recaffe.formats.databases import create_database
from recaffe.formats.datum import array_record
from recaffe.formats.weights import read_weights

#: Given a scratch folder and 1 or 10, a case prepares its files and returns what is to be timed.
Run = Callable[[], object]

RATIO_TARGET = 10


def first_passes(layer: Callable, channels: int, side: int, **fields: object) -> Run:
    spec = caffe.NetSpec()
    spec.x = layers.Input(shape={"dim": [1, channels, side, side]})
    spec.y = layer(spec.x, **fields)
    definition = spec.to_proto()
    definition.force_backward = True

    def run() -> None:
        net = caffe.Net(definition, caffe.TRAIN)
        net.forward()
        net.blobs["y"].diff[...] = 1
        net.backward()

    return run


def longer(side: int, scale: int) -> int:
    """The side of a square of `scale` times the area."""
    return round(side * math.sqrt(scale))


def global_pooling(folder: Path, scale: int) -> Run:
    """Over 200 x 200 pixels."""
    fields = {"pool": pb.PoolingParameter.AVE, "global_pooling": True}
    return first_passes(layers.Pooling, 16, longer(200, scale), **fields)


def deconvolution(folder: Path, scale: int) -> Run:
    """Of 3 x 3 pixels, with a stride and a kernel of 100."""
    stride = longer(100, scale)
    param = {"num_output": 4, "kernel_size": stride, "stride": stride}
    return first_passes(layers.Deconvolution, 4, 3, convolution_param=param)


def padding(folder: Path, scale: int) -> Run:
    """Of 3,162 and then 10,000, around 9 x 9 pixels, with a stride of 100."""
    fields = {"num_output": 4, "kernel_size": 3, "stride": 100, "pad": longer(3162, scale)}
    return first_passes(layers.Convolution, 4, 9, **fields)


def whole_image_kernel(folder: Path, scale: int) -> Run:
    """Of 64 x 64 pixels."""
    side = longer(64, scale)
    return first_passes(layers.Convolution, 4, side, num_output=4, kernel_size=side)


def first_batch(backend: str, folder: Path, scale: int) -> Run:
    """From 20,000 records like MNIST's."""
    record = array_record(np.zeros((1, 28, 28), np.uint8), 0)
    with create_database(folder / "db", backend) as database:
        for index in range(20000 * scale):
            database.put(b"%08d" % index, record)
    spec = caffe.NetSpec()
    spec.x, spec.label = layers.Data(source=str(folder / "db"), batch_size=64, ntop=2)
    return lambda: caffe.Net(spec.to_proto(), caffe.TRAIN).forward()


def refused(call: Run) -> None:
    with contextlib.suppress(caffe.Error):
        call()
        sys.exit("it was not refused")


def endless_caffemodel(folder: Path, scale: int) -> Run:
    """Of just over 1,000,000 layers."""
    layer = pb.NetParameter(layer=[pb.LayerParameter(name="a")]).SerializeToString()
    (folder / "model").write_bytes(layer * (10**6 * scale + 1))
    return lambda: refused(lambda: read_weights(folder / "model"))


def absurd_resize(folder: Path, scale: int) -> Run:
    """To 100,000 x 100,000 pixels."""
    size = (longer(100000, scale),) * 2
    return lambda: refused(lambda: caffe.io.resize_image(np.zeros((4, 4, 3)), size))


CASES = {
    **{
        case.__name__: case for case in (global_pooling, deconvolution, padding, whole_image_kernel)
    },
    **{backend: partial(first_batch, backend) for backend in ("lmdb", "leveldb")},
    **{case.__name__: case for case in (endless_caffemodel, absurd_resize)},
}


def measure(case: Callable[[Path, int], Run], scale: int) -> float:
    """Milliseconds."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        run, seconds = case(Path(folder), scale), []
        for _ in range(4):
            start = time.process_time()
            run()
            seconds.append(time.process_time() - start)
    return 1000 * min(seconds[1:])


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        small, large = (measure(CASES[name], scale) for scale in (1, 10))
        print(
            f"{name}: {small:.1f} ms, and {large:.1f} ms at ten times the size; "
            f"ratio {large / max(small, 0.1):.1f} (target {RATIO_TARGET} or less)",
            flush=True,
        )
