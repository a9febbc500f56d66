"""Reads an LMDB's records by position, straight from its file.

The `lmdb` package writes our databases, but it cannot read them for us. It refuses a database
that the user's script has open already, and since it maps the file, a cut-off or damaged one kills
the process. Plain reads need no lock, so they also serve read-only disks and forked children.

The file is a B+tree of pages. Pages 0 and 1 describe the two latest commits. A branch or leaf page
has a header, then the offsets of its nodes in key order. A value too big for its leaf lies in a run
of overflow pages.
"""

import os
import struct
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from recaffe.errors import Error, warn

_MAGIC = struct.pack("<I", 0xBEEFC0DE)
_BRANCH, _LEAF = 1, 2
_OVERFLOW = 1
_MAX_DEPTH = 32
# After the magic number: version, page size; the main tree's depth, entries and root; commit.
_COMMIT = struct.Struct("<4xI16xI44x6xH24xQQ8xQ")
# The end of a page header: kind, and where the offsets end.
_PAGE = struct.Struct("<HH2x")
# The value's size (in a branch, the child page), flags, the key's size.
_NODE = struct.Struct("<IHH")


@dataclass(frozen=True)
class _Layout:
    """What differs between versions of the format."""

    header: int  # bytes in a page header
    base: int  # where offsets in a page count from
    key_padding: int  # 1 if keys are padded to an even size


_LAYOUTS = {1: _Layout(16, 0, 0), 3: _Layout(24, 24, 1)}  # LMDB 0.9 and 1.0


