"""Reads a LevelDB's records by position, through plyvel."""

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from recaffe.errors import Error

# Handles from before a fork. Closing one could wait for a thread that the child does not have.
_inherited: list[Any] = []


def import_plyvel() -> Any:
    """The plyvel module, or an error that says how to get it."""
    try:
        import plyvel
    except ImportError:
        raise Error("LevelDB needs the plyvel package: pip install 'recaffe[leveldb]'") from None
    return plyvel


class LevelDbReader:
    """One thread at a time may read.

    LevelDB locks and rewrites a folder that it opens, even to read. So each reader opens a
    temporary folder of links to the tables, and any number of nets and processes can share a
    database, on a read-only disk too.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._absolute = path.absolute()
        self._plyvel = import_plyvel()
        self._process = 0
        # LevelDB cannot count or seek by position, so keep the keys met so far.
        self._keys: list[bytes] = []
        self._has_all_keys = False

    def __len__(self) -> int:
        with self._opened() as database:
            self._find_keys(database, None)
        return len(self._keys)

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        with self._opened() as database:
            yield from database.iterator(verify_checksums=True, fill_cache=False)

    def has_more_than(self, count: int) -> bool:
        with self._opened() as database:
            self._find_keys(database, count + 1)
        return len(self._keys) > count

    def read(self, positions: Iterable[int]) -> list[tuple[bytes, bytes]]:
        """The key and value at each position in key order. Positions wrap at the end."""
        positions = list(positions)
        with self._opened() as database:
            self._find_keys(database, max(positions) + 1)
            if not self._keys:
                raise Error(f"the LevelDB {self.path} has no records")
            keys = [self._keys[position % len(self._keys)] for position in positions]
            return [(key, database.get(key, b"", verify_checksums=True)) for key in keys]

    def _find_keys(self, database: Any, count: int | None) -> None:
        keys = self._keys
        if self._has_all_keys or (count is not None and len(keys) >= count):
            return
        after_last = keys[-1] + b"\0" if keys else None
        with database.iterator(
            start=after_last, include_value=False, verify_checksums=True
        ) as later_keys:
            for key in later_keys:
                keys.append(key)
                if len(keys) == count:
                    return
        self._has_all_keys = True

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            if self._process != os.getpid():
                self._open()
            yield self._database
        except (self._plyvel.Error, OSError) as error:
            raise Error(f"cannot read the LevelDB {self.path}: {error}") from None

    def _open(self) -> None:
        folder = Path(tempfile.mkdtemp(prefix="caffe-leveldb-"))
        handles: list[Any] = []
        weakref.finalize(self, _close, handles, folder, os.getpid())
        for file in self._absolute.iterdir():
            if file.suffix in (".ldb", ".sst"):
                (folder / file.name).symlink_to(file)
            elif file.suffix == ".log" or file.name.startswith(("CURRENT", "MANIFEST")):
                shutil.copyfile(file, folder / file.name)
        self._database = self._plyvel.DB(str(folder), paranoid_checks=True, max_open_files=100)
        handles.append(self._database)
        self._process = os.getpid()


def _close(handles: list[Any], folder: Path, process: int) -> None:
    if process != os.getpid():
        _inherited.extend(handles)
        return
    # Dropping the handle closes it, once no thread is reading through it.
    handles.clear()
    shutil.rmtree(folder, ignore_errors=True)
