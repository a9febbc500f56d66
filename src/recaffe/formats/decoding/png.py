"""PNG files. OpenCV leaves their conversions to libpng."""

import struct
import zlib
from functools import cached_property

import numpy as np
from PIL import Image

from recaffe.formats.decoding.picture import Picture, exif_orientation

_CHUNK = struct.Struct(">I4s")
_NEEDED = (b"IHDR", b"PLTE", b"IDAT")
_END = b"\0\0\0\0IEND\xaeB`\x82"
#: Samples in a pixel, by colour type.
_SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
_GRAY, _RGB, _PALETTE, _RGBA = 0, 2, 3, 6


class Png(Picture):
    format = "PNG"
    signature = rb"\x89PNG\r\n\x1a\n"

    def orientation(self) -> int:
        return exif_orientation(self._body(b"eXIf"))

    def open(self) -> Image.Image:
        """Pillow gets only the chunks that make the pixels, since it gives up on others' faults."""
        size = {_GRAY: 2, _RGB: 6}.get(self._color_type, 0)
        has_key = self._color_type == _PALETTE or len(self._body(b"tRNS")) == size
        kinds = (*_NEEDED, b"tRNS") if has_key else _NEEDED
        kept = [chunk for kind, chunk in self._chunks if kind in kinds]
        return self._opened(b"".join([self.content[:8], *kept, _END]))

    @cached_property
    def image(self) -> Image.Image:
        """Pillow leaves missing rows black, so a black last row is checked."""
        image = self.open()
        width, height = image.size
        if not any(image.crop((0, height - 1, width, height)).tobytes()):
            row = -(-width * self._depth * _SAMPLES[self._color_type] // 8) + 1
            rows = b"".join(chunk[8:-4] for kind, chunk in self._chunks if kind == b"IDAT")
            if len(zlib.decompressobj().decompress(rows, row * height)) < row * height:
                raise ValueError("it has too few rows")
        return image

    def _mixed(self, blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
        """libpng mixes in linear light if the file states its gamma."""

        def mixed(blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
            return 9797 * red + 19234 * green + 3737 * blue

        def table(power: float) -> np.ndarray:
            return (255 * (np.arange(256) / 255) ** power + 0.5).astype(np.int32)

        gamma = self._gamma()
        if gamma > 0 and abs(gamma - 1) > 0.05:
            linear = table(1 / gamma)
            gray = table(gamma)[(mixed(linear[blue], linear[green], linear[red]) + 16384) >> 15]
            return np.where((blue == green) & (blue == red), blue, gray)
        if self._depth == 16 and self._color_type in (_RGB, _RGBA):
            return (mixed(*self._deep_planes()[2::-1]) + 16384) >> 23
        return mixed(blue, green, red) >> 15

    def _gamma(self) -> float:
        if len(self._body(b"sRGB")) == 1:
            return 0.45455
        body = self._body(b"gAMA")
        return int.from_bytes(body, "big") / 100000 if len(body) == 4 else 1

    @property
    def _depth(self) -> int:
        return self._body(b"IHDR")[8]

    @property
    def _color_type(self) -> int:
        return self._body(b"IHDR")[9]

    def _body(self, wanted: bytes) -> bytes:
        return next((bytes(chunk[8:-4]) for kind, chunk in self._chunks if kind == wanted), b"")

    @cached_property
    def _chunks(self) -> list[tuple[bytes, memoryview]]:
        """Each whole, with its kind. libpng passes over damaged and misplaced metadata."""
        content, start, has_rows = memoryview(self.content), 8, False
        chunks = []
        while start + _CHUNK.size <= len(content):
            length, kind = _CHUNK.unpack_from(content, start)
            chunk, start = content[start : start + length + 12], start + length + 12
            if kind == b"IEND":
                break
            if zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big"):
                if not has_rows or kind in (b"IDAT", b"eXIf"):
                    chunks.append((kind, chunk))
            elif kind in _NEEDED:
                raise ValueError(f"its {kind.decode()} chunk does not match its checksum")
            has_rows |= kind == b"IDAT"
        if not has_rows or chunks[0][0] != b"IHDR":
            raise ValueError("it has no header, or no rows")
        return chunks
