"""The numbers, strings and checksums that all of LevelDB's files are made of."""

import importlib
from typing import Any, TypeAlias

from recaffe.errors import Error

DELETION, VALUE = 0, 1
#: A key; its sequence number times 256 plus DELETION or VALUE, negated; and its value.
#: So they sort as LevelDB sorts them: by key, and the latest first.
Change: TypeAlias = tuple[bytes, int, bytes]


class Damage(Exception):
    """A file is not as the format says. The reader adds which database it belongs to."""


def require_crc32c() -> Any:
    try:
        return importlib.import_module("google_crc32c")
    except ImportError:
        raise Error('LevelDB needs google-crc32c: pip install "recaffe[leveldb]"') from None


def checksum(content: bytes) -> bytes:
    """CRC-32C, rotated and offset, as it is stored."""
    crc = require_crc32c().value(content)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


def varints(*numbers: int) -> bytes:
    content = bytearray()
    for number in numbers:
        while number > 127:
            content.append(number & 127 | 128)
            number >>= 7
        content.append(number)
    return bytes(content)


def sized(content: bytes) -> bytes:
    return varints(len(content)) + content


class Cursor:
    """Takes one field after another from some bytes."""

    def __init__(self, content: bytes) -> None:
        self._content, self._position = content, 0

    def has_more(self) -> bool:
        return self._position < len(self._content)

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        if self._position > len(self._content):
            raise Damage("a field runs past its end")
        return self._content[start : self._position]

    def varint(self) -> int:
        number = shift = 0
        while shift < 64 and self._position < len(self._content):
            byte = self._content[self._position]
            self._position += 1
            number |= (byte & 127) << shift
            if byte < 128:
                return number
            shift += 7
        raise Damage("a number runs past its end")

    def sized(self) -> bytes:
        return self.take(self.varint())
