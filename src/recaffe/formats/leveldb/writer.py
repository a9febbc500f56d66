"""Writes a new LevelDB, one table for each batch of records."""

from pathlib import Path

from recaffe.formats.leveldb.coding import VALUE, require_crc32c
from recaffe.formats.leveldb.manifest import MANIFEST_NUMBER, Table, write_manifest
from recaffe.formats.leveldb.tables import stored_key, write_table

# LevelDB never rewrites the tables of this level for being many.
_LAST_LEVEL = 6


class LevelDbWriter:
    def __init__(self, folder: Path) -> None:
        require_crc32c()
        self._folder = folder
        self._tables: list[Table] = []
        self._next_file = MANIFEST_NUMBER + 1
        self._sequence = 0
        self._highest_key = b""

    def commit(self, records: list[tuple[bytes, bytes]]) -> None:
        """Keys may come in any order, and the last value of each counts."""
        if not records:
            return
        self._sequence += 1
        changes = [(k, -(self._sequence << 8 | VALUE), v) for k, v in sorted(dict(records).items())]
        # Old versions know tables only as .sst, and newer ones look for both names.
        with open(self._folder / f"{self._next_file:06}.sst", "wb") as file:
            write_table(file, changes)
            size = file.tell()
        level = 0 if self._tables and changes[0][0] <= self._highest_key else _LAST_LEVEL
        first, last = stored_key(changes[0]), stored_key(changes[-1])
        self._tables.append(Table(level, self._next_file, size, first, last))
        self._highest_key = max(self._highest_key, changes[-1][0])
        self._next_file += 1

    def finish(self) -> None:
        write_manifest(self._folder, self._tables, self._next_file, self._sequence)
