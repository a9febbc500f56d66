"""Image files, decoded by Pillow but to the bytes that OpenCV gave Caffe.

The two differ in which metadata they heed, which damage they forgive, and how they convert
samples. `Picture` has what holds for most formats, and a subclass has what holds for its own.
"""

import contextlib
import re
from collections.abc import Iterator

from PIL import Image, UnidentifiedImageError

from recaffe.errors import Error
from recaffe.formats.decoding.jpeg import Jpeg
from recaffe.formats.decoding.others import Bmp, Gif, Jpeg2000, Pnm, SunRaster, WebP
from recaffe.formats.decoding.picture import Picture
from recaffe.formats.decoding.png import Png
from recaffe.formats.decoding.tiff import Tiff

_KINDS: list[type[Picture]] = [Jpeg, Png, Bmp, Pnm, Tiff, WebP, Gif, Jpeg2000, SunRaster]
_NOT_READ = {
    "an AVIF": rb"....ftypavi",
    "a HEIF": rb"....ftyp(he|mif1)",
    "a JPEG XL": rb"\xff\x0a|....JXL ",
    "an OpenEXR": rb"v/1\x01",
    "a Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "a PAM": rb"P7\s",
    "a floating-point PFM": rb"P[Ff]\s",
}


def picture_of(content: bytes) -> Picture:
    """The format is told from the content. Use the result under `errors_of`."""
    for kind in _KINDS:
        if re.match(kind.signature, content, re.DOTALL):
            return kind(content)
    for name, signature in _NOT_READ.items():
        if re.match(signature, content, re.DOTALL):
            raise Error(f"this is {name} image, which is not read. Convert it to PNG.")
    raise Error(f"this is not an image file: it starts with {content[:16]!r}")


@contextlib.contextmanager
def errors_of(picture: Picture) -> Iterator[None]:
    """Turn the many kinds of exception that Pillow's decoders raise into `Error`."""
    try:
        yield
    except Error:
        raise
    except UnidentifiedImageError:
        raise Error(
            f"the image is cut off or damaged, or is a kind of {picture.format} that is not read"
        ) from None
    except (Image.DecompressionBombError, MemoryError) as error:
        raise Error(f"the image is too large to decode. {error}".strip()) from None
    except Exception as error:
        raise Error(f"the image is cut off or damaged: {error}") from None
