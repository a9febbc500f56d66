"""Label maps, which give a detector's classes their names and numbers."""

import contextlib
import re
import unicodedata
from pathlib import Path

from recaffe.errors import Error, did_you_mean, printable
from recaffe.formats import caffe_pb2 as pb
from recaffe.formats import text, tokens
from recaffe.formats.faults import report
from recaffe.formats.files import PathLike, open_input
from recaffe.formats.limits import MAX_TEXT_BYTES
from recaffe.formats.lists import read_lines, whole_number

_BACKGROUND = re.compile(r"[\W_]*(none.of.the.above|back.?ground|bg|bkg)[\W_]*", re.IGNORECASE)


def read_label_map(path: PathLike) -> pb.LabelMap:
    with open_input(path) as file:
        content = tokens.decode(file.read(MAX_TEXT_BYTES))
    label_map = pb.LabelMap()
    faults = text.parse(content, label_map, str(path)).faults
    if not label_map.item:
        raise Error(
            f'{path} is not a label map, which has lines like `item {{ name: "dog" label: 1 }}`. '
            "create_label_map makes one from a list of names."
        )
    if faults:
        raise report(faults, str(path))
    for place, item in enumerate(label_map.item, 1):
        if not item.HasField("name") or not item.HasField("label"):
            raise Error(f"{path}: item {place} needs both a name and a label")
    return label_map


def label_map_from_list(path: Path, delimiters: str, with_background: bool) -> pb.LabelMap:
    """From lines of a name, and then perhaps a label and a name for display.

    Names without labels are numbered in order, and may have spaces in them.
    """
    lines = list(read_lines(path))
    if not lines:
        raise Error(f"the list {path} is empty")
    for number, line in lines:
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in line.replace("\t", "")):
            raise Error(
                f"{path}:{number}: '{printable(line)}' is not text. Save the list as UTF-8."
            )
    separator = r"\s+" if delimiters.isspace() else rf"\s*[{re.escape(delimiters)}]\s*"
    if delimiters.isspace() and all("\t" in line for _, line in lines):
        separator = r"\s*\t\s*"  # Then names may have spaces in them.
    rows = [
        [field.strip('"') for field in re.split(separator, line, maxsplit=2)] for _, line in lines
    ]
    has_label = [len(row) > 1 and whole_number(row[1]) is not None for row in rows]
    label_map = pb.LabelMap()
    if with_background:
        label_map.item.add(name="none_of_the_above", label=0, display_name="background")
    for (number, line), row, is_labelled in zip(lines, rows, has_label, strict=True):
        if is_labelled != has_label[0] or (
            len(row) > 1 and not (is_labelled or delimiters.isspace())
        ):
            raise Error(
                f"{path}:{number}: cannot read '{printable(line)}'. Every line must be a name "
                "alone, or every line a name, a whole label and perhaps a name for display."
            )
        if not is_labelled and re.search(r"[,;]\s*\d+\s*($|[,;])", line):
            raise Error(
                f"{path}:{number}: '{printable(line)}' seems to hold a label. Give -delimiter."
            )
        name = row[0] if is_labelled else line.strip('"')
        label = int(float(row[1])) if is_labelled else len(label_map.item)
        if with_background and label == 0:
            raise Error(f"{path}:{number}: label 0 is the background's. Count the classes from 1.")
        display_name = row[2] if is_labelled and len(row) > 2 else name
        label_map.item.add(name=name, label=label, display_name=display_name)
    return label_map


class Classes:
    """Finds the label of a class that an annotation file names."""

    def __init__(self, path: Path, refuse_repeats: bool) -> None:
        self.path = path
        items = read_label_map(path).item
        self.by_name: dict[str, int] = {}
        for item in items:
            name = plain_name(item.name)
            if name in self.by_name and (refuse_repeats or self.by_name[name] != item.label):
                raise Error(f"{path} has the name {printable(name)!r} twice")
            self.by_name[name] = item.label
        self.by_display_name = {plain_name(item.display_name): item.label for item in items}
        self.labels = set(self.by_name.values())
        has_background = any(
            item.label == 0 and _BACKGROUND.fullmatch(name)
            for item in items
            for name in (item.name, item.display_name)
        )
        #: The labels without the background's, in order. YOLO counts these from 0.
        self.of_objects = sorted(self.labels - {0} if has_background else self.labels)

    def named(self, name: str) -> int:
        name = plain_name(name)
        if name not in self.by_name:
            hint = did_you_mean(name[:60], self.by_name)
            raise Error(f"the class {name[:60]!r} is not in {self.path}.{hint}")
        return self.by_name[name]


def plain_name(name: str) -> str:
    """The same for a name from any file: bytes that are not UTF-8 count as in a label map."""
    with contextlib.suppress(UnicodeError):
        name = tokens.decode_name(name.encode("utf-8", "surrogateescape"))
    return unicodedata.normalize("NFC", name.strip()).replace("\xa0", " ")
