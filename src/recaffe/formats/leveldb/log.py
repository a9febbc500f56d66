"""The log format, which the manifest shares: messages, cut to fit blocks of 32 KiB."""

import struct
from collections.abc import Iterator
from pathlib import Path

from recaffe.errors import warn
from recaffe.formats.leveldb.coding import DELETION, VALUE, Change, Cursor, Damage, checksum

_BLOCK = 1 << 15
# A piece's checksum, size and kind.
_HEADER = struct.Struct("<4sHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4


def read_messages(path: Path) -> Iterator[bytes]:
    """As in LevelDB, a last message that was never finished does not count."""
    pieces: list[bytes] = []
    is_cut = False
    with open(path, "rb") as file:
        while block := file.read(_BLOCK):
            start = 0
            # What is left of a block may be zeros.
            while any(header := block[start : start + _HEADER.size]):
                crc, size, kind = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
                start += _HEADER.size + size
                if is_cut := len(block) < start <= _BLOCK:
                    break
                piece = block[start - size : start]
                if crc != checksum(header[-1:] + piece):
                    raise Damage(f"{path.name} fails its checksum")
                if kind in (_WHOLE, _FIRST) and not any(pieces):
                    pieces = []  # Old versions left an empty first piece at a block's end.
                elif kind not in (_MIDDLE, _LAST) or not pieces:
                    raise Damage(f"a part of {path.name} is missing")
                pieces.append(piece)
                if kind in (_WHOLE, _LAST):
                    yield b"".join(pieces)
                    pieces = []
    if is_cut or pieces:
        warn(f"{path} ends in the middle of a write, whose records are left out.")


def framed(message: bytes) -> bytes:
    """A log that holds this one message."""
    room = _BLOCK - _HEADER.size
    pieces = [message[start : start + room] for start in range(0, len(message), room)]
    kinds = [_WHOLE] if len(pieces) == 1 else [_FIRST, *[_MIDDLE] * (len(pieces) - 2), _LAST]
    return b"".join(
        _HEADER.pack(checksum(bytes([kind]) + piece), len(piece), kind) + piece
        for kind, piece in zip(kinds, pieces, strict=True)
    )


def read_changes(path: Path) -> Iterator[Change]:
    """Each message of a database's log is a batch of changes."""
    for batch in map(Cursor, read_messages(path)):
        first, count = struct.unpack("<QI", batch.take(12))
        for sequence in range(first, first + count):
            kind, key = batch.varint(), batch.sized()
            if kind not in (DELETION, VALUE):
                raise Damage(f"{path.name} holds an unknown kind of change")
            yield key, -(sequence << 8 | kind), batch.sized() if kind == VALUE else b""
