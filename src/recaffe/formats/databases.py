"""Opens and creates the key-value databases that hold Datums: LMDB and LevelDB."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from recaffe.errors import Error, printable
from recaffe.formats.files import atomic_directory
from recaffe.formats.leveldb.reader import LevelDbReader
from recaffe.formats.leveldb.writer import LevelDbWriter
from recaffe.formats.lmdb_reader import LmdbReader

BACKENDS = ("lmdb", "leveldb")
_COMMIT_BYTES = 32 << 20
_FIRST_MAP_BYTES = 64 << 20
# On Windows the whole map takes room on the disk.
_MOST_MAP_GROWTH = 1 << 30
_MAX_LMDB_KEY = 511

Record = tuple[bytes, bytes]
_Commit = Callable[[list[Record]], None]


class Database(Protocol):
    """Keys and values, in key order."""

    path: Path

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Record]: ...

    def has_more_than(self, count: int) -> bool:
        """Unlike `len`, this never reads the whole of a large database."""

    def read(self, positions: Iterable[int]) -> list[Record]:
        """The records at these positions, which wrap at the end."""


def open_database(path: Path) -> Database:
    """Open a database to read. Its files say which kind it is."""
    try:
        if (path / "data.mdb").is_file() or path.is_file():
            return LmdbReader(path)
        if (path / "CURRENT").is_file():
            return LevelDbReader(path)
        found = path.exists()
    except OSError as error:
        raise Error(f"cannot open the database {path}: {error.strerror}") from None
    if not found:
        raise Error(f"there is no database at {path}")
    raise Error(
        f"{path} is neither an LMDB (a folder with data.mdb) nor a LevelDB (a folder with "
        "CURRENT). Make one with convert_imageset."
    )


def record_name(database: Database, key: bytes) -> str:
    """How messages name a record."""
    return f"{database.path}: record '{printable(key.decode(errors='backslashreplace'))}'"


class DatabaseWriter:
    """Gathers records, and commits them in pieces of bounded size."""

    def __init__(self, commit: _Commit) -> None:
        self._commit = commit
        self._pending: list[Record] = []
        self._pending_bytes = 0

    def put(self, key: bytes, value: bytes) -> None:
        self._pending.append((key, value))
        self._pending_bytes += len(key) + len(value)
        if self._pending_bytes >= _COMMIT_BYTES:
            self.flush()

    def flush(self) -> None:
        self._commit(self._pending)
        self._pending, self._pending_bytes = [], 0


def check_new_database(path: Path, backend: str) -> None:
    """Raise what `create_database` would, before any long work."""
    if backend not in BACKENDS:
        raise Error(f"unknown database backend {backend!r}; use lmdb or leveldb")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise Error(f"{path} already exists. Remove it, or choose another name.")


@contextlib.contextmanager
def create_database(path: Path, backend: str = "lmdb") -> Iterator[DatabaseWriter]:
    """Write a new database, which appears at `path` only if the block ends normally."""
    check_new_database(path, backend)
    opener = _writing_lmdb if backend == "lmdb" else _writing_leveldb
    with atomic_directory(path) as folder, opener(folder, path) as commit:
        writer = DatabaseWriter(commit)
        yield writer
        writer.flush()


@contextlib.contextmanager
def _writing_lmdb(folder: Path, path: Path) -> Iterator[_Commit]:
    import lmdb

    def commit(records: list[Record]) -> None:
        # A key only orders its record, so the end of a very long one can go.
        records = [(key[:_MAX_LMDB_KEY], value) for key, value in records]
        while True:
            try:
                with environment.begin(write=True) as transaction:
                    transaction.cursor().putmulti(records)
                return
            except lmdb.MapFullError:
                size = environment.info()["map_size"]
                environment.set_mapsize(size + min(size, _MOST_MAP_GROWTH))

    try:
        # Asked to create the folder, the package garbles a non-ASCII name on Windows.
        with lmdb.open(str(folder), _FIRST_MAP_BYTES, create=False, sync=False) as environment:
            yield commit
            environment.sync(True)
            used = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
        os.truncate(folder / "data.mdb", used)
    except lmdb.Error as error:
        raise Error(f"cannot write {path}: {error}. Is the disk full?") from None


@contextlib.contextmanager
def _writing_leveldb(folder: Path, path: Path) -> Iterator[_Commit]:
    writer = LevelDbWriter(folder)
    yield writer.commit
    writer.finish()
