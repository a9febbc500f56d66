"""Which snapshots a run has written, so that `snapshot_keep` removes those and no others."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from recaffe import log
from recaffe.errors import warn

_ENDING = r"_iter_[0-9]+(_raw)?\.(caffemodel|solverstate)(\.h5)?"


@dataclass
class Written:
    """One snapshot."""

    #: Each file's name and checksum, the solverstate's first. That file cannot hold its own.
    files: dict[str, int | None]
    is_finite: bool

    @property
    def name(self) -> str:
        return next(iter(self.files), "")


def checksum_of(path: str | os.PathLike[str]) -> int | None:
    """None if the file cannot be read."""
    total = 0
    try:
        with open(path, "rb") as file:
            while block := file.read(1 << 22):
                total = zlib.crc32(block, total)
    except OSError:
        return None
    return total


def joined(earlier: Sequence[Written], later: Sequence[Written]) -> list[Written]:
    names = {each.name for each in later}
    return [*(each for each in earlier if each.name not in names), *later]


def prune(written: Sequence[Written], keep: int, prefix: str) -> list[Written]:
    """Remove all but the last `keep` good snapshots and the last bad one. Returns what is left.

    A file goes only if it is under the present prefix, and still holds what the run wrote.
    """
    good = [each for each in written if each.is_finite][-keep:]
    bad = [each for each in written if not each.is_finite][-1:]
    left = [each for each in written if each in good + bad]
    folder, stem = os.path.split(prefix)
    for snapshot in (each for each in written if each not in left):
        for name, checksum in snapshot.files.items():
            path = os.path.join(folder, name)
            is_named_so = re.fullmatch(re.escape(stem) + _ENDING, name) and os.path.isfile(path)
            if is_named_so and checksum is not None and checksum_of(path) == checksum:
                try:
                    os.remove(path)
                    log.info(f"Removing the old snapshot file {path}")
                except OSError as error:
                    warn(f"Cannot remove the old snapshot file {path}: {error.strerror}.")
    return left
