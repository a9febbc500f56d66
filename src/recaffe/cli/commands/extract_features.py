"""Run a net on its own data layer, and store some of its blobs in databases.

Each item of a batch becomes one Datum of floats, under a ten-digit key.
"""

import contextlib
import math
from pathlib import Path

import numpy as np

from recaffe import log
from recaffe.cli import Argument, Namespace, UsageError
from recaffe.cli.devices import use_device
from recaffe.cli.options import PRECISION, comma_list
from recaffe.cli.progress import progress_bar
from recaffe.errors import Error, did_you_mean
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import check_new_database, create_database
from recaffe.formats.datum import array_record

EXAMPLE = "caffe extract_features net.caffemodel train_test.prototxt fc7 fc7_lmdb 10 lmdb"
ARGUMENTS = [
    Argument("weights", "the trained weights"),
    Argument("model", "the net's prototxt, which is run in the TEST phase"),
    Argument("blobs", "the blobs to store, separated by commas", type=comma_list),
    Argument("databases", "the folder to create for each, separated by commas", type=comma_list),
    Argument("batches", "how many batches to run", type=int),
    Argument("backend", "lmdb or leveldb"),
    Argument("mode", "CPU (the default) or GPU", type=str.upper, optional=True),
    Argument("device", "the GPU's number, 0 by default", type=int, optional=True),
]
FLAGS = [PRECISION]


def run(args: Namespace) -> None:
    from recaffe.net import Network

    paths = [Path(name) for name in args.databases]
    _check_arguments(args, paths)
    use_device((args.device or 0) if args.mode == "GPU" else None)
    net = Network(args.model, pb.TEST, lean=True, precision=args.precision)
    known = dict(zip(net.blob_names, net.blobs, strict=True))
    for name in args.blobs:
        if name not in known:
            raise Error(f"{args.model} has no blob {name!r} in TEST.{did_you_mean(name, known)}")
    net.keep(args.blobs)
    net.load_weights(args.weights)

    log.info("Extracting Features")
    counts = [0] * len(paths)
    with contextlib.ExitStack() as stack:
        databases = [stack.enter_context(create_database(path, args.backend)) for path in paths]
        bar = stack.enter_context(progress_bar(args.batches, "batch"))
        for _ in range(args.batches):
            net.forward()
            for index, (name, database) in enumerate(zip(args.blobs, databases, strict=True)):
                for item in _items(known[name].values.read_host()):
                    database.put(b"%010d" % counts[index], array_record(item))
                    counts[index] += 1
            bar.update()
    for name, count in zip(args.blobs, counts, strict=True):
        log.info(f"Extracted features of {count} query images for feature blob {name}")
    log.info("Successfully extracted the features!")


def _check_arguments(args: Namespace, paths: list[Path]) -> None:
    if not 0 < len(args.blobs) == len(paths) == len({path.resolve() for path in paths}):
        raise UsageError("Give each blob a database of its own.")
    if args.batches < 1:
        raise UsageError(f"BATCHES must be at least 1, not {args.batches}.")
    if args.mode not in (None, "CPU", "GPU"):
        raise UsageError(f"MODE must be CPU or GPU, not {args.mode!r}.")
    for path in paths:
        check_new_database(path, args.backend)


def _items(batch: np.ndarray) -> np.ndarray:
    """The batch with exactly four axes: padded with 1s, or with the last ones joined."""
    shape = (*batch.shape, 1, 1, 1)
    return batch.reshape(*shape[:3], math.prod(shape[3:]))
