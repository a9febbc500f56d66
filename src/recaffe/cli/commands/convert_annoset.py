"""Convert pictures and their boxes to a database for AnnotatedData.

With `-anno_type detection`, each line of the list has a picture's path under ROOT, a space, and
the path of its annotations: Pascal VOC's XML, COCO's JSON or YOLO's text. If a line has only the
picture, they are looked for beside it and in the folders that tools use. LIST may also be COCO's
JSON itself. A picture with no annotation file has no boxes.

An unknown class, or a box wholly outside its picture, is an error that names the file.
"""

import re
from pathlib import Path

import numpy as np

from recaffe import log
from recaffe.cli import Argument, Flag, Namespace, UsageError
from recaffe.cli.image_records import (
    IMAGE_FLAGS,
    Converted,
    check_image_flags,
    file_to_store,
    store_images,
)
from recaffe.errors import Error, printable, warn
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats.annotated_datum import Box, annotated_record
from recaffe.formats.annotations.common import Annotations, boxes_of
from recaffe.formats.annotations.listing import (
    LABEL_TYPES,
    AnnotationFiles,
    ListedPair,
    read_pair_list,
)
from recaffe.formats.datum import array_datum
from recaffe.formats.images import (
    check_image_size,
    decode_image,
    orientation,
    read_image_bytes,
    resize_image,
    turned_back,
)
from recaffe.formats.label_map import Classes
from recaffe.formats.lists import ListedFiles, ListedImage, read_image_list

EXAMPLE = """
    caffe convert_annoset -anno_type detection -label_map_file labelmap.prototxt -encoded voc/ train.txt db
"""  # noqa: E501
FLAGS = [
    Flag(
        "anno_type",
        "what follows each picture in the list: a class, or a file of boxes",
        default="classification",
        choices=("classification", "detection"),
    ),
    Flag(
        "label_type",
        "the format of those files, if not by their extension. txt is YOLO's if it holds "
        "fractions, and else a label and four corners in pixels",
        choices=LABEL_TYPES,
    ),
    Flag("label_map_file", "the classes, as create_label_map writes them", "", metavar="FILE"),
    Flag("check_label", "stop if the label map has a name twice", default=False),
    Flag("min_dim", "enlarge a picture whose shorter side is less than this", 0, metavar="N"),
    Flag("max_dim", "shrink a picture whose longer side is more than this", 0, metavar="N"),
    *IMAGE_FLAGS,
]
ARGUMENTS = [
    Argument("root", "the folder that the listed paths start from"),
    Argument("list", "the text file of pictures and their annotations", type=Path),
    Argument("database", "the folder to create", type=Path),
]

_SHOWN = 20  # faults in one message


def run(args: Namespace) -> None:
    check_image_flags(args)
    check_image_size(args.min_dim, args.max_dim)
    if args.resize_height > 0 and max(args.min_dim, args.max_dim) > 0:
        raise UsageError(
            "Give -resize_height and -resize_width, or -min_dim and -max_dim; not both."
        )
    files = ListedFiles(args.list, args.root)
    if args.anno_type == "detection":
        _Detection(files, args).store()
        return
    first = read_pair_list(args.list)[0].annotation
    if re.search(r"\.(xml|json|txt)$", first, re.IGNORECASE):
        raise UsageError(f"{args.list} names files of boxes. Give -anno_type detection.")

    def convert(image: ListedImage) -> Converted:
        path = files.find(image.name)
        content = read_image_bytes(path)
        pixels = decode_image(content, not args.gray)
        return _converted(pixels, path, content, image.label, None, args)

    store_images(read_image_list(args.list), convert, args)


