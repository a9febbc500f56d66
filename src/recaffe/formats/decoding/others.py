"""The formats that need little of their own."""

import re
import struct

import numpy as np
from PIL import Image

from recaffe.errors import Error
from recaffe.formats.decoding.picture import Picture, exif_orientation, planes

_BIT_FIELDS = 3
_OS2_HEADER, _HEADER_WITHOUT_ALPHA = 12, 52
_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_PNM_HEADER = re.compile(rb"P([2356])%s(\d+)%s(\d+)%s(\d+)\s" % (_GAP, _GAP, _GAP))


class Bmp(Picture):
    format = "BMP"
    signature = rb"BM"

    def channels(self) -> int:
        header, bits, compression, _ = self._header()
        if header == _OS2_HEADER:
            return 1
        if bits <= 8:
            colors = np.reshape(self.image.getpalette() or [], (-1, 3))
            return 3 if np.ptp(colors, axis=1).any() else 1
        return 4 if (bits, compression) == (32, _BIT_FIELDS) else 3

    def color(self) -> np.ndarray:
        """OpenCV shifts five or six bits up, where Pillow scales them to 255."""
        header, bits, compression, red = self._header()
        if (header, bits, compression) == (_HEADER_WITHOUT_ALPHA, 32, _BIT_FIELDS) and red >> 24:
            raise Error("this BMP's channels are in an order that Caffe misreads. Save it as PNG.")
        if bits != 16:
            return super().color()
        has_six = compression == _BIT_FIELDS and red == 0xF800
        return (
            super().color() & np.array([0xF8, 0xFC if has_six else 0xF8, 0xF8], "u1")[:, None, None]
        )

    def _header(self) -> tuple[int, ...]:
        """Its size, the bits of a pixel, the compression, and red's mask if there is one."""
        fields = struct.unpack_from("<14xI10xHI20xI", self.content[:62].ljust(62, b"\0"))
        return (_OS2_HEADER, 0, 0, 0) if fields[0] == _OS2_HEADER else fields


class Pnm(Picture):
    """OpenCV takes samples as they are, where Pillow scales the file's maximum to white. The
    exception is text of at most 8 bits."""

    format = "PPM"
    signature = rb"P[1-6]\s"

    def open(self) -> Image.Image:
        if self.content[1] in b"14":
            return super().open()
        samples = self._samples()
        if samples.dtype != np.uint8 and samples.shape[2] == 3:
            samples = (samples >> 8).astype(np.uint8)
        return Image.fromarray(samples if samples.shape[2] == 3 else samples[..., 0])

    def _samples(self) -> np.ndarray:
        if not (header := _PNM_HEADER.match(self.content)):
            raise ValueError("its header is not three numbers")
        kind, width, height, maximum = map(int, header.groups())
        channels, dtype = 1 if kind in (2, 5) else 3, np.dtype("u2" if maximum > 255 else "u1")
        count = height * width * channels
        if not 0 < maximum < 1 << 16 or not 0 < count <= len(self.content):
            raise ValueError("its header does not fit its size")
        if kind > 3:
            samples = np.frombuffer(self.content, dtype.newbyteorder(">"), count, header.end())
        else:
            words = re.sub(rb"#[^\r\n]*", b"", self.content[header.end() :]).split()[:count]
            samples = np.array([min(int(word), maximum) for word in words])
            samples = samples * 255 // maximum if maximum < 255 else samples
        return samples.astype(dtype).reshape(height, width, channels)


class SunRaster(Picture):
    format = "SUN"
    signature = rb"\x59\xa6\x6a\x95"


class _MadeGrayLater(Picture):
    """OpenCV decodes these in colour, and has `cvtColor` mix them, with weights of 15 bits."""

    def _mixed(self, blue: np.ndarray, green: np.ndarray, red: np.ndarray) -> np.ndarray:
        return (9798 * red + 19235 * green + 3735 * blue + 16384) >> 15


class WebP(_MadeGrayLater):
    format = "WEBP"
    signature = rb"RIFF....WEBP"

    def orientation(self) -> int:
        return exif_orientation(self.image.info.get("exif", b""))


class Jpeg2000(_MadeGrayLater):
    format = "JPEG2000"
    signature = rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "


class Gif(_MadeGrayLater):
    """The first frame, over the background colour."""

    format = "GIF"
    signature = rb"GIF8[79]a"

    def channels(self) -> int:
        return 4 if self.image.has_transparency_data else 3

    def color(self) -> np.ndarray:
        left, top, right, bottom = self._opened(self.content).tile[0][1]  # type: ignore
        is_drawn = np.zeros((1, self.image.height, self.image.width), bool)
        is_drawn[:, top:bottom, left:right] = self.alpha()[:, top:bottom, left:right]
        has_palette, start = self.content[10] & 0x80, 13 + 3 * self.content[11]
        background = self.content[start : start + 3] if has_palette else bytes(3)
        colors = planes(self.image.convert("RGBA"))[2::-1]
        return np.where(is_drawn, colors, np.frombuffer(background, np.uint8)[::-1, None, None])

    def _is_gray(self) -> bool:
        return False
