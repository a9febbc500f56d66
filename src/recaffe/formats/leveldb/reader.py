"""Reads a LevelDB's records by position."""

import heapq
import itertools
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias, TypeVar

from recaffe.errors import Error, warn
from recaffe.formats.leveldb.coding import VALUE, Change, Damage
from recaffe.formats.leveldb.log import read_changes
from recaffe.formats.leveldb.manifest import Table, read_manifest
from recaffe.formats.leveldb.tables import Handle, as_change, read_block, read_handles

_Record: TypeAlias = tuple[bytes, bytes]
#: A table's number, a block's offset and size, and a position in it. The logs count as one block.
_Place: TypeAlias = tuple[int, int, int, int]
_LOGS = 0
_MOST_OPEN_FILES = 32
_Result = TypeVar("_Result")


class LevelDbReader:
    """One thread at a time may read.

    It takes no lock and keeps no file open between calls, so any number of nets and forked
    processes can share a database, on a read-only disk too.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._absolute = path.absolute()
        self._scan: _Scan | None = None

    def __len__(self) -> int:
        return self._ask(lambda scan: scan.count_up_to(sys.maxsize))

    def __iter__(self) -> Iterator[_Record]:
        for start in itertools.count(0, 64):
            records = self._ask(partial(_Scan.records, positions=range(start, start + 64)))
            if not records:
                return
            yield from records.values()

    def has_more_than(self, count: int) -> bool:
        return self._ask(lambda scan: scan.count_up_to(count + 1)) > count

    def read(self, positions: Iterable[int]) -> list[_Record]:
        """The key and value at each position in key order. Positions wrap at the end."""
        positions = list(positions)

        def wrapping(scan: _Scan) -> list[_Record]:
            records = scan.records(positions)
            if not (count := scan.count_up_to(max(positions, default=0) + 1)):
                raise Error(f"the LevelDB {self.path} has no records")
            records |= scan.records({position % count for position in positions} - records.keys())
            return [records[position % count] for position in positions]

        return self._ask(wrapping)

    def _ask(self, question: Callable[["_Scan"], _Result]) -> _Result:
        # A scan that was interrupted, by an exception or a fork, is not put back.
        scan, self._scan = self._scan, None
        try:
            try:
                scan = scan or _Scan(self._absolute)
                with scan:
                    answer = question(scan)
            except FileNotFoundError:
                # Caffe, or a script, has opened the database and merged its files.
                with _Scan(self._absolute) as scan:
                    answer = question(scan)
                warn(f"the LevelDB {self.path} changed while it was open; reading its new files")
        except OSError as error:
            cause = f"{Path(error.filename or '').name}: {error.strerror}".removeprefix(": ")
            raise Error(f"cannot read the LevelDB {self.path}: {cause}") from None
        except Damage as damage:
            raise Error(
                f"cannot read the LevelDB {self.path}: {damage}. Copy or make it again."
            ) from None
        self._scan = scan
        return answer


class _Scan:
    """LevelDB cannot count or seek by position, so this notes the place of each record it meets."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        tables, logs = read_manifest(folder)
        self._logged = sorted(change for log in logs for change in read_changes(log))
        self._files: dict[int, BinaryIO] = {}
        self._places = array("Q")
        self._rest = self._noting_places(tables)

    def __enter__(self) -> "_Scan":
        return self

    def __exit__(self, *exception: object) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def count_up_to(self, most: int) -> int:
        """How many records there are, or `most` if there are more."""
        while len(self._places) // 4 < most and next(self._rest, None):
            pass
        return min(len(self._places) // 4, most)

    def records(self, positions: Iterable[int]) -> dict[int, _Record]:
        """Those that there are, in order."""
        found, latest, block = {}, None, self._logged
        for position in sorted(set(positions)):
            if self.count_up_to(position + 1) <= position:
                break
            number, offset, size, index = self._places[4 * position : 4 * position + 4]
            if latest != (number, offset):
                latest, block = (number, offset), self._block(number, (offset, size))
            found[position] = block[index][0], block[index][2]
        return found

    def _noting_places(self, tables: list[Table]) -> Iterator[bool]:
        """One more at each step. A run is tables that follow each other in key order."""
        runs: dict[tuple[int, int], list[Table]] = {}
        for table in sorted(tables, key=lambda table: as_change(table.first, b"")):
            runs.setdefault((table.level, 0 if table.level else table.number), []).append(table)
        previous = None
        logged = self._keys_in(_LOGS, (0, 0))
        for key, tag, place in heapq.merge(logged, *map(self._keys_of, runs.values())):
            if key != previous and -tag & 255 == VALUE:
                self._places.extend(place)
                yield True
            previous = key

    def _keys_of(self, run: list[Table]) -> Iterator[tuple[bytes, int, _Place]]:
        for table in run:
            for handle in read_handles(self._file(table.number), table.size):
                yield from self._keys_in(table.number, handle)

    def _keys_in(self, number: int, handle: Handle) -> list[tuple[bytes, int, _Place]]:
        block = self._block(number, handle)
        return [(key, tag, (number, *handle, i)) for i, (key, tag, _) in enumerate(block)]

    def _block(self, number: int, handle: Handle) -> list[Change]:
        return self._logged if number == _LOGS else read_block(self._file(number), handle)

    def _file(self, number: int) -> BinaryIO:
        if number not in self._files:
            if len(self._files) >= _MOST_OPEN_FILES:
                self._files.pop(next(iter(self._files))).close()
            path = self._folder / f"{number:06}.sst"
            path = path if path.exists() else path.with_suffix(".ldb")
            self._files[number] = open(path, "rb", buffering=0)  # noqa: SIM115 (__exit__ closes it)
        return self._files[number]
