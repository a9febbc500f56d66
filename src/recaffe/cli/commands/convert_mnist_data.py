"""Convert MNIST or Fashion-MNIST to a database.

The IDX files may still be gzipped.
"""

from pathlib import Path

from recaffe import log
from recaffe.cli import Argument, Namespace
from recaffe.cli.conversion import BACKEND, mnist_records, with_progress, write_database
from recaffe.formats.idx import LabelledImages

EXAMPLE = "caffe convert_mnist_data train-images-idx3-ubyte train-labels-idx1-ubyte train_lmdb"
FLAGS = [BACKEND]
ARGUMENTS = [
    Argument("images", "the IDX file of images", type=Path),
    Argument("labels", "the IDX file of labels", type=Path),
    Argument("database", "the folder to create", type=Path),
]


def run(args: Namespace) -> None:
    images = LabelledImages(args.images, args.labels)
    log.info(f"A total of {len(images)} items.")
    write_database(args.database, args.backend, with_progress(mnist_records(images), len(images)))
