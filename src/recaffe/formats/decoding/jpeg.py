"""JPEG files."""

import re
from functools import cached_property

import numpy as np
from PIL import Image

from recaffe.formats.decoding.picture import Picture, exif_orientation, planes

_START, _END = b"\xff\xd8", b"\xff\xd9"
_APP0, _APP1, _APP14, _SCAN = 0xE0, 0xE1, 0xEE, 0xDA
#: The markers that a length follows.
_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_OUT_OF_PLACE = re.compile(rb"\xff[\x02-\xbf\xd8]|\xff?\Z")


class Jpeg(Picture):
    format = "JPEG"
    signature = rb"\xff\xd8\xff"

    def orientation(self) -> int:
        return exif_orientation(self._parts[0])

    def channels(self) -> int:
        return 1 if self.open().mode == "L" else 3

    def open(self) -> Image.Image:
        return self._opened(b"".join(self._parts[1:]))

    def color(self) -> np.ndarray:
        pixels = self._planes(luma=False)
        if len(pixels) == 4:
            white = 255 - pixels[3].astype(np.int32)
            return (white - (pixels[2::-1] * white >> 8)).astype(np.uint8)
        return pixels[::-1] if len(pixels) == 3 else pixels.repeat(3, axis=0)

    def gray(self) -> np.ndarray:
        pixels = self._planes(luma=True)
        if len(pixels) == 1:
            return pixels
        return self._mixed(*self.color().astype(np.int32)).astype(np.uint8)[None]

    def numbers(self) -> None:
        return None

    @cached_property
    def _parts(self) -> tuple[bytes, bytes, bytes]:
        """The EXIF data; the header without metadata, on whose faults Pillow gives up; the rest."""
        content, exif, header, end = self.content, b"", [_START], len(_START)
        while (found := _SEGMENT.search(content, end)) and (marker := found[1][0]) != _SCAN:
            start = found.end()
            end = start + max(int.from_bytes(content[start : start + 2], "big"), 2)
            body = content[start + 2 : end]
            if marker == _APP1 and body.startswith(b"Exif\0"):
                exif = exif or body[6:]
            # These two say whether the channels are YCbCr.
            if marker < _APP0 or (marker in (_APP0, _APP14) and len(body) >= 12):
                header.append(content[found.start() : end])
        return exif, b"".join(header), content[found.start() :] if found else b""

    def _planes(self, luma: bool) -> np.ndarray:
        def decoded(*scans: bytes, luma: bool = False) -> np.ndarray:
            image = self._opened(b"".join([header, *scans]))
            if luma and image.mode == "RGB":
                image.draft("L", None)
            return planes(image)

        _, header, scans = self._parts
        try:
            return decoded(scans, luma=luma)
        except OSError:
            # Only the end marker is lost, if the pixels do not depend on what might follow.
            scans = _OUT_OF_PLACE.split(scans, maxsplit=1)[0]
            if not np.array_equal(decoded(scans, _END), decoded(scans, b"\xaa" * 4096, _END)):
                raise
            return decoded(scans, _END, luma=luma)
