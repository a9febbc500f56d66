"""Convert a list of images to a database.

Each line of the list has a path under ROOT, a space and a whole label. An image that cannot be
read is skipped with a warning. Colours are stored in BGR order.
"""

from pathlib import Path

from recaffe.cli import Argument, Namespace
from recaffe.cli.image_records import (
    IMAGE_FLAGS,
    Converted,
    check_image_flags,
    file_to_store,
    store_images,
)
from recaffe.formats.datum import array_record, image_record
from recaffe.formats.images import decode_image, read_image_bytes, resize_image
from recaffe.formats.lists import ListedFiles, read_image_list

EXAMPLE = (
    "caffe convert_imageset -shuffle -resize_height 256 -resize_width 256 images/ train.txt db"
)
FLAGS = IMAGE_FLAGS
ARGUMENTS = [
    Argument("root", "the folder that the listed paths start from"),
    Argument("list", "the text file of paths and labels", type=Path),
    Argument("database", "the folder to create", type=Path),
]


def run(args: Namespace) -> None:
    check_image_flags(args)
    images, files = read_image_list(args.list), ListedFiles(args.list, args.root)
    store_images(images, lambda image: _convert(files.find(image.name), image.label, args), args)


def _convert(path: Path, label: int, args: Namespace) -> Converted:
    content = read_image_bytes(path)
    pixels = decode_image(content, not args.gray)
    if args.resize_height > 0:
        pixels = resize_image(pixels, args.resize_height, args.resize_width)
    file = file_to_store(pixels, path, None if args.resize_height > 0 else content, args)
    value = array_record(pixels, label) if file is None else image_record(file, label)
    return Converted(value, pixels.shape)
