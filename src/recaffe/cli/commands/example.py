"""Write a ready-to-train example: a net, a solver and their databases.

`lenet` is a small convolutional net that tells ten kinds of clothing apart. Its data is a sample
of Fashion-MNIST by Zalando Research (MIT licence): 5,000 training and 1,000 test images.
"""

import itertools
import os
import shlex
from pathlib import Path
from string import Template

from recaffe.cli import Argument, Flag, Namespace, UsageError
from recaffe.cli.conversion import mnist_records, with_progress, write_database
from recaffe.errors import Error
from recaffe.formats.databases import open_database
from recaffe.formats.files import atomic_file
from recaffe.formats.idx import LabelledImages

EXAMPLE = """
    caffe example lenet lenet
    caffe train -solver lenet/solver.prototxt
"""
FLAGS = [
    Flag(
        "data",
        "a folder with the four IDX files of MNIST or Fashion-MNIST, to use instead of the sample",
        type=Path,
        metavar="FOLDER",
    )
]
ARGUMENTS = [
    Argument("name", "the example: lenet"),
    Argument("dir", "the folder to write it in", type=Path),
]

_SHIPPED = Path(__file__).parents[2] / "example"
_SAMPLE = _SHIPPED / "fashion_mnist"
_TEST_BATCH = 100
_SAMPLE_STEPS, _FULL_STEPS = 1000, 5000


def run(args: Namespace) -> None:
    if args.name != "lenet":
        raise UsageError(f"There is no example {args.name!r}; there is lenet.")
    if args.dir.exists() and not args.dir.is_dir():
        raise Error(f"{args.dir} is a file. Name a folder to write the example in.")
    train, test = (_find_images(args.data or _SAMPLE, part) for part in ("train", "t10k"))
    databases = {args.dir / "train_lmdb": train, args.dir / "test_lmdb": test}
    texts = {args.dir / name: text for name, text in _texts(len(test), args.data is None).items()}

    # Running the command again is harmless, but never undoes an edit.
    changed = [path for path, text in texts.items() if path.exists() and path.read_bytes() != text]
    changed += [path for path, images in databases.items() if _holds_others(path, images)]
    if changed:
        raise Error(f"{changed[0]} exists and differs from the example. Choose another folder.")

    args.dir.mkdir(parents=True, exist_ok=True)
    for path, images in databases.items():
        if not path.exists():
            records = mnist_records(images)
            write_database(
                path, "lmdb", with_progress(records, len(images)) if args.data else records
            )
    for path, text in texts.items():
        with atomic_file(path) as temporary:
            temporary.write_bytes(text)
    solver = str(args.dir / "solver.prototxt")
    print(f"Wrote LeNet, {len(train):,} training images and {len(test):,} test images. Train it:")
    print(f"  caffe train -solver {shlex.quote(solver) if os.name == 'posix' else solver}")


def _find_images(folder: Path, part: str) -> LabelledImages:
    files = []
    for kind, axes in (("images", 3), ("labels", 1)):
        names = [f"{part}-{kind}{mark}idx{axes}-ubyte{end}" for mark in "-." for end in ("", ".gz")]
        found = [folder / name for name in names if (folder / name).is_file()]
        if not found:
            raise Error(f"{folder} has no {names[0]} or {names[1]}")
        files.append(found[0])
    return LabelledImages(*files)


def _texts(test_count: int, is_sample: bool) -> dict[str, bytes]:
    def read(name: str) -> str:
        return (_SHIPPED / name).read_text(encoding="utf-8")

    steps = _SAMPLE_STEPS if is_sample else _FULL_STEPS
    values = {
        "body": read("lenet_body.prototxt"),
        "test_batch": _TEST_BATCH,
        "test_iter": max(test_count // _TEST_BATCH, 1),
        "max_iter": steps,
        "test_interval": steps // 4,
    }
    texts = {
        name: Template(read(name)).substitute(values)
        for name in ("train_test.prototxt", "deploy.prototxt", "solver.prototxt")
    }
    if is_sample:
        texts["DATA-LICENSE.txt"] = read("fashion_mnist/LICENSE")
    return {name: text.encode() for name, text in texts.items()}


def _holds_others(path: Path, images: LabelledImages) -> bool:
    if not path.exists():
        return False
    pairs = itertools.zip_longest(open_database(path), mnist_records(images))
    return any(stored != wanted for stored, wanted in pairs)
