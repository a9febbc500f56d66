"""Compute the mean image of a database, for a data layer's mean_file.

It also prints the mean of each channel, for mean_value.
"""

from pathlib import Path

import numpy as np

from recaffe import log
from recaffe.cli import Argument, Flag, Namespace
from recaffe.cli.conversion import with_progress
from recaffe.errors import Error
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.databases import BACKENDS, Database, open_database, record_name
from recaffe.formats.datum import decode_record
from recaffe.formats.files import atomic_file
from recaffe.formats.lmdb_reader import LmdbReader

EXAMPLE = "caffe compute_image_mean train_lmdb mean.binaryproto"
FLAGS = [Flag("backend", "not needed: a database's files show its kind", choices=BACKENDS)]
ARGUMENTS = [
    Argument("database", "the database's folder", type=Path),
    Argument("output", "the mean file to write", type=Path, optional=True),
]


def run(args: Namespace) -> None:
    mean = _mean_image(open_database(args.database))
    channels, height, width = mean.shape
    log.info(f"Number of channels: {channels}")
    for channel, plane in enumerate(mean):
        log.info(f"mean_value channel [{channel}]: {plane.mean():g}")
    if args.output is not None:
        log.info(f"Write to {args.output}")
        blob = pb.BlobProto(num=1, channels=channels, height=height, width=width)
        blob.data.extend(mean.ravel().tolist())
        with atomic_file(args.output) as temporary:
            temporary.write_bytes(blob.SerializeToString())


def _mean_image(database: Database) -> np.ndarray:
    """Summed in float64: Caffe's float32 sum starts to round after some 65,000 images."""
    total = None
    count = 0
    # Counting a LevelDB would mean reading it twice.
    length = len(database) if isinstance(database, LmdbReader) else None
    for record in with_progress(database, length):
        image, _ = decode_record(database, record)
        if total is None:
            total = np.zeros(image.shape)
        if image.shape != total.shape:
            raise Error(
                f"{record_name(database, record[0])} has shape {image.shape}, but the first has "
                f"{total.shape}. Convert again with -resize_height and -resize_width."
            )
        total += image
        count += 1
    if total is None:
        raise Error(f"{database.path} has no records")
    return total / count
