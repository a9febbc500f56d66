"""Write the name, height and width of each listed picture, for `name_size_file`.

The list is that of convert_annoset. A picture's name is that of its file, with no folder or
extension.
"""

import re
from pathlib import Path, PureWindowsPath

from recaffe.cli import Argument, Flag, Namespace
from recaffe.cli.conversion import with_progress, write_text
from recaffe.errors import Error, printable
from recaffe.formats.annotations.listing import read_pair_list
from recaffe.formats.images import decode_image, read_image_bytes
from recaffe.formats.label_map import plain_name
from recaffe.formats.lists import ListedFiles, name_and_counts, read_rows

EXAMPLE = "caffe get_image_size voc/ test.txt test_name_size.txt"
FLAGS = [
    Flag(
        "name_id_file",
        "lines of a name and a number, to write in its place, as COCO's evaluation wants",
        default="",
        metavar="FILE",
    )
]
ARGUMENTS = [
    Argument("root", "the folder that the listed paths start from"),
    Argument("list", "the text file of pictures", type=Path),
    Argument("output", "the file to write", type=Path),
]


def run(args: Namespace) -> None:
    pairs, files = read_pair_list(args.list), ListedFiles(args.list, args.root)
    ids = _read_ids(Path(args.name_id_file)) if args.name_id_file else None
    lines = []
    for pair in with_progress(pairs, len(pairs), every=1000):
        name = PureWindowsPath(pair.name).stem  # which knows both kinds of slash
        try:
            if ids is not None and plain_name(name) not in ids:
                raise Error(f"its name is not in {args.name_id_file}")
            _, height, width = decode_image(read_image_bytes(files.find(pair.name)), False).shape
        except Error as error:
            raise Error(f"{args.list}:{pair.line}: '{printable(pair.name)}': {error}") from None
        word = re.sub(r"\s", "_", name) if ids is None else ids[plain_name(name)]
        lines.append(f"{word} {height} {width}\n")
    write_text(args.output, "".join(lines), args.list)


def _read_ids(path: Path) -> dict[str, str]:
    ids: dict[str, str] = {}
    for number, line in read_rows(path):
        if (fields := name_and_counts(line, 1)) is None or plain_name(fields[0]) in ids:
            raise Error(f"{path}:{number}: expected a new name, a space and a whole number")
        ids[plain_name(fields[0])] = str(fields[1][0])
    return ids
