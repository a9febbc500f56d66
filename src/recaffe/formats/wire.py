"""Protobuf's binary encoding, read from and written to streams.

Weights are not parsed with the schema, for two reasons: forks give the same field numbers other
meanings, and a parsed message is one more copy of every array.
"""

import contextlib
import io
from collections.abc import Container, Iterator
from typing import BinaryIO

import numpy as np

from recaffe.formats.limits import MAX_ENTRIES

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
_FIXED_SIZES = {FIXED64: 8, FIXED32: 4}
_MANY_ENTRIES = 5000
_CHUNK = 4096
_LONGEST_HEADER = 20


class Malformed(Exception):
    """The bytes are not a message. The text says why."""


class CutOff(Malformed):
    """A field runs past the end of the file."""


class Reader:
    """Walks the fields of messages in a seekable stream."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.size = file.seek(0, io.SEEK_END)
        self.position = file.seek(0)

    def fields(self, length: int) -> Iterator[tuple[int, int, int]]:
        """The number, wire type and value of each field in the next `length` bytes.

        For all but a VARINT the value is the length of the content, and the stream stands at its
        start. The caller may read it or leave it.
        """
        end = self.position + length
        while (start := self.position) < end:
            number, wire_type = divmod(self.varint(), 8)
            if not 0 < number < 2**29 or wire_type not in (VARINT, FIXED64, BYTES, FIXED32):
                raise Malformed(f"no field starts at byte {start}")
            value = _FIXED_SIZES.get(wire_type) or self.varint()
            after = self.position + (0 if wire_type == VARINT else value)
            if after > end:
                if length == self.size:
                    raise CutOff(f"it has {self.size:,} bytes, and needs at least {after:,}")
                raise Malformed(f"the field at byte {start} overruns the message that holds it")
            yield number, wire_type, value
            if self.position != after:
                self.seek(after)

    def lists_too_many(self, numbers: Container[int], found: int, start: int, end: int) -> bool:
        """Whether a message has over `MAX_ENTRIES` of these fields, of which `found` are decoded.

        Once a list has proved long it is counted, which is far quicker than decoding it.
        """
        if found != _MANY_ENTRIES:
            return found > MAX_ENTRIES
        count = 0
        with contextlib.suppress(IndexError, KeyError):  # `fields` will meet the damage too.
            while start < end and count <= MAX_ENTRIES:
                self.file.seek(start)
                chunk, at = self.file.read(_CHUNK + _LONGEST_HEADER), 0
                stop = min(_CHUNK, end - start)
                while at < stop:
                    tag, at = _varint_at(chunk, at)
                    if tag & 7 == BYTES:
                        length, at = _varint_at(chunk, at)
                        at += length
                        count += tag >> 3 in numbers
                    else:
                        at = at + _FIXED_SIZES[tag & 7] if tag & 7 else _varint_at(chunk, at)[1]
                start += at
        self.seek(self.position)
        return count > MAX_ENTRIES

    def seek(self, position: int) -> None:
        self.position = self.file.seek(position)

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.file.read(1)
            if not byte:
                raise CutOff(f"it ends within a number, after {self.size:,} bytes")
            self.position += 1
            value |= (byte[0] & 0x7F) << shift
            if byte[0] < 0x80:
                return value & (2**64 - 1)
        raise Malformed(f"the number before byte {self.position} is too long")

    def read(self, length: int) -> bytes:
        content = self.file.read(length)
        self._advance(len(content), length)
        return content

    def read_array(self, length: int) -> np.ndarray:
        """The next bytes, read straight into a new array."""
        array = np.empty(length, np.uint8)
        self._advance(self.file.readinto(array), length)  # type: ignore[attr-defined]
        return array

    def _advance(self, got: int, wanted: int) -> None:
        self.position += got
        if got != wanted:
            raise CutOff("it shrank while it was read")


def _varint_at(chunk: bytes, at: int) -> tuple[int, int]:
    """With where it ends."""
    value = shift = 0
    while (byte := chunk[at]) > 0x7F and shift < 63:
        value |= (byte & 0x7F) << shift
        shift += 7
        at += 1
    return value | byte << shift, at + 1


def signed(value: int) -> int:
    """A VARINT as an int32 or int64 field means it."""
    return value - 2**64 if value >= 2**63 else value


def varint(value: int) -> bytes:
    """The encoding of a number that is not negative."""
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def nested(number: int, parts: list[bytes | memoryview]) -> list[bytes | memoryview]:
    """The pieces of a BYTES field whose content is `parts`, which are not copied."""
    return [varint(number * 8 + BYTES) + varint(sum(map(len, parts))), *parts]
