"""Write a label map, which numbers a detector's classes, from a list of their names.

Each line of the list is a name; or a name, a label and perhaps a name for display. Names alone
are numbered in order. SSD and MobileNet-YOLO keep 0 for the background, so give
-include_background unless the list starts with it.
"""

from pathlib import Path

from google.protobuf import text_format

from recaffe.cli import Argument, Flag, Namespace, UsageError
from recaffe.cli.conversion import write_text
from recaffe.formats.label_map import label_map_from_list

EXAMPLE = "caffe create_label_map -include_background classes.txt labelmap.prototxt"
FLAGS = [
    Flag("include_background", "start with none_of_the_above, as label 0", default=False),
    Flag("delimiter", "the characters that part a line's fields, if not spaces", metavar="TEXT"),
]
ARGUMENTS = [
    Argument("list", "the text file of classes", type=Path),
    Argument("output", "the label map to write", type=Path),
]


def run(args: Namespace) -> None:
    if args.delimiter == "":
        raise UsageError("-delimiter is empty.")
    label_map = label_map_from_list(args.list, args.delimiter or " ", args.include_background)
    write_text(args.output, text_format.MessageToString(label_map, as_utf8=True), args.list)
