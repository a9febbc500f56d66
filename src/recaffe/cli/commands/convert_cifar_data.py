"""Convert CIFAR-10 to a training and a test database.

It reads the binary version, and writes cifar10_train_BACKEND and cifar10_test_BACKEND.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from recaffe import log
from recaffe.cli import Argument, Namespace
from recaffe.cli.conversion import with_progress, write_database
from recaffe.errors import Error
from recaffe.formats.databases import check_new_database
from recaffe.formats.datum import array_record

EXAMPLE = "caffe convert_cifar_data cifar-10-batches-bin . lmdb"
ARGUMENTS = [
    Argument("input", "the folder of data_batch_1.bin to test_batch.bin", type=Path),
    Argument("output", "the folder for the two databases", type=Path),
    Argument("backend", "lmdb or leveldb"),
]

_PARTS = {
    "train": [f"data_batch_{number}.bin" for number in range(1, 6)],
    "test": ["test_batch.bin"],
}
_SHAPE = (3, 32, 32)
_RECORD_BYTES = 1 + 3 * 32 * 32


def run(args: Namespace) -> None:
    jobs = []
    for part, names in _PARTS.items():
        path = args.output / f"cifar10_{part}_{args.backend}"
        check_new_database(path, args.backend)
        files = [args.input / name for name in names]
        jobs.append((path, files, sum(map(_count_records, files))))
    args.output.mkdir(parents=True, exist_ok=True)
    for path, files, count in jobs:
        log.info(f"Writing {path}")
        digits = max(5, len(str(count - 1)))
        values = itertools.chain.from_iterable(map(_datums, files))
        records = ((b"%0*d" % (digits, index), value) for index, value in enumerate(values))
        write_database(path, args.backend, with_progress(records, count))


def _count_records(path: Path) -> int:
    if not path.is_file():
        raise Error(f"there is no file {path}. Use CIFAR-10's binary version, not the Python one.")
    count, rest = divmod(path.stat().st_size, _RECORD_BYTES)
    if rest or not count:
        raise Error(f"{path} is cut off, or is not made of records of {_RECORD_BYTES} bytes")
    return count


def _datums(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while record := file.read(_RECORD_BYTES):
            yield array_record(np.frombuffer(record, np.uint8, offset=1).reshape(_SHAPE), record[0])
