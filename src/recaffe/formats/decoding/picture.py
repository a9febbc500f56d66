"""What decoding has in common for all formats."""

import io
import struct
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

ORIENTATION = 0x0112


class Picture:
    """The content of a file. Pixels are (channels, height, width) in BGR order, and not turned."""

    #: Pillow's name for the format, and a pattern for the start of its files.
    format: str
    signature: bytes
    #: Whether the pixels come upright already.
    turns_itself = False

    def __init__(self, content: bytes) -> None:
        self.content = content

    @cached_property
    def image(self) -> Image.Image:
        """Opened, and decoded when its pixels are first used."""
        return self.open()

    def open(self) -> Image.Image:
        return self._opened(self.content)

    def orientation(self) -> int:
        """As EXIF numbers it, from 1 for upright to 8."""
        return 1

    def channels(self) -> int:
        """How many the file has, as OpenCV counts them."""
        if self.image.mode == "LA":
            return 4
        return 1 if self._is_gray() else 4 if self.image.has_transparency_data else 3

    def color(self) -> np.ndarray:
        if self._is_gray():
            return self.gray().repeat(3, axis=0)
        image = self.image
        return planes(image if image.mode == "RGB" else image.convert("RGBA"))[2::-1]

    def gray(self) -> np.ndarray:
        if self.image.mode.startswith("I"):
            return (np.asarray(self.image) >> 8).astype(np.uint8)[None]
        if self._is_gray():
            return np.asarray(self.image.convert("L"))[None]
        return self._mixed(*self.color().astype(np.int32)).astype(np.uint8)[None]

    def alpha(self) -> np.ndarray:
        return planes(self.image.convert("RGBA"))[3:]

    def numbers(self) -> np.ndarray | None:
        """Each pixel's grey value at its full depth, or its index into a palette of colours."""
        image = self.image
        colors = np.reshape(image.getpalette() or [], (-1, 3))
        if image.mode in ("L", "F") or image.mode.startswith("I") or np.ptp(colors, axis=1).any():
            return np.asarray(image)[None]
        return None

    def _mixed(self, blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
        """0.299 R + 0.587 G + 0.114 B, with the weights of 14 bits that OpenCV's decoders have."""
        return (4899 * red + 9617 * green + 1868 * blue + 8192) >> 14

    def _is_gray(self) -> bool:
        return self.image.mode in ("1", "L", "LA") or self.image.mode.startswith("I")

    def _opened(self, content: bytes) -> Image.Image:
        return Image.open(io.BytesIO(content), formats=[self.format])

    def _deep_planes(self) -> np.ndarray:
        """Red, green, blue and any alpha, of 16 bits. Pillow keeps only the high byte of each, so
        it decodes the file again with the byte order reversed."""
        other = {"B": "L", "L": "B", "N": "B" if np.little_endian else "L"}
        swapped = self.open()
        change_raw_mode(swapped, lambda mode: mode[:-1] + other[mode[-1]])
        return planes(self.image).astype(np.int32) << 8 | planes(swapped)


def planes(image: Image.Image) -> np.ndarray:
    bands = [image.tobytes("raw", band) for band in image.getbands()]
    return np.frombuffer(bytearray().join(bands), np.uint8).reshape(-1, image.height, image.width)


def change_raw_mode(image: Any, change: Callable[[str], str]) -> None:
    """Tell Pillow to take the file's samples for others, before it has decoded them."""
    for index, tile in enumerate(image.tile):
        *others, args = tile
        args = change(args) if isinstance(args, str) else (change(args[0]), *args[1:])
        image.tile[index] = getattr(tile, "_make", tuple)([*others, args])


def exif_orientation(exif: bytes) -> int:
    """From the first directory. Pillow would also look in XMP, which OpenCV does not."""
    order = {b"II*\0": "<", b"MM\0*": ">"}.get(exif[:4])
    if order is None:
        return 1
    try:
        (start,) = struct.unpack_from(f"{order}I", exif, 4)
        (count,) = struct.unpack_from(f"{order}H", exif, start)
        for entry in range(count):
            tag, value = struct.unpack_from(f"{order}H6xH", exif, start + 2 + 12 * entry)
            if tag == ORIENTATION:
                return value if 1 <= value <= 8 else 1
    except struct.error:  # Damaged metadata does not spoil the picture.
        pass
    return 1
