"""TIFF files. OpenCV has libtiff convert all samples to 8 bits of red, green, blue and alpha."""

from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from recaffe.errors import Error
from recaffe.formats.decoding.picture import ORIENTATION, Picture, change_raw_mode, planes

_BITS, _PHOTOMETRIC, _SAMPLES, _PLANAR = 258, 262, 277, 284
_COLOR_MAP, _EXTRA_SAMPLES, _SAMPLE_FORMAT, _LUMA_WEIGHTS = 320, 338, 339, 529
_ZERO_IS_WHITE, _RGB, _PALETTE, _CMYK, _YCBCR, _LAB = 0, 2, 3, 5, 6, 8
_UNASSOCIATED_ALPHA, _FLOAT = 2, 3
_USUAL_WEIGHTS = (0.299, 0.587, 0.114)


class Tiff(Picture):
    format = "TIFF"
    signature = rb"II[*+]\0|MM\0[*+]"
    turns_itself = True

    def orientation(self) -> int:
        found = self._tag(ORIENTATION)
        return found if found in range(1, 9) else 1

    def channels(self) -> int:
        if self._tag(_PHOTOMETRIC) == _PALETTE:
            return 3 if self._tag(_BITS) > 1 else 1
        return 1 if self._is_gray() else 3 if self._tag(_SAMPLES) == 3 else 4

    def open(self) -> Image.Image:
        image: Any = super().open()
        image.info.pop("xmp", None)  # Pillow would turn the picture by it.
        if self._tag(_PHOTOMETRIC) == _RGB and self._tag(_SAMPLES) == 4 and self._tag(_PLANAR) < 2:
            image._mode = "RGBA"  # Pillow would divide by associated alpha, or drop the sample.
            change_raw_mode(image, lambda mode: f"RGBA{mode[4:]}")
        return image

    def color(self) -> np.ndarray:
        self._check()
        image, photometric = self.image, self._tag(_PHOTOMETRIC)
        if self._is_gray():
            return super().color()
        if image.mode == "P":
            colors = np.reshape(self._tags[_COLOR_MAP], (3, -1))
            colors >>= 8 * (colors.max() > 255)  # Some programs write 8 bits for the 16.
            return colors.astype(np.uint8)[::-1, np.asarray(image)]
        if photometric == _CMYK:
            inks = planes(image).astype(np.int32)
            return ((255 - inks[2::-1]) * (255 - inks[3]) // 255).astype(np.uint8)
        if photometric != _RGB:
            return super().color()
        samples = self._samples
        if self._tag(_EXTRA_SAMPLES) == _UNASSOCIATED_ALPHA:
            return ((samples[2::-1] * samples[3].astype(np.int32) + 127) // 255).astype(np.uint8)
        return samples[2::-1]

    def gray(self) -> np.ndarray:
        self._check()
        is_reversed = self._tag(_PHOTOMETRIC) == _ZERO_IS_WHITE and self._tag(_BITS) == 16
        return ~super().gray() if is_reversed else super().gray()

    def alpha(self) -> np.ndarray:
        return self._samples[3:] if self.image.mode == "RGBA" else super().alpha()

    @cached_property
    def _samples(self) -> np.ndarray:
        if self._tag(_BITS) == 16:
            return ((self._deep_planes() + 128) // 257).astype(np.uint8)
        return planes(self.image)

    def _check(self) -> None:
        """Refuse what OpenCV refuses to make bytes of, and what Pillow reads in another way."""
        bits, photometric = self._tag(_BITS), self._tag(_PHOTOMETRIC)
        weights = np.array(self._tags.get(_LUMA_WEIGHTS, _USUAL_WEIGHTS), float)
        is_planar = self._tag(_PLANAR) == 2 and self._tag(_SAMPLES) > 1
        has_plain_planes = bits == 8 and photometric in (_RGB, _CMYK, _YCBCR)
        if self._tag(_SAMPLE_FORMAT) == _FLOAT or bits not in (1, 2, 4, 8, 16):
            kind = "floats" if self._tag(_SAMPLE_FORMAT) == _FLOAT else "integers"
            raise Error(
                f"this TIFF holds {bits}-bit {kind}, which Caffe cannot read as an image either. "
                "Scale them to 8 bits, or keep their values in HDF5 or a Datum's float_data."
            )
        if photometric == _LAB:
            oddity = "Lab colours"
        elif photometric == _YCBCR and not np.allclose(weights, _USUAL_WEIGHTS, atol=1e-4):
            oddity = "unusual YCbCr coefficients"
        elif is_planar and not (has_plain_planes and self._tag(_EXTRA_SAMPLES, 2) == 2):
            oddity = "its channels in separate planes"
        else:
            return
        raise Error(f"this TIFF has {oddity}, which cannot be read as Caffe would. Save it as PNG.")

    @cached_property
    def _tags(self) -> Any:
        """Of an image of their own, since decoding removes some."""
        return self._opened(self.content).tag_v2  # type: ignore[attr-defined]

    def _tag(self, number: int, default: int = 1) -> int:
        """Its first value."""
        value = self._tags.get(number, default)
        return value[0] if isinstance(value, tuple) else value
