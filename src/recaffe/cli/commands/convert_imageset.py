"""Convert a list of images to a database.

Each line of the list has a path under ROOT, a space and a whole label. An image that cannot be
read is skipped with a warning. Colours are stored in BGR order.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from recaffe import log
from recaffe.cli import Argument, Flag, Namespace, UsageError
from recaffe.cli.conversion import BACKEND, with_progress, write_database
from recaffe.data.feed import decode_each
from recaffe.errors import Error, warn
from recaffe.formats.databases import Record, check_new_database
from recaffe.formats.datum import array_record, image_record
from recaffe.formats.images import (
    check_encoding,
    check_image_size,
    decode_image,
    encode_image,
    encoding_for,
    own_channels,
    read_image_bytes,
    resize_image,
)
from recaffe.formats.lists import ListedFiles, ListedImage, read_image_list

EXAMPLE = (
    "caffe convert_imageset -shuffle -resize_height 256 -resize_width 256 images/ train.txt db"
)
FLAGS = [
    BACKEND,
    Flag("gray", "store one channel instead of three", default=False),
    Flag("shuffle", "store the images in a random order", default=False),
    Flag("resize_height", "resize to this height; 0 keeps the size", default=0, metavar="N"),
    Flag("resize_width", "resize to this width; 0 keeps the size", default=0, metavar="N"),
    Flag("check_size", "stop unless all images have one size", default=False),
    Flag("encoded", "store image files instead of pixels", default=False),
    Flag("encode_type", "store image files of this type: png, jpg, ...", "", metavar="TYPE"),
]
ARGUMENTS = [
    Argument("root", "the folder that the listed paths start from"),
    Argument("list", "the text file of paths and labels", type=Path),
    Argument("database", "the folder to create", type=Path),
]

_GROUP = 32  # images decoded side by side
_Converted = tuple[bytes, tuple[int, ...]]


def run(args: Namespace) -> None:
    if (args.resize_height > 0) != (args.resize_width > 0):
        raise UsageError("Give both -resize_height and -resize_width, or neither.")
    check_image_size(args.resize_height, args.resize_width)
    args.encode_type = args.encode_type.lower().removeprefix(".")
    if args.encode_type:
        check_encoding(args.encode_type)
    check_new_database(args.database, args.backend)
    images = read_image_list(args.list)
    if args.shuffle:
        log.info("Shuffling data")
        random.shuffle(images)
    log.info(f"A total of {len(images)} images.")
    records = with_progress(_records(images, args), len(images), every=1000)
    write_database(args.database, args.backend, records)


def _records(images: list[ListedImage], args: Namespace) -> Iterator[Record]:
    first_shape = None
    skipped = 0
    for index, (image, result) in enumerate(zip(images, _convert_all(images, args), strict=True)):
        place = f"{args.list}:{image.line}: '{image.name}'"
        if isinstance(result, Error):
            log.warning(f"Skipping {place}: {result}")
            skipped += 1
            continue
        value, shape = result
        first_shape = first_shape or shape
        if args.check_size and shape != first_shape:
            raise Error(
                f"{place} has shape {shape}, but the first image has {first_shape}. "
                "Give -resize_height and -resize_width."
            )
        yield f"{index:08d}_{image.name}".encode(errors="surrogateescape"), value
    if skipped == len(images):
        raise Error(
            f"none of the images in {args.list} could be read. Is {args.root!r} their root?"
        )
    if skipped:
        warn(f"{skipped} of the {len(images)} images could not be read, and were left out.")


def _convert_all(images: list[ListedImage], args: Namespace) -> Iterator[_Converted | Error]:
    files = ListedFiles(args.list, args.root)

    def attempt(image: ListedImage) -> _Converted | Error:
        try:
            return _convert(files.find(image.name), image.label, args)
        except Error as error:
            return error

    for start in range(0, len(images), _GROUP):
        yield from decode_each(attempt, images[start : start + _GROUP])


def _convert(path: Path, label: int, args: Namespace) -> _Converted:
    """The image's Datum, and its shape."""
    content = read_image_bytes(path)
    pixels = decode_image(content, not args.gray)
    if args.resize_height > 0:
        pixels = resize_image(pixels, args.resize_height, args.resize_width)
    if not args.encoded and not args.encode_type:
        return array_record(pixels, label), pixels.shape
    own_type = path.suffix.lower().removeprefix(".")
    wanted_type = args.encode_type or own_type
    is_wanted = own_type == wanted_type or {own_type, wanted_type} == {"jpg", "jpeg"}
    # A Data layer decodes a file to its own channels, so keep only a file that has the right ones.
    if not is_wanted or args.resize_height > 0 or own_channels(content) != len(pixels):
        content = encode_image(pixels, args.encode_type or encoding_for(own_type))
    return image_record(content, label), pixels.shape
