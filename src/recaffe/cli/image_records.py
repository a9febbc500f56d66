"""What `convert_imageset` and `convert_annoset` share: their flags, and storing listed images."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from recaffe import log
from recaffe.cli.conversion import BACKEND, with_progress, write_database
from recaffe.cli.flags import Flag, Namespace, UsageError
from recaffe.data.feed import decode_each
from recaffe.errors import Error, warn
from recaffe.formats.databases import Record, check_new_database
from recaffe.formats.images import (
    check_encoding,
    check_image_size,
    encode_image,
    encoding_for,
    own_channels,
)

IMAGE_FLAGS = [
    BACKEND,
    Flag("gray", "store one channel instead of three", default=False),
    Flag("shuffle", "store the images in a random order", default=False),
    Flag("resize_height", "resize to this height; 0 keeps the size", default=0, metavar="N"),
    Flag("resize_width", "resize to this width; 0 keeps the size", default=0, metavar="N"),
    Flag("check_size", "stop unless all images have one size", default=False),
    Flag("encoded", "store image files instead of pixels", default=False),
    Flag("encode_type", "store image files of this type: png, jpg, ...", "", metavar="TYPE"),
]
_GROUP = 32  # images decoded side by side


class Listed(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def line(self) -> int: ...


_Listed = TypeVar("_Listed", bound=Listed)


class Converted(NamedTuple):
    value: bytes
    shape: tuple[int, ...]


def check_image_flags(args: Namespace) -> None:
    if (args.resize_height > 0) != (args.resize_width > 0):
        raise UsageError("Give both -resize_height and -resize_width, or neither.")
    check_image_size(args.resize_height, args.resize_width)
    args.encode_type = args.encode_type.lower().removeprefix(".")
    if args.encode_type:
        check_encoding(args.encode_type)
    check_new_database(args.database, args.backend)


def file_to_store(
    pixels: np.ndarray, path: Path, unchanged: bytes | None, args: Namespace
) -> bytes | None:
    """The image file for an encoded Datum, if the flags ask for one.

    `unchanged` is the content of the file at `path`, unless the pixels are no longer its own.
    """
    if not args.encoded and not args.encode_type:
        return None
    own_type = path.suffix.lower().removeprefix(".")
    wanted_type = args.encode_type or own_type
    is_wanted = own_type == wanted_type or {own_type, wanted_type} == {"jpg", "jpeg"}
    # A Data layer decodes a file to its own channels, so keep only a file that has the right ones.
    if is_wanted and unchanged is not None and own_channels(unchanged) == len(pixels):
        return unchanged
    return encode_image(pixels, args.encode_type or encoding_for(own_type))


def store_images(
    images: list[_Listed],
    convert: Callable[[_Listed], Converted],
    args: Namespace,
    before_commit: Callable[[], None] = lambda: None,
) -> None:
    """Write the database. An image for which `convert` raises, on any thread, is skipped."""
    if args.shuffle:
        log.info("Shuffling data")
        random.shuffle(images)
    log.info(f"A total of {len(images)} images.")

    def records() -> Iterator[Record]:
        yield from _records(images, _convert_all(images, convert), args)
        before_commit()

    write_database(args.database, args.backend, with_progress(records(), len(images), every=1000))


def _records(
    images: Sequence[Listed], results: Iterable[Converted | Error], args: Namespace
) -> Iterator[Record]:
    first_shape = None
    skipped = 0
    for index, (image, result) in enumerate(zip(images, results, strict=True)):
        place = f"{args.list}:{image.line}: '{image.name}'"
        if isinstance(result, Error):
            log.warning(f"Skipping {place}: {result}")
            skipped += 1
            continue
        first_shape = first_shape or result.shape
        if args.check_size and result.shape != first_shape:
            raise Error(
                f"{place} has shape {result.shape}, but the first image has {first_shape}. "
                "Give -resize_height and -resize_width."
            )
        yield f"{index:08d}_{image.name}".encode(errors="surrogateescape"), result.value
    if skipped == len(images):
        raise Error(
            f"none of the images in {args.list} could be read. Is {args.root!r} their root?"
        )
    if skipped:
        warn(f"{skipped} of the {len(images)} images could not be read, and were left out.")


def _convert_all(
    images: list[_Listed], convert: Callable[[_Listed], Converted]
) -> Iterator[Converted | Error]:
    def attempt(image: _Listed) -> Converted | Error:
        try:
            return convert(image)
        except Error as error:
            return error

    for start in range(0, len(images), _GROUP):
        yield from decode_each(attempt, images[start : start + _GROUP])
