"""The IDX files that MNIST and Fashion-MNIST come in, plain or gzipped."""

import contextlib
import gzip
import struct
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path

import numpy as np

from recaffe.errors import Error

_AXES = {"images": 3, "labels": 1}
_PIECE_BYTES = 1 << 20


class LabelledImages:
    """A pair of IDX files. Iterating streams each (1, height, width) image with its label."""

    def __init__(self, images: Path, labels: Path) -> None:
        self._images, self._labels = images, labels
        self._shape = _read_shape(images, "images")
        (label_count,) = _read_shape(labels, "labels")
        if label_count != len(self):
            raise Error(f"{images} has {len(self)} images, but {labels} has {label_count} labels")

    def __len__(self) -> int:
        return self._shape[0]

    def __iter__(self) -> Iterator[tuple[np.ndarray, int]]:
        count, height, width = self._shape
        images = _items(self._images, "images", count, height * width)
        labels = _items(self._labels, "labels", count, 1)
        for image, label in zip(images, labels, strict=True):
            yield np.frombuffer(image, np.uint8).reshape(1, height, width), label[0]


def _read_shape(path: Path, kind: str) -> tuple[int, ...]:
    axes = _AXES[kind]
    with contextlib.closing(_pieces(path)) as pieces:
        header = next(pieces, b"")[: 4 + 4 * axes]
    if header[:4] != bytes([0, 0, 8, axes]) or len(header) < 4 + 4 * axes:
        swapped = header[:3] == b"\0\0\x08"
        hint = "Give the images first, then the labels" if swapped else f"It starts {header[:8]!r}"
        raise Error(f"{path} is not an IDX file of {kind}. {hint}.")
    shape = struct.unpack(f">{axes}I", header[4:])
    if 0 in shape:
        raise Error(f"{path} holds no {kind}: its shape is {shape}")
    return shape


def _items(path: Path, kind: str, count: int, size: int) -> Iterator[bytes]:
    pending = bytearray()
    start = 4 + 4 * _AXES[kind]
    done = 0
    for piece in _pieces(path):
        pending += piece
        while done < count and start + size <= len(pending):
            yield bytes(pending[start : start + size])
            start += size
            done += 1
        del pending[:start]
        start = 0
    if done < count:
        raise Error(f"{path} is cut off after {done} of its {count} {kind}. Download it again.")


def _pieces(path: Path) -> Generator[bytes, None, None]:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            while piece := stream.read(_PIECE_BYTES):
                yield piece
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Error(f"{path} is cut off or damaged ({error}). Download it again.") from None
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from None
