"""Write a ready-to-train example: a net, a solver and their data.

`lenet` is a small convolutional net that tells ten kinds of clothing apart. `ssd` is a detector
that finds clothes in a larger picture, and `segnet` labels each pixel of one. Their data is made
from a sample of Fashion-MNIST by Zalando Research (MIT licence): 5,000 training and 1,000 test
images.
"""

import importlib
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path

from recaffe.cli import Argument, Flag, Namespace, UsageError
from recaffe.cli.conversion import mnist_records, with_progress, write_database
from recaffe.errors import Error, shell_word
from recaffe.example.sample import sample_images, shipped_text
from recaffe.formats.databases import Record, open_database
from recaffe.formats.files import atomic_file
from recaffe.formats.idx import LabelledImages

EXAMPLE = """
    caffe example lenet lenet
    caffe train -solver lenet/solver.prototxt
"""
FLAGS = [
    Flag(
        "data",
        "for lenet: a folder with the four IDX files of MNIST or Fashion-MNIST, to use instead of "
        "the sample",
        type=Path,
        metavar="FOLDER",
    )
]
ARGUMENTS = [
    Argument("name", "the example: lenet, ssd or segnet"),
    Argument("dir", "the folder to write it in", type=Path),
]

_NAMES = ("lenet", "ssd", "segnet")
_TEST_BATCH = 100
_SAMPLE_STEPS, _FULL_STEPS = 1000, 5000

_Databases = dict[str, Callable[[], Iterable[Record]]]


def run(args: Namespace) -> None:
    if args.name not in _NAMES:
        raise UsageError(f"There is no example {args.name!r}; there is {', '.join(_NAMES)}.")
    if args.data is not None and args.name != "lenet":
        raise UsageError("-data is for lenet only.")
    if args.dir.exists() and not args.dir.is_dir():
        raise Error(f"{args.dir} is a file. Name a folder to write the example in.")
    if args.name == "lenet":
        summary, files, databases = _lenet(args.data)
    else:
        module = importlib.import_module(f"recaffe.example.{args.name}")
        summary, files = module.SUMMARY, module.files()
        databases = getattr(module, "databases", dict)()
    if args.data is None:
        files["DATA-LICENSE.txt"] = shipped_text("fashion_mnist/LICENSE").encode()
    _write(args.dir, files, databases)
    solver = str(args.dir / "solver.prototxt")
    print(f"Wrote {summary}. Train it:")
    print(f"  caffe train -solver {shell_word(solver)}")


def _write(folder: Path, files: dict[str, bytes], databases: _Databases) -> None:
    """Running the command again is harmless, but never undoes an edit."""
    absent = {name for name in (*files, *databases) if not (folder / name).exists()}
    changed = itertools.chain(
        (name for name in files.keys() - absent if (folder / name).read_bytes() != files[name]),
        (name for name in databases.keys() - absent if _differs(folder / name, databases[name]())),
    )
    if name := min(changed, default=None):
        raise Error(f"{folder / name} exists and differs from the example. Choose another folder.")
    for name in sorted(absent):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name in databases:
            write_database(folder / name, "lmdb", databases[name]())
        else:
            with atomic_file(folder / name) as temporary:
                temporary.write_bytes(files[name])


def _differs(path: Path, records: Iterable[Record]) -> bool:
    pairs = itertools.zip_longest(open_database(path), records)
    return any(stored != wanted for stored, wanted in pairs)


def _lenet(data: Path | None) -> tuple[str, dict[str, bytes], _Databases]:
    train, test = (sample_images(part, data) for part in ("train", "t10k"))
    steps = _SAMPLE_STEPS if data is None else _FULL_STEPS
    values = {
        "body": shipped_text("lenet_body.prototxt"),
        "test_batch": _TEST_BATCH,
        "test_iter": max(len(test) // _TEST_BATCH, 1),
        "max_iter": steps,
        "test_interval": steps // 4,
    }
    files = {
        name: shipped_text(name, **values).encode()
        for name in ("train_test.prototxt", "deploy.prototxt", "solver.prototxt")
    }

    def records(images: LabelledImages) -> Iterable[Record]:
        return with_progress(mnist_records(images), len(images)) if data else mnist_records(images)

    databases = {"train_lmdb": lambda: records(train), "test_lmdb": lambda: records(test)}
    return f"LeNet, {len(train):,} training images and {len(test):,} test images", files, databases
