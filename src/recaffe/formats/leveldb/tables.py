"""A table: blocks of sorted changes, a block that says where those are, and a footer."""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO, TypeAlias

from recaffe.formats.leveldb.coding import Change, Cursor, Damage, checksum, varints
from recaffe.formats.leveldb.snappy import decompress

_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER = 48
# After a block come its kind of compression and its checksum.
_TRAILER = 5
_PLAIN, _SNAPPY = 0, 1
_BLOCK = 4096

#: A block's offset and size.
Handle: TypeAlias = tuple[int, int]


def read_handles(file: BinaryIO, size: int) -> list[Handle]:
    """Where the blocks of changes are, in a table of this size."""
    footer = _read(file, size - _FOOTER, _FOOTER)
    if not footer.endswith(_MAGIC):
        raise Damage(f"{os.path.basename(file.name)} is not a table")
    fields = Cursor(footer)
    _, index = _handle(fields), _handle(fields)
    return [_handle(Cursor(value)) for _, _, value in read_block(file, index)]


def _handle(fields: Cursor) -> Handle:
    return fields.varint(), fields.varint()


def read_block(file: BinaryIO, handle: Handle) -> list[Change]:
    block = _unpacked(file, handle)
    # It ends with a list of the entries that a search may start from, and that list's length.
    end = len(block) - 4 - 4 * int.from_bytes(block[-4:], "little")
    if end < 0:
        raise Damage(f"{os.path.basename(file.name)} has a malformed block")
    entries, key, changes = Cursor(block[:end]), b"", []
    while entries.has_more():
        shared, own, size = entries.varint(), entries.varint(), entries.varint()
        key = key[:shared] + entries.take(own)
        changes.append(as_change(key, entries.take(size)))
    return changes


def _unpacked(file: BinaryIO, handle: Handle) -> bytes:
    offset, size = handle
    stored = _read(file, offset, size + _TRAILER)
    if checksum(stored[:-4]) != stored[-4:]:
        raise Damage(f"{os.path.basename(file.name)} fails its checksum at byte {offset}")
    block, compression = stored[:size], stored[size]
    if compression == _PLAIN:
        return block
    if compression == _SNAPPY:
        return decompress(block)
    raise Damage(f"{os.path.basename(file.name)} is compressed, but not by Snappy")


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    if not 0 <= offset <= file.seek(0, os.SEEK_END) - size:
        raise Damage(f"{os.path.basename(file.name)} is cut off")
    file.seek(offset)
    return file.read(size)


def as_change(stored_key: bytes, value: bytes) -> Change:
    return stored_key[:-8], -int.from_bytes(stored_key[-8:], "little"), value


def stored_key(change: Change) -> bytes:
    return change[0] + (-change[1]).to_bytes(8, "little")


def write_table(file: BinaryIO, changes: Iterable[Change]) -> None:
    """They must be sorted. Nothing is compressed, which not every build of Caffe could undo."""
    index = [(block[-1][0], _write_block(file, block)) for block in _blocks(changes)]
    handles = _write_block(file, []) + _write_block(file, index)  # The first would list filters.
    file.write(handles.ljust(_FOOTER - len(_MAGIC), b"\0") + _MAGIC)


def _blocks(changes: Iterable[Change]) -> Iterator[list[tuple[bytes, bytes]]]:
    block, size = [], 0
    for change in changes:
        block.append((stored_key(change), change[2]))
        size += sum(map(len, block[-1]))
        if size >= _BLOCK:
            yield block
            block, size = [], 0
    if block:
        yield block


def _write_block(file: BinaryIO, entries: list[tuple[bytes, bytes]]) -> bytes:
    """Returns its handle, encoded. Every key is whole, so a search may start from any."""
    block, starts = bytearray(), []
    for key, value in entries:
        starts.append(len(block))
        block += varints(0, len(key), len(value)) + key + value
    starts = starts or [0]
    block += struct.pack(f"<{len(starts) + 1}I", *starts, len(starts))
    handle, stored = varints(file.tell(), len(block)), bytes(block) + bytes([_PLAIN])
    file.write(stored + checksum(stored))
    return handle
