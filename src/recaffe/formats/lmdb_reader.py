"""Reads an LMDB's records by position, straight from its file.

The `lmdb` package writes our databases, but it cannot read them for us. It refuses a database
that the user's script has open already, and since it maps the file, a cut-off or damaged one kills
the process. Plain reads need no lock, so they also serve read-only disks and forked children.

The file is a B+tree of pages. Pages 0 and 1 describe the two latest commits. A branch or leaf page
has a header, then the offsets of its nodes in key order. A value too big for its leaf lies in a run
of overflow pages.

A writer knows nothing of us, and reuses old pages, but never those of the two latest commits. So
records are sound if their commit is still one of those after they have been read.
"""

import contextlib
import os
import struct
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from recaffe.errors import Error, warn

_MAGIC = struct.pack("<I", 0xBEEFC0DE)
_BRANCH, _LEAF = 1, 2
_OVERFLOW = 1
_MAX_DEPTH = 32
_ATTEMPTS = 50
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


class _Commit(NamedTuple):
    depth: int
    entries: int
    root: int
    number: int


class Overwritten(Error):
    """A writer has reused the pages of the commit that was being read."""


class _Tree:
    """The pages of one commit, as far as they have been needed."""

    def __init__(self, commit: _Commit) -> None:
        self.commit = commit
        #: For each level from the root down, its pages in key order.
        self.pages = [array("Q", [commit.root]), *(array("Q") for _ in range(commit.depth - 1))]
        #: For each of those, the index of its first child; for a leaf, of its first record.
        self.starts = [array("Q", [0]) for _ in self.pages]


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
        self._size = os.fstat(self._file).st_size
        self._layout, self._page_size = self._format()
        self._tree = _Tree(_Commit(0, 0, 0, -1))
        self._follow_writer()

    def __len__(self) -> int:
        return self._tree.commit.entries

    def __iter__(self) -> Iterator[tuple[bytes, bytes]]:
        """All the records of one commit. Raises `Overwritten`."""
        tree = self._follow_writer()
        for start in range(0, tree.commit.entries, 64):
            yield from self._sound_records(tree, range(start, min(start + 64, tree.commit.entries)))

    def has_more_than(self, count: int) -> bool:
        return len(self) > count

    def read(self, positions: Iterable[int]) -> list[tuple[bytes, bytes]]:
        """The key and value at each position in key order, all of the latest commit.

        Positions wrap at the end.
        """
        positions = list(positions)
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(Overwritten):
                return self._sound_records(self._follow_writer(), positions)
        return self._sound_records(self._follow_writer(), positions)

    def _sound_records(self, tree: _Tree, positions: Iterable[int]) -> list[tuple[bytes, bytes]]:
        if not tree.commit.entries:
            raise Error(f"the LMDB {self.path} has no records. Was its transaction committed?")
        try:
            records = self._records(tree, positions)
        except (Error, struct.error, IndexError) as error:
            self._check_unchanged(tree)  # Reused pages look like damage.
            if isinstance(error, Error):
                raise
            raise self._damaged("a page points outside itself") from None
        self._check_unchanged(tree)
        return records

    def _check_unchanged(self, tree: _Tree) -> None:
        if tree.commit not in self._commits():
            raise Overwritten(
                f"another program rewrote the LMDB {self.path} while it was being read. "
                "Wait until that has finished, or read a copy made with mdb_copy."
            ) from None

    def _records(self, tree: _Tree, positions: Iterable[int]) -> list[tuple[bytes, bytes]]:
        records = []
        first = end = 0
        base, key_padding = self._layout.base, self._layout.key_padding
        for position in positions:
            position %= tree.commit.entries
            if not first <= position < end:
                first, page, offsets = self._leaf_holding(tree, position)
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

    def _leaf_holding(self, tree: _Tree, position: int) -> tuple[int, bytes, tuple[int, ...]]:
        """The position of the leaf's first record, its page and its nodes' offsets."""
        starts = tree.starts[-1]
        while True:
            leaf = bisect_right(starts, position) - 1
            page, offsets = self._page(self._number(tree, len(tree.pages) - 1, leaf), _LEAF)
            if leaf == len(starts) - 1:
                starts.append(starts[leaf] + len(offsets))
            if position < starts[leaf + 1]:
                return starts[leaf], page, offsets

    def _number(self, tree: _Tree, level: int, index: int) -> int:
        """Of a page, by its index in its level."""
        pages = tree.pages[level]
        if not level and index:
            raise self._damaged("it holds fewer records than it says")
        while level and index >= (starts := tree.starts[level - 1])[-1]:
            page, offsets = self._page(self._number(tree, level - 1, len(starts) - 1), _BRANCH)
            nodes = (_NODE.unpack_from(page, self._layout.base + offset) for offset in offsets)
            pages[starts[-1] :] = array("Q", [low | high << 32 for low, high, _ in nodes])
            if len(pages) * self._page_size > self._size:
                raise self._damaged("it names more pages than it has")
            starts.append(len(pages))
        return pages[index]

    def _page(self, number: int, kind: int) -> tuple[bytes, tuple[int, ...]]:
        header = self._layout.header
        page = self._bytes(number * self._page_size, self._page_size)
        flags, offsets_end = _PAGE.unpack_from(page, header - _PAGE.size)
        count = (self._layout.base + offsets_end - header) // 2
        if not flags & kind or int.from_bytes(page[:8], "little") != number or count < 1:
            raise self._damaged(f"page {number} is not what it should be")
        return page, struct.unpack_from(f"<{count}H", page, header)

    def _format(self) -> tuple[_Layout, int]:
        """With the size of a page."""
        start = self._bytes(0, 32)
        header = start.find(_MAGIC)
        if header < 0:
            raise Error(f"{self.path} is not an LMDB, or its first page is damaged")
        version, page_size = _COMMIT.unpack(self._bytes(header, _COMMIT.size))[:2]
        if version not in _LAYOUTS or _LAYOUTS[version].header != header:
            raise Error(
                f"the LMDB {self.path} was written by a 32-bit or unknown version of LMDB. "
                "Copy it with mdb_dump there and mdb_load here."
            )
        if page_size < 256:
            raise self._damaged("its header does not fit its size")
        return _LAYOUTS[version], page_size

    def _commits(self) -> list[_Commit]:
        starts = (page * self._page_size + self._layout.header for page in (0, 1))
        return [_Commit(*_COMMIT.unpack(self._bytes(start, _COMMIT.size))[2:]) for start in starts]

    def _follow_writer(self) -> _Tree:
        """The tree of the latest commit."""
        commit = max(self._commits(), key=lambda commit: commit.number)
        if commit != self._tree.commit:
            self._size = os.fstat(self._file).st_size
            if commit.depth > _MAX_DEPTH or commit.entries > self._size // _NODE.size:
                raise self._damaged("its header does not fit its size")
            before, self._tree = self._tree.commit, _Tree(commit)
            if before.number >= 0:
                warn(f"the LMDB {self.path} changed while it was open; reading its new records")
        return self._tree

    def _bytes(self, offset: int, size: int) -> bytes:
        try:
            inside = offset + size <= self._size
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
