"""The manifest: which tables and logs make up a database. The file CURRENT names it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from recaffe.formats.leveldb.coding import Cursor, Damage, sized, varints
from recaffe.formats.leveldb.log import framed, read_messages

_ORDER, _LOG, _NEXT_FILE, _SEQUENCE, _COMPACTED, _REMOVED, _ADDED, _EARLIER_LOG = *range(1, 8), 9
_BYTE_ORDER = b"leveldb.BytewiseComparator"
#: The files that we write start with the manifest's number; those of tables follow.
MANIFEST_NUMBER = 1


class Table(NamedTuple):
    #: Tables may share keys with those of other levels, and in level 0 with any.
    level: int
    number: int
    size: int
    #: Its first and last keys, each with the eight bytes of its sequence number and kind.
    first: bytes
    last: bytes


def read_manifest(folder: Path) -> tuple[list[Table], list[Path]]:
    """The tables and the logs."""
    with open(folder / "CURRENT", "rb") as file:
        name = re.fullmatch(rb"(MANIFEST-\d+)\r?\n", file.read(64))
    if name is None:
        raise Damage("CURRENT does not name a manifest")
    tables: dict[tuple[int, int], Table] = {}
    numbers: dict[int, int] = {}
    for edit in map(Cursor, read_messages(folder / name[1].decode())):
        while edit.has_more():
            _apply(edit, tables, numbers)
    if _LOG not in numbers:
        raise Damage("its manifest is incomplete")
    logs = {int(p.stem): p for p in folder.glob("*.log") if re.fullmatch("[0-9]+", p.stem)}
    if numbers[_LOG] and numbers[_LOG] not in logs:
        logs[numbers[_LOG]] = folder / f"{numbers[_LOG]:06}.log"  # Reading it says that it is lost.
    live = (n for n in logs if n >= numbers[_LOG] or n == numbers.get(_EARLIER_LOG))
    return list(tables.values()), [logs[number] for number in live]


def _apply(edit: Cursor, tables: dict[tuple[int, int], Table], numbers: dict[int, int]) -> None:
    tag = edit.varint()
    if tag in (_LOG, _NEXT_FILE, _SEQUENCE, _EARLIER_LOG):
        numbers[tag] = edit.varint()
    elif tag == _ADDED:
        table = Table(edit.varint(), edit.varint(), edit.varint(), edit.sized(), edit.sized())
        tables[table.level, table.number] = table
    elif tag == _REMOVED:
        tables.pop((edit.varint(), edit.varint()), None)
    elif tag == _COMPACTED:
        edit.varint()
        edit.sized()
    elif tag != _ORDER:
        raise Damage("its manifest is not LevelDB's own (RocksDB's looks alike)")
    elif edit.sized() != _BYTE_ORDER:
        raise Damage("its keys are in an order of their own, which Caffe cannot read either")


def write_manifest(folder: Path, tables: Iterable[Table], next_file: int, sequence: int) -> None:
    """Finish a new database, whose log is empty."""
    fields = [
        varints(_ORDER) + sized(_BYTE_ORDER),
        varints(_LOG, next_file, _NEXT_FILE, next_file + 1, _SEQUENCE, sequence),
        *(
            varints(_ADDED, t.level, t.number, t.size) + sized(t.first) + sized(t.last)
            for t in tables
        ),
    ]
    name = f"MANIFEST-{MANIFEST_NUMBER:06}"
    (folder / f"{next_file:06}.log").touch()
    (folder / name).write_bytes(framed(b"".join(fields)))
    (folder / "CURRENT").write_bytes(f"{name}\n".encode())