class _Detection:
    """Reads every annotation before any picture, and reports many faults at once."""

    def __init__(self, files: ListedFiles, args: Namespace) -> None:
        self._files, self._args = files, args
        self._pairs = read_pair_list(args.list)
        classes = None
        if args.label_map_file:
            classes = Classes(Path(args.label_map_file), args.check_label)
        annotation_files = AnnotationFiles(self._pairs, files, args.label_type or "", classes)
        self._paths = annotation_files.paths
        self._faults: dict[ListedPair, str] = {}
        self._remarks: dict[ListedPair, list[str]] = {}
        self._annotations: dict[ListedPair, Annotations] = {}
        for pair in self._pairs:
            try:
                self._annotations[pair] = annotation_files.read(pair)
            except Error as error:
                self._faults[pair] = str(error)
        self._raise_faults()

    def store(self) -> None:
        bare = [pair for pair in self._pairs if self._paths[pair] is None]
        if len(bare) == len(self._pairs):
            raise Error(
                f"none of the pictures in {self._args.list} has an annotation file, such as "
                f"{printable(bare[0].annotation or 'one beside ' + bare[0].name)}. "
                f"Is {self._args.root!r} their root?"
            )
        for pair in bare:
            place = f"{self._args.list}:{pair.line}: '{printable(pair.name)}'"
            missing = f"file {printable(pair.annotation)}" if pair.annotation else "annotation file"
            log.warning(f"{place} is stored without boxes: there is no {missing}")
        store_images(self._pairs, self._convert, self._args, self._finish)

    def _convert(self, pair: ListedPair) -> Converted:
        path, annotations = self._files.find(pair.name), self._annotations[pair]
        content = read_image_bytes(path)
        pixels = decode_image(content, not self._args.gray)
        _, height, width = pixels.shape
        if height != width and annotations.size == (width, height) and orientation(content) > 4:
            # The labelling tool showed the picture on its side, as the file holds it.
            pixels = turned_back(pixels, orientation(content))
        try:
            boxes, self._remarks[pair] = boxes_of(annotations, *pixels.shape[1:])
        except Error as error:
            boxes, self._faults[pair] = [], str(error)
        return _converted(pixels, path, content, -1, boxes, self._args)

    def _finish(self) -> None:
        for pair in self._pairs:
            for remark in self._remarks.get(pair, ()):
                log.warning(printable(f"{self._paths[pair]}: {remark}"))
        self._raise_faults()
        labels = [each.label for pair in self._remarks for each in self._annotations[pair].objects]
        log.info(f"A total of {len(labels)} boxes, of {len(set(labels))} class(es).")
        if 0 in labels:
            warn(
                "some boxes have the label 0, which SSD and MobileNet-YOLO keep for the "
                "background. Make the label map with create_label_map -include_background."
            )

    def _raise_faults(self) -> None:
        faulty = [pair for pair in self._pairs if pair in self._faults]
        lines = list({printable(f"{self._paths[p]}: {self._faults[p]}"): None for p in faulty})
        if len(lines) > _SHOWN:
            lines[_SHOWN:] = [f"... and {len(lines) - _SHOWN} more."]
        if lines:
            raise Error("\n".join(lines))


def _converted(
    pixels: np.ndarray,
    path: Path,
    content: bytes,
    label: int,
    boxes: list[Box] | None,
    args: Namespace,
) -> Converted:
    size = _size(pixels.shape[1], pixels.shape[2], args)
    # Data layers ignore a stored file's orientation, so one that has any is written anew.
    is_unchanged = size == pixels.shape[1:] and orientation(content) == 1
    pixels = resize_image(pixels, *size)
    file = file_to_store(pixels, path, content if is_unchanged else None, args)
    if file is None:
        datum = array_datum(pixels, label)
    else:
        datum = pb.Datum(
            channels=len(pixels), height=size[0], width=size[1], data=file, label=label
        )
    datum.encoded = file is not None
    return Converted(annotated_record(datum, boxes), pixels.shape)


def _size(height: int, width: int, args: Namespace) -> tuple[int, int]:
    if args.resize_height > 0:
        return args.resize_height, args.resize_width
    factor = max(args.min_dim / min(height, width), 1)
    if 0 < args.max_dim < factor * max(height, width):
        factor = args.max_dim / max(height, width)
    size = max(round(height * factor), 1), max(round(width * factor), 1)
    if factor > 1:
        check_image_size(*size)
    return size