class LmdbReader:
    """One thread at a time may read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = os.open(
                path / "data.mdb" if path.is_dir() else path,
                os.O_RDONLY | getattr(os, "O_BINARY", 0),
            )
        except OSError as error:
            raise Error(f"cannot open the LMDB {path}: {error.strerror}") from None
        weakref.finalize(self, os.close, self._file)
        self._commit = -1
        self._stat = os.fstat(self._file)
        self._load_latest_commit()

    def __len__(self) -> int:
        return self._entries

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        for start in range(0, self._entries, 16):
            yield from self.read(range(start, min(start + 16, self._entries)))

    def has_more_than(self, count: int) -> bool:
        return self._entries > count

    def read(self, positions: Iterable[int]) -> list[tuple[bytes, bytes]]:
        """The key and value at each position in key order. Positions wrap at the end."""
        self._follow_writer()
        if not self._entries:
            raise Error(f"the LMDB {self.path} has no records. Was its transaction committed?")
        try:
            return self._records(positions)
        except (struct.error, IndexError):
            raise self._damaged("a page points outside itself") from None

    def _records(self, positions: Iterable[int]) -> list[tuple[bytes, bytes]]:
        records = []
        first = end = 0
        base, key_padding = self._layout.base, self._layout.key_padding
        for position in positions:
            position %= self._entries
            if not first <= position < end:
                first, page, offsets = self._leaf_holding(position)
                end = first + len(offsets)
            node = base + offsets[position - first]
            size, flags, key_size = _NODE.unpack_from(page, node)
            key_end = node + _NODE.size + key_size
            start = key_end + (key_size & key_padding)
            key = page[key_end - key_size : key_end]
            if not flags:
                records.append((key, page[start : start + size]))
            elif flags == _OVERFLOW:
                (number,) = struct.unpack_from("<Q", page, start)
                offset = number * self._page_size + self._layout.header
                records.append((key, self._bytes(offset, size)))
            else:
                raise Error(
                    f"the LMDB {self.path} has named databases or duplicate keys. "
                    "Caffe's records go in the main database, one for each key."
                )
        return records

    def _leaf_holding(self, position: int) -> tuple[int, bytes, tuple[int, ...]]:
        """The position of the leaf's first record, its page and its nodes' offsets."""
        starts = self._starts
        while True:
            leaf = bisect_right(starts, position) - 1
            if leaf >= len(self._leaves):
                raise self._damaged("it holds fewer records than it says")
            page, offsets = self._page(self._leaves[leaf], _LEAF)
            if leaf == len(starts) - 1:
                starts.append(starts[leaf] + len(offsets))
            if position < starts[leaf + 1]:
                return starts[leaf], page, offsets

    def _page(self, number: int, kind: int) -> tuple[bytes, tuple[int, ...]]:
        header = self._layout.header
        page = self._bytes(number * self._page_size, self._page_size)
        flags, offsets_end = _PAGE.unpack_from(page, header - _PAGE.size)
        count = (self._layout.base + offsets_end - header) // 2
        if not flags & kind or int.from_bytes(page[:8], "little") != number or count < 1:
            raise self._damaged(f"page {number} is not what it should be")
        return page, struct.unpack_from(f"<{count}H", page, header)

    def _load_latest_commit(self) -> None:
        start = self._bytes(0, 32)
        header = start.find(_MAGIC)
        if header < 0:
            raise Error(f"{self.path} is not an LMDB, or its first page is damaged")
        first = _COMMIT.unpack(self._bytes(header, _COMMIT.size))
        version, page_size = first[:2]
        if version not in _LAYOUTS or _LAYOUTS[version].header != header:
            raise Error(
                f"the LMDB {self.path} was written by a 32-bit or unknown version of LMDB. "
                "Copy it with mdb_dump there and mdb_load here."
            )
        second = _COMMIT.unpack(self._bytes(page_size + header, _COMMIT.size))
        depth, entries, root, commit = max(first, second, key=lambda fields: fields[-1])[2:]
        if commit == self._commit:
            return
        if page_size < 256 or depth > _MAX_DEPTH or entries > self._stat.st_size // _NODE.size:
            raise self._damaged("its header does not fit its size")
        self._layout, self._page_size = _LAYOUTS[version], page_size
        pages = array("Q", [root] if entries else [])
        for _ in range(depth - 1):
            pages = self._children(pages)
        self._leaves = pages
        # The position of each leaf's first record, as far as the leaves have been read.
        self._starts = array("Q", [0])
        self._entries, self._commit = entries, commit

    def _children(self, branches: Iterable[int]) -> "array[int]":
        children = array("Q")
        try:
            for number in branches:
                page, offsets = self._page(number, _BRANCH)
                for offset in offsets:
                    low, high, _ = _NODE.unpack_from(page, self._layout.base + offset)
                    children.append(low | high << 32)
                if len(children) * self._page_size > self._stat.st_size:
                    raise self._damaged("it names more pages than it has")
        except struct.error:
            raise self._damaged("a page points outside itself") from None
        return children

    def _follow_writer(self) -> None:
        """Start again from the root after a commit, since a writer reuses the old pages."""
        before, self._stat = self._stat, os.fstat(self._file)
        if (before.st_mtime_ns, before.st_size) != (self._stat.st_mtime_ns, self._stat.st_size):
            commit = self._commit
            self._load_latest_commit()
            if commit != self._commit:
                warn(f"the LMDB {self.path} changed while it was open; reading its new records")

    def _bytes(self, offset: int, size: int) -> bytes:
        try:
            inside = offset + size <= self._stat.st_size
            content = _read_at(self._file, size, offset) if inside else b""
        except OSError as error:
            raise Error(f"cannot read the LMDB {self.path}: {error.strerror}") from None
        if len(content) != size:
            raise self._damaged(f"it ends before byte {offset + size}")
        return content

    def _damaged(self, cause: str) -> Error:
        return Error(f"the LMDB {self.path} is cut off or damaged: {cause}. Copy or make it again.")


def _seek_and_read(file: int, size: int, offset: int) -> bytes:
    os.lseek(file, offset, os.SEEK_SET)
    return os.read(file, size)


_read_at = getattr(os, "pread", _seek_and_read)  # Windows has no pread, and no fork to need it
