"""Undoes Snappy, LevelDB's compression: literal runs, and copies of earlier bytes."""

import functools
import importlib
from typing import Any

from recaffe.formats.leveldb.coding import Cursor, Damage

# Three bytes copy at most 64.
_MOST_GAIN = 22


def decompress(block: bytes) -> bytes:
    if Cursor(block).varint() > _MOST_GAIN * len(block):
        raise Damage("a compressed block is malformed")
    if (cramjam := _cramjam()) is None:
        return decompress_plainly(block)
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise Damage("a compressed block is malformed") from None


@functools.cache
def _cramjam() -> Any:
    """None where it is absent or cannot load, as under Wine 8."""
    try:
        return importlib.import_module("cramjam")
    except ImportError:
        return None


def decompress_plainly(block: bytes) -> bytes:
    fields, content = Cursor(block), bytearray()
    size = fields.varint()
    while fields.has_more():
        length, kind = divmod(fields.take(1)[0], 4)
        if kind == 0:
            if length >= 60:
                length = int.from_bytes(fields.take(length - 59), "little")
            content += fields.take(length + 1)
            continue
        if kind == 1:
            length, back = length % 8 + 4, length // 8 * 256 + fields.take(1)[0]
        else:
            length, back = length + 1, int.from_bytes(fields.take(2 * kind - 2), "little")
        if not 0 < back <= len(content):
            raise Damage("a compressed block is malformed")
        start = len(content) - back
        # A copy that reaches into itself repeats.
        content += (content[start : start + length] * (length // back + 1))[:length]
    if len(content) != size:
        raise Damage("a compressed block is malformed")
    return bytes(content)
