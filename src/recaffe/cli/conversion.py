"""What the tools that write or read whole databases share."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from recaffe import log
from recaffe.cli.flags import Flag
from recaffe.cli.progress import progress_bar
from recaffe.errors import Error
from recaffe.formats.databases import BACKENDS, Record, create_database
from recaffe.formats.datum import array_record
from recaffe.formats.files import atomic_file
from recaffe.formats.idx import LabelledImages

BACKEND = Flag("backend", "the kind of database to write", default="lmdb", choices=BACKENDS)
_Item = TypeVar("_Item")


def with_progress(items: Iterable[_Item], total: int | None, every: int = 10000) -> Iterator[_Item]:
    """The items, counted on a bar and, for logs, in Caffe's lines."""
    count = 0
    with progress_bar(total, "file") as bar:
        for count, item in enumerate(items, 1):
            yield item
            bar.update()
            if count % every == 0:
                log.info(f"Processed {count} files.")
    if count % every:
        log.info(f"Processed {count} files.")


def write_database(path: Path, backend: str, records: Iterable[Record]) -> None:
    with create_database(path, backend) as database:
        for key, value in records:
            database.put(key, value)


def write_text(path: Path, text: str, source: Path) -> None:
    """Write what was made from the file `source`, but never over that."""
    if path.exists() and path.samefile(source):
        raise Error(f"{path} is the input. Name another file for the output.")
    with atomic_file(path) as temporary:
        temporary.write_bytes(text.encode(errors="surrogateescape"))


def mnist_records(images: LabelledImages) -> Iterator[Record]:
    for index, (image, label) in enumerate(images):
        yield b"%08d" % index, array_record(image, label)
